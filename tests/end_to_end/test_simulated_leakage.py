"""Fixed against random secrets, on noise-free traces from a model: no first-order leak survives hardening."""

import random

import numpy as np
import pytest

from maskc import pipeline
from support.compiling import function, needs_arm, translate
from support.kernels import any_value, link_kernels
from support.traces import Tracer

pytestmark = needs_arm

THRESHOLD = 6.5  # for Welch's t; the largest of a million samples of noise stays near 5
TRANSITIONS = {
    *("register overwrite", "memory overwrite", "operand A", "operand B", "result"),
    *("load bus", "store bus", "data bus", "address bus"),
}
WORDS = function(
    "(k: secret u32[4], x: secret u32, p: public u32) -> secret u32[2]",
    "let y = x ^ p",
    "for i in 0..4 { let t = x; x = y ^ k[i] ^ (rotl(x, 1) & ~rotl(x, 8)) ^ (x | k[i]) >> 2; y = t }",
    "[x, y]",
)
FIELD = function("(x: secret F, y: secret F) -> secret F[2]", "[x ** 7 * y + 3 * x, y ** 2 + x]")
WIDE = (
    function("(x: secret W[2], p: public W) -> secret W", "x[0] * x[1] + p * x[1] ** 2")
    + "field W = GF(2^40, 0x10000000039)"
)


def leaking_rows(folder, translation, traces):
    """The rows of the model in which an event's Hamming weight tells zero secrets from random ones."""
    kernel, rng = translation.kernels[0], random.Random(1)
    tracer = Tracer(link_kernels(folder, translation), kernel)
    zero = {buffer.name: [0] * buffer.shape.limb_count for buffer in kernel.buffers[1:]}
    groups = []
    for is_random in (False, True):
        weights = []
        for _ in range(traces):
            drawn = {b.name: any_value(rng, b) for b in kernel.buffers[1:] if b.shares and is_random}
            events = tracer.run(rng, zero | drawn)
            weights.append(bytes(word.bit_count() for _, _, word in events))
        groups.append(np.array([np.frombuffer(row, np.uint8) for row in weights]))
    a, b = groups
    t = abs(a.mean(0) - b.mean(0)) / np.sqrt((a.var(0) + b.var(0)) / traces + 1e-9)
    return {events[position][:2] for position in np.flatnonzero(t > THRESHOLD)}


def rows(leaks):
    return {row for row, _ in leaks}


@pytest.mark.parametrize(
    "source", [WORDS, FIELD, pytest.param(WIDE, marks=pytest.mark.full)], ids=["words", "field", "wide"]
)
@pytest.mark.parametrize("scheme", ["isw", pytest.param("isw:mul=pini", marks=pytest.mark.full)])
def test_hardening_removes_the_leaks(tmp_path, source, scheme):
    assert not leaking_rows(tmp_path, translate(tmp_path, source, scheme=scheme), 200)
    found = rows(leaking_rows(tmp_path, translate(tmp_path, source, scheme=scheme, harden="none"), 60))
    assert found and found <= TRANSITIONS


def test_every_row_sees_unmasked_secrets(tmp_path):
    source = function(
        "(x: secret F[40], y: secret F) -> secret F",
        "for i in 0..40 { y = y * x[i] + x[i] ** 2 }",
        "y",
    )
    assert rows(leaking_rows(tmp_path, translate(tmp_path, source, scheme="none"), 40)) == {
        "value",
        *TRANSITIONS,
    }


def test_a_missing_refresh_leaks_by_value(tmp_path):
    source = function("(x: secret u32) -> secret u32", "x & (x ^ 0xffff)")
    assert "value" in rows(leaking_rows(tmp_path, translate(tmp_path, source, refresh="none"), 100))


@pytest.mark.full
@pytest.mark.parametrize(("example", "export"), [("aes", "subbytes"), ("aes_bitsliced", "expand_key")])
def test_aes(tmp_path, example, export):
    def leaks(harden, traces):
        options = pipeline.Options(harden=harden)
        return leaking_rows(
            tmp_path, pipeline.translate(pipeline.load(example), [export], options, "aes"), traces
        )

    assert not leaks("transition", 150)
    assert leaks("none", 30)
