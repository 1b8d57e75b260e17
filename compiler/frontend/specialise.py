"""Evaluates a function once for each kind of arguments, and records its calls as invocations.

Arguments are of one kind if the body cannot tell them apart: they have the same types and compile-time
values, and their elements have the same secrecy and possible bits, and are equal in the same places.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from maskc.compiler.frontend.budget import Budget
from maskc.compiler.frontend.indexing import is_table_row
from maskc.compiler.frontend.trace import CallScope, KeptBody, Node, Recorder, free_values
from maskc.compiler.frontend.values import (
    Several,
    Value,
    as_results,
    assemble,
    elements_of,
    type_of,
    values_of,
)
from maskc.compiler.frontend.varying import Constants, Varying
from maskc.core.support.errors import Location

_LEAST_STEPS = 64  # a body that takes fewer, beside one for each element passed, is evaluated every time


@dataclass(frozen=True)
class _Specialisation:
    routine: KeptBody
    passed: list[int]  # for each input, its place among the arguments' distinct run-time elements
    result: Value | Several  # its nodes are the routine's outputs
    run_steps: int
    depth: int
    callees: frozenset[str]


class Specialiser:
    def __init__(self, recorder: Recorder, budget: Budget) -> None:
        self._recorder, self._budget = recorder, budget
        self._known: dict[Hashable, _Specialisation] = {}
        self._most_steps: dict[str, int] = {}  # by function
        self._callees: set[str] = set()  # of the call being evaluated, at any depth

    @property
    def has_routines(self) -> bool:
        return bool(self._known)

    def call(
        self,
        name: str,
        arguments: list[Value],
        at: Location,
        active: Sequence[str],
        body: Callable[[], Value | Several],
    ) -> Value | Several:
        """`body` evaluates the function. `active` are the calls under way."""
        budget, sure_steps = self._budget, self._budget.sure_steps
        count = sum(len(elements_of(argument)) for argument in arguments)
        known = None
        if self._most_steps.get(name, 0) >= _LEAST_STEPS + count and not _vary(arguments):
            kind, nodes = _kind(name, arguments)
            known = self._known.get(kind)
        # Too deep a call, or a recursive one, is evaluated again to find the place of the error.
        if known and known.depth <= budget.depth_left and known.callees.isdisjoint(active):
            budget.spend(count // 4, at)
            budget.save(known.run_steps, at)
            budget.least_depth_left = min(budget.least_depth_left, budget.depth_left - known.depth)
            self._callees |= known.callees
            result = self._invoke(known, nodes, at)
        else:
            result = self._evaluate(name, arguments, at, body, _LEAST_STEPS + count)
        self._callees.add(name)
        budget.doubt(sure_steps)
        return result

    def _evaluate(
        self,
        name: str,
        arguments: list[Value],
        at: Location,
        body: Callable[[], Value | Several],
        least_steps: int,
    ) -> Value | Several:
        budget, scope = self._budget, CallScope(name, at, [])
        steps, run_steps, least_depth_left = budget.steps, budget.run_steps, budget.least_depth_left
        outer_callees, self._callees = self._callees, set()
        budget.least_depth_left = budget.depth_left
        try:
            with self._recorder.into(scope.items):
                result = body()
        finally:
            depth, callees = budget.depth_left - budget.least_depth_left, frozenset(self._callees)
            budget.least_depth_left = min(budget.least_depth_left, least_depth_left)
            self._callees = outer_callees | callees
        steps, run_steps = budget.steps - steps, budget.run_steps - run_steps
        parts = [
            [each for each in elements_of(value) if isinstance(each, Node)] for value in values_of(result)
        ]
        outputs = list(chain(*parts))
        if steps >= least_steps and not any(map(is_table_row, parts)) and not _vary(arguments):
            kind, nodes = _kind(name, arguments)
            inputs = free_values(scope.items, outputs)
            if all(node in nodes for node in inputs):  # a second index into a table reads the first
                self._most_steps[name] = max(steps, self._most_steps.get(name, 0))
                routine = KeptBody(inputs, scope.items, outputs, name, at)
                passed = [nodes[node] for node in inputs]
                self._known[kind] = _Specialisation(routine, passed, result, run_steps, depth, callees)
                return self._invoke(self._known[kind], nodes, at)
        if scope.items:
            self._recorder.items.append(scope)
        return result

    def _invoke(self, known: _Specialisation, nodes: dict[Node, int], at: Location) -> Value | Several:
        distinct = list(nodes)
        outputs = self._recorder.call(known.routine, [distinct[place] for place in known.passed], at)
        left, results = iter(outputs), []
        for value in values_of(known.result):
            type = type_of(value)
            results.append(assemble(type, [*islice(left, type.count)]) if type.scalar else value)
        return as_results(results)


def _vary(arguments: list[Value]) -> bool:
    """Whether the body may learn which turn of a kept loop it runs in."""
    return any(isinstance(each, Varying | Constants) for value in arguments for each in elements_of(value))


def _kind(name: str, arguments: list[Value]) -> tuple[Hashable, dict[Node, int]]:
    """What the body may depend on, and the distinct run-time elements, numbered."""
    nodes: dict[Node, int] = {}
    parts: list[Hashable] = [name]
    for argument in arguments:
        parts.append(type_of(argument).dimensions)
        parts += (
            (nodes.setdefault(element, len(nodes)), element.secret, element.possible)
            if isinstance(element, Node) and element.constant is None
            else element
            for element in elements_of(argument)
        )
    return tuple(parts), nodes
