"""The code that all routines of a control program share. None of it loads a share."""

from maskc.backends.armv7m.unwinding import pushed
from maskc.core.control import FRESH, Status
from maskc.core.control_layout import PRIVILEGE, REFRESH_EVERY

TOP, CONTEXT = "r6", "r7"  # the entry's stack pointer, where the gate's address lies; the context
ENTRY_SAVES = "r0, r4-r7"
ENTRY_RETURN = "pop {r1, r4-r7, pc}"
# In all control code, the firmware's own backtrace goes straight to the entry's caller. The linker makes one
# entry of the exception index out of any number that are equal and short; `.save` would make this longer.
EXCEPTION_INDEX = (".fnstart", ".unwind_raw 0, 0x96, 0x00, 0xab")  # sp = r6 + 4, then pop {r4-r7, lr}
GATE_STACK_BYTES = 8  # of `enter` and `leave`
READ_STACK_BYTES = 16

_FAILURES = {status.name.lower(): status.value for status in Status} | {"privilege": PRIVILEGE}


def with_sources(role: str, sources: int) -> str:
    return f"{role}_{sources}" if sources else role


def helper_lines(role: str, for_size: bool) -> list[str]:
    """`<role>` stands for the symbol of another helper."""
    if role in _FAILURES:
        return [*_AT_ANY_DEPTH, f"movs r0, #{_FAILURES[role]}", "b.w <fail>"]
    if role == "move":
        return _move(for_size)
    kind, _, number = role.rpartition("_")
    kind, sources = (kind, int(number)) if number.isdigit() else (role, 0)
    if kind == "enter":
        return _enter(sources)
    return _read(kind == "read_context", sources) if kind.startswith("read_") else _FIXED[kind]


def _saving(registers: str) -> list[str]:
    return [f"push {{{registers}, lr}}", *pushed(registers)]


def _enter(sources: int) -> list[str]:
    """Gives the kernel's source in r0."""
    call = [f"ldr r0, [{TOP}]", f"movs r1, #{sources}", "ldr r2, [r0]", "blx r2"]
    return [*_saving("r3"), *call, "cbz r0, 1f", "pop {r3, pc}", "1:", "b.w <privilege>"]


def _read(is_counted: bool, sources: int) -> list[str]:
    """Takes the shares in r0, their reader's address in r1, the new reader in r2 and the refresh in r3."""
    count = [
        f"ldr r4, [{CONTEXT}, #{REFRESH_EVERY}]",
        "subs r4, #1",
        "ldr r5, [r1, #4]",
        "cmp r4, r5",
        "blo 2f",
    ]
    record = ["adds r5, #1", "stmia r1!, {r2, r5}"] if is_counted else ["str r2, [r1]"]
    return [
        *_saving("r0-r2"),
        *count * is_counted,
        *("ldr r4, [r1]", "cmp r4, r2", "beq 1f", f"cmp r4, #{FRESH}", "bne 2f"),
        "1:",
        *record,
        "pop {r0-r2, pc}",
        "2:",
        *("movs r4, r3", "beq.w <order>"),
        f"bl <{with_sources('enter', sources)}>",
        *("mov r1, r0", "ldr r0, [sp]", "blx r4"),
        "bl <leave>",
        *("ldr r1, [sp, #4]", "ldr r2, [sp, #8]"),
        *["movs r5, #0"] * is_counted,
        "b 1b",
    ]


def _move(for_size: bool) -> list[str]:
    """r2 bytes from r1 to r0: by words from the start, unless that would overwrite what is yet to be read."""
    pairs = [text for at in range(0, 16, 4) for text in (f"ldr r3, [r1, #{at}]", f"str r3, [r0, #{at}]")]
    by_16 = ["b 8f", "7:", *pairs, "adds r0, #16", "adds r1, #16"]
    by_16 += ["8:", "subs r2, #16", "bhs 7b", "adds r2, #16", "beq 5f"]
    return [
        *("subs r3, r0, r1", "beq 5f", "cmp r3, r2", "blo 9f"),
        *by_16 * (not for_size),
        *("b 2f", "1:", "ldr r3, [r1], #4", "str r3, [r0], #4"),
        *("2:", "subs r2, #4", "bhs 1b", "adds r2, #4", "b 4f"),
        *("3:", "ldrb r3, [r1], #1", "strb r3, [r0], #1"),
        *("4:", "subs r2, #1", "bhs 3b"),
        *("5:", "bx lr"),
        *("6:", "ldrb r3, [r1, r2]", "strb r3, [r0, r2]"),
        *("9:", "subs r2, #1", "bhs 6b", "bx lr"),
    ]


_AT_ANY_DEPTH = [*pushed(ENTRY_SAVES), f".cfi_def_cfa_register {TOP}"]

# Those with loops use no stack, and no register above r3.
_FIXED = {
    # The status in r0. It wipes every frame up to the entry's, and returns from that.
    "fail": [
        *_AT_ANY_DEPTH,
        *("mov r4, r0", "mov r0, sp", f"subs r1, {TOP}, r0", "bl <blank>"),
        *("mov r0, r4", f"mov sp, {TOP}", ENTRY_RETURN),
    ],
    # The kernel's status in r0
    "leave": [
        *_saving("r3"),
        *("mov r4, r0", f"ldr r0, [{TOP}]", "ldr r1, [r0, #4]", "blx r1"),
        *("movs r0, r4", "bne.w <fail>", "pop {r3, pc}"),
    ],
    # r1 bytes at r0, both multiples of 4
    "blank": [
        *("movs r2, #0", "movs r3, #0", "b 2f"),
        *("1:", *["stmia r0!, {r2, r3}"] * 4),
        *("2:", "subs r1, #32", "bhs 1b", "adds r1, #32", "b 4f"),
        *("3:", "stmia r0!, {r2}"),
        *("4:", "subs r1, #4", "bhs 3b", "bx lr"),
    ],
    # r1 bytes at r0
    "zero": [
        *("movs r2, #0", "b 2f"),
        *("1:", "str r2, [r0, r1]"),
        *("2:", "subs r1, #4", "bhs 1b", "adds r1, #4", "b 4f"),
        *("3:", "strb r2, [r0, r1]"),
        *("4:", "subs r1, #1", "bhs 3b", "bx lr"),
    ],
}
