"""Shows that each check with terms gives 0 in a run with no fault, so that opening it tells nothing.

The unmasked values of a graph are numbered: the same operation on the same numbers gets the same number. A
body is numbered once for each way in which its arguments are equal. A sum is 0 if nothing is left of it once
its linear operations are written out, the latest first.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from maskc.core.algebra.linear_maps import Columns, added, chained, identity_map, linear_part
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import outputs_of, replay
from maskc.core.graph import GadgetGraph, Part, Public, Scope, Stream, Use, Value
from maskc.core.netlist import Wire
from maskc.core.task import Task, TaskKind
from maskc.verify.composition.findings import Finding

_Pattern = tuple[int, ...]  # for each of some values, the position of the first that equals it

_specification = lru_cache(1024)(Task.specification)


def doubtful_checks(graph: GadgetGraph) -> list[Finding]:
    if not any(_has_terms(use) for body in graph.bodies() for use in body.uses):
        return []
    kernel = _Kernel()
    kernel.results(graph, tuple(range(len(graph.arguments))))
    return [
        Finding("this check was not shown to give 0, so it may open a secret", use.at)
        for use in kernel.doubts
    ]


def _has_terms(use: Use) -> bool:
    return use.gadget is not None and use.task_kind is TaskKind.CHECK and bool(use.gadget.task.terms)


def _pattern(keys: Iterable[Hashable]) -> _Pattern:
    first: dict[Hashable, int] = {}
    return tuple(first.setdefault(key, position) for position, key in enumerate(keys))


class _Kernel:
    def __init__(self) -> None:
        self.doubts: dict[Use, None] = {}
        self._known: dict[tuple[GadgetGraph, _Pattern], _Pattern] = {}

    def results(self, body: GadgetGraph, arguments: _Pattern) -> _Pattern:
        """Which results are equal, if these arguments are."""
        if (body, arguments) not in self._known:
            self._known[body, arguments] = _Numbering(self, body, arguments).results()
        return self._known[body, arguments]


class _Numbering:
    """Of one body. A value has a name, and each of its lanes a number."""

    def __init__(self, kernel: _Kernel, body: GadgetGraph, arguments: _Pattern) -> None:
        self._kernel, self._body = kernel, body
        self._numbers: dict[Hashable, int] = {}
        self._made: list[tuple[Scalar, Operation | None, Sequence[int]]] = []  # by number
        # Of what comes from outside or from a scope, where nothing is known but which values are equal.
        self._names: dict[Value | Stream, Hashable] = dict(zip(body.arguments, arguments, strict=True))
        self._lanes: dict[Value, Sequence[int]] = {}

    def results(self) -> _Pattern:
        for step in self._body.steps:
            if isinstance(step, Scope):
                self._scope(step)
            elif step.gadget:
                self._gadget(step, step.gadget.task)
        return _pattern(map(self._key, self._body.results))

    def _number(
        self, key: Hashable, type: Scalar, operation: Operation | None, operands: Sequence[int]
    ) -> int:
        if self._numbers.setdefault(key, len(self._made)) == len(self._made):
            self._made.append((type, operation, operands))
        return self._numbers[key]

    def _apply(self, operation: Operation, operands: Sequence[int]) -> int:
        if operation.kind is Kind.CONVERT and self._made[operands[0]][0] == operation.type:
            return operands[0]
        return self._number((operation, *operands), operation.type, operation, operands)

    def _lane(self, value: Value, lane: int = 0) -> int:
        if isinstance(value, Public):
            self._compute(value)
        if isinstance(value, Part) and isinstance(use := value.operands[0], Use) and use.gadget:
            return self._lanes[use][value.port * use.gadget.task.lanes + lane]
        if value in self._lanes:
            return self._lanes[value][lane]
        return self._number((self._names.get(value, value), value.type, lane), value.type, None, ())

    def _compute(self, value: Public) -> None:
        """Public operations are no steps, and a chain of them may be too long to follow by recursion."""
        waiting = [value]
        while waiting:
            top = waiting[-1]
            if top in self._lanes or not (top.operation or top.operands):
                waiting.pop()
            elif top.operation is None:
                self._lanes[top] = [self._lanes[top.operands[0]][top.port]]
            elif unknown := [
                o
                for o in top.operands
                if isinstance(o, Public) and (o.operation or o.operands) and o not in self._lanes
            ]:
                waiting += unknown
            else:
                self._lanes[top] = [self._apply(top.operation, [self._lane(o) for o in top.operands])]

    def _key(self, value: Value | Stream) -> Hashable:
        """The same for two values only if they are equal. Only public ones are ever told to be."""
        if isinstance(value, tuple):
            return "stream", *map(self._key, value)
        return self._lane(value) if isinstance(value, Public) else value

    def _gadget(self, use: Use, task: Task) -> None:
        def make(position: int, wire: Wire, operands: list[int]) -> int:
            assert wire.operation is not None
            return self._apply(wire.operation, operands)

        sides = zip(use.operands, task.operands, strict=True)
        inputs = [self._lane(value, lane) for value, operand in sides for lane in range(operand.lanes or 1)]
        spec = _specification(task)
        self._lanes[use] = outputs_of(spec, replay(spec, inputs, make))
        if _has_terms(use) and not all(map(self._is_zero, self._lanes[use])):
            self._kernel.doubts[use] = None

    def _scope(self, scope: Scope) -> None:
        keys, count = list(map(self._key, scope.operands)), scope.carries
        # A carry changes from turn to turn, so it can only stay equal to another carry.
        carries, rest = _pattern(keys[:count]), keys[count:]
        while True:
            arguments = _pattern([*(("carry", first) for first in carries), *rest])
            results = self._kernel.results(scope.body, arguments)
            if (kept := _pattern(zip(carries, results, strict=False))) == carries:
                break
            carries = kept
        for position, (result, first) in enumerate(zip(scope.results, results, strict=True)):
            for turn, value in enumerate(result if isinstance(result, tuple) else [result]):
                self._names[value] = scope, position < count, first, turn

    def _is_zero(self, number: int) -> bool:
        form = {number: identity_map(self._made[number][0].bits)}
        while form:
            latest = max(form)
            columns, (_, operation, operands) = form.pop(latest), self._made[latest]
            if operation is None:
                return False
            inner = _linear_map(operation, self._made[operands[0]][0].bits if operands else 0)
            if inner is None:
                return False
            for operand in operands:
                image = chained(inner, columns)
                form[operand] = added(form[operand], image) if operand in form else image
                if not any(form[operand]):
                    del form[operand]
        return True


@lru_cache(4096)
def _linear_map(operation: Operation, bits: int) -> Columns | None:
    """That of each operand, if the operation is a sum or a linear map of one value."""
    if operation.kind is Kind.XOR:
        return identity_map(bits)
    if (
        operation.kind.arity == 2
        or not operation.is_affine([True] * operation.kind.arity)
        or operation.evaluate()
    ):
        return None
    return linear_part(operation.evaluate, bits)
