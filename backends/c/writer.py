"""Writes kernels as C99.

Every operation on shares passes through a barrier that hides its result from the optimiser, and every
share is read and written as volatile. So a C compiler cannot reassociate, merge or drop any of them.
It still chooses the registers, so this code claims nothing about transitions.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from textwrap import wrap

from maskc.backends.c.wide_leaf import leaf_statements
from maskc.backends.code import Code, routine_symbol
from maskc.backends.nonzero import c_source, nonzero_widths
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
    kernels = {symbol: _Kernel(symbol, plan, tables) for symbol, plan in plans.items()}
    bodies = [line for kernel in kernels.values() for line in kernel.lines()]
    definitions = [
        line
        for table, symbol in tables.used.items()
        for line in _table(table, symbol, table in tables.in_ram)
    ]
    # An unused function would draw a warning.
    headers = ["prelude.h", *["reverse_bits.h"] * any(kernel.reverses_bits for kernel in kernels.values())]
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


class _Kernel:
    def __init__(self, symbol: str, plan: Plan, tables: Tables) -> None:
        self._symbol, self._plan, self._tables = symbol, plan, tables
        self._offsets = plan.offsets(4 * plan.workspace.words)
        self._words = max(1, plan.workspace.words + plan.area_bytes // 4)
        self._pointers = {pointer: index for index, pointer in enumerate(plan.pointers)}
        self._names = {r: routine_symbol(symbol, number, r.name) for number, r in enumerate(plan.routines)}
        self._variables = 0  # that the function being written needs
        # An estimate of the stack that the functions use below the frame.
        self._below = _CALL_BYTES if plan.nonzero_words else 0
        self.reverses_bits = False

    @property
    def stack_bytes(self) -> int:
        return 4 * self._words + 8 * (len(self._pointers) + 2) + self._below

    def lines(self) -> Iterator[str]:
        symbol, plan = self._symbol, self._plan
        yield f"struct {symbol}_frame {{"
        yield "    const struct maskc_rng *rng;"
        yield f"    unsigned char *pointers[{len(self._pointers)}];"
        yield f"    uint32_t words[{self._words}];"
        yield "};\n"
        for routine, name in self._names.items():
            yield from self._function(name, self._leaf(routine) or self._steps(routine.steps, 0))
        yield from self._function(f"{symbol}_body", self._steps(plan.steps, 0))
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
            slot = f"frame.pointers[{self._pointers[pointer]}]"
            yield f"    {slot} = (unsigned char *)(uintptr_t)buffer{index};"
        yield f"    failed = {symbol}_body(&frame);"
        yield f"    MASKC_WIPE(frame.words, {self._words});"
        yield f"    {symbol}_wipe_below();\n    return failed;\n}}\n"

    def _function(self, name: str, body: list[str]) -> list[str]:
        self._below += 8 * self._variables + _CALL_BYTES
        names = wrap(", ".join(f"t{number}" for number in range(self._variables)), 90)
        declarations = [f"uint32_t {row.rstrip(',')};" for row in names]
        self._variables = 0
        header = f"MASKC_APART static int {name}(struct {self._symbol}_frame *f)"
        return [header, "{", *_indented([*declarations, *(body or ["(void)f;"]), "return 0;"]), "}\n"]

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
                    pool = f"f->words + {self._offsets[area] // 4}"
                    rng = f"f->rng[{source}]." if source else "f->rng->"
                    lines.append(f"if ({rng}fill({rng}context, {pool}, {words}) != 0) return 1;")
                case Guard(place):
                    lines.append(f"if (MASKC_WORD({self._address(place)}) != 0) return {FAULT};")
                case Routine():
                    lines.append(f"{{ int failed = {self._names[step]}(f); if (failed) return failed; }}")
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
            yield f"f->pointers[{self._pointers[pointer]}] = {self._address(place)};"

    def _address(self, place: Place) -> str:
        match place.base:
            case Area():
                return f"(unsigned char *)f->words + {self._offsets[place.base] + place.offset}"
            case ConstantTable():
                return f"(unsigned char *)(uintptr_t){self._tables[place.base]} + {place.offset}"
            case Pointer():
                return f"f->pointers[{self._pointers[place.base]}] + {place.offset}"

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
