"""What both writers decide alike: the places in contexts and frames, and the numbers of readers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from maskc.backends.control.words import limit
from maskc.compiler.control.accesses import read, touched, written
from maskc.compiler.control.words import read_by
from maskc.core.control import (
    FRESH,
    Call,
    Cell,
    Context,
    ControlProgram,
    Helper,
    Home,
    Region,
    Routine,
    Run,
    Step,
    Store,
    Zero,
    reached,
    within,
)
from maskc.core.control_layout import CellPlace, ContextLayout, ControlCode, EntryCode, Linkage, Places, Span
from maskc.core.interface import Kernel, Purpose

_SMALL = 16  # bytes of a member of the key's part that comes before the message's, where loads are short


def steps_of(routines: Iterable[Routine]) -> Iterator[Step]:
    return (step for routine in routines for step in within(routine.body))


def is_copy(call: Call) -> bool:
    return isinstance(call.kernel, Helper) and call.kernel.purpose is Purpose.COPY


def refresh_of(cell: Cell) -> Helper:
    return Helper(Purpose.REFRESH, cell.shape)


def needed_kernels(routines: Iterable[Routine]) -> list[str | Helper]:
    """What they call, and the refreshes of the cells that they read."""
    needed: dict[str | Helper, None] = {}
    for call in steps_of(routines):
        if isinstance(call, Call):
            cells = (each for each in call.inputs if isinstance(each, Cell))
            refreshed = (cell for cell in cells if cell.home is Home.KEY or not is_copy(call))
            needed |= dict.fromkeys([call.kernel, *map(refresh_of, refreshed)])
    return list(needed)


class Layout:
    def __init__(
        self, name: str, program: ControlProgram, linkage: Linkage, address_bytes: int, for_size: bool = False
    ) -> None:
        self.for_size = for_size
        self.name, self.program, self.linkage, self._address_bytes = name, program, linkage, address_bytes
        steps = list(steps_of(program.routines))
        self._uses = Counter(member for step in steps for member in touched(step))
        calls = [step for step in steps if isinstance(step, Call)]
        self._read = {each for call in calls for each in call.inputs if isinstance(each, Cell)}
        readers = dict.fromkeys(
            (call.kernel, position)
            for call in calls
            for position, operand in enumerate(call.inputs)
            if isinstance(operand, Cell) and not is_copy(call)
        )
        self.readers = {reader: number for number, reader in enumerate(readers, FRESH + 1)}
        self.sources = tuple(dict.fromkeys([(), *map(_widths, linkage.kernels.values())]))
        self.contexts = {context: self._context(context) for context in program.contexts}
        constants = (each for each in self._uses if isinstance(each, Store) and each.home is Home.CONSTANT)
        self.constants = {store: self.symbol(f"data{n}", store.name) for n, store in enumerate(constants)}
        self.routines = {each: self.symbol(str(n), each.name) for n, each in enumerate(program.routines)}

    def symbol(self, *words: str) -> str:
        """Of something that only this file knows."""
        return re.sub(r"\W", "_", "_".join([self.name, "control", *words]), flags=re.ASCII)

    def entry_symbol(self, export: str) -> str:
        """It stands where a fixed export has its kernel."""
        return f"{self.name}_{export}_kernel"

    def unit(self, store: Store) -> int:
        """The bytes of what it counts in."""
        return self.linkage.sharing_bytes[store.row] if store.row else 1

    def sources_of(self, kernel: Kernel) -> int:
        return self.sources.index(_widths(kernel))

    def link(self, context: Context | None, call: Call) -> int | None:
        """Where the context has the address of its kernel, if it is called by that."""
        if context is None or not isinstance(call.kernel, str) or call.kernel not in context.linked:
            return None
        cell = self.contexts[context].cells[context.linked[call.kernel]]
        return cell.links[self.linkage.kernels[call.kernel].symbol]

    def frame(self, routine: Routine, start: int) -> Places:
        """Its size is where it ends."""
        placer = _Placer(self, start, self._address_bytes)
        for member in self._busiest_first(routine.frame):
            placer.add(member)
        return Places(placer.end, placer.stores, placer.cells)

    def places(self, routine: Routine, frame: Places, member: Store | Cell) -> Places:
        """Those that it is among."""
        if member.home is Home.FRAME:
            return frame
        assert routine.context
        return self.contexts[routine.context]

    def body(self, routine: Routine) -> list[Step]:
        """It first blanks the rows that it may read back, so that no copy finds older contents."""
        stores = [each for each in routine.frame if isinstance(each, Store)]
        if any(entry.routine is routine for entry in self.program.entries.values()):
            read_back = {each for step in within(routine.body) for each in read(step)}
            stores += [store for store in routine.outputs if store.count != 1 and store in read_back]
        return [*(Zero(Region(store, 0, limit(store))) for store in stores if store.row), *routine.body]

    def is_wiped(self, routine: Routine) -> bool:
        """Whether shares or revealed bytes may lie in its frame."""
        values = (store for store in routine.inputs if store.home is Home.VALUE)
        own = (*routine.frame, *values)
        return any(isinstance(each, Cell) or each.row or each in self._revealed for each in own)

    def code(self, stack_bytes: dict[str, int]) -> ControlCode:
        """Given the stack of each entry."""
        entries = {}
        for export, entry in self.program.entries.items():
            kernels = [self.linkage.kernels[each] for each in needed_kernels(reached(entry.routine))]
            largest = max((kernel.largest_draw for kernel in kernels), default=0)
            symbols = tuple(kernel.symbol for kernel in kernels)
            entries[export] = EntryCode(self.entry_symbol(export), stack_bytes[export], largest, symbols)
        return ControlCode(self.program, self.linkage, entries, self.contexts, self.readers, self.sources)

    def size(self, member: Store | Cell) -> int:
        if isinstance(member, Cell):
            return self.linkage.sharing_bytes[member.shape] * member.halves
        assert member.count is not None
        return member.count * self.unit(member)

    def _busiest_first(self, chosen: Iterable[Store | Cell]) -> list[Store | Cell]:
        return sorted(chosen, key=lambda member: -self._uses[member] / max(4, self.size(member)))

    def _context(self, context: Context) -> ContextLayout:
        ordered = self._busiest_first(context.members)
        key = [member for member in ordered if member.home is Home.KEY]
        early = [member for member in key if isinstance(member, Store) and self.size(member) <= _SMALL]
        placer = _Placer(self, 4, self._address_bytes)  # behind REFRESH_EVERY
        for store in early:
            placer.add(store)
        start = placer.end
        readers = {member: placer.take(8) for member in key if isinstance(member, Cell)}
        for member in ordered:
            if member.home is Home.MESSAGE:
                placer.add(member)
        message = Span(start, placer.end - start)
        for member in key:
            if isinstance(member, Cell):
                placer.add(member, readers[member], self._linked(context, member))
            elif member not in early:
                placer.add(member)
        return ContextLayout(placer.end, placer.stores, placer.cells, message)

    def _linked(self, context: Context, cell: Cell) -> list[str]:
        """Its refresh is among them, so that every read finds out whether it was ever written."""
        kernels: list[str | Helper] = [refresh_of(cell)] * (cell in self._read)
        kernels += [name for name, key in context.linked.items() if key is cell]
        return [self.linkage.kernels[each].symbol for each in kernels if each in self.linkage.kernels]

    @cached_property
    def _revealed(self) -> set[Store | Cell]:
        """All that is shared, and all that anything flows to from there."""
        flows = [flow for step in steps_of(self.program.routines) for flow in _flows(step)]
        found = {each for each in self._uses if isinstance(each, Cell) or each.row}
        while more := {to for to, sources in flows if to not in found and found.intersection(sources)}:
            found |= more
        return found


def _widths(kernel: Kernel) -> tuple[int, ...]:
    return tuple(bits for bits, _ in kernel.nonzero_words)


def _flows(step: Step) -> Iterator[tuple[Store | Cell, list[Store | Cell]]]:
    """Each store that it writes or passes, with what may come into that."""
    if not isinstance(step, Run):
        yield from ((each, list(read(step))) for each in written(step))
        return
    routine = step.routine
    for store, passed in zip((*routine.outputs, *routine.inputs), (*step.outputs, *step.inputs), strict=True):
        yield store, list(read_by(passed))
    for store, region in zip(routine.outputs, step.outputs, strict=True):
        yield region.store, [store]


class _Placer:
    def __init__(self, layout: Layout, start: int, address_bytes: int) -> None:
        self._layout, self.end, self._address_bytes = layout, start, address_bytes
        self.stores: dict[Store, Span] = {}
        self.cells: dict[Cell, CellPlace] = {}

    def take(self, size: int) -> int:
        """In whole words, so that no load of a plain byte shows a share."""
        offset = self.end
        self.end += -(-size // 4) * 4
        return offset

    def add(self, member: Store | Cell, reader: int | None = None, linked: Sequence[str] = ()) -> None:
        size = self._layout.size(member)
        start = self.take(size)
        if isinstance(member, Store):
            self.stores[member] = Span(start, size)
            return
        half = self.take(4) if member.halves > 1 else None
        if reader is None:
            reader = self.take(4 if member.home is Home.FRAME else 8)
        links = {symbol: self.take(self._address_bytes) for symbol in linked}
        whole = Span(start, self.end - start)
        self.cells[member] = CellPlace(whole, size // member.halves, half, reader, links)
