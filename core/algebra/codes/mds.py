"""Matrices of which every square submatrix is invertible, so that [I, A] generates an MDS code."""

from functools import reduce
from itertools import combinations
from operator import xor

from maskc.core.algebra.matrices import Matrix, cauchy, rank, transposed
from maskc.core.algebra.scalars import Field


def most_columns(field: Field, rows: int) -> int:
    """That `mds_matrix` can give."""
    return max(1, field.mask + 2 - rows)


def mds_matrix(field: Field, rows: int, columns: int) -> Matrix:
    """A Cauchy matrix after a column of ones, scaled so that its first row is all ones too."""
    rest = cauchy(field, rows, columns - 1)
    factors = [field.inverse(entry) for entry in rest[0]]
    return tuple((1, *map(field.multiply, row, factors)) for row in rest)


def is_cauchy(field: Field, matrix: Matrix) -> bool:
    """Whether its entries are 1 / (u[i] . v[j]), for vectors of length 2 of which no two u or v are parallel.

    Cauchy's determinant then shows that no square submatrix is singular, without trying them all.
    """
    if not all(map(all, matrix)):
        return False
    inverses = [tuple(map(field.inverse, row)) for row in matrix]
    pairs = [*combinations(inverses, 2), *combinations(transposed(inverses), 2)]
    is_line = 1 in (len(matrix), len(matrix[0]))
    return is_line or (rank(field, inverses) == 2 and all(rank(field, pair) == 2 for pair in pairs))


def singular_minor(field: Field, matrix: Matrix) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The rows and the columns of a smallest singular submatrix, if there is one."""
    height, width = len(matrix), len(matrix[0])
    minors: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {((), ()): 1}
    for size in range(1, min(height, width) + 1):
        smaller, minors = minors, {}
        for rows in combinations(range(height), size):
            for columns in combinations(range(width), size):
                cofactors = (smaller[rows[1:], columns[:i] + columns[i + 1 :]] for i in range(size))
                entries = (matrix[rows[0]][column] for column in columns)
                minors[rows, columns] = reduce(xor, map(field.multiply, entries, cofactors))
                if not minors[rows, columns]:
                    return rows, columns
    return None
