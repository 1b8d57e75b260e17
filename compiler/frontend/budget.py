"""Counts the work and the depth of an unrolling, so that a program past a limit is refused promptly.

A step is about the time it takes to evaluate one name or number. Whatever takes longer is charged more.
One limit is on the steps that are taken. Another adds those that routines save, and so bounds what runs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

TURN = 2  # steps for a turn of a loop, its body aside
CALL = 8  # the same for a call
_COPIES_IN_A_STEP = 64


class Budget:
    def __init__(self, steps: int | None = None) -> None:
        self.renew(steps)

    def renew(self, steps: int | None = None) -> None:
        """For another piece of work."""
        self._steps_left = steps or limits.UNROLLED_STEPS
        self._other_steps_left = limits.UNROLLED_STEPS  # those for trials, or during one the export's own
        self._in_trial = False
        self._incidental = 0
        self._saved = 0
        self.depth_left = limits.NESTING
        self.least_depth_left = limits.NESTING

    @property
    def steps(self) -> int:
        """All that were taken, in trials too."""
        return 2 * limits.UNROLLED_STEPS - self._steps_left - self._other_steps_left

    @property
    def run_steps(self) -> int:
        """What would have been taken with everything unrolled."""
        return self.steps + self._saved

    @property
    def sure_steps(self) -> int:
        """What has been spent that the same code, on the same shapes, would spend for any values."""
        return self.steps - self._incidental

    def spend(self, steps: int, at: Location, incidental: int = 0) -> None:
        """`incidental` of them depend on values: a shift by zero, say, would cost nothing."""
        self._steps_left -= steps
        self._incidental += incidental
        if self._steps_left < 0:
            raise _overrun(at)

    def spend_once(self, steps: int, at: Location) -> None:
        """For work on all the turns of a loop at once, which an unrolling would not do."""
        self.spend(steps, at, incidental=steps)
        self._saved -= steps

    def doubt(self, sure_steps: int) -> None:
        """What was spent since there were `sure_steps` may not be needed another time."""
        self._incidental = self.steps - sure_steps

    def save(self, steps: int, at: Location) -> None:
        """Counts steps that a routine stands for."""
        self._saved += steps
        self.require_run(0, at)

    def allows(self, steps: int) -> bool:
        return steps <= self._steps_left

    def require(self, steps: int, at: Location) -> None:
        if steps > self._steps_left:
            raise _overrun(at)

    def require_run(self, steps: int, at: Location) -> None:
        if self.run_steps + steps > limits.RUN_STEPS:
            raise SourceError(
                at, f"one call of this export runs past the limit of {limits.RUN_STEPS:,} steps"
            )

    @contextmanager
    def trial(self) -> Iterator[None]:
        """For work that may be thrown away. It has steps of its own, and may end in an exception."""
        was_in_trial, depth_left = self._in_trial, self.depth_left
        run_steps, sure_steps = self.run_steps, self.sure_steps
        self._switch(in_trial=True)
        try:
            yield
        finally:
            self._switch(was_in_trial)
            self.depth_left, self._saved = depth_left, run_steps - self.steps
            self.doubt(sure_steps)

    def _switch(self, in_trial: bool) -> None:
        if in_trial != self._in_trial:
            self._steps_left, self._other_steps_left = self._other_steps_left, self._steps_left
            self._in_trial = in_trial

    def copy(self, elements: int, at: Location) -> None:
        if elements >= _COPIES_IN_A_STEP:
            self.spend(elements // _COPIES_IN_A_STEP, at)

    def descend(self, at: Location) -> None:
        """Enters an expression, a statement or a call, which is a step."""
        self._steps_left -= 1
        self.depth_left -= 1
        if self._steps_left < 0:
            raise _overrun(at)
        if self.depth_left < self.least_depth_left:
            if self.depth_left < 0:
                raise SourceError(
                    at, f"expressions, blocks and calls nest deeper than the limit of {limits.NESTING}"
                )
            self.least_depth_left = self.depth_left

    def ascend(self) -> None:
        self.depth_left += 1


def _overrun(at: Location) -> SourceError:
    return SourceError(at, f"unrolled, this program is past the limit of {limits.UNROLLED_STEPS:,} steps")
