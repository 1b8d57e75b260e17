"""The possible contents of the model's latches, and which of them meet when an instruction feeds one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from maskc.core.chip.leakage import Bus, Feed, Latch
from maskc.verify.binary.run.terms import Term
from maskc.verify.machine import Fault
from maskc.verify.machine.armv7m.instruction import Instruction

MOST_CONTENTS = 1024  # of one latch; the events grow with the square of it

RAM, FLASH = 0, 1  # any other memory has a higher number


class Arrival(NamedTuple):
    """How a value came to a latch."""

    feed: Feed
    instruction: Instruction
    memory: int = RAM
    is_skipped: bool = False  # the instruction did not run
    is_late: bool = False  # it is what the register held a moment ago


class Meeting(NamedTuple):
    """What a chip must do for two values to follow one another in a latch."""

    old: Arrival | None  # None for what the latch held on entry
    between: Arrival | None  # one of those that must not happen
    new: Arrival

    def conditions(self) -> list[str]:
        """Empty if they meet on every chip."""
        needed = [_told(each, "feeds it") for each in (self.old, self.new) if each and not each.feed.is_sure]
        if self.old and self.old.memory != self.new.memory:
            needed.append("the two memories share it")
        if self.between and self.old and self.between.memory != self.old.memory:
            needed.append(f"{_place(self.between)} goes to a memory that does not share it")
        elif self.between:
            needed.append(_told(self.between, "does not feed it"))
        return needed


def _place(arrival: Arrival) -> str:
    return f"`{arrival.instruction.text}` at {arrival.instruction.address:#010x}"


def _told(arrival: Arrival, verb: str) -> str:
    what = "a register" if arrival.is_skipped else f"the tap `{arrival.feed.tap.value}`"
    what = f"an earlier content of {what}" if arrival.is_late else what
    return f"{what} of {'the skipped ' * arrival.is_skipped}{_place(arrival)} {verb} ({arrival.feed.source})"


_Contents = Sequence[tuple[Term, Arrival | None]]  # the oldest first; never changed in place


class Latches:
    """Public contents tell a probe nothing, so the latest of them stands for all in a latch."""

    def __init__(self, latches: Sequence[Latch], contents: Iterable[Term]) -> None:
        self._latches = latches
        self._contents: list[_Contents] = [((term, None),) for term in contents]
        self._displaced: list[_Contents] = [()] * len(latches)  # by the last sure feed

    def fork(self) -> "Latches":
        other = Latches(self._latches, ())
        other._contents = list(self._contents)
        return other

    def __iter__(self) -> Iterator[tuple[str, Term]]:
        for latch, contents in zip(self._latches, self._contents, strict=True):
            yield from ((latch.name, term) for term, _ in contents)

    @property
    def are_public(self) -> bool:
        return all(term.is_public for contents in self._contents for term, _ in contents)

    def feed(self, number: int, value: Term, arrival: Arrival) -> list[tuple[Term, Meeting]]:
        """Gives each content that the value may follow."""
        bus, contents, feed = self._latches[number].bus, self._contents[number], arrival.feed
        if bus is (Bus.RAM if arrival.memory == FLASH else Bus.FLASH):
            return []
        kept: _Contents = ()
        if feed.is_sure:
            met = contents
            if bus is Bus.PERHAPS_SHARED:
                kept = [(t, how) for t, how in contents if how and how.memory != arrival.memory]
                kept = [each for each in kept if not each[0].is_public]
            self._displaced[number] = contents
        else:
            last, how = contents[-1]
            if last is value and how and how.memory == arrival.memory:
                return []
            if feed.is_instead:
                met = self._displaced[number]
            else:  # if both are public, the others have met a public value already
                met = contents[-1:] if value.is_public and last.is_public else contents
            kept = [(t, how) for t, how in contents if not (t.is_public and value.is_public)]
            kept = [(t, how) for t, how in kept if t is not value or not how or how.memory != arrival.memory]
            if len(kept) == MOST_CONTENTS:
                raise Fault(
                    f"the {self._latches[number].name} latch may hold any of over {MOST_CONTENTS:,} values"
                )
        self._contents[number] = (*kept, (value, arrival))
        latest = met[-1][1]
        return [(term, Meeting(how, None if how is latest else latest, arrival)) for term, how in met]
