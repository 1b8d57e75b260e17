"""Gives each event its class: an index probe, a local probe of one gadget, or a pair of sharings."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import chain
from operator import and_

from maskc.core.algebra.gf2 import set_bits
from maskc.core.contract import Label
from maskc.core.graph import Use
from maskc.verify.binary.by_gadgets.linear_gadget import LinearGadget
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.simulation import LocalProbe
from maskc.verify.binary.by_gadgets.wiring import KnownWire, Wiring
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.execution import SOURCE, Event
from maskc.verify.binary.run.terms import Op, Term, cone
from maskc.verify.machine.armv7m.instruction import Instruction

Support = tuple[KnownWire, ...]  # wires that determine a value, given the public inputs

_MOST_WIRES = 8  # a value made of more is of no class


class Probes:
    """The classes that occur, each with the first event of it."""

    def __init__(
        self, wiring: Wiring, meanings: Meanings, stale: Mapping[Term, Label], kept: Sequence[Term]
    ) -> None:
        """`kept` are values of its caller, which count only as the wires that they are here."""
        self._wiring, self._meanings, self._stale, self._kept = wiring, meanings, stale, kept
        self.local: defaultdict[Use, dict[LocalProbe, Event]] = defaultdict(dict)
        self.pairs: dict[tuple[Use, Use], Event] = {}
        self.paired: list[Event] = []  # every event of those classes
        self.by_cell: dict[LinearGadget, Event] = {}  # a draw that shows one cell's random in several uses
        self.unclassified: list[Event] = []  # of no class
        self._supports: dict[Term, Support | None] = {}
        self._seen: set[tuple[Term, ...]] = set()
        self._span = cache(lambda gadget, position: gadget.span(gadget.shown[position]))
        self._groups = cache(_groups_by_wire)

    def support(self, term: Term) -> Support | None:
        for kept in self._kept:
            place = None if kept.is_public else self._exactly(kept)
            self._supports[kept] = () if kept.is_public else (place,) if place else None
        self._kept = ()
        if term not in self._supports:
            for below in cone([term], self._supports):
                self._supports[below] = self._find_support(below)
        return self._supports[term]

    def is_public(self, term: Term) -> bool:
        support = self.support(term)
        return support is not None and all(place.is_open for place in support)

    def meets(self, label: Label, term: Term, instruction: Instruction) -> bool:
        """Whether the term is public or what the label says."""
        support = self.support(term)
        wires = [wire for wire in support or () if not wire.is_open]
        if support is None or not wires:
            return support is not None
        if label.domain is not None:
            return all(wire.domains >> label.domain & 1 for wire in wires)
        if not (label.cell and label.is_drawn and term.op is Op.VARIABLE and wires[0].cell == label.cell):
            return False
        # A later draw will show it.
        self.by_cell |= dict.fromkeys(wires[0].gadgets, Event(0, instruction, SOURCE, (term,)))
        return True

    def shares_of(self, sharing: Use) -> list[KnownWire]:
        return [self._wiring.places[word] for word in self._wiring.values[sharing]]

    def shares_under(self, event: Event) -> Iterator[tuple[Use, KnownWire]]:
        """The shares that an event shows, itself or as factors of a product, and the sharing of each."""
        for wire in (wire for term in event.terms for wire in self.support(term) or ()):
            if wire.share:
                yield wire.share[0], wire
            for use, (position, *_) in wire.inside.items():
                gadget = self._wiring.gadgets[use]
                reads = gadget.reads(gadget.vectors[position] or 0)
                for operand, indices in zip(use.shared_operands, reads, strict=True):
                    yield from ((operand, self.shares_of(operand)[index]) for index in set_bits(indices))

    def _find_support(self, term: Term) -> Support | None:
        wiring = self._wiring
        if term.is_public:
            return ()
        if place := self._exactly(term):
            return (place,)
        if label := self._stale.get(term):
            # It may be newer than any gadget here, so no random veils it.
            domains = 0 if label.domain is None else 1 << label.domain
            return (
                None if label.is_opaque else (KnownWire(math.inf, domains, cell=label.cell * label.is_drawn),)
            )
        if term.op is Op.VARIABLE and (element := wiring.unread_element(term.detail)):
            return (element,)
        if term.op is Op.VARIABLE:
            # The bits of a random word above its wire's are independent of every wire.
            is_drawn = term.detail.kind is ArgumentKind.RNG and term.detail.index in wiring.randoms
            place = wiring.places.get(wiring.randoms[term.detail.index]) if is_drawn else None
            return (place,) if place else None
        parts = [self._supports[operand] for operand in term.operands]
        union = tuple(dict.fromkeys(place for part in parts for place in part or ()))
        return None if None in parts or len(union) > _MOST_WIRES else union

    def _exactly(self, term: Term) -> KnownWire | None:
        return self._wiring.places.get(self._meanings.of(term))

    def add(self, event: Event) -> None:
        if event.kind == SOURCE:
            self._add_draw(event)
            return
        if event.terms in self._seen:
            return
        self._seen.update((event.terms, event.terms[::-1]))
        supports = [self.support(term) for term in event.terms]
        wires = [p for support in supports for p in support or () if not p.is_open]
        wires = list(dict.fromkeys(wires))
        if None not in supports and reduce(and_, (wire.domains for wire in wires), -1):
            return
        if (
            None not in supports and len(wires) == 1 and wires[0].is_lent
        ):  # an event of the body that loads it
            return
        # A narrow rotation passes through a wider value, which its result determines as well as its operand.
        others = ([image if w is wire else w for w in wires] for wire in wires for image in wire.permuted)
        if None in supports or not any(self._classify(event, choice) for choice in chain([wires], others)):
            self.unclassified.append(event)

    def _add_draw(self, event: Event) -> None:
        """A word that is no wire is independent of all, and any other event that holds it has no class."""
        wires = [p for term in event.terms for p in self.support(term) or () if not p.is_open]
        uses, cells = {wire.drawn_for and wire.drawn_for[0] for wire in wires}, {wire.cell for wire in wires}
        if any(term in self._stale and self.support(term) is None for term in event.terms):
            self.unclassified.append(event)
        elif reduce(and_, (wire.domains for wire in wires), -1):
            return
        elif len(uses) == 1 and (use := uses.pop()):
            positions = [wire.drawn_for[1] for wire in wires if wire.drawn_for]
            self._note(use, _joint(self._wiring.gadgets[use], positions), event)
        elif len(cells) == 1 and cells.pop().bit_count() == 2:
            self.by_cell |= {gadget: event for wire in wires for gadget in wire.gadgets}
        else:
            self.unclassified.append(event)

    def _classify(self, event: Event, wires: Sequence[KnownWire]) -> bool:
        """The classes that cost the least are tried first."""
        fewest = min((wire.inside for wire in wires), key=len)
        uses = [use for use in fewest if all(use in wire.inside for wire in wires)]
        for use in uses:
            gadget = self._wiring.gadgets[use]
            groups = self._groups(gadget)
            common = reduce(and_, ({g for p in wire.inside[use] for g in groups[p]} for wire in wires))
            if common:
                return self._note(use, _joint(gadget, gadget.groups[min(common)]), event)
        if len(event.terms) == 2 and (
            self._veil(event, *event.terms) or self._veil(event, *event.terms[::-1])
        ):
            return True
        if len(wires) == 2 and wires[0].share and wires[1].share:
            self.pairs.setdefault((wires[0].share[0], wires[1].share[0]), event)
            self.paired.append(event)
            return True
        if not uses:
            return False
        use, gadget = uses[0], self._wiring.gadgets[uses[0]]
        positions = [wire.inside[use][0] for wire in wires]
        vectors = [gadget.vectors[position] for position in positions]
        is_sum = len(wires) == 2 and None not in vectors and len({gadget.scales[p] for p in positions}) == 1
        if is_sum and list(map(self._exactly, event.terms)) == list(wires):
            return self._note(use, LocalProbe(frozenset({(vectors[0] or 0) ^ (vectors[1] or 0)})), event)
        return self._note(use, _joint(gadget, positions), event)

    def _veil(self, event: Event, mask: Term, other: Term) -> bool:
        """Whether `mask` is one random plus shares of its cell, and `other` an older value of that cell."""
        place = self._exactly(mask)
        for use, (position, *_) in place.inside.items() if place else ():
            gadget = self._wiring.gadgets[use]
            random = (gadget.vectors[position] or 0) & gadget.randoms
            cell = gadget.cells.get(random)
            if (
                cell
                and self._span(gadget, position) == cell
                and not self._meanings.of(other).ones & ~use.type.mask
                and all(
                    wire.age < self._wiring.positions[use] and self._is_determined(wire, cell)
                    for wire in self.support(other) or ()
                )
            ):
                return self._note(use, LocalProbe(frozenset({random}), cell), event)
        return False

    def _is_determined(self, wire: KnownWire, indices: int) -> bool:
        spans = (
            self._span(self._wiring.gadgets[use], position)
            for use, positions in wire.inside.items()
            for position in positions
        )
        return bool(wire.domains & indices) or any(span is not None and not span & ~indices for span in spans)

    def _note(self, use: Use, probe: LocalProbe, event: Event) -> bool:
        self.local[use].setdefault(probe, event)
        return True


def _joint(gadget: LinearGadget, positions: Sequence[int]) -> LocalProbe:
    return LocalProbe(frozenset().union(*(gadget.shown[position] for position in positions)))


def _groups_by_wire(gadget: LinearGadget) -> list[list[int]]:
    groups: list[list[int]] = [[] for _ in gadget.vectors]
    for number, group in enumerate(gadget.groups):
        for position in group:
            groups[position].append(number)
    return groups
