"""The pruned search over gadgets with non-zero randoms, against judging and counting every set."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from maskc.compiler.schemes.multiplicative.multiplicative import Multiplicative
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.domains import find_domains
from maskc.core.netlist import Property, Role
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, probes
from maskc.verify.gadgets.algebra.tabulation import Tabulation
from maskc.verify.gadgets.algebra.units import UnitModel
from maskc.verify.gadgets.extended import ExtendedProbe, Sight, with_probes
from maskc.verify.gadgets.in_machine_code import check_beside_indices
from maskc.verify.gadgets.notions.index_probes import Demands
from maskc.verify.gadgets.notions.simulation import SetRuling
from maskc.verify.gadgets.notions.unit_sets import Question, SpareMask
from maskc.verify.gadgets.sweep import Sweep
from support.tasks import GF256

full = pytest.mark.full
GF4 = Field(2, 7)


def power(order, field=GF4, exponent=2):
    task = Task(TaskKind.POW, Operation(Kind.POW, field, exponent), (TaskOperand(field, 1),), 1, nonzero=True)
    return Multiplicative(order).define(task).netlist


def domains_of(netlist):
    return [indices or 0 for indices in find_domains(netlist).indices]


def mutant(netlist, rng):
    """With another operand, a random of the other kind, or neither; and with probes of machine code."""
    wires, position = list(netlist.wires), rng.randrange(len(netlist.inputs[0].wires), len(netlist.wires))
    wire, is_mutated = wires[position], rng.random() < 0.6
    if is_mutated and wire.role.is_drawn:
        wires[position] = replace(wire, role=Role.RANDOM if wire.role is Role.NONZERO else Role.NONZERO)
    elif is_mutated:
        operands = list(wire.operands)
        operands[rng.randrange(len(operands))] = rng.randrange(max(0, position - 6), position)
        wires[position] = replace(wire, operands=tuple(operands))
    drawn = [position for position, wire in enumerate(wires) if wire.role.is_drawn]
    extended = []
    for sight in rng.choices([Sight.SUM, Sight.JOINT, Sight.DRAW], k=rng.randrange(3)):
        first = rng.randrange(len(wires) - 1)
        pair = first, min(first + rng.randint(1, 4), len(wires) - 1)
        extended.append(ExtendedProbe(sight, (rng.choice(drawn),) if sight is Sight.DRAW else pair))
    probed = with_probes(replace(netlist, wires=tuple(wires)), extended)
    order = len(netlist.inputs[0].wires) - 1
    return Question(probed, Property.SNI, order, domains=domains_of(netlist) if rng.random() < 0.5 else ())


def spare_mask(question):
    return SpareMask(question, UnitModel(question.netlist, question.netlist.wires[0].type), Run(jobs=1))


def is_proved(question):
    with Sweep(spare_mask(question), question.order, "", True) as sweep:
        return not any(f.undecided for size in range(question.order) for f in sweep.findings(size + 1))


def every_set(question):
    """The wires seen, the shares earned and those that are known, read off the definition."""
    netlist, outputs = question.netlist, question.netlist.outputs[0].wires
    views = probes.views(netlist, glitch=False, expose_products=True, run=Run())
    sites = {(view, w not in outputs and not probes.is_draw(netlist, w), ()) for w, view in enumerate(views)}
    for index, share in enumerate(netlist.inputs[0].wires if question.domains else ()):
        members = [views[wire] for wire, held in enumerate(question.domains) if held >> index & 1]
        sites.add((frozenset().union(*members), False, (share,)))
    for size in range(1, question.order + 1):
        for chosen in combinations(sites, size):
            seen, earned, known = zip(*chosen, strict=True)
            yield sorted(frozenset().union(*seen)), sum(earned), sum(known, ())


@pytest.mark.parametrize(("order", "seeds"), [(1, 60), pytest.param(2, 12, marks=full)])
def test_what_is_proved_holds_by_counting(order, seeds):
    netlist, proved = power(order), Counter()
    questions = [mutant(netlist, random.Random(seed)) for seed in range(seeds)]
    for question in [Question(netlist, Property.SNI, order, domains=domains_of(netlist)), *questions]:
        proved[is_secure := is_proved(question)] += 1
        for seen, earned, known in every_set(question) if is_secure else ():
            if len(seen) <= 8:  # as many as can be counted
                assert Tabulation(question.netlist, seen).can_be_simulated(earned, known), (question, seen)
    assert min(proved[True], proved[False]) >= seeds // 4


@pytest.mark.parametrize(
    ("order", "seeds"), [(2, 40), pytest.param(3, 60, marks=full), pytest.param(4, 6, marks=full)]
)
def test_pruning_skips_no_set_that_matters(order, seeds):
    netlist, proved = power(order, GF256, 254), Counter()
    for seed in range(seeds):
        question = mutant(netlist, random.Random(seed))
        proved[is_secure := is_proved(question)] += 1
        if is_secure and order < 4:
            model = UnitModel(question.netlist, GF256)
            for seen, earned, known in every_set(question):
                assert (model.enough(seen) & ~sum(1 << share for share in known)).bit_count() <= earned, seed
        elif is_secure:
            sets = spare_mask(question)
            half = [site for site in sets.sites() if sets.combines(site)][::2]
            assert all(sets.judge(chosen) is SetRuling.PASSES for chosen in combinations(half, order))
    assert min(proved[True], proved[False]) >= seeds // 6


def beside_domains(netlist, order, extended, domains):
    return check_beside_indices(netlist, domains, extended, Demands(order, is_strong=True), Run(jobs=1))


@pytest.mark.parametrize("order", [2, 3, pytest.param(4, marks=full)])
def test_the_power_withstands_all_that_hardening_allows(order):
    netlist = power(order, GF256, 254)
    domains = domains_of(netlist)
    groups = [ExtendedProbe(Sight.JOINT, group) for group in find_domains(netlist).groups]
    alone = [
        position for position, w in enumerate(netlist.wires) if w.role.is_drawn and not domains[position]
    ]
    draws = [ExtendedProbe(Sight.DRAW, (position,)) for position in alone]
    assert beside_domains(netlist, order, groups + draws, domains) is None


@pytest.mark.parametrize("sight", [Sight.DRAW, Sight.JOINT])
def test_what_hardening_may_not_allow(sight):
    """A draw of u with z x0 + z x1 + u takes two shares. A view of u and z x1 with z x + u takes three."""
    netlist = power(2)
    u = next(position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM)
    probed = with_probes(netlist, [ExtendedProbe(sight, (u,) if sight is Sight.DRAW else (u, u + 2))])
    outcome = check(probed, Property.SNI, 2, run=Run(jobs=1))
    assert outcome.verdict is Verdict.INSECURE
    assert len(netlist.wires) in [probe.wire for probe in outcome.witness]


def test_a_veiled_probe_and_uniform_outputs_are_refused():
    netlist, run = power(2), Run(jobs=1)
    domains = domains_of(netlist)
    assert beside_domains(netlist, 2, [ExtendedProbe(Sight.VEILED, (5,), 0b11)], domains)
    for demand in "is_free", "is_opened", "is_isolating":
        assert check_beside_indices(netlist, domains, [], Demands(2, **{demand: True}), run)
