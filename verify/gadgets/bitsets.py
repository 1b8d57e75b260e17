"""Integers as sets of small numbers, and as vectors over GF(2)."""

from collections.abc import Iterable, Iterator


def members(bitset: int) -> Iterator[int]:
    while bitset:
        lowest = bitset & -bitset
        yield lowest.bit_length() - 1
        bitset ^= lowest


def union(bitsets: Iterable[int]) -> int:
    total = 0
    for bitset in bitsets:
        total |= bitset
    return total


def echelon(rows: Iterable[int], columns: int = -1) -> tuple[dict[int, int], list[int]]:
    """Gaussian elimination on `columns`: the pivot rows, and the non-zero rows left without them.

    A pivot row is keyed by the bit length of its part in `columns`.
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
