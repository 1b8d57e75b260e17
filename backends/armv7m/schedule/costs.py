"""The part of a chip's timing that straight-line code can meet, as both searches read it."""

from array import array

from maskc.core.chip.timing import Timing


def packed_costs(timing: Timing) -> bytes:
    """The struct `Costs` of effect.h, with which every problem ends."""
    overlaps = timing.load_overlap, timing.store_overlap
    return array("i", [timing.alu, timing.load, timing.store, *overlaps, timing.address_stall]).tobytes()
