"""Keeps a long loop as a loop: evaluates one turn, with an index that stands for its values in all turns.

A turn is `period` iterations. Where the turns prove to differ, the attempt restarts with a longer period or
with fewer turns. What cannot be kept is left to be unrolled, which also finds the true place of any error.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass

from maskc.compiler.frontend.budget import TURN, Budget
from maskc.compiler.frontend.carries import revise
from maskc.compiler.frontend.closing import Closing, structure_of
from maskc.compiler.frontend.look_up_turns import turns_for_look_ups
from maskc.compiler.frontend.memory import Assumption, TurnMemory
from maskc.compiler.frontend.trace import (
    Item,
    LoopBody,
    LoopScope,
    Node,
    Recorder,
)
from maskc.compiler.frontend.values import Element, assemble, elements_of
from maskc.compiler.frontend.variables import Binding, Scope
from maskc.compiler.frontend.varying import LONGEST_PERIOD, Integer, Restart, Turns, Unlike
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

# A loop is worth keeping if unrolling it would take many steps. Unrolled it makes slightly better code.
_MANY_STEPS = 100_000
_MANY_STEPS_IN_ATTEMPT = 10_000  # a loop inside a kept one is evaluated in each pass
_MANY_ITERATIONS = 64  # from here on, fewer steps are enough:
_MANY_STEPS_BY_ITERATIONS = 1 << 20  # 16,384 for 64 iterations, 4,096 for 256
_MOST_PASSES = 24
_FEW_TURNS = 16

_Assumed = dict[str, dict[Integer, Assumption]]  # by variable


@dataclass(frozen=True)
class Iteration:
    """`run` takes the index, and stand-ins for the `assigned` variables. True means it met a `return`."""

    name: str
    at: Location
    assigned: Scope
    run: Callable[[Integer, Scope], bool]


@dataclass(frozen=True)
class Outcome:
    """The first `iterations` were kept, or else should be unrolled before the next attempt."""

    is_kept: bool
    iterations: int


@dataclass(frozen=True)
class _Kept:
    body: LoopBody
    operands: list[Node]
    changes: dict[str, Callable[[list[Node]], dict[int, Element]]]  # by variable, from the results
    run_steps: int  # of a turn


class Keeper:
    def __init__(self, recorder: Recorder, budget: Budget) -> None:
        self._recorder, self._budget = recorder, budget
        self._bodies: dict[Hashable, LoopBody] = {}  # one for all that are alike, so that outer loops roll
        self.depth = 0  # of attempts under way

    @property
    def has_routines(self) -> bool:
        return bool(self._bodies)

    def is_worthwhile(self, iterations: int, steps_each: int) -> bool:
        steps = iterations * steps_each
        if iterations >= _MANY_ITERATIONS and steps * iterations >= _MANY_STEPS_BY_ITERATIONS:
            return True
        return iterations > 1 and steps >= (_MANY_STEPS_IN_ATTEMPT if self.depth else _MANY_STEPS)

    def attempt(self, loop: Iteration, start: int, stop: int, steps_each: int) -> Outcome | None:
        """Records what it keeps, and updates the variables. None if no later attempt would do better."""
        assigned = loop.assigned
        if not all(each.assignable and not isinstance(each.value, bool) for each in assigned.values()):
            return None
        period, count = 1, stop - start
        while True:
            first = range(start, start + period)
            try:
                if count > _FEW_TURNS**2 and not all(each.view().type.scalar for each in assigned.values()):
                    with suppress(Restart):  # a wrong guess at an `int` is costly to follow through all turns
                        self._settle(loop, first, _FEW_TURNS)
                kept = self._settle(loop, first, count)
            except (Restart, Unlike) as setback:
                if setback.turns.depth < self.depth:
                    raise  # it is about a loop around this one
                if isinstance(setback, Unlike) or period * setback.period > LONGEST_PERIOD:
                    return None
                if setback.period > 1:
                    period, count = period * setback.period, count // setback.period
                else:
                    count = setback.count
                if count < 2 or not self.is_worthwhile(period * count, steps_each):
                    return Outcome(False, max(1, period * count))
            except SourceError:
                return None
            else:
                self._record(loop, kept)
                return Outcome(True, period * count)

    def _settle(self, loop: Iteration, first: range, count: int) -> _Kept:
        """Evaluates a turn, whose iterations are `first` the first time, until its assumptions hold."""
        assumed: _Assumed = defaultdict(dict)
        self.depth += 1
        try:
            for passes in range(1, _MOST_PASSES):
                turns = Turns(count, self.depth - 1, loop.at, self._recorder, self._budget)
                with self._budget.trial():
                    memories = {
                        name: TurnMemory(turns, view.type, view.reader(), assumed[name])
                        for name, view in ((name, each.view()) for name, each in loop.assigned.items())
                    }
                    if kept := self._pass(loop, first, turns, memories, passes):
                        return kept
            raise Unlike(turns)
        finally:
            self.depth -= 1

    def _pass(
        self, loop: Iteration, first: range, turns: Turns, memories: dict[str, TurnMemory], passes: int
    ) -> _Kept | None:
        variables = {name: Binding(0, memory=memory) for name, memory in memories.items()}
        before, record = self._budget.run_steps, LoopScope(loop.at, [[] for _ in first])
        for index, iteration in zip(first, record.iterations, strict=True):
            self._budget.spend(TURN, loop.at)
            with self._recorder.into(iteration):
                if loop.run(turns.sequence([index], len(first)), variables):
                    raise Restart(turns)
        run_steps = self._budget.run_steps - before
        resolved = {name: memory.resolve() for name, memory in memories.items()}
        if sum(revise(memories[name], flows, passes) for name, (flows, _) in resolved.items()):
            return None
        items: list[Item] = [record] if len(first) > 1 else record.iterations[0]
        closing = Closing(turns, items)
        for name, (flows, _) in resolved.items():
            closing.carry(memories[name], flows)
        if (period := turns_for_look_ups(items, closing.carried)) > 1:
            raise Restart(turns, period=period)
        changes = {name: closing.leave(memories[name], last) for name, (_, last) in resolved.items()}
        body, operands = closing.finish(loop.name)
        if body.outputs and all(operand.constant is not None for operand in operands):
            raise Unlike(turns)  # unrolled, its results are constants
        return _Kept(body, operands, changes, run_steps)

    def _record(self, loop: Iteration, kept: _Kept) -> None:
        if kept.body.trips > limits.LOOP_TURNS:
            raise SourceError(loop.at, f"this loop is past the limit of {limits.LOOP_TURNS:,} turns")
        self._budget.save(kept.run_steps * kept.body.trips, loop.at)
        body = self._bodies.setdefault(structure_of(kept.body), kept.body)
        results = self._recorder.repeat(body, kept.operands, loop.at) if body.outputs else []
        self._budget.spend_once((len(kept.operands) + len(results)) // 2, loop.at)
        for name, variable in loop.assigned.items():
            changes = kept.changes[name](results)
            if variable.memory:
                for position, element in changes.items():
                    variable.memory.write(position, element)
            elif changes:
                elements = list(elements_of(variable.value))
                self._budget.spend_once(len(elements) // 64 + len(changes) // 4, loop.at)
                for position, element in changes.items():
                    elements[position] = element
                variable.value, variable.private = assemble(variable.view().type, elements), False
