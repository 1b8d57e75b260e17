"""Chooses the pairs of samples to test: all if they fit, and otherwise those most likely to join shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from maskc.lab.array_types import Indices
from maskc.lab.traces.source import Timeline

PAIRS = 64_000_000  # by default. They take under a minute for 10,000 traces

_LONGEST_SEGMENT, _SHORTEST_SEGMENT = 512, 16  # products of smaller matrices are slow
_MOST_COLUMNS = 2048
_FOR_INPUTS, _FOR_TRANSFERS = 0.25, 0.35  # at most, of the pairs. The sliding window has the rest


class Tile(NamedTuple):
    """Each row with each column, or without columns each two rows. Both rise, and share no sample."""

    rows: Indices
    columns: Indices | None = None

    @property
    def pairs(self) -> int:
        return comb(len(self.rows), 2) if self.columns is None else len(self.rows) * len(self.columns)

    @property
    def others(self) -> Indices:
        return self.rows if self.columns is None else self.columns


@dataclass(frozen=True)
class Pairing:
    """Which pairs are tested. docs/reference/lab/leak.md explains the fields."""

    all: bool
    within: int | None = None
    loads_and_stores_within: int | None = None
    loads_and_stores: str | None = None
    input_shares: str | None = None


def choose_pairs(timeline: Timeline, stand_ins: Indices, most: int) -> tuple[list[Tile], Pairing]:
    """`stand_ins` has for each sample the first that is identical to it, or -1 if it is constant."""
    distinct = np.unique(stand_ins[stand_ins >= 0])
    if comb(len(distinct), 2) <= most:
        return list(_all_of(distinct)), Pairing(all=True)

    transfers, inputs = (_in_order(stand_ins[each]) for each in (timeline.transfers, timeline.inputs))
    if len(transfers) * len(distinct) <= (_FOR_INPUTS + _FOR_TRANSFERS) * most:
        hubs = np.union1d(transfers, inputs)
    else:
        hubs = np.sort(inputs[: int(_FOR_INPUTS * most) // len(distinct)])
    others = np.setdiff1d(distinct, hubs)
    tiles = [*_all_of(hubs), *_across(hubs, others)]

    def sliding(samples: Indices, times: Indices, pairs: float) -> int:
        left = np.isin(stand_ins[samples], others)
        more, reach = _sliding(stand_ins[samples][left], times[left], int(pairs))
        tiles.extend(more)
        return reach

    apart, others_moved = None, np.setdiff1d(transfers, hubs)
    if comb(len(others_moved), 2) <= _FOR_TRANSFERS * most:
        tiles += _all_of(others_moved)
    else:
        moved = np.isin(timeline.samples, timeline.transfers)
        apart = sliding(timeline.samples[moved], timeline.times[moved], _FOR_TRANSFERS * most)
    within = sliding(timeline.samples, timeline.times, most - sum(tile.pairs for tile in tiles))
    shares = np.isin(inputs, hubs)
    return tiles, Pairing(
        all=False,
        within=within,
        loads_and_stores=None if not transfers.size else "each other" if others_moved.size else "all samples",
        loads_and_stores_within=apart,
        input_shares=None if not shares.any() else "all" if shares.all() else "first",
    )


def _in_order(samples: Indices) -> Indices:
    """Each once, where it first comes."""
    samples = samples[samples >= 0]
    return samples[np.sort(np.unique(samples, return_index=True)[1])]


def _all_of(samples: Indices) -> Iterator[Tile]:
    for start in range(0, len(samples), _LONGEST_SEGMENT):
        rows, later = np.split(samples[start:], [_LONGEST_SEGMENT])
        yield from _with_later(rows, later)


def _with_later(rows: Indices, later: Indices) -> Iterator[Tile]:
    if len(rows) > 1:
        yield Tile(rows)
    yield from _across(rows, later)


def _across(rows: Indices, columns: Indices) -> Iterator[Tile]:
    for left in range(0, len(columns), _MOST_COLUMNS):
        for top in range(0, len(rows), _LONGEST_SEGMENT):
            yield Tile(rows[top : top + _LONGEST_SEGMENT], columns[left : left + _MOST_COLUMNS])


def _sliding(samples: Indices, times: Indices, most: int) -> tuple[list[Tile], int]:
    """Pairs each segment with itself and the next few. Also gives the time within which no pair is missed."""
    if not samples.size:
        return [], 0
    order = np.argsort(times, kind="stable")
    samples, times = samples[order], times[order]
    length = min(max(most // len(samples) // 4, _SHORTEST_SEGMENT), _LONGEST_SEGMENT)
    starts = _segments(samples, length)
    ahead = max(1, int(most / (len(starts) * length**2) - 0.5))
    ends = [*starts[1:], *[len(samples)] * (ahead + 1)]
    tiles: list[Tile] = []
    reach = times[-1] - times[0]
    for start, end, beyond in zip(starts, ends, ends[ahead:], strict=False):
        rows = np.unique(samples[start:end])
        tiles += _with_later(rows, np.setdiff1d(samples[end:beyond], rows))
        if beyond < len(samples):
            reach = min(reach, times[beyond] - times[end - 1] - 1)
    return tiles, max(int(reach), 0)


def _segments(samples: Indices, length: int) -> list[int]:
    """Where each begins. It holds so many different samples."""
    starts = [0]
    seen: set[int] = set()
    for position, sample in enumerate(samples.tolist()):
        if sample not in seen and len(seen) == length:
            starts.append(position)
            seen = set()
        seen.add(sample)
    return starts
