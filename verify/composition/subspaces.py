"""Linear algebra over GF(2) for the tight rule. A sparse vector is the set of its variables."""

from collections.abc import Iterable

from networkx.utils import UnionFind

Sparse = frozenset[int]
ZERO: Sparse = frozenset()


class TooLarge(Exception):
    """The work is past the budget."""


class Budget:
    def __init__(self, steps: int) -> None:
        self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooLarge


class SparseBasis:
    """A basis chosen among the vectors given to it, with the coordinates of the rest."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._rows: dict[int, tuple[Sparse, Sparse]] = {}  # by pivot: a row, and the members that sum to it
        self._coordinates: dict[Sparse, Sparse] = {}

    def _reduce(self, vector: Sparse) -> tuple[Sparse, Sparse]:
        members = ZERO
        while vector and (row := self._rows.get(max(vector))):
            self._budget.spend(len(vector) + len(members))
            vector, members = vector ^ row[0], members ^ row[1]
        return vector, members

    def add(self, vector: Sparse) -> Sparse:
        """The numbers of the members that sum to `vector`; it becomes a member if it is new."""
        if vector not in self._coordinates:
            rest, members = self._reduce(vector)
            if rest:
                own = frozenset([len(self._rows)])
                self._rows[max(rest)] = rest, members ^ own
                members = own
            self._coordinates[vector] = members
        return self._coordinates[vector]

    def extend_if_independent(self, vectors: Iterable[Sparse]) -> bool:
        """Adds all the vectors, or none if any is a sum of members and of the others."""
        pivots: list[int] = []
        for vector in vectors:
            rest, _ = self._reduce(vector)
            if not rest:
                for pivot in pivots:
                    del self._rows[pivot]
                return False
            pivots.append(max(rest))
            self._rows[pivots[-1]] = rest, ZERO
        return True

    def direct_summands(self) -> dict[Sparse, tuple[int, int]]:
        """Splits the span as finely as leaves each given vector in one part.

        Gives each non-zero vector's part, and the vector as a bit set in that part's own coordinates.
        """
        parts: UnionFind[int] = UnionFind()
        for members in self._coordinates.values():
            parts.union(*members)
        numbering: dict[int, dict[int, int]] = {}
        located = {}
        for vector, members in self._coordinates.items():
            if members:
                part = parts[next(iter(members))]
                local = numbering.setdefault(part, {})
                located[vector] = part, sum(1 << local.setdefault(member, len(local)) for member in members)
        return located


class Span:
    """A subspace of small vectors, each a bit set."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._rows: dict[int, int] = {}
        for vector in vectors:
            self.add(vector)

    def __len__(self) -> int:
        return len(self._rows)

    def copy(self) -> "Span":
        other = Span()
        other._rows = dict(self._rows)
        return other

    def add(self, vector: int) -> bool:
        """False if it was in the span already."""
        while row := self._rows.get(vector.bit_length()):
            vector ^= row
        if vector:
            self._rows[vector.bit_length()] = vector
        return bool(vector)

    @property
    def basis(self) -> tuple[int, ...]:
        return tuple(self._rows.values())

    def shares_a_pivot(self, basis: Iterable[int]) -> bool:
        """If not, it has no non-zero vector in common with the span whose `basis` this is."""
        return not self._rows.keys().isdisjoint(map(int.bit_length, basis))

    def meets(self, basis: Iterable[int], also: Iterable[int] = ()) -> bool:
        """Whether this span, widened by `also`, has a non-zero vector in common with that of `basis`."""
        wider = self.copy()
        for vector in also:
            wider.add(vector)
        return not all(map(wider.add, basis))
