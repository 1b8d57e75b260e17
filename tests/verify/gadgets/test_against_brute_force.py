"""Verdicts and witnesses against a checker that simply tries everything."""

import random

import pytest

from maskc.core.algebra import vectors
from maskc.core.algebra.scalars import GF2, Word
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check
from maskc.verify.gadgets.algebra import bit_polynomials, coefficients, distribution, word_polynomials
from support import gadget_zoo as zoo
from support.brute_force import BruteForce
from support.gadget_zoo import GF4

ORIGINALS = [
    (zoo.isw, 2, GF2),
    (zoo.isw, 2, GF4),
    (zoo.isw, 3, GF2),
    (zoo.pini1, 2, GF4),
    (zoo.pini1, 3, GF2),
    (zoo.refresh, 3, GF4),
    (zoo.refresh, 4, GF2),
    (zoo.weak_refresh, 4, GF2),
    (zoo.refreshed_isw, 2, GF4),
    (zoo.cube, 2, GF4),
    (zoo.cube, 3, GF2),
    (zoo.triple_product, 2, GF2),
]


def compare(netlist, notion, order, **model):
    outcome = check(netlist, notion, order, run=Run(jobs=1), **model)
    if outcome.verdict is Verdict.UNPROVEN:
        assert outcome.reason.startswith("Free SNI is checked only")
        return outcome.verdict
    oracle = BruteForce(netlist, **model)
    smallest = oracle.smallest_failure(notion, order)
    assert outcome.verdict is (Verdict.SECURE if smallest is None else Verdict.INSECURE)
    witness = [probe.wire for probe in outcome.witness]
    if smallest is None:
        assert not witness
    else:
        assert oracle.smallest_failure(notion, order, among=witness) == smallest
        # For PINI, one share index of all outputs is one probe.
        assert len(witness) <= smallest * (len(netlist.outputs) if notion is Property.PINI else 1)
    return outcome.verdict


def sweep(make, notion, seeds):
    verdicts = set()
    for seed in seeds:
        rng = random.Random(seed)
        netlist = make(rng)
        highest = len(netlist.inputs[0].wires) - 1
        order = rng.choice([highest, highest, rng.randint(1, highest)])
        model = {"glitch": rng.random() < 0.25, "expose_products": rng.random() < 0.25}
        print("seed", seed)
        verdicts.add(compare(netlist, notion, order, **model))
    assert verdicts >= {Verdict.SECURE, Verdict.INSECURE}


MAKERS = {
    "GF(2)": lambda rng: zoo.random_gadget(rng, GF2, most_bits=10),
    "GF(4)": lambda rng: zoo.random_gadget(rng, GF4),
    "u2": lambda rng: zoo.random_gadget(rng, Word(2)),
    "mutant": lambda rng: zoo.mutant(zoo.build(*rng.choice(ORIGINALS)), rng),
}


@pytest.mark.parametrize("notion", zoo.BOOLEAN_NOTIONS)
@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 1500), marks=pytest.mark.full)])
def test_seeded_gadgets(maker, notion, seeds):
    sweep(MAKERS[maker], notion, seeds)


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 2500), marks=pytest.mark.full)])
def test_gadgets_of_several_types(seeds):
    sweep(zoo.mixed_gadget, Property.SNI, seeds)


def test_the_methods_for_wide_fields_on_a_small_one(monkeypatch):
    monkeypatch.setattr(coefficients, "_MOST_LINEARISED_BITS", 0)
    monkeypatch.setattr(vectors, "_Bytes", vectors.Vectors)
    caches = coefficients.linearised, vectors.vectors_over
    try:
        for cached in caches:
            cached.cache_clear()
        sweep(MAKERS["GF(4)"], Property.SNI, range(100))
    finally:
        for cached in caches:
            cached.cache_clear()


@pytest.mark.parametrize("notion", zoo.BOOLEAN_NOTIONS)
@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 60), marks=pytest.mark.full)])
def test_five_shares(notion, seeds):
    for seed in seeds:
        compare(zoo.random_refresh(random.Random(seed)), notion, 4)


@pytest.mark.parametrize("notion", zoo.BOOLEAN_NOTIONS)
@pytest.mark.parametrize("original", ORIGINALS)
def test_textbook_gadgets(original, notion):
    for order in range(original[1]):
        compare(zoo.build(*original), notion, order)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (distribution, "MOST_VARIABLES", 0),
        (bit_polynomials, "_MOST_WORK", 0),
        (word_polynomials, "_LARGEST_PRODUCT", 1),
        (word_polynomials, "_MOST_TERMS", 12),
        (word_polynomials, "_MOST_IMAGES", 0),
    ],
)
def test_a_size_limit_never_gives_a_wrong_verdict(monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    verdicts = set()
    for seed in range(100):
        rng = random.Random(seed)
        netlist = MAKERS[rng.choice(["GF(4)", "u2", "mutant"])](rng)
        notion = rng.choice([Property.PROBING, Property.NI, Property.SNI, Property.PINI])
        outcome, oracle = check(netlist, notion, 1, run=Run(jobs=1)), BruteForce(netlist)
        verdicts.add(outcome.verdict)
        if outcome.verdict is Verdict.SECURE:
            assert oracle.smallest_failure(notion, 1) is None
        if outcome.verdict is Verdict.INSECURE:
            assert oracle.smallest_failure(notion, 1, among=[probe.wire for probe in outcome.witness])
    assert verdicts >= {Verdict.SECURE, Verdict.INSECURE}
