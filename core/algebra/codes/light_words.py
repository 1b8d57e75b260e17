"""The light words of a binary linear code, which is given by its parity checks.

A word or a check is an `int`, with a bit for each position. Finding light words is hard in general, so
there are two exact methods and a limit. A code of rate up to 1/2 has disjoint information sets, and a light
word is very light on one of them (the idea of Brouwer and Zimmermann). In a code of higher rate a light word
is two small sets of positions with one syndrome.
"""

from collections.abc import Iterator, Sequence
from math import comb

import numpy as np
from numpy.typing import NDArray

from maskc.core.algebra.gf2 import Span, transpose_bits

LISTED_SUMS = 1 << 22  # the most that either method holds at once

_Rows = NDArray[np.uint64]  # a word in each row, in limbs of 64 bits


def words_by_weight(checks: Sequence[int], length: int) -> Iterator[set[int]]:
    """All words of weight 1, then all of weight 2, and so on. It ends early at the limit."""
    pivots = _reduced(checks, (1 << length) - 1)
    if 2 * len(pivots) < length and len(pivots) <= 64:
        return _by_collisions(list(pivots.values()), length)
    free = [1 << position for position in range(length) if 1 << position not in pivots]
    basis = [bit | sum(pivot for pivot, check in pivots.items() if check & bit) for bit in free]
    return _by_information_sets(basis, length)


def _reduced(rows: Sequence[int], allowed: int) -> dict[int, int]:
    """Gauss-Jordan elimination with pivots among the `allowed` bits: the rows that got one, by pivot."""
    span = Span(lowest=True)
    for row in rows:
        span.add_tagged(row & allowed, row)
    return {1 << pivot: span.tag_of(part) for pivot, part in span.reduced_rows().items()}


def _by_information_sets(basis: list[int], length: int) -> Iterator[set[int]]:
    unused, streams = (1 << length) - 1, []
    while basis and len(pivots := _reduced(basis, unused)) == len(basis):
        unused -= sum(pivots)
        streams.append(_sums(_as_rows(list(pivots.values()), length)))
    listed: list[tuple[_Rows, NDArray[np.uint16]]] = []
    weight, total = 1, 0
    for level in range(1, len(basis) + 1):
        for done, stream in enumerate(streams, 1):
            total += comb(len(basis), level)
            if total > LISTED_SUMS:
                return
            sums = next(stream)
            listed.append((sums, np.bitwise_count(sums).sum(axis=1, dtype=np.uint16)))
            # A word not yet listed has over `level` ones in `done` sets, and at least `level` in the rest.
            complete = length if level == len(basis) else level * len(streams) + done - 1
            while weight <= complete:
                yield _as_words(np.concatenate([rows[weights == weight] for rows, weights in listed]))
                weight += 1


def _by_collisions(checks: list[int], length: int) -> Iterator[set[int]]:
    syndromes = transpose_bits(checks, length)
    rows = _as_rows([1 << 64 + p | syndrome for p, syndrome in enumerate(syndromes)], 64 + length)
    stream = _sums(rows)
    smaller = larger = np.zeros_like(rows[:1])
    for weight in range(1, length + 1):
        if weight % 2 == 0:
            smaller = larger
        elif comb(length, weight // 2 + 1) * rows.shape[1] > 2 * LISTED_SUMS:
            return
        else:
            larger = next(stream)
            larger = larger[np.argsort(larger[:, 0])]
        keys = np.ascontiguousarray(larger[:, 0])
        starts = np.searchsorted(keys, smaller[:, 0], "left")
        counts = np.searchsorted(keys, smaller[:, 0], "right") - starts
        if counts.sum() > LISTED_SUMS:
            return
        partners = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
        words = np.repeat(smaller[:, 1:], counts, axis=0) ^ larger[partners, 1:]
        yield _as_words(words[np.bitwise_count(words).sum(axis=1) == weight])


def _sums(rows: _Rows) -> Iterator[_Rows]:
    """The sums of one row, then of two, and so on. Those within the first i rows always come first."""
    sums = np.zeros_like(rows[:1])
    for size in range(len(rows)):
        sums = np.concatenate([sums[: comb(last, size)] ^ rows[last] for last in range(size, len(rows))])
        yield sums


def _as_rows(words: Sequence[int], length: int) -> _Rows:
    limbs = -(-length // 64)
    packed = b"".join(word.to_bytes(8 * limbs, "little") for word in words)
    return np.frombuffer(packed, "<u8").reshape(len(words), limbs)


def _as_words(rows: _Rows) -> set[int]:
    return {int.from_bytes(row.tobytes(), "little") for row in rows.astype("<u8")}
