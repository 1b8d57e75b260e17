"""Gives each event its class: an index probe, a probe inside one gadget, a pair of sharings, or a draw."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain
from operator import and_

from maskc.core.contract import Label
from maskc.core.graph import Use
from maskc.verify.binary.by_gadgets.meanings import Meanings
from maskc.verify.binary.by_gadgets.wiring import KnownWire, Wiring
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.execution import SOURCE, Event
from maskc.verify.binary.run.terms import Op, Term, cone
from maskc.verify.gadgets import wiring as netlists
from maskc.verify.gadgets.extended import ExtendedProbe, Sight
from maskc.verify.machine.armv7m.instruction import Instruction

Support = tuple[KnownWire, ...]  # wires that determine a value, given the public inputs
# By lot, the randoms that one probe on the source may see: each as its use and its wire there.
Draws = defaultdict[Hashable, dict[tuple[Use, int], Event]]

_MOST_WIRES = 8  # in words; a value made of more is of no class


class Probes:
    """The classes that occur, each with the first event of it."""

    def __init__(
        self, wiring: Wiring, meanings: Meanings, stale: Mapping[Term, Label], kept: Sequence[Term]
    ) -> None:
        """`kept` are values of its caller, which count only as the wires that they are here."""
        self._wiring, self._meanings, self._stale, self._kept = wiring, meanings, stale, kept
        self.local: defaultdict[Use, dict[ExtendedProbe, Event]] = defaultdict(dict)
        self.pairs: dict[tuple[Use, Use], Event] = {}
        self.paired: list[Event] = []  # every event of those classes
        self.draws: Draws = defaultdict(dict)  # those that show several uses
        self.unclassified: list[Event] = []  # of no class
        self._supports: dict[Term, Support | None] = {}
        self._calls = defaultdict[Term, list[frozenset[Term]]](list)  # by word, the draws that show it
        self._masks: set[Term] = set()  # the words of draws that are no probes
        self._seen: set[tuple[Term, ...]] = set()
        self._joint: set[frozenset[KnownWire]] = set()  # some probe in `local` shows all of each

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
        # A later draw will show it.
        event = Event(0, instruction, SOURCE, (term,))
        return bool(label.lot and label.is_drawn) and self._note_draw(label.lot, wires, event)

    def shares_of(self, sharing: Use, word: int) -> list[KnownWire]:
        """That word of each."""
        return [
            self._wiring.places[each] for each in self._wiring.values[sharing][word :: sharing.type.words]
        ]

    def shares_under(self, event: Event) -> Iterator[tuple[Use, int]]:
        """The shares that an event shows, itself or as factors of a product."""
        for wire in (wire for term in event.terms for wire in self.support(term) or ()):
            yield from wire.shares[:1]
            for use, (position, *_) in wire.inside.items():
                netlist = self._wiring.gadgets[use].netlist
                cone = netlists.cone(netlist, [position])
                for operand, port in zip(use.operands, netlist.inputs, strict=True):
                    if isinstance(operand, Use):
                        yield from ((operand, index) for index, at in enumerate(port.wires) if at in cone)

    def _find_support(self, term: Term) -> Support | None:
        wiring = self._wiring
        if term.is_public:
            return ()
        if place := self._exactly(term):
            return (place,)
        if label := self._stale.get(term):
            # It may be newer than any gadget here, so no random veils it.
            domains = 0 if label.domain is None else wiring.domain_of(label.domain)
            return (
                None if label.is_opaque else (KnownWire(math.inf, domains, lot=label.lot * label.is_drawn),)
            )
        if term.op is Op.VARIABLE and (element := wiring.unread_element(term.detail)):
            return (element,)
        if term.op is Op.VARIABLE:
            # The bits of a random word above its wire's are independent of every wire.
            is_drawn = term.detail.kind is ArgumentKind.RNG and term.detail.index in wiring.randoms
            place = wiring.places.get(wiring.randoms[term.detail.index]) if is_drawn else None
            return (place,) if place else None
        parts = [self._supports[operand] for operand in term.operands]
        # What is open from the start, as the zeros of any number of checks are, is as good as a public input.
        places = (place for part in parts for place in part or () if not (place.is_open and place.age < 0))
        union = tuple(dict.fromkeys(places))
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
        if None not in supports and frozenset(wires) in self._joint:
            return
        if None not in supports and (_one_share(wires) or (len(wires) == 1 and wires[0].is_lent)):
            return  # any share may be probed, and a lent random is an event of the body that loads it
        # A narrow rotation passes through a wider value, which its result determines as well as its operand.
        others = ([image if w is wire else w for w in wires] for wire in wires for image in wire.permuted)
        if None not in supports and any(self._classify(event, choice) for choice in chain([wires], others)):
            return
        if not self._is_part_of_a_draw(event):
            self.unclassified.append(event)

    def add_masks(self, draw: Event) -> None:
        """In place of `add`, at order 1: to one probe, masks alone tell nothing."""
        self._masks.update(draw.terms)

    def _is_result(self, term: Term) -> bool:
        """Unlike an open share, it is independent of all masks."""
        support = self.support(term)
        return support is not None and all(place.is_result for place in support)

    def _is_part_of_a_draw(self, event: Event) -> bool:
        """As when what the source leaves in a register replaces an unmasked result."""
        if self._masks:
            return bool(self._words_under(event, self._masks, self._is_result))
        words = self._words_under(event, self._calls, self.is_public)
        return bool(words) and any(words <= call for call in self._calls[next(iter(words))])

    def _words_under(
        self, event: Event, drawn: Container[Term], is_known: Callable[[Term], bool]
    ) -> set[Term]:
        """The drawn words that it is made of. There are none if it has anything else that is not known."""
        words, pending, met = set[Term](), list(event.terms), set[Term]()
        while pending:
            if (term := pending.pop()) in drawn:
                words.add(term)
            elif term not in met and not is_known(term):
                if term.op is Op.VARIABLE or self._exactly(term):
                    return set()
                met.add(term)
                pending += term.operands
        return words

    def _add_draw(self, event: Event) -> None:
        """A word that is no wire is independent of all, and any other event that holds it has no class."""
        if all(term in self._stale for term in event.terms):
            return  # it stands for the draws across an edge, which are events there
        wires = [p for term in event.terms for p in self.support(term) or () if not p.is_open]
        call = frozenset(event.terms)
        for word in call:
            self._calls[word].append(call)
        uses = {wire.drawn and (wire.drawn.use, wire.drawn.occasion) for wire in wires}
        lots = [wire.lot for wire in wires if wire.lot]
        if any(term in self._stale and self.support(term) is None for term in event.terms):
            self.unclassified.append(event)
        elif reduce(and_, (wire.domains for wire in wires), -1):
            return
        elif len(uses) == 1 and (alone := uses.pop()):
            self._note(alone[0], Sight.JOINT, (wire.drawn.position for wire in wires if wire.drawn), event)
        elif not self._note_draw(lots[0] if lots else event, wires, event):
            self.unclassified.append(event)

    def _note_draw(self, lot: Hashable, wires: Sequence[KnownWire], event: Event) -> bool:
        if not all(wire.drawn or wire.lot == lot for wire in wires):
            return False
        for drawn in filter(None, (wire.drawn for wire in wires)):
            self.draws[lot].setdefault((drawn.use, drawn.position), event)
        return True

    def _classify(self, event: Event, wires: Sequence[KnownWire]) -> bool:
        """The classes that cost the least are tried first."""
        if any(all(column in wire.columns for wire in wires) for column in wires[0].columns):
            return True  # a probe on a share-wise map, which asks for that index of all its operands
        fewest = min((wire.inside for wire in wires), key=len)
        uses = [use for use in fewest if all(use in wire.inside for wire in wires)]
        for use in uses:
            groups = self._wiring.gadgets[use].groups
            places = [{group: p for p in wire.inside[use] for group in groups[p]} for wire in wires]
            if common := reduce(and_, map(set, places)):
                return self._note_inside(use, [each[min(common)] for each in places], wires, event)
        if len(event.terms) == 2 and (
            self._veil(event, *event.terms) or self._veil(event, *event.terms[::-1])
        ):
            return True
        if pair := _two_shares(wires):
            self.pairs.setdefault(pair, event)
            self.paired.append(event)
            return True
        return bool(uses) and self._note_inside(uses[0], [w.inside[uses[0]][0] for w in wires], wires, event)

    def _note_inside(self, use: Use, positions: list[int], wires: Sequence[KnownWire], event: Event) -> bool:
        types = {self._wiring.gadgets[use].netlist.wires[position].type for position in positions}
        # Two words of wide wires need not be the same word of each, and then their XOR is no part of the sum.
        is_alike = [type.words for type in types] == [1]
        is_sum = len(wires) == 2 and is_alike and list(map(self._exactly, event.terms)) == list(wires)
        if not is_sum:
            self._joint.add(frozenset(wires))
        return self._note(use, Sight.SUM if is_sum else Sight.JOINT, positions, event)

    def _veil(self, event: Event, mask: Term, other: Term) -> bool:
        """Whether `mask` is one random plus shares of its cell, and `other` an older value of that cell."""
        place = self._exactly(mask)
        for use, (position, *_) in place.inside.items() if place else ():
            gadget = self._wiring.gadgets[use]
            random, cell = gadget.veil(position) or (0, 0)
            type = gadget.netlist.wires[position].type
            if (
                cell
                and type.words == 1
                and not self._meanings.of(other).ones & ~type.mask
                and all(
                    wire.age < self._wiring.positions[use] and self._is_determined(wire, cell)
                    for wire in self.support(other) or ()
                )
            ):
                return self._note(use, Sight.VEILED, [random], event, cell)
        return False

    def _is_determined(self, wire: KnownWire, indices: int) -> bool:
        spans = (
            self._wiring.gadgets[use].span(position)
            for use, positions in wire.inside.items()
            for position in positions
        )
        return bool(wire.domains & indices) or any(span is not None and not span & ~indices for span in spans)

    def _note(self, use: Use, sight: Sight, positions: Iterable[int], event: Event, cell: int = 0) -> bool:
        self.local[use].setdefault(ExtendedProbe(sight, tuple(sorted(set(positions))), cell), event)
        return True


def _one_share(words: Sequence[KnownWire]) -> tuple[Use, int] | None:
    """One that holds all the words."""
    return next((share for share in words[0].shares if all(share in word.shares for word in words[1:])), None)


def _two_shares(words: Sequence[KnownWire]) -> tuple[Use, Use] | None:
    """The sharings of two that together hold all the words, where one does not."""
    for share in words[0].shares:
        rest = [word for word in words if share not in word.shares]
        if rest and (other := _one_share(rest)):
            return share[0], other[0]
    return None
