"""Linear maps on the 32 bits of a word, each one Python integer, so that `^` adds two of them.

Bit 32i + j is set if input bit j goes into output bit i. Code repeats few maps, so most work is cached.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from maskc.verify.binary.run.evaluation import Values
from maskc.verify.machine.armv7m.instruction import WORD

Matrix = int

_EACH_ROW = sum(1 << 32 * i for i in range(32))
_cached = lru_cache(maxsize=1 << 16)


def set_bits(number: int) -> Iterator[int]:
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest


def row(matrix: Matrix, i: int) -> int:
    return matrix >> 32 * i & WORD


@_cached
def column(word: int) -> Matrix:
    """The map that takes 1 to `word`."""
    return sum(1 << 32 * i for i in set_bits(word))


def of_function(linear: Callable[[int], int], inputs: int = WORD) -> Matrix:
    return sum(column(linear(1 << j)) << j for j in set_bits(inputs))


@_cached
def masking(mask: int) -> Matrix:
    return of_function(lambda word: word, mask)


def reading(matrix: Matrix, inputs: int) -> Matrix:
    """The same map, blind to all other input bits."""
    return matrix & inputs * _EACH_ROW


@_cached
def inputs(matrix: Matrix) -> int:
    """The bits that it reads."""
    for half in (512, 256, 128, 64, 32):
        matrix |= matrix >> half
    return matrix & WORD


@_cached
def outputs(matrix: Matrix) -> int:
    """The bits that it can set."""
    return sum(1 << i for i in range(32) if row(matrix, i))


@_cached
def _columns(matrix: Matrix) -> list[tuple[int, int]]:
    return [(32 * j, matrix >> j & _EACH_ROW) for j in set_bits(inputs(matrix))]


@lru_cache(maxsize=1 << 19)
def compose(outer: Matrix, inner: Matrix) -> Matrix:
    result = 0
    for start, takers in _columns(outer):
        result ^= takers * (inner >> start & WORD)  # a copy of that row of `inner` in each row that takes it
    return result


def image(matrix: Matrix, word: int) -> int:
    return outputs(compose(matrix, column(word))) if word else 0


@_cached
def pseudo_inverse(matrix: Matrix) -> Matrix:
    """A map P with M P M = M. It reads rank(M) outputs of M, and sets as many of its inputs."""
    basis: dict[int, int] = {}  # by leading bit: a reduced row, and above it which rows add up to it
    for i in set_bits(outputs(matrix)):
        entry = row(matrix, i) | 1 << 32 + i
        for lead, other in basis.items():
            if entry >> lead & 1:
                entry ^= other
        if entry & WORD:
            lead = next(set_bits(entry))
            basis = {j: other ^ entry if other >> lead & 1 else other for j, other in basis.items()}
            basis[lead] = entry
    return sum(entry >> 32 << 32 * lead for lead, entry in basis.items())


@lru_cache(maxsize=1 << 12)
def _byte_tables(matrix: Matrix) -> list[tuple[int, Values]]:
    tables = []
    for low in range(0, 32, 8):
        if inputs(matrix) >> low & 0xFF:
            table = np.zeros(1, dtype=np.int64)
            for j in range(low, low + 8):
                table = np.concatenate([table, table ^ outputs(reading(matrix, 1 << j))])
            tables.append((low, table))
    return tables


def apply(matrix: Matrix, words: Values) -> Values:
    if matrix == masking(inputs(matrix)):
        return words & inputs(matrix)
    result = np.zeros_like(words)
    for low, table in _byte_tables(matrix):
        result ^= table.take(words >> low & 0xFF)
    return result
