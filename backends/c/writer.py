"""Writes kernels as C99.

Every operation on shares passes through a barrier that hides its result from the optimiser, and every
share is read and written as volatile. So a C compiler cannot reassociate, merge or drop any of them.
It still chooses the registers, so this code claims nothing about transitions.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from textwrap import wrap
from typing import NamedTuple

from maskc.backends.c.wide_leaf import leaf_statements
from maskc.backends.code import Code, common_prefix, routine_symbol
from maskc.backends.nonzero import c_source, nonzero_widths
from maskc.backends.plan.common import FrameLayout, common_routines, common_storage, lay_out
from maskc.backends.plan.steps import (
    Area,
    ConstantTable,
    Draw,
    Guard,
    Node,
    Place,
    Plan,
    Pointer,
    Repeat,
    Routine,
    Step,
    Straight,
)
from maskc.backends.tables import BY_TABLE, Tables, function_table, product_table
from maskc.core.algebra.operations import Kind
from maskc.core.interface import FAULT, Direction

_INFIX = {Kind.XOR: "^", Kind.AND: "&", Kind.OR: "|", Kind.ADD: "+", Kind.SUB: "-"}
_CALL_BYTES = 128  # allowed for saved registers and the compiler's own temporaries, in each function


def write_c(name: str, plans: Mapping[str, Plan], tables_in_ram: bool) -> Code:
    tables = Tables(name, plans.values(), tables_in_ram)
    frames, bodies, writers = _frames_of(plans), [], []
    common: dict[Routine, _Common] = {}
    for number, (routine, (user, *_)) in enumerate(common_routines(plans).items()):
        symbol = routine_symbol(common_prefix(name), number, plans[user].routines[routine])
        writers.append(writer := _Functions("", frames[user], tables, common))
        bodies += writer.routine(symbol, routine)
        common[routine] = _Common(symbol, writer.stack_bytes)
    kernels = {
        symbol: _Kernel(symbol, plan, frames[symbol], tables, common) for symbol, plan in plans.items()
    }
    bodies += [line for kernel in kernels.values() for line in kernel.lines()]
    writers += [kernel.functions for kernel in kernels.values()]
    definitions = [
        line
        for table, symbol in tables.used.items()
        for line in _table(table, symbol, table in tables.in_ram)
    ]
    # An unused function would draw a warning.
    headers = ["prelude.h", *["reverse_bits.h"] * any(writer.reverses_bits for writer in writers)]
    preludes = [Path(__file__).with_name(header).read_text(encoding="ascii") for header in headers]
    sources = [line for bits in nonzero_widths(plans.values()) for line in c_source(name, bits)]
    text = "\n".join([*preludes, *definitions, *sources, *bodies])
    return Code(text, {symbol: kernel.stack_bytes for symbol, kernel in kernels.items()}, tables.share_bytes)


def _table(table: ConstantTable, symbol: str, in_ram: bool) -> list[str]:
    rows = wrap(" ".join(f"{entry:#x}u," for entry in table.entries), 100)
    start = f"static {'MASKC_IN_RAM' if in_ram else 'const'} uint{8 * table.entry_size}_t {symbol}"
    return [f"{start}[{table.size // table.entry_size}] = {{", *_indented(rows), "};", ""]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class _Frame(NamedTuple):
    """Two arrays, so each layout counts in its elements."""

    pointers: FrameLayout
    words: FrameLayout


class _Common(NamedTuple):
    """A routine of several kernels. Their frames differ in type, so it takes the members one by one."""

    symbol: str
    stack_bytes: int


def _frames_of(plans: Mapping[str, Plan]) -> dict[str, _Frame]:
    common = common_storage(plans)
    workspaces = {
        symbol: max((r.parameters[-1].offset // 4 + 1 for r in plan.routines if r.leaf), default=0)
        for symbol, plan in plans.items()
    }
    slots = {symbol: dict.fromkeys(plan.pointers, 1) for symbol, plan in plans.items()}
    pointers = lay_out(slots, common, dict.fromkeys(plans, 0))
    words = lay_out({symbol: plan.areas for symbol, plan in plans.items()}, common, workspaces)
    for symbol, plan in plans.items():
        words[symbol].offsets[plan.workspace] = 0
    return {symbol: _Frame(pointers[symbol], words[symbol]) for symbol in plans}


class _Kernel:
    def __init__(
        self, symbol: str, plan: Plan, frame: _Frame, tables: Tables, common: Mapping[Routine, _Common]
    ) -> None:
        self._symbol, self._plan, self._pointers, self._common = symbol, plan, frame.pointers, common
        self._words = max(1, frame.words.end)
        self.functions = _Functions(f"struct {symbol}_frame", frame, tables, common)

    @property
    def _below(self) -> int:
        """An estimate of the stack that the functions use below the frame, once they are written."""
        common = sum(self._common[r].stack_bytes for r in self._plan.routines if r in self._common)
        return self.functions.stack_bytes + common + (_CALL_BYTES if self._plan.nonzero_words else 0)

    @property
    def stack_bytes(self) -> int:
        return 4 * self._words + 8 * (self._pointers.end + 2) + self._below

    def lines(self) -> Iterator[str]:
        symbol, plan = self._symbol, self._plan
        yield f"struct {symbol}_frame {{"
        yield "    const struct maskc_rng *rng;"
        yield f"    unsigned char *pointers[{self._pointers.end}];"
        yield f"    uint32_t words[{self._words}];"
        yield "};\n"
        for number, routine in enumerate(routine for routine in plan.routines if routine not in self._common):
            yield from self.functions.routine(routine_symbol(symbol, number, plan.routines[routine]), routine)
        yield from self.functions.body(f"{symbol}_body", plan.steps)
        yield f"MASKC_APART static void {symbol}_wipe_below(void)\n{{"
        yield f"    volatile uint32_t words[{self._below // 4}];"
        yield f"    MASKC_WIPE(words, {self._below // 4});\n}}\n"
        parameters = [
            f"{'const ' * (buffer.direction is Direction.IN)}uint{32 if buffer.shares else 8}_t *buffer{i}"
            for i, buffer in enumerate(plan.buffers)
        ]
        prototype = f"int {symbol}({', '.join(parameters)}, const struct maskc_rng *rng)"
        yield f"{prototype};\nMASKC_CLEARS_REGISTERS {prototype}\n{{"
        yield f"    struct {symbol}_frame frame;\n    int failed;\n    frame.rng = rng;"
        for index, pointer in enumerate(plan.buffers.values()):
            slot = f"frame.pointers[{self._pointers.offsets[pointer]}]"
            yield f"    {slot} = (unsigned char *)(uintptr_t)buffer{index};"
        yield f"    failed = {symbol}_body(&frame);"
        yield f"    MASKC_WIPE(frame.words, {self._words});"
        yield f"    {symbol}_wipe_below();\n    return failed;\n}}\n"


class _Functions:
    """Writes functions that take a pointer to a `struct`. With none, they are common routines."""

    def __init__(self, struct: str, frame: _Frame, tables: Tables, common: Mapping[Routine, _Common]) -> None:
        self._struct, self._tables, self._common = struct, tables, common
        self._pointers, self._offsets = frame.pointers.offsets, frame.words.offsets
        self._in_frame = "f->" if struct else ""
        self._names: dict[Routine, str] = {}
        self._variables = 0  # that the function being written needs
        self.stack_bytes = 0  # an estimate, for all of them together
        self.reverses_bits = False

    def routine(self, name: str, routine: Routine) -> list[str]:
        self._names[routine] = name
        return self._function(name, self._leaf(routine) or self._steps(routine.steps, 0))

    def body(self, name: str, steps: list[Step]) -> list[str]:
        return self._function(name, self._steps(steps, 0))

    def _function(self, name: str, body: list[str]) -> list[str]:
        self.stack_bytes += 8 * self._variables + _CALL_BYTES
        names = wrap(", ".join(f"t{number}" for number in range(self._variables)), 90)
        declarations = [f"uint32_t {row.rstrip(',')};" for row in names]
        self._variables = 0
        if self._struct:
            parameters, body = f"{self._struct} *f", body or ["(void)f;"]
        else:
            parameters = "const struct maskc_rng *rng, unsigned char **pointers, uint32_t *words"
            body = ["(void)rng; (void)pointers; (void)words;", *body]
        header = f"MASKC_APART static int {name}({parameters})"
        return [header, "{", *_indented([*declarations, *body, "return 0;"]), "}\n"]

    def _call(self, routine: Routine) -> str:
        if routine not in self._common:
            return f"{self._names[routine]}(f)"
        members = ", ".join(self._in_frame + member for member in ("rng", "pointers", "words"))
        return f"{self._common[routine].symbol}({members})"

    def _leaf(self, routine: Routine) -> list[str]:
        if routine.leaf is None:
            return []
        operands, results = (
            [f"MASKC_WORD({self._address(place)})" for place in places]
            for places in (routine.parameters, routine.results)
        )
        statements, self._variables = leaf_statements(routine.leaf, operands, results)
        return statements

    def _steps(self, steps: list[Step], depth: int) -> list[str]:
        lines: list[str] = []
        for step in steps:
            match step:
                case Straight():
                    lines += self._straight(step)
                case Repeat(trips, body):
                    lines.append(f"for (uint32_t turn{depth} = 0; turn{depth} < {trips}u; turn{depth}++) {{")
                    lines += [*_indented(self._steps(body, depth + 1)), "}"]
                case Draw(words, area, source):
                    pool = f"{self._in_frame}words + {self._offsets[area]}"
                    rng = self._in_frame + (f"rng[{source}]." if source else "rng->")
                    lines.append(f"if ({rng}fill({rng}context, {pool}, {words}) != 0) return 1;")
                case Guard(place):
                    lines.append(f"if (MASKC_WORD({self._address(place)}) != 0) return {FAULT};")
                case Routine():
                    lines.append(f"{{ int failed = {self._call(step)}; if (failed) return failed; }}")
        return lines

    def _straight(self, straight: Straight) -> Iterator[str]:
        """Variables are used again once they are free, which bounds the stack even without optimisation."""
        actions = _in_order(straight)
        last_use = {node: time for time, (_, reads) in enumerate(actions) for node in reads}
        names: dict[Node, str] = {}
        free: list[str] = []
        count = 0
        for time, (target, reads) in enumerate(actions):
            operands = [names[node] for node in reads]
            free += [names[n] for n in dict.fromkeys(reads) if last_use[n] == time and not _is_constant(n)]
            if isinstance(target, Place):
                yield self._store(target, reads[0], operands[0])
            elif target.operation and _is_constant(target):
                names[target] = f"UINT32_C({target.operation.amount:#x})"
            elif target in last_use:
                if not free:
                    free.append(f"t{count}")
                    count += 1
                name = names[target] = free.pop()
                expression = self._expression(target, operands)
                statements = [f"{name} = {expression};"] * (expression != name)
                statements += [f"MASKC_BARRIER({name});"] * target.opaque
                if statements:
                    yield " ".join(statements)
        self._variables = max(self._variables, count)
        for pointer, place in straight.pointers.items():
            yield f"{self._in_frame}pointers[{self._pointers[pointer]}] = {self._address(place)};"

    def _address(self, place: Place) -> str:
        match place.base:
            case Area():
                offset = 4 * self._offsets[place.base] + place.offset
                return f"(unsigned char *){self._in_frame}words + {offset}"
            case ConstantTable():
                return f"(unsigned char *)(uintptr_t){self._tables[place.base]} + {place.offset}"
            case Pointer():
                return f"{self._in_frame}pointers[{self._pointers[place.base]}] + {place.offset}"

    def _is_packed(self, place: Place) -> bool:
        return isinstance(place.base, Pointer) and place.base.packed

    def _store(self, place: Place, node: Node, value: str) -> str:
        if self._is_packed(place):
            return f"MASKC_PUT{8 * node.type.size}({self._address(place)}, {value});"
        return f"MASKC_WORD({self._address(place)}) = {value};"

    def _expression(self, node: Node, operands: list[str]) -> str:
        bits = node.type.bits

        def narrowed(text: str) -> str:
            return text if bits == 32 else f"({text}) & {node.type.mask:#x}u"

        if node.place:
            macro = f"MASKC_GET{8 * node.type.size}" if self._is_packed(node.place) else "MASKC_WORD"
            text = f"{macro}({self._address(node.place)})"
            return narrowed(text) if node.place.foreign else text
        operation, a = node.operation, operands[0]
        assert operation is not None
        kind, amount = operation.kind, operation.amount
        if kind in BY_TABLE:
            return f"{self._tables[function_table(operation, node.operands[0].type)]}[{a}]"
        if kind in _INFIX:
            text = f"{a} {_INFIX[kind]} {operands[1]}"
            return narrowed(text) if kind in (Kind.ADD, Kind.SUB) else text
        if kind is Kind.BITREV:
            self.reverses_bits = True
            return f"maskc_reverse_bits({a}) >> {32 - bits}"
        if kind is Kind.MUL:
            return f"MASKC_PRODUCT({self._tables[product_table(operation.field)]}, {a}, {operands[1]})"
        return {
            Kind.NOT: f"{a} ^ {node.type.mask:#x}u",
            Kind.SHL: narrowed(f"{a} << {amount}"),
            Kind.SHR: f"{a} >> {amount}",
            Kind.ROTL: narrowed(f"{a} << {amount} | {a} >> {bits - amount}"),
            Kind.CONVERT: narrowed(a),
        }[kind]


def _is_constant(node: Node) -> bool:
    return node.operation is not None and node.operation.kind is Kind.CONSTANT


def _in_order(straight: Straight) -> list[tuple[Node | Place, tuple[Node, ...]]]:
    """Each node, and each write as soon as its value is made and its place has been read."""
    position = {node: index for index, node in enumerate(straight.nodes)}
    read_at = {node.place: index for node, index in position.items() if node.place}
    timed: list[tuple[int, Node | Place, tuple[Node, ...]]] = [
        (2 * i, n, n.operands) for n, i in position.items()
    ]
    for place, node in straight.writes.items():
        timed.append((2 * max(position[node], read_at.get(place, 0)) + 1, place, (node,)))
    return [(target, reads) for _, target, reads in sorted(timed, key=lambda action: action[0])]
