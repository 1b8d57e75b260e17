"""Directives for a backtrace: DWARF's for a debugger, and Arm's exception index for the firmware itself."""

import re


def pushed(registers: str) -> list[str]:
    """After a push of these, such as `r3-r8, r10`, and of lr."""
    spans = [[int(number) for number in re.findall(r"\d+", span)] for span in registers.split(",")]
    numbers = [*(number for span in spans for number in range(span[0], span[-1] + 1)), 14]
    offsets = (f".cfi_offset {number}, {4 * (place - len(numbers))}" for place, number in enumerate(numbers))
    return [grown(4 * len(numbers)), *offsets]


def grown(size: int) -> str:
    """The stack pointer is now so far below the caller's."""
    return f".cfi_def_cfa_offset {size}"


def exception_index(registers: str, frame_bytes: int = 0) -> list[str]:
    """It holds until `.fnend`."""
    return [".fnstart", f".save {{{registers}, lr}}", *[f".pad #{frame_bytes}"] * bool(frame_bytes)]


def through_exit(offset: int) -> tuple[list[str], list[str]]:
    """For a common routine: the exception index of its section, and DWARF's directives for its start.

    It has no frame, and does not know how large its kernel's is. So it seems to have been called from the
    kernel's exit, whose address lies `offset` above the stack pointer, and the kernel's own rule goes on.
    """
    index = [".fnstart", f".pad #{-offset - 4}", ".save {lr}", f".pad #{offset}"]
    return index, [f".cfi_offset 14, {offset}"]
