"""The sum and the comparison of GCM, on words and on bytes, through the interpreter."""

import random

import pytest

from maskc.compiler.frontend.interpreter import interpret
from support.language import load
from support.tasks import GF256

EXPORTS = """
export fn add(x: secret u32, y: public u32) -> secret u32 { return gcm_add(x, y) }
export fn is_zero(block: secret u32[4]) -> public u32 { return gcm_is_zero(block) }
"""


@pytest.fixture(params=["words", "bytes"])
def program(request, tmp_path):
    return load(tmp_path, f'use "modes/gcm_on_{request.param}.mask"\n{EXPORTS}')


def test_the_sum_wraps_round(program):
    generator, full = random.Random(32), 2**32 - 1
    pairs = [(0, 0), (full, 1), (full, full), (1, full >> 1)]
    for x, y in pairs + [(generator.getrandbits(32), generator.getrandbits(32)) for _ in range(20)]:
        arguments = {"x": x.to_bytes(4, "little"), "y": y.to_bytes(4, "little")}
        assert interpret(program, "add", arguments) == (x + y & full).to_bytes(4, "little")


def test_each_bit_of_a_tag_counts(program):
    for block in [0, *(1 << bit for bit in range(128)), 2**128 - 1]:
        verdict = interpret(program, "is_zero", {"block": block.to_bytes(16, "little")})
        assert verdict == (block == 0).to_bytes(4, "little")


def test_no_two_wrong_bytes_cancel(tmp_path):
    """The form is homogeneous, so its zeros would show with the second byte at 1."""
    program = load(tmp_path, f'use "modes/gcm_on_bytes.mask"\n{EXPORTS}')
    blocks = (bytes([first, 1]).ljust(16, b"\0") for first in range(GF256.mask + 1))
    assert not any(any(interpret(program, "is_zero", {"block": block})) for block in blocks)
