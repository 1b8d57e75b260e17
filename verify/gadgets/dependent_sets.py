"""The probe sets worth judging where each probe is masked by one linear combination of the randoms.

Constants of a field spread each random over many probes, so the keys of `search` rule out little. But a set
shows only those combinations of its probes in which the masks cancel. If it falls into parts that no such
combination has to join, it needs the union of what they need. So only the sets are visited that do not: the
connected sets of the matroid of the masks.

Masks that are multiples of one another are one *point*. All points of a set but the last two are chosen in
turn and eliminated from the others. The last two must then be equal, and a dictionary finds such pairs.
Each random of the first point is in some other too, so the second is one of those with its rarest random.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.vectors import Vectors
from maskc.core.support.run import Run

Points = tuple[int, ...]


class DependentSets:
    def __init__(self, masks: Sequence[int], vectors: Vectors, run: Run) -> None:
        """`masks` are non-zero vectors, one for each probe."""
        self._vectors = vectors
        self._run = run
        places = {place: new for new, (place, _) in enumerate(vectors.entries(union(masks)))}
        probes = defaultdict(list)
        for probe, mask in enumerate(masks):
            run.check()
            packed = sum(value << places[place] * vectors.width for place, value in vectors.entries(mask))
            probes[vectors.normalised(packed)].append(probe)
        self.points = list(probes)
        self._probes = list(probes.values())
        self._starts = {probes[0]: point for point, probes in enumerate(self._probes)}
        self._holders = [0] * len(places)  # by random, the points that have it, as a bit set
        for point, mask in enumerate(self.points):
            for place, _ in vectors.entries(mask):
                self._holders[place] |= 1 << point
        self._components = [0] * len(self.points)  # by point, all that a chain of common randoms leads to
        apart: list[int] = []
        for holders in self._holders:
            joined = holders | union(part for part in apart if part & holders)
            apart = [*(part for part in apart if not part & holders), joined]
        for part in apart:
            for point in set_bits(part):
                self._components[point] = part

    def steps(self, size: int) -> int:
        """About how many eliminations the sets of this size take."""
        total = 0
        for first, component in enumerate(self._components):
            later, choices = (component & -2 << first).bit_count(), max(size - 2, 0)
            total += comb(later, choices)
            if size > 3:
                total -= comb(later - self._near(first).bit_count(), choices)
        return total

    def _near(self, first: int) -> int:
        """Later points, as a bit set. A connected set that begins with `first` has one of them."""
        entries = self._vectors.entries(self.points[first])
        return min((self._holders[place] & -2 << first for place, _ in entries), key=int.bit_count)

    def run(self, first: int, size: int, visit: Callable[[tuple[int, ...]], bool]) -> None:
        """Visit the sets of this size, until a visit returns True. Each has one `first` that brings it up."""
        if first not in self._starts:
            return
        for count in range(1, size + 1):
            for points in self._connected(self._starts[first], count):
                for probes in self._spread(points, size):
                    self._run.check()
                    if visit(probes):
                        return

    def _spread(self, points: Points, size: int) -> Iterator[tuple[int, ...]]:
        """The sets of `size` probes that lie on all these points."""
        here, others = self._probes[points[0]], points[1:]
        if not others:
            yield from combinations(here, size)
            return
        for count in range(1, min(len(here), size - len(others)) + 1):
            for rest in self._spread(others, size - count):
                yield from (chosen + rest for chosen in combinations(here, count))

    def _connected(self, first: int, count: int) -> Iterator[Points]:
        if count < 3:  # two points that differ are independent
            yield from [(first,)] if count == 1 else []
            return
        # Below each mask is a slot for each chosen point: the multiple of it that has been taken off.
        tags, near = count * self._vectors.width, self._near(first)
        far = set_bits(self._components[first] & -2 << first & ~near)
        rows = [(point, self.points[point] << tags) for point in (first, *set_bits(near), *far)]
        if near:
            yield from self._grow((), (), rows, 0, count)

    def _grow(
        self, chosen: Points, circuits: tuple[int, ...], rows: list[tuple[int, int]], taken: int, count: int
    ) -> Iterator[Points]:
        """Adds the point of `rows[taken]`. A circuit is a bit set of positions in the set."""
        self._run.check()
        vectors, position = self._vectors, len(chosen)
        width, full, tags = vectors.width, vectors.full, count * vectors.width
        (point, pivot), rows = rows[taken], rows[taken + 1 :]
        chosen = (*chosen, point)
        if pivot >> tags:
            start, pivot = pivot.bit_length() - 1, pivot | 1 << position * width
            scaled, normalised = vectors.scaled, vectors.normalised
            rows = [
                (other, normalised(row ^ scaled(pivot, value)) if (value := row >> start & full) else row)
                for other, row in rows
            ]
        else:
            circuits = (*circuits, vectors.places(pivot) | 1 << position)
        left = count - len(chosen)
        if left > 2:
            choices = len(rows) if position else self._near(point).bit_count()
            for taken in range(min(choices, len(rows) - left + 1)):
                yield from self._grow(chosen, circuits, rows, taken, count)
            return
        equal = defaultdict(list)
        for entry in rows:
            equal[entry[1] >> tags].append(entry)
        one, two = 1 << count - 2, 1 << count - 1
        for mask, group in equal.items():
            for (a, row_a), (b, row_b) in combinations(group, 2):
                if mask:
                    closed = [vectors.places(row_a ^ row_b) | one | two]
                else:
                    closed = [vectors.places(row_a) | one, vectors.places(row_b) | two]
                if _joined([*circuits, *closed]).bit_count() == count:
                    yield (*chosen, a, b)


def _joined(circuits: list[int]) -> int:
    """All that a chain of overlapping circuits joins to the last one."""
    reached = circuits.pop()
    for _ in circuits:
        reached |= union(circuit for circuit in circuits if circuit & reached)
    return reached
