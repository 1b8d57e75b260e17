"""Writes kernels as GNU assembly: entry and exit, loops, calls and draws around the straight-line code.

The stack pointer does not move within a kernel. So a failed draw, at any depth, can jump to the exit.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from textwrap import wrap

from maskc.backends.armv7m.clears import WIPE_BELOW, Clears
from maskc.backends.armv7m.contracts import Emitted, contracts_of
from maskc.backends.armv7m.frame import SOURCE, Frame
from maskc.backends.armv7m.instructions import REGISTERS, add_constant, load_constant
from maskc.backends.armv7m.spelling import Line, frame_address
from maskc.backends.armv7m.straight import compile_straights
from maskc.backends.armv7m.target import Target
from maskc.backends.armv7m.unwinding import exception_index, grown, pushed
from maskc.backends.armv7m.wide_leaf import leaf_code
from maskc.backends.code import Code, routine_symbol, wipe_symbol
from maskc.backends.nonzero import ASSEMBLY_STACK_BYTES, assembly_source, nonzero_widths
from maskc.backends.plan.steps import ConstantTable, Draw, Guard, Place, Plan, Repeat, Routine, Step, Straight
from maskc.backends.tables import Tables
from maskc.core.chip.chip import Chip
from maskc.core.chip.leakage import SOURCE_STACK_BYTES
from maskc.core.chip.timing import Timing
from maskc.core.contract import Contracts
from maskc.core.interface import CONTEXT, FAULT
from maskc.core.support.errors import Location

_PRELUDE, _POSTLUDE = Path(__file__).with_name("kernels.S").read_text(encoding="ascii").split("KERNELS\n")

_SAVED_BYTES = 40
_MOST_INLINE_DRAWS = 12
_WIPE_BYTES = 32  # by one store of eight registers
_LONGEST_UNROLLED_WIPE = 24
_REACH_OF_CONDITIONAL_BRANCH = 200_000  # in instructions
_LOOP_LINES = 4  # that count the turns
_CONTROL = Location("maskc-control", 1, 1)  # in the line table, for code that no source line asked for


def write_assembly(
    name: str,
    plans: Mapping[str, Plan],
    chip: Chip,
    effort: int,
    tables_in_ram: bool,
    reserved: str | None,
) -> Code:
    """The code is hardened against the chip's leakage, and scheduled for its timing."""
    tables = Tables(name, plans.values(), tables_in_ram)
    clears = Clears(chip.leakage, has_flash_tables=tables.by_shares != tables.in_ram)
    registers = tuple(name for name in REGISTERS if name != reserved)
    kernels = {
        symbol: _Kernel(symbol, plan, tables, clears, chip.timing, registers, effort)
        for symbol, plan in plans.items()
    }
    lines = [line for kernel in kernels.values() for line in kernel.lines()]
    lines += [Line(text) for bits in nonzero_widths(plans.values()) for text in assembly_source(name, bits)]
    data = [
        text
        for table, symbol in tables.used.items()
        for text in _table(table, symbol, table in tables.in_ram)
    ]
    text = "\n".join([_PRELUDE.rstrip(), *_with_locations(lines), *data, _POSTLUDE])
    stack_bytes = {symbol: kernel.stack_bytes for symbol, kernel in kernels.items()}
    contracts = {
        symbol: kernel.contracts() for symbol, kernel in kernels.items() if plans[symbol].has_signatures
    }
    return Code(text, stack_bytes, tables.share_bytes, contracts)


def _with_locations(lines: Iterable[Line]) -> Iterator[str]:
    files: dict[str, int] = {}
    current, in_source = None, False
    for line in lines:
        # A `.loc` holds until the next one in its section.
        at = line.at or (_CONTROL if in_source and line.text[:1].isalpha() else None)
        in_source = bool(line.at) or (in_source and not at and not line.text.startswith(".section"))
        if at and (at.file, at.line) != current:
            current = at.file, at.line
            if at.file not in files:
                files[at.file] = len(files) + 1
                yield f'    .file {len(files)} "{_escaped(PurePath(at.file).name)}"'
            yield f"    .loc {files[at.file]} {at.line}"
        is_label = line.text.endswith(":")
        current = None if is_label else current
        yield line.text if is_label or not line.text else f"    {line.text}"


def _escaped(name: str) -> str:
    data = name.encode(errors="surrogateescape")
    return "".join(chr(b) if bytes([b]).isalnum() or b in b"._-" else f"\\{b:03o}" for b in data)


def _table(table: ConstantTable, symbol: str, in_ram: bool) -> list[str]:
    directive = {1: ".byte", 2: ".short", 4: ".word"}[table.entry_size]
    rows = wrap(", ".join(f"{entry:#x}" for entry in table.entries), 100)
    section = f'.data.{symbol}, "aw"' if in_ram else f'.rodata.{symbol}, "a"'
    head = ["", f"    .section {section}", "    .balign 4", f"    .type {symbol}, %object", f"{symbol}:"]
    tail = ["    .balign 4", f"    .size {symbol}, . - {symbol}"]
    return [*head, *(f"    {directive} {row.rstrip(',')}" for row in rows), *tail]


def _plain(*texts: str) -> list[Line]:
    return [Line(text) for text in texts]


def _placed(code: list[Line]) -> list[Line]:
    """What comes before the first instruction that has a source line prepares for it."""
    first = next((line.at for line in code if line.at), None)
    return [Line(line.text, line.at or first) for line in code]


def _function(symbol: str, body: list[Line], on_entry: list[str]) -> list[Line]:
    head = _plain("", ".balign 4", f".type {symbol}, %function", f"{symbol}:", ".cfi_startproc", *on_entry)
    return [*head, *body, *_plain(".cfi_endproc", f".size {symbol}, . - {symbol}")]


class _Kernel:
    def __init__(
        self,
        symbol: str,
        plan: Plan,
        tables: Tables,
        clears: Clears,
        timing: Timing,
        registers: tuple[str, ...],
        effort: int,
    ) -> None:
        self._symbol, self._plan = symbol, plan
        self._leaves = {r: leaf_code(r.leaf, registers) for r in plan.routines if r.leaf}
        frame = Frame(plan, max((leaf.words for leaf in self._leaves.values()), default=0))
        self._clears, self._is_hardened = clears, clears.model.has_transitions
        self._code, self._frame, self._slots = compile_straights(
            plan, Target(frame, tables, clears, timing, registers), effort
        )
        # Hardened code leaves all public, but for the public shares that a precomputation makes.
        self._leaves_shares = not self._is_hardened or any(each.name == CONTEXT for each in plan.buffers)
        sites = plan.call_sites()
        called = [routine for routine in plan.routines if not routine.leaf or sites[routine] > 1]
        self._names = {r: routine_symbol(symbol, number, r.name) for number, r in enumerate(called)}
        self._emitted: dict[Repeat | Routine | None, Emitted] = {}  # by body; None is the kernel's own
        self._labels, self._registers = 0, registers
        # One register more than must be kept, so that the stack stays aligned to eight bytes.
        self._saved = "r4-r12" if "r9" in registers else "r3-r8, r10-r12"
        draws = plan.draws()
        self._follows_source = bool(draws) and clears.model.source_leaks
        self._draws_in_lots, self._shares_call = (
            any(draw.lot for draw in draws),
            len(draws) > _MOST_INLINE_DRAWS,
        )

    @property
    def _frame_bytes(self) -> int:
        return -(-self._frame.size // 8) * 8

    @property
    def stack_bytes(self) -> int:
        below = max(
            SOURCE_STACK_BYTES * self._follows_source, ASSEMBLY_STACK_BYTES * bool(self._plan.nonzero_words)
        )
        return self._frame_bytes + _SAVED_BYTES + below

    def contracts(self) -> Contracts:
        """Once its lines are written."""
        keeps_wake = self._follows_source and not self._draws_in_lots
        return contracts_of(
            self._plan,
            self._frame,
            self._slots,
            self._emitted,
            self._frame_bytes,
            not self._leaves_shares,
            keeps_wake,
        )

    def lines(self) -> list[Line]:
        symbol = self._symbol
        body = self._steps(self._plan.steps)
        self._emitted[None] = Emitted(symbol, len(body))
        routines = []
        for routine, name in self._names.items():
            steps = self._leaf(routine) if routine.leaf else self._steps(routine.steps)
            code = [*self._access("str", "lr", routine), *steps, *self._access("ldr", "pc", routine)]
            self._emitted[routine] = Emitted(name, len(code))
            routines += _function(name, code, self._unwinding)
        if self._shares_call:
            call = _plain("mov r4, lr", *self._call_source(), "bx r4")
            routines += _function(self._source_symbol, call, self._unwinding)
        head = _plain(
            "",
            f'.section .text.{symbol}, "ax"',
            f".global {symbol}",
            *exception_index(self._saved, self._frame_bytes),
        )
        # The pipeline reads the two instructions behind a return, so they are not left to the linker.
        tail = _plain("nop", "nop", ".fnend")
        return [*head, *_function(symbol, [*self._entry(), *body, *self._exit()], []), *routines, *tail]

    @property
    def _source_symbol(self) -> str:
        return routine_symbol(self._symbol, len(self._names), "kernel.draw")

    @property
    def _unwinding(self) -> list[str]:
        """A routine has no frame of its own, so a backtrace goes from it straight to the kernel's caller."""
        return [*pushed(self._saved), grown(_SAVED_BYTES + self._frame_bytes)]

    def _label(self) -> str:
        self._labels += 1
        return f".L{self._symbol}_{self._labels}"

    def _access(self, mnemonic: str, register: str, key: Hashable) -> list[Line]:
        """Loads or stores a word of control. r12 is free between steps."""
        page, rest = self._frame.control(key)
        reach = add_constant("r12", "sp", page) if page else []
        return _plain(*reach, f"{mnemonic} {register}, [{'r12' if page else 'sp'}, #{rest}]")

    def _entry(self) -> list[Line]:
        lines = _plain(f"push {{{self._saved}, lr}}", *pushed(self._saved))
        keys = [*self._plan.buffers.values(), SOURCE]
        if len(keys) > 4:
            lines.append(Line(f"add r4, sp, #{_SAVED_BYTES}"))
        lines += _plain(
            *add_constant("sp", "sp", -self._frame_bytes), grown(_SAVED_BYTES + self._frame_bytes)
        )
        for number, key in enumerate(keys):
            if number >= 4:
                lines.append(Line("ldr r0, [r4], #4"))
            lines += self._access("str", f"r{number}" if number < 4 else "r0", key)
        return lines

    def _exit(self) -> list[Line]:
        """Wipes the frame and the scratch registers. r8 carries the status past that."""
        stores, rest = divmod(self._frame_bytes, _WIPE_BYTES)
        wipe = ["stmia r12!, {r0-r7}"] * stores
        if stores > _LONGEST_UNROLLED_WIPE:
            again = self._label()
            count = load_constant("r10", stores // 8)
            wipe = [*wipe[: stores % 8], *count, f"{again}:", *wipe[:8], "subs r10, #1", f"bne {again}"]
        return _plain(
            "mov r8, #0",
            f"{wipe_symbol(self._symbol)}:",
            f".L{self._symbol}_exit:",
            *(self._scrub([r for r in self._registers if r != "r8"]) if self._is_hardened else []),
            *(f"movs r{number}, #0" for number in range(8)),
            "eor lr, r0, r0",
            *WIPE_BELOW * (self._follows_source and not self._draws_in_lots),
            "mov r12, sp",
            *wipe,
            *([f"stmia r12!, {{r0-r{rest // 4 - 1}}}"] if rest else []),
            "mov r0, r8",
            ".cfi_remember_state",
            "mov sp, r12",
            grown(_SAVED_BYTES),
            f"pop {{{self._saved}, pc}}",
            ".cfi_restore_state",
            f".L{self._symbol}_failed:",
            "mov r8, #1",
            f"b .L{self._symbol}_exit",
        )

    def _steps(self, steps: list[Step]) -> list[Line]:
        lines: list[Line] = []
        for step in steps:
            match step:
                case Straight():
                    lines += _placed(self._code[step])
                case Repeat():
                    lines += self._loop(step)
                case Draw():
                    lines += self._draw(step, is_first=not lines and steps is self._plan.steps)
                case Guard(place):
                    lines += self._guard(place)
                case Routine() if step in self._names:
                    lines.append(Line(f"bl {self._names[step]}"))
                case Routine():  # a leaf with this one call
                    lines += self._leaf(step)
        return lines

    def _leaf(self, routine: Routine) -> list[Line]:
        texts = self._leaves[routine].lines(
            self._frame.workspace, self._clears if self._is_hardened else None
        )
        return [Line(text, routine.at) for text in texts]

    def _scrub(self, registers: Sequence[str]) -> list[str]:
        return self._clears.scrub(registers, [], self._clears.cells) if self._leaves_shares else []

    def _loop(self, loop: Repeat) -> list[Line]:
        top, body = self._label(), self._steps(loop.body)
        far = ["it ne"] * (len(body) >= _REACH_OF_CONDITIONAL_BRANCH)
        entry = f"{self._symbol}.loop{sum(isinstance(step, Repeat) for step in self._emitted)}"
        self._emitted[loop] = Emitted(entry, len(body) + _LOOP_LINES, f"{entry}.end")
        return [
            *_plain(*load_constant("r0", loop.trips), f"{entry}:", f"{top}:"),
            *self._access("str", "r0", loop),
            *body,
            *self._access("ldr", "r0", loop),
            *_plain("subs r0, #1", *far, f"{entry}.end:", f"bne {top}"),
        ]

    def _guard(self, place: Place) -> list[Line]:
        passed = self._label()
        return _plain(
            *frame_address("r0", *self._frame.locate(place)),
            "ldr r0, [r0]",
            f"cbz r0, {passed}",
            f"mov r8, #{FAULT}",
            f"b.w .L{self._symbol}_exit",
            f"{passed}:",
        )

    def _draw(self, draw: Draw, is_first: bool) -> list[Line]:
        """The source is foreign code, so it must find no share to save on its stack or to meet in a latch."""
        # The call itself sets r0 to r3 and lr, though a latch may see what they held.
        lines = (
            []
            if is_first
            else _plain(*self._scrub(self._registers if self._is_hardened else self._registers[4:-1]))
        )
        return [
            *lines,
            *self._access("ldr", "r0", SOURCE),
            *_plain(*frame_address("r1", *self._frame.locate(Place(draw.pool, 0)))),
            *_plain(*load_constant("r2", draw.words), *[f"adds r0, #{8 * draw.source}"] * bool(draw.source)),
            *_plain(*([f"bl {self._source_symbol}"] if self._shares_call else self._call_source())),
        ]

    def _call_source(self) -> list[str]:
        """Then clears what it may have left of its words: in its registers, the latches and its stack."""
        clears, wake, drawn = self._clears, [], self._label()
        if self._follows_source:
            cells = clears.cells & ~(clears.multiple_store * self._draws_in_lots)
            wake = [
                *clears.scrub(("r1", "r2", "r3", "r12", "lr"), [], cells),
                *clears.sweep(),
                *WIPE_BELOW * self._draws_in_lots,
            ]
        call = ["ldr r3, [r0]", "ldr r0, [r0, #4]", "blx r3"]
        return [*call, *wake, f"cbz r0, {drawn}", f"b.w .L{self._symbol}_failed", f"{drawn}:"]
