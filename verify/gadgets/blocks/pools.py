"""The small search that is left where probes cannot each pay for the shares that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.vectors import Vectors
from maskc.core.support.run import Run

_MOST_SETS = 1 << 10

Needed = tuple[int, ...]  # 1 if a spare probe is asked for, or else 0; then the share indices of each lane


@dataclass(frozen=True)
class Prices:
    bought: int  # the indices that are paid for already
    is_bundle: bool  # they are then one side of a rectangle, which each lane must pay to join

    def of(self, needed: Needed) -> int:
        spare, *lanes = needed
        return spare + sum(
            min(lane.bit_count(), self.is_bundle + (lane & ~self.bought).bit_count()) for lane in lanes
        )


@dataclass(frozen=True)
class Pool:
    """Probes that equations tie together. A set of them is a bit set."""

    vectors: Vectors
    rows: tuple[tuple[int, ...], ...]  # by probe: its weights in each term, and above those in each equation
    terms: tuple[Needed, ...]
    prices: Prices
    earners: int  # the probes that can pay 1
    limits: tuple[tuple[int, int], ...]  # some probes, and the most of them that a set has

    def pays(self, run: Run) -> bool:
        """Whether no set within the limits needs more than its earners pay."""
        everyone, earners = (1 << len(self.rows)) - 1, [1 << probe for probe in set_bits(self.earners)]
        others = everyone & ~self.earners
        sizes = range(min(self._price(everyone), len(earners) + 1))  # more earners pay for all there is
        if sum(comb(len(earners), size) for size in sizes) > _MOST_SETS:
            return False
        for size in sizes:
            for chosen in map(union, combinations(earners, size)):
                run.check()
                # More probes never need less. So a failing set has all that the fullest cannot do without.
                if self._price(fullest := chosen | others) > size:
                    chosen |= union(1 << p for p in set_bits(others) if self._price(fullest ^ 1 << p) <= size)
                    if all((chosen & probes).bit_count() <= most for probes, most in self.limits):
                        return False
        return True

    def _price(self, probes: int) -> int:
        """Of the terms in those combinations that meet the equations."""
        rows = [row for probe in set_bits(probes) for row in self.rows[probe]]
        left = union(self.vectors.echelon(rows, -1 << len(self.terms) * self.vectors.width)[1])
        needed: Sequence[Needed] = [self.terms[term] for term, _ in self.vectors.entries(left)]
        return self.prices.of(tuple(map(union, zip(*needed, strict=True)))) if needed else 0
