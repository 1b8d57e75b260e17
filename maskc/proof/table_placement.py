"""Whether a user's firmware keeps the tables that shares index in the RAM of its stack.

The proof finds a table in flash. One in another RAM has a bus that no clear reaches.
"""

from maskc.core.interface import RAM_TABLE
from maskc.firmware.boards import STM32F405
from maskc.verify.machine import Image

_SRAM2 = range(sum(STM32F405.ram), sum(STM32F405.ram) + (16 << 10))


class TablePlacement:
    def __init__(self, image: Image, library: str) -> None:
        self._top = _initial_stack(image)
        prefix = f"{RAM_TABLE}{library}_"
        self._tables = {name: each for name, each in image.symbols.items() if name.startswith(prefix)}

    @property
    def fault(self) -> str | None:
        for name, table in self._tables.items():
            if self._top and table.address >> 28 != self._top - 1 >> 28:
                return (
                    f"the table {name} lies at {table.address:#010x}, in another memory than the stack, "
                    f"which starts at {self._top:#010x}; link both into one block of RAM"
                )
        return None

    @property
    def doubt(self) -> str | None:
        """An ELF does not say which chip it is for."""
        if self._top is None:
            unknown = "no vector table says where the stack is, so the tables may lie in another block of RAM"
            return unknown if self._tables else None
        ends = {"the stack": self._top} | {name: t.address + t.size for name, t in self._tables.items()}
        for name, end in ends.items():
            if end - 1 in _SRAM2:
                return (
                    f"{name} reaches up to {end:#010x}. On an STM32F405, 407, 415 or 417 that is SRAM2, and "
                    "the proof holds only if the shares, the stack and the tables all lie there"
                )
        return None


def _initial_stack(image: Image) -> int | None:
    """From the vector table: the first section that begins with a stack pointer and an entry point."""
    for start in image.section_starts:
        top, entry = (int.from_bytes(image.content(start + at, 4), "little") for at in (0, 4))
        if top % 4 == 0 and top >> 28 in (1, 2) and entry % 2 and image.constant_bytes(entry, 1):
            return top
    return None
