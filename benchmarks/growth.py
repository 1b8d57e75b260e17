"""`python -m benchmarks.growth`: how the time to compile and to prove follows the size of a program.

Rewrites the tables of docs/results/growth.md. Linux only.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import compile_time, page

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/results/growth.md"
_CIPHERS = ROOT / "tests/ciphers"
_COMPILE, _PROVE = ("compile",), ("verify", "--binary", "--jobs", "1")


def _feistel(turns: int) -> str:
    return f"""export fn f(k: secret u32[2], s: secret u32[2]) -> secret u32[2] {{
        for i in 0..{turns} {{
            s = [s[1] ^ (rotl(s[0], 1) & rotl(s[0], 8)) ^ rotl(s[0], 2) ^ k[i % 2], s[0]]
        }}
        return s
    }}"""


def _arx(turns: int) -> str:
    return f"""export fn f(s: secret u32[2]) -> secret u32[2] {{
        for i in 0..{turns} {{ s[0] = rotr(s[0], 8) + s[1] ^ u32(i); s[1] = rotl(s[1], 3) ^ s[0] }}
        return s
    }}"""


def _permutations(turns: int) -> str:
    return f"""use "keccak.mask"
    export fn f(s: secret u64[25]) -> secret u64[25] {{
        for i in 0..{turns} {{ s = keccak_f(s) }}
        return s
    }}"""


def _buffers(words: int) -> str:
    return f"""export fn f(a: secret u32[{words}], b: secret u32[{words}]) -> secret u32[{words}] {{
        for i in 0..{words} {{ a[i] &= b[i] }}
        return a
    }}"""


_GROWING: dict[str, tuple[Callable[[int], str], int]] = {
    "Turns of a Feistel round": (_feistel, 10_000),
    "Turns of a round with an addition": (_arx, 1000),
    "Turns that call Keccak-f[1600]": (_permutations, 40),
    "Turns over two secret buffers": (_buffers, 6000),
    "Rounds written out, no two alike": (compile_time.straight_line, 300),
}
_CIPHER_CASES = (
    ("Keccak-f[1600]", "keccak.mask --fn permute"),
    ("The same under `isw:mul=pini`", "keccak.mask --fn permute --scheme isw:mul=pini"),
    ("SHA3-256 of 40 blocks", "keccak.mask --fn sponge"),
    ("The same at order 2", "keccak.mask --fn sponge --order 2"),
    ("HMAC-SHA-256 of one block", "hmac_sha256.mask"),
    ("A block of ChaCha20", "chacha20.mask"),
)


def _measure(*arguments: object) -> list[dict[str, float]]:
    """Compiling, and then proving with compiling. A verdict other than `secure` is an error."""
    figures = [compile_time.uncached(*command, *arguments, "--effort", 0) for command in (_COMPILE, _PROVE)]
    print(arguments, figures, file=sys.stderr, flush=True)
    return figures


def _ciphers() -> Iterator[list[str]]:
    for name, arguments in _CIPHER_CASES:
        file, *flags = arguments.split()
        figures = _measure(_CIPHERS / file, *flags)
        yield [name, *(f"{each[key]:,.0f}" for each in figures for key in ("cpu_seconds", "megabytes"))]


def _growth(folder: Path) -> Iterator[list[str]]:
    (folder / "keccak.mask").write_bytes((_CIPHERS / "keccak.mask").read_bytes())
    for name, (program, size) in _GROWING.items():
        figures = []
        for count in size, 10 * size:
            (folder / "f.mask").write_text(program(count), encoding="utf-8")
            figures.append(_measure(folder / "f.mask"))
        times = (
            f"{small['cpu_seconds']:.1f}, {large['cpu_seconds']:.1f}"
            for small, large in zip(*figures, strict=True)
        )
        yield [name, f"{size:,}, {10 * size:,}", *times]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        texts = {
            "ciphers": page.markdown_table("Program | Compile, s | MiB | Prove, s | MiB", _ciphers()),
            "growth": page.markdown_table(
                "What grows | Sizes | Compile, s | Prove, s", _growth(Path(folder))
            ),
            "hardware": f"Measured on: {compile_time.hardware()}.",
        }
    PAGE.write_text(page.with_texts(PAGE.read_text(encoding="utf-8"), texts), encoding="utf-8")


if __name__ == "__main__":
    main()
