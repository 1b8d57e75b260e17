"""Vectors over a binary field, each packed into one integer so that a sum is `^`.

Coordinate i lies in the *slot* of `width` bits that starts at bit `i * width`. A set of columns is an
integer with all bits of those slots set. Over GF(2) a vector is a plain bit set.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from maskc.core.algebra import gf2
from maskc.core.algebra.scalars import GF2, Field


class Vectors:
    """Works for any field, a coordinate at a time. `vectors_over` picks a quicker class for a small one."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self.width = field.bits
        self.full = field.mask  # the first slot

    def multiply(self, a: int, b: int) -> int:
        return _product(self.field, a, b)

    def inverse(self, element: int) -> int:
        """By Euclid's algorithm, which takes a hundredth of the time of a power in a wide field."""
        a, b, a_over_element, b_over_element = element, self.field.polynomial, 1, 0
        while a != 1:
            if a < b:
                a, b, a_over_element, b_over_element = b, a, b_over_element, a_over_element
            shift = a.bit_length() - b.bit_length()
            a ^= b << shift
            a_over_element ^= b_over_element << shift
        return a_over_element

    def entries(self, row: int) -> Iterator[tuple[int, int]]:
        """The place and the value of each non-zero coordinate, from the top."""
        while row:
            place = (row.bit_length() - 1) // self.width
            value = row >> place * self.width
            row ^= value << place * self.width
            yield place, value

    def places(self, row: int) -> int:
        """The non-zero coordinates, as a bit set."""
        return gf2.union(1 << place for place, _ in self.entries(row))

    def columns(self, row: int) -> int:
        """The same, as a set of columns."""
        return gf2.union(self.full << place * self.width for place, _ in self.entries(row))

    def scaled(self, row: int, factor: int) -> int:
        if factor == 1:
            return row
        return sum(self.multiply(factor, value) << place * self.width for place, value in self.entries(row))

    def normalised(self, row: int) -> int:
        """The multiple whose top coordinate is 1."""
        top = row and row >> (row.bit_length() - 1) // self.width * self.width
        return self.scaled(row, self.inverse(top)) if top > 1 else row

    def echelon(self, rows: Iterable[int], columns: int = -1) -> tuple[dict[int, int], list[int]]:
        """Gaussian elimination on `columns`: the pivot rows, and the non-zero rows left without them.

        A pivot row has a 1 in its top column, and is keyed by the bit length of that.
        """
        pivots: dict[int, int] = {}
        rest, width, full = [], self.width, self.full
        for row in rows:
            while part := row & columns:
                start = (part.bit_length() - 1) // width * width
                value = row >> start & full
                if start + 1 not in pivots:
                    pivots[start + 1] = self.scaled(row, self.inverse(value))
                    break
                row ^= self.scaled(pivots[start + 1], value)
            if row and not part:
                rest.append(row)
        return pivots, rest

    def reduce_by(self, pivots: dict[int, int], row: int) -> int:
        """The row without any of the pivot columns that `echelon` found."""
        for top in sorted(pivots, reverse=True):
            if value := row >> top - 1 & self.full:
                row ^= self.scaled(pivots[top], value)
        return row


class _Bytes(Vectors):
    """A byte for each coordinate, so that one `translate` scales a whole vector."""

    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self.width, self.full = 8, 0xFF
        self._products = []
        for factor in range(field.mask + 1):
            products = [0]
            for column in field.scaling(factor):
                products += [product ^ column for product in products]
            self._products.append(bytes(products).ljust(256))
        self._inverses = [products.find(1) for products in self._products]

    def multiply(self, a: int, b: int) -> int:
        return self._products[a][b]

    def inverse(self, element: int) -> int:
        return self._inverses[element]

    def scaled(self, row: int, factor: int) -> int:
        return int.from_bytes(row.to_bytes(row.bit_length() + 7 >> 3).translate(self._products[factor]))


class _Bits(Vectors):
    def multiply(self, a: int, b: int) -> int:
        return a & b

    def places(self, row: int) -> int:
        return row

    def columns(self, row: int) -> int:
        return row

    echelon = staticmethod(gf2.echelon)


@cache
def vectors_over(field: Field) -> Vectors:
    return (_Bits if field == GF2 else _Bytes if field.bits <= 8 else Vectors)(field)


_product = lru_cache(1 << 16)(Field.multiply)
