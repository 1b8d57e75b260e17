"""For each effect of the model, a few instructions in which two shares of a byte meet by it alone."""

from typing import NamedTuple

ARGUMENTS = "secret:4x2 out:16"
_ENTRIES = "; ".join(f".byte {n * 167 % 256}" for n in range(256))
DATA = f".section .rodata; .balign 4; table: {_ENTRIES}"
IN_RAM = (
    f".data; .balign 4; .type maskc_table_t, %object; maskc_table_t: {_ENTRIES}; "
    ".size maskc_table_t, . - maskc_table_t"
)

# r4 and r5 get the shares, r3 a table, and r6 to r10 zero. Every latch is public.
CLEAR = "ldr r2, [r1, #12]; str r6, [r1, #12]; eor.w r2, r6, r6"
START = (
    "; ".join(f"mov.w r{n}, #0" for n in range(6, 11))
    + "; movw r3, #:lower16:table; movt r3, #:upper16:table"
    + f"; ldrb r4, [r0]; {CLEAR}; ldrb r5, [r0, #4]; {CLEAR}; nop; nop"
)


class Effect(NamedTuple):
    first: str
    second: str
    latch: str
    needs: str = ""  # a part of what the witness says
    chips: str = ""  # that have it

    def body(self, between="nop"):
        return f"sub sp, #128; {START}; {self.first}; {between}; {self.second}; {CLEAR}; add sp, #128"


ON_A, ON_B = "and.w r8, r4, r6", "and.w r8, r6, r4"  # the result is 0
ALL = "maps uelmo stm32f4"

POSSIBLE = {
    "immediate": Effect(f"{ON_B}; add.w r9, sp, #0", "and.w r10, r6, r5", "operand B", "`immediate`", ALL),
    "index": Effect(ON_B, "ldrb.w r10, [r3, r5]", "operand B", "`index`", ALL),
    "old destination": Effect(ON_B, "ldrb.w r5, [r1]", "operand B", "`destination`", "maps stm32f4"),
    "movw": Effect(ON_B, "movw r5, #1000", "operand B", "`destination`", "maps stm32f4"),
    "movs": Effect(ON_A, "movs r5, #1", "operand A", "`destination`", "uelmo"),
    "ubfx": Effect(ON_A, "ubfx r5, r6, #0, #8", "operand A", "`destination`", "maps stm32f4"),
    "16-bit shift": Effect(ON_A, "lsls r7, r5, #1", "operand A", "`second`", "uelmo"),
    "stm": Effect(ON_A, "stm r1, {r5, r6}", "operand A", "`data`", "stm32f4"),
    "indexed store": Effect("strb.w r4, [r1, r6]", "and.w r10, r5, r6", "operand A", "`data`", ALL),
    "stored through the ALU": Effect("orr.w r8, r4, r6", "str r5, [r1]", "result", "`value`", "uelmo"),
    "product": Effect(ON_A, "mul r10, r6, r5", "operand A", "`second`"),
    "branch": Effect(ON_B, "b 1f; and.w r10, r6, r5; 1: nop", "operand B", "skipped", "stm32f4"),
    "it": Effect(f"cmp r6, #0; {ON_B}", "it ne; andne r10, r6, r5", "operand B", "skipped", "stm32f4"),
    "strd behind a branch": Effect(ON_A, "b 1f; strd r6, r5, [r1]; 1: nop", "operand A", "skipped"),
    "flash clears no RAM": Effect(
        "ldr r2, [r0]; ldr r7, [r3]", "ldr r7, [r0, #4]", "load bus", "does not share it", "stm32f4"
    ),
}
WEAK = {
    "write-back": Effect("orr.w r8, r4, r6", "ldrb r7, [r0, #4]", "write-back", chips="stm32f4"),
    "shifter": Effect(
        f"and.w r8, r6, r4, ror #8; {CLEAR}", "and.w r10, r6, r5, ror #8", "shifter", chips="stm32f4"
    ),
    "flags": Effect(
        f"movs.w r8, r4, lsl #31; {CLEAR}; lsl.w r2, r6, #1", "movs.w r9, r5, lsl #31", "flags", chips="uelmo"
    ),
    "port 0": Effect("add r4, sp, #0; eor.w r2, r6, r6", "add r5, sp, #0", "read port 0", chips="uelmo"),
    "port 0, late": Effect(
        "add r4, sp, #0; eor.w r2, r6, r6; eor.w r5, r6, r6", "add r5, sp, #0", "read port 0", chips="uelmo"
    ),
    "port 1": Effect("mov r8, r4; eor.w r2, r6, r6", "mov r9, r5", "read port 1", chips="uelmo"),
    "port 1, of a product": Effect("muls r7, r4, r7; eor.w r2, r6, r6", "mov r9, r5", "read port 1"),
    "port 2, late": Effect(
        "str r4, [sp, #0x40]; cmp r6, #0; str.w r6, [r1]; eor.w r5, r6, r6",
        "str r5, [sp, #0x44]",
        "read port 2",
        chips="uelmo",
    ),
    "port 2": Effect(
        "str r4, [sp, #0x40]; cmp r6, #0; eor.w r2, r6, r6; str.w r6, [r1]",
        "str r5, [sp, #0x44]",
        "read port 2",
        chips="uelmo",
    ),
}
