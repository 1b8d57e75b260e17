"""The t-tests on synthetic traces, against SCALib and scipy on all traces at once."""

import numpy as np
import pytest
from scalib.metrics import MTtest, Ttest
from scipy import stats

from maskc.core.support.run import Run
from maskc.lab.traces.measured import open_measured
from maskc.lab.traces.source import Batch, SamplePlace, TraceSource
from maskc.lab.ttest import pair_campaign, report, welch
from maskc.lab.ttest.assessment import assess
from maskc.lab.ttest.false_alarms import threshold
from maskc.lab.ttest.univariate import INFINITE, Campaign

HERE, ALL = Run(jobs=1), 10**9


class Held(TraceSource):
    """Cut up as a simulation is."""

    is_simulated, gain, chunk_runs = True, 1, 1000

    def __init__(self, traces):
        self.traces, self.groups = traces.astype(np.int16), alternating(len(traces))
        self.runs, self.samples = traces.shape
        self.identity = str(hash(self.traces.tobytes()))
        self.read = []

    def chunk(self, index):
        self.read.append(index)
        return Batch(self.traces[self.rows(index)], {}, None, self.groups[self.rows(index)])

    def place(self, sample):
        return None

    def select(self, samples):
        return Held(self.traces[:, samples])


def alternating(runs):
    return (np.arange(runs) % 2).astype(np.uint16)


def in_files(folder, traces, groups):
    np.save(folder / "traces.npy", traces)
    np.save(folder / "group.npy", groups)
    return open_measured(folder)


def whole(test, traces, groups):
    test.fit_u(traces, groups)
    return test.get_ttest()


def pairs_of(samples):
    return np.array(np.triu_indices(samples, 1), dtype=np.uint32)


def by_pair(source):
    """In the order of `pairs_of`."""
    return assess(source, 2, ALL, HERE).tests[-1].t[np.triu_indices(source.samples, 1)]


def planted(runs):
    """Samples 1, 2 and 3 each hold a secret in that many shares; 4 and 5 hold one share each."""
    rng = np.random.default_rng(2)
    a, b, secret = rng.integers(0, 4, (3, runs))
    secret *= alternating(runs)
    traces = rng.normal(0, 1, (runs, 40))
    for sample, shares in enumerate(
        [[secret], [a, a ^ secret], [a, b, a ^ b ^ secret], [b], [b ^ secret]], 1
    ):
        traces[:, sample] += np.bitwise_count(shares).sum(axis=0)
    return np.rint(50 * traces).astype(np.int16)


@pytest.mark.parametrize("runs", [1001, 20_001, 200_000])
def test_blocks_add_up_to_the_test_of_all_traces(runs):
    source = Held(planted(runs))
    campaign, everything = Campaign(source), (source.traces, source.groups)
    closeness = {"abs": 1e-9} if runs < 8000 else {"abs": 0.15, "rel": 0.02}
    assert campaign.univariate(3, HERE) == pytest.approx(whole(Ttest(3), *everything), **closeness)
    assert by_pair(source) == pytest.approx(whole(MTtest(2, pairs_of(40)), *everything), abs=1e-3)


def test_each_order_finds_its_own_leak():
    source = Held(planted(60_000))
    first, second, third = assess(source, 3, None, HERE).tests
    pairs = assess(source.select([0, 4, 5, 6]), 2, ALL, HERE).tests[-1]
    assert (first.above, first.peak[0].sample) == (1, 1)
    assert abs(second.t[2]) > 8 > abs(second.t[3])
    assert abs(third.t[3]) > 6
    assert (pairs.above, [point.sample for point in pairs.peak]) == (1, [1, 2])


def test_a_leak_too_weak_for_any_block_is_found_in_all():
    traces = np.random.default_rng(3).normal(0, 100, (400_000, 2))
    traces[::2, 1] += 3
    assert not assess(Held(traces[:6000]), 1, None, HERE).leaks
    assert assess(Held(traces), 1, None, HERE).leaks


def test_a_rare_event_of_one_group_is_not_diluted():
    traces = np.zeros((400_000, 1))
    traces[:200_000:4000] = 1
    assert assess(Held(traces), 1, None, HERE).max_t == pytest.approx(50**0.5, rel=0.05)


def test_groups_that_differ_in_skewness_alone_pass_at_order_1():
    traces = np.random.default_rng(4).integers(0, 16, (400_000, 20), dtype=np.int16)
    traces = np.where(traces == 0, 15, -1) * (1 - 2 * alternating(400_000).astype(np.int16))[:, None]
    assert abs(Campaign(Held(traces)).univariate(1, HERE).mean()) < 0.7


def test_files_give_the_test_of_all_traces_even_with_sorted_groups(tmp_path):
    traces = np.random.default_rng(5).integers(-900, 900, (4500, 2100), dtype=np.int16)
    groups = np.repeat([0, 1], [2100, 2400]).astype(np.uint16)
    source = in_files(tmp_path, traces, groups)
    t = Campaign(source).univariate(3, HERE)
    assert t[:2] == pytest.approx(whole(Ttest(2), traces, groups), abs=1e-8)
    assert t[0] == pytest.approx(stats.ttest_ind(traces[:2100], traces[2100:], equal_var=False)[0], rel=1e-3)
    t = by_pair(source.select(range(520)))  # in three tiles
    some = np.ascontiguousarray(pairs_of(520)[:, ::97])
    assert t[::97] == pytest.approx(whole(MTtest(2, some), traces, groups), abs=1e-4)


def test_rare_events_in_unequal_groups_raise_no_alarm(tmp_path):
    traces = (np.random.default_rng(6).random((10_100, 200)) < 0.02).astype(np.int16)
    groups = np.repeat([0, 1], [100, 10_000]).astype(np.uint16)
    assert abs(whole(Ttest(1), traces, groups)).max() > 12
    assessment = assess(in_files(tmp_path, traces, groups), 1, None, HERE)
    assert (assessment.leaks, assessment.groups) == (False, (100, 125))


@pytest.mark.parametrize("runs", [200, 12_000])
def test_constant_samples(runs):
    same = Held(np.full((runs, 3), 7))
    assert assess(same, 3, ALL, HERE).max_t == 0
    differing = Held(same.traces + np.outer(same.groups, [0, 1, 0]))
    assessment = assess(differing, 3, ALL, HERE)
    assert [test.max_t for test in assessment.tests] == [INFINITE, 0, 0]
    assert assessment.strongest.peak[0].sample == 1


def test_bits_that_are_set_in_exactly_half_the_runs():
    """SCALib alone makes many of these infinite, and the true leaks NaN."""
    rng, groups = np.random.default_rng(7), alternating(1400)
    traces = np.empty((1400, 500), dtype=np.int16)
    for group in (0, 1):
        traces[groups == group] = 3 + 14 * rng.permuted(np.tile(alternating(700)[:, None], 500), axis=0)
    traces[groups == 0, 0] = 10
    traces[:, 1] = np.where(groups, traces[:, 2], 20 - traces[:, 2])
    batches = [(traces[n : n + 333], groups[n : n + 333]) for n in range(0, 1400, 333)]
    second = abs(np.nan_to_num(welch.univariate(batches, 2)[1]))
    assert second[0] > 100
    assert second[1:].max() < 1
    traces[:, 3] = np.where(np.arange(1400) < 2, 20 - traces[:, 4], traces[:, 4])
    pairs = assess(Held(traces), 2, ALL, HERE).tests[-1]
    assert abs(pairs.t[1, 2]) > 100
    assert pairs.above == 1


def test_a_peak_without_a_source_line_gets_the_nearest():
    source, lines = Held(planted(1000)), {4: "far.mask:9", 3: "toy.mask:7"}
    source.place = lambda sample: SamplePlace(
        sample, 0x40, "ldr r4, [sp]", "load bus", None, lines.get(sample)
    )
    assessment = assess(source, 1, None, HERE)
    assert "cycle 1, 0x40 `ldr r4, [sp]`: load bus, near toy.mask:7" in report.text(assessment)
    assert report.facts(assessment)["peak"][0]["near"] == "toy.mask:7"


def test_constant_and_identical_samples_are_not_paired_and_the_threshold_counts_the_rest():
    traces = planted(4000)
    source = Held(np.hstack([traces, traces[:, :7], np.full((4000, 3), 9)]))
    assessment = assess(source, 2, ALL, HERE)
    pairs = assessment.tests[-1]
    assert pairs.count == 40 * 39 // 2
    assert assessment.threshold == threshold(2 * 50 + pairs.count, 2000, 2)
    assert pairs.t[44, 5] == pairs.t[4, 5] != 0


def test_a_long_trace_gives_a_map_that_keeps_the_peak(monkeypatch):
    source = Held(planted(20_000))
    exact = assess(source, 2, ALL, HERE).tests[-1]
    monkeypatch.setattr(pair_campaign, "MAP_SIDE", 10)
    coarse = assess(source, 2, ALL, HERE).tests[-1]
    assert (coarse.cell, coarse.peak, coarse.above) == (4, exact.peak, exact.above)
    assert (abs(coarse.t) == abs(exact.t).reshape(10, 4, 10, 4).max(axis=(1, 3))).all()


def test_interrupted_pairs_go_on_to_the_same_result(monkeypatch, caplog):
    def interrupt(step, done, total):
        if step.startswith("bivariate") and done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(pair_campaign, "_PART_CELLS", 1)
    source = Held(planted(4000))
    expected = assess(source, 2, 100, HERE).tests[-1]
    with pytest.raises(KeyboardInterrupt):
        assess(source, 2, 100, Run(jobs=1, progress=interrupt))
    resumed = assess(source, 2, 100, HERE).tests[-1]
    assert "bivariate t-test resumes" in caplog.text
    assert (resumed.t == expected.t).all()
    assert (resumed.above, resumed.peak) == (expected.above, expected.peak)


def test_an_interrupted_campaign_goes_on_to_the_same_result():
    def interrupt(step, done, total):
        if done == 3:
            raise KeyboardInterrupt

    source = Held(planted(20_000))
    expected = Campaign(source).univariate(2, HERE)
    with pytest.raises(KeyboardInterrupt):
        Campaign(source).univariate(2, Run(jobs=1, progress=interrupt))
    source.read.clear()
    assert (Campaign(source).univariate(2, HERE) == expected).all()
    assert source.read == list(range(8, 20))
