"""Says which word of the source each random of the graph is. A wrong guess can only cost the proof."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from maskc.core.domains import find_domains, find_lots
from maskc.core.gadget import Gadget
from maskc.core.netlist import Role
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.execution import Fill
from maskc.verify.binary.run.terms import Op, Term, Variable


def number_of(word: Term) -> int | None:
    """Of a word that the source has given, its place among them all."""
    if low := _nonzero_part(word):
        return low.index
    return word.detail.index if word.op is Op.VARIABLE and word.detail.kind is ArgumentKind.RNG else None


def _nonzero_part(word: Term) -> Variable | None:
    parts = (part.detail for part in word.operands if word.op is Op.OR and part.op is Op.VARIABLE)
    return next((part for part in parts if part.kind is ArgumentKind.NONZERO), None)


def _nonzero_bits(word: Term) -> int:
    return low.bits if (low := _nonzero_part(word)) else 0


def pools_of(fills: Sequence[Fill]) -> dict[int, list[Term]]:
    """By address, in the order in which they are first filled."""
    pools: defaultdict[int, list[Term]] = defaultdict(list)
    for fill in fills:
        pools[fill.address] += fill.words
    return pools


class Supply:
    """A pool is known by the low bits of its words that are never all 0, and by its lot."""

    def __init__(
        self,
        by_lot: Mapping[tuple[int, int], Sequence[Term]],
        others: Iterable[Sequence[Term]],
        has_domains: bool,
    ) -> None:
        """The pools whose lots are not known go to the lots in the order in which those are first needed."""
        self._has_domains = has_domains
        self._pools = {stream: deque(words) for stream, words in by_lot.items() if words}
        self._unclaimed: defaultdict[int, deque[deque[Term]]] = defaultdict(deque)
        self._free = {word for words in by_lot.values() for word in words}
        for words in filter(None, others):
            self._unclaimed[_nonzero_bits(words[0])].append(deque(words))
            self._free.update(words)
        has_several = any(len(pools) > 1 for pools in self._unclaimed.values())
        self._is_sorted = has_several or any(lot for _, lot in by_lot)
        self._unmatched = count(-1, -1)
        self._lots: dict[int, dict[int, int]] = {}

    def take(self, gadget: Gadget, position: int) -> int:
        """No number is given twice. A negative one matches nothing in the code."""
        if self._is_sorted and id(gadget) not in self._lots:
            self._lots[id(gadget)] = find_lots(
                gadget.netlist, find_domains(gadget.netlist, self._has_domains)
            )
        wire = gadget.netlist.wires[position]
        bits = wire.type.bits if wire.role is Role.NONZERO else 0
        stream = bits, self._lots[id(gadget)][position] if self._is_sorted else 0
        if stream not in self._pools:
            self._pools[stream] = self._unclaimed[bits].popleft() if self._unclaimed[bits] else deque()
        while self._pools[stream]:
            word = self._pools[stream].popleft()
            if word in self._free and _nonzero_bits(word) == bits:
                return self.lend(word)
        return next(self._unmatched)

    def lend(self, word: Term) -> int:
        if word not in self._free or (number := number_of(word)) is None:
            raise Doubt("a routine or a loop is lent a word that is no fresh random")
        self._free.remove(word)
        return number
