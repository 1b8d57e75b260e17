"""The NI and SNI rule of Barthe et al., as probe propagation.

A probe on a gadget asks one share of each of its inputs. An NI gadget passes on what is asked of its
output; an SNI gadget does not. The graph is secure if no probe can ask two shares of one sharing.
Share-wise gadgets ask the same index of all their inputs, so routes through them alone count as one.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from typing import Any, NamedTuple

from maskc.core.graph import GadgetGraph, Part, Slice, Use, UsePair, Value, listed
from maskc.core.netlist import Property
from maskc.core.task import TaskKind
from maskc.verify.composition.budget import RuleBudget
from maskc.verify.composition.findings import Finding, stale_result
from maskc.verify.composition.summaries import BodyState, Walk

# What the summary of many turns may have beyond those of one, before it is widened.
_SPARE = 64

# The sources that a probe on a sharing reaches, each with its route: a number for the last NI gadget on the
# way, or `_DIRECT` if there is none. An argument reached directly stands for its operand's own routes.
_Reach = dict[int, int]
_DIRECT = 0


class GadgetKinds(NamedTuple):
    share_wise: Container[Use]
    strong: Property  # stands for SNI
    joint: Property  # stands for joint SNI


class _Meeting(NamedTuple):
    """Two operands that must reach no common source, or with `asks_one_index` none by different routes."""

    left: _Reach
    right: _Reach
    asks_one_index: bool
    reader: Use
    operands: tuple[int, ...]  # none for a pair that no gadget joins
    origin: int = 0  # its number in the summary of one turn


@dataclass(frozen=True)
class _Summary:
    arguments: int
    sources: Sequence[Use]
    meetings: Sequence[_Meeting]  # with arguments alone: what a body's own sources do is checked within it
    results: Sequence[_Reach | None]


def propagation_findings(
    graph: GadgetGraph, pairs: Sequence[UsePair], budget: RuleBudget, kinds: GadgetKinds
) -> list[Finding]:
    """Of the graph as it is, with a summary for each scope. A pair counts as an SNI gadget's operands."""
    kernel = _Kernel(graph, kinds, budget)
    walk = Walk(graph, pairs, lambda arguments, readers: _ReachState(kernel, arguments))
    walk.run()
    findings = [*kernel.findings.values(), *stale_results(graph, kinds.strong, walk.readers)]
    return [replace(finding, is_doubtful=True) for finding in findings]


class _Kernel:
    """What all frames have in common."""

    def __init__(self, graph: GadgetGraph, kinds: GadgetKinds, budget: RuleBudget) -> None:
        self._order, self._kinds, self.share_wise, self.budget = graph.order, kinds, kinds.share_wise, budget
        self.has_routes = any(
            use not in self.share_wise and self.passes_probes(use)
            for body in graph.bodies()
            for use in body.uses
        )
        self.routes = count(_DIRECT + 1)
        self.findings: dict[Hashable, Finding] = {}

    def passes_probes(self, use: Use) -> bool:
        if _is_strong(use, self._kinds.strong, self._order):
            return False
        return bool(use.gadget.task.lanes) if use.gadget else isinstance(use, Part)

    def takes_related_operands(self, use: Use) -> bool:
        is_layer = use.task_kind is TaskKind.LAYER  # no other claim of one is ever checked
        return use.gadget is not None and not is_layer and use.gadget.has(self._kinds.joint, self._order)

    def report(self, reader: Use, operands: tuple[int, ...], source: Use) -> None:
        origin = (
            f"line {source.at.line}"
            if (source.gadget or source.operands) and source.at
            else f"`{source.name}`"
        )
        what = "two operands here" if operands else "two values that one probe joins here"
        message = f"{what} depend on the sharing from {origin} with no SNI gadget between"
        finding = Finding(message, reader.at, tuple((reader, index) for index in operands))
        self.findings.setdefault((reader, operands), finding)


class _ReachState(BodyState[_Reach, _Summary]):
    def __init__(self, kernel: _Kernel, arguments: Sequence[Value]) -> None:
        self._kernel = kernel
        self._sources = dict(enumerate(arguments))
        self.arguments = [
            {source: _DIRECT} if isinstance(value, Use) else None for source, value in enumerate(arguments)
        ]
        self._meetings: list[_Meeting] = []

    def input(self, use: Use) -> _Reach:
        self._sources[len(self._sources)] = use
        return {len(self._sources) - 1: _DIRECT}

    def _use(self, source: int) -> Use:
        use = self._sources[source]
        assert isinstance(use, Use)
        return use

    def step(self, use: Use, operands: Sequence[_Reach | None], unread: Mapping[Use, int]) -> _Reach:
        kernel = self._kernel
        shared = [(index, reach) for index, reach in enumerate(operands) if reach is not None]
        asks_one_index = use in kernel.share_wise or kernel.takes_related_operands(use)
        if kernel.has_routes or not asks_one_index:
            for (i, left), (j, right) in combinations(shared, 2):
                # A probe in a layer asks one index of all operands, or a share each of one product's.
                are_apart = use.task_kind is TaskKind.LAYER and i // 2 != j // 2
                if kernel.has_routes or not are_apart:
                    self._meet(_Meeting(left, right, asks_one_index or are_apart, use, (i, j)))
        kernel.budget.spend(30)
        if use not in kernel.share_wise and not kernel.passes_probes(use):
            return self.input(use)
        merged: _Reach = {}
        for index, reach in sorted(shared, key=lambda each: -len(each[1])):
            operand = use.operands[index]
            if not merged and isinstance(operand, Use) and unread[operand] == 1:
                merged = reach  # taken over, or a long sum would be copied at every term
            else:
                kernel.budget.spend(len(reach) // 4)
                merged.update(reach)
        if use in kernel.share_wise:
            return merged
        kernel.budget.spend(len(merged) // 4)
        return dict.fromkeys(merged, next(kernel.routes)) | self.input(use)

    def join(self, pair: UsePair, left: _Reach, right: _Reach) -> None:
        self._meet(_Meeting(left, right, False, pair[0], ()))

    def _meet(self, meeting: _Meeting) -> None:
        shorter, longer = sorted((meeting.left, meeting.right), key=len)
        self._kernel.budget.spend(20 + len(shorter))
        for source, route in shorter.items():
            if source in longer and not (meeting.asks_one_index and longer[source] == route):
                self._kernel.report(meeting.reader, meeting.operands, self._use(source))
                return
        if self.arguments and (left := self._outer(meeting.left)) and (right := self._outer(meeting.right)):
            self._meetings.append(meeting._replace(left=left, right=right))

    def _outer(self, reach: _Reach) -> _Reach:
        arguments = len(self.arguments)
        self._kernel.budget.spend(min(arguments, len(reach)))
        if len(reach) > arguments:
            return {source: reach[source] for source in range(arguments) if source in reach}
        return {source: route for source, route in reach.items() if source < arguments}

    def any_of(self, forms: Sequence[_Reach | None]) -> _Reach:
        return self._by_unknown_route(source for reach in forms for source in reach or ())

    def _by_unknown_route(self, sources: Iterable[int]) -> _Reach:
        return dict.fromkeys(sources, next(self._kernel.routes) if self._kernel.has_routes else _DIRECT)

    def own_sources(self, summary: _Summary) -> int:
        return len(summary.sources)

    def apply(self, summary: _Summary, operands: Sequence[_Reach | None]) -> list[_Reach | None]:
        given = [*operands, *map(self.input, summary.sources[len(operands) - summary.arguments :])]
        routes: dict[int, int] = defaultdict(lambda: next(self._kernel.routes))

        def image(reach: _Reach) -> _Reach:
            merged: _Reach = {}
            for source, route in reach.items():
                behind = given[source] or {}
                self._kernel.budget.spend(3 + len(behind) // 4)
                if route != _DIRECT:
                    behind = dict.fromkeys(behind, routes[route])
                # Where folded sources meet, so may their routes, which no check in the body has seen.
                common = merged.keys() & behind.keys() if self._kernel.has_routes else ()
                clashes = [each for each in common if merged[each] != behind[each]]
                merged.update(behind)
                if clashes:
                    merged.update(self._by_unknown_route(clashes))
            return merged

        for meeting in summary.meetings:
            self._meet(meeting._replace(left=image(meeting.left), right=image(meeting.right)))
        return [None if reach is None else image(reach) for reach in summary.results]

    def summarize(self, results: Sequence[_Reach | None], turn: _Summary | None = None) -> _Summary:
        arguments = len(self.arguments)
        ways: dict[int, dict[int, int]] = defaultdict(dict)  # for each own source, by result
        for index, reach in enumerate(results):
            self._kernel.budget.spend(5 * len(reach or ()))
            for source, route in (reach or {}).items():
                if source >= arguments:
                    ways[source][index] = route
        # Of sources that the same results reach in the same way, one can stand for all.
        kinds = {_pattern(way): source for source, way in reversed(ways.items())}
        kept = {source: ways[source] for source in sorted(kinds.values())}
        if turn and kept and len(kept) > 2 * len(turn.sources) + _SPARE:
            indices = sorted({index for way in kept.values() for index in way})
            kept = {min(kept): {index: self._by_unknown_route([0])[0] for index in indices}}
        shown = [None if reach is None else self._outer(reach) for reach in results]
        for source, way in enumerate(kept.values(), arguments):
            for index, route in way.items():
                reach = shown[index]
                assert reach is not None
                reach[source] = route
        return _Summary(arguments, list(map(self._use, kept)), self._distinct_meetings(turn), shown)

    def _distinct_meetings(self, turn: _Summary | None) -> list[_Meeting]:
        distinct: dict[Hashable, _Meeting] = {}
        for meeting in self._meetings:
            names = {_DIRECT: _DIRECT}
            sides = tuple(
                tuple((source, names.setdefault(side[source], len(names))) for source in sorted(side))
                for side in (meeting.left, meeting.right)
            )
            self._kernel.budget.spend(30 + 3 * sum(map(len, sides)))
            origin = meeting.origin if turn else len(distinct)
            distinct.setdefault((meeting.reader, meeting.operands, sides), meeting._replace(origin=origin))
        if not turn or len(distinct) <= 2 * len(turn.meetings) + _SPARE:
            return list(distinct.values())
        alike: dict[int, list[_Meeting]] = defaultdict(list)
        for meeting in distinct.values():
            alike[meeting.origin].append(meeting)
        return [
            group[0]._replace(
                left=self.any_of([each.left for each in group]),
                right=self.any_of([each.right for each in group]),
            )
            for group in alike.values()
        ]

    def check_results(self, results: Mapping[int, _Reach], others: Sequence[_Reach | None]) -> None:
        """`stale_results` does it, for which the graph is enough."""


def _is_strong(use: Use, strong: Property, order: int) -> bool:
    """Whether a probe on its result asks nothing of its operands. Each result of a layer is a source."""
    if isinstance(use, Part):
        return use.shared_operands[0].task_kind is TaskKind.LAYER
    return use.gadget is not None and (use.task_kind is TaskKind.LAYER or use.gadget.has(strong, order))


def _pattern(routes: Mapping[int, int]) -> Hashable:
    names = {_DIRECT: _DIRECT}
    return tuple((key, names.setdefault(route, len(names))) for key, route in routes.items())


def stale_results(
    graph: GadgetGraph, strong: Property, readers_of: Callable[[GadgetGraph], Mapping[Any, int]]
) -> list[Finding]:
    """A result must come from an SNI gadget, and only checks may read it on its way out of any scope."""
    fresh: dict[GadgetGraph, list[bool]] = {}
    for body in graph.bodies():
        readers = readers_of(body)
        checks = Counter(x for use in body.uses if use.task_kind is TaskKind.CHECK for x in use.operands)
        made = {
            value: is_fresh
            for scope in body.scopes
            for result, is_fresh in zip(scope.results, fresh[scope.body], strict=True)
            for value in listed([result])
        }
        slices = [each for scope in body.scopes for each in scope.operands if isinstance(each, Slice)]
        read = {each.array for each in (*slices, *(use.element for use in body.uses if use.element))}
        fresh[body] = [
            made.get(result, False) and result.array not in read and body.readers[result] == 1
            if isinstance(result, Slice)
            else isinstance(result, Use)
            and readers[result] - checks[result] == 1
            and (_is_strong(result, strong, graph.order) or made.get(result, False))
            for result in body.results
        ]
    return [stale_result(graph, index) for index in graph.secret_results if not fresh[graph][index]]
