"""The search for the block R of H = [R, I_m] with the best metrics, among the codes of order m.

A small space is searched whole. A large one gets a local search from a fixed seed, bounded by a count of
steps and never by the clock, so it gives the same answer everywhere.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.algebra.code_families import cauchy_block, plain_block
from maskc.compiler.algebra.code_metrics import Metrics, PastLimitError, metrics, scaling, systematic
from maskc.compiler.algebra.matrices import Matrix, dependent_columns, transposed
from maskc.compiler.algebra.scalars import Field

_EXHAUSTIVE_COLUMNS = 3_000_000  # a single column is priced by table, 255 at a time
_EXHAUSTIVE_BLOCKS = 40_000
_COLUMN_STEPS = 20_000
_BLOCK_STEPS = 5_000
_BLOCK_SUMS = 50_000_000  # in all steps together, so that a code with costly metrics gets fewer
_PATIENCE = 50  # steps without gain, for each number that can change, before a fresh start

_Weights = NDArray[np.uint8]


@dataclass(frozen=True)
class Found:
    block: Matrix
    metrics: Metrics
    exhaustive: bool
    candidates: int  # the codes priced


def search(field: Field, k: int, m: int, n: int, start: Matrix, seed: int = 0) -> Found:
    """The best code found, which is `start` unless another is better."""
    known = metrics(systematic(field, k, start))
    rng = random.Random(seed)
    if n == m + 1:
        exhaustive = comb(field.mask + m - 1, m) <= _EXHAUSTIVE_COLUMNS
        column, candidates = _best_column(field, m) if exhaustive else _good_column(field, m, rng)
        block = transposed([column])
    else:
        exhaustive = comb(field.mask**m + k - 1, k) * comb(field.mask**m + n - m - k - 1, n - m - k) <= (
            _EXHAUSTIVE_BLOCKS
        )
        steps = _steps(field, m, n, known)
        priced = list(_all_blocks(field, k, m, n) if exhaustive else _walk(field, k, m, n, steps, rng))
        block, candidates = min(priced)[1], len(priced)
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


def _priced(field: Field, k: int, block: Matrix) -> _Priced:
    try:
        return metrics(systematic(field, k, block)).badness, block
    except PastLimitError:
        return (0,), block  # worse than any code with figures


def _all_blocks(field: Field, k: int, m: int, n: int) -> Iterator[_Priced]:
    """The order of the secrets' columns does not matter, nor that of the redundant ones."""
    columns = list(product(range(1, field.mask + 1), repeat=m))
    for secret, redundant in product(*(combinations_with_replacement(columns, c) for c in (k, n - m - k))):
        block = transposed(secret + redundant)
        if m == 1 or dependent_columns(field, systematic(field, k, block).generator[k:], m) is None:
            yield _priced(field, k, block)


def _steps(field: Field, m: int, n: int, known: Metrics) -> int:
    distance, sets = known.secret_distance + 1, n // (n - m)
    dimension = (n - m) * field.bits
    sums = sets * comb(dimension, distance // sets) if sets > 1 else comb(n * field.bits, (distance + 1) // 2)
    return max(10, min(_BLOCK_STEPS, _BLOCK_SUMS // sums))


def _walk(field: Field, k: int, m: int, n: int, steps: int, rng: random.Random) -> Iterator[_Priced]:
    """Hill climbing over a factor for each row and column of a Cauchy block, so that every step has order m."""
    points = range(field.mask + 2)
    base: Callable[[], Matrix] = (
        (lambda: cauchy_block(field, m, rng.sample(points, n)))
        if m > 1 and n <= len(points)
        else (lambda: plain_block(field, m, n))
    )
    current: _Priced | None = None
    stalled = 0
    for _ in range(steps):
        if current is None or stalled > _PATIENCE * n:
            current = trial = _priced(
                field, k, _scaled(field, base(), [rng.randint(1, field.mask) for _ in range(n)])
            )
            stalled = 0
        else:
            factors = [1] * n
            factors[rng.randrange(n)] = rng.randint(1, field.mask)
            trial = _priced(field, k, _scaled(field, current[1], factors))
            stalled = 0 if trial[0] < current[0] else stalled + 1
            if trial[0] <= current[0]:
                current = trial
        yield trial


def _scaled(field: Field, block: Matrix, factors: Sequence[int]) -> Matrix:
    """`factors` has one for each row, then one for each column."""
    return tuple(
        tuple(
            field.multiply(field.multiply(entry, a), b)
            for entry, b in zip(row, factors[len(block) :], strict=True)
        )
        for row, a in zip(block, factors, strict=False)
    )
