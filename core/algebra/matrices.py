"""Small matrices over a binary field, as tuples of rows."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import combinations
from operator import xor

from maskc.core.algebra.scalars import Field
from maskc.core.algebra.vectors import Vectors, vectors_over

Matrix = tuple[tuple[int, ...], ...]


def identity(size: int) -> Matrix:
    return tuple(tuple(int(row == column) for column in range(size)) for row in range(size))


def transposed(matrix: Iterable[Sequence[int]]) -> Matrix:
    return tuple(zip(*matrix, strict=True))


def dot(field: Field, a: Iterable[int], b: Iterable[int]) -> int:
    return reduce(xor, (field.multiply(x, y) for x, y in zip(a, b, strict=True)), 0)


def echelon(field: Field, matrix: Iterable[Sequence[int]]) -> Matrix:
    """The reduced row echelon form, without its zero rows."""
    vectors, rows = vectors_over(field), list(matrix)
    pivots = _pivot_rows(vectors, rows)
    starts = range(vectors.width * (len(rows[0]) - 1), -1, -vectors.width) if rows else ()
    reduced = []
    for top in sorted(pivots, reverse=True):
        unit = 1 << top - 1
        row = unit | vectors.reduce_by(pivots, pivots[top] ^ unit)
        reduced.append(tuple(row >> start & vectors.full for start in starts))
    return tuple(reduced)


def rank(field: Field, matrix: Iterable[Sequence[int]]) -> int:
    return len(_pivot_rows(vectors_over(field), matrix))


def _pivot_rows(vectors: Vectors, matrix: Iterable[Sequence[int]]) -> dict[int, int]:
    """The first column goes into the top slot, where elimination begins."""
    packed = (sum(x << place * vectors.width for place, x in enumerate(reversed(row))) for row in matrix)
    return vectors.echelon(packed)[0]


def null_space(field: Field, matrix: Matrix) -> Matrix:
    """A basis of the vectors whose dot product with every row is 0."""
    rows = {row.index(1): row for row in echelon(field, matrix)}
    columns = range(len(matrix[0]))
    return tuple(
        tuple(rows[column][free] if column in rows else int(column == free) for column in columns)
        for free in columns
        if free not in rows
    )


def dependent_columns(field: Field, matrix: Matrix, count: int) -> tuple[int, ...] | None:
    """The first `count` columns that are linearly dependent, if there are any."""
    columns = transposed(matrix)
    subsets = combinations(range(len(columns)), count)
    return next((s for s in subsets if rank(field, (columns[i] for i in s)) < count), None)


def cauchy(field: Field, rows: int, columns: int) -> Matrix:
    """Every square submatrix of it is invertible. The field needs `rows + columns` elements."""
    assert rows + columns <= field.mask + 1
    return tuple(tuple(field.inverse(i ^ (rows + j)) for j in range(columns)) for i in range(rows))
