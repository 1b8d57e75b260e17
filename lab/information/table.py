"""The secret given an observation, from the exact joint distribution of the secret and the leakage.

Every codeword is listed once, so the masks may have any distribution and the code any redundancy. A pattern
is the leakage of all samples before noise.
"""

import math

import numpy as np
from numpy.typing import NDArray

from maskc.lab.array_types import Indices, Reals
from maskc.lab.information.observation import Observation
from maskc.lab.information.posterior import ROUNDING, divergence

MOST_ENTRIES = 2**24  # codewords to list, and cells of the table
_MOST_PATTERNS = 2**16
_FLATTENING = 0.4  # a Gaussian to this power has 2.5 times the variance


class JointTable:
    """Secrets that leak alike are one class, with one row."""

    def __init__(self, observation: Observation) -> None:
        _, self.examples, level_of = np.unique(observation.leakage, return_index=True, return_inverse=True)
        secrets, _ = _listed(observation, 0, ((1.0,) * observation.elements,) * observation.secrets)
        masks, odds = _listed(observation, observation.secrets, observation.odds)
        levels = (level_of[masks ^ secret[:, None]] for secret in secrets.T)
        shape = (len(self.examples),) * observation.samples
        if math.prod(shape) <= _codewords(observation):
            patterns = np.indices(shape).reshape(len(shape), -1)
            numbers = (np.ravel_multi_index(tuple(each), shape) for each in levels)
        else:
            patterns, inverse = np.unique(np.hstack(list(levels)), axis=1, return_inverse=True)
            numbers = (each for each in inverse.reshape(secrets.shape[1], -1))
        classes: dict[bytes, int] = {}
        for each in numbers:
            row = np.bincount(each, odds, patterns.shape[1]).tobytes()
            classes[row] = classes.get(row, 0) + 1
        joint = np.frombuffer(b"".join(classes)).reshape(len(classes), -1)
        self.share: Reals = np.array(list(classes.values())) / secrets.shape[1]
        mean = self.share @ joint
        self.patterns: Indices = patterns[:, mean > 0]
        self.chance: Reals = mean[mean > 0] / odds.sum()
        self.excess: Reals = (joint[:, mean > 0] - mean[mean > 0]) / odds.sum()

    @staticmethod
    def cost(observation: Observation) -> int | None:
        """Of one observation, in about nanoseconds. None past the limit."""
        secrets, codewords = observation.elements**observation.secrets, _codewords(observation)
        patterns = min(len(set(observation.leakage)) ** observation.samples, codewords)
        if patterns > _MOST_PATTERNS or max(codewords, secrets * patterns) > MOST_ENTRIES:
            return None
        return int(patterns * (2 * observation.samples + secrets // 16) + 16 * secrets)

    @property
    def width(self) -> int:
        return int(max(self.excess.shape))

    def under(self, channel: Reals) -> "_Posterior":
        return _Posterior(self, channel[self.examples])


class _Posterior:
    def __init__(self, table: JointTable, channel: Reals) -> None:
        self._table, self._channel = table, channel
        levels = np.array([np.bincount(each, table.chance, len(channel)) for each in table.patterns])
        flattened = (levels @ channel) ** _FLATTENING
        self._proposal = flattened / flattened.sum(axis=1, keepdims=True)  # by sample and by node

    def at(self, nodes: Indices) -> tuple[Reals, Reals]:
        table = self._table
        likelihood = np.ones((len(table.chance), nodes.shape[1]))
        for levels, observed in zip(table.patterns, nodes, strict=True):
            likelihood *= self._channel.take(observed, axis=1).take(levels, axis=0)
        chance = table.chance @ likelihood
        return chance, divergence(table.excess @ likelihood, chance, table.share)

    def propose(self, generator: np.random.Generator, count: int) -> Indices:
        """Each sample alone, with wider tails than its own."""
        return np.array([generator.choice(len(chances), count, p=chances) for chances in self._proposal])

    def proposed(self, nodes: Indices) -> Reals:
        chance: Reals = np.take_along_axis(self._proposal, nodes, axis=1).prod(axis=0)
        return chance

    def rounding_error(self, bits: float) -> float:
        return 0.0 if len(self._table.share) == 1 else ROUNDING * (2 * math.sqrt(bits) + ROUNDING)


def _codewords(observation: Observation) -> int:
    masks = math.prod(sum(map(bool, odds)) for odds in observation.odds)
    return int(observation.elements**observation.secrets * masks)


def _listed(
    observation: Observation, first: int, odds_by_input: tuple[tuple[float, ...], ...]
) -> tuple[NDArray[np.uint8], Reals]:
    """What the inputs from `first` on add to each sample, for all their values; and the odds of each."""
    sums, odds = np.zeros((observation.samples, 1), np.uint8), np.ones(1)
    for input, own in enumerate(odds_by_input, first):
        values = np.flatnonzero(own)
        sums = (sums[:, :, None] ^ observation.multiples(input)[:, None, values]).reshape(len(sums), -1)
        odds = np.outer(odds, np.take(own, values)).ravel()
    return sums, odds
