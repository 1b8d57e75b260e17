"""`multiplicative`: its gadget, the slips that are known, and the Dirac function around it."""

from collections import Counter

import pytest

import maskc
from maskc.compiler import pipeline
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.compiler.schemes.boolean import isw
from maskc.compiler.schemes.multiplicative import multiplicative
from maskc.compiler.schemes.multiplicative.multiplicative import Multiplicative
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.builder import Builder
from maskc.core.domains import find_domains, find_lots
from maskc.core.netlist import Property, Role
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function
from maskc.verify.rewrites.equivalence import check_rewrite
from support.compiling import function, jobs, mask, needs_arm, run, translate
from support.tasks import GF16, GF256, is_proved

GF4, GF8 = Field(2, 7), Field(3, 0xB)


def power(order, field=GF256, exponent=None, nonzero=True):
    operation = Operation(Kind.POW, field, exponent or field.mask - 1)
    return Multiplicative(order).gadget(
        Task(TaskKind.POW, operation, (TaskOperand(field, 1),), 1, nonzero=nonzero)
    )


def verdict(netlist, property, order):
    return check(netlist, property, order, expose_products=True, run=Run(jobs=1)).verdict


def verify(folder, source, order=1, **options):
    (folder / "f.mask").write_text(source)
    return maskc.verify_program(folder / "f.mask", options=maskc.Options("multiplicative", order, **options))


@pytest.mark.parametrize("order", [1, 2, 3, 4, pytest.param(6, marks=pytest.mark.full)])
@pytest.mark.parametrize(("field", "exponent"), [(GF256, 254), (GF256, 3), (GF256, 255), (GF16, 7), (GF4, 3)])
def test_the_power_is_proved(order, field, exponent):
    assert is_proved(power(order, field, exponent))


@pytest.mark.parametrize("order", range(1, 11))
def test_its_function_and_its_randoms_at_every_order(order):
    gadget = power(order)
    assert check_function(gadget.netlist, gadget.task.specification()).verdict is Verdict.SECURE
    roles = Counter(wire.role for wire in gadget.netlist.wires)
    assert (roles[Role.NONZERO], roles[Role.RANDOM]) == (order, order * order)


def test_another_function_is_refuted():
    outcome = check_function(power(2, exponent=7).netlist, power(2).task.specification())
    assert outcome.verdict is Verdict.INSECURE


@pytest.mark.full
def test_high_orders_are_unproven(tmp_path):
    report = verify(tmp_path, function("(x: secret F) -> secret F", "x ** 254"), 9)
    assert report.verdict is Verdict.UNPROVEN
    assert "`multiplicative.pow`" in report.reason
    assert "too large to enumerate" in report.reason


def multiply_first(builder, first, factors):
    """The new mask goes to the first share alone, and the others are refreshed only after the product."""
    y = [first]
    for factor in factors:
        mask = builder.random(first.type)
        y = [share * factor for share in (y[0] ^ mask, *y[1:], mask)]
        for index in range(1, len(y) - 1):
            r = builder.random(first.type)
            y[index], y[0] = y[index] ^ r, y[0] ^ r
    return y


def test_a_conversion_that_multiplies_before_it_refreshes_is_refuted(monkeypatch):
    assert check(power(2, GF4).netlist, Property.PROBING, 2).verdict is Verdict.SECURE
    monkeypatch.setattr(multiplicative, "to_additive", multiply_first)
    gadget = power(2, GF4)
    assert check_function(gadget.netlist, gadget.task.specification()).verdict is Verdict.SECURE
    outcome = check(gadget.netlist, Property.PROBING, 2)
    assert (outcome.verdict, len(outcome.witness)) == (Verdict.INSECURE, 2)
    assert verdict(power(2).netlist, Property.SNI, 2) is Verdict.UNPROVEN  # too large to count


@pytest.mark.parametrize(("field", "order"), [(GF4, 2), (GF16, 1)])
def test_without_the_dirac_function_one_probe_tells_zero(field, order):
    outcome = check(power(order, field, nonzero=False).netlist, Property.PROBING, order)
    assert (outcome.verdict, len(outcome.witness)) == (Verdict.INSECURE, 1)


def test_a_program_without_the_dirac_function_is_not_proved(tmp_path, monkeypatch):
    monkeypatch.setattr(Multiplicative, "passes", lambda self, stage, usual, log: usual)
    report = verify(tmp_path, function("(x: secret F16) -> secret F16", "x ** 14"))
    assert report.verdict is Verdict.UNPROVEN
    assert "refuted" in report.reason


def simple_refresh(builder, z):
    for index in range(1, len(z)):
        r = builder.random(z[0].type)
        z[0], z[index] = z[0] ^ r, z[index] ^ r
    return z


@pytest.mark.parametrize("field", [GF4, GF8])
@pytest.mark.parametrize(("refresh", "expected"), [(simple_refresh, "insecure"), (isw.refresh, "secure")])
def test_the_simple_refresh_breaks_a_cube_at_order_2(field, refresh, expected):
    builder = Builder()
    x = builder.input(field, 3)
    square = refresh(builder, [share.apply(Kind.POW, amount=2) for share in x])
    netlist = builder.finish("cube", isw.multiply(builder, x, square))
    assert check(netlist, Property.PROBING, 2, run=Run(jobs=1)).verdict.value == expected


def powers(type, count, exponent):
    signature = f"(x: secret {type}[{count}]) -> secret {type}[{count}]"
    return function(signature, f"for i in 0..{count} {{ x[i] = x[i] ** {exponent} }}", "x")


@pytest.mark.parametrize(
    ("type", "count", "ands"),
    [("F", 1, 3), ("F", 7, 3), ("F", 16, 4), ("F", 19, 7), ("F16", 9, 3), ("F4", 4, 1)],
)
def test_parallel_powers_share_their_ands(tmp_path, type, count, ands):
    masked = mask(tmp_path, powers(type, count, 3), scheme="multiplicative")
    assert (jobs(masked)["pow"], jobs(masked)["mul"]) == (count, ands)
    assert not masked.judgement.findings
    assert {rewrite.before.name for rewrite in masked.rewrites} >= {"Dirac function", "power"}
    assert all(check_rewrite(rewrite).verdict is Verdict.SECURE for rewrite in masked.rewrites)


def test_a_sliced_word_is_one_probe():
    """Two planes hold different bits of the same sharings, and still need a refresh between them."""
    masked = pipeline.mask(load("aes"), "subbytes", Options("multiplicative", refresh="none"))
    assert any("two operands" in finding.message for finding in masked.judgement.findings)


@pytest.mark.parametrize("target", [pytest.param("armv7m", marks=needs_arm), "c"])
def test_every_base_in_three_fields_at_once(tmp_path, target):
    source = function(
        "(x: secret F[5], y: secret F16, z: secret F4) -> public u8[7]",
        "let out: u8[7]",
        "for i in 0..5 { out[i] = u8(x[i] ** 254) }",
        "out[5] = u8(y ** 3); out[6] = u8(z ** 3)",
        "out",
    )
    translation = translate(tmp_path, source, scheme="multiplicative", order=2, target=target, effort=0)
    cases = [
        {"x": bytes((n * i) % 256 for i in (1, 3, 4, 16, 128)), "y": bytes([n % 16]), "z": bytes([n % 4])}
        for n in range(256)
    ]
    expected = [interpret(translation.program, "f", case) for case in cases]
    assert run(tmp_path, translation, cases) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (function("(x: secret u8, y: secret u8) -> secret u8", "x & y"), "secret u8 words"),
        (function("(x: secret W) -> secret W", "x ** 3") + "field W = GF(2^9, 0x211)\n", "at most 8 bits"),
    ],
)
def test_refusals(tmp_path, source, message):
    with pytest.raises(maskc.MaskcError, match=f"{message}.*the schemes that take this function are isw"):
        mask(tmp_path, source, scheme="multiplicative")


def test_the_masks_of_a_share_are_drawn_with_its_domain():
    netlist = power(3).netlist
    lots = find_lots(netlist, find_domains(netlist))
    assert [lot for lot in lots.values() if lot in (1, 2, 4, 8)] == [2, 4, 2]
    others = [lot for lot in lots.values() if lot not in (1, 2, 4, 8)]
    assert len(set(others)) == len(others) == 9
