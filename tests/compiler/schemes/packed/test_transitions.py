"""What `packed` lets one probe see: its groups, its lots, the words of its layout, and pairs of sharings."""

import copy
import random
from dataclasses import replace
from itertools import combinations, product

import pytest

from maskc.compiler.schemes.packed import gadgets
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.domains import common_lot, find_domains, find_lots, is_own_lot
from maskc.core.netlist import Property, Role
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check
from maskc.verify.gadgets.blocks import check_by_blocks
from maskc.verify.gadgets.extended import ExtendedProbe, Sight, with_probes
from maskc.verify.gadgets.wiring import evaluate
from support.compiling import function, mask, needs_arm
from support.flattening import flatten, tangled_program
from support.gadgetwise import Compiled
from support.tasks import GF16, GF256, is_proved

full = pytest.mark.full


def gadget_of(name, d, lanes=1, field=GF16):
    one, convert, times = TaskOperand(field, 1), Operation(Kind.CONVERT, field), Operation(Kind.MUL, field)
    tasks = {
        "pack": Task(TaskKind.PACK, convert, (one,) * lanes, lanes),
        "mul": Task(TaskKind.MUL, times, (TaskOperand(field, lanes),) * 2, 1, lanes),
        "separate": Task(TaskKind.SEPARATE, convert, (one,), 1),
        "refresh": Task(TaskKind.REFRESH, convert, (one,), 1),
    }
    return make_scheme("packed", d).gadget(tasks[name])


def draws(netlist):
    lots = find_lots(netlist, find_domains(netlist, by_index=False))
    for lot in set(lots.values()):
        yield ExtendedProbe(
            Sight.JOINT if is_own_lot(lot) else Sight.DRAW, tuple(p for p in lots if lots[p] == lot)
        )


def transitions(gadget):
    """Two wires of a group show their sum, but a look-up shows its index in another form."""
    netlist = gadget.netlist
    indices = {
        o for w in netlist.wires if w.operation and w.operation.kind is not Kind.XOR for o in w.operands
    }
    indices |= {position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM}
    for group in find_domains(netlist, by_index=False).groups:
        if any(set(wires) <= set(group) for wires in gadget.in_words):
            yield ExtendedProbe(Sight.JOINT, group)
        else:
            for pair in combinations(group, 2):
                yield ExtendedProbe(Sight.SUM if indices.isdisjoint(pair) else Sight.JOINT, pair)


def in_code(gadget):
    return with_probes(gadget.netlist, sorted({*draws(gadget.netlist), *transitions(gadget)}))


def verdict(netlist, property, d):
    return check(netlist, property, d, expose_products=True, run=Run(jobs=1)).verdict


@pytest.mark.parametrize(
    ("name", "d", "lanes"),
    [
        *product(["pack", "mul"], [1, 2], [3]),
        *product(["mul", "separate", "refresh"], [2, 3], [1]),
        *(pytest.param(name, 3, 3, marks=full) for name in ("pack", "mul")),
    ],
)
def test_groups_and_lots_by_enumeration(name, d, lanes):
    gadget = gadget_of(name, d, lanes)
    assert verdict(in_code(gadget), gadget.claims[0].property, d) is Verdict.SECURE


@pytest.mark.parametrize("name", ["pack", "mul"])
@pytest.mark.parametrize(("d", "lanes"), [(4, 2), *(pytest.param(d, 8, marks=full) for d in range(4, 9))])
def test_groups_and_lots_by_blocks(name, d, lanes):
    gadget = gadget_of(name, d, lanes)
    outcome = check_by_blocks(in_code(gadget), gadget.claims[0].property, d, Run(jobs=1))
    assert outcome.verdict is Verdict.SECURE, outcome.reason


@pytest.mark.parametrize(("name", "lanes"), [("mul", 2), ("mul", 1), ("separate", 1)])
def test_own_lots_must_not_be_common(name, lanes):
    gadget = gadget_of(name, 2, lanes)
    wires = [replace(w, lot=common_lot(p)) if w.lot else w for p, w in enumerate(gadget.netlist.wires)]
    by_place = replace(gadget.netlist, wires=tuple(wires))
    assert verdict(with_probes(by_place, draws(by_place)), gadget.claims[0].property, 2) is Verdict.INSECURE


def test_a_claim_is_not_proved_if_a_word_shows_too_much():
    gadget = gadget_of("mul", 2, 2)
    first, second = gadget.in_words[-2:]
    assert is_proved(gadget)
    assert not is_proved(replace(gadget, in_words=(first + second,)))


@full
def test_the_rows_at_the_ends_must_not_be_whole(monkeypatch):
    monkeypatch.setattr(gadgets, "_MOST_WHOLE_ROWS", 5)
    gadget = gadget_of("pack", 5, 2)
    probed = with_probes(gadget.netlist, [ExtendedProbe(Sight.JOINT, wires) for wires in gadget.in_words])
    assert verdict(probed, Property.ICSNI, 5) is Verdict.INSECURE


@pytest.mark.parametrize("name", ["pack", "mul"])
@pytest.mark.parametrize(("field", "d", "lanes"), [(GF16, 2, 8), (GF16, 5, 11), (Field(3, 11), 4, 5)])
def test_each_word_of_the_layout_is_a_wire_or_follows_from_one_set(name, field, d, lanes):
    gadget, rng = gadget_of(name, d, lanes, field), random.Random(d)
    free = sum(wire.role is not Role.COMPUTED for wire in gadget.netlist.wires)
    points = [[rng.getrandbits(field.bits) for _ in range(free)] for _ in range(12)]

    def samples(netlist):
        given = [position for position, wire in enumerate(netlist.wires) if wire.role is not Role.COMPUTED]
        everywhere = range(len(netlist.wires))
        runs = [evaluate(netlist, dict(zip(given, point, strict=True)), everywhere) for point in points]
        return [tuple(values[position] for values in runs) for position in everywhere]

    apart, laid_out = samples(gadget.netlist), samples(gadget.layout)
    sets, behind = [{apart[wire] for wire in wires} for wires in gadget.in_words], []
    for wire, values in zip(gadget.layout.wires, laid_out, strict=True):
        if wire.type == field:
            assert values in apart
            behind.append({values})
        else:
            behind.append(set().union(*(behind[operand] for operand in wire.operands)))
            assert any(behind[-1] <= each for each in sets)
    outputs = [
        [wire for port in each.outputs for wire in port.wires] for each in (gadget.netlist, gadget.layout)
    ]
    assert [apart[wire] for wire in outputs[0]] == [laid_out[wire] for wire in outputs[1]]


def test_a_field_of_bytes_has_no_tables_of_words():
    assert gadget_of("mul", 4, 8, GF256).layout is None


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 12), marks=full)])
def test_the_pairs_that_the_rule_accepts_do_not_leak(tmp_path, seeds):
    accepted = leaks = 0
    for seed in seeds:
        masked = mask(tmp_path, tangled_program(seed, "F4", 3, 3, results=2), scheme="packed")
        graph, rule = masked.graph.flat, masked.scheme.rule
        sharings = [
            use
            for use in graph.uses
            if not use.gadget or use.gadget.task.results * use.gadget.task.lanes == 1
        ]
        opened = copy.copy(graph)
        vars(opened).update(results=sharings, flat=opened)
        netlist, rng = flatten(opened), random.Random(seed)
        shares = netlist.outputs[0].wires
        for left, right in (rng.sample(range(len(sharings)), 2) for _ in range(12)):
            joint = [ExtendedProbe(Sight.JOINT, (shares[2 * left], shares[2 * right + 1]))]
            is_leak = verdict(with_probes(netlist, joint), Property.PROBING, 1) is Verdict.INSECURE
            is_accepted = not rule.judge(graph, [(sharings[left], sharings[right])]).findings
            assert not (is_accepted and is_leak), seed
            accepted, leaks = accepted + is_accepted, leaks + is_leak
    assert accepted and leaks


def test_no_pair_may_join_two_lanes_or_a_lane_and_its_packing(tmp_path):
    source = function("(x: secret F4[2], y: secret F4[2]) -> secret F4[2]", "x * y")
    masked = mask(tmp_path, source, scheme="packed", order=2)
    graph = masked.graph.flat
    (x0, x1, y0, _), (z0, z1) = graph.arguments, graph.results
    packing = next(use for use in graph.uses if use.task_kind is TaskKind.PACK)
    pairs = [(x0, y0), (x0, z0), (x0, packing), (x0, x1), (z0, z1), (z0, packing), (z0, z0)]
    accepted = [not masked.scheme.rule.judge(graph, [pair]).findings for pair in pairs]
    assert accepted == [True] * 3 + [False] * 4


@needs_arm
def test_the_code_is_proved_but_not_without_the_blanks_before_a_draw(tmp_path):
    source = function("(x: secret F4[2], y: secret F4[2]) -> secret F4[2]", "(x * y) * x")
    compiled = Compiled(tmp_path, source, scheme="packed", effort=0)
    assert compiled.check().verdict is Verdict.SECURE
    assert compiled.check(dict.fromkeys(compiled.where("str r2, [r1, #"), "")).verdict is not Verdict.SECURE
