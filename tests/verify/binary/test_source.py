"""What the source of masks may show and leave behind, and that compiled code is proved against that."""

import re
from dataclasses import replace

import pytest

from maskc import Options
from maskc.compiler.model_file import load_model
from maskc.verify.verdict import Verdict
from support import FORMAT_1
from support.compiling import function, needs_arm, translate
from support.gadgetwise import Compiled

pytestmark = needs_arm

AND = function("(a: secret u32, b: secret u32) -> secret u32", "a & b")
BIT = function("(a: secret F2, b: secret F2) -> secret F2", "a * b")
CHAIN = function("(a: secret u32, b: secret u32, c: secret u32) -> secret u32", "(a & b) & c")
SIDE_BY_SIDE = function("(a: secret F4, b: secret F4, c: secret F4) -> secret F4[2]", "[a * b, a * c]")


def test_one_draw_for_a_whole_product_leaks_at_order_2(tmp_path, monkeypatch):
    monkeypatch.setattr(Options, "draws_in_lots", False)
    compiled = Compiled(tmp_path, BIT)
    outcome = compiled.enumerate()
    assert outcome.verdict is Verdict.INSECURE
    assert compiled.check().verdict is not Verdict.SECURE


@pytest.mark.parametrize(
    ("scheme", "order", "calls"),
    [("isw", 1, 1), ("isw", 2, 2), ("isw", 4, 4), ("isw:mul=pini", 2, 3), ("isw:mul=pini", 3, 6)],
)
def test_lots_take_more_calls_and_no_more_words(tmp_path, scheme, order, calls):
    compiled = Compiled(tmp_path, SIDE_BY_SIDE, scheme=scheme, order=order, effort=0)
    assert len(compiled.where("blx")) == calls
    assert compiled.kernel.random_words == order * (order + 1)
    assert compiled.check().verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("scheme", "source"),
    [("isw:mul=pini", CHAIN), pytest.param("ipm:L=1/2/3", SIDE_BY_SIDE, marks=pytest.mark.full)],
    ids=["pini", "ipm"],
)
def test_the_argument_for_draws_of_one_cell_agrees_with_enumeration(tmp_path, scheme, source):
    compiled = Compiled(tmp_path, source, scheme=scheme, effort=0)
    outcome = compiled.check()
    assert "draws of one cell" in outcome.reason
    assert outcome.verdict is compiled.enumerate().verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("order", "clear"), [(1, "stmdb"), (2, "stmdb"), (2, "stmdb r12"), (2, "umull"), (2, "ldr.n")]
)
def test_each_clear_after_a_call_is_needed(tmp_path, order, clear):
    compiled = Compiled(tmp_path, AND, order=order, effort=0)
    line = next(
        n for n in compiled.where(clear) if n > compiled.where("blx")[0] and "@ clear" in compiled.lines[n]
    )
    assert compiled.check().verdict is Verdict.SECURE
    assert compiled.check({line: ""}).verdict is not Verdict.SECURE


def test_a_mask_that_the_source_left_in_a_register_meets_the_next_value(check):
    draw = "mov r4, r0; mov r5, r1; ldrd r3, r0, [r2]; movs r2, #1; blx r3; cbnz r0, 1f"
    masked = "ldr r6, [r5]; ldr r0, [r4]; eor.w r0, r0, r6; mov r6, sp; ldr r6, [r4, #4]; eor.w r7, r0, r6"
    registers = replace(load_model("transition"), latches=(), memory_overwrite=False)

    def verdict(last, model=registers):
        return check(
            f"push {{r4-r7, lr}}; {draw}; {masked}; {last} r12, r7; 1: pop {{r4-r7, lr}}",
            "secret:4x2 out:4 rng",
            model,
        ).verdict

    assert verdict("mov") is not Verdict.SECURE
    assert verdict("mov r12, sp; mov") is Verdict.SECURE
    assert verdict("mov", replace(registers, source_leaks=False)) is Verdict.SECURE


@pytest.mark.parametrize("flags", [{"model": FORMAT_1}, {"harden": "none"}])
def test_no_lots_where_the_source_is_not_taken_to_leak(tmp_path, flags):
    code = translate(tmp_path, AND, order=3, effort=0, **flags).code
    assert re.search(r"(?s)toy_f_kernel:.*?\.size", code)[0].count("blx") == 1
