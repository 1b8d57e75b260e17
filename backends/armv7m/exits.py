"""How a kernel ends: it wipes the scratch registers and its frame, and returns the status that r8 carries."""

from maskc.backends.armv7m.bodies import function, plain
from maskc.backends.armv7m.clears import WIPE_BELOW
from maskc.backends.armv7m.instructions import add_constant, load_constant
from maskc.backends.armv7m.spelling import Line
from maskc.backends.armv7m.unwinding import exception_index, grown, pushed
from maskc.backends.code import exit_symbol

SAVED_BYTES = 40
WIPE_BYTES = 32  # by one store of eight registers
_WIPE = "stmia r12!, {r0-r7}"
_LONGEST_UNROLLED_WIPE = 24


def own_exit(frame_bytes: int, saved: str, keeps_wake: bool, label: str) -> list[str]:
    stores, rest = divmod(frame_bytes, WIPE_BYTES)
    wipe = [_WIPE] * stores
    if stores > _LONGEST_UNROLLED_WIPE:
        count = load_constant("r10", stores // 8)
        wipe = [*wipe[: stores % 8], *count, f"{label}:", *wipe[:8], "subs r10, #1", f"bne {label}"]
    wipe += [f"stmia r12!, {{r0-r{rest // 4 - 1}}}"] * bool(rest)
    return [*_zeroing(keeps_wake), *wipe, *_return(saved)]


class CommonExits:
    """For size: the kernels of one file jump to these, with the end of their frame in r10."""

    def __init__(self, name: str, saved: str) -> None:
        self._name, self._saved = name, saved
        self._used: set[bool] = set()

    def jump(self, frame_bytes: int, keeps_wake: bool) -> list[str]:
        """The frame is a multiple of `WIPE_BYTES`."""
        self._used.add(keeps_wake)
        return [*add_constant("r10", "sp", frame_bytes), f"b.w {exit_symbol(self._name, keeps_wake)}"]

    def lines(self) -> list[Line]:
        lines = []
        for keeps_wake in sorted(self._used):
            symbol = exit_symbol(self._name, keeps_wake)
            wipe = [f".L{symbol}:", _WIPE, "cmp r12, r10", f"bne .L{symbol}"]
            body = plain(*_zeroing(keeps_wake), *wipe, *_return(self._saved, from_r10=True))
            lines += plain(
                "", f'.section .text.{symbol}, "ax"', *exception_index(self._saved), ".setfp r10, sp"
            )
            lines += function(symbol, body, [*pushed(self._saved), ".cfi_def_cfa_register 10"])
            lines += plain("nop", "nop", ".fnend")
        return lines


def _zeroing(keeps_wake: bool) -> list[str]:
    zeros = (f"movs r{number}, #0" for number in range(8))
    return [*zeros, "eor lr, r0, r0", *WIPE_BELOW * keeps_wake, "mov r12, sp"]


def _return(saved: str, from_r10: bool = False) -> list[str]:
    rule = ".cfi_def_cfa_register 13" if from_r10 else grown(SAVED_BYTES)
    return [
        "mov r0, r8",
        ".cfi_remember_state",
        "mov sp, r12",
        rule,
        f"pop {{{saved}, pc}}",
        ".cfi_restore_state",
    ]
