"""Writes a control program as GNU assembly, with a section for each entry, routine, helper and constant.

r6 and r7 never change below an entry, r0 to r5 are scratch, and no other register that a callee must keep is
touched. A routine does not return an error: it branches to a helper that wipes the stack and ends the entry.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from textwrap import wrap

from maskc.backends.armv7m.bodies import plain
from maskc.backends.armv7m.instructions import SIZE_SUFFIX, add_constant
from maskc.backends.armv7m.spelling import Line
from maskc.backends.armv7m.unwinding import grown, pushed
from maskc.backends.control.layout import Layout
from maskc.backends.control.listing import Listing
from maskc.backends.control.outlining import outline
from maskc.backends.control.thumb_calls import IN_REGISTERS, Calls
from maskc.backends.control.thumb_helpers import (
    CONTEXT,
    ENTRY_RETURN,
    ENTRY_SAVES,
    EXCEPTION_INDEX,
    TOP,
    helper_lines,
)
from maskc.backends.control.thumb_words import Words, register
from maskc.backends.control.words import fixed
from maskc.core.control import (
    Block,
    Call,
    Cell,
    ControlProgram,
    Forget,
    Home,
    If,
    Leave,
    Load,
    Move,
    Region,
    Require,
    Routine,
    Run,
    Set,
    Step,
    Store,
    While,
    Zero,
)
from maskc.core.control_layout import ControlCode, FrameLayout, Linkage, Span, argument_words

_ENTRY_BYTES = 24  # that it pushes
_UNROLLED = range(8, 33, 4)  # the sizes of a move that needs no helper


def write_control_assembly(
    name: str, program: ControlProgram, linkage: Linkage, for_size: bool = False
) -> tuple[list[Line], ControlCode]:
    file = _File(Layout(name, program, linkage, address_bytes=4, for_size=for_size))
    layout = file.layout
    listings = [file.routine(routine) for routine in program.routines]
    if for_size:
        listings += outline(listings, file.part)
    lines = [line for listing in listings for line in _section(listing.symbol, listing.lines())]
    stack_bytes = {}
    for export, entry in program.entries.items():
        passed = max(0, len(argument_words(entry.routine)) - IN_REGISTERS)
        lines += _entry(layout.entry_symbol(export), entry.routine, layout.routines[entry.routine])
        stack_bytes[export] = _ENTRY_BYTES + _aligned(4 * passed) + file.stack_bytes[entry.routine]
    lines += file.helper_sections()
    for store, symbol in layout.constants.items():
        rows = (f".byte {row.rstrip(',')}" for row in wrap(", ".join(map(hex, store.data)), 100))
        head = ["", f'.section .rodata.{symbol}, "a"', ".balign 4", f".type {symbol}, %object", f"{symbol}:"]
        lines += plain(*head, *rows, ".balign 4", f".size {symbol}, . - {symbol}")
    return lines, replace(
        layout.code(stack_bytes),
        frames=file.frames,
        constants=layout.constants,
        helpers=file.helpers | file.parts,
    )


def _aligned(size: int) -> int:
    return -(-size // 8) * 8


def _section(symbol: str, body: list[Line], is_global: bool = False) -> list[Line]:
    head = ["", f'.section .text.{symbol}, "ax"', *[f".global {symbol}"] * is_global, ".balign 2"]
    head += [f".type {symbol}, %function", f"{symbol}:", ".cfi_startproc", *EXCEPTION_INDEX]
    return [*plain(*head), *body, *plain(".fnend", ".cfi_endproc", f".size {symbol}, . - {symbol}")]


def _are_apart(a: Store, b: Store) -> bool:
    """A parameter may be any memory that is older than the frame."""
    passed = [store.home in (Home.INPUT, Home.OUTPUT) for store in (a, b)]
    return a is not b and (not any(passed) or Home.FRAME in (a.home, b.home))


def _first(count: int) -> str:
    return "r0" if count == 1 else f"r0-r{count - 1}"


def _copy_of_stacked(count: int) -> list[str]:
    """From behind the first four words at r2, to the stack."""
    if count <= 2:
        return [
            text for n in range(count) for text in (f"ldr r0, [r2, #{16 + 4 * n}]", f"str r0, [sp, #{4 * n}]")
        ]
    lists = (", ".join(("r0", "r1", "r3")[: count - done]) for done in range(0, count, 3))
    copies = (text for each in lists for text in (f"ldm r4!, {{{each}}}", f"stm r5!, {{{each}}}"))
    return ["add r4, r2, #16", "mov r5, sp", *copies]


def _entry(symbol: str, routine: Routine, routine_symbol: str) -> list[Line]:
    count = len(argument_words(routine))
    below = _aligned(4 * max(0, count - IN_REGISTERS))
    texts = [
        f"push {{{ENTRY_SAVES}, lr}}",
        *pushed(ENTRY_SAVES),
        f"mov {TOP}, sp",
    ]
    texts += [f"mov {CONTEXT}, r1"] * bool(routine.context)
    if below:
        texts += [*add_constant("sp", "sp", -below), grown(_ENTRY_BYTES + below)]
        texts += _copy_of_stacked(count - IN_REGISTERS)
    if count:  # the short form updates its base, unless it loads that
        texts.append(f"ldm r2{'!' * (count < 3)}, {{{_first(min(count, IN_REGISTERS))}}}")
    texts += [
        f"bl {routine_symbol}",
        "movs r0, #0",
        *[f"mov sp, {TOP}", grown(_ENTRY_BYTES)] * bool(below),
        ENTRY_RETURN,
    ]
    return _section(symbol, [Line(text, routine.at) for text in texts], is_global=True)


class _File:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.frames: dict[Routine, FrameLayout] = {}
        self.stack_bytes: dict[Routine, int] = {}
        self.helpers: dict[str, str] = {}
        self.parts: dict[str, str] = {}

    def helper(self, role: str) -> str:
        """Its symbol. It is then written."""
        return self.helpers.setdefault(role, self.layout.symbol(role))

    def part(self, number: int) -> str:
        return self.parts.setdefault(f"part{number}", self.layout.symbol(f"part{number}"))

    def helper_sections(self) -> list[Line]:
        written: dict[str, list[str]] = {}
        while role := next((role for role in self.helpers if role not in written), None):
            written[role] = [
                re.sub(r"<(\w+)>", lambda m: self.helper(m[1]), text)
                for text in helper_lines(role, self.layout.for_size)
            ]
        return [
            line for role, texts in written.items() for line in _section(self.helpers[role], plain(*texts))
        ]

    def routine(self, routine: Routine) -> Listing:
        """Twice, since all else in its frame lies above the scratch words that its code turns out to need."""
        writer = _Routine(self, routine, _Routine(self, routine, 0).words.scratch_bytes)
        self.frames[routine], self.stack_bytes[routine] = writer.frame, writer.stack_bytes
        writer.code.tidy(writer.frame.arguments[:IN_REGISTERS])
        return writer.code


def _pushed_words(arguments: int) -> int:
    """Beside the return address. One more than it must keep costs nothing, and may align the stack."""
    return min(arguments, IN_REGISTERS) | 1


def _frame(layout: Layout, routine: Routine, scratch: int) -> FrameLayout:
    places, count = layout.frame(routine, scratch), len(argument_words(routine))
    kept, pushes = min(count, IN_REGISTERS), _pushed_words(count)
    size = _aligned(places.size) + 4 * pushes + 4
    first = size - 4 - 4 * pushes
    arguments = (*range(first, first + 4 * kept, 4), *range(size, size + 4 * (count - kept), 4))
    symbol, is_wiped = layout.routines[routine], layout.is_wiped(routine)
    return FrameLayout(size, places.stores, places.cells, symbol, arguments, Span(0, scratch), is_wiped)


class _Routine:
    def __init__(self, file: _File, routine: Routine, scratch: int) -> None:
        self._file, self._layout, self._routine, self._helper = file, file.layout, routine, file.helper
        self.frame = frame = _frame(file.layout, routine, scratch)
        self.code = Listing(frame.symbol, routine.at, scratch)
        self.words = Words(file.layout, routine, frame, self.code, file.helper)
        self._calls = Calls(file.layout, routine, frame, self.code, self.words, file.helper)
        self._labels: dict[Block, str] = {}
        self._below = 0
        self._enter()
        self._steps(file.layout.body(routine))
        self._return()
        self.stack_bytes = frame.size + max(self._below, self._calls.stack_bytes)

    def _enter(self) -> None:
        pushes, size = _pushed_words(len(self.frame.arguments)), self.frame.size
        self.code.emit(f"push {{{_first(pushes)}, lr}}", grown(4 * pushes + 4), ".cfi_offset 14, -4")
        if rest := size - 4 * pushes - 4:
            self.code.emit(*add_constant("sp", "sp", -rest), grown(size))

    def _return(self) -> None:
        pushes, size = _pushed_words(len(self.frame.arguments)), self.frame.size
        self.code.at = self._routine.at
        if self.frame.is_wiped:
            self._calls.blank(("sp", 0), size - 4)
        if size == 4 * pushes + 4:
            self.code.emit(f"pop {{{_first(pushes)}, pc}}")
        else:
            self.code.emit(*add_constant("sp", "sp", size - 4), grown(4), "pop {pc}", grown(size))

    def _steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.words.begin_step()
            self._step(step)

    def _step(self, step: Step) -> None:
        code, words = self.code, self.words
        match step:
            case Set(region, value):
                words.word(value, 0)
                words.access(f"str{SIZE_SUFFIX[fixed(region.count)]}", "r0", words.locate(region, 1))
            case Move(to, source):
                self._move(to, replace(source, count=to.count))
            case Zero(Cell() as cell):
                self._calls.zero(cell)
            case Zero(Region() as region):
                self._zero(region)
            case Call():
                code.at = step.at or self._routine.at
                self._calls.call(step)
                code.at = self._routine.at
            case Run():
                self._run(step)
            case If(condition, then, otherwise):
                words.branch(condition, False, other := code.label())
                self._steps(then)
                code.branch(end := code.label())
                code.place(other)
                self._steps(otherwise)
                code.place(end)
            case While(condition, body):
                code.place(again := code.label())
                words.branch(condition, False, end := code.label())
                self._steps(body)
                code.branch(again)
                code.place(end)
            case Block(body):
                self._labels[step] = code.label()
                self._steps(body)
                code.place(self._labels[step])
            case Leave(block):
                code.branch(self._labels[block])
            case Require(condition, status):
                words.branch(condition, False, self._helper(status.name.lower()))
            case Forget(part):
                assert self._routine.context
                context = self._layout.contexts[self._routine.context]
                span = context.message if part is Home.MESSAGE else Span(0, context.size)
                self._calls.blank((CONTEXT, span.offset), span.size)

    def _move(self, to: Region, source: Region) -> None:
        if to.count in SIZE_SUFFIX:
            self._step(Set(to, Load(source)))
            return
        words, regions = self.words, list(enumerate((to, source)))
        for number, region in regions:
            if not isinstance(region.start, int):
                words.word(region.start, number)
        is_unrolled = (
            not self._layout.for_size and to.count in _UNROLLED and _are_apart(to.store, source.store)
        )
        if not is_unrolled:
            words.word(to.count, 2)
        for number, region in regions:
            words.check(region, number, 2, 3)
            words.point(register(number), words.place(region, number, 3))
        if not is_unrolled:
            self.code.emit(f"bl {self._helper('move')}")
            return
        for offset in range(0, fixed(to.count), 4):
            self.code.emit(f"ldr r2, [r1, #{offset}]", f"str r2, [r0, #{offset}]")

    def _zero(self, region: Region) -> None:
        if region.count in SIZE_SUFFIX and not region.store.row:
            self._step(Set(region, 0))
            return
        if region.store.row and isinstance(region.count, int):
            self.words.address(region, 0, wants_count=False)
            self._calls.blank(("r0", 0), region.count * self._layout.unit(region.store))
            return
        self.words.address(region, 0, wants_count=True)
        if region.store.row:
            self.words.constant("r2", self._layout.unit(region.store))
            self.code.emit("muls r1, r2, r1")
        self.code.emit(f"bl {self._helper('blank' if region.store.row else 'zero')}")

    def _run(self, run: Run) -> None:
        words, routine = self.words, run.routine
        positions = {word: position for position, word in enumerate(argument_words(routine))}
        words.begin_step(max(0, len(positions) - IN_REGISTERS))
        passed = zip((*routine.outputs, *routine.inputs), (*run.outputs, *run.inputs), strict=True)
        for store, value in sorted(
            passed, key=lambda pair: positions[pair[0]] < IN_REGISTERS
        ):  # the stack's first
            position, has_count = positions[store], isinstance(value, Region) and store.count is None
            depth = position if position < IN_REGISTERS else 0
            if isinstance(value, Region):
                assert store.count in (None, value.count)
                words.address(value, depth, has_count)
            else:
                words.word(value, depth)
            for word in range(1 + has_count):
                if position + word >= IN_REGISTERS:
                    words.access("str", register(depth + word), ("sp", 4 * (position + word - IN_REGISTERS)))
        self.code.emit(f"bl {self._file.frames[routine].symbol}")
        self._below = max(self._below, self._file.stack_bytes[routine])
