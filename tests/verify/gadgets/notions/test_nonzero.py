"""Gadgets with non-zero randoms, against the definitions read off literally."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations, product
from operator import xor

import pytest

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field
from maskc.core.builder import Builder
from maskc.core.netlist import Property, Role
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, write_sage
from maskc.verify.gadgets.algebra.units import UnitModel
from support.tasks import GF256

GF4, GF8 = Field(2, 7), Field(3, 0xB)


def promised(netlist, nonzero=True):
    return replace(netlist, inputs=tuple(replace(port, nonzero=nonzero) for port in netlist.inputs))


def random_gadget(seed):
    """It starts as a conversion does, so that every rule has something to bite on."""
    rng, builder = random.Random(seed), Builder()
    field = GF8 if seed % 8 == 7 else GF4
    x = builder.input(field, 2)
    z = builder.nonzero_random(field)
    values = [*x, z, builder.random(field), z * x[0] ^ z * x[1]]
    if field == GF4:
        values.append(rng.choice([builder.random, builder.nonzero_random])(field))
    for _ in range(rng.randrange(2, 7)):
        a, b = rng.choice(values[2:]), rng.choice(values)
        kind = rng.choice([Kind.XOR, Kind.XOR, Kind.MUL, Kind.MUL, Kind.POW])
        values.append(a.apply(kind, amount=rng.choice([2, 3, 6])) if kind is Kind.POW else a.apply(kind, b))
    return promised(builder.finish("g", values[-2:]), seed % 4 > 0)


class Runs:
    def __init__(self, netlist):
        self.netlist, self.by_input = netlist, defaultdict(list)
        sources = [wire for wire in netlist.wires if not wire.operation]
        for point in product(*(range(w.role is Role.NONZERO, w.type.mask + 1) for w in sources)):
            if point[0] != point[1] or not netlist.inputs[0].nonzero:
                given, values = iter(point), []
                for wire in netlist.wires:
                    operands = (values[operand] for operand in wire.operands)
                    values.append(wire.operation.evaluate(*operands) if wire.operation else next(given))
                self.by_input[point[:2]].append(values)
        self.distributions = cache(self._distributions)

    def _distributions(self, wires):
        return {x: Counter(tuple(run[w] for w in wires) for run in runs) for x, runs in self.by_input.items()}

    def follows_from(self, wires, shares):
        first = {}
        pairs = self.distributions(wires).items()
        return all(first.setdefault(tuple(x[i] for i in shares), seen) == seen for x, seen in pairs)

    def passes(self, wires, property):
        if property is Property.PROBING:
            by_secret = defaultdict(Counter)
            for x, seen in self.distributions(wires).items():
                by_secret[reduce(xor, x)] += seen
            return all(seen == by_secret[1] for seen in by_secret.values())
        is_free = property is Property.SNI and wires[0] in self.netlist.outputs[0].wires
        return any(self.follows_from(wires, shares) for shares in combinations(range(2), 1 - is_free))


@pytest.mark.parametrize("seeds", [range(16), pytest.param(range(16, 160), marks=pytest.mark.full)])
def test_rules_and_verdicts_against_brute_force(seeds):
    verdicts, savings = Counter(), 0
    for seed in seeds:
        netlist = random_gadget(seed)
        runs, model = Runs(netlist), UnitModel(netlist, netlist.wires[0].type)
        singles = [(wire,) for wire in range(len(netlist.wires))]
        larger = [wires for size in (2, 3) for wires in combinations(range(2, len(netlist.wires)), size)]
        for wires in singles + random.Random(seed).sample(larger, 30):
            if (shares := model.enough(wires)) not in (None, 0b11):
                assert runs.follows_from(wires, [i for i in range(2) if shares >> i & 1]), (seed, wires)
                savings += 1
        for property in Property.PROBING, Property.NI, Property.SNI:
            outcome = check(netlist, property, 1)
            holds = all(runs.passes(wires, property) for wires in singles)
            assert outcome.verdict is (Verdict.SECURE if holds else Verdict.INSECURE), (seed, property)
            assert holds or not runs.passes((outcome.witness[0].wire,), property)
            verdicts[holds] += 1
    assert min(verdicts[True], verdicts[False], savings // 50) >= 3


@pytest.mark.parametrize(("draw", "verdict"), [("random", "secure"), ("nonzero_random", "insecure")])
def test_a_nonzero_random_hides_no_sum(draw, verdict):
    builder = Builder()
    x, r = builder.input(GF256, 2), getattr(builder, draw)(GF256)
    netlist = builder.finish("g", [x[0] ^ r, x[1] ^ r])
    assert check(netlist, Property.SNI, 1, run=Run(jobs=1)).verdict.value == verdict


def test_what_is_not_checked_is_unproven_and_is_not_exported():
    netlist = random_gadget(1)
    assert check(netlist, Property.PINI, 1).verdict is Verdict.UNPROVEN
    assert check(netlist, Property.NI, 1, run=Run(1e-9)).verdict is Verdict.UNPROVEN
    with pytest.raises(MaskcError, match="must not be 0"):
        write_sage(netlist)
