"""Chooses a basis among the bits of some linear forms, and gives the coordinates of the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import accumulate

from maskc.core.algebra.gf2 import Span, set_bits
from maskc.verify.composition.budget import RuleBudget
from maskc.verify.composition.linear_forms import Terms

# A bit set takes memory for all variables below its highest, so many variables need sparse vectors.
_MOST_DENSE_VARIABLES = 12_000

Coordinates = tuple[int, ...]  # the members of a basis that sum to a vector


class BlockBasis(ABC):
    """A vector that is no sum of earlier ones becomes a member. Members are numbered from 0."""

    def __init__(self, widths: Sequence[int], budget: RuleBudget) -> None:
        self.widths, self._budget = widths, budget
        self._offsets = list(accumulate(widths, initial=0))

    @staticmethod
    def over(forms: Iterable[Terms], budget: RuleBudget) -> "BlockBasis":
        """An empty one, for the variables that `forms` read. Their sources must be 0, 1, 2 and so on."""
        widths: dict[int, int] = {}
        for terms in forms:
            for source, rows in terms:
                widths[source] = max(widths.get(source, 0), max(rows).bit_length())
        kind = _Dense if sum(widths.values()) <= _MOST_DENSE_VARIABLES else _Sparse
        return kind([widths[source] for source in range(len(widths))], budget)

    @property
    @abstractmethod
    def rank(self) -> int: ...

    @abstractmethod
    def add(self, terms: Terms) -> list[Coordinates]:
        """Adds each bit of a form in turn."""

    @abstractmethod
    def truncate(self, rank: int) -> None:
        """Forgets the latest members."""


class _Dense(BlockBasis):
    def __init__(self, widths: Sequence[int], budget: RuleBudget) -> None:
        super().__init__(widths, budget)
        self._span = Span()

    @property
    def rank(self) -> int:
        return self._span.rank

    def add(self, terms: Terms) -> list[Coordinates]:
        vectors = [0] * len(terms[0][1])
        for source, rows in terms:
            offset = self._offsets[source]
            vectors = [vector | row << offset for vector, row in zip(vectors, rows, strict=True)]
        found: list[Coordinates] = []
        span, steps = self._span, len(vectors) * (len(terms) + 8)
        for vector in vectors:
            rest, members = span.reduce_tagged(vector)
            steps += (4 if rest else 16) * members.bit_count()  # the second for whoever reads the coordinates
            if rest:
                found.append((span.rank,))
                span.add_tagged(rest, members | 1 << span.rank)
            else:
                found.append(tuple(set_bits(members)))
        self._budget.spend(steps * (1 + self._offsets[-1] // 4096))
        return found

    def truncate(self, rank: int) -> None:
        self._span.truncate(rank)


class _Sparse(BlockBasis):
    def __init__(self, widths: Sequence[int], budget: RuleBudget) -> None:
        super().__init__(widths, budget)
        self._rows: dict[int, tuple[frozenset[int], frozenset[int]]] = {}  # by pivot, with its coordinates

    @property
    def rank(self) -> int:
        return len(self._rows)

    def add(self, terms: Terms) -> list[Coordinates]:
        found: list[Coordinates] = []
        for bit in range(len(terms[0][1])):
            vector = {self._offsets[source] + j for source, rows in terms for j in set_bits(rows[bit])}
            members: set[int] = set()
            steps = 15 + 4 * (len(terms) + len(vector))
            while vector and (row := self._rows.get(max(vector))):
                steps += 4 + (len(vector) + len(row[0]) + len(row[1])) // 4
                vector ^= row[0]
                members ^= row[1]
            self._budget.spend(steps)
            found.append((self.rank,) if vector else tuple(sorted(members)))
            if vector:
                self._rows[max(vector)] = frozenset(vector), frozenset([*members, self.rank])
        return found

    def truncate(self, rank: int) -> None:
        while len(self._rows) > rank:
            self._rows.popitem()
