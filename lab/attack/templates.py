"""Gaussian templates: a guess scores the log-likelihood of the traces under the classes that it predicts.

At order 1 the classes differ in their means, and share one covariance matrix. Masking makes the means equal,
so at order 2 each class has its own matrix.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maskc.core.support.campaign import Totals, accumulate
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.lab.attack.bit_circuit import BitArray
from maskc.lab.attack.correlation import as_labels, grouped
from maskc.lab.attack.experiments import Scores
from maskc.lab.attack.profiling import Classes
from maskc.lab.traces.source import TraceSource

_ROUNDING = 1 / 12  # the variance of rounding to a whole sample; it keeps a matrix without noise invertible
_CELLS = 1 << 22


@dataclass(frozen=True)
class Templates:
    classes: Classes
    points: tuple[int, ...]
    means: NDArray[np.float64]  # classes x points
    covariances: NDArray[np.float64]  # classes x points x points

    precision = 1e-12
    parts = 1

    @property
    def identity(self) -> str:
        digest = hashlib.sha256(self.means.tobytes() + self.covariances.tobytes()).hexdigest()
        return repr(("templates", self.classes.identity, self.points, digest))

    def samples(self, part: int) -> NDArray[np.intp]:
        return np.array(self.points, np.intp)

    def start(self, part: int, typical: NDArray[np.int16]) -> "_Tally":
        return _Tally(self)

    def point(self, part: int, index: int) -> tuple[int, ...]:
        return ()


def profile(
    source: TraceSource, classes: Classes, order: int, points: tuple[int, ...], run: Run
) -> Templates:
    chosen = source.select(np.array(points, np.intp))
    identity = repr((chosen.identity, classes.identity))
    totals = accumulate(_Moments(chosen, classes), chosen.chunks, _add, identity, run, "profiling")
    runs, sums = totals["runs"][:, None], totals["sums"]
    if np.count_nonzero(runs) < 2:
        raise MaskcError(
            f"`{classes.intermediate.name}` is in one class in all profiling traces; its inputs have to vary"
        )
    means = np.where(runs > 0, sums / np.maximum(runs, 1), sums.sum(axis=0) / runs.sum())
    scatters = totals["products"] - sums[:, :, None] * means[:, None, :]
    freedom = np.maximum(runs - 1, 0)[:, :, None]
    pooled = scatters.sum(axis=0) / max(1, freedom.sum()) + _ROUNDING * np.eye(len(points))
    if order == 1:
        return Templates(classes, points, means, np.tile(pooled, (classes.count, 1, 1)))
    # A rare class has too few runs for a matrix of its own, so the pooled one counts as some more.
    prior = 2 * len(points)
    return Templates(classes, points, means, (scatters + prior * pooled) / (freedom + prior))


@dataclass(frozen=True)
class _Moments:
    source: TraceSource
    classes: Classes

    def __call__(self, chunk: int) -> Totals:
        batch = self.source.chunk(chunk)
        labels, traces = self.classes.of_runs(batch), batch.traces.astype(np.float64)
        members = [traces[labels == label] for label in range(self.classes.count)]
        return {
            "runs": np.array([len(each) for each in members]),
            "sums": np.array([each.sum(axis=0) for each in members]),
            "products": np.array([each.T @ each for each in members]),
        }


def _add(totals: Totals | None, moments: Totals) -> Totals:
    return {key: totals[key] + moments[key] for key in moments} if totals else moments


class _Tally:
    def __init__(self, templates: Templates) -> None:
        self._classes, self._means = templates.classes, templates.means
        roots = np.linalg.cholesky(templates.covariances)
        self._whiteners = np.linalg.inv(roots).transpose(0, 2, 1)
        self._log_scales = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        self._scores = np.zeros(self._classes.intermediate.guesses)

    def add(self, traces: NDArray[np.int16], known: BitArray) -> None:
        distances = [
            np.square((traces - mean) @ whitener).sum(axis=1)
            for mean, whitener in zip(self._means, self._whiteners, strict=True)
        ]
        likelihoods = -0.5 * np.transpose(distances) - self._log_scales
        groups, step = list(grouped(known)), _CELLS // len(self._scores)
        for start in range(0, len(groups), step):
            labels, members = zip(*groups[start : start + step], strict=True)
            predicted = self._classes.of(self._classes.intermediate.guessed(as_labels(list(labels))))
            by_label = np.array([likelihoods[runs].sum(axis=0) for runs in members])
            self._scores += np.take_along_axis(by_label, predicted, axis=1).sum(axis=0)

    def scores(self) -> tuple[Scores, NDArray[np.intp]]:
        """Relative to the best guess, so that they read as the logarithm of odds."""
        return self._scores - self._scores.max(), np.zeros(len(self._scores), np.intp)
