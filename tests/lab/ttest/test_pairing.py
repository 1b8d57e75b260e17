"""What `choose_pairs` says that it covers, against the pairs of its tiles."""

import numpy as np
import pytest

from maskc.lab.traces.source import Timeline
from maskc.lab.ttest.pairing import choose_pairs

SAMPLES = 1500


def chosen(most, transfers):
    """A fifth of the events repeat an earlier sample, and a tenth of the samples equal another."""
    rng = np.random.default_rng(0)
    samples = np.arange(SAMPLES)
    at = rng.integers(1, SAMPLES, SAMPLES // 4)
    samples = np.insert(samples, at, rng.integers(0, at))
    stand_ins = np.arange(SAMPLES)
    stand_ins[10::10], stand_ins[7::100] = rng.choice([1, 2, 3, 4], SAMPLES // 10 - 1), -1
    moved = rng.choice(SAMPLES, transfers, replace=False)
    timeline = Timeline(samples, np.arange(len(samples)) // 3, moved, moved[:12])
    tiles, pairing = choose_pairs(timeline, stand_ins, most)
    tested = np.eye(SAMPLES + 1, dtype=bool)
    tested[-1] = True  # a constant has no pair to test
    for tile in tiles:
        assert tile.columns is None or not np.intersect1d(*tile).size
        tested[np.ix_(tile.rows, tile.others)] = True
    tested |= tested.T
    return tested[np.ix_(stand_ins, stand_ins)], timeline, pairing, sum(tile.pairs for tile in tiles)


def holds_within(tested, samples, times, reach):
    return tested[np.ix_(samples, samples)][abs(times[:, None] - times) <= reach].all()


def test_all_pairs_are_taken_once_if_they_fit():
    tested, _, pairing, count = chosen(1336 * 1335 // 2, 50)
    assert pairing.all and tested.all()
    assert count == 1336 * 1335 // 2


@pytest.mark.parametrize(
    ("most", "transfers", "against", "inputs", "is_sliding"),
    [
        (400_000, 100, "all samples", "all", False),
        (400_000, 400, "each other", "all", False),
        (200_000, 800, "each other", "all", True),
        (50_000, 150, "each other", "first", False),
        (200_000, 0, None, None, False),
    ],
)
def test_otherwise_what_is_claimed_is_covered(most, transfers, against, inputs, is_sliding):
    tested, timeline, pairing, count = chosen(most, transfers)
    assert (pairing.all, pairing.loads_and_stores, pairing.input_shares) == (False, against, inputs)
    assert (pairing.loads_and_stores_within is not None) == is_sliding
    assert most / 2 < count < 1.5 * most

    assert pairing.within > 0 and holds_within(tested, timeline.samples, timeline.times, pairing.within)
    moved = np.isin(timeline.samples, timeline.transfers)
    reach = pairing.loads_and_stores_within if is_sliding else SAMPLES
    assert holds_within(tested, timeline.samples[moved], timeline.times[moved], reach)
    assert tested[timeline.inputs[: 1 if inputs == "first" else None]].all()
    assert against != "all samples" or tested[timeline.transfers].all()
