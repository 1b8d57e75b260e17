"""The proof by blocks: on the gadgets that it is for, and against enumeration on damaged ones."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import pytest

import maskc
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.codes.mds import mds_matrix
from maskc.core.algebra.matrices import transposed
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.netlist import Property, Role, Wire
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Basis, Verdict
from maskc.verify.gadgets import check, probes
from maskc.verify.gadgets.blocks import check_by_blocks
from maskc.verify.gadgets.claims import prove_gadget
from maskc.verify.gadgets.extended import ExtendedProbe, Sight, with_probes
from maskc.verify.gadgets.notions.simulation import SetRuling
from maskc.verify.gadgets.security import notion_of
from support import coded_gadgets as coded
from support import gadget_zoo as zoo
from support.coded_gadgets import GF2_128, GF8, GF16, Coded, cauchy_code
from support.compiling import function
from support.gadget_zoo import GF256
from support.tasks import refresh_task, squaring_task

FULL = pytest.mark.full
CHECKED = {Basis.ALGEBRA, Basis.ENUMERATION, Basis.BLOCKS, Basis.SHARE_WISE}


def pack_task(field, lanes):
    return Task(TaskKind.PACK, Operation(Kind.CONVERT, field), (TaskOperand(field, 1),) * lanes, lanes)


def scheme_gadget(name, field, order, lanes):
    if name == "pack":
        task = pack_task(field, lanes)
    else:
        task = Task(TaskKind.MUL, Operation(Kind.MUL, field), (TaskOperand(field, lanes),) * 2, 1, lanes)
    gadget = make_scheme(f"packed:width={lanes}", order).gadget(task)
    return gadget.netlist, gadget.claims[0].property


def randoms_of(netlist):
    return tuple(position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM)


def with_whole_rows(packing, order, rows, sight=Sight.JOINT):
    """One probe sees all randoms of each of these rows; and a draw, those of any column."""
    randoms = randoms_of(packing)
    further = [ExtendedProbe(sight, randoms[row * order :][:order]) for row in rows]
    return with_probes(
        packing, [*further, *(ExtendedProbe(Sight.DRAW, randoms[j::order]) for j in range(order))]
    )


def is_proved(netlist, property, order):
    return check_by_blocks(netlist, property, order, Run(jobs=1)).verdict is Verdict.SECURE


def enumerated(netlist, property, order):
    return check(netlist, property, order, expose_products=True, run=Run(jobs=1)).verdict


def is_witness(netlist, property, wires):
    notion = notion_of(netlist, property, False, True, Run())
    outputs = {wire: index for port in netlist.outputs for index, wire in enumerate(port.wires)}
    chosen = [probes.site(notion.needs, notion.views, [wire], outputs.get(wire)) for wire in wires]
    return notion.judge(chosen) is SetRuling.FAILS


@pytest.mark.parametrize("name", ["pack", "mul"])
@pytest.mark.parametrize(
    ("field", "order", "lanes"),
    [
        (GF16, 4, 8),
        (GF16, 5, 3),
        (GF2_128, 5, 2),
        *(
            pytest.param(field, order, lanes, marks=FULL)
            for order in range(5, 9)
            for field, lanes in [(GF16, 2), (GF16, 17 - order), (GF256, 16), (GF2_128, 8)]
        ),
    ],
)
def test_the_packed_gadgets_are_proved(name, field, order, lanes):
    assert is_proved(*scheme_gadget(name, field, order, lanes), order)


@pytest.mark.parametrize("scheme", ["code:k=2", "shamir"])
def test_the_refresh_and_the_resharing_map_of_a_code_need_no_argument(scheme):
    scheme = make_scheme(scheme, 4)
    for task in refresh_task, squaring_task:
        proofs = prove_gadget(scheme.gadget(task(scheme.lanes)), Run(jobs=1))
        assert {proof.basis for proof in proofs} <= CHECKED


def test_a_public_output_takes_one_round_more_than_there_are_probes():
    code = cauchy_code(GF16, 2, 3, 6)
    proved = [is_proved(coded.refresh(code, rounds)[0], Property.NIO, 3) for rounds in (0, 3, 4)]
    assert proved == [False, False, True]


@pytest.mark.parametrize("count", [30, pytest.param(400, marks=FULL)])
def test_public_outputs_against_enumeration(count):
    rng = random.Random(count)

    def cases():
        for _ in range(count):
            code = coded.random_code(rng, GF8, 4)
            order = rng.randint(1, min(code.masks, 2))
            netlist, _ = rng.choice([coded.refresh, coded.syndromes])(code, order + rng.randint(0, 2))
            yield damaged(netlist, rng), Property.NIO, order

    assert_agree(cases(), count // 15)


def test_a_claim_with_no_proof_by_blocks_stays_unproven():
    gadget = make_scheme("packed", 7).gadget(pack_task(GF16, 6))
    last, _ = coded.packing(gadget.netlist.outputs[0].encoding)
    proof = prove_gadget(replace(gadget, netlist=last), Run(jobs=1))[-1]
    assert proof.basis is Basis.NONE and "no proof by blocks" in proof.detail
    assert prove_gadget(gadget, Run(jobs=1))[-1].basis is Basis.BLOCKS


@pytest.mark.parametrize(
    ("order", "lanes", "partial"), [(7, (2, 3, 4, 5), 1), pytest.param(8, (0, 1, 2, 3, 4), 0, marks=FULL)]
)
def test_packing_with_the_bare_share_last_fails_from_order_7(order, lanes, partial):
    """The masks of the last shares of these lanes add up to the first four terms of one such mask."""
    netlist, _ = coded.packing(coded.linear_code(GF16, mds_matrix(GF16, order, 6), 6))
    wires = netlist.wires
    outputs = [netlist.outputs[0].wires[lane] for lane in range(6)]
    before, masked = transposed(wires[wires[output].operands[0]].operands for output in outputs)
    first_four = wires[masked[partial]].operands[1]
    for _ in range(order - 4):
        first_four = wires[first_four].operands[0]
    witness = [first_four, *(masked[lane] for lane in lanes[2:])]
    witness += [wire for lane in lanes[:2] for wire in (outputs[lane], before[lane])]
    assert len(witness) == order and is_witness(netlist, Property.ICSNI, witness)
    assert not is_proved(netlist, Property.ICSNI, order)


@pytest.mark.parametrize(
    ("make", "property", "order"),
    [
        (lambda code: coded.packing(code, bare_share_at=0), Property.ICSNI, 3),
        (lambda code: coded.packing(code, bare_share_at=1), Property.ICSNI, 3),
        (lambda code: coded.multiplying(code, "left to right"), Property.OCNI, 2),
        (lambda code: coded.multiplying(code, "products first"), Property.OCNI, 2),
        (coded.multiplying, Property.OCSNI, 2),
    ],
)
@pytest.mark.parametrize("more", [0, 2])
def test_wrong_bracketings_are_not_proved(make, property, order, more):
    if not more:
        assert enumerated(make(cauchy_code(GF16, 3, order))[0], property, order) is Verdict.INSECURE
    assert not is_proved(make(cauchy_code(GF16, 3, order + more))[0], property, order + more)


@pytest.mark.parametrize("order", [5, *(pytest.param(order, marks=FULL) for order in (6, 7, 8))])
def test_a_probe_may_see_any_whole_row_of_a_packing_but_the_first_and_the_last(order):
    netlist, _ = coded.packing(cauchy_code(GF16, 3, order), order // 2 + 1)
    assert is_proved(with_whole_rows(netlist, order, range(1, order - 1)), Property.ICSNI, order)
    assert not is_proved(with_whole_rows(netlist, order, range(order)), Property.ICSNI, order)


@FULL
def test_a_transition_may_join_a_random_and_a_partial_sum_of_the_last_row():
    netlist, _ = coded.packing(cauchy_code(GF16, 2, 8), 5)
    wires, last = netlist.wires, netlist.outputs[0].wires[0]
    whole = wires[wires[last].operands[1]].operands[1]
    all_but_one = wires[whole].operands[0]
    transition = ExtendedProbe(Sight.SUM, (randoms_of(netlist)[-2], all_but_one))
    assert is_proved(with_probes(with_whole_rows(netlist, 8, range(1, 7)), [transition]), Property.ICSNI, 8)


def whole_rows_anywhere(order, lanes):
    for place, count, sight in product(range(order + 1), range(order + 1), (Sight.JOINT, Sight.DRAW)):
        netlist, _ = coded.packing(cauchy_code(GF8, lanes, order), place)
        for rows in combinations(range(order), count):
            yield with_whole_rows(netlist, order, rows, sight), Property.ICSNI, order


@FULL
@pytest.mark.parametrize(("order", "lanes"), [(3, 3), (4, 2)])
def test_whole_rows_against_enumeration(order, lanes):
    assert_agree(whole_rows_anywhere(order, lanes), 5)


def test_a_matrix_that_is_not_mds_is_not_proved():
    powers = [[GF16.power(k, j) for k in (1, 6)] for j in range(1, 5)]  # two columns of the authors' matrix
    for matrix, is_mds in (powers, False), (mds_matrix(GF16, 4, 2), True):
        netlist, _ = coded.packing(coded.linear_code(GF16, matrix, 2), bare_share_at=3)
        assert (enumerated(netlist, Property.ICSNI, 4) is Verdict.SECURE) == is_mds
        assert is_proved(netlist, Property.ICSNI, 4) == is_mds


def test_a_rectangle_of_outputs_counts_for_less_than_its_shares():
    """Each output shows an input element of its own, and six of them cost five."""
    g = Coded(GF16)
    x = g.codeword(cauchy_code(GF16, 1, 5))
    netlist = g.done([x[:3], x[3:]])
    assert is_proved(netlist, Property.OCNI, 4)
    assert enumerated(netlist, Property.OCNI, 5) is Verdict.INSECURE
    assert not is_proved(netlist, Property.OCNI, 5)


def test_a_rectangle_of_outputs_may_see_more_points_than_it_costs():
    """Any five of the six masks are independent."""
    g = Coded(GF16)
    x, zero = g.codeword(cauchy_code(GF16, 1, 5)), g.zero(cauchy_code(GF16, 1, 5))
    outputs = [g.add(x[0], zero[0]), *zero[1:]]
    netlist = g.done([outputs[:3], outputs[3:]])
    assert enumerated(netlist, Property.OCSNI, 5) is Verdict.INSECURE
    assert "a rectangle of outputs" in check_by_blocks(netlist, Property.OCSNI, 5, Run()).reason


@pytest.mark.parametrize(
    ("netlist", "property", "reason"),
    [
        (zoo.build(zoo.refreshed_isw, 3), Property.NI, "a random enters a product"),
        (zoo.build(zoo.refresh, 3), Property.PINI, "nothing of pini"),
        (zoo.build(zoo.sharewise_sum, 3), Property.SNI, "with 0 blocks open"),
    ],
)
def test_it_says_why_there_is_no_proof(netlist, property, reason):
    outcome = check_by_blocks(netlist, property, 2, Run())
    assert outcome.verdict is Verdict.UNPROVEN and reason in outcome.reason


def rebracketings(netlist):
    """With one (a + b) + c turned into (a + c) + b, or into a + (b + c). The old sum goes if it can."""
    wires = netlist.wires
    for position, wire in enumerate(wires):
        for inner, c in (wire.operands, wire.operands[::-1]) if is_sum(wire) else ():
            for a, b in (wires[inner].operands, wires[inner].operands[::-1]) * is_sum(wires[inner]):
                moved = [place + (place >= position) for place in range(len(wires))]
                changed = [replace(w, operands=tuple(moved[x] for x in w.operands)) for w in wires]
                changed[position : position + 1] = [
                    replace(wire, operands=x) for x in [(a, c), (position, b)]
                ]
                inputs, outputs = (
                    tuple(replace(port, wires=tuple(moved[x] for x in port.wires)) for port in ports)
                    for ports in (netlist.inputs, netlist.outputs)
                )
                if all(inner not in w.operands for w in changed) and all(
                    inner not in p.wires for p in outputs
                ):
                    changed[inner] = zero(wire)
                yield replace(netlist, wires=tuple(changed), inputs=inputs, outputs=outputs)


def is_sum(wire):
    return wire.operation is not None and wire.operation.kind is Kind.XOR


def zero(wire):
    return Wire(Role.COMPUTED, wire.type, wire.name, Operation(Kind.CONSTANT, wire.type, 0))


def with_fewer_randoms(netlist):
    """With one random dropped, or replaced by an earlier one."""
    wires, randoms = netlist.wires, randoms_of(netlist)
    for count, position in enumerate(randoms):
        alias = replace(zero(wires[position]), operation=Operation(Kind.CONVERT, wires[position].type))
        for wire in zero(alias), *(replace(alias, operands=(other,)) for other in randoms[:count]):
            yield replace(netlist, wires=(*wires[:position], wire, *wires[position + 1 :]))


def with_a_further_probe(netlist, rng):
    """On two wires, their sum, a run of randoms, or every so many of them."""
    wires = [
        position for position, wire in enumerate(netlist.wires) if not isinstance(wire, probes.JointWire)
    ]
    first, randoms = rng.choice(wires), randoms_of(netlist)
    pair = first, rng.choice([rng.choice(wires), *(wire for wire in wires if abs(wire - first) < 5)])
    if not randoms or rng.random() < 0.6:
        return with_probes(netlist, [ExtendedProbe(rng.choice([Sight.SUM, Sight.SUM, Sight.JOINT]), pair)])
    start, step = rng.randrange(len(randoms)), rng.randint(2, 4)
    shown = rng.choice([randoms[start : start + step], randoms[start::step]])
    return with_probes(netlist, [ExtendedProbe(rng.choice([Sight.JOINT, Sight.DRAW]), shown)])


def damaged(netlist, rng):
    for damage in sorted(rng.randrange(8) for _ in range(rng.choice([1, 1, 2, 4]))):
        match damage:
            case 0:
                netlist = coded.slip(netlist, rng)
            case 1:
                netlist = rng.choice([*with_fewer_randoms(netlist)] or [netlist])
            case 5 | 6 | 7:
                netlist = with_a_further_probe(netlist, rng)
            case _:
                netlist = rng.choice([*rebracketings(netlist)] or [netlist])
    return netlist


def assert_agree(cases, least):
    """Nothing is proved but what enumeration proves; and so many are proved, and so many refuted."""
    tally = Counter()
    for netlist, property, order in cases:
        if is_proved(netlist, property, order):
            assert enumerated(netlist, property, order) is Verdict.SECURE, (netlist, property)
            tally["proved"] += 1
        elif tally["refuted"] < least:
            tally["refuted"] += enumerated(netlist, property, order) is Verdict.INSECURE
    assert min(tally["proved"], tally["refuted"]) >= least, tally


@pytest.mark.parametrize("name", ["pack", "mul"])
@pytest.mark.parametrize(
    ("order", "lanes"), [(2, 2), *(pytest.param(*x, marks=FULL) for x in [(3, 3), (4, 2)])]
)
def test_each_bracketing_and_each_missing_random_against_enumeration(name, order, lanes):
    netlist, property = scheme_gadget(name, GF8, order, lanes)
    mutants = [netlist, *rebracketings(netlist), *with_fewer_randoms(netlist)]
    assert_agree(((mutant, property, order) for mutant in mutants), 1)


@FULL
@pytest.mark.parametrize("name", ["pack", "mul"])
def test_order_5_against_enumeration(name):
    netlist, property = scheme_gadget(name, GF8, 5, 2)
    rng = random.Random(5)
    mutants = [
        netlist,
        *rng.sample([*rebracketings(netlist)], 12),
        *rng.sample([*with_fewer_randoms(netlist)], 3),
    ]
    assert_agree(((mutant, property, 5) for mutant in mutants), 2)


def beside_products(netlist):
    """Each sum of a product and another wire gives a probe on both, and so on the product's operands."""
    wires = netlist.wires
    pairs = [
        wire.operands
        for wire in filter(is_sum, wires)
        if any(wires[x].operation and wires[x].operation.kind is Kind.MUL for x in wire.operands)
    ]
    return with_probes(netlist, [ExtendedProbe(Sight.JOINT, pair) for pair in pairs])


def test_outputs_in_a_pool_may_lie_in_a_rectangle():
    netlist, _ = coded.multiplying(cauchy_code(GF8, 2, 5))
    assert is_proved(beside_products(netlist), Property.OCNI, 5)


@FULL
def test_outputs_in_a_pool_against_enumeration():
    rng, (netlist, _) = random.Random(0), coded.multiplying(cauchy_code(GF8, 2, 5))
    shares = [wire for port in netlist.inputs for wire in port.wires]
    outputs = [wire for port in netlist.outputs for wire in port.wires]

    def cases():
        yield beside_products(netlist), Property.OCNI, 5
        for _ in range(16):
            pair = rng.choice(outputs) - rng.randint(0, 3), rng.choice(shares)
            yield with_probes(beside_products(netlist), [ExtendedProbe(Sight.JOINT, pair)]), Property.OCNI, 5

    assert_agree(cases(), 2)


def random_case(rng, order):
    lanes = rng.randint(2, 4 if order < 4 else 3)
    matrix = [list(row) for row in mds_matrix(GF8, order, lanes)]
    if rng.random() < 0.2:
        rng.choice(matrix)[rng.randrange(lanes)] = rng.randrange(8)
    code = coded.linear_code(GF8, matrix, lanes)
    match rng.randrange(7):
        case 0 | 1 | 2:
            netlist, _ = coded.packing(code, rng.choice([rng.randint(0, order), order // 2 + 1]))
            property = rng.choice([Property.ICSNI, Property.ICSNI, Property.ICNI])
        case 3 | 4:
            netlist, property = coded.multiplying(code)[0], Property.OCNI
        case 5:
            netlist = coded.refresh(code, rng.randint(1, order + 1))[0]
            property = rng.choice([Property.SNI, Property.NI])
        case _:
            netlist = zoo.build(rng.choice([zoo.isw, zoo.refresh, zoo.weak_refresh]), order + 1)
            property = rng.choice([Property.SNI, Property.NI])
    return damaged(netlist, rng), property, order


@pytest.mark.parametrize(
    ("order", "count"),
    [(2, 30), *(pytest.param(*x, marks=FULL) for x in [(2, 1000), (3, 300), (4, 40)])],
)
def test_damaged_gadgets_against_enumeration(order, count):
    rng = random.Random(count)
    assert_agree((random_case(rng, order) for _ in range(count)), count // 10)


def test_the_report_says_what_it_rests_on(tmp_path):
    (path := tmp_path / "f.mask").write_text(
        function("(x: secret F16[3], y: secret F16[3]) -> secret F16[3]", "x * y")
    )
    report = maskc.verify_program(path, options=maskc.Options("packed", 6), jobs=1)
    proofs = [proof for gadget in report.gadgets for proof in gadget.proofs if proof.basis is Basis.BLOCKS]
    assert report.verdict is Verdict.SECURE and "own lemma covers" in report.to_html()
    assert {proof.property for proof in proofs} == {"icsni", "ocni"}
    assert all("unreviewed" in proof.detail for proof in proofs)
