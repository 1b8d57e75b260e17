"""The bivariate test of a source of traces, cut into parts that run anywhere.

A first pass takes the mean of each sample, and finds those that are constant or identical. Then each part
tests some tiles of pairs on all runs. Of the many t, only a map of bounded size is kept.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskc.core.support.campaign import Totals, accumulate
from maskc.core.support.run import Run
from maskc.lab.array_types import Indices, Reals
from maskc.lab.traces.source import FIXED, RANDOM
from maskc.lab.ttest.covariance import bivariate
from maskc.lab.ttest.pairing import Tile
from maskc.lab.ttest.univariate import Campaign, CampaignPart

MAP_SIDE = 2000

_PART_CELLS, _PART_SAMPLES = 12_000_000, 1 << 16  # a cell takes 32 bytes
_PRINTS, _PRINT_BITS = 4, 20  # random sums of a sample over the runs, which stay exact in a double
_SURVEY_COLUMNS = 256  # at a time, to stay in the cache


class Survey(NamedTuple):
    means: Reals  # groups x samples
    stand_ins: Indices  # for each sample the first that is identical to it, or -1 if it is constant


@dataclass(frozen=True)
class PairResults:
    t: Reals  # symmetric. A cell has the largest t, of either sign, among `cell` x `cell` samples
    cell: int
    above: int
    max_t: float
    peak: tuple[int, int]


def survey(campaign: Campaign, run: Run) -> Survey:
    parts, samples = campaign.parts, campaign.source.samples

    def add(totals: Totals | None, result: tuple[CampaignPart, Reals, NDArray[np.int64]]) -> Totals:
        part, sums, prints = result
        totals = totals or {"sums": np.zeros((2, samples)), "prints": np.zeros((_PRINTS, samples), np.int64)}
        totals["sums"][:, part.samples] += sums
        totals["prints"][:, part.samples] += prints
        return totals

    work = partial(_survey_part, campaign)
    totals = accumulate(work, len(parts), add, campaign.source.identity, run, "means")
    _, firsts, kinds = np.unique(totals["prints"], axis=1, return_index=True, return_inverse=True)
    stand_ins = np.where(totals["prints"].any(axis=0), firsts[kinds.reshape(-1)], -1)
    return Survey(totals["sums"] / np.array(campaign.group_sizes)[:, None], stand_ins)


def _survey_part(campaign: Campaign, number: int) -> tuple[CampaignPart, Reals, NDArray[np.int64]]:
    """The weights of a print add up to 0 in each batch, so a constant sample has the print 0."""
    part = campaign.parts[number]
    source = campaign.select(part.samples)
    sums, prints = np.zeros((2, source.samples)), np.zeros((_PRINTS, source.samples), dtype=np.int64)
    generator = np.random.default_rng(part.chunks.start)
    for traces, groups in campaign.batches(source, part.chunks):
        weights = generator.integers(0, 1 << _PRINT_BITS, (_PRINTS, len(groups)))
        rows = np.vstack([groups == FIXED, groups == RANDOM, weights - np.roll(weights, 1, axis=1)]) * 1.0
        for start in range(0, source.samples, _SURVEY_COLUMNS):
            columns = slice(start, start + _SURVEY_COLUMNS)
            product = rows @ traces[:, columns].astype(np.float64)
            sums[:, columns] += product[:2]
            prints[:, columns] += product[2:].astype(np.int64)
    return part, sums, prints


def assess_pairs(
    campaign: Campaign, found: Survey, tiles: Sequence[Tile], limit: float, run: Run
) -> PairResults:
    samples = campaign.source.samples
    cell = -(-samples // MAP_SIDE)
    side, parts = -(-samples // cell), list(_parts(tiles))

    def add(totals: Totals | None, results: list[_Summary]) -> Totals:
        totals = totals or {"t": np.zeros((side, side)), "above": np.array(0), "peak": np.array([-1.0, 0, 0])}
        for each in results:
            cells = np.ix_(each.rows, each.columns)
            totals["t"][cells] = _larger(totals["t"][cells], each.t)
            totals["above"] += each.above
            if each.peak[0] > totals["peak"][0]:
                totals["peak"] = np.array(each.peak)
        return totals

    digest = hashlib.sha256(f"{campaign.source.identity} {limit}".encode())
    for tile in tiles:
        digest.update(tile.rows.tobytes() + b"x" + tile.others.tobytes())
    work = partial(_test_part, campaign, found.means, parts, limit, cell)
    totals = accumulate(work, len(parts), add, digest.hexdigest(), run, "bivariate t-test")
    t = _larger(totals["t"], totals["t"].T)
    if cell == 1:
        own = np.where(found.stand_ins < 0, np.arange(samples), found.stand_ins)
        t = t[np.ix_(own, own)]
    size, *peak = totals["peak"].tolist()
    return PairResults(t, cell, int(totals["above"]), size, (int(min(peak)), int(max(peak))))


class _Summary(NamedTuple):
    """Of a tile."""

    rows: Indices  # of the map
    columns: Indices
    t: Reals
    above: int
    peak: tuple[float, int, int]  # |t|, and its two samples


def _parts(tiles: Sequence[Tile]) -> Iterator[list[Tile]]:
    part: list[Tile] = []
    cells = 0
    samples: set[int] = set()
    for tile in tiles:
        cells += len(tile.rows) * len(tile.others)
        samples.update(tile.rows.tolist(), tile.others.tolist())
        part.append(tile)
        if cells >= _PART_CELLS or len(samples) >= _PART_SAMPLES:
            yield part
            part, cells, samples = [], 0, set()
    if part:
        yield part


def _test_part(
    campaign: Campaign, means: Reals, parts: list[list[Tile]], limit: float, cell: int, number: int
) -> list[_Summary]:
    tiles = parts[number]
    samples = np.unique(np.concatenate([each for tile in tiles for each in (tile.rows, tile.others)]))
    local = [Tile(*(samples.searchsorted(each) for each in tile if each is not None)) for tile in tiles]
    source = campaign.source.select(samples)
    results = bivariate(campaign.batches(source, range(source.chunks)), means[:, samples], local)
    return [_summary(tile, t, limit, cell) for tile, t in zip(tiles, results, strict=True)]


def _summary(tile: Tile, t: Reals, limit: float, cell: int) -> _Summary:
    size = abs(t)
    if tile.columns is None:
        np.fill_diagonal(size, -1)  # no peak, even if all t are 0
    row, column = np.unravel_index(size.argmax(), size.shape)
    peak = float(size[row, column]), int(tile.rows[row]), int(tile.others[column])
    (rows, tops), (columns, lefts) = (
        np.unique(samples // cell, return_index=True) for samples in (tile.rows, tile.others)
    )
    low, high = (each.reduceat(each.reduceat(t, lefts, axis=1), tops) for each in (np.minimum, np.maximum))
    return _Summary(rows, columns, _larger(low, high), int((size > limit).sum()), peak)


def _larger(first: NDArray[Any], second: NDArray[Any]) -> Reals:
    return np.where(abs(first) >= abs(second), first, second)
