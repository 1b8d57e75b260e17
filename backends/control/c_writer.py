"""Writes a control program as C99, to follow its kernels in one file.

Addresses are integers, so that a null pointer with a count of 0 is no undefined behaviour. A kernel is called
through a volatile pointer, so that no compiler merges it with the code around it.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from textwrap import wrap

from maskc.backends.control.c_words import WORD_FUNCTIONS, word_in_c
from maskc.backends.control.layout import Layout, is_copy, needed_kernels, refresh_of
from maskc.backends.control.words import fixed, limit
from maskc.core.control import (
    FRESH,
    Block,
    Call,
    Cell,
    ControlProgram,
    Count,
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
    Status,
    Step,
    Store,
    While,
    Word,
    Zero,
    within,
)
from maskc.core.control_layout import (
    PRIVILEGE,
    REFRESH_EVERY,
    CellPlace,
    ControlCode,
    Linkage,
    Span,
    argument_words,
)
from maskc.core.interface import Direction

_ADDRESS_BYTES = 8
_CALL_BYTES = 256  # allowed in each routine for saved registers, arguments and a helper
_PARAMETERS = "struct maskc_gate *gate, void *context, const uintptr_t *arguments"
_CHECK = f"MASKC_END_IF(failed, {Status.RANGE.value});"


def write_control_c(name: str, program: ControlProgram, linkage: Linkage) -> tuple[str, ControlCode]:
    layout = Layout(name, program, linkage, _ADDRESS_BYTES)
    numbers = {"FRESH": FRESH, "UNLINKED": Status.ORDER.value, "UNPRIVILEGED": PRIVILEGE}
    lines = [WORD_FUNCTIONS, *(f"#define MASKC_{macro} {number}" for macro, number in numbers.items()), ""]
    lines.append(Path(__file__).with_name("steps.h").read_text(encoding="ascii"))
    for store, symbol in layout.constants.items():
        rows = wrap(" ".join(f"{byte:#x}," for byte in store.data or b"\0"), 100)
        lines += [f"static const unsigned char {symbol}[] = {{", *_indented(rows), "};\n"]
    stack_bytes: dict[Routine, int] = {}
    for routine in program.routines:
        writer = _Routine(layout, routine)
        lines += writer.lines()
        below = [stack_bytes[step.routine] for step in within(routine.body) if isinstance(step, Run)]
        below += [linkage.kernels[kernel].stack_bytes for kernel in needed_kernels([routine])]
        stack_bytes[routine] = writer.frame.size + _CALL_BYTES + max(below, default=0)
    for export, entry in program.entries.items():
        prototype = f"int {layout.entry_symbol(export)}({_PARAMETERS})"
        call = f"{layout.routines[entry.routine]}(gate, context, arguments)"
        lines += [f"{prototype};\n{prototype}\n{{", f"    return {call};", "}\n"]
    code = layout.code({export: stack_bytes[entry.routine] for export, entry in program.entries.items()})
    return "\n".join(lines), code


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class _Routine:
    def __init__(self, layout: Layout, routine: Routine) -> None:
        self._layout, self._routine = layout, routine
        self.frame = layout.frame(routine, 0)
        self._arguments = {word: f"arguments[{n}]" for n, word in enumerate(argument_words(routine))}
        self._values = [store for store in routine.inputs if store.home is Home.VALUE]
        self._labels: dict[Block, str] = {}
        self._numbers = count()

    def lines(self) -> list[str]:
        size = self.frame.size + 4 * len(self._values)
        values = [f"maskc_store({self._base(v)}, 4, (uint32_t){self._arguments[v]});" for v in self._values]
        body = [
            f"uint32_t frame[{max(1, size // 4)}];",
            "int status = 0, failed = 0, holds = 0;",
            "(void)gate, (void)context, (void)arguments, (void)holds;",
            *values,
            *self._steps(self._layout.body(self._routine)),
            _CHECK,  # so that the label has a use
        ]
        head = f"MASKC_APART static int {self._layout.routines[self._routine]}({_PARAMETERS})\n{{"
        end = [f"maskc_blank((uintptr_t)frame, {size});", "return status;"]
        return [head, *_indented(body), "end:", *_indented(end), "}\n"]

    def _steps(self, steps: Iterable[Step]) -> Iterator[str]:
        for step in steps:
            yield from self._step(step)

    def _step(self, step: Step) -> Iterator[str]:
        match step:
            case Set(region, value):
                size = fixed(region.count)
                yield from self._with(
                    [self._region(region), self._word(value)], f"maskc_store(a[0], {size}, (uint32_t)a[1]);"
                )
            case Move(to, source):
                values = [self._region(to), self._region(Region(source.store, source.start, to.count))]
                yield from self._with(
                    [*values, self._word(to.count)], "maskc_move(a[0], a[1], (uint32_t)a[2]);"
                )
            case Zero(Cell() as cell):
                yield from self._blank(cell)
            case Zero(Region(store) as region):
                size = self._layout.unit(store)
                zero = f"maskc_{'blank' if store.row else 'zero'}(a[0], (uint32_t)a[1] * {size});"
                yield from self._with([self._region(region), self._word(region.count)], zero)
            case Call():
                yield from self._call(step)
            case Run():
                run = f"MASKC_TRY({self._layout.routines[step.routine]}(gate, context, a));"
                yield from self._with(list(self._passed(step)) or ["0"], run)
            case If(condition, then, otherwise):
                yield from self._with([self._word(condition)], "holds = a[0] != 0;")
                rest = ["} else {", *_indented(self._steps(otherwise))] if otherwise else []
                yield from ["if (holds) {", *_indented(self._steps(then)), *rest, "}"]
            case While(condition, body):
                test = self._with([self._word(condition)], "if (!a[0]) break;")
                yield from ["for (;;) {", *_indented([*test, *self._steps(body)]), "}"]
            case Block(body):
                yield from self._steps(body)
                if step in self._labels:
                    yield f"{self._labels[step]}:;"
            case Leave(block):
                yield f"goto {self._labels.setdefault(block, f'behind{next(self._numbers)}')};"
            case Require(condition, status):
                yield from self._with([self._word(condition)], f"MASKC_END_IF(!a[0], {status.value});")
            case Forget(part):
                assert self._routine.context
                context = self._layout.contexts[self._routine.context]
                span = context.message if part is Home.MESSAGE else Span(0, context.size)
                yield f"maskc_blank({self._at(part, span.offset)}, {span.size});"

    def _with(self, values: list[str], *lines: str) -> list[str]:
        """A block, in which the values are `a[0]` and so on, unless one of them has failed."""
        array = f"const uintptr_t a[] = {{{', '.join(values)}}};"
        return ["{", *_indented([array, *[_CHECK] * ("&failed" in array), *lines]), "}"]

    def _word(self, word: Word) -> str:
        return word_in_c(word, self._leaf)

    def _leaf(self, word: Count | Load) -> str:
        if isinstance(word, Count):
            return f"(uint32_t){self._arguments[word]}"
        return f"maskc_load(&failed, {self._region(word.region)}, {fixed(word.region.count)})"

    def _region(self, region: Region) -> str:
        store = region.store
        words = ", ".join(map(self._word, (limit(store), region.start, region.count)))
        return f"maskc_region(&failed, {self._base(store)}, {words}, {self._layout.unit(store)})"

    def _base(self, store: Store) -> str:
        match store.home:
            case Home.CONSTANT:
                return f"(uintptr_t){self._layout.constants[store]}"
            case Home.INPUT | Home.OUTPUT:
                return self._arguments[store]
            case Home.VALUE:
                return self._at(Home.FRAME, self.frame.size + 4 * self._values.index(store))
        return self._at(
            store.home, self._layout.places(self._routine, self.frame, store).stores[store].offset
        )

    def _at(self, home: Home, offset: int) -> str:
        return f"(uintptr_t){'frame' if home is Home.FRAME else 'context'} + {offset}"

    def _passed(self, run: Run) -> Iterator[str]:
        stores = (*run.routine.outputs, *run.routine.inputs)
        for store, passed in zip(stores, (*run.outputs, *run.inputs), strict=True):
            if not isinstance(passed, Region):
                yield self._word(passed)
                continue
            assert store.count in (None, passed.count)
            yield self._region(passed)
            if store.count is None:
                yield self._word(passed.count)

    # ---- Cells and calls

    def _place(self, cell: Cell) -> CellPlace:
        return self._layout.places(self._routine, self.frame, cell).cells[cell]

    def _variable(self, cell: Cell, offset: int) -> str:
        return f"MASKC_WORD({self._at(cell.home, offset)})"

    def _blank(self, cell: Cell) -> Iterator[str]:
        place = self._place(cell)
        yield f"maskc_blank({self._at(cell.home, place.whole.offset)}, {place.whole.size});"
        if cell.home is Home.KEY:
            yield f"maskc_blank({self._at(cell.home, place.reader)}, 8);"

    def _half(self, cell: Cell, is_idle: bool) -> str:
        place = self._place(cell)
        first = self._at(cell.home, place.whole.offset)
        if place.half is None:
            return first
        return f"{first} + ({'!' * is_idle}{self._variable(cell, place.half)} ? {place.size}u : 0u)"

    def _call(self, call: Call) -> list[str]:
        layout = self._layout
        kernel, link = layout.linkage.kernels[call.kernel], layout.link(self._routine.context, call)
        values, before, after = [], list[str](), list[str]()
        for position, operand in enumerate(call.inputs):
            if isinstance(operand, Cell):
                before += self._read(call, position, operand, f"a[{len(call.outputs) + position}]")
        for number, operand in enumerate(call.outputs):
            if isinstance(operand, Region):
                values.append(self._region(operand))
                if operand.store.row:
                    before.append(
                        f"maskc_blank(a[{number}], {fixed(operand.count) * layout.unit(operand.store)});"
                    )
                continue
            place = self._place(operand)
            if operand in call.inputs:
                values.append(self._half(operand, is_idle=True))
                before.append(f"maskc_blank(a[{number}], {place.size});")
            else:
                values.append(self._at(operand.home, place.whole.offset))
                before += self._blank(operand)
            after += self._written(call, operand)
        values += [
            self._half(x, is_idle=False) if isinstance(x, Cell) else self._region(x) for x in call.inputs
        ]
        types = [
            f"{'const ' * (buffer.direction is Direction.IN)}uint{32 if buffer.shares else 8}_t *"
            for buffer in kernel.buffers
        ]
        passed = "".join(f"({type})a[{n}], " for n, (type, _) in enumerate(zip(types, values, strict=True)))
        address = kernel.symbol if link is None else f"(kernel_t)maskc_linked({self._at(Home.KEY, link)})"
        return self._with(
            values or ["0"],
            f"typedef int (*kernel_t)({', '.join([*types, 'const struct maskc_rng *'])});",
            f"volatile kernel_t kernel = {address};",
            "const struct maskc_rng *rng;",
            *before,
            *["MASKC_END_IF(!kernel, MASKC_UNLINKED);"] * (link is not None),
            f"MASKC_END_IF(!(rng = gate->enter(gate, {layout.sources_of(kernel)})), MASKC_UNPRIVILEGED);",
            f"status = kernel({passed}rng);" if values else "(void)a, status = kernel(rng);",
            "gate->leave(gate);",
            "if (status) goto end;",
            *after,
        )

    def _read(self, call: Call, position: int, cell: Cell, shares: str) -> Iterator[str]:
        if is_copy(call) and cell.home is not Home.KEY:
            return
        layout, place = self._layout, self._place(cell)
        refresh = layout.linkage.kernels[refresh_of(cell)]
        address = f"(maskc_address){refresh.symbol}"
        if cell.home is Home.KEY:
            address = f"maskc_linked({self._at(cell.home, place.links[refresh.symbol])})"
        if is_copy(call):
            yield f"MASKC_END_IF(!{address}, MASKC_UNLINKED);"
            return
        if call.kernel in layout.linkage.bridges:
            yield f"{self._variable(cell, place.reader)} = 0;"
        every = "0" if cell.home is Home.FRAME else self._at(cell.home, REFRESH_EVERY)
        reader = f"{self._at(cell.home, place.reader)}, {layout.readers[call.kernel, position]}"
        sources = layout.sources_of(refresh)
        yield f"MASKC_TRY(maskc_read(gate, {shares}, {reader}, {address}, {sources}, {every}));"

    def _written(self, call: Call, cell: Cell) -> Iterator[str]:
        place = self._place(cell)
        if cell in call.inputs:
            assert place.half is not None
            yield f"{self._variable(cell, place.half)} = !{self._variable(cell, place.half)};"
            if cell.home is not Home.FRAME:
                yield f"{self._variable(cell, place.reader + 4)} = 0;"
        else:
            for symbol, offset in place.links.items():
                yield f"maskc_link({self._at(cell.home, offset)}, (maskc_address){symbol});"
        reader = "0" if call.kernel in self._layout.linkage.bridges else "MASKC_FRESH"
        yield f"{self._variable(cell, place.reader)} = {reader};"
