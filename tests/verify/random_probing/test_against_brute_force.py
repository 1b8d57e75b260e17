"""Coefficients of seeded random gadgets and mutants, against trying every set, input and random."""

import random
from dataclasses import replace
from itertools import product

import pytest

from maskc.core.algebra.scalars import GF2, Word
from maskc.core.netlist import Port
from maskc.core.verdict import Verdict
from maskc.verify.gadgets.algebra.polynomials import sum_of
from maskc.verify.random_probing import RandomProbingNotion, count_failures, judges, wording
from maskc.verify.random_probing.bias import influences
from support import gadget_zoo as zoo
from support.leaky_wires import LeakyWires


def sweep(quick, full):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(quick, full))]


def compare(netlist, size):
    literal = LeakyWires(netlist)
    size = min(size, len(literal.wires), 2 if sum(map(len, literal.outputs)) > 6 else size)
    for notion in RandomProbingNotion:
        if notion is RandomProbingNotion.RPE and sum(not port.public for port in netlist.inputs) > 2:
            continue
        failures = count_failures(netlist, notion, 1, size)
        loose = count_failures(netlist, notion, 1, size, any_ring=True)
        assert failures.wires == len(literal.wires) and failures.is_exact
        for event, counts in failures.coefficients.items():
            if notion is RandomProbingNotion.RPE:
                assert counts == literal.rpe(1, size, event)
            else:
                assert counts == (
                    literal.rp(size) if notion is RandomProbingNotion.RP else literal.rpc(1, size)
                )
            for upper in (loose.coefficients, failures.bounding):
                assert all(more >= count for more, count in zip(upper[event], counts, strict=True))


@pytest.mark.parametrize("seed", sweep(10, 100))
def test_random_gadgets_on_bits(seed):
    rng = random.Random(seed)
    netlist = zoo.random_gadget(rng, GF2, most_bits=10)
    if seed % 3 == 0:
        result = Port("shown", (rng.randrange(len(netlist.wires)),), public=True)
        netlist = replace(netlist, outputs=(*netlist.outputs, result))
    compare(netlist, 3)


@pytest.mark.parametrize("scalar", [zoo.GF4, Word(2)], ids=str)
@pytest.mark.parametrize("seed", sweep(3, 25))
def test_random_gadgets_on_wider_types(scalar, seed):
    compare(zoo.random_gadget(random.Random(seed), scalar, most_bits=10), 3)


@pytest.mark.parametrize("seed", sweep(4, 30))
def test_the_bounds_for_wide_fields_hold_in_gf4(seed, monkeypatch):
    monkeypatch.setattr(judges, "MOST_ENUMERATED_BITS", 1)
    sound = zoo.build(
        lambda g, a, b: [g.mul(x, y) for x, y in zip(a, zoo.refresh(g, b), strict=True)], 2, zoo.GF4
    )
    netlist = zoo.mutant(sound, random.Random(seed)) if seed else sound
    failures = count_failures(netlist, RandomProbingNotion.RPC, 1, 3)
    lists = failures.at_least["f"], LeakyWires(netlist).rpc(1, 3), failures.coefficients["f"]
    assert all(least <= true <= most for least, true, most in zip(*lists, strict=True))
    assert seed or (failures.is_exact and "every field" in failures.scope)


def both_refreshed(g, a, b):
    return zoo.isw(g, zoo.refresh(g, a), zoo.refresh(g, b))


@pytest.mark.parametrize("body", [zoo.isw, zoo.pini1, both_refreshed, zoo.cube, zoo.triple_product])
@pytest.mark.parametrize("seed", sweep(1, 6))
def test_broken_products(body, seed):
    compare(zoo.mutant(zoo.build(body, 2), random.Random(seed)), 2 if seed % 2 else 3)


@pytest.mark.parametrize("seed", sweep(1, 4))
def test_broken_copies(seed):
    g = zoo.Builder()
    a = g.input(3)
    compare(zoo.mutant(g.finish(zoo.refresh(g, a), zoo.weak_refresh(g, a)), random.Random(seed)), 2)


def test_every_size_of_a_small_gadget():
    compare(zoo.build(zoo.weak_refresh, 3), 99)


def test_an_output_share_that_the_gadget_reads_can_leak():
    """Here it is the secret, and goes on to two more gates. The convention gives it no wire."""
    g = zoo.Builder()
    a, r, s = g.input(3), g.random(), g.random()
    secret = g.add(*a)
    netlist = g.finish([secret, g.add(g.add(secret, r), g.add(secret, s)), g.add(r, s)])
    failures, literal = count_failures(netlist, RandomProbingNotion.RP, size=3), LeakyWires(netlist)
    assert failures.coefficients["f"] == literal.rp(3)
    assert failures.coefficients["f"][1] == 0
    literal.wires += [netlist.outputs[0].wires[0]] * 4
    assert (failures.bounding_wires, failures.bounding["f"]) == (len(literal.wires), literal.rp(3))
    assert failures.tolerated_rate[0] == 0
    verdict, reason = wording.judge(failures)
    assert verdict is Verdict.UNPROVEN and "convention leaves out" in reason


def test_influences_on_a_bias():
    inputs, randoms, rng, decided = 4, 3, random.Random(0), 0
    for _ in range(400):
        degree = rng.choice([2, 2, 3])
        monomials = [m for m in range(1 << inputs + randoms) if m.bit_count() <= degree]
        function = sum_of(rng.sample(monomials, rng.randint(1, 7)))
        bias = [0] * (1 << inputs)
        for x, r in product(range(1 << inputs), range(1 << randoms)):
            bias[x] += sum(term & (x | r << inputs) == term for term in function) % 2
        moved = [any(bias[x] != bias[x ^ 1 << i] for x in range(1 << inputs)) for i in range(inputs)]
        found = influences(function, (1 << randoms) - 1 << inputs)
        assert found == sum(bit << i for i, bit in enumerate(moved)) or (found is None and degree == 3)
        decided += degree == 3 and found is not None
    assert decided > 20
