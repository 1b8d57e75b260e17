"""Thumb-2 for the calls of kernels in one routine, with the protocol of their cells."""

from collections.abc import Callable
from functools import partial
from math import isqrt

from maskc.backends.control.layout import Layout, is_copy, refresh_of
from maskc.backends.control.listing import Listing
from maskc.backends.control.thumb_helpers import CONTEXT, GATE_STACK_BYTES, READ_STACK_BYTES, with_sources
from maskc.backends.control.thumb_words import Place, Words, register
from maskc.backends.control.words import fixed
from maskc.core.control import FRESH, Call, Cell, Home, Operand, Region, Routine
from maskc.core.control_layout import CellPlace, FrameLayout

IN_REGISTERS = 4  # arguments
_LONGEST_UNROLLED = 144  # bytes that are blanked with no helper

_Address = Callable[[int], None]  # puts it in that register, changes no other, and cannot fail


class Calls:
    def __init__(
        self,
        layout: Layout,
        routine: Routine,
        frame: FrameLayout,
        code: Listing,
        words: Words,
        helper: Callable[[str], str],
    ) -> None:
        self._layout, self._routine, self._frame = layout, routine, frame
        self._code, self._words, self._helper = code, words, helper
        self.stack_bytes = 0  # below the frame

    def call(self, call: Call) -> None:
        layout, code, words = self._layout, self._code, self._words
        kernel, count = layout.linkage.kernels[call.kernel], len(call.outputs) + len(call.inputs)
        assert len(kernel.buffers) == count
        self.stack_bytes = max(self.stack_bytes, kernel.stack_bytes, GATE_STACK_BYTES)
        words.begin_step(max(0, count + 1 - IN_REGISTERS))
        inputs = [self._input(operand) for operand in call.inputs]
        outputs = [self._output(operand, operand in call.inputs) for operand in call.outputs]
        for position, operand in enumerate(call.inputs):
            if isinstance(operand, Cell):
                self._read(call, position, operand, inputs[position])
        for operand, address in zip(call.outputs, outputs, strict=True):
            self._blank(operand, address, operand in call.inputs)
        link = layout.link(self._routine.context, call)
        if link is not None:
            self._require_link(link, "r4")
        code.emit(f"bl {self._helper(with_sources('enter', layout.sources_of(kernel)))}")
        self._pass([*outputs, *inputs])
        code.emit(f"bl {kernel.symbol}" if link is None else "blx r4", f"bl {self._helper('leave')}")
        for operand in call.outputs:
            if isinstance(operand, Cell):
                self._written(call, operand)

    def zero(self, cell: Cell) -> None:
        place = self._place(cell)
        self.blank((self._words.base_of(cell), place.whole.offset), place.whole.size)
        if cell.home is Home.KEY:
            self._set(cell, 0, place.reader, place.reader + 4)

    def blank(self, place: Place, size: int) -> None:
        self._words.point("r0", place)
        if self._layout.for_size or size > _LONGEST_UNROLLED:
            self._words.constant("r1", size)
            self._code.emit(f"bl {self._helper('blank')}")
            return
        count = size // 4
        zeros = [register(1 + number) for number in range(min(isqrt(count), 4))]
        self._code.emit(*(f"movs {name}, #0" for name in zeros))
        for done in range(0, count, len(zeros) or 1):
            self._code.emit(f"stmia r0!, {{{', '.join(zeros[: count - done])}}}")

    def _pass(self, addresses: list[_Address]) -> None:
        """The source is in r0, and goes last."""
        if len(addresses) >= IN_REGISTERS:
            self._words.access("str", "r0", ("sp", 4 * (len(addresses) - IN_REGISTERS)))
        else:
            self._words.point(register(len(addresses)), ("r0", 0))
        for number, address in enumerate(addresses[IN_REGISTERS:]):
            address(0)
            self._words.access("str", "r0", ("sp", 4 * number))
        for number, address in enumerate(addresses[:IN_REGISTERS]):
            address(number)

    # ---- Addresses. All that may fail is done before interrupts are masked.

    def _input(self, operand: Operand) -> _Address:
        return self._half(operand, "eq") if isinstance(operand, Cell) else self._region(operand)

    def _output(self, operand: Operand, is_read: bool) -> _Address:
        if isinstance(operand, Region):
            return self._region(operand)
        return self._half(operand, "ne") if is_read else partial(self._first_half, operand)

    def _region(self, region: Region) -> _Address:
        words = self._words
        if isinstance(region.start, int):
            words.check(region, 0, None, 0)
            return lambda number: words.point(register(number), words.place(region, number, number))
        words.address(region, 0, wants_count=False)
        return self._kept()

    def _kept(self) -> _Address:
        self._words.access("str", "r0", kept := self._words.temporary())
        return lambda number: self._words.access("ldr", register(number), kept)

    def _first_half(self, cell: Cell, number: int) -> None:
        self._words.point(register(number), (self._words.base_of(cell), self._place(cell).whole.offset))

    def _half(self, cell: Cell, condition: str) -> _Address:
        """The first, if the cell's word compares so with 0."""
        place = self._place(cell)
        if place.half is None:
            return partial(self._first_half, cell)
        self._first_half(cell, 0)
        self._words.access("ldr", "r1", (self._words.base_of(cell), place.half))
        self._code.branch(first := self._code.label(), condition, "r1")
        self._words.point("r0", ("r0", place.size))
        self._code.place(first)
        return self._kept()

    # ---- Cells

    def _place(self, cell: Cell) -> CellPlace:
        return self._layout.places(self._routine, self._frame, cell).cells[cell]

    def _set(self, cell: Cell, value: int, *offsets: int) -> None:
        self._words.constant("r0", value)
        for offset in offsets:
            self._words.access("str", "r0", (self._words.base_of(cell), offset))

    def _require_link(self, offset: int, target: str) -> None:
        self._words.access("ldr", target, (CONTEXT, offset))
        self._code.branch(self._helper("order"), "eq", target)

    def _read(self, call: Call, position: int, cell: Cell, shares: _Address) -> None:
        if is_copy(call) and cell.home is not Home.KEY:
            return
        layout, words, place = self._layout, self._words, self._place(cell)
        refresh = layout.linkage.kernels[refresh_of(cell)]
        if is_copy(call):
            self._require_link(place.links[refresh.symbol], "r0")
            return
        if call.kernel in layout.linkage.bridges:
            self._set(cell, 0, place.reader)
        # What differs most from one read to another comes first, so that the rest can be outlined.
        words.constant("r2", layout.readers[call.kernel, position])
        shares(0)
        is_behind = cell.home is not Home.KEY and place.half is None
        words.point("r1", ("r0", place.size) if is_behind else (words.base_of(cell), place.reader))
        if cell.home is Home.KEY:
            words.access("ldr", "r3", (CONTEXT, place.links[refresh.symbol]))
        else:
            words.symbol("r3", refresh.symbol)
        role = "read_frame" if cell.home is Home.FRAME else "read_context"
        self._code.emit(f"bl {self._helper(with_sources(role, layout.sources_of(refresh)))}")
        self.stack_bytes = max(
            self.stack_bytes, READ_STACK_BYTES + max(refresh.stack_bytes, GATE_STACK_BYTES)
        )

    def _blank(self, operand: Operand, address: _Address, is_read: bool) -> None:
        if isinstance(operand, Cell) and not is_read:
            self.zero(operand)
        elif isinstance(operand, Cell):
            address(0)
            self.blank(("r0", 0), self._place(operand).size)
        elif operand.store.row:
            address(0)
            self.blank(("r0", 0), fixed(operand.count) * self._layout.unit(operand.store))

    def _written(self, call: Call, cell: Cell) -> None:
        words, place, base = self._words, self._place(cell), self._words.base_of(cell)
        if cell in call.inputs:
            assert place.half is not None
            words.access("ldr", "r1", (base, place.half))
            words.constant("r0", 0)
            self._code.branch(flipped := self._code.label(), "ne", "r1")
            words.constant("r0", 1)
            self._code.place(flipped)
            words.access("str", "r0", (base, place.half))
            if cell.home is not Home.FRAME:
                self._set(cell, 0, place.reader + 4)
        else:
            for symbol, offset in place.links.items():
                words.symbol("r0", symbol)
                words.access("str", "r0", (base, offset))
        self._set(cell, 0 if call.kernel in self._layout.linkage.bridges else FRESH, place.reader)
