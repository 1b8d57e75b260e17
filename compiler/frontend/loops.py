"""Runs a `for` statement: unrolls its iterations, but hands long runs of them over to be kept as a loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.budget import TURN, Budget
from maskc.compiler.frontend.forecast import Forecast
from maskc.compiler.frontend.keeping import Iteration, Keeper
from maskc.compiler.frontend.trace import Item, LoopScope, Recorder
from maskc.compiler.frontend.uniformity import Uniformity
from maskc.compiler.frontend.values import Several, Value, assemble, elements_of, type_of
from maskc.compiler.frontend.variables import Binding, Scope
from maskc.compiler.frontend.varying import Integer
from maskc.core.support.errors import Location

Returned = tuple[Value | Several, Location] | None  # what a `return` that was reached gives, and its place

# Attempts in a row that keep nothing. After the first few, twice as many iterations are unrolled after each.
_MOST_SETBACKS = 12
_PATIENT_SETBACKS = 4
_MEASURED = 2  # the iteration that shows what each costs; the first may pay for constants and copies
_LARGEST_SNAPSHOT = 4096  # in elements


@dataclass
class _Progress:
    """Of one run of a loop."""

    loop: syntax.For
    index: int
    stop: int
    scope: Scope
    steps_each: int
    iterations: list[list[Item]] = field(default_factory=list)  # those unrolled since the last that were kept
    setbacks: int = 0


class Loops:
    """Without a `keeper` everything is unrolled."""

    def __init__(
        self,
        declarations: Mapping[str, syntax.Declaration],
        forecast: Forecast,
        recorder: Recorder,
        budget: Budget,
        run_block: Callable[[syntax.Block, Scope], Returned],
        keeper: Keeper | None,
    ) -> None:
        self._forecast, self._uniformity = forecast, Uniformity(declarations)
        self._recorder, self._budget, self._run_block, self._keeper = recorder, budget, run_block, keeper
        self._given_up: set[int] = set()  # the loops not to attempt again, by identity
        self._steps_each: dict[int, int] = {}  # as last measured
        self._names: dict[int, list[str]] = {}  # those that a loop assigns to

    def run(self, loop: syntax.For, start: int, stop: int, outer: Scope) -> Returned:
        budget, returned = self._budget, None
        budget.copy(4 * len(outer), loop.at)
        steps_each = self._steps_each.get(id(loop)) or self._forecast.loop(loop.body, 1, budget.depth_left)
        run = _Progress(loop, start, stop, dict(outer), steps_each)
        keeper = None if id(loop) in self._given_up else self._keeper
        snapshot = _snapshot(self._assigned(run)) if keeper and stop - start > _MEASURED else None
        next_attempt: int | None = start
        is_judged = False
        while run.index < stop and not returned:
            if keeper and snapshot and len(run.iterations) == run.index - start == _MEASURED:
                self._start_over(keeper, run, snapshot)
                snapshot = None
                continue
            is_due = next_attempt is not None and run.index >= next_attempt
            if keeper and is_due and keeper.is_worthwhile(stop - run.index, run.steps_each):
                snapshot, next_attempt = None, self._attempt(keeper, run)
                continue
            steps, sure_steps = budget.steps, budget.sure_steps
            returned = self._iterate(run)
            if len(run.iterations) >= _MEASURED and not returned:
                run.steps_each = self._steps_each[id(loop)] = budget.steps - steps
                if not is_judged and (not keeper or next_attempt is None):
                    is_judged = True
                    self._refuse_if_uniform(loop, (stop - run.index) * (budget.sure_steps - sure_steps))
        self._close(run)
        return returned

    def _assigned(self, run: _Progress) -> Scope:
        """The variables from outside that the loop may change."""
        loop = run.loop
        if id(loop) not in self._names:
            self._names[id(loop)] = [name for name in syntax.assigned_in(loop.body) if name != loop.name]
        return {name: run.scope[name] for name in self._names[id(loop)] if name in run.scope}

    def _iterate(self, run: _Progress) -> Returned:
        self._budget.spend(TURN, run.loop.at)
        run.scope[run.loop.name] = Binding(run.index, assignable=False)
        run.index += 1
        run.iterations.append([])
        outer, self._recorder.items = self._recorder.items, run.iterations[-1]
        returned = self._run_block(run.loop.body, run.scope)
        self._recorder.items = outer
        return returned

    def _close(self, run: _Progress) -> None:
        if any(run.iterations):
            self._recorder.items.append(LoopScope(run.loop.at, run.iterations))
        run.iterations = []

    def _attempt(self, keeper: Keeper, run: _Progress) -> int | None:
        """Gives the index for the next attempt, if there is to be one."""
        loop, kept = run.loop, list[Item]()

        def iterate(index: Integer, variables: Scope) -> bool:
            scope = run.scope | variables | {loop.name: Binding(index, assignable=False)}
            return bool(self._run_block(loop.body, scope))

        iteration = Iteration(loop.name, loop.at, self._assigned(run), iterate)
        with self._recorder.into(kept):
            outcome = keeper.attempt(iteration, run.index, run.stop, run.steps_each)
        if outcome and outcome.is_kept:
            self._close(run)
            self._recorder.items += kept
            run.index, run.setbacks = run.index + outcome.iterations, 0
            return run.index
        run.setbacks += 1
        if outcome and run.setbacks <= _MOST_SETBACKS:
            return run.index + max(outcome.iterations, 1 << max(0, run.setbacks - _PATIENT_SETBACKS))
        if not keeper.depth:  # inside another attempt, that one may be the cause
            self._given_up.add(id(run.loop))
        return None

    def _start_over(self, keeper: Keeper, run: _Progress, snapshot: Scope) -> None:
        """Keeps the loop from its beginning if it can, so that the measured iterations cost no code."""
        again = replace(run, index=run.index - _MEASURED, scope=run.scope | snapshot, iterations=[])
        first = again.index
        if not keeper.is_worthwhile(run.stop - first, run.steps_each):
            return
        if self._attempt(keeper, again) == first + 1:
            self._iterate(again)
            self._attempt(keeper, again)
        if again.index > first + 1:
            run.index, run.iterations = again.index, again.iterations
            for name, variable in snapshot.items():
                run.scope[name].value, run.scope[name].private = variable.value, False

    def _refuse_if_uniform(self, loop: syntax.For, steps: int) -> None:
        if not self._budget.allows(steps) and self._uniformity.is_uniform(loop, self._budget.depth_left):
            self._budget.require(steps, loop.at)


def _snapshot(variables: Scope) -> Scope | None:
    """Copies, if they are cheap."""
    if any(each.memory or len(elements_of(each.value)) > _LARGEST_SNAPSHOT for each in variables.values()):
        return None
    return {
        name: replace(each, value=assemble(type_of(each.value), list(elements_of(each.value))))
        for name, each in variables.items()
    }
