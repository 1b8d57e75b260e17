"""What both searches minimise: the part of a chip's timing that straight-line code can meet, or its size."""

from array import array
from typing import NamedTuple

from maskc.core.chip.timing import Timing

_CYCLE = 96  # in the allocator's units, as in machine.h


class Costs(NamedTuple):
    """The struct of effect.h, with which every problem ends."""

    alu: int
    load: int
    store: int
    load_overlap: int = 0
    store_overlap: int = 0
    address_stall: int = 0
    wide: int = 1  # enough to break a tie

    def packed(self) -> bytes:
        return array("i", self).tobytes()


HALFWORDS = Costs(1, 1, 1, wide=_CYCLE)


def cycles_of(timing: Timing) -> Costs:
    overlaps = timing.load_overlap, timing.store_overlap
    return Costs(timing.alu, timing.load, timing.store, *overlaps, timing.address_stall)
