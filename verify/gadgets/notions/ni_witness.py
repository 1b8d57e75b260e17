"""The fewest probes that need more than t shares of an input.

Such a set is made of parts that each need more shares than they have probes, which the search finds,
and of probes on input shares. Choosing the parts is a small covering problem.
"""

from collections.abc import Sequence

from maskc.core.algebra.gf2 import set_bits, union
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.notions.simulation import NonInterference
from maskc.verify.gadgets.probes import ProbeSite


class Cover:
    def __init__(self, notion: NonInterference, order: int) -> None:
        self.best: frozenset[ProbeSite] = frozenset()  # empty until a part is added
        self.best_shares = 0
        self.is_exact = True  # the needs of every part are known exactly
        self._notion = notion
        self._order = order
        self._share_wires = list(wiring.share_bits(notion.needs.netlist))
        # For each input: by set of its shares, the fewest probes known to need them.
        self._cheapest: list[dict[int, frozenset[ProbeSite]]] = [{0: frozenset()} for _ in notion.input_masks]

    def add(self, part: Sequence[ProbeSite]) -> None:
        bounds = self._notion.bounds(part)
        self.is_exact &= bounds.surely == bounds.at_most
        for mask, cheapest in zip(self._notion.input_masks, self._cheapest, strict=True):
            needed = bounds.surely & mask
            if needed.bit_count() <= len(part):
                continue
            for shares, sites in list(cheapest.items()):
                shares, sites = shares | needed, sites.union(part)
                is_hopeful = len(sites) < (len(self.best) or self._order + 1)
                if is_hopeful and (shares not in cheapest or len(sites) < len(cheapest[shares])):
                    cheapest[shares] = sites
                    self._fill_up(sites, shares, mask)
                self._notion.run.check()

    def _fill_up(self, sites: frozenset[ProbeSite], shares: int, mask: int) -> None:
        extra = list(set_bits(mask & ~shares))[: max(0, self._order + 1 - shares.bit_count())]
        if len(sites) + len(extra) < (len(self.best) or self._order + 1):
            needs, views = self._notion.needs, self._notion.views
            self.best = sites.union(probes.site(needs, views, [self._share_wires[share]]) for share in extra)
            self.best_shares = shares | union(1 << share for share in extra)
