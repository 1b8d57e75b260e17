"""Programs whose runs are far longer than their sources, against Python's own hashes."""

import hashlib
import hmac
import random

import pytest

import maskc
from maskc.compiler.frontend import library
from maskc.compiler.frontend.interpreter import interpret
from support import ROOT, SHARED, needs_shared
from support.compiling import needs_arm

KECCAK, HMAC = (ROOT / "tests/ciphers" / name for name in ("keccak.mask", "hmac_sha256.mask"))
QUICKLY = maskc.Options(effort=0)
_BYTES = random.Random(0).randbytes(39 * 136)


def swapped(data):
    """The source's words are big-endian, and a buffer's are little-endian."""
    return b"".join(data[at : at + 4][::-1] for at in range(0, len(data), 4))


CASES = [
    pytest.param(
        KECCAK,
        "sponge",
        {"key": _BYTES[:136], "message": _BYTES[136:]},
        hashlib.sha3_256(_BYTES).digest(),
        id="sponge",
    ),
    pytest.param(
        HMAC,
        "hmac",
        {"key": swapped(_BYTES[:32]), "message": swapped(_BYTES[32:64])},
        swapped(hmac.digest(_BYTES[:32], _BYTES[32:64], "sha256")),
        id="hmac",
    ),
]


@pytest.mark.parametrize(("source", "function", "arguments", "expected"), CASES)
def test_the_sources_are_the_standards(source, function, arguments, expected):
    assert interpret(library.load(source), function, arguments) == expected


@needs_arm
@pytest.mark.full
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("source", "function", "arguments", "expected"), CASES)
def test_they_run_right_and_are_proved(source, function, arguments, expected, order):
    options = maskc.Options(effort=0, order=order)
    assert maskc.run(source, arguments, function=function, options=options) == expected
    assert (
        maskc.verify_program(source, function=function, options=options, binary=True).verdict.value
        == "secure"
    )


@needs_arm
def test_keccak_is_proved_with_no_more_randoms_than_its_products_need():
    report = maskc.verify_program(KECCAK, function="permute", options=QUICKLY, binary=True)
    assert (report.verdict.value, report.functions[0].costs.random_words) == ("secure", 1200)


@needs_arm
@pytest.mark.full
def test_chacha20_is_proved_by_its_contracts():
    report = maskc.verify_program(ROOT / "tests/ciphers/chacha20.mask", options=QUICKLY, binary=True)
    assert report.verdict.value == "secure" and report.binary[0].events < 50_000  # a whole run has 540,000


@needs_arm
def test_a_difference_of_equal_operands_is_proved(tmp_path):
    """Products with a constant share vanish, and so several wires of a gadget are one word."""
    (tmp_path / "f.mask").write_text(
        """fn less(a: u8, b: u8) -> u8 { return a - b }
        export fn f(x: secret u8[2]) -> public u8[2] {
            return [less(x[0], x[0]) ^ x[1], less(x[1], x[0] ^ x[0])]
        }"""
    )
    for order in 1, 2:
        options = maskc.Options(effort=0, order=order)
        assert (
            maskc.verify_program(tmp_path / "f.mask", options=options, binary=True).verdict.value == "secure"
        )


@needs_arm
@needs_shared
@pytest.mark.full
@pytest.mark.parametrize("name", ["arx80", "equal_operands", "keccak", "rounds1000", "wide_array"])
def test_the_public_programs_are_proved(name):
    source = SHARED / f"faults/growth/{name}.mask"
    assert maskc.verify_program(source, options=QUICKLY, binary=True).verdict.value == "secure"
