"""The gadget property, on good and broken gadgets, by enumeration and by the cell form."""

from itertools import combinations

import pytest

from maskc.compiler.schemes.boolean.isw import multiply, multiply_pini, refresh
from maskc.core.algebra.scalars import U32
from maskc.core.builder import Builder
from maskc.core.support.run import OutOfTime, Run
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.simulation import (
    Demands,
    LocalProbe,
    cached_failure,
    find_failure,
    has_cell_form,
)


def traced(body, shares, operands=2):
    builder = Builder()
    inputs = [builder.input(U32, shares) for _ in range(operands)]
    return LinearGadget(builder.finish("gadget", body(builder, *inputs)))


def usual_probes(gadget):
    groups = [frozenset().union(*(gadget.shown[wire] for wire in group)) for group in gadget.groups]
    return [*map(LocalProbe, groups), *(LocalProbe(frozenset({r}), cell) for r, cell in gadget.cells.items())]


def verdicts(gadget, probes, isolating=False, opened=False):
    demands = Demands(gadget.shares - 1, isolating, opened)
    return find_failure(gadget, probes, demands, Run()) is None, has_cell_form(gadget, probes, demands)


@pytest.mark.parametrize("shares", [2, 3, 4, pytest.param(5, marks=pytest.mark.full)])
def test_the_gadgets_of_isw_have_the_property(shares):
    product, pini = traced(multiply, shares), traced(multiply_pini, shares)
    assert verdicts(product, usual_probes(product)) == (True, True)
    assert verdicts(pini, usual_probes(pini), isolating=True) == (True, True)
    assert verdicts(traced(refresh, shares, 1), [], opened=True) == (True, True)


def test_the_plain_product_does_not_isolate_probes():
    gadget = traced(multiply, 3)
    assert verdicts(gadget, usual_probes(gadget), isolating=True) == (False, False)


def test_a_refresh_before_an_unmasking_may_not_lose_its_randoms():
    gadget = traced(refresh, 3, 1)
    assert verdicts(gadget, usual_probes(gadget)) == (True, True)
    assert verdicts(gadget, usual_probes(gadget), opened=True) == (False, False)


def products_first(builder, a, b):
    c = [x * y for x, y in zip(a, b, strict=True)]
    for i, j in combinations(range(len(a)), 2):
        r = builder.random(U32)
        c[i] ^= r
        c[j] ^= (a[i] * b[j] ^ a[j] * b[i]) ^ r
    return c


def one_random(builder, a, b):
    r = builder.random(U32)
    builder.random = lambda type: r
    return multiply(builder, a, b)


def chain_refresh(builder, a):
    for index in range(1, len(a)):
        r = builder.random(U32)
        a[0], a[index] = a[0] ^ r, a[index] ^ r
    return a


@pytest.mark.parametrize(("body", "operands"), [(products_first, 2), (chain_refresh, 1)])
def test_broken_gadgets_fail(body, operands):
    gadget = traced(body, 3, operands)
    assert verdicts(gadget, [LocalProbe(shown) for shown in gadget.shown]) == (False, False)


def test_a_gadget_with_one_random_for_all_cells_fails():
    assert verdicts(traced(one_random, 4), []) == (False, False)


def test_a_gadget_must_compute_its_result():
    with pytest.raises(Doubt, match="no sharing of its result"):
        traced(lambda builder, a, b: refresh(builder, [x * y for x, y in zip(a, b, strict=True)]), 3)


def test_the_cell_form_accepts_no_probe_that_enumeration_refuses():
    gadget = traced(multiply, 3)
    usual = usual_probes(gadget)
    pairs = list(combinations(gadget.vectors, 2))
    extras = [frozenset(pair) for pair in pairs] + [frozenset({x ^ y}) for x, y in pairs]
    found = {verdicts(gadget, [*usual, LocalProbe(vectors)]) for vectors in extras}
    assert found == {(True, True), (True, False), (False, False)}


def test_the_cache_answers_the_same_question_and_no_other():
    gadget, demands = traced(multiply, 3), Demands(2, isolating=False, opened=False)
    usual = usual_probes(gadget)
    assert cached_failure(gadget, usual, demands, Run()) is None
    assert cached_failure(gadget, usual[::-1], demands, Run(0)) is None
    others = [
        (gadget, [*usual, LocalProbe(frozenset(gadget.outputs))], demands),
        (gadget, usual, Demands(2, isolating=True, opened=False)),
        (traced(products_first, 3), usual, demands),
    ]
    for question in others:
        with pytest.raises(OutOfTime):
            cached_failure(*question, Run(0))
