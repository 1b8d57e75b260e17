"""The second stream of randomness: sources whose words are not 0 in their low bits, for both targets.

Each has the signature of `fill`, with the caller's source as its context. It draws a block, then draws again
for each word that fails, so the low bits are exactly uniform on the other values. It only reads the words,
and its time depends on the rejections alone. A kernel finds these sources behind the caller's, in one array.
"""

from collections.abc import Iterable

from maskc.backends.armv7m.clears import WIPE_BELOW
from maskc.backends.armv7m.unwinding import exception_index, pushed
from maskc.backends.plan.steps import Plan
from maskc.core.chip.leakage import SOURCE_STACK_BYTES
from maskc.core.interface import most_tries, nonzero_symbol

ASSEMBLY_STACK_BYTES = 24 + SOURCE_STACK_BYTES


def nonzero_widths(plans: Iterable[Plan]) -> list[int]:
    return sorted({bits for plan in plans for bits in plan.nonzero_words})


def assembly_source(name: str, bits: int) -> list[str]:
    """Between two words it passes public values through every latch that a word has been in."""
    symbol = nonzero_symbol(name, bits)
    draw = ["ldr r3, [r4]", "ldr r0, [r4, #4]", "blx r3", f"cbnz r0, .L{symbol}_end"]
    return [
        "",
        f'.section .text.{symbol}, "ax"',
        f".global {symbol}",
        ".balign 4",
        f".type {symbol}, %function",
        f"{symbol}:",
        ".cfi_startproc",
        *exception_index("r3-r7"),
        "push {r3-r7, lr}",
        *pushed("r3-r7"),
        "mov r4, r0",
        "mov r5, r1",
        "add r6, r1, r2, lsl #2",
        *draw,
        f".L{symbol}_next:",
        f"movs r7, #{most_tries(bits)}",
        f".L{symbol}_try:",
        "ldr r0, [r5]",
        f"tst r0, #{(1 << bits) - 1}",
        "ldr.w r0, [sp]",
        "eor.w r0, r0, r0",  # also the status of success; it leaves the flags
        f"bne .L{symbol}_accepted",
        "movs r0, #1",
        "subs r7, #1",
        f"beq .L{symbol}_end",
        "mov r1, r5",
        "movs r2, #1",
        *draw,
        f"b .L{symbol}_try",
        f".L{symbol}_accepted:",
        "adds r5, #4",
        "cmp r5, r6",
        f"bne .L{symbol}_next",
        f".L{symbol}_end:",
        *("mov.w r1, r0", "mov.w r2, r0", "mov.w r3, r0", "mov.w r12, r0", "mov.w lr, r0"),
        *WIPE_BELOW,  # the kernel's own wipe does not reach so far
        "pop {r3-r7, pc}",
        ".fnend",
        ".cfi_endproc",
        f".size {symbol}, . - {symbol}",
    ]


def c_source(name: str, bits: int) -> list[str]:
    prototype = f"int {nonzero_symbol(name, bits)}(void *source, uint32_t *words, size_t count)"
    return [
        f"{prototype};\nMASKC_CLEARS_REGISTERS {prototype}\n{{",
        "    const struct maskc_rng *rng = (const struct maskc_rng *)source;",
        "    if (rng->fill(rng->context, words, count) != 0) return 1;",
        "    for (; count != 0; count--, words++)",
        f"        for (unsigned tries = 1; (MASKC_WORD(words) & {(1 << bits) - 1:#x}u) == 0; tries++)",
        f"            if (tries == {most_tries(bits)} || rng->fill(rng->context, words, 1) != 0) return 1;",
        "    return 0;\n}\n",
    ]
