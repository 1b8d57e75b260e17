"""Where everything lies in a kernel's stack frame.

From the stack pointer up: the sink, the near spill slots, the workspace, the words of control, the plan's
areas, and any further spill slots. How many slots there are is known only once all code is scheduled,
so whether one instruction reaches a place is judged as if all near slots were taken.
"""

import copy
from collections.abc import Hashable

from maskc.backends.armv7m.instructions import Memory, PointerSlot, SpillSlot
from maskc.backends.plan.steps import Area, Plan, Pointer, Straight

SINK = "[sp]"  # only ever holds public values; clearing loads and stores use it
SOURCE = "source"  # the control word that points at the caller's source of randomness

_NEAR_SLOTS = 254
_REACH = 0x1000  # of a load's or a store's offset
_PAGE = 0x800


class Frame:
    def __init__(self, plan: Plan, workspace_words: int) -> None:
        self.slots, self.workspace_words = 0, workspace_words
        keys = [
            SOURCE,
            *plan.pointers,
            *(step for step in plan.run_counts() if not isinstance(step, Straight)),
        ]
        self._control: dict[Hashable, int] = {key: 4 * i for i, key in enumerate(keys, workspace_words)}
        start = 4 * (workspace_words + len(keys))
        self._areas = plan.offsets(start)
        self._end = start + plan.area_bytes

    def with_slots(self, count: int) -> "Frame":
        other = copy.copy(self)
        other.slots = count
        return other

    @property
    def workspace(self) -> int:
        """Its distance from the stack pointer."""
        return 4 + 4 * min(self.slots, _NEAR_SLOTS)

    @property
    def size(self) -> int:
        return 4 + 4 * self.slots + self._end

    def control(self, key: Hashable) -> tuple[int, int]:
        """The word of a pointer, of a routine's return address or of a loop's count, as `locate` gives it."""
        return self._split(self._control[key])

    def locate(self, memory: Memory) -> tuple[int, int]:
        """An offset in two parts: a page, which is 0 if one instruction reaches, and the rest."""
        if isinstance(memory, PointerSlot):
            return self.control(memory.pointer)
        if isinstance(memory, SpillSlot):
            if memory.number < _NEAR_SLOTS:
                return 0, 4 + 4 * memory.number
            return self._split(self._end + 4 * (memory.number - _NEAR_SLOTS))
        if isinstance(memory.base, Pointer):
            page = 0 if -0x100 < memory.offset < _REACH else memory.offset - memory.offset % _REACH
            return page, memory.offset - page
        assert isinstance(memory.base, Area)
        return self._split(self._areas[memory.base] + memory.offset)

    def offset(self, memory: Memory) -> int:
        """From the stack pointer, of something in the frame."""
        return sum(self.locate(memory))

    def _split(self, offset: int) -> tuple[int, int]:
        page = 0 if offset + 4 + 4 * _NEAR_SLOTS < _REACH else offset - offset % _PAGE
        return page, self.workspace + offset - page
