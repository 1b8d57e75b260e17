"""Verdicts on hand-written code under fixed masks."""

from dataclasses import replace

import pytest

from maskc.core.algebra.scalars import U8, U32, U64
from maskc.core.interface import Buffer, Direction, Kernel, Purpose, Shape
from maskc.core.sharing import Sharing
from maskc.core.verdict import Verdict
from maskc.verify.binary import arguments_of, parse_argument
from maskc.verify.binary.run.buffers import returned_sharings

FIXED = Sharing(2, has_fixed_masks=True)
CLEAR = "ldr r12, [sp]; eor.w r12, r3, r3"


def carefully(*lines):
    """With the latches cleared between any two instructions. r3 is public."""
    steps = [step for line in lines for step in line.split("; ")]
    return f"; {CLEAR}; ".join(["push {r3-r11}", *steps, "pop {r3-r11}"])


def rounds(count, second="r8", release=True):
    """(x, y) = (y, ror(x ^ x & y, 3)) on the secrets at r1, with y at r0 in the end. Four masks are at r2.

    x is in r4 under m0, which is r7, and y in r5 under m1, which is r8. r9 is a spare.
    """
    lines = ["ldr r7, [r2]; ldr r8, [r2, #4]; ldr r9, [r2, #8]", f"mov r8, {second}"]
    for word, mask, at in ("r4", "r7", 0), ("r5", "r8", 4):
        lines += [f"ldr {word}, [r1, #{at}]; eor {word}, {mask}; ldr r6, [r1, #{at + 8}]; eor {word}, r6"]
    # r10 takes the sum's mask to m1.
    lines += ["and r10, r7, r8; eor r10, r7; eor r10, r9; eor r10, r8, r10, ror #3; eor r11, r7, r8"]
    turn = [
        "mov r1, r4; eor r4, r9",
        *(f"mov r6, #0; and r6, {pair}; eor r4, r6" for pair in ("r1, r8", "r1, r5", "r5, r7")),
        "mov r1, #0; eor r1, r10, r4, ror #3; mov r4, #0; eor r4, r5, r11",
        "mov r5, #0; mov r5, r1; mov r1, #0",
    ]
    return carefully(*lines, *turn * count, *["eor r5, r8; str r5, [r0]"] * release)


ARGUMENTS = "public-out:4 secret:8x2 random:12"


@pytest.mark.parametrize("model", ["value", "transition"])
def test_a_chain_of_products(check, model):
    assert check(rounds(12), ARGUMENTS, model, has_fixed_masks=True).verdict is Verdict.SECURE


def test_the_checker_finds_out_that_masks_are_fixed(check):
    assert check(rounds(12), ARGUMENTS, "value", has_fixed_masks=None).verdict is Verdict.SECURE


def test_a_wrong_guess_costs_no_proof(check, monkeypatch):
    monkeypatch.setattr("maskc.verify.binary.by_events.event_proof.seems_to_fix_masks", lambda _: True)
    monkeypatch.setattr(
        "maskc.verify.binary.by_events.judge.Judge.results_are_fixed",
        lambda judge: type(judge.forms).__name__ == "Forms",
    )
    assert check(rounds(1), ARGUMENTS, "value", has_fixed_masks=True).verdict is Verdict.UNPROVEN
    assert check(rounds(1), ARGUMENTS, "value", has_fixed_masks=None).verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (rounds(3, second="r7"), "value"),
        (rounds(3).replace("eor r4, r9", "nop").replace("eor r10, r9", "nop"), "value"),
        (rounds(3).replace("mov r6, #0", "nop"), "register overwrite"),
        (rounds(3).replace(f"{CLEAR}; and r6, r1, r8", "and r6, r1, r8"), "operand A"),
    ],
    ids=["equal masks", "no spare", "products meet", "no clear"],
)
def test_faults_have_witnesses(check, body, kind):
    outcome = check(body, ARGUMENTS, has_fixed_masks=True)
    assert outcome.verdict is Verdict.INSECURE
    assert kind in [finding.kind for finding in outcome.witness]


def test_a_result_that_keeps_a_mask_is_not_public(check):
    outcome = check(rounds(2).replace("eor r10, r7; ", "nop; "), ARGUMENTS, has_fixed_masks=True)
    assert "changes with the masks" in outcome.reason


def refresh(scalar=U32, count=16):
    buffer = Buffer("shared", Shape(scalar, (count,)), 2, Direction.INOUT)
    return Kernel("refresh", "f", Purpose.REFRESH, (buffer,), 0, 0, 0)


@pytest.mark.parametrize(
    ("scalar", "count", "period"), [(U32, 16, 8), (U64, 5, 8), (U32, 8, 0), (U8, 16, 0)], ids=str
)
def test_which_buffers_repeat_their_masks(scalar, count, period):
    assert arguments_of(refresh(scalar, count), FIXED)[0].mask_period == period
    assert arguments_of(refresh(scalar, count), Sharing(2))[0].mask_period == 0


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize(("first", "apart", "is_harmless"), [(1, 8, False), (1, 7, True), (8, 1, True)])
def test_words_a_period_apart_may_not_meet(check, share, first, apart, is_harmless):
    body = "; ".join(f"ldr r1, [r0, #{64 * share + 4 * at}]" for at in (first, first + apart))
    assert check(body, arguments_of(refresh(), Sharing(2))).verdict is Verdict.SECURE
    outcome = check(body, arguments_of(refresh(), FIXED), has_fixed_masks=True)
    assert outcome.verdict is (Verdict.SECURE if is_harmless else Verdict.INSECURE)
    assert is_harmless or share or "arg1.offset0[9]" in outcome.reason


def refreshing(word_for, changes=(0, 64), extra="nop"):
    """Draws 16 words, and adds the one at `word_for(n)` to both shares of word n."""
    lines = ["push {r4, lr}; sub sp, #64; mov r4, r0; ldrd r3, r0, [r1]; mov r1, sp; movs r2, #16; blx r3"]
    lines += ["cbz r0, 1f; b 2f; 1:"]
    for n in range(16):
        lines += [f"ldr r1, [sp, #{4 * word_for(n)}]; {extra}"]
        lines += [f"ldr r2, [r4, #{at + 4 * n}]; eor r2, r1; str r2, [r4, #{at + 4 * n}]" for at in changes]
    return "; ".join([*lines, "2: add sp, #64; pop {r4, lr}"])


@pytest.mark.parametrize(
    ("body", "is_fresh"),
    [
        (refreshing(lambda n: n % 8), True),
        (refreshing(lambda n: n), True),
        (refreshing(lambda n: n % 4), False),
        (refreshing(lambda n: n % 7), False),
        (refreshing(lambda n: n % 8, extra="bic r1, #4"), False),
        (refreshing(lambda n: n % 8, changes=[0]), False),
        (refreshing(lambda n: min(n, 8)), False),
        (refreshing(lambda n: 0, changes=[]), False),
    ],
    ids=[
        "cyclic",
        "full",
        "short",
        "out of step",
        "a bit short",
        "one share",
        "one word for the rest",
        "none",
    ],
)
def test_a_refresh_must_give_what_the_next_kernel_assumes(check, body, is_fresh):
    arguments, returned = arguments_of(refresh(), FIXED), returned_sharings(refresh(), FIXED)
    outcome = check(body, arguments, "value", has_fixed_masks=True, returned=returned)
    assert outcome.verdict is (Verdict.SECURE if is_fresh else Verdict.UNPROVEN)
    assert is_fresh or "fresh, uniform sharing" in outcome.reason


def test_a_short_refresh_does_not_serve_a_buffer_with_no_period(check):
    returned = {0: replace(returned_sharings(refresh(), FIXED)[0], mask_period=0)}
    arguments = [returned[0], parse_argument("rng")]
    outcome = check(refreshing(lambda n: n % 8), arguments, "value", has_fixed_masks=True, returned=returned)
    assert outcome.verdict is Verdict.UNPROVEN


@pytest.mark.parametrize(("period", "verdict"), [(8, Verdict.UNPROVEN), (16, Verdict.SECURE)])
def test_only_a_refresh_may_keep_a_period(check, period, verdict):
    """Other results go to kernels of `isw`, in GCM or by a copy."""
    kernel = replace(refresh(), purpose=Purpose.COPY)
    arguments, returned = arguments_of(kernel, FIXED), returned_sharings(kernel, FIXED)
    body = refreshing(lambda n: n % period)
    assert check(body, arguments, "value", has_fixed_masks=True, returned=returned).verdict is verdict
