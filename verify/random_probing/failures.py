"""The failure coefficients of a gadget, and what follows from them.

Probabilities are held as their logarithms to base 2, because those of expanded gadgets underflow a float.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

Logs = NDArray[np.float64]
# By event, the number of failing wire sets of each size from 0. `f` is the failure of any input; RPE with two
# inputs also has `f1`, `f2` and, for both at once, `f12`.
Coefficients = Mapping[str, Sequence[int]]

LAST_RATE = -0.01  # the highest that `last_rate` tries

_TAIL_TERMS = 64  # sizes above the enumerated ones that are summed one by one
_STEP = 20  # hundredths of a bit between the rates that are tried first
_RATES = np.arange(-25_000, 0, _STEP) / 100


class RandomProbingNotion(Enum):
    RP = "rp"
    RPC = "rpc"
    RPE = "rpe"


@dataclass(frozen=True)
class Failures:
    notion: RandomProbingNotion
    order: int
    wires: int
    size: int  # of the largest sets that were enumerated
    parts: Mapping[str, Coefficients]  # by kind of output leakage, in IronMask's convention
    at_least: Coefficients  # equal to `coefficients`, unless some sets could not be decided
    bounding: Coefficients  # equal to them too, unless the convention misses failures; proofs use these
    bounding_wires: int  # what those are sets of: `wires`, and the gadget's own reads of its output shares
    witness: Sequence[int]  # the positions in a set, output shares last, that limits the amplification order
    scope: str  # a phrase to follow `hold`
    is_cut_short: bool = False  # the time ran out before the size that was asked for

    @property
    def coefficients(self) -> Coefficients:
        return largest(list(self.parts.values()))

    @property
    def is_exact(self) -> bool:
        return self.at_least == self.coefficients

    @property
    def amplification_order(self) -> tuple[float, float]:
        """A lower and an upper bound on the d for which the failure probability falls as p^d."""
        beyond = self.size + 1 if self.size < self.bounding_wires else math.inf
        return _order(self.bounding, beyond), _order(self.at_least, math.inf)

    @property
    def tolerated_rate(self) -> tuple[float, float]:
        """A lower and an upper bound on the rate below which a failure is rarer than a leak."""
        least, most = self.amplification_order
        surely = last_rate(lambda rates: self.at_most(rates) < rates) if least > 1 else -math.inf
        perhaps = last_rate(lambda rates: self._least_failure(rates) < rates) if most > 1 else -math.inf
        return 2**surely, 2 ** round(perhaps + 0.01, 2)

    def at_most(self, rates: Logs) -> Logs:
        """A bound on the failure probability. Every set above the enumerated size counts as failing."""
        wires = self.bounding_wires
        tail = _tail(wires, self.size, rates)
        events = {
            event: np.minimum(0, np.logaddexp2(_sum(_logs(counts), 0, wires, rates), tail))
            for event, counts in self.bounding.items()
        }
        if "f12" not in events:
            return events["f"]
        # RPE wants the inputs to fail independently, each with probability e. A simulator gets there by
        # failing on purpose, provided that also f <= 1 - (1 - e)^2.
        either = events["f"] - np.log2(1 + np.sqrt(1 - np.exp2(events["f"])))
        worst: Logs = np.maximum(_worst(events), either)
        return worst

    def _least_failure(self, rates: Logs) -> Logs:
        """A failing set still fails with one more wire, so the failing fraction never falls."""
        end = min(self.wires, self.size + _TAIL_TERMS)
        sets = _logs([math.comb(self.wires, size) for size in range(self.size, end + 1)])
        events = {}
        for event, counts in self.at_least.items():
            logs = _logs(counts)
            events[event] = _sum(
                logs + [logs[-1] - sets[0] + more for more in sets[1:]], 0, self.wires, rates
            )
        return _worst(events)


def largest(alternatives: Sequence[Coefficients]) -> Coefficients:
    """Coefficient by coefficient."""
    return {
        event: [max(counts) for counts in zip(*(each[event] for each in alternatives), strict=True)]
        for event in alternatives[0]
    }


def _order(coefficients: Coefficients, beyond: float) -> float:
    return min(
        next((size for size, count in enumerate(counts) if count), beyond) / (2 if event == "f12" else 1)
        for event, counts in coefficients.items()
    )


def _worst(events: Mapping[str, Logs]) -> Logs:
    if "f12" not in events:
        return events["f"]
    return np.maximum(np.maximum(events["f1"], events["f2"]), events["f12"] / 2)


def _logs(counts: Sequence[int]) -> list[float]:
    return [math.log2(count) if count else -math.inf for count in counts]


def _sum(logs: Sequence[float], first: int, wires: int, rates: Logs) -> Logs:
    """The sum of c[i] p^i (1 - p)^(wires - i), with i running from `first`."""
    with np.errstate(divide="ignore"):
        unleaked = np.log1p(-np.exp2(rates)) / math.log(2)
    total = np.full_like(rates, -math.inf)
    for size, log in enumerate(logs, first):
        total = np.logaddexp2(total, log + size * rates + ((wires - size) * unleaked if size < wires else 0))
    return total


def _tail(wires: int, size: int, rates: Logs) -> Logs:
    """A bound on the probability that more than `size` wires leak."""
    end = min(wires, size + _TAIL_TERMS) + 1
    *each, rest = _logs([math.comb(wires, larger) for larger in range(size + 1, end + 1)])
    return np.logaddexp2(_sum(each, size + 1, wires, rates), rest + end * rates)


def last_rate(holds: Callable[[Logs], NDArray[np.bool_]]) -> float:
    """The logarithm, to two places, of the rate up to which something holds."""

    def last(rates: Logs) -> float:
        failed = np.flatnonzero(~holds(rates))
        return float(np.append(-math.inf, rates)[failed[0] if failed.size else -1])

    roughly = last(_RATES)
    if roughly == -math.inf:
        return roughly
    return round(last(roughly + np.arange(_STEP) / 100), 2)
