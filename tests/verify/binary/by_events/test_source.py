"""What the source of masks may show and leave behind, and that compiled code is proved against that."""

import re
from dataclasses import replace

import pytest

from maskc import Options
from maskc.core.chip.model_file import load_model
from maskc.core.verdict import Verdict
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


CLEAR = "eor.w r0, r4, r4; ldr.n r0, [sp]; str.w r0, [sp]; eor.w r0, r4, r4"
SCRUB = "".join(f"mov {register}, sp; " for register in ("r1", "r2", "r3", "r12", "lr")) + CLEAR


def draw(at=8, words=1):
    return f"ldrd r3, r0, [r5]; add r1, sp, #{at}; movs r2, #{words}; blx r3; cmp r0, #0; bne 9f"


def masked(*offsets, load="ldr", shift=0):
    """Leaves the XOR of the drawn word and those shares in r6."""
    shares = (f"{load} r8, [r4, #{at}]; {CLEAR}; eor r6, r6, r8; {CLEAR}; mov r8, sp" for at in offsets)
    return f"ldr r6, [sp, #8]; lsr r6, r6, #{shift}; {CLEAR}; {'; '.join(shares)}; {CLEAR}"


SOME = f"mov r1, sp; mov r2, sp; mov r3, sp; {CLEAR}"
WIPE = "; ".join(f"str r4, [sp, #-{at}]" for at in range(4, 148, 4))  # but for the deepest word
FORGET = f"{SCRUB}; {WIPE}"
UNMASK = "ldr r6, [r4]; ldr r7, [r4, #4]; eor r6, r6, r7"
LEFT = {  # the code, a text that makes it leak, one that does not, and the order
    "equal registers": (f"{draw()}; FAULT; beq 9f; {UNMASK}", "teq r1, r2", "teq r1, r1", 1),
    "their XOR": (f"{draw()}; FAULT; {SCRUB}; {masked(0, 4)}; mov r7, r6", "eor r7, r1, r2", "mov r7, sp", 1),
    **{
        f"a register, past a call for {words}": (
            f"{draw()}; mov r1, sp; mov r2, sp; mov lr, sp; {WIPE}; str r4, [sp, #-148]; FAULT; {CLEAR}; "
            f"{draw(12, words)}; {SOME}; {masked(0, 4)}; mov r12, r6",
            "nop",
            "mov r12, sp",
            1,
        )
        for words in (0, 2)
    },
    **{
        f"{place}, moved by a later call": (
            f"{draw()}; {FORGET}; FAULT; {draw(12, 2)}; {SOME}; {masked(0, 4)}; {use}",
            "nop",
            "str r4, [sp, #-148]",
            1,
        )
        for place, use in {"the stack": "str r6, [sp, #-8]", "a register": "mov r12, r6"}.items()
    },
    "the words that a call replaces": (
        f"{draw()}; {FORGET}; str r4, [sp, #-148]; ldr r6, [sp, #8]; str r6, [sp, #12]; FAULT; mov r6, sp; "
        f"{CLEAR}; {draw(12)}; {SOME}; {masked(0, 4)}; mov r12, r6",
        "nop",
        "str r4, [sp, #12]",
        1,
    ),
    "the largest word": (f"{draw()}; FAULT; bne 9f; {UNMASK}", "adds r3, #1", "movs r3, #1", 1),
    "a share in the dead stack": (
        f"ldr r6, [r4]; FAULT; mov r6, sp; {CLEAR}; {draw()}; {SCRUB}; {masked(4, 8)}",
        "str r6, [sp, #-8]",
        "nop",
        2,
    ),
    "a low byte": (
        f"{draw()}; FAULT; {SCRUB}; {masked(0, 4, load='ldrb', shift=24)}; mov r7, r6",
        "uxtb r7, r3",
        "mov r7, sp",
        1,
    ),
}


@pytest.mark.parametrize("case", LEFT)
def test_nothing_is_assumed_of_what_the_source_leaves(check, case):
    code, fault, repair, order = LEFT[case]

    def verdict(text):
        body = f"push {{r4-r10, lr}}; sub sp, #24; mov r4, r0; mov r5, r1; {code.replace('FAULT', text)}"
        body += "; 9: add sp, #24; pop {r4-r10, lr}"
        return check(body, f"secret:4x{order + 1} rng", order=order).verdict

    assert verdict(repair) is Verdict.SECURE
    assert verdict(fault) is not Verdict.SECURE


@pytest.mark.parametrize("order", [2, 3])
def test_nor_by_the_proof_gadget_by_gadget(tmp_path, order):
    compiled = Compiled(tmp_path, AND, order=order, effort=0)
    call = compiled.where("blx")[0]
    assert compiled.check({call: "blx r3; teq r1, r1; beq 1f; ldr r3, [r0]; 1:"}).verdict is Verdict.SECURE
    assert compiled.check({call: "blx r3; teq r1, r2; beq 1f; ldr r3, [r0]; 1:"}).verdict is Verdict.UNPROVEN


@pytest.mark.parametrize("flags", [{"model": FORMAT_1}, {"harden": "none"}])
def test_no_lots_where_the_source_is_not_taken_to_leak(tmp_path, flags):
    code = translate(tmp_path, AND, order=3, effort=0, **flags).code
    assert re.search(r"(?s)toy_f_kernel:.*?\.size", code)[0].count("blx") == 1
