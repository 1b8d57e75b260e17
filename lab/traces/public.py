"""Shows which bits of an event are functions of the public inputs and the public result.

Three sound rules do it, and none looks at a run.

1. A bit is public if all bits that it is computed from are.
2. A transition is public if both words are the same XOR of other words, but for public ones. So it is when a
   public block is added to a share, in the same register.
3. In the linear code that ends in the result, each bit is an XOR of bits that are treated as unknowns. It is
   public if that sum is a sum of the result's bits. So it is when the last two shares meet on a bus.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from maskc.core.algebra.gf2 import Span, from_bits
from maskc.core.algebra.linear_maps import Columns, linear_part
from maskc.core.algebra.on_bits import combine
from maskc.verify.binary.run.evaluation import SHIFTS
from maskc.verify.binary.run.terms import FORMULAS, Op, Term
from maskc.verify.machine.armv7m.instruction import WORD

_MOST_LINEAR_TERMS = 4096  # are followed back from the result; stopping early only shows less
_MOST_SUMMANDS = 8

Sums = tuple[int, ...]  # for each of 32 bits, the set of unknowns that it is the XOR of, but for public bits
_NONE: Sums = (0,) * 32


class Publicity:
    def __init__(self, terms: Sequence[Term], results: Sequence[Term]) -> None:
        """`terms` are all, operands first. The results must not depend on the masks."""
        self._hidden: list[int] = []
        self._sums: dict[Term, Sums] = {}
        self._follow(terms, {})
        if unknowns := self._unknowns_below(results):
            self._follow(terms, unknowns)
        self._plain_hidden, self._plain_sums = self._hidden, self._sums  # to one who lacks the result
        if unknowns:
            shown = Span((bit for word in results for bit in self._sums.get(word, ())), lowest=True)
            pivots = {1 << unknown: row for unknown, row in shown.reduced_rows().items()}
            # Each bit of the result lets one unknown be written in terms of the others.
            self._follow(terms, {t: tuple(pivots.get(u, 0) ^ u for u in us) for t, us in unknowns.items()})
        self._summands: list[tuple[int, ...]] = []
        for term in terms:
            self._summands.append(self._summands_of(term))

    def hidden(self, old: Term, new: Term) -> int:
        """The bits of their XOR that are not shown to be public."""
        if self._summands[old.number] == self._summands[new.number]:
            return 0
        if old in self._sums and new in self._sums:
            return from_bits(a != b for a, b in zip(self._sums[old], self._sums[new], strict=True))
        return self._hidden[old.number] | self._hidden[new.number]

    def revealed(self, term: Term) -> int:
        """The bits that are public only because the result is."""
        return self._plain_hidden[term.number] & ~self._hidden[term.number]

    def sums(self, old: Term, new: Term) -> Iterator[tuple[int, int, int]]:
        """Hidden bits of their XOR, by rule 3: its place, its sum, and that given the result."""
        parts = [
            sums.get(term) if hidden[term.number] else _NONE
            for hidden, sums in ((self._plain_hidden, self._plain_sums), (self._hidden, self._sums))
            for term in (old, new)
        ]
        if all(parts):
            for place, (a, b, c, d) in enumerate(zip(*filter(None, parts), strict=True)):
                if c != d:
                    yield place, a ^ b, c ^ d

    def _summands_of(self, term: Term) -> tuple[int, ...]:
        """The numbers of some terms whose XOR differs from this one by a public word."""
        if not self._hidden[term.number]:
            return ()
        if term.op is Op.XOR:
            a, b = (set(self._summands[operand.number]) for operand in term.operands)
            if len(a ^ b) <= _MOST_SUMMANDS:
                return tuple(sorted(a ^ b))
        return (term.number,)

    def _unknowns_below(self, results: Sequence[Term]) -> dict[Term, Sums]:
        seen = {term for term in results if not term.is_public}
        latest = sorted((-term.number, term) for term in seen)
        unknowns: dict[Term, Sums] = {}
        while latest:
            _, term = heapq.heappop(latest)
            if _is_linear(term) and len(seen) < _MOST_LINEAR_TERMS:
                for operand in set(term.operands) - seen:
                    if not operand.is_public:
                        seen.add(operand)
                        heapq.heappush(latest, (-operand.number, operand))
            else:
                hidden, first = self._hidden[term.number], 32 * len(unknowns)
                unknowns[term] = tuple((hidden >> bit & 1) << first + bit for bit in range(32))
        return unknowns

    def _follow(self, terms: Sequence[Term], unknowns: dict[Term, Sums]) -> None:
        hidden: list[int] = []
        sums: dict[Term, Sums] = {}
        for term in terms:
            mask = 0 if term.is_public else _reached(term, lambda operand: hidden[operand.number]) & term.ones
            known = unknowns.get(term)
            if mask and not known and _is_linear(term) and len(sums) < 4 * _MOST_LINEAR_TERMS:
                parts = [sums.get(each) if hidden[each.number] else _NONE for each in term.operands]
                known = _combined(term, parts[0], parts[1]) if parts[0] and parts[1] else None
            if mask and known:
                sums[term] = tuple(bit if mask >> n & 1 else 0 for n, bit in enumerate(known))
                mask = from_bits(sums[term])
            hidden.append(mask)
        self._hidden, self._sums = hidden, sums


def _reached(term: Term, hidden: Callable[[Term], int]) -> int:
    """The bits of a term that the hidden bits of its operands reach."""
    if not term.operands:
        return WORD
    a, b = term.operands[0], term.operands[-1]
    either = hidden(a) | hidden(b)
    if term.op in SHIFTS and b.op is Op.CONSTANT:
        return int(FORMULAS[term.op](either, b.low))
    if term.op in (Op.XOR, Op.AND, Op.OR) or _is_linear(term):
        return either
    if term.op in (Op.ADD, Op.MUL):  # carries only move up
        return -(either & -either) & WORD
    return WORD if either else 0


def _is_linear(term: Term) -> bool:
    if len(term.operands) != 2:
        return False
    a, b = term.operands
    if term.op is Op.XOR or (term.op in (Op.OR, Op.ADD) and not a.ones & b.ones):
        return True
    return b.op is Op.CONSTANT and term.op in (Op.AND, Op.OR, *SHIFTS)


def _combined(term: Term, a: Sums, b: Sums) -> Sums:
    """Of a linear term, from those of its operands."""
    second = term.operands[1]
    if second.op is Op.CONSTANT and term.op in (Op.AND, Op.OR, *SHIFTS):
        return tuple(combine(_columns(term.op, second.low), a, 32, 0))
    return tuple(map(int.__xor__, a, b))


@lru_cache(1 << 12)
def _columns(op: Op, constant: int) -> Columns:
    return linear_part(lambda word: FORMULAS[op](word, constant), 32)
