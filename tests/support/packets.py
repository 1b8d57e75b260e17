"""A small library with a context, and with each kind of parameter and result that run-time control has."""

from functools import cache
from pathlib import Path

from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.core.support.toolchain import scratch_folder
from maskc.translation import translate

SOURCE = """
context key held: secret u32
context key fixed_size: public int
context message begun: public u32

export fn set_key(key: secret u32) {
    forget_key()
    held = key
}

export fn begin(size: public int) {
    fixed_size = size
    begun = 1
}

fn check(size: int) {
    require(2 <= size and size <= 4, ERROR_LENGTH)
    require(fixed_size == 0 or fixed_size == size, ERROR_LENGTH)
}

# Adds the key to each byte.
# This is no end: */ #error /* ??/
export fn seal(tag_size: public int, aad: public u8[], text: public u8[]) -> (
    output: public u8[len(text)], tag: public u8[tag_size]
) {
    check(tag_size)
    let sum: u8 = 0
    for i in 0..len(aad) { sum += aad[i] }
    let pad = cast(reveal(held & rotl(held, 8)), u8[4])
    for i in 0..len(text) { text[i] ^= pad[i % 4] }
    pad[0] ^= sum
    return text, pad[0..tag_size]
}

export fn pick(at: public int, words: secret u32[]) -> secret u32 {
    return words[at]
}

export fn spread(words: public u32[], more: public u8) -> public u16[len(words) + int(more) - 1] {
    let halves: u16[len(words) + int(more) - 1]
    for i in 0..len(words) { halves[i] = u16(words[i]) }
    require(len(words) != 5, ERROR_LENGTH)
    return halves
}

export fn split(x: secret u32, y: public u32) -> (sum: secret u32, opened: public u32, same: public u32) {
    return x ^ y, x, y
}
"""
KEY = bytes([0xF3, 0x7E, 0xDB, 0xBD])
PAD = bytes(a & b for a, b in zip(KEY, KEY[-1:] + KEY[:-1], strict=True))


def sealed(tag_size, aad, text):
    tag = bytes([PAD[0] ^ sum(aad) % 256, *PAD[1:]])
    return bytes(byte ^ PAD[at % 4] for at, byte in enumerate(text)), tag[:tag_size]


def write(folder):
    path = Path(folder, "packets.mask")
    path.write_text(SOURCE)
    return path


@cache
def translation(target="armv7m", name="p", **options):
    with scratch_folder() as folder:
        program = load(write(folder))
    return translate(program, list(program.exports), Options(effort=0, target=target, **options), name)


def api(target="armv7m", **options):
    return Api(translation(target, **options))
