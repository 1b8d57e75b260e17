"""CPA, templates and the metrics on made-up traces, against numpy, SciPy and SCALib."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scalib.attacks import Cpa as ScalibCpa
from scipy.stats import multivariate_normal

from maskc import MaskcError
from maskc.compiler.frontend.library import load
from maskc.core.support.run import Run
from maskc.lab.attack import correlation, cpa
from maskc.lab.attack.cpa import Cpa
from maskc.lab.attack.experiments import Experiments, RankStep, milestones, standing
from maskc.lab.attack.intermediate import find_intermediate
from maskc.lab.attack.profiling import Classes, points_of_interest
from maskc.lab.attack.report import traces_needed
from maskc.lab.attack.templates import profile
from maskc.lab.traces.measured import open_measured
from support.chunks import local_cluster

HERE, KEY, SAMPLES = Run(jobs=1), 0x3C, 12
PLAIN, MASK, MASKED = 2, 5, 9  # where they leak


@pytest.fixture(scope="module")
def sbox():
    return find_intermediate(load("aes"), "encrypt", "sbox")


@dataclass
class Maker:
    folder: object
    sbox: object

    def __call__(self, runs, masked, key=KEY, seed=0):
        """Returns the source, and its traces, blocks and S-box outputs."""
        rng, folder = np.random.default_rng(seed), self.folder / str(seed)
        block, keys, mask = rng.integers(256, size=(3, runs, 1), dtype=np.uint8)
        inputs = {"block": block, "round_keys": keys if key is None else np.full_like(keys, key)}
        value = self.sbox.actual(inputs, runs).astype(np.uint8)
        traces = rng.normal(500, 1, (runs, SAMPLES))
        leaks = {MASK: mask[:, 0], MASKED: mask[:, 0] ^ value} if masked else {PLAIN: value}
        for sample, word in leaks.items():
            traces[:, sample] -= np.bitwise_count(word)
        traces = np.rint(16 * traces).astype(np.int16)
        folder.mkdir()
        for name, array in {
            "traces": traces,
            **{f"in_{name}": each for name, each in inputs.items()},
        }.items():
            np.save(folder / f"{name}.npy", array)
        return replace(open_measured(folder), chunk_runs=256), traces, block[:, 0], value


@pytest.fixture
def make(tmp_path, sbox):
    return Maker(tmp_path, sbox)


def table_of(sbox):
    """Blocks x guesses."""
    return sbox.guessed(sbox.known({"block": np.arange(256, dtype=np.uint8)[:, None]}, 256))


def scores_of(source, sbox, distinguisher, traces):
    outcome = Experiments(source, sbox, distinguisher, milestones(traces), 1, False).run(HERE, shown=256)
    return np.array([guess.score for guess in sorted(outcome.best, key=lambda each: each.value)]), outcome


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("runs", [7, 1500])
@pytest.mark.parametrize("is_cramped", [False, True])
def test_cpa_is_pearsons_correlation(make, sbox, monkeypatch, order, runs, is_cramped):
    if is_cramped:
        monkeypatch.setattr(correlation, "_CELLS", 256 * (5, 25)[order - 1])
        monkeypatch.setattr(cpa, "_MOST_SLOTS", 100)
    source, traces, block, _ = make(runs, masked=order == 2)
    points = traces - traces.mean(axis=0)
    if order == 2:
        points = (points[:, :, None] * points[:, None, :]).reshape(runs, -1)
    predictions = np.bitwise_count(table_of(sbox))[block]
    expected = np.abs(np.corrcoef(predictions.T, points.T)[:256, 256:]).max(axis=1)

    distinguisher = Cpa(sbox, order, tuple(range(SAMPLES)))
    scores, outcome = scores_of(source, sbox, distinguisher, runs)
    assert (distinguisher.parts > 1) == is_cramped
    assert scores == pytest.approx(expected, abs=1e-4)
    if runs > 1000:
        assert (outcome.best[0].value, outcome.best[0].samples) == (
            KEY,
            [(PLAIN,), (MASK, MASKED)][order - 1],
        )


def test_cpa_agrees_with_scalib(make, sbox):
    source, traces, block, _ = make(5000, masked=False)
    theirs = ScalibCpa(256, ScalibCpa.Xor, use_64bit=True)
    theirs.fit_u(traces, block[:, None].astype(np.uint16))
    model = np.bitwise_count(table_of(sbox)[:, 0]).astype(np.float64)
    expected = np.abs(theirs.get_correlation(np.tile(model[None, :, None], (1, 1, SAMPLES)))[0]).max(axis=1)
    # SCALib takes the variance of the model over all values, and not over the runs.
    scores, _ = scores_of(source, sbox, Cpa(sbox, 1, tuple(range(SAMPLES))), 5000)
    assert scores == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("order", [1, 2])
def test_constant_samples_leave_all_guesses_tied(make, sbox, order):
    source, traces, *_ = make(300, masked=False)
    np.save(source.traces.path, np.full_like(traces, 1234))
    flat = open_measured(source.traces.path.parent)
    outcome = Experiments(flat, sbox, Cpa(sbox, order, (0, 1)), (5, 150), 2, True).run(HERE)
    assert [(step.success_rate, step.guessing_entropy) for step in outcome.curve] == [(1 / 256, 128.5)] * 2


def test_ties_count_as_if_shuffled():
    scores = np.array([[3, 3, 1, 3], [3, 2, 2, 1], [1, 2, 3, 4], [1, 1 + 1e-7, 0, 0]])
    success, rank = standing(scores, np.array([0, 1, 3, 0]), 1e-5)
    assert (success.tolist(), rank.tolist()) == ([1 / 3, 0, 1, 0.5], [2, 2.5, 1, 1.5])


def test_the_traces_needed_are_those_from_which_success_lasts():
    def needed(*rates):
        return traces_needed(tuple(RankStep(n, rate, 1, 0) for n, rate in enumerate(rates, 1)))

    assert [needed(1, 0.5, 0.9, 1), needed(1, 1, 0.8), needed(None)] == [3, None, None]


@pytest.mark.parametrize("by_value", [False, True])
def test_points_of_interest(make, sbox, by_value):
    plain, masked = (make(3000, each, key=None, seed=each)[0] for each in (0, 1))
    assert points_of_interest(plain, Classes(sbox, by_value), 1, 1, HERE) == (PLAIN,)
    assert points_of_interest(plain, Classes(sbox, by_value), 2, 1, HERE) == (PLAIN,)
    assert points_of_interest(masked, Classes(sbox, by_value), 2, 2, HERE) == (MASK, MASKED)


def test_templates_are_gaussian_likelihoods(make, sbox):
    known, traces, _, value = make(8000, masked=True, key=None, seed=1)
    templates = profile(known, Classes(sbox, False), 2, (MASK, MASKED), HERE)
    members = traces[np.bitwise_count(value) == 3][:, [MASK, MASKED]]
    assert templates.means[3] == pytest.approx(members.mean(axis=0))
    assert templates.covariances[3] == pytest.approx(np.cov(members.T), rel=0.02)

    source, traces, block, _ = make(300, masked=True)
    densities = map(multivariate_normal, templates.means, templates.covariances)
    likelihoods = np.transpose([each.logpdf(traces[:, [MASK, MASKED]]) for each in densities])
    expected = np.take_along_axis(likelihoods, np.bitwise_count(table_of(sbox))[block], axis=1).sum(axis=0)
    assert scores_of(source, sbox, templates, 300)[0] == pytest.approx(expected - expected.max())


@pytest.mark.parametrize(
    ("masked", "order", "by_value", "succeeds"),
    [
        (False, 1, False, True),
        (False, 1, True, True),
        (True, 1, False, False),
        (True, 2, False, True),
        (True, 2, True, True),
    ],
)
def test_masks_hide_the_means_but_not_the_covariances(make, sbox, masked, order, by_value, succeeds):
    known, source = make(20_000, masked, key=None, seed=1)[0], make(5000, masked)[0]
    templates = profile(known, Classes(sbox, by_value), order, (PLAIN, MASK, MASKED), HERE)
    last = Experiments(source, sbox, templates, (1000,), 5, True).run(HERE).curve[-1]
    assert last.success_rate == succeeds
    assert last.guessing_entropy == 1 if succeeds else last.guessing_entropy > 30


def test_experiments_take_separate_traces(make, sbox):
    source, traces, *_ = make(400, masked=False)
    traces[100:200] = traces[:100]
    np.save(source.traces.path, traces)
    for chunk_runs in 64, 256:
        spoilt = replace(open_measured(source.traces.path.parent), chunk_runs=chunk_runs)
        assert (
            Experiments(spoilt, sbox, Cpa(sbox, 1, (PLAIN,)), (100,), 4, True).run(HERE).curve[0].success_rate
            == 0.75
        )


def test_a_secret_that_changes_is_refused(make, sbox):
    with pytest.raises(MaskcError, match=r"\(round_keys byte 0\) changes"):
        Experiments(make(50, False, key=None)[0], sbox, Cpa(sbox, 1, (0,)), (50,), 1, True).run(HERE)


@pytest.fixture
def tiled(make, sbox, monkeypatch):
    distinguisher = Cpa(sbox, 2, tuple(range(SAMPLES)))
    with monkeypatch.context() as patch:
        patch.setattr(correlation, "_CELLS", 256 * 36)
        assert distinguisher.parts == 3
    return Experiments(make(900, masked=True)[0], sbox, distinguisher, milestones(300), 3, True)


@pytest.mark.parametrize("stop", [2, 3, 7])
def test_it_resumes_to_the_same_result(tiled, stop, caplog):
    def interrupt(step, done, total):
        if done > stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiled.run(Run(jobs=1, progress=interrupt))
    assert tiled.run(HERE) == tiled.run(HERE)
    assert caplog.text.count(f"resumes after {stop} of 9") == 1


@pytest.mark.full
def test_the_workers_do_not_matter(tiled):
    with local_cluster() as cluster:
        assert tiled.run(HERE) == tiled.run(Run(jobs=2)) == tiled.run(Run(cluster=cluster.scheduler_address))
