"""What an observation says of the secret, however that is worked out."""

from typing import Protocol

import numpy as np

from maskc.lab.array_types import Indices, Reals

ROUNDING = 1e-15  # a generous bound on the error of a sum of terms near 1
_SMALL = 1e-4


class Posterior(Protocol):
    """At one level of noise. `nodes` has a row for each sample and a column for each observation."""

    def at(self, nodes: Indices) -> tuple[Reals, Reals]:
        """The chance of each observation, and its divergence in bits."""

    def propose(self, generator: np.random.Generator, count: int) -> Indices:
        """Observations, with the rare and telling ones more often than by chance."""

    def proposed(self, nodes: Indices) -> Reals:
        """The chance that `propose` gives each."""

    def rounding_error(self, bits: float) -> float:
        """How far floating point may have moved that much information."""


def divergence(excess: Reals, chance: Reals, share: Reals) -> Reals:
    """Kullback and Leibler's, in bits, of the secret given each observation from the uniform secret.

    `excess` is p(observation | secret) - p(observation), with a row for each class of secrets, and `share`
    is the part of all secrets in each class. It is overwritten.
    """
    # An observation that cannot happen has no weight, and only rounding in its excess.
    excess *= np.divide(1, chance, out=np.zeros_like(chance), where=chance > 1e-300)
    np.clip(excess, ROUNDING - 1, 1 / share.min(), out=excess)
    # Taking away the excess, whose mean is 0, leaves no term negative.
    terms = (1 + excess) * np.log1p(excess) - excess
    np.copyto(terms, excess * excess * (1 / 2 - excess / 6), where=np.abs(excess) < _SMALL)
    bits: Reals = share @ terms / np.log(2)
    return bits
