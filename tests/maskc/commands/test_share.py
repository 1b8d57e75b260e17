"""`maskc share`"""

import io
import os
import random
import stat
import struct
import sys
from pathlib import Path

import pytest

import maskc
from maskc.capi import c_sources
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.schemes.registry import SCHEMES
from maskc.firmware import provisioning
from maskc.firmware.provisioning import Shares
from support import toy
from support.c_programs import run_program, translate
from support.mode_library import TOY_CIPHER, make_api, plainly_sealed

SHARE = ("share", "toy.mask", "--fn", "cipher")
KEY = f"key={toy.KEY.hex()}"
WORDS = "export fn f(k: secret u32[9], x: public u32) -> public u32 { return (k[0] ^ x) & k[8] }"
ON_F = "export fn f(k: secret F[5], x: public F) -> public F { return (k[0] + x) * k[4] }"
BYTES, WIDE = (f"field F = GF({field})\n{ON_F}" for field in ("2^8, 0x11b", "2^128, 2**128 + 0x87"))
LONG = "export fn f(k: secret u64[70], x: public u64) -> public u64 { return (k[0] ^ x) & k[69] }"
BUILDS = [
    (BYTES, "code:k=2", 1, "c"),
    *(
        pytest.param(*build, marks=pytest.mark.full)
        for build in [
            (WORDS, "isw", 1, "armv7m"),
            (LONG, "isw", 3, "c"),
            (WORDS, "isw:mul=pini", 7, "c"),
            (WORDS, "fixed-masks", 1, "armv7m"),
            (WORDS, "rpc:level=2", None, "c"),
            (WORDS, "code", 2, "c"),
            (BYTES, "code:k=2,m=1,n=4,check=1", 1, "armv7m"),
            (BYTES, "ipm", 2, "armv7m"),
            (WIDE, "ipm", 1, "armv7m"),
            (BYTES, "packed", 1, "c"),
            (BYTES, "multiplicative", 1, "c"),
            (BYTES, "shamir", 2, "c"),
            (BYTES, "shamir:mul=open", 1, "c"),
            (BYTES, "packed-shamir:width=2", 1, "c"),
        ]
    ),
]
DEVICE = """
#include "%(header)s.h"
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"
static const union { uint8_t file[%(size)d]; %(type)s_t shares; } flash = {{%(file)s}};
typedef char the_file_is_the_struct[sizeof flash.shares == sizeof flash.file ? 1 : -1];
static %(type)s_t key;
static uint8_t out[%(out)d];
int main(void)
{
    const maskc_rng *rng = &maskc_insecure_test_rng;
    if (%(type)s_copy(&key, &flash.shares, rng) || %(type)s_recombine(out, &key, rng))
        return 1;
    %(use)s
    for (size_t i = 0; i < 2 * sizeof out; i++)
        maskc_console_put("0123456789abcdef"[out[i / 2] >> (i & 1 ? 0 : 4) & 15]);
    maskc_console_put('\\n');
    return 0;
}
"""


def in_c(data):
    return ", ".join(map(str, data))


def on_device(folder, files, target, data, **parts):
    main = DEVICE % {"size": len(data), "file": in_c(data), **parts}
    return bytes.fromhex(run_program(folder, files | {"main.c": main}, target))


@pytest.mark.parametrize(("text", "scheme", "order", "target"), BUILDS, ids=lambda value: str(value)[:20])
def test_a_library_recombines_the_file_and_computes_from_it(tmp_path, text, scheme, order, target):
    (source := tmp_path / "f.mask").write_text(text)
    options = {"scheme": scheme, "target": target, "effort": 0} | ({"order": order} if order else {})
    api = translate(source, **options)
    program, function = api.translation.program, api.exports["f"]
    k, x = (random.Random(1).randbytes(each.shape.size) for each in program.exports["f"].parameters)
    maskc.share(source, "k", k, tmp_path / "k.bin", options=maskc.Options(**options))
    call = f"toy_f(out + {len(k)}, &key, x, rng)"
    if function.phases:
        call = f"toy_f_precompute(&context, &key, rng) || toy_f_online(out + {len(k)}, &context, x)"
    use = f"static const uint8_t x[] = {{{in_c(x)}}}; if ({call}) return 1;"
    parts = {"header": "toy", "type": "toy_f_k", "out": len(k + x)}
    parts["use"] = "static toy_f_context_t context;" * bool(function.phases) + use
    data = (tmp_path / "k.bin").read_bytes()
    answer = on_device(tmp_path, c_sources.library(api), target, data, **parts)
    assert answer == k + interpret(program, "f", {"k": k, "x": x})


def test_those_builds_have_every_scheme():
    tried = {getattr(build, "values", build)[1].partition(":")[0] for build in BUILDS}
    assert tried == set(SCHEMES) - {"none"}


@pytest.mark.full
def test_the_key_of_a_mode(cli, tmp_path):
    Path("own.mask").write_text(TOY_CIPHER)
    key, flags = bytes(range(24)), ("--mode", "gcm", "--scheme", "packed")
    assert (
        cli("share", "own.mask", *flags, f"key={key.hex()}", "-o", "k.bin", "--json").json["scheme"] == "isw"
    )
    assert "128 bits, not 192" in cli("share", "own.mask", *flags, f"key={key[8:].hex()}", "-o", "j.bin").err
    api = make_api(Path("own.mask").resolve(), "gcm", scheme="packed", target="c")
    use = (
        "static m_context_t c; static uint8_t iv[12]; if (m_set_key192(&c, &key, rng) || "
        "m_encrypt(&c, NULL, out + 24, 16, iv, 12, NULL, 0, NULL, 0, rng)) return 1;"
    )
    parts = {"header": "m", "type": "m_key192", "out": 40, "use": use}
    answer = on_device(tmp_path, c_sources.library(api), "c", Path("k.bin").read_bytes(), **parts)
    assert answer == key + plainly_sealed("own.mask", "gcm", key, bytes(12), b"")


def test_a_key_of_any_length_is_an_array_of_structs(cli):
    key = bytes(range(200, 205))
    facts = cli("share", "sha256", "--mode", "hmac", f"key={key.hex()}", "-o", "k.bin", "--json").json
    shares = list(struct.iter_unpack("<2I", Path("k.bin").read_bytes()))
    assert facts["type"] == "sequence of 5 u8" and bytes(first ^ second for first, second in shares) == key
    assert "is empty" in cli("share", "sha256", "--mode", "hmac", "key=", "-o", "j.bin").err


def test_the_file_is_private_and_the_key_may_come_from_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(toy.KEY.hex().encode())))
    Path("k.bin").touch(0o666)
    outcome = cli(*SHARE, "key=-", "-o", "k.bin", "--order", 2, "--json")
    facts = {
        "file": "k.bin",
        "bytes": 24,
        "type": "u32[2]",
        "shares": 3,
        "scheme": "isw",
        "order": 2,
        "format": 1,
    }
    assert (outcome.json, outcome.err) == (facts, "")
    assert stat.S_IMODE(Path("k.bin").stat().st_mode) == 0o600
    data = Path("k.bin").read_bytes()
    assert bytes(a ^ b ^ c for a, b, c in zip(data, data[8:], data[16:], strict=False)) == toy.KEY
    assert len({data[at : at + 4] for at in range(0, 24, 4)}) == 6


@pytest.mark.full
def test_the_masks_come_from_the_operating_system_alone(cli, monkeypatch):
    def words(seed):
        monkeypatch.setattr(os, "urandom", random.Random(seed).randbytes)
        return memoryview(maskc.share("toy.mask", "key", toy.KEY, function="cipher").data).cast("I").tolist()

    first = words(1)
    assert first == words(1) and set(first).isdisjoint(words(2))


@pytest.fixture
def quickly(monkeypatch):
    """For the tests of the file, where making the shares is only the time in which something happens."""

    def patch(meanwhile=lambda: None):
        made = Shares(b"shares", "u32[2]", 2, "isw", 1)
        monkeypatch.setattr("maskc.api.make_shares", lambda *_: meanwhile() or made)

    return patch


def test_a_typed_key_gets_a_note(cli, quickly):
    quickly()
    outcome = cli(*SHARE, KEY, "-o", "k.bin")
    assert outcome.out == "k.bin: 6 bytes, a u32[2] in 2 shares; scheme isw, order 1, format 1\n"
    assert "history" in outcome.err and "key=-" in outcome.err


def test_a_file_that_appears_meanwhile_is_kept(cli, quickly):
    quickly(lambda: Path("k.bin").write_text("another key") and None)
    assert "k.bin exists" in cli(*SHARE, KEY, "-o", "k.bin").err
    assert Path("k.bin").read_text() == "another key"


def test_a_full_disk_leaves_nothing(cli, quickly, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    quickly()
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in cli(*SHARE, KEY, "-o", "keys/k.bin").err
    assert [path.name for path in Path().iterdir()] == ["toy.mask"]


def test_shares_that_do_not_recombine_are_not_written(cli, monkeypatch):
    monkeypatch.setattr(provisioning, "link_for_host", lambda *_: "harness")
    monkeypatch.setattr(provisioning, "execute", lambda *_: "00" * 16 + "\n" + "00" * 8)
    assert "do not recombine" in cli(*SHARE, KEY, "-o", "k.bin").err
    assert not Path("k.bin").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{KEY} -o toy.mask", "toy.mask exists, and shares replace nothing"),
        (f"{KEY} -o .", "it is a folder"),
        (f"{KEY}00", "it takes 8 bytes"),
        (f"{KEY} {KEY}", "the shares of one name=HEX"),
        (KEY.replace("key", "block"), "no secret parameter of cipher, which has key"),
        (f"{toy.KEY.hex()}=00", "no secret parameter"),
        ("key=@missing", "cannot read missing"),
        (f"{KEY} --scheme none", "would hold the plain value"),
        (f"{KEY} --scheme shamir", "cannot share a u32[2]"),
    ],
)
def test_what_is_refused_writes_nothing_and_repeats_no_key(cli, arguments, message):
    outcome = cli(*SHARE, "-o", "k.bin", *arguments.split())
    assert outcome.status == 2 and message in outcome.err
    assert toy.KEY.hex()[:8] not in outcome.err
    assert [path.read_text() for path in Path().iterdir()] == [toy.SOURCE]
