"""The information at one level of noise: by quadrature if the grid is small, else by importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maskc.core.support.errors import MaskcError
from maskc.lab.array_types import Indices, Reals
from maskc.lab.information.channel import SHIFTS, channel, draw_nodes
from maskc.lab.information.observation import Observation
from maskc.lab.information.posterior import Posterior
from maskc.lab.information.spectrum import MOST_WORDS, Spectrum, is_independent
from maskc.lab.information.table import MOST_ENTRIES, JointTable

MOST_SAMPLES = 32

# For each grid, at effort 1. Work is counted and never timed, so every machine gives the same figure.
_WORK = 5 * 10**8
_MOST_NODES = 2**15
_DRAWS = (2**9, 2**13)
_BATCH_CELLS = 2**16  # a batch stays in the processor's cache
_LEAST_BATCH = 32  # but a product of matrices is slow on fewer columns
_LEAST_WEIGHT_VARIANCE = 1e-12  # less scatter than this may be mere rounding
_LEAST_RELATIVE_ERROR = 1e-6  # covers the tails past the grid


@dataclass(frozen=True)
class Estimate:
    bits: float
    error: float
    method: str


def cheapest_form(observation: Observation) -> tuple[int, type[Spectrum] | type[JointTable]]:
    """With its cost. Raises MaskcError past the limits."""
    if observation.samples > MOST_SAMPLES:
        raise MaskcError(f"it leaks in {observation.samples} samples, past the limit of {MOST_SAMPLES}")
    forms: tuple[type[Spectrum] | type[JointTable], ...] = (Spectrum, JointTable)
    fitting = [(cost, form) for form in forms if (cost := form.cost(observation))]
    if not fitting:
        dual = f"{MOST_WORDS:,} dual words and of " * observation.is_uniform
        raise MaskcError(
            f"it is past the limit of {dual}{MOST_ENTRIES:,} entries in a joint distribution; "
            "try a smaller --field, such as 0x13"
        )
    return min(fitting, key=lambda fit: fit[0])


class Estimator:
    """Holds what does not depend on the noise."""

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self._cost, form = cheapest_form(observation)
        self._form = None if is_independent(observation) else form(observation)

    def at(self, noise: float, effort: int = 1, seed: int = 0) -> Estimate:
        """`noise` is a standard deviation."""
        if self._form is None:
            return Estimate(0.0, 0.0, "exact")
        samples, affordable = self._observation.samples, _WORK // self._cost
        channels = [channel(np.array(self._observation.leakage), noise, shift) for shift in SHIFTS]
        is_small = max(each.shape[1] for each in channels) ** samples <= effort * min(affordable, _MOST_NODES)
        draws = effort * int(np.clip(affordable, *_DRAWS))
        batch = max(_LEAST_BATCH, _BATCH_CELLS // self._form.width)
        generator = np.random.default_rng([seed, *noise.as_integer_ratio()])
        means, variances = [], []
        for each in channels:
            posterior = self._form.under(each)
            if is_small:
                nodes = np.indices((each.shape[1],) * samples).reshape(samples, -1)
                chance, bits = _in_batches(posterior.at, nodes, batch)
                mean, variance = float(chance @ bits), 0.0
            else:
                leaking = self._observation.draw(generator, draws // 2).astype(np.intp)
                by_chance = np.array([draw_nodes(generator, each, row) for row in leaking])
                nodes = np.hstack([by_chance, posterior.propose(generator, draws // 2)])
                mean, variance = _weighted_mean(posterior, nodes, batch)
            means.append(mean)
            variances.append(variance)
        mean = max(0.0, float(np.mean(means)))
        # Observations too rare to be drawn at all add nothing to the variance, and are allowed for apart.
        spread = np.ptp(means) / 2 if is_small else np.sqrt(sum(variances)) / len(means) + mean / draws
        error = float(spread) + posterior.rounding_error(mean) + _LEAST_RELATIVE_ERROR * mean
        return Estimate(mean, error, "quadrature" if is_small else "sampling")


def _weighted_mean(posterior: Posterior, nodes: Indices, batch: int) -> tuple[float, float]:
    """And its variance. Half of the nodes came by chance and half were proposed, so no weight exceeds 2."""
    chance, bits, proposed = _in_batches(
        lambda some: (*posterior.at(some), posterior.proposed(some)), nodes, batch
    )
    weights = 2 * chance / (chance + proposed)
    terms = weights * bits
    # The weights are known to have the mean 1, so the part of the scatter that follows them is taken out.
    covariance = np.cov(weights, terms)[0]
    terms -= (weights - 1) * covariance[1] / (covariance[0] + _LEAST_WEIGHT_VARIANCE)
    return float(terms.mean()), float(terms.var(ddof=2) / len(terms))


def _in_batches(compute: Callable[[Indices], tuple[Reals, ...]], nodes: Indices, batch: int) -> Reals:
    return np.hstack([compute(nodes[:, at : at + batch]) for at in range(0, nodes.shape[1], batch)])
