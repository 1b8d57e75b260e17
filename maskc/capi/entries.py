"""The C functions of the exports with run-time control, and their contexts.

Each hands its arguments and a table to one routine, in runtime/templates/entries.c.j2, which checks them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from maskc.capi.functions import GUARD_STACK, CArgument, figure_macros, frame_bytes
from maskc.compiler.control.words import read_by
from maskc.core.control import Entry, Home, Store
from maskc.core.control_layout import ContextLayout, EntryCode, Span

# The most stack that GCC gives the routine that checks, and the gate with its functions.
_CHECKS_STACK, _CHECKS_STACK_PER_SLOT = 96, 12
_GATE_STACK, _GATE_STACK_PER_SOURCE = 96, 8


@dataclass(frozen=True)
class CSequence(CArgument):
    is_sequence = True

    @property
    def declaration(self) -> str:
        return super().declaration if self.type else f"{self._const}uint8_t *{self.name}"

    @property
    def description(self) -> str:
        shape = self.buffer.shape
        secrecy = "secret" if self.type else "public"
        return f"{secrecy} {shape.scalar}[]" + "".join(f"[{length}]" for length in shape.dimensions)


@dataclass(frozen=True)
class CNumber(CArgument):
    counted: CArgument | None = None  # the sequence whose elements it counts, unless it is an `int`

    is_number = True

    @property
    def declaration(self) -> str:
        return f"size_t {self.name}"

    @property
    def description(self) -> str:
        return f"the elements of {self.counted.name}" if self.counted else "public int"


@dataclass(frozen=True, eq=False)
class CContext:
    """What lasts between calls. `prefix` begins the names of its type and of its own two functions."""

    prefix: str
    layout: ContextLayout

    name = "context"

    @property
    def alias(self) -> str:
        return f"{self.prefix}_context"

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def public_message(self) -> list[Span]:
        """All zero between messages."""
        spans: list[Span] = []
        for span in sorted(at for store, at in self.layout.stores.items() if _is_public_message(store)):
            start = spans.pop().offset if spans and sum(spans[-1]) == span.offset else span.offset
            spans.append(Span(start, sum(span) + -span.size % 4 - start))
        return spans

    @property
    def key_marks(self) -> list[int]:
        """For each secret of the key's part, where a kernel's address lies once it is set."""
        return [min(place.links.values()) for place in self.layout.cells.values() if place.links]


def _is_public_message(store: Store) -> bool:
    return store.home is Home.MESSAGE and store.row is None


class Slot(NamedTuple):
    """A row of the table. Its masks have a bit for each row before it."""

    name: str
    size: int  # with a count, of what that counts
    kinds: tuple[str, ...]
    apart: int = 0  # those that it may not overlap
    never: int = 0  # those of them that may not start at its address either


@dataclass(frozen=True, eq=False)
class CEntry:
    name: str
    entry: Entry
    code: EntryCode
    context: CContext | None
    stores: dict[Store, CArgument]  # its results, then its parameters
    stack_is_known: bool
    sources: int  # of randoms, in the gate
    most_slots: int  # of any entry, which sets the size of the checks' arrays

    phases = ()

    @property
    def results(self) -> list[CArgument]:
        return [each for store, each in self.stores.items() if store.home is Home.OUTPUT]

    @property
    def inputs(self) -> list[CArgument]:
        return [self.stores[store] for store in self.entry.routine.inputs]

    @cached_property
    def counts(self) -> dict[Store, CNumber]:
        """Of the sequences among its parameters."""
        sequences = {store: self.stores[store] for store in self.entry.routine.inputs}
        return {
            store: CNumber(f"len_{each.buffer.name}", each.buffer, counted=each)
            for store, each in sequences.items()
            if each.is_sequence
        }

    @property
    def sizing(self) -> list[CArgument]:
        """The buffers whose content decides the length of a result."""
        read = {store for count in self.entry.counts.values() for store in read_by(count)}
        return [each for store, each in self.stores.items() if store in read and not each.is_number]

    @property
    def arguments(self) -> list[CArgument]:
        """Those between the context and the source."""
        pairs = ((each, self.counts.get(store)) for store, each in self.stores.items())
        return [each for pair in pairs for each in pair if each]

    @property
    def takes_rng(self) -> bool:
        return bool(self.code.kernels)

    @property
    def parameters(self) -> str:
        context = [f"{self.context.alias}_t *context"] if self.context else []
        source = ["const maskc_rng *rng"] * self.takes_rng
        return ", ".join([*context, *(each.declaration for each in self.arguments), *source]) or "void"

    @property
    def forgotten(self) -> Span:
        """The part of the context that an error zeroes."""
        if not self.context:
            return Span(0, 0)
        return Span(0, self.context.size) if self.entry.sets_key else self.context.layout.message

    @property
    def slots(self) -> list[Slot]:
        """The first is the context's. Without one it is the number 0."""
        first = (
            Slot("context", self.context.size, ("SHARES",)) if self.context else Slot("none", 1, ("NUMBER",))
        )
        return [first, *self._slots()]

    def _slots(self) -> Iterator[Slot]:
        stores = *self.entry.routine.outputs, *self.entry.routine.inputs
        buffers: dict[Store, int] = {}  # those so far, each with its bit
        for number, store in enumerate(stores, 1):
            argument = self.stores.get(store)
            if argument is None:
                yield Slot("has_begun", 1, ("BEGUN",))
            elif argument.is_number:
                yield Slot(argument.name, 1, ("NUMBER",))
            else:
                kinds = {"COUNTED": store.count is None, "SHARES": store.row, store.home.name: True}
                never = 1 + sum(bit for other, bit in buffers.items() if self._are_apart(other, store))
                in_place = sum(bit for other, bit in buffers.items() if (other, store) in self.entry.in_place)
                size = 1 if argument.is_sequence and not store.row else argument.size
                yield Slot(argument.name, size, tuple(filter(kinds.get, kinds)), never | in_place, never)
                buffers[store] = 1 << number

    def _are_apart(self, earlier: Store, later: Store) -> bool:
        has_shares = bool(earlier.row or later.row)
        return has_shares or later.home is Home.OUTPUT or (earlier, later) in self.entry.apart

    @property
    def largest_draw(self) -> int:
        return self.code.largest_draw

    @property
    def stack_bytes(self) -> int:
        wrapper = frame_bytes(2 + len(self.arguments) + len(self.entry.routine.outputs))
        checks = _CHECKS_STACK + _CHECKS_STACK_PER_SLOT * self.most_slots
        gate = _GATE_STACK + _GATE_STACK_PER_SOURCE * self.sources + GUARD_STACK
        return self.code.stack_bytes + wrapper + checks + gate

    @property
    def macros(self) -> dict[str, int]:
        figures = {"LARGEST_DRAW": self.largest_draw}
        if self.stack_is_known:
            return figure_macros(self.name, figures | {"STACK_BYTES": self.stack_bytes})
        return figure_macros(self.name, figures | {"SCRATCH_BYTES": self.code.stack_bytes})
