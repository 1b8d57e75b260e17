"""The search for the block R of H = [R, I_m] with the best metrics, among the codes of order m.

A small space is searched whole. A large one gets a local search from a fixed seed, bounded by a count of
steps and never by the clock, so it gives the same answer everywhere.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np
from numpy.typing import NDArray

from maskc.core.algebra.codes.families import cauchy_block, plain_block
from maskc.core.algebra.codes.light_words import LISTED_SUMS
from maskc.core.algebra.codes.metrics import Metrics, PastLimitError, metrics, scaling, systematic
from maskc.core.algebra.matrices import Matrix, dependent_columns, transposed
from maskc.core.algebra.scalars import Field

_EXHAUSTIVE_COLUMNS = 3_000_000  # a single column is priced by table, 255 at a time
_EXHAUSTIVE_BLOCKS = 70_000
_COLUMN_STEPS = 20_000
_BLOCK_WORK, _LEAST_WORK = 80_000_000, 10_000  # of a walk and of one step, in listed sums
_PATIENCE = 50  # steps without gain, for each number that can change, before a fresh start

_Weights = NDArray[np.uint8]


@dataclass(frozen=True)
class Found:
    block: Matrix
    metrics: Metrics
    exhaustive: bool
    candidates: int  # the codes whose metrics were worked out


def search(field: Field, k: int, m: int, n: int, start: Matrix, seed: int = 0) -> Found:
    """The best code found, which is `start` unless another is better."""
    known = metrics(systematic(field, k, start))
    rng = random.Random(seed)
    if n == m + 1:
        exhaustive = comb(field.mask + m - 1, m) <= _EXHAUSTIVE_COLUMNS
        column, candidates = _best_column(field, m) if exhaustive else _good_column(field, m, rng)
        block = transposed([column])
    else:
        columns = field.mask**m
        exhaustive = comb(columns + k - 1, k) * comb(columns + n - m - k - 1, n - m - k) <= _EXHAUSTIVE_BLOCKS
        priced = list(_all_blocks(field, k, m, n, known) if exhaustive else _walk(field, k, m, n, rng))
        block, candidates = min([(known.badness, start), *priced])[1], len(priced)
    found = metrics(systematic(field, k, block))
    if found.badness < known.badness:
        return Found(block, found, exhaustive, candidates)
    return Found(start, known, exhaustive, candidates)


# One secret and no redundancy: inner product masking. There is one dual word for each nonzero function u of
# the secret, and each entry of the column adds to its weight on its own.


@cache
def _share_weights(field: Field) -> _Weights:
    """[factor, u - 1]: the bits of a share with that factor that go into the function u."""
    images = np.array([scaling(field, factor) for factor in range(field.mask + 1)], np.uint8)
    functions = np.arange(1, field.mask + 1, dtype=np.uint8)
    weights: _Weights = (np.bitwise_count(images[:, :, None] & functions) & 1).sum(axis=1, dtype=np.uint8)
    return weights


def _extensions(field: Field, column: Iterable[int]) -> _Weights:
    """[factor - 1, u - 1]: the weights of the dual words once `factor` joins the column."""
    table = _share_weights(field)
    weights: _Weights = table[1:] + table[[1, *column]].sum(axis=0, dtype=np.uint8)
    return weights


def _column_badness(weights: _Weights) -> NDArray[np.int64]:
    distance = weights.min(axis=1)
    badness: NDArray[np.int64] = (weights == distance[:, None]).sum(axis=1) - 256 * distance.astype(np.int64)
    return badness


def greedy_column(field: Field, m: int) -> tuple[int, ...]:
    """Each entry is the least of the best for those before it."""
    column: tuple[int, ...] = ()
    for _ in range(m):
        column += (int(_column_badness(_extensions(field, column)).argmin()) + 1,)
    return column


def _best_column(field: Field, m: int) -> tuple[tuple[int, ...], int]:
    def completed(head: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        least = head[-1] if head else 1
        badness = _column_badness(_extensions(field, head)[least - 1 :])
        return int(badness.min()), (*head, least + int(badness.argmin()))

    heads = combinations_with_replacement(range(1, field.mask + 1), m - 1)
    return min(map(completed, heads))[1], comb(field.mask + m - 1, m)


def _good_column(field: Field, m: int, rng: random.Random) -> tuple[tuple[int, ...], int]:
    """Tabu search: any entry but the newest is replaced, by the best that was not used lately."""
    history = [rng.randint(1, field.mask) for _ in range(m)]
    column, best = history.copy(), (0, tuple(history))
    for _ in range(_COLUMN_STEPS):
        column.pop(rng.randrange(m - 1))
        badness = _column_badness(_extensions(field, column))
        best = min(best, (int(badness.min()), tuple(sorted([*column, int(badness.argmin()) + 1]))))
        badness[np.array(history[-min(2 * m, field.mask // 2) :]) - 1] = 0
        column.append(int(badness.argmin()) + 1)
        history.append(column[-1])
    return best[1], _COLUMN_STEPS * field.mask


# Any other shape. Each candidate is priced by `metrics`.

_Priced = tuple[tuple[int, ...], Matrix]


def _all_blocks(field: Field, k: int, m: int, n: int, known: Metrics) -> Iterator[_Priced]:
    """Column by column. A further column only adds dual words, so a bad start is dropped."""
    columns = list(product(range(1, field.mask + 1), repeat=m))
    best = known.badness

    def extend(chosen: Matrix, least: int) -> Iterator[_Priced]:
        nonlocal best
        for index in range(least, len(columns)):
            longer = (*chosen, columns[index])
            block, lanes = transposed(longer), min(k, len(longer))
            encoding = systematic(field, lanes, block)
            if m > 1 and dependent_columns(field, encoding.generator[lanes:], m):
                continue
            badness = metrics(encoding).badness
            if len(longer) == n - m:
                best = min(best, badness)
                yield badness, block
            elif badness < best:
                # The order of the secrets' columns does not matter, nor that of the redundant ones.
                yield from extend(longer, 0 if len(longer) == k else index)

    return extend((), 0)


def _walk(field: Field, k: int, m: int, n: int, rng: random.Random) -> Iterator[_Priced]:
    """Hill climbing over a factor for each row and column of a Cauchy block, which keeps the order m."""
    points = range(field.mask + 2)
    current: _Priced | None = None
    stalled = work = 0
    while work < _BLOCK_WORK:
        if current is None or stalled > _PATIENCE * n:
            is_cauchy = m > 1 and n <= len(points)
            block = cauchy_block(field, m, rng.sample(points, n)) if is_cauchy else plain_block(field, m, n)
            factors, current = [rng.randint(1, field.mask) for _ in range(n)], None
        else:
            block, factors = current[1], [1] * n
            factors[rng.randrange(n)] = rng.randint(1, field.mask)
        block = _scaled(field, block, factors)
        try:
            found = metrics(systematic(field, k, block))
        except PastLimitError:
            work += LISTED_SUMS
            continue
        work += _work(field, k, m, n, found)
        stalled = 0 if current is None or found.badness < current[0] else stalled + 1
        if current is None or found.badness <= current[0]:
            current = found.badness, block
        yield found.badness, block


def _work(field: Field, k: int, m: int, n: int, found: Metrics) -> int:
    """Roughly what it took to find these metrics, in listed sums."""
    bits, distance, sets = field.bits, found.secret_distance, n // (n - m)
    sums = sets * comb((n - m) * bits, distance // sets) if sets > 1 else comb(n * bits, (distance + 1) // 2)
    return _LEAST_WORK + sums + k * bits * found.adjusted_kissing_number


def _scaled(field: Field, block: Matrix, factors: Sequence[int]) -> Matrix:
    """`factors` has one for each row, then one for each column."""
    return tuple(
        tuple(
            field.multiply(field.multiply(entry, a), b)
            for entry, b in zip(row, factors[len(block) :], strict=True)
        )
        for row, a in zip(block, factors, strict=False)
    )
