"""Extended probes on good and broken gadgets: beside index probes, by enumeration and by the cell form."""

from itertools import combinations

import pytest

from maskc.compiler.schemes.boolean.isw import multiply, multiply_pini, refresh
from maskc.core.algebra.scalars import U32
from maskc.core.builder import Builder
from maskc.core.domains import find_domains
from maskc.core.netlist import Property
from maskc.core.support.run import OutOfTime, Run
from maskc.verify.gadgets.algebra.linear_view import LinearView
from maskc.verify.gadgets.extended import ExtendedProbe, Sight, with_probes
from maskc.verify.gadgets.in_machine_code import (
    check_beside_indices,
    check_claim,
    has_cell_form_alone,
    has_thin_domains,
)
from maskc.verify.gadgets.notions.cell_form import has_cell_form
from maskc.verify.gadgets.notions.index_probes import Demands


def traced(body, shares, operands=2):
    builder = Builder()
    inputs = [builder.input(U32, shares) for _ in range(operands)]
    return builder.finish("gadget", body(builder, *inputs))


def domains_of(gadget):
    return [indices or 0 for indices in find_domains(gadget).indices]


def on_cells(gadget, sight):
    return [ExtendedProbe(sight, (random,), cell) for random, cell in find_domains(gadget).cells.items()]


def groups_of(gadget):
    return [ExtendedProbe(Sight.JOINT, group) for group in find_domains(gadget).groups]


def usual_probes(gadget):
    return groups_of(gadget) + on_cells(gadget, Sight.VEILED)


def verdicts(gadget, probes, **demands):
    demands = Demands(len(gadget.outputs[0].wires) - 1, **(demands or {"is_free": True}))
    view = LinearView(with_probes(gadget, probes), domains_of(gadget), Run())
    failure = check_beside_indices(gadget, domains_of(gadget), probes, demands, Run(jobs=1))
    return failure is None, has_cell_form(view, probes, demands)


@pytest.mark.parametrize("shares", [2, 3, 4, pytest.param(5, marks=pytest.mark.full)])
def test_the_gadgets_of_isw_have_the_property(shares):
    product, pini = traced(multiply, shares), traced(multiply_pini, shares)
    probes = usual_probes(product) + on_cells(product, Sight.DRAW)
    assert verdicts(product, probes) == verdicts(product, probes, is_strong=True) == (True, True)
    assert verdicts(pini, usual_probes(pini) + on_cells(pini, Sight.DRAW), is_isolating=True) == (True, True)
    assert verdicts(traced(refresh, shares, 1), [], is_opened=True) == (True, True)


def test_the_plain_product_does_not_isolate_probes():
    gadget = traced(multiply, 3)
    assert verdicts(gadget, usual_probes(gadget), is_isolating=True) == (False, False)


def test_a_refresh_before_an_unmasking_may_not_lose_its_randoms():
    gadget = traced(refresh, 3, 1)
    assert verdicts(gadget, usual_probes(gadget)) == (True, True)
    assert verdicts(gadget, usual_probes(gadget), is_opened=True) == (False, False)


@pytest.mark.parametrize("sight", [Sight.DRAW, Sight.VEILED])
def test_a_probe_that_reaches_past_the_gadget_is_absorbed_only_by_its_cell(sight):
    gadget = traced(multiply, 3)
    probes = [probe._replace(cell=0) for probe in on_cells(gadget, sight)]
    assert verdicts(gadget, probes) == (False, False)


def test_a_draw_earns_no_share():
    """With r01 from a draw, the one probe on z01 needs two shares of each operand."""
    gadget = traced(multiply, 3)
    draw, *_ = on_cells(gadget, Sight.DRAW)
    assert check_claim(gadget, [draw._replace(sight=Sight.JOINT)], Property.SNI, 2, Run()) is None
    for property in (Property.SNI, Property.NI):
        assert draw in check_claim(gadget, [draw], property, 2, Run()).probes


@pytest.mark.parametrize("sight", [Sight.SUM, Sight.JOINT])
def test_two_shares_in_one_probe(sight):
    gadget = traced(multiply, 3)
    (a0, a1, _), (_, b1, _) = (port.wires for port in gadget.inputs)
    assert check_claim(gadget, [ExtendedProbe(sight, (a0, b1))], Property.SNI, 2, Run()) is None
    probe = ExtendedProbe(sight, (a0, a1))
    assert check_claim(gadget, [probe], Property.SNI, 2, Run()).probes == [probe]


@pytest.mark.parametrize(("body", "operands", "property"), [(multiply, 2, "sni"), (refresh, 1, "free-sni")])
def test_without_domains_the_cell_form_accepts_no_probe_that_enumeration_refuses(body, operands, property):
    gadget, found = traced(body, 3, operands), set()
    for pair in list(combinations(range(len(gadget.wires)), 2))[:: 9 if operands == 2 else 2]:
        probes = [ExtendedProbe(Sight.JOINT, pair)]
        is_in_form = has_cell_form_alone(gadget, probes, 2, property == "free-sni", Run())
        found.add((is_in_form, check_claim(gadget, probes, Property(property), 2, Run(jobs=1)) is None))
    assert {(True, True), (False, False)} <= found and (True, False) not in found
    assert not has_cell_form_alone(gadget, on_cells(gadget, Sight.DRAW), 2, False, Run())


def test_a_running_sum_is_more_than_a_thin_domain():
    gadget = traced(multiply, 3)
    assert not has_thin_domains(gadget, domains_of(gadget))
    at_ports = [0] * len(gadget.wires)
    for port in gadget.inputs + gadget.outputs:
        for index, wire in enumerate(port.wires):
            at_ports[wire] = 1 << index
    assert has_thin_domains(gadget, at_ports)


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
    assert verdicts(gadget, []) == verdicts(gadget, [], is_strong=True) == (False, False)


def test_a_gadget_with_one_random_for_all_cells_fails():
    assert verdicts(traced(one_random, 4), []) == (False, False)


def test_the_cell_form_accepts_no_probe_that_enumeration_refuses():
    gadget = traced(multiply, 3)
    pairs = list(combinations(range(len(gadget.wires)), 2))[::7]
    extras = [ExtendedProbe(sight, pair) for pair in pairs for sight in (Sight.JOINT, Sight.SUM)]
    found = {verdicts(gadget, [*usual_probes(gadget), extra]) for extra in extras}
    assert found == {(True, True), (True, False), (False, False)}


def test_the_cache_answers_the_same_question_and_no_other():
    gadget, demands = traced(multiply, 3), Demands(2, is_free=True)
    usual, domains = usual_probes(gadget), domains_of(gadget)
    assert check_beside_indices(gadget, domains, usual, demands, Run()) is None
    assert check_beside_indices(gadget, domains, usual[::-1], demands, Run(0)) is None
    others = [
        (gadget, domains, [*usual, ExtendedProbe(Sight.JOINT, gadget.outputs[0].wires)], demands),
        (gadget, domains, usual, Demands(2, is_isolating=True)),
        (gadget, [1] * len(domains), usual, demands),
        (traced(products_first, 3), domains, usual, demands),
    ]
    for question in others:
        with pytest.raises(OutOfTime):
            check_beside_indices(*question, Run(0))
