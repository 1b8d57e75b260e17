"""Bounds on work. They are in steps, not in seconds, so that the same input gives the same verdict."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_Problem = TypeVar("_Problem", bound=Hashable)
_Answer = TypeVar("_Answer")

_MOST_SOLVED = 4096
_solved: dict[Hashable, tuple[Any, int]] = {}  # each answer, and the steps that it took


class TooLarge(Exception):
    """The work is past the budget."""


class RuleBudget:
    """A step is about a tenth of a microsecond."""

    def __init__(self, steps: float) -> None:
        self.limit, self.spent = steps, 0
        self._paid: dict[Hashable, Any] = {}

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self.limit:
            raise TooLarge

    def solve(self, solver: Callable[[_Problem, "RuleBudget"], _Answer], problem: _Problem) -> _Answer:
        """The rounds of a cipher pose one problem again and again, and so do proposals for refreshes.

        Each budget pays once for a problem, even if another has solved it, so no verdict depends on that.
        """
        key = solver, problem
        if (answer := self._paid.get(key)) is None:
            if known := _solved.get(key):
                answer = known[0]
                self.spend(known[1])
            else:
                before = self.spent
                answer = solver(problem, self)
                if len(_solved) >= _MOST_SOLVED:
                    _solved.clear()
                _solved[key] = answer, self.spent - before
            self._paid[key] = answer
        return answer
