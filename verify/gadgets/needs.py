"""The input shares that a simulator needs for some wires: those their joint distribution depends on.

Sets of shares are bit sets, laid out by `wiring.share_bits`.
"""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from maskc.core.algebra.gf2 import echelon, union
from maskc.core.algebra.scalars import GF2, Field
from maskc.core.netlist import Netlist, Role
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.bit_polynomials import BitModel
from maskc.verify.gadgets.algebra.distribution import dependence
from maskc.verify.gadgets.algebra.elimination import MonomialTable
from maskc.verify.gadgets.algebra.polynomials import Polynomial
from maskc.verify.gadgets.algebra.resampling import resample
from maskc.verify.gadgets.algebra.word_polynomials import WordModel

_MOST_TERMS = 1 << 16  # in the bits of one probe set
_SAMPLES = 8


class Bounds(NamedTuple):
    surely: int
    at_most: int


class Needs:
    def __init__(self, netlist: Netlist, field: Field, run: Run) -> None:
        """Whole values are polynomials with coefficients in `field`."""
        self.netlist = netlist
        self.field = field
        self.words = WordModel(netlist, field, run)
        self.table = MonomialTable(self.words.symbols, self.words.polynomials, field, run)
        self._run = run
        self._randoms = [i for i, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM]

    @cached_property
    def _bits(self) -> BitModel:
        return BitModel(self.netlist, self._run)

    def rows(self, wires: Iterable[int]) -> list[int]:
        return [self.table.rows[wire] for wire in wires]

    def on_words(self, wires: Sequence[int]) -> int:
        """Shares that are enough, by reasoning on whole values."""
        rows = self.table.simplify(self.rows(wires))
        shares = self.table.shares(rows)
        if union(rows) & self.table.random_terms and (smaller := self._resampled(wires)):
            shares &= smaller[0].on_words(smaller[1])
        return shares

    def hidden_by(self, random: int, wires: Sequence[int]) -> int | None:
        """Shares that are enough if only these wires depend on the variable `random`, whatever else is
        observed. None if they would still be tied to the rest through other randoms.
        """
        shares = self._left_by(1 << random, wires)
        if shares is None and (smaller := resample(self.netlist, wires, [self.words.origins[random]])):
            needs = Needs(smaller.netlist, self.field, self._run)
            usable = union(union(needs.words.polynomials[wire]) for wire in smaller.usable)
            return needs._left_by(usable, smaller.observed)
        return shares

    def _left_by(self, usable: int, wires: Sequence[int]) -> int | None:
        rows = self.table.simplify(self.rows(wires), usable)
        is_tied = self.table.variables(rows) & self.table.symbols.randoms & ~usable
        return None if is_tied else self.table.shares(rows)

    def _resampled(self, wires: Sequence[int]) -> tuple["Needs", list[int]] | None:
        smaller = resample(self.netlist, wires, self._randoms)
        return smaller and (Needs(smaller.netlist, self.field, self._run), smaller.observed)

    def on_bits(self, wires: Sequence[int]) -> Bounds:
        """The exact answer for the netlist's own types, or bounds if that is out of reach."""
        enough = self.on_words(wires)
        if (shown := self.table.surely_needed(self.rows(wires))) == enough:
            return Bounds(enough, enough)
        if smaller := self._resampled(wires):
            bounds = smaller[0].on_bits(smaller[1])
            return Bounds(bounds.surely | shown, bounds.at_most & enough)
        polynomials: list[Polynomial] = []
        left_out, room = [], _MOST_TERMS
        for wire in wires:
            bits = self._bits.expand(wire)
            if bits is None or (size := sum(map(len, bits))) > room:
                left_out.append(wire)
            else:
                polynomials += bits
                room -= size
        table = MonomialTable(
            self._bits.symbols, [dict.fromkeys(bit, 1) for bit in polynomials], GF2, self._run
        )
        parts = [
            dependence(table.symbols, part, self._run)
            for part in _independent_parts(table, table.simplify(table.rows))
        ]
        surely = union(part[0] for part in parts) | union(self._sample(wire) for wire in left_out)
        return Bounds(surely | shown, enough if left_out else enough & union(part[1] for part in parts))

    def _sample(self, wire: int) -> int:
        """Shares seen to change the value of a wire that no random reaches."""
        netlist, cone = self.netlist, wiring.cone(self.netlist, [wire])
        if any(netlist.wires[source].role is Role.RANDOM for source in cone):
            return 0
        widths = {w: netlist.wires[w].type.bits for w in cone if netlist.wires[w].role is Role.INPUT}
        shares, generator, found = wiring.share_bits(netlist), random.Random(0), 0
        for _ in range(_SAMPLES):
            point = {source: generator.getrandbits(width) for source, width in widths.items()}
            value = wiring.evaluate(netlist, point, cone)[wire]
            for source, width in widths.items():
                self._run.check()
                moved = point | {source: generator.getrandbits(width)}
                if wiring.evaluate(netlist, moved, cone)[wire] != value:
                    found |= shares.get(source, 0)
        return found


def _independent_parts(table: MonomialTable, rows: Sequence[int]) -> list[tuple[Polynomial, ...]]:
    """The rows, in groups that have no random in common."""
    pivots, fixed = echelon(rows, table.random_terms)
    groups = {0: fixed}
    for row in pivots.values():
        randoms, group = table.variables([row]) & table.symbols.randoms, [row]
        for other in [other for other in groups if other & randoms]:
            randoms |= other
            group += groups.pop(other)
        groups[randoms] = group
    return [tuple(map(table.polynomial, group)) for group in groups.values()]
