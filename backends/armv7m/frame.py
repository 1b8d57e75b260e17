"""Where everything lies in a kernel's stack frame.

From the stack pointer up: the sink, the near spill slots, the workspace, the words of control, the plan's
areas, and any further spill slots. How many near slots there are is known only at the end, so the assembler
adds that.
"""

from collections.abc import Hashable

from maskc.backends.armv7m.instructions import Memory, PointerSlot, SpillSlot
from maskc.backends.plan import Area, Plan, Pointer, Straight

SINK = "[sp]"  # only ever holds public values; clearing loads and stores use it
SOURCE = "source"  # the control word that points at the caller's source of randomness

_NEAR_SLOTS = 254
_REACH = 0x1000  # of a load's or a store's offset
_PAGE = 0x800


class Frame:
    def __init__(self, symbol: str, plan: Plan, workspace_words: int) -> None:
        self.bias = f".L{symbol}_near"  # the bytes below the workspace
        keys = [
            SOURCE,
            *plan.pointers,
            *(step for step in plan.run_counts() if not isinstance(step, Straight)),
        ]
        self._control: dict[Hashable, int] = {key: 4 * i for i, key in enumerate(keys, workspace_words)}
        start = 4 * (workspace_words + len(keys))
        self._areas = plan.offsets(start)
        self._end = start + plan.area_bytes

    def near_bytes(self, slots: int) -> int:
        return 4 + 4 * min(slots, _NEAR_SLOTS)

    def size(self, slots: int) -> int:
        return self.near_bytes(slots) + self._end + 4 * max(0, slots - _NEAR_SLOTS)

    def control(self, key: Hashable) -> tuple[int, str]:
        """The word of a pointer, of a routine's return address or of a loop's count, as `locate` gives it."""
        return self._split(self._control[key])

    def locate(self, memory: Memory) -> tuple[int, str]:
        """An offset in two parts: a page, which is 0 if one instruction reaches, and the rest."""
        if isinstance(memory, PointerSlot):
            return self.control(memory.pointer)
        if isinstance(memory, SpillSlot):
            if memory.number < _NEAR_SLOTS:
                return 0, str(4 + 4 * memory.number)
            return self._split(self._end + 4 * (memory.number - _NEAR_SLOTS))
        if isinstance(memory.base, Pointer):
            page = 0 if -0x100 < memory.offset < _REACH else memory.offset - memory.offset % _REACH
            return page, str(memory.offset - page)
        assert isinstance(memory.base, Area)
        return self._split(self._areas[memory.base] + memory.offset)

    def _split(self, offset: int) -> tuple[int, str]:
        page = 0 if offset + self.near_bytes(_NEAR_SLOTS) < _REACH else offset - offset % _PAGE
        return page, f"{self.bias}+{offset - page}"
