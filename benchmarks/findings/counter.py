"""Grosso et al., section 4.1: 16 masks from a counter give one another away.

`maskc mi` measures one encoding, and this takes 16. The adversary sees one masked byte and every mask, and
weighs each of the 256 values at which the counter may have started.
"""

from dataclasses import asdict

import numpy as np

from benchmarks.findings.curves import DECADES, Curves, Figures, Row, rounded
from maskc.core.support.run import Run
from maskc.lab.information.curves import with_slopes
from maskc.lab.information.estimate import Estimate
from maskc.lab.information.posterior import divergence

_DRAWS, _BATCH = 2**15, 2**8
_BYTES = np.arange(256)
_SIGNS = np.where(np.bitwise_count(_BYTES[:, None] & _BYTES) & 1, -1.0, 1.0)

_SOUND = Curves([Row("Unmasked", "none", ""), Row("Boolean", "isw", "")], "Paper", DECADES)
_COUNTER = Row("Boolean, 16 masks from a counter", "isw", "At low noise, every mask is found")
_ALL = Curves([*_SOUND.rows, _COUNTER], "Paper")
table, draw = _ALL.table, _ALL.draw


def measure(run: Run) -> Figures:
    sound = _SOUND.measure(run)
    points = with_slopes(DECADES, [information(noise, 16) for noise in DECADES])
    return {**sound, _COUNTER.label: [rounded(asdict(point)) for point in points]}


def information(noise: float, masks: int) -> Estimate:
    generator = np.random.default_rng(0)
    weights = np.bitwise_count((_BYTES[:, None] + np.arange(masks)) % 256).astype(float)  # by start

    def spectrum(leakage: np.ndarray) -> np.ndarray:
        """The Walsh transform of what noisy leakage says of a uniform byte, in many draws."""
        seen = generator.normal(leakage[generator.integers(0, 256, _BATCH)], noise)
        logs = (leakage @ seen.T - (leakage**2).sum(axis=1, keepdims=True) / 2) / noise**2
        odds = np.exp(logs - logs.max(axis=0))
        return _SIGNS @ (odds / odds.sum(axis=0))

    def batch() -> np.ndarray:
        # The secret is uniform, so the masked byte is independent of the masks.
        excess = _SIGNS[:, 1:] @ (spectrum(weights) * spectrum(weights[:, :1]))[1:]
        return divergence(excess, np.ones(_BATCH), np.full(256, 1 / 256))

    bits = np.concatenate([batch() for _ in range(_DRAWS // _BATCH)])
    return Estimate(float(bits.mean()), float(bits.std() / np.sqrt(_DRAWS)), "sampling")
