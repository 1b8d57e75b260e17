"""Says which word of the source each random of the graph is. A wrong guess can only cost the proof."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from maskc.core.domains import find_domains, find_lots
from maskc.core.gadget import Gadget
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.execution import Fill
from maskc.verify.binary.run.terms import Op, Term


def number_of(word: Term) -> int | None:
    """Its place among all the words that the source gives, if it is one of them."""
    if word.op is Op.OR:  # from a source of non-zero randoms
        lows = [
            low for low in word.operands if low.op is Op.VARIABLE and low.detail.kind is ArgumentKind.NONZERO
        ]
        return lows[0].detail.index if lows else None
    return word.detail.index if word.op is Op.VARIABLE and word.detail.kind is ArgumentKind.RNG else None


def pools_of(fills: Sequence[Fill]) -> dict[int, list[Term]]:
    """By address, in the order in which they are first filled."""
    pools: defaultdict[int, list[Term]] = defaultdict(list)
    for fill in fills:
        pools[fill.address] += fill.words
    return pools


class Supply:
    def __init__(
        self, by_lot: Mapping[int, Sequence[Term]], others: Iterable[Sequence[Term]], has_domains: bool
    ) -> None:
        """The pools whose lots are not known go to the lots in the order in which those are first needed."""
        unclaimed = deque(map(_numbers, others))
        self._has_domains, self._is_sorted = has_domains, len(unclaimed) > 1 or any(by_lot)
        self._pools = defaultdict[int, deque[int]](lambda: unclaimed.popleft() if unclaimed else deque())
        self._pools.update((lot, _numbers(words)) for lot, words in by_lot.items())
        self._free = {number for pool in (*unclaimed, *self._pools.values()) for number in pool}
        self._unmatched = count(-1, -1)
        self._lots: dict[int, dict[int, int]] = {}

    def take(self, gadget: Gadget, position: int) -> int:
        """No number is given twice. A negative one matches nothing in the code."""
        if self._is_sorted and id(gadget) not in self._lots:
            self._lots[id(gadget)] = find_lots(
                gadget.netlist, find_domains(gadget.netlist, self._has_domains)
            )
        pool = self._pools[self._lots[id(gadget)][position] if self._is_sorted else 0]
        while pool:
            if (number := pool.popleft()) in self._free:
                self._free.remove(number)
                return number
        return next(self._unmatched)

    def lend(self, word: Term) -> int:
        number = number_of(word)
        if number is None or number not in self._free:
            raise Doubt("a routine or a loop is lent a word that is no fresh random")
        self._free.remove(number)
        return number


def _numbers(words: Sequence[Term]) -> deque[int]:
    return deque(number for number in map(number_of, words) if number is not None)
