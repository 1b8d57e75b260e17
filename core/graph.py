"""A kernel as a graph with one node for each use of a gadget. Calls and loops have graphs of their own.

    for i in 0..8 { sum = sum & key[i] ^ mask }

is one `Scope` with the operands `sum`, the stream `(key[0], ..., key[7])` and the captured `mask`. Its body
has three arguments, two uses and one result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import networkx as nx

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.gadget import Gadget
from maskc.core.sharing import Sharing
from maskc.core.support.errors import Location, MaskcError
from maskc.core.task import TaskKind

MOST_INLINED_USES = 2_000_000

Handle: TypeAlias = Any  # a part of the compiler's IR, which everyone else only compares and hands back


@dataclass(eq=False)
class GraphArray:
    """A long buffer, a table of `constants`, or what a loop collects. Only a kernel's own graph has any."""

    type: Scalar
    name: str
    length: int
    is_secret: bool
    constants: Sequence[int] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Slice:
    array: GraphArray
    indices: range


@dataclass(eq=False)
class Public:
    """A public value: computed from others, or by a decoding `Use`, or else given from outside its body."""

    type: Scalar
    constant: int | None = None
    operation: Operation | None = None
    operands: tuple[Value, ...] = field(default=(), repr=False)
    element: Slice | None = None  # of one index, if it is read from an array
    port: int = 0  # which result of the decoding it is

    @classmethod
    def constant_of(cls, type: Scalar, constant: int) -> Public:
        return cls(type, constant, Operation(Kind.CONSTANT, type, constant))

    @classmethod
    def computed(cls, operation: Operation, operands: Sequence[Value]) -> Public:
        known = [o.constant for o in operands if isinstance(o, Public) and o.constant is not None]
        constant = operation.evaluate(*known) if len(known) == len(operands) else None
        return cls(operation.type, constant, operation, tuple(operands))


@dataclass(eq=False)
class Use:
    """One use of a gadget, and the sharing that it gives.

    With no gadget, the sharing is an argument of its body, an element of an array, or a result of a scope.
    """

    type: Scalar
    name: str
    at: Location | None
    gadget: Gadget | None = field(default=None, repr=False)
    operands: tuple[Value, ...] = field(default=(), repr=False)
    op: Handle = field(default=None, repr=False)
    element: Slice | None = None  # of one index
    value: Handle = field(default=None, repr=False)  # of a kernel's argument or of a `Part`
    reason: str = field(default="", repr=False)  # for a refresh

    @property
    def task_kind(self) -> TaskKind | None:
        return self.gadget.task.kind if self.gadget else None

    @property
    def shared_operands(self) -> list[Use]:
        return [operand for operand in self.operands if isinstance(operand, Use)]


@dataclass(eq=False)
class Part(Use):
    """One of the sharings of a gadget that gives several. Its operand is the use of that gadget."""

    port: int = 0


Value: TypeAlias = Use | Public
Stream: TypeAlias = tuple[Value, ...] | Slice  # one value for each turn
UsePair: TypeAlias = tuple[Use, Use]


@dataclass(eq=False)
class Scope:
    """A call, or a loop of `trips` turns. All calls of a function have one `body`.

    There is an operand for each argument of the body, and a result for each of its results. A loop's operands
    are the first values of its carries, its streams, and what it captures. Its results are the last values of
    its carries, and then a stream for each value that it collects.
    """

    name: str  # of the function; empty for a loop
    body: GadgetGraph = field(repr=False)
    operands: tuple[Value | Stream, ...] = field(repr=False)
    results: tuple[Value | Stream, ...] = field(repr=False)
    trips: int | None = None
    carries: int = 0
    streams: int = 0
    at: Location | None = None

    @property
    def turns(self) -> int:
        return 1 if self.trips is None else self.trips


@dataclass(eq=False)
class GadgetGraph:
    """Of a kernel, of a function, or of one turn of a loop. It reads nothing but its arguments."""

    sharing: Sharing
    order: int
    arguments: list[Value | Slice]
    steps: list[Use | Scope]  # arguments first, then in the order they run, which is that of their randoms
    results: list[Value | Slice]
    # The rest is a kernel's alone.
    layout: list[range] | None = None  # the elements that each result fills, if one is an array
    result_sites: list[Handle] = field(default_factory=list)  # where each result can be refreshed
    buffers: dict[str, list[Value | Slice]] = field(default_factory=dict)  # the arguments again, by name
    result_buffers: int = 1  # that its results fill, one after another

    @cached_property
    def uses(self) -> list[Use]:
        return [step for step in self.steps if isinstance(step, Use)]

    @property
    def scalar_arguments(self) -> list[Value]:
        return [argument for argument in self.arguments if not isinstance(argument, Slice)]

    @property
    def scalar_results(self) -> list[Value]:
        return [result for result in self.results if not isinstance(result, Slice)]

    @property
    def secret_results(self) -> list[int]:
        """Their positions."""
        return [
            index
            for index, result in enumerate(self.results)
            if (result.array.is_secret if isinstance(result, Slice) else isinstance(result, Use))
        ]

    @cached_property
    def scopes(self) -> list[Scope]:
        return [step for step in self.steps if isinstance(step, Scope)]

    @cached_property
    def digraph(self) -> nx.MultiDiGraph[Use]:
        """An edge leads from each sharing to each gadget that reads it."""
        graph: nx.MultiDiGraph[Use] = nx.MultiDiGraph()
        graph.add_nodes_from(self.uses)
        graph.add_edges_from((operand, use) for use in self.uses for operand in use.shared_operands)
        return graph

    @cached_property
    def readers(self) -> Counter[Value | Slice]:
        """How often each value is read: by gadgets, by scopes or as a result."""
        counts = Counter[Value | Slice](operand for use in self.uses for operand in use.operands)
        for scope in self.scopes:
            captured = len(scope.operands) if scope.trips is None else scope.carries + scope.streams
            counts.update(listed(scope.operands[:captured]))
            for value in listed(scope.operands[captured:]):
                counts[value] += scope.turns
        counts.update(self.results)
        return counts

    @cached_property
    def size(self) -> int:
        """The uses that it has once all is inlined."""
        arrays = sum(len(each.indices) for each in self.arguments if isinstance(each, Slice))
        inner = sum(scope.turns * max(scope.body.size, 1) for scope in self.scopes)
        return arrays + inner + sum(bool(use.operands or use.gadget) for use in self.uses)

    @cached_property
    def flat(self) -> GadgetGraph:
        """With no scope and no array."""
        return inlined(self, lambda scope: False)

    def bodies(self) -> Counter[GadgetGraph]:
        """This graph and all within it, each after those that it runs, with how often one call runs it."""
        order: dict[GadgetGraph, None] = {}

        def visit(body: GadgetGraph) -> None:
            for scope in body.scopes:
                if scope.body not in order:
                    visit(scope.body)
            order[body] = None

        visit(self)
        counts = Counter({body: int(body is self) for body in order})
        for body in reversed(order):
            for scope in body.scopes:
                counts[scope.body] += counts[body] * scope.turns
        return counts

    def runs(self) -> Counter[Use]:
        """The uses of all bodies, in the order that they first run, with how often one call runs each."""
        unvisited, counts = dict(self.bodies()), Counter[Use]()

        def visit(body: GadgetGraph) -> None:
            times = unvisited.pop(body)
            for step in body.steps:
                if isinstance(step, Use):
                    counts[step] = times
                elif step.body in unvisited:
                    visit(step.body)

        visit(self)
        return counts


def listed(entries: Sequence[Value | Stream]) -> Iterator[Value | Slice]:
    """The operands or results of a scope, with each stream that is a tuple spelled out."""
    for entry in entries:
        yield from entry if isinstance(entry, tuple) else (entry,)


def element_of(array: GraphArray, index: int, at: Location | None) -> Value:
    where = Slice(array, range(index, index + 1))
    if array.is_secret:
        return Use(array.type, f"{array.name}[{index}]", at, element=where)
    return Public(array.type, None if array.constants is None else array.constants[index], element=where)


def inlined(graph: GadgetGraph, keeps: Callable[[Scope], bool]) -> GadgetGraph:
    """With each scope that is not kept replaced by its steps. If none is kept, no array is either."""
    return inlined_with_pairs(graph, keeps, ())[0]


def inlined_with_pairs(
    graph: GadgetGraph, keeps: Callable[[Scope], bool], pairs: Sequence[UsePair]
) -> tuple[GadgetGraph, list[UsePair]]:
    """Also gives each copy of each of `pairs`, whose two uses lie in one body."""
    has_arrays = any(isinstance(argument, Slice) for argument in graph.arguments)
    if not graph.scopes and not has_arrays:
        return graph, list(pairs)
    inliner = _Inliner(graph, keeps, pairs)
    return inliner.kernel(), inliner.pairs


def pairs_by_body(graph: GadgetGraph, pairs: Sequence[UsePair]) -> dict[GadgetGraph, list[UsePair]]:
    homes: dict[Value | Slice, GadgetGraph] = {}
    for body in graph.bodies() if pairs else ():
        homes.update(dict.fromkeys(body.uses, body))
        homes.update((result, body) for scope in body.scopes for result in listed(scope.results))
    grouped: dict[GadgetGraph, list[UsePair]] = {}
    for left, right in pairs:
        if homes[left] is not homes[right]:
            raise ValueError("the two uses of a pair must lie in one body")
        grouped.setdefault(homes[left], []).append((left, right))
    return grouped


class _Inliner:
    def __init__(self, graph: GadgetGraph, keeps: Callable[[Scope], bool], pairs: Sequence[UsePair]) -> None:
        self._graph, self._keeps, self._given = graph, keeps, pairs_by_body(graph, pairs)
        self.pairs: list[UsePair] = []
        self._bodies: dict[GadgetGraph, GadgetGraph] = {}
        self._sizes: dict[GadgetGraph, int] = {}
        self._has_kept = any(keeps(scope) for body in graph.bodies() for scope in body.scopes)
        self._listed: dict[GraphArray, Sequence[Value]] = {}  # the arrays that are gone
        self._elements: dict[tuple[GraphArray, int], Value] = {}  # what has been read of the others
        self._steps: list[Use | Scope] = []

    def kernel(self) -> GadgetGraph:
        graph = self._graph
        if (size := self._size(graph) if self._has_kept else graph.size) > MOST_INLINED_USES:
            raise MaskcError(
                f"this check needs the function unrolled, which gives {size:,} gadgets; "
                f"the most that it takes is {MOST_INLINED_USES:,}"
            )
        copies = {argument: self._argument(argument) for argument in graph.arguments}
        results = self._run(graph, [each[0] for each in copies.values()])
        layout = graph.layout or [range(index, index + 1) for index in range(len(results))]
        sites = graph.result_sites or [None] * len(results)
        placed: list[tuple[range, Value | Slice, Handle]] = []
        for result, where, site in zip(results, layout, sites, strict=True):
            if isinstance(result, Slice) and not self._stays(result.array):
                values = zip(where, result.indices, strict=True)
                placed += [(range(to, to + 1), self._element(result.array, i), site) for to, i in values]
            else:
                placed.append((where, result, site))
        placed.sort(key=lambda entry: entry[0].start)
        has_arrays = any(isinstance(result, Slice) for _, result, _ in placed)
        return replace(
            graph,
            arguments=[value for values in copies.values() for value in values],
            steps=self._steps,
            results=[result for _, result, _ in placed],
            layout=[where for where, _, _ in placed] if has_arrays else None,
            result_sites=[site for _, _, site in placed],
            buffers={
                name: [value for argument in arguments for value in copies[argument]]
                for name, arguments in graph.buffers.items()
            },
        )

    def _size(self, body: GadgetGraph) -> int:
        if body not in self._sizes:
            inner = (
                self._size(scope.body) * (1 if self._keeps(scope) else scope.turns) for scope in body.scopes
            )
            self._sizes[body] = 1 + sum(bool(use.gadget) for use in body.uses) + sum(inner)
        return self._sizes[body]

    def _stays(self, array: GraphArray) -> bool:
        return self._has_kept and array not in self._listed

    def _argument(self, argument: Value | Slice) -> Sequence[Value | Slice]:
        if not isinstance(argument, Slice):
            copies = [replace(argument)]
        elif self._has_kept:
            return [argument]
        else:
            array, at = argument.array, next((step.at for step in self._graph.steps), None)
            copies = [replace(element_of(array, index, at), element=None) for index in argument.indices]
            self._listed[array] = copies
        self._steps += [copy for copy in copies if isinstance(copy, Use)]
        return copies

    def _element(self, array: GraphArray, index: int, at: Location | None = None) -> Value:
        if array in self._listed:
            return self._listed[array][index]
        if array.constants is not None:
            return Public.constant_of(array.type, array.constants[index])
        if (array, index) not in self._elements:
            value = self._elements[array, index] = element_of(array, index, at)
            if isinstance(value, Use):
                self._steps.append(value)
        return self._elements[array, index]

    def _body(self, body: GadgetGraph) -> GadgetGraph:
        """Of a scope that is kept."""
        if body not in self._bodies:
            outer, self._steps = self._steps, []
            arguments = [self._argument(argument)[0] for argument in body.arguments]
            results = self._run(body, arguments)
            self._bodies[body] = replace(body, arguments=arguments, steps=self._steps, results=results)
            self._steps = outer
        return self._bodies[body]

    def _run(self, body: GadgetGraph, arguments: Sequence[Value | Slice]) -> list[Value | Slice]:
        copies: dict[Any, Any] = dict(zip(body.arguments, arguments, strict=True))

        def read(entry: Any) -> Any:
            if isinstance(entry, tuple):
                return tuple(map(read, entry))
            if isinstance(entry, Slice):
                return entry
            return copies[entry] if entry in copies else self._public(entry, copies)

        for step in body.steps:
            if isinstance(step, Scope):
                operands = [read(operand) for operand in step.operands]
                results = self._keep(step, operands) if self._keeps(step) else self._unroll(step, operands)
                for old, new in zip(step.results, results, strict=True):
                    if not isinstance(old, Slice):
                        copies.update(zip(listed([old]), listed([new]), strict=True))
                    elif isinstance(new, tuple):
                        self._listed[old.array] = new
            elif step.element:
                copies[step] = self._element(step.element.array, step.element.indices[0], step.at)
            elif step not in copies:
                copy = copies[step] = object.__new__(type(step))  # several times as fast as `replace`
                vars(copy).update(vars(step), operands=tuple(map(read, step.operands)))
                self._steps.append(copy)
        self.pairs += [(copies[left], copies[right]) for left, right in self._given.get(body, ())]
        return [read(result) for result in body.results]

    def _public(self, value: Public, copies: dict[Any, Any]) -> Any:
        """Public values are no steps, so each is copied when it is first read."""
        pending = [value]
        while pending:
            top = pending[-1]
            if missing := [o for o in top.operands if isinstance(o, Public) and o not in copies]:
                pending += missing
                continue
            pending.pop()
            operands = [copies.get(operand, operand) for operand in top.operands]
            if top in copies:
                continue
            if top.element:
                copies[top] = self._element(top.element.array, top.element.indices[0])
            elif top.operation:
                copies[top] = Public.computed(top.operation, operands)
            else:
                copies[top] = replace(top, operands=tuple(operands))
        return copies[value]

    def _keep(self, scope: Scope, operands: list[Value | Stream]) -> Sequence[Value | Stream]:
        def renewed(result: Value | Stream) -> Value | Stream:
            if isinstance(result, tuple):
                return tuple(replace(value) for value in result)
            return result if isinstance(result, Slice) else replace(result)

        streams = tuple(
            self._spelled(each) if isinstance(each, Slice) and not self._stays(each.array) else each
            for each in operands
        )
        results = tuple(map(renewed, scope.results))
        body = self._body(scope.body)
        self._steps.append(replace(scope, body=body, operands=streams, results=results))
        return results

    def _spelled(self, stream: Slice, at: Location | None = None) -> tuple[Value, ...]:
        return tuple(self._element(stream.array, index, at) for index in stream.indices)

    def _unroll(self, scope: Scope, operands: list[Any]) -> Sequence[Any]:
        if scope.trips is None:
            return self._run(scope.body, operands)
        split = scope.carries + scope.streams
        carried, captured, turns = operands[: scope.carries], operands[split:], []
        streams = [
            self._spelled(stream, scope.at) if isinstance(stream, Slice) else stream
            for stream in operands[scope.carries : split]
        ]
        for turn in range(scope.trips):
            yielded = self._run(scope.body, [*carried, *(stream[turn] for stream in streams), *captured])
            carried = yielded[: scope.carries]
            turns.append(yielded[scope.carries :])
        return [*carried, *zip(*turns, strict=True)]
