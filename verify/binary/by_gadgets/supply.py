"""Guesses which word of the source each random of the graph is. A wrong guess can only cost the proof."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import count

from maskc.core.domains import find_domains, find_lots
from maskc.core.gadget import Gadget
from maskc.verify.binary.run.execution import Fill


class Supply:
    """Each lot has a pool, and the pools are first filled in the order in which they are first needed."""

    def __init__(self, fills: Sequence[Fill], has_domains: bool) -> None:
        self._has_domains, self._numbers = has_domains, count()
        pools: defaultdict[int, deque[int]] = defaultdict(deque)
        for fill in fills:
            pools[fill.address].extend(next(self._numbers) for _ in fill.words)
        self._is_sorted, unclaimed = len(pools) > 1, iter(pools.values())
        self._pools: defaultdict[int, deque[int]] = defaultdict(lambda: next(unclaimed, deque()))
        self._lots: dict[int, dict[int, int]] = {}

    def take(self, gadget: Gadget, position: int) -> int:
        """No number is given twice. One past those that were drawn matches nothing in the code."""
        if self._is_sorted and id(gadget) not in self._lots:
            self._lots[id(gadget)] = find_lots(
                gadget.netlist, find_domains(gadget.netlist, self._has_domains)
            )
        pool = self._pools[self._lots[id(gadget)][position] if self._is_sorted else 0]
        return pool.popleft() if pool else next(self._numbers)
