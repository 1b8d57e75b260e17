"""Repeats an attack on separate traces, and ranks the right guess as the traces come in.

The metrics are those of Standaert, Malkin and Yung: the success rate is the chance that the right guess comes
first, and the guessing entropy is its mean rank, from 1. Guesses that tie count as if put in a random order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from maskc.core.support.campaign import Totals, accumulate
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.lab.attack.bit_circuit import BitArray
from maskc.lab.attack.intermediate import Intermediate, describe
from maskc.lab.traces.source import TraceSource

_SCORES = 1 << 21  # that one piece of work returns
_UNKNOWN = -1

Scores = NDArray[np.float64]


class Scorer(Protocol):
    """One experiment, on one part of the samples."""

    def add(self, traces: NDArray[np.int16], known: BitArray) -> None: ...

    def scores(self) -> tuple[Scores, NDArray[np.intp]]:
        """For each guess its score, and the point of the part that gave it."""


class Distinguisher(Protocol):
    """A guess has the highest of the scores that the parts give it."""

    @property
    def identity(self) -> str: ...

    @property
    def precision(self) -> float:
        """Scores within this fraction of each other tie."""

    @property
    def parts(self) -> int: ...

    def samples(self, part: int) -> NDArray[np.intp]: ...

    def start(self, part: int, typical: NDArray[np.int16]) -> Scorer: ...

    def point(self, part: int, index: int) -> tuple[int, ...]:
        """The samples behind a score."""


@dataclass(frozen=True)
class RankStep:
    """After so many traces. Without the secret there are no metrics."""

    traces: int
    success_rate: float | None
    guessing_entropy: float | None
    leader: int  # the best guess of the first experiment


@dataclass(frozen=True)
class Guess:
    value: int
    score: float
    samples: tuple[int, ...]


@dataclass(frozen=True)
class AttackOutcome:
    curve: tuple[RankStep, ...]
    secret: int | None  # of the first experiment, as is the next
    best: tuple[Guess, ...]


def milestones(traces: int) -> tuple[int, ...]:
    """5, 10, 20, 50 and so on, and last of all `traces`."""
    series = (digit * 10**power for power in count() for digit in (5, 10, 20))
    return (*takewhile(lambda each: each < traces, series), traces)


def standing(scores: Scores, truth: NDArray[np.intp], precision: float) -> tuple[Scores, Scores]:
    """The chance that the right guess is first, and its mean rank. Guesses lie along the last axis."""
    right = np.take_along_axis(scores, truth[..., None], axis=-1)
    slack = precision * np.abs(right)
    better, tied = (scores > right + slack).sum(axis=-1), (np.abs(scores - right) <= slack).sum(axis=-1)
    return (better == 0) / tied, better + (tied + 1) / 2


@dataclass(frozen=True)
class Experiments:
    """Experiment e takes the runs from e * N on, where N is the last of `counts`.

    A piece of work is one part of the samples, for as many experiments as share a chunk of the source.
    """

    source: TraceSource
    intermediate: Intermediate
    distinguisher: Distinguisher
    counts: Sequence[int]
    repeats: int
    knows_secret: bool

    def run(self, run: Run, shown: int = 5) -> AttackOutcome:
        facts = (
            self.source.identity,
            self.distinguisher.identity,
            self.counts,
            self.repeats,
            self.knows_secret,
        )
        pieces = -(-self.repeats // self._together) * self.distinguisher.parts
        totals = accumulate(self._work, pieces, self._fold, repr(facts), run, "attack")
        unknown = [None] * len(self.counts)
        success, rank = (
            (totals[key] / self.repeats).tolist() if self.knows_secret else unknown
            for key in ("success", "rank")
        )
        curve = map(RankStep, self.counts, success, rank, totals["first scores"].argmax(axis=1).tolist())
        scores, places = totals["first scores"][-1], totals["first places"]
        best = (
            Guess(int(guess), float(scores[guess]), self.distinguisher.point(*places[guess].tolist()))
            for guess in np.argsort(-scores, kind="stable")[:shown]
        )
        return AttackOutcome(
            tuple(curve), int(totals["first truth"]) if self.knows_secret else None, tuple(best)
        )

    @property
    def _together(self) -> int:
        room = _SCORES // (len(self.counts) * self.intermediate.guesses)
        return max(1, min(self.source.chunk_runs // self.counts[-1], room))

    def _work(self, piece: int) -> dict[str, Any]:
        group, part = divmod(piece, self.distinguisher.parts)
        experiments = range(self.repeats)[group * self._together : (group + 1) * self._together]
        reader = _Reader(
            self.source.select(self.distinguisher.samples(part)), experiments[0] * self.counts[-1]
        )
        scores, points, truths = zip(*(self._experiment(reader, part) for _ in experiments), strict=True)
        places = np.stack([np.full_like(points[0], part), points[0]], axis=1)
        return {"group": group, "part": part, "scores": np.array(scores), "places": places, "truths": truths}

    def _experiment(self, reader: "_Reader", part: int) -> tuple[Scores, NDArray[np.intp], int]:
        tally, rows, truth = self.distinguisher.start(part, reader.typical()), [], _UNKNOWN
        for done, wanted in zip((0, *self.counts), self.counts, strict=False):
            for traces, inputs in reader.take(wanted - done):
                tally.add(traces, self.intermediate.known(inputs, len(traces)))
                if self.knows_secret:
                    truths = self.intermediate.truth(inputs, len(traces))
                    truth = int(truths[0]) if truth == _UNKNOWN else truth
                    if (truths != truth).any():
                        raise MaskcError(
                            f"the secret ({describe(self.intermediate.secret)}) changes among the traces "
                            "of one experiment; an attack needs it fixed"
                        )
            scores, points = tally.scores()
            rows.append(scores)
        return np.array(rows), points, truth

    def _fold(self, totals: Totals | None, piece: dict[str, Any]) -> Totals:
        if totals is None:
            totals = {key: np.zeros(len(self.counts)) for key in ("success", "rank")}
            totals |= {"first places": piece["places"], "first truth": np.array(piece["truths"][0])}
        scores = piece["scores"]
        if piece["part"]:
            if piece["group"] == 0:
                gains = scores[0, -1] > totals["open"][0, -1]
                totals["first places"][gains] = piece["places"][gains]
            scores = np.maximum(scores, totals["open"])
        totals["open"] = scores
        if piece["group"] == 0:
            totals["first scores"] = scores[0]
        if piece["part"] == self.distinguisher.parts - 1 and self.knows_secret:
            success, rank = standing(scores, np.array(piece["truths"])[:, None], self.distinguisher.precision)
            totals["success"] += success.sum(axis=0)
            totals["rank"] += rank.sum(axis=0)
        return totals


class _Reader:
    """The runs of a source in order, whatever the size of its chunks."""

    def __init__(self, source: TraceSource, first: int) -> None:
        self._source = source
        self._chunk, self._row = divmod(first, source.chunk_runs)
        self._batch = source.chunk(self._chunk)

    def typical(self) -> NDArray[np.int16]:
        return self._batch.traces[:256]

    def take(self, runs: int) -> Iterator[tuple[NDArray[np.int16], dict[str, NDArray[np.uint8]]]]:
        while runs:
            if self._row == len(self._batch.traces):
                self._chunk, self._row = self._chunk + 1, 0
                self._batch = self._source.chunk(self._chunk)
            rows = slice(self._row, min(self._row + runs, len(self._batch.traces)))
            self._row, runs = rows.stop, runs - (rows.stop - rows.start)
            yield self._batch.traces[rows], {name: data[rows] for name, data in self._batch.inputs.items()}
