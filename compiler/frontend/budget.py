"""Counts the work and the depth of an unrolling, so that a program past a limit is refused promptly.

A step is about the time it takes to evaluate one name or number. Whatever takes longer is charged more.
"""

from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

TURN = 2  # steps for a turn of a loop, its body aside
CALL = 8  # the same for a call
_COPIES_IN_A_STEP = 64


class Budget:
    def __init__(self) -> None:
        self._steps_left = limits.UNROLLED_STEPS
        self._incidental = 0
        self.depth_left = limits.NESTING

    @property
    def sure_steps(self) -> int:
        """What has been spent that the same code, on the same shapes, would spend for any values."""
        return limits.UNROLLED_STEPS - self._steps_left - self._incidental

    def spend(self, steps: int, at: Location, incidental: int = 0) -> None:
        """`incidental` of them depend on values: a shift by zero, say, would cost nothing."""
        self._steps_left -= steps
        self._incidental += incidental
        if self._steps_left < 0:
            raise _overrun(at)

    def allows(self, steps: int) -> bool:
        return steps <= self._steps_left

    def require(self, steps: int, at: Location) -> None:
        if steps > self._steps_left:
            raise _overrun(at)

    def copy(self, elements: int, at: Location) -> None:
        if elements >= _COPIES_IN_A_STEP:
            self.spend(elements // _COPIES_IN_A_STEP, at)

    def descend(self, at: Location) -> None:
        """Enters an expression, a statement or a call, which is a step."""
        self._steps_left -= 1
        self.depth_left -= 1
        if self._steps_left < 0:
            raise _overrun(at)
        if self.depth_left < 0:
            raise SourceError(
                at, f"expressions, blocks and calls nest deeper than the limit of {limits.NESTING}"
            )

    def ascend(self) -> None:
        self.depth_left += 1


def _overrun(at: Location) -> SourceError:
    return SourceError(at, f"unrolled, this program is past the limit of {limits.UNROLLED_STEPS:,} steps")
