"""A bound on the failure probability of one call of a program under the `rpc` scheme.

After Wang, Ji, Sun and Wang, "Random Probing Security with Precomputation": if the base gadgets are RPE with
failure f, then their k-fold expansions are RPC with failure 2 f(...f(p)). Failures add up over a circuit.

An opening is a group of gadgets whose last results are public. The paper's Lemma 5 prices one as the gadgets
in it, by a proof with a gap. So at three shares, each opening is also counted directly.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from maskc.verify.random_probing.failures import Failures, Logs, last_rate


@dataclass(frozen=True)
class Opening:
    gadgets: int
    direct: Failures  # RPC at three shares, with its public results seen


@dataclass(frozen=True)
class Workload:
    """Of one call."""

    gadgets: int  # elementary ones, those in openings included
    openings: Mapping[str, int]  # uses by name


@dataclass(frozen=True)
class Expansion:
    base: Mapping[str, Failures]  # RPE, of every gadget that the program or an expansion of it holds
    openings: Mapping[str, Opening]

    def bound(self, work: Workload, level: int, rates: Logs) -> Logs:
        """Logarithms in, and out. The result is rounded up to two places, which also covers float errors."""
        for _ in range(level - 1):  # an expansion turns a leak rate into a lower one on the circuit above
            rates = self._step(rates)
        each, plain = self._step(rates) + 1, work.gadgets
        total = np.full_like(rates, -math.inf)
        for name, uses in work.openings.items():
            opening = self.openings[name]
            plain -= uses * opening.gadgets
            price = np.maximum(each + math.log2(opening.gadgets), opening.direct.at_most(rates))
            total = np.logaddexp2(total, price + math.log2(uses))
        if plain:
            total = np.logaddexp2(total, each + math.log2(plain))
        rounded: Logs = np.minimum(0, np.floor(100 * total + 1) / 100)
        return rounded

    def lemma_holds_up_to(self, name: str) -> float:
        """The logarithm of the rate up to which an opening, counted directly, is within the lemma's bound."""
        opening = self.openings[name]
        factor = math.log2(2 * opening.gadgets)
        return last_rate(lambda rates: opening.direct.at_most(rates) <= self._step(rates) + factor)

    def _step(self, rates: Logs) -> Logs:
        worst: Logs = np.max([failures.at_most(rates) for failures in self.base.values()], axis=0)
        return worst
