"""Published gadgets over linear codes at their real sizes, and the slips that are known to break them."""

import random
from dataclasses import replace

import pytest

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import GF2, U8, U32
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function, is_enumerable, write_sage
from support import coded_gadgets as coded
from support import gadget_zoo as zoo
from support.coded_gadgets import GF2_128, GF16, Coded, cauchy_code
from support.gadget_zoo import GF4, GF256

FOURTH = pytest.param(GF16, 8, 4, marks=pytest.mark.full)


def inner_product(order):
    return coded.inner_product(GF256, *[27, 196, 23, 5, 7, 91, 204, 218][:order])


def assert_proved(gadget, order, *notions):
    netlist, spec = gadget
    assert check_function(netlist, spec).verdict is Verdict.SECURE
    for notion in notions:
        assert check(netlist, notion, order, expose_products=True, run=Run(jobs=1)).verdict is Verdict.SECURE


def witness(gadget, notion, order):
    """Of a gadget that computes the right value."""
    assert check_function(*gadget).verdict is Verdict.SECURE
    outcome = check(gadget[0], notion, order, run=Run(jobs=1))
    assert outcome.verdict is Verdict.INSECURE and "smaller set" not in outcome.reason
    return outcome.witness


@pytest.mark.parametrize(("masks", "order"), [(1, 1), (2, 2), (3, 3), (8, 1)])
def test_inner_product_gadgets(masks, order):
    code = inner_product(masks)
    assert_proved(coded.ip_multiplication(code), order, Property.SNI, Property.PROBING)
    assert_proved(coded.ip_multiplication(code, "repaired"), order, Property.SNI)
    assert_proved(coded.refresh(code, masks + 1), order, Property.SNI, Property.NIO)


def test_the_printed_dependent_multiplication_fails_at_three_shares():
    assert_proved(coded.ip_multiplication(inner_product(1), "printed"), 1, Property.SNI)
    gadget = coded.ip_multiplication(inner_product(2), "printed")
    wires = gadget[0].wires
    first, second = sorted(
        (wires[p.wire] for p in witness(gadget, Property.NI, 2)), key=lambda w: w.operation.kind.value
    )
    # (A[k] + u) * G[j], and A[i] + u with the same u.
    assert (first.operation.kind, second.operation.kind) == (Kind.MUL, Kind.XOR)
    (share, mask), (other_share, other_mask) = wires[first.operands[0]].operands, second.operands
    assert mask == other_mask and share != other_share


def test_only_the_repaired_multiplication_is_jointly_sni():
    assert_proved(coded.ip_multiplication(inner_product(3), "repaired", square=False), 3, Property.JOINT_SNI)
    assert (
        len(
            witness(coded.ip_multiplication(inner_product(2), "printed", square=False), Property.JOINT_SNI, 2)
        )
        == 2
    )
    assert len(witness(coded.ip_multiplication(inner_product(2)), Property.JOINT_SNI, 2)) == 1


def test_with_equal_weights_it_gives_the_secret_away():
    assert (
        len(witness(coded.ip_multiplication(coded.inner_product(GF4, 1, 1), "printed"), Property.PROBING, 2))
        == 2
    )


def test_one_round_of_refreshing_is_not_enough_at_four_shares():
    gadget = coded.refresh(inner_product(3), 1)
    assert_proved(gadget, 3, Property.NI)
    assert len(witness(gadget, Property.SNI, 3)) == 3
    assert len(witness(gadget, Property.NIO, 3)) == 1


@pytest.mark.parametrize(
    ("lanes", "masks", "length", "order"),
    [(1, 1, 2, 1), (2, 2, 4, 2), (4, 2, 7, 2), (4, 3, 7, 3), (4, 4, 9, 1)],
)
def test_code_based_gadgets(lanes, masks, length, order):
    code = cauchy_code(GF256, lanes, masks, length)
    assert_proved(coded.code_multiplication(code), order, Property.SNI)
    body = coded.dense_map(random.Random(0), 8, 2 * lanes, 2 * lanes)
    assert_proved(coded.code_linear(code, 2, body), order, Property.SNI)
    assert_proved(coded.refresh(code, masks + 1), order, Property.SNI, Property.NIO)


def test_masks_that_are_not_transposed_cancel():
    netlist, _ = coded.code_multiplication(cauchy_code(GF256, 1, 1), transposed=False)
    assert check(netlist, Property.SNI, 1).verdict is Verdict.INSECURE


def test_syndromes_are_zero_on_codewords_only():
    netlist, spec = coded.syndromes(cauchy_code(GF256, 2, 2, 6), 3)
    assert_proved((netlist, spec), 2, Property.NIO)
    any_word = replace(netlist, inputs=(replace(netlist.inputs[0], encoding=cauchy_code(GF256, 2, 4)),))
    assert check_function(any_word, spec).verdict is Verdict.INSECURE


def test_an_output_that_decodes_well_must_still_be_a_codeword():
    code, g = cauchy_code(GF256, 1, 1, 3), Coded(GF256)
    first, _, last = g.codeword(code)
    outcome = check_function(g.done([[first, g.constant(0), last]], code), coded.unchanged(GF256, 1))
    assert outcome.reason.endswith("but for the redundant shares, z0 is not a codeword.")


def test_a_code_can_be_weaker_than_its_number_of_masks():
    netlist, _ = coded.refresh(coded.linear_code(GF256, [[1, 1], [1, 1]], 2), 0)
    assert check(netlist, Property.NI, 2).verdict is Verdict.SECURE
    assert [probe.wire for probe in check(netlist, Property.PROBING, 2).witness] == [0, 1]


@pytest.mark.parametrize(
    ("field", "lanes", "order"),
    [(GF16, 8, 1), (GF16, 8, 2), (GF16, 8, 3), FOURTH, (GF256, 4, 3), (GF2_128, 4, 1), (GF2_128, 4, 3)],
)
def test_packed_gadgets(field, lanes, order):
    code = cauchy_code(field, lanes, order)
    assert_proved(coded.packing(code), order, Property.ICSNI, Property.ICNI)
    assert_proved(coded.multiplying(code), order, Property.OCNI)
    body = coded.dense_map(random.Random(0), field.bits, lanes, 2) if field.bits <= 8 else coded.sum_of_lanes
    assert_proved(coded.mixing(field, lanes, order + 1, body), order, Property.CNI)


def test_the_outcome_does_not_depend_on_the_workers(workers_at_once):
    code = cauchy_code(GF16, 3, 3)
    for (netlist, _), notion in (
        (coded.packing(code, 0), Property.ICSNI),
        (coded.refresh(code, 4), Property.NIO),
    ):
        assert check(netlist, notion, 3, run=Run(jobs=2)) == check(netlist, notion, 3, run=Run(jobs=1))


def test_packed_multiplication_as_a_whole():
    assert_proved(coded.packed_multiplication(cauchy_code(GF16, 2, 2)), 2, Property.CSNI)


def test_the_linear_gadget_past_the_order_where_rectangles_count():
    assert_proved(coded.mixing(GF16, 16, 7, coded.sum_of_lanes), 6, Property.CNI)


@pytest.mark.parametrize("field", [GF16, GF2_128])
@pytest.mark.parametrize(
    ("make", "notion", "order"),
    [
        (lambda code: coded.packing(code, bare_share_at=0), Property.ICSNI, 3),
        (lambda code: coded.multiplying(code, "left to right"), Property.OCNI, 2),
        (lambda code: coded.multiplying(code, "products first"), Property.OCNI, 1),
        (coded.multiplying, Property.OCSNI, 2),
        (lambda code: coded.mixing(code.field, 3, 2, coded.sum_of_lanes, "none"), Property.CNI, 1),
        (lambda code: coded.mixing(code.field, 3, 4, coded.sum_of_lanes, "onto the share"), Property.CNI, 3),
        (lambda code: coded.mixing(code.field, 3, 4, coded.sum_of_lanes, "locality"), Property.CNI, 3),
    ],
)
def test_wrong_bracketings_are_refuted(make, notion, order, field):
    assert len(witness(make(cauchy_code(field, 3, order)), notion, order)) == order


def test_the_sum_from_left_to_right_gives_a_secret_away():
    assert len(witness(coded.multiplying(cauchy_code(GF16, 8, 2), "left to right"), Property.PROBING, 2)) == 2


def test_a_matrix_that_is_not_mds_is_refuted():
    powers = [[GF16.power(k, j) for k in (1, 6)] for j in range(1, 5)]  # two columns of the authors' matrix
    code = coded.linear_code(GF16, powers, 2)
    assert len(witness(coded.packing(code), Property.ICSNI, 4)) == 4
    assert len(witness(coded.refresh(code, 0), Property.PROBING, 4)) == 4


def ghash_step(g, x):
    reflected = g.op(Kind.BITREV, g.mul(g.op(Kind.POW, x[0], amount=4), g.constant(0xE1 << 120)))
    return [g.add(g.op(Kind.CONVERT, g.op(Kind.CONVERT, reflected, to=U32)), g.op(Kind.BITREV, x[1]))]


def test_affine_maps_of_a_wide_field():
    assert_proved(coded.mixing(GF2_128, 2, 4, ghash_step), 3, Property.CNI)
    netlist, _ = coded.mixing(GF2_128, 2, 4, ghash_step)
    assert check_function(netlist, coded.plain(GF2_128, 2, coded.sum_of_lanes)).verdict is Verdict.INSECURE
    assert_proved((zoo.build(zoo.isw, 4, GF2_128), coded.products(GF2_128, 1)), 3, Property.SNI)


def test_a_byte_is_read_as_an_element_of_its_encoding():
    code, g, plain = inner_product(2), Coded(U8), Coded(U8)
    shares = []
    for share, weight in zip(g.codeword(code), code.decoder[0], strict=True):
        rotated = g.op(Kind.ROTL, g.op(Kind.LINEAR, share, table=GF256.scaling(weight)), amount=3)
        shares.append(g.op(Kind.LINEAR, rotated, table=GF256.scaling(GF256.inverse(weight))))
    spec = plain.done([[plain.op(Kind.ROTL, *plain.port(1), amount=3)]])
    assert_proved((g.done([shares], code), spec), 2, Property.NI)


@pytest.mark.parametrize(("factor", "verdict"), [(3, Verdict.SECURE), (2, Verdict.INSECURE)])
def test_a_random_absorbs_shares_only_in_one_proportion(factor, verdict):
    g = Coded(GF4)
    a, r = g.port(2), g.random()
    first, second = (g.add(g.scale(r, each), *a) for each in (3, factor))
    g.add(g.mul(first, *g.input(1, public=True)), g.mul(second, *g.input(1, public=True)))
    assert check(g.done([a]), Property.NI, 1).verdict is verdict


def test_a_probe_that_sees_two_masked_values():
    g = Coded(GF16)
    a, r, s = g.port(3), g.random(), g.random()
    g.mul(g.add(a[0], r), g.add(a[1], s))
    g.add(g.scale(r, 2), a[2], s)
    outcome = check(g.done([a]), Property.NI, 2, expose_products=True)
    assert outcome.reason.startswith("Simulating 2 probes takes 3 shares")


def test_nio_is_unproven_of_a_product():
    outcome = check(zoo.build(zoo.isw, 2, GF4), Property.NIO, 1)
    assert outcome.verdict is Verdict.UNPROVEN and "linear" in outcome.reason


def with_encoding(encoding):
    netlist, _ = coded.refresh(inner_product(1), 1)
    return replace(netlist, inputs=(replace(netlist.inputs[0], encoding=encoding),))


@pytest.mark.parametrize(
    ("netlist", "notion", "order", "message"),
    [
        (coded.refresh(cauchy_code(GF256, 4, 2, 7), 1)[0], Property.SNI, 3, "has 2 masks"),
        (with_encoding(inner_product(2)), Property.NI, 1, "does not fit"),
        (with_encoding(replace(inner_product(1), decoder=((1, 1),))), Property.NI, 1, "does not undo"),
        (with_encoding(inner_product(1)), Property.CNI, 1, "add up to their secrets; x0 is not"),
        (zoo.build(zoo.isw, 2), Property.ICSNI, 1, "outputs are packed"),
        (zoo.build(zoo.isw, 2), Property.LANE_NI, 1, "one input and one output"),
    ],
)
def test_a_meaningless_question_is_refused(netlist, notion, order, message):
    with pytest.raises(MaskcError, match=message):
        check(netlist, notion, order)


def test_sage_has_no_encodings_and_one_bundle():
    with pytest.raises(MaskcError, match="an encoding"):
        write_sage(coded.refresh(coded.inner_product(GF2, 1, 1), 1)[0])
    netlist = zoo.build(zoo.isw, 2)
    with pytest.raises(MaskcError, match="several bundles"):
        write_sage(replace(netlist, inputs=(netlist.inputs[0], replace(netlist.inputs[1], bundle=1))))


@pytest.mark.parametrize(
    ("netlist", "notion", "order", "limits"),
    [
        (zoo.build(zoo.pini1, 5, GF256), Property.PINI, 4, (True, True)),
        (zoo.build(zoo.isw, 6, U32), Property.FREE_SNI, 4, (False, True)),
        (zoo.build(zoo.isw, 9, U32), Property.SNI, 8, (False, False)),
        (coded.code_multiplication(cauchy_code(GF256, 4, 3))[0], Property.SNI, 3, (True, True)),
        (coded.packing(cauchy_code(GF16, 8, 4))[0], Property.ICSNI, 4, (False, True)),
        (coded.multiplying(cauchy_code(GF16, 8, 5))[0], Property.OCNI, 5, (False, False)),
        (coded.mixing(GF16, 8, 7, coded.sum_of_lanes)[0], Property.CNI, 6, (True, True)),
    ],
)
def test_what_is_small_enough_to_enumerate(netlist, notion, order, limits):
    assert tuple(is_enumerable(netlist, notion, order, patient=p) for p in (False, True)) == limits
