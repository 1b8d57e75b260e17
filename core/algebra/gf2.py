"""Python integers as sets of small numbers, and as vectors over GF(2)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_Words = TypeVar("_Words", int, "NDArray[np.int64]")


def set_bits(number: int) -> Iterator[int]:
    """Their positions, the lowest first."""
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest


def union(bit_sets: Iterable[int]) -> int:
    total = 0
    for bit_set in bit_sets:
        total |= bit_set
    return total


def spread(packed: _Words, mask: int) -> _Words:
    """The low bits of `packed`, moved to the set bits of `mask`: 0b10 over 0b1010 is 0b1000."""
    word = packed & 0
    for source, target in enumerate(set_bits(mask)):
        word |= (packed >> source & 1) << target
    return word


def pack(word: _Words, mask: int) -> _Words:
    """The bits of `word` under `mask`, moved down next to each other. `spread` puts them back."""
    packed = word & 0
    for target, source in enumerate(set_bits(mask)):
        packed |= (word >> source & 1) << target
    return packed


def from_bits(bits: Iterable[int]) -> int:
    """The number with these bits, the lowest first. Whatever is not zero counts as 1."""
    return sum(1 << place for place, bit in enumerate(bits) if bit)


def transpose_bits(rows: Sequence[int], width: int) -> list[int]:
    """Bit i of entry j is bit j of row i. It turns a function's values into its truth tables, and back."""
    return [sum((row >> bit & 1) << at for at, row in enumerate(rows)) for bit in range(width)]


def moebius(values: Sequence[int]) -> list[int]:
    """A table's algebraic normal form: entry m is the coefficient of the product of the bits in m."""
    coefficients = list(values)
    for bit in set_bits(len(values) - 1):
        for monomial in range(len(values)):
            if monomial >> bit & 1:
                coefficients[monomial] ^= coefficients[monomial ^ 1 << bit]
    return coefficients


class Span:
    """A subspace that grows by Gaussian elimination.

    The pivot of a row is its highest bit, or with `lowest` its lowest. No two rows have the same. So with
    `lowest`, the rows whose pivot lies above the n low bits span all the vectors that are zero in those.

    A vector may come with a tag, and the tag of a sum is the sum of the tags. If each vector has a bit of its
    own for a tag, as with `numbered`, then `tag_of` solves a linear system. One that comes without has 0.
    """

    __slots__ = ("_lowest", "_rows", "_tags")

    def __init__(self, vectors: Iterable[int] = (), *, lowest: bool = False) -> None:
        self._lowest = lowest
        self._rows: dict[int, int] = {}  # by the bit length of the pivot, so that the zero vector finds none
        self._tags: dict[int, int] = {}
        if vectors:
            self.extend(vectors)

    @staticmethod
    def numbered(vectors: Iterable[int]) -> "Span":
        """The tag of each vector is the bit at its position."""
        span = Span()
        for position, vector in enumerate(vectors):
            span.add_tagged(vector, 1 << position)
        return span

    @property
    def rank(self) -> int:
        return len(self._rows)

    @property
    def basis(self) -> tuple[int, ...]:
        """The rows, oldest first."""
        return tuple(self._rows.values())

    @property
    def pivots(self) -> int:
        """As a bit set."""
        return sum(1 << length for length in self._rows) >> 1

    def __contains__(self, vector: int) -> bool:
        return not self.reduce(vector)

    def copy(self) -> "Span":
        other = Span.__new__(Span)
        other._lowest, other._rows, other._tags = self._lowest, self._rows.copy(), self._tags.copy()
        return other

    def reduce(self, vector: int) -> int:
        """Adds rows to it until it is zero, or its pivot is that of no row."""
        rows = self._rows
        if self._lowest:
            while row := rows.get((vector & -vector).bit_length()):
                vector ^= row
        else:
            while row := rows.get(vector.bit_length()):
                vector ^= row
        return vector

    def add(self, vector: int) -> bool:
        """False if it was in the span already."""
        rows = self._rows
        if self._lowest:  # as in `reduce`: a call would take longer than the loop does
            while row := rows.get(length := (vector & -vector).bit_length()):
                vector ^= row
        else:
            while row := rows.get(length := vector.bit_length()):
                vector ^= row
        if vector:
            rows[length] = vector
            return True
        return False

    def extend(self, vectors: Iterable[int]) -> None:
        for vector in vectors:
            self.add(vector)

    def truncate(self, rank: int) -> None:
        """Forgets the latest rows."""
        while len(self._rows) > rank:
            self._tags.pop(self._rows.popitem()[0], None)

    def extended(self, vectors: Iterable[int]) -> "Span":
        """A wider copy."""
        other = self.copy()
        other.extend(vectors)
        return other

    def shares_a_pivot(self, basis: Iterable[int]) -> bool:
        """If not, it has only zero in common with the span whose `basis` this is, in the same order."""
        leading = (row & -row for row in basis) if self._lowest else basis
        return not self._rows.keys().isdisjoint(map(int.bit_length, leading))

    def reduce_tagged(self, vector: int, tag: int = 0) -> tuple[int, int]:
        """As `reduce`. The tags of the rows that it takes are added to `tag`."""
        rows, tags, lowest = self._rows, self._tags, self._lowest
        while row := rows.get(length := (vector & -vector if lowest else vector).bit_length()):
            vector ^= row
            tag ^= tags.get(length, 0)
        return vector, tag

    def add_tagged(self, vector: int, tag: int) -> int | None:
        """None if the vector is new. Otherwise nothing changes, and it gives `tag` plus the known tag."""
        vector, tag = self.reduce_tagged(vector, tag)
        if not vector:
            return tag
        length = (vector & -vector if self._lowest else vector).bit_length()
        self._rows[length], self._tags[length] = vector, tag
        return None

    def tag_of(self, vector: int) -> int:
        """Of a vector in the span."""
        rest, tag = self.reduce_tagged(vector)
        assert not rest
        return tag

    def reduced_rows(self) -> dict[int, int]:
        """The reduced echelon form, oldest row first, by the position of a pivot that no other row has."""
        pivots, rows = self.pivots, {length - 1: row for length, row in self._rows.items()}
        for pivot in sorted(rows, reverse=self._lowest):
            for other in set_bits(rows[pivot] & pivots ^ 1 << pivot):
                rows[pivot] ^= rows[other]
        return rows


def echelon(rows: Iterable[int], columns: int = -1) -> tuple[dict[int, int], list[int]]:
    """Elimination on `columns` alone: the pivot rows, and the non-zero rows that are left without them.

    A pivot row is keyed by the bit length of its part in `columns`. This is a `Span` whose tags are the other
    columns, in one call: the gadget checker spends much of its time here, on a few rows at once.
    """
    pivots: dict[int, int] = {}
    rest = []
    for row in rows:
        while (top := (row & columns).bit_length()) in pivots:
            row ^= pivots[top]
        if top:
            pivots[top] = row
        elif row:
            rest.append(row)
    return pivots, rest
