"""A hint that the rule would read otherwise than it was tied to the code."""

from dataclasses import replace

import pytest

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import U8, U32
from maskc.core.gadget import Claim
from maskc.core.graph import GraphArray, Public, Slice, element_of
from maskc.core.netlist import Property
from maskc.core.sharing import Sharing
from maskc.core.task import TaskKind
from maskc.core.verdict import Verdict
from maskc.verify.composition import Propagation
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
ONE_WORD = "(a: secret u32) -> secret u32"


def leaky(folder, signature, *lines, **options):
    return Compiled(folder, function(signature, *lines), order=1, effort=0, refresh="none", **options)


def use_of(graph, kind):
    return next(use for use in graph.uses if use.gadget and use.gadget.task.operation.kind is kind)


def without(graph, use):
    return replace(graph, steps=[step for step in graph.steps if step is not use])


def with_operand_as(use, position, operand):
    """Gives the use another operand, and that port of its gadget the type of it."""
    netlist = use.gadget.netlist
    port = netlist.inputs[position].wires
    wires = tuple(replace(w, type=operand.type) if n in port else w for n, w in enumerate(netlist.wires))
    use.gadget = replace(use.gadget, netlist=replace(netlist, wires=wires))
    use.operands = (*use.operands[:position], operand, *use.operands[position + 1 :])


def test_a_constant_is_no_sharing(tmp_path):
    kernel = leaky(tmp_path, ONE_WORD, "a & (a ^ 5)")
    five = element_of(GraphArray(U32, "table", 1, is_secret=True, constants=[5]), 0, None)
    with_operand_as(use_of(kernel.graph, Kind.XOR), 1, five)
    outcome = kernel.check(hint=replace(kernel.graph, steps=[five, *kernel.graph.steps]))
    assert outcome.verdict is Verdict.UNPROVEN, outcome


def test_a_byte_does_not_hide_a_word(tmp_path):
    kernel = leaky(tmp_path, "(a: secret u32, b: secret u8[2]) -> secret u32", "a & (a ^ u32(b[0] & b[1]))")
    widening, total = use_of(kernel.graph, Kind.CONVERT), use_of(kernel.graph, Kind.XOR)
    with_operand_as(total, total.operands.index(widening), *widening.operands)
    outcome = kernel.check(hint=without(kernel.graph, widening))
    assert outcome.verdict is Verdict.UNPROVEN, outcome


def test_no_value_is_wider_than_its_type(tmp_path):
    """A gadget is shown to do its task only on values of its types."""
    kernel = leaky(tmp_path, "(a: secret u8) -> secret u8", "a & (a ^ 5)")
    with_operand_as(use_of(kernel.graph, Kind.XOR), 1, Public.constant_of(U8, 0x105))
    assert "more bits than its type" in kernel.check().reason


@pytest.mark.parametrize(("body", "results"), [("a & rotl(a, 1)", 2), ("rotl(a, 1)", 1)])
def test_a_linear_map_is_not_sni(tmp_path, body, results):
    """It would part the operands, or make the result fresh."""
    kernel = leaky(tmp_path, ONE_WORD, body, scheme="isw:rule=sni")
    rotation = use_of(kernel.graph, Kind.ROTL)
    task = replace(rotation.gadget.task, results=results)
    rotation.gadget = replace(rotation.gadget, task=task, claims=(Claim(Property.SNI, 1),))
    assert kernel.check().verdict is not Verdict.SECURE


def test_a_rule_that_leaves_products_to_a_later_check_is_refused(tmp_path, monkeypatch):
    kernel = leaky(tmp_path, "(a: secret u32, b: secret u32) -> public u32", "a & b")

    class Whole(Propagation):
        name = "whole"

    monkeypatch.setattr(type(kernel.scheme), "rule", Whole())
    assert "does not go with the whole rule" in kernel.check().reason


def test_only_the_kernel_has_arrays(tmp_path):
    """The rule would take what the inner loop collects for new inputs."""
    kernel = leaky(
        tmp_path,
        "(a: secret u32[40], s: secret u32) -> secret u32",
        "for r in 0..40 {",
        "let b: u32[40]",
        "for i in 0..40 { b[i] = rotl(s, 1) ^ rotl(s, 7) ^ rotl(s, 9)",
        "s = rotl(s, 3) ^ rotl(s, 5) ^ s >> 1 }",
        "let t = s",
        "for i in 0..40 { t = t ^ (b[i] & s) ^ rotl(t, 3) ^ t >> 2 }",
        "s = t & a[r]",
        "}",
        "s & a[0]",
        optimize="size",
    )
    assert "do not compose" in kernel.by_contracts().reason
    hint = kernel.peeled_graph()
    turn = hint.scopes[0].body
    filling, reading = turn.scopes
    elements, results = {}, list(filling.results)
    for place, values in enumerate(results[filling.carries :], filling.carries):
        array = GraphArray(U32, "b", len(values), is_secret=True)
        results[place] = Slice(array, range(array.length))
        elements |= {value: element_of(array, index, None) for index, value in enumerate(values)}
    filling.results = tuple(results)
    reading.operands = tuple(
        tuple(elements.get(value, value) for value in each) if isinstance(each, tuple) else each
        for each in reading.operands
    )
    outcome = kernel.by_contracts(hint=hint)
    assert outcome.verdict is Verdict.UNPROVEN, outcome


def claiming(use, property):
    use.gadget = replace(use.gadget, claims=(*use.gadget.claims, Claim(property, 1)))


def test_the_tight_rule_believes_no_claim_that_was_not_checked(tmp_path):
    """Where it has a doubt it asks propagation, which lets a product with joint SNI take related operands."""
    kernel = leaky(tmp_path, ONE_WORD, "a & rotl(a, 1)")
    claiming(use_of(kernel.graph, Kind.AND), Property.JOINT_SNI)
    assert kernel.check().verdict is Verdict.INSECURE


def test_the_claims_of_a_check_are_checked(tmp_path):
    """Propagation asks any gadget with two operands whether they may be related."""
    source = function("(a: secret F4, b: secret F4) -> secret F4", "a * b")
    kernel = Compiled(tmp_path, source, scheme="code:check=1", order=1, effort=0)
    for use in kernel.graph.uses:
        if use.task_kind is TaskKind.CHECK:
            claiming(use, Property.JOINT_SNI)
    assert "`code.check` claims more" in kernel.check().reason


def test_a_map_does_not_choose_the_domains_of_its_shares(tmp_path):
    kernel = Compiled(tmp_path, function(ONE_WORD, "rotl(a, 1)"), order=1, effort=0)
    rotation = use_of(kernel.graph, Kind.ROTL)
    netlist = rotation.gadget.netlist
    wires = tuple(replace(wire, domain=0) for wire in netlist.wires)
    rotation.gadget = replace(rotation.gadget, netlist=replace(netlist, wires=wires))
    entry = kernel.where("")[0]
    both_shares = "ldr r3, [r1]", "ldr r3, [r1, #4]", "eors r3, r3"
    edits = {entry: "\n".join([kernel.lines[entry], *both_shares])}
    assert kernel.check(edits, require_clean=False).verdict is Verdict.INSECURE


TWO_PRODUCTS = "(a: secret F16[2], b: secret F16[2]) -> public F16", "a[0] * b[0] + a[1] * b[1]"


def test_packed_products_share_their_masks_whatever_their_handle(tmp_path):
    kernel = leaky(tmp_path, *TWO_PRODUCTS, scheme="packed")
    for use in kernel.graph.uses:
        use.op = None
    assert "which share their masks" in kernel.check().reason


def test_the_lanes_of_a_packing_are_one_bundle(tmp_path):
    """Else one probe could ask each for another index, though they may be maps of one sharing."""
    kernel = Compiled(tmp_path, function(*TWO_PRODUCTS), scheme="packed", order=1, effort=0)
    packing = next(use for use in kernel.graph.uses if use.task_kind is TaskKind.PACK)
    netlist = packing.gadget.netlist
    inputs = tuple(replace(port, bundle=lane) for lane, port in enumerate(netlist.inputs))
    packing.gadget = replace(packing.gadget, netlist=replace(netlist, inputs=inputs))
    assert "does not cover `packed.pack`" in kernel.check().reason


def test_the_buffers_of_a_graph_are_its_arguments(tmp_path):
    """The chunks rule would take any value that is listed there for an input."""
    kernel = leaky(tmp_path, "(a: secret F16) -> public F16", "a * a ** 2", scheme="packed")
    square = use_of(kernel.graph, Kind.POW)
    assert "other inputs" in kernel.check(hint=replace(kernel.graph, buffers={"a": [square] * 2})).reason


@pytest.mark.parametrize("change", [{"order": 0}, {"sharing": Sharing(2, has_domains=False)}])
def test_a_body_has_the_order_and_the_sharing_of_its_kernel(tmp_path, change):
    """At a lower order, the rule would let a weaker refresh go before an unmasking."""
    signature = "(a: secret u32[40], s: secret u32) -> secret u32"
    kernel = leaky(tmp_path, signature, "for i in 0..40 { s = s & a[i] }", "s", optimize="size")
    hint = kernel.peeled_graph()
    hint.scopes[0].body = replace(hint.scopes[0].body, **change)
    assert "another order or sharing" in kernel.by_contracts(hint=hint).reason
