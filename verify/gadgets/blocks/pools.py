"""The two small searches that are left where probes cannot each pay for the shares that they hold."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import NamedTuple

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.vectors import Vectors
from maskc.core.support.run import Run
from maskc.verify.gadgets.blocks.gadget import NoProof

_MOST_SETS = 1 << 11  # in either search

Needed = tuple[int, ...]  # the share indices of each lane


@dataclass(frozen=True)
class Prices:
    bought: int  # the indices that are paid for already
    is_bundle: bool  # they are then one side of a rectangle, which each lane must pay to join

    def of(self, needed: Iterable[int]) -> int:
        return sum(
            min(lane.bit_count(), self.is_bundle + (lane & ~self.bought).bit_count()) for lane in needed
        )


class Debt(NamedTuple):
    """Some probes of a pool that need more single shares than they earn."""

    amount: int
    is_unpaid: bool  # even with the indices of the open blocks bought
    size: int
    misses: tuple[int, ...]  # by narrow block, how many of them have no mask of it
    shows: tuple[bool, ...]  # and whether they surely leave a sum of its randoms for others to cancel


@dataclass(frozen=True)
class Pool:
    """Probes that equations tie together. A set of them is a bit set."""

    vectors: Vectors
    rows: tuple[tuple[int, ...], ...]  # by probe: its weights in each term, and above those in each equation
    terms: tuple[Needed, ...]
    counted: int  # the others are openers or lie in a rectangle: they are always there, and earn nothing
    earners: int
    room: int  # for counted probes in a set
    touching: tuple[int, ...]  # by narrow block, the probes that have a mask of it
    sums: tuple[tuple[int, ...], ...]  # and the probes on each regular point that is not a single random

    def pays(self, prices: Prices, run: Run) -> bool:
        """Whether no set needs more than it earns."""
        sets = self._sets(prices.of(self._needed(self.counted)) - 1, run)  # more earners pay for all there is
        return all(prices.of(self._needed(chosen)) <= earned for chosen, earned in sets)

    def debts(self, prices: Prices, wider: Prices, run: Run) -> Iterator[Debt]:
        """Of the sets that have no probe to spare at the `wider` prices."""
        for chosen, earned in self._sets(wider.of(self._needed(self.counted)), run):
            needed = self._needed(chosen)
            amount = replace(prices, bought=0).of(needed) - earned
            if amount > 0 and wider.of(needed) >= earned and self._all_combine(chosen):
                misses = tuple((chosen & ~probes).bit_count() for probes in self.touching)
                shows = tuple(any(self._is_alone(chosen, on) for on in points) for points in self.sums)
                yield Debt(amount, prices.of(needed) > earned, chosen.bit_count(), misses, shows)

    def _is_alone(self, chosen: int, on_point: int) -> bool:
        here = chosen & on_point
        return here.bit_count() == 1 == len(self.rows[here.bit_length() - 1]) and not on_point & ~self.counted

    def _sets(self, most_earners: int, run: Run) -> Iterator[tuple[int, int]]:
        """Each set of counted probes that there is room for, and what it earns."""
        earners, others = (
            [1 << probe for probe in set_bits(self.counted & kind)] for kind in (self.earners, ~self.earners)
        )
        sizes = [(a, b) for a in range(most_earners + 1) for b in range(self.room - a + 1)]
        if sum(comb(len(earners), a) * comb(len(others), b) for a, b in sizes) > _MOST_SETS:
            raise NoProof("too many probes are tied together")
        for a, b in sizes:
            for first in map(union, combinations(earners, a)):
                run.check()
                yield from ((first | union(second), a) for second in combinations(others, b))

    def _needed(self, chosen: int) -> Needed:
        terms = [self.terms[term] for term, _ in self.vectors.entries(self._solve(chosen)[1])]
        return tuple(map(union, zip(*terms, strict=True)))

    def _all_combine(self, chosen: int) -> bool:
        """Whether each of the probes is in a combination that meets the equations."""
        dimension = self._solve(chosen)[0]
        return all(self._solve(chosen ^ 1 << probe)[0] < dimension for probe in set_bits(chosen))

    def _solve(self, chosen: int) -> tuple[int, int]:
        """Of the combinations that meet the equations: the dimension, and the terms that occur in any."""
        probes = chosen | ~self.counted
        rows = [row for probe, own in enumerate(self.rows) if probes >> probe & 1 for row in own]
        pivots, left = self.vectors.echelon(rows, -1 << len(self.terms) * self.vectors.width)
        return len(rows) - len(pivots), union(left)


def are_covered(debts: Collection[Debt], openers: int, room: int, misses: Sequence[int], run: Run) -> bool:
    """Whether the openers pay for any debts of different pools that can occur together with an unpaid one.

    A narrow block that so many probes miss lets its one opener cancel the sum of one pool only.
    """
    ordered = sorted(debts, reverse=True)
    stack: list[tuple[tuple[Debt, ...], int]] = [((debt,), 0) for debt in ordered if debt.is_unpaid]
    for _ in range(_MOST_SETS):
        run.check()
        if not stack:
            return True
        chosen, start = stack.pop()
        is_ruled_out = any(
            sum(debt.misses[block] for debt in chosen) >= enough
            and sum(debt.shows[block] for debt in chosen) > 1
            for block, enough in enumerate(misses)
        )
        if is_ruled_out:
            continue
        if sum(debt.amount for debt in chosen) > openers:
            return False
        left = room - sum(debt.size for debt in chosen)
        stack += [
            ((*chosen, debt), at) for at, debt in enumerate(ordered) if at >= start and debt.size <= left
        ]
    return False
