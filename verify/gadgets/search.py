"""Branch and bound over probe sets, visiting only those that could be a smallest failing one.

A *key* of a probe is a random that makes it harmless if no other probe of the set touches it. A smallest
failing set leaves no key untouched. So a partial set with such a key must grow by one of the few probes
that touch it, and is dropped when too few probes are left to touch them all.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.support.run import Run


@dataclass(frozen=True)
class Links:
    """How one probe bears on others. Both are bit sets of randoms, and the keys are among the touched."""

    touched: int
    keys: int


class Search:
    def __init__(self, links: Sequence[Links], *, connected: bool, run: Run) -> None:
        """With `connected`, a set that falls into parts with no random in common is not visited."""
        self._touched = [link.touched for link in links]
        self._keys = [link.keys for link in links]
        self._touching: dict[int, int] = defaultdict(int)  # by random, as a one-member set: the probes
        for probe, touched in enumerate(self._touched):
            for random in set_bits(touched):
                self._touching[1 << random] |= 1 << probe
        self._everything = (1 << len(links)) - 1
        self._neighbours = [
            union(self._touching[1 << random] for random in set_bits(touched)) if connected else -1
            for touched in self._touched
        ]
        self._run = run

    def run(self, first: int, size: int, visit: Callable[[tuple[int, ...]], bool]) -> None:
        """Visit once each candidate of this size whose least probe is `first`, until a visit returns True."""
        touched_by, keys_of, touching = self._touched, self._keys, self._touching
        neighbours, check_run = self._neighbours, self._run.check

        def grow(chosen: tuple[int, ...], touched: int, lone: int, near: int, allowed: int) -> bool:
            """`lone` are the keys touched only once, and `near` the probes that share a random."""
            left = size - len(chosen)
            if left == 1:
                last = allowed & near
                while lone and last:
                    key = lone & -lone
                    lone ^= key
                    last &= touching[key]
                while last:
                    probe = last.bit_length() - 1
                    last ^= 1 << probe
                    if not keys_of[probe] & ~touched and visit((*chosen, probe)):
                        return True
                return False

            check_run()
            branches = allowed & near
            fewest, claimed, unvisited = branches.bit_count(), 0, lone
            while unvisited:
                key = unvisited & -unvisited
                unvisited ^= key
                options = touching[key] & allowed
                if not options & claimed:  # this key takes a probe that serves none of those counted
                    claimed |= options
                    left -= 1
                    if left < 0 or not options:
                        return False
                if (count := options.bit_count()) < fewest:
                    branches, fewest = options, count
            while branches:
                bit = branches & -branches
                branches ^= bit
                allowed ^= bit  # later branches leave this probe out, so no set comes up twice
                probe = bit.bit_length() - 1
                randoms = touched_by[probe]
                still_lone = lone & ~randoms | keys_of[probe] & ~touched
                if grow((*chosen, probe), touched | randoms, still_lone, near | neighbours[probe], allowed):
                    return True
            return False

        check_run()
        if size == 1:
            visit((first,))
        else:
            later = self._everything & -2 << first
            grow((first,), touched_by[first], keys_of[first], neighbours[first], later)
