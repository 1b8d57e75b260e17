"""Moving the share-wise start and end of a function into its callers."""

import random
from collections import Counter

import pytest

from maskc.compiler.dialects.circuit import CallOp, LoopOp, functions_of
from maskc.compiler.dialects.gadget import AffineOp, MulOp
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.passes.gadget.peel import PeelFunctions
from support.compiling import mask, needs_arm, run, translate
from support.language import load

# `layer` has a constant and a public value in its middle, and returns an argument as it is.
SOURCE = """
fn layer(x: u32[8], p: u32) -> u32[8] {
    let y = x ^ rotl(x, 1) ^ rotl(x, 5)
    for i in 0..6 { y[i] = (y[i] & y[i + 1]) ^ 0x1234 ^ (p + 1) ^ y[i + 2] }
    y[5] &= y[0]
    y = y ^ rotl(y, 3) ^ rotl(y, 9)
    return [y[0], y[1], y[2], y[3], y[4], y[5] ^ y[6], y[7], x[0]]
}

export fn f(x: secret u32[8], k: secret u32[TRIPS][8], p: public u32) -> secret u32[TRIPS][8] {
    x = layer(x, p)
    for turn in 0..TRIPS {
        x = layer(layer(x ^ k[turn], p), p)
        k[turn] = rotl(x, 7)
    }
    return k
}
"""


def source(trips=2):
    return SOURCE.replace("TRIPS", str(trips))


def peeled(folder, text, order=2, budget=10_000):
    masked = mask(folder, text, order=order, scheme="isw:mul=pini")
    before = masked.module.clone()
    PeelFunctions(masked.scheme, budget).apply(None, masked.module)
    masked.module.verify()
    return before, masked.module


def count(op):
    return Counter(type(inner) for inner in op.walk())


def test_the_products_stay_and_the_sums_around_them_leave(tmp_path):
    before, after = (next(iter(functions_of(m).values())) for m in peeled(tmp_path, source()))
    assert count(after)[MulOp] == count(before)[MulOp] == 7
    assert count(after)[AffineOp] == 6 * 3 < count(before)[AffineOp]


@pytest.mark.parametrize(("trips", "loops", "calls"), [(2, 0, 5), (5, 1, 3)])
def test_only_a_short_loop_is_unrolled(tmp_path, trips, loops, calls):
    before, after = map(count, peeled(tmp_path, source(trips)))
    assert (before[LoopOp], after[LoopOp], after[CallOp]) == (1, loops, calls)


@pytest.mark.parametrize("limit", [{"order": 1}, {"budget": 10}])
def test_nothing_moves_if_the_registers_suffice_or_the_budget_does_not(tmp_path, limit):
    before, after = peeled(tmp_path, source(), **limit)
    assert after.is_structurally_equivalent(before)


@needs_arm
@pytest.mark.parametrize("trips", [2, 5])
def test_the_result_is_the_interpreters(tmp_path, trips):
    rng, text = random.Random(trips), source(trips)
    case = {"x": rng.randbytes(32), "k": rng.randbytes(32 * trips), "p": rng.randbytes(4)}
    translation = translate(tmp_path, text, order=2, effort=0)
    assert run(tmp_path, translation, [case]) == [interpret(load(tmp_path, text), "f", case)]
