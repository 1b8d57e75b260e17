"""Where everything lies in a kernel's stack frame.

From the stack pointer up: the sink, the near spill slots, the workspace, the words of control, the plan's
areas, and any further spill slots. How many slots there are is known only once all code is scheduled,
so whether one instruction reaches a place is judged as if all near slots were taken.

Kernels with routines in common have as many near slots as one another, and then the words of those routines.
"""

import copy
from collections.abc import Hashable, Mapping

from maskc.backends.armv7m.instructions import Memory, PointerSlot, SpillSlot
from maskc.backends.plan.common import FrameLayout, common_routines, common_storage, lay_out
from maskc.backends.plan.steps import Area, Plan, Pointer, Straight

SINK = "[sp]"  # only ever holds public values; clearing loads and stores use it
SOURCE = "source"  # the control word that points at the caller's source of randomness
EXIT = "exit"  # the control word with the address of the kernel's exit, if it calls a common routine

_NEAR_SLOTS = 254
_REACH = 0x1000  # of a load's or a store's offset
_PAGE = 0x800


def frames_of(family: Mapping[str, Plan], workspace_words: Mapping[str, int]) -> dict[str, "Frame"]:
    """With no spill slots yet."""
    common, sizes = common_storage(family), {}
    if has_common := bool(common_routines(family)):
        common |= {SOURCE: set(family), EXIT: set(family)}
    for symbol, plan in family.items():
        bodies = (step for step in plan.run_counts() if not isinstance(step, Straight))
        control = dict.fromkeys([SOURCE, *[EXIT] * has_common, *plan.pointers, *bodies], 4)
        sizes[symbol] = control | {area: 4 * words for area, words in plan.areas.items()}
    layouts = lay_out(sizes, common, {symbol: 4 * words for symbol, words in workspace_words.items()})
    far_slots = max(layout.end for layout in layouts.values())
    for symbol, plan in family.items():
        layouts[symbol].offsets[plan.workspace] = 0
    return {symbol: Frame(layouts[symbol], workspace_words[symbol], far_slots) for symbol in family}


class Frame:
    def __init__(self, layout: FrameLayout, workspace_words: int, far_slots: int) -> None:
        """`layout` and `far_slots` count from the workspace."""
        self._layout, self.workspace_words, self._far_slots = layout, workspace_words, far_slots
        self.slots = 0

    def with_slots(self, count: int, most: int = 0) -> "Frame":
        """`most` is the count of the kernel in its family that needs the most."""
        other = copy.copy(self)
        other.slots = max(count, min(most, _NEAR_SLOTS))
        return other

    @property
    def workspace(self) -> int:
        """Its distance from the stack pointer."""
        return 4 + 4 * min(self.slots, _NEAR_SLOTS)

    @property
    def size(self) -> int:
        far = self.slots - _NEAR_SLOTS
        return self.workspace + (self._far_slots + 4 * far if far > 0 else self._layout.end)

    def control(self, key: Hashable) -> tuple[int, int]:
        """The word of a pointer, of a routine's return address or of a loop's count, as `locate` gives it."""
        return self._split(self._layout.offsets[key])

    def locate(self, memory: Memory) -> tuple[int, int]:
        """An offset in two parts: a page, which is 0 if one instruction reaches, and the rest."""
        if isinstance(memory, PointerSlot):
            return self.control(memory.pointer)
        if isinstance(memory, SpillSlot):
            if memory.number < _NEAR_SLOTS:
                return 0, 4 + 4 * memory.number
            return self._split(self._far_slots + 4 * (memory.number - _NEAR_SLOTS))
        if isinstance(memory.base, Pointer):
            page = 0 if -0x100 < memory.offset < _REACH else memory.offset - memory.offset % _REACH
            return page, memory.offset - page
        assert isinstance(memory.base, Area)
        return self._split(self._layout.offsets[memory.base] + memory.offset)

    def offset(self, memory: Memory) -> int:
        """From the stack pointer, of something in the frame."""
        return sum(self.locate(memory))

    def _split(self, offset: int) -> tuple[int, int]:
        page = 0 if offset + 4 + 4 * _NEAR_SLOTS < _REACH else offset - offset % _PAGE
        return page, self.workspace + offset - page
