"""For each row of a model in format 1, code that leaks by that row and by no other."""

from dataclasses import replace

import pytest

from maskc.core.chip.model_file import load_model
from maskc.core.verdict import Verdict
from support import FORMAT_1

OLD = load_model(FORMAT_1)
ARGUMENTS = "secret:4x2 out:16"
TABLE = ".section .rodata; .balign 4; zeros: .space 256"

# r2 and r3 get the shares, r4 and r5 hold zero, and every latch is public.
CLEAR_LOADS, CLEAR_STORES, CLEAR_ALU = "ldr r5, [r1, #12]", "str r4, [r1, #12]", "eor r5, r4, r4"
START = f"movs r4, #0; {CLEAR_STORES}; ldr r2, [r0]; {CLEAR_LOADS}; ldr r3, [r0, #4]; {CLEAR_LOADS}"
LOOK_UPS = f"ldr r6, =zeros; uxtb r2, r2; {CLEAR_ALU}; uxtb r3, r3"

LEAKS = {
    "register overwrite": "vmov s0, r2; vmov s0, r3",
    "memory overwrite": f"str r2, [r1]; {CLEAR_STORES}; str r3, [r1]",
    "operand A": "and r6, r2, #0; and r7, r3, #0",
    "operand B": "and r6, r4, r2; and r7, r4, r3, lsl #7",
    "result": "eor r6, r2, r4; eor r7, r4, r3",
    "load bus": f"ldr r6, [r0]; {CLEAR_STORES}; ldr r7, [r0, #4]",
    "store bus": f"str r2, [r1]; {CLEAR_LOADS}; {CLEAR_ALU}; str r3, [r1, #4]",
    "data bus": "ldr r6, [r0]; str r3, [r1]",
    "address bus": f"{LOOK_UPS}; ldrb r7, [r6, r2]; ldrb r7, [r6, r3]",
}


def without(row):
    return replace(
        OLD,
        register_overwrite=row != "register overwrite",
        memory_overwrite=row != "memory overwrite",
        latches=tuple(latch for latch in OLD.latches if latch.name != row),
    )


def test_every_row_has_a_case():
    assert set(LEAKS) == {"register overwrite", "memory overwrite", *(x.name for x in OLD.latches)}


@pytest.mark.parametrize("row", LEAKS)
def test_a_row_alone(check, row):
    body = f"{START}; {LEAKS[row]}"
    assert check(body, ARGUMENTS, data=TABLE).verdict is Verdict.INSECURE
    outcome = check(body, ARGUMENTS, OLD, data=TABLE)
    assert (outcome.verdict, [finding.kind for finding in outcome.witness]) == (Verdict.INSECURE, [row])
    assert check(body, ARGUMENTS, without(row), data=TABLE).verdict is Verdict.SECURE


def test_the_value_row(check):
    (finding,) = check(f"{START}; eor r6, r2, r3", ARGUMENTS, "value").witness
    assert (finding.kind, finding.instruction) == ("value", "eor.w r6, r2, r3")
    assert finding.values == "arg1.share0[0] ^ arg1.share1[0]"


def test_the_data_of_a_store_passes_through_operand_b(check):
    outcome = check(f"{START}; and r6, r4, r2; str r3, [r1]", ARGUMENTS, OLD)
    assert [finding.kind for finding in outcome.witness] == ["operand B"]


def test_an_instruction_with_one_operand_leaves_operand_a(check):
    outcome = check(f"{START}; and r6, r2, #0; mov r7, r4; and r7, r3, #0", ARGUMENTS, OLD)
    assert [finding.kind for finding in outcome.witness] == ["operand A"]


@pytest.mark.parametrize(("between", "verdict"), [("nop; nop.w", "insecure"), (CLEAR_ALU, "secure")])
def test_a_nop_clears_nothing(check, between, verdict):
    assert check(f"{START}; mov r6, r2; {between}; mov r7, r3", ARGUMENTS).verdict.value == verdict


def test_a_skipped_instruction_clears_nothing(check):
    body = f"{START}; cmp r4, #1; mov r6, r2; it eq; moveq r5, #0; mov r7, r3"
    assert check(body, ARGUMENTS).verdict is Verdict.INSECURE


@pytest.mark.parametrize(
    ("body", "arguments", "verdict"),
    [
        ("ldrb r2, [r0]", "secret:1x2", "insecure"),
        ("ldrb r2, [r0]", "secret:2x2", "insecure"),
        ("ldrb r2, [r0]", "secret:4x2", "secure"),
        ("ldrb r2, [r0]; ldrb r3, [r0, #4]; strb r2, [r1]; strb r3, [r1, #3]", ARGUMENTS, "insecure"),
        ("ldrb r2, [r0]; ldrb r3, [r0, #4]; strb r2, [r1]; strb r3, [r1, #4]", ARGUMENTS, "secure"),
        ("ldrb r2, [r0]; ldrb r3, [r0, #5]; strb r2, [r1]; strb r3, [r1, #1]", ARGUMENTS, "secure"),
    ],
)
def test_a_byte_access_shows_its_whole_word(check, body, arguments, verdict):
    assert check(body, arguments, "value").verdict.value == verdict


def test_a_look_up_shows_its_whole_word(check):
    # Byte 0 of each word is zero. Byte 1 is the number of the word, which is the share.
    table = ".section .rodata; .balign 4; table: " + "; ".join(f".byte 0, {n}, 0, 0" for n in range(4))
    body = f"{START}; ldr r6, =table; and r2, #3; {CLEAR_ALU}; and r3, #3; ldrb r7, [r6, r2, lsl #2]"
    outcome = check(f"{body}; ldrb r7, [r6, r3, lsl #2]", ARGUMENTS, without("address bus"), data=table)
    assert [finding.kind for finding in outcome.witness] == ["load bus"]


def test_an_unaligned_load_is_two_transfers(check):
    outcome = check("ldrh r2, [r0, #3]", "secret:4x2")
    assert [finding.kind for finding in outcome.witness] == ["load bus"]
