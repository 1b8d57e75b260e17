"""All that is assumed of the processor beyond its instruction set."""

from dataclasses import dataclass

from maskc.core.chip.leakage import LeakageModel
from maskc.core.chip.timing import Timing


@dataclass(frozen=True)
class Chip:
    """The scheduler, `bench` and the lab's recording all read this, and have no figures of their own."""

    timing: Timing
    leakage: LeakageModel
