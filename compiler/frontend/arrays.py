"""Chooses which of a kernel's long buffers and collections are arrays, so the IR does not grow with them.

A row is the nodes of a parameter, or of what a loop at the top level collects. It is an array if no more than
half of it is read element by element. A stream that is evenly spaced in an array is a slice of it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain

from maskc.compiler.dialects.arrays import LONG_ARRAY, spaced
from maskc.compiler.frontend.steps import Loop, Step, free_values_of
from maskc.compiler.frontend.trace import Node
from maskc.core.support.errors import Location

_SHORTEST_SLICE = 4
_SHORTEST_COPY = 32  # of a part of the result that a loop copies
_PERIODS = (1, 2, 4)  # elements of several limbs may be reordered, each as a whole


@dataclass(eq=False)
class Row:
    nodes: Sequence[Node | None]


@dataclass(frozen=True)
class Slice:
    row: Row
    indices: range


_Run = tuple[range, Slice | None]  # limbs of the result, and what they are if not constants


class Arrays:
    """`steps` are those given, with more collections and loops if the result needs them.

    `results` are what the kernel yields, and `layout` says which limbs of all the buffers each fills.
    """

    def __init__(
        self, parameters: list[list[Node]], steps: list[Step], buffers: list[list[Node]], at: Location
    ) -> None:
        self.steps, outputs = list(steps), list(chain(*buffers))
        self.parameters = {number: Row(nodes) for number, nodes in enumerate(parameters) if _is_long(nodes)}
        self.collections: dict[tuple[Loop, int], Row] = {}
        self._loops = {
            step: None for step in steps if isinstance(step, Loop) and step.trips >= _SHORTEST_SLICE
        }
        for loop in self._loops:
            if loop.trips * len(loop.collected) >= LONG_ARRAY:
                self.collections |= {(loop, i): Row(nodes) for i, (_, nodes) in enumerate(loop.collected)}
        rows = (*self.parameters.values(), *self.collections.values())
        self.places = {node: (row, i) for row in rows for i, node in enumerate(row.nodes) if node}
        self.slices: dict[tuple[Loop, Node], Slice] = {}  # by a stream's argument
        for loop in self._loops:
            for argument, nodes in loop.streams.items():
                if found := self._slice(nodes):
                    self.slices[loop, argument] = found
        runs: list[_Run] = []
        for limbs, start in zip(buffers, accumulate(map(len, buffers), initial=0), strict=False):
            runs += self._runs(limbs, start) if _is_long(outputs) else ()
        read = self._drop_rows(outputs, runs)
        self.results: list[Node | Row] = []
        self.layout: list[range] = []
        self._lay_out(outputs, runs, read, at)

    def is_table(self, loop: Loop, nodes: Sequence[Node]) -> bool:
        return loop in self._loops and _is_long(nodes) and all(node.constant is not None for node in nodes)

    def scalars_of(self, step: Step) -> list[Node]:
        """The elements of arrays that a step reads one by one."""
        if isinstance(step, Loop):
            listed = {each: nodes for each, nodes in step.streams.items() if (step, each) not in self.slices}
            step = replace(step, streams=listed, collected=[])
        return [node for node in free_values_of([step]) if node in self.places]

    def _slice(self, nodes: Sequence[Node]) -> Slice | None:
        if nodes[0] not in self.places or nodes[1] not in self.places:
            return None
        (row, start), (_, second) = self.places[nodes[0]], self.places[nodes[1]]
        indices = spaced(start, second - start or 1, len(nodes))
        if 0 <= indices[-1] < len(row.nodes) and [row.nodes[i] for i in indices] == list(nodes):
            return Slice(row, indices)
        return None

    def _runs(self, outputs: list[Node], start: int) -> Iterator[_Run]:
        """The long, evenly spaced parts of one buffer, whose first limb has the position `start`."""
        groups: dict[Row | None, list[tuple[int, int]]] = defaultdict(list)
        for position, node in enumerate(outputs, start):
            if node in self.places:
                groups[self.places[node][0]].append((position, self.places[node][1]))
            elif node.constant is not None:
                groups[None].append((position, position))
        for row, pairs in groups.items():
            shortest = min(_SHORTEST_COPY, len(row.nodes) if row else _SHORTEST_COPY)
            for period in _PERIODS:
                phases = (run for phase in range(period) for run in _evenly_spaced(pairs[phase::period]))
                if runs := [run for run in phases if len(run[0]) >= shortest]:
                    yield from ((where, Slice(row, indices) if row else None) for where, indices in runs)
                    break

    def _drop_rows(self, outputs: list[Node], runs: list[_Run]) -> set[Row]:
        """Lists the rows that are mostly read element by element. Gives all that are read so at all."""
        if not self.places:
            return set()
        in_runs = {position for positions, _ in runs for position in positions}
        scalars = {node for position, node in enumerate(outputs) if position not in in_runs}
        scalars.update(*map(self.scalars_of, self.steps))
        counts = Counter(self.places[node][0] for node in scalars if node in self.places)
        listed = {row for row, count in counts.items() if 2 * count > len(row.nodes)}
        if listed:
            self.parameters = {key: row for key, row in self.parameters.items() if row not in listed}
            self.collections = {key: row for key, row in self.collections.items() if row not in listed}
            self.slices = {key: each for key, each in self.slices.items() if each.row not in listed}
            self.places = {node: place for node, place in self.places.items() if place[0] not in listed}
            runs[:] = [(positions, each) for positions, each in runs if not each or each.row not in listed]
        return set(counts)

    def _lay_out(self, outputs: list[Node], runs: list[_Run], read: set[Row], at: Location) -> None:
        """Each array of the result is a collection of its own, which its loop writes in place."""
        owners = {row: key for key, row in self.collections.items()}
        uses = Counter(each.row for each in (*self.slices.values(), *(each for _, each in runs)) if each)
        for positions, source in runs:
            if source and source.row in owners and len(positions) == len(source.row.nodes):
                row, (loop, number) = source.row, owners[source.row]
                if uses[row] > 1 or row in read:
                    row, uses[source.row] = self._collect(loop, loop.collected[number][0]), uses[row] - 1
                self.layout.append(positions[:: source.indices.step])
            else:
                row = self._collect(*self._copy(tuple(outputs[each] for each in positions), source, at))
                self.layout.append(positions)
            self.results.append(row)
        in_runs = {position for positions in self.layout for position in positions}
        for position, node in enumerate(outputs):
            if position not in in_runs:
                self.results.append(node)
                self.layout.append(range(position, position + 1))

    def _collect(self, loop: Loop, value: Node) -> Row:
        row = self.collections[loop, len(loop.collected)] = Row((None,) * loop.trips)
        loop.collected.append((value, tuple(row.nodes)))
        return row

    def _copy(self, nodes: tuple[Node, ...], source: Slice | None, at: Location) -> tuple[Loop, Node]:
        is_one_constant = len(set(nodes)) == 1
        value = nodes[0] if is_one_constant else Node(nodes[0].type, nodes[0].secret, nodes[0].type.mask)
        loop = Loop(at, len(nodes), [], [], {} if is_one_constant else {value: nodes}, [])
        if source:
            self.slices[loop, value] = source
        self._loops[loop] = None
        self.steps.append(loop)
        return loop, value


def _is_long(nodes: Sequence[Node]) -> bool:
    return len(nodes) >= LONG_ARRAY


def _evenly_spaced(pairs: list[tuple[int, int]]) -> Iterator[tuple[range, range]]:
    """Cuts a list of pairs into runs in which both move by steps of their own."""
    start = 0
    while start + 1 < len(pairs):
        (a, b), (next_a, next_b) = pairs[start : start + 2]
        step_a, step_b, count = next_a - a, next_b - b, 2
        while start + count < len(pairs) and pairs[start + count] == (a + count * step_a, b + count * step_b):
            count += 1
        if step_b and count > 2:
            yield spaced(a, step_a, count), spaced(b, step_b, count)
        start += count if count > 2 else 1
