"""Writes kernels as GNU assembly: a section for each, and one for each routine that they have in common."""

from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from textwrap import wrap

from maskc.backends.armv7m.bodies import AssemblyFile, Section, function, plain
from maskc.backends.armv7m.clears import Clears
from maskc.backends.armv7m.contracts import contracts_of
from maskc.backends.armv7m.exits import SAVED_BYTES, WIPE_BYTES, CommonExits, own_exit
from maskc.backends.armv7m.frame import EXIT, SOURCE, Frame, frames_of
from maskc.backends.armv7m.instructions import REGISTERS, add_constant
from maskc.backends.armv7m.schedule.live_ranges import SpillSlots
from maskc.backends.armv7m.spelling import Line, shortened
from maskc.backends.armv7m.straight import compile_straights
from maskc.backends.armv7m.target import KernelTarget
from maskc.backends.armv7m.unwinding import exception_index, grown, pushed, through_exit
from maskc.backends.code import Code, common_prefix, routine_symbol, wipe_symbol
from maskc.backends.nonzero import ASSEMBLY_STACK_BYTES, assembly_source, nonzero_widths
from maskc.backends.plan.common import common_routines, families
from maskc.backends.plan.steps import ConstantTable, Plan, Routine
from maskc.backends.tables import Tables
from maskc.core.chip.chip import Chip
from maskc.core.chip.leakage import SOURCE_STACK_BYTES
from maskc.core.contract import Contracts
from maskc.core.support.errors import Location

_PRELUDE, _POSTLUDE = Path(__file__).with_name("kernels.S").read_text(encoding="ascii").split("KERNELS\n")

_CONTROL = Location("maskc-control", 1, 1)  # in the line table, for code that no source line asked for


def write_assembly(
    name: str,
    plans: Mapping[str, Plan],
    chip: Chip,
    effort: int,
    tables_in_ram: bool,
    reserved: str | None,
    for_size: bool = False,
) -> Code:
    """The code is hardened against the chip's leakage, and scheduled for its timing or else for size."""
    tables = Tables(name, plans.values(), tables_in_ram)
    clears = Clears(chip.leakage, has_flash_tables=tables.by_shares != tables.in_ram)
    registers = tuple(name for name in REGISTERS if name != reserved)
    output, common = AssemblyFile(clears, registers, for_size), common_routines(plans)
    for number, (routine, users) in enumerate(common.items()):
        output.names[routine] = routine_symbol(common_prefix(name), number, plans[users[0]].routines[routine])
    frames: dict[str, Frame] = {}
    slots: dict[str, SpillSlots] = {}
    for family in families(plans):
        workspaces = {
            symbol: max((output.leaf_code(r.leaf).words for r in plan.routines if r.leaf), default=0)
            for symbol, plan in family.items()
        }
        bare = frames_of(family, workspaces)
        targets = {
            symbol: KernelTarget(frame, tables, clears, chip.timing, registers, for_size)
            for symbol, frame in bare.items()
        }
        for symbol, plan in family.items() if effort else ():
            output.holdings.choose(plan, targets[symbol])
        code, used = compile_straights(family, targets, output.holdings, effort)
        output.code |= code
        for symbol, (frame, spills) in used.items():
            frames[symbol], slots[symbol] = frame, spills
    exits = CommonExits(name, output.saved) if for_size else None
    kernels = {
        symbol: _Kernel(symbol, plan, frames[symbol], output, common, exits) for symbol, plan in plans.items()
    }
    lines = [line for kernel in kernels.values() for line in kernel.lines()]
    for routine, (user, *_) in common.items():
        lines += _common_routine(routine, plans[user], frames[user], output)
    if exits:
        lines = shortened([*lines, *exits.lines()], clears)
    lines += [Line(text) for bits in nonzero_widths(plans.values()) for text in assembly_source(name, bits)]
    data = [
        text
        for table, symbol in tables.used.items()
        for text in _table(table, symbol, table in tables.in_ram)
    ]
    text = "\n".join([_PRELUDE.rstrip(), *_with_locations(lines), *data, _POSTLUDE])
    stack_bytes = {symbol: kernel.stack_bytes for symbol, kernel in kernels.items()}
    contracts = {
        symbol: kernel.contracts(slots[symbol])
        for symbol, kernel in kernels.items()
        if plans[symbol].has_boundaries
    }
    return Code(text, stack_bytes, tables.share_bytes, contracts)


def appended(text: str, lines: Iterable[Line]) -> str:
    """What `write_assembly` gave, with more code behind the kernels."""
    taken = text.count("\n    .file ")
    return "\n".join([text.removesuffix(_POSTLUDE), *_with_locations(lines, taken), _POSTLUDE])


def _with_locations(lines: Iterable[Line], taken: int = 0) -> Iterator[str]:
    """So many numbers of files are taken."""
    files: dict[str, int] = {}
    current, in_source = None, False
    for line in lines:
        # A `.loc` holds until the next one in its section.
        at = line.at or (_CONTROL if in_source and line.text[:1].isalpha() else None)
        in_source = bool(line.at) or (in_source and not at and not line.text.startswith(".section"))
        if at and (at.file, at.line) != current:
            current = at.file, at.line
            if at.file not in files:
                files[at.file] = taken + len(files) + 1
                yield f'    .file {files[at.file]} "{_escaped(PurePath(at.file).name)}"'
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


def _common_routine(routine: Routine, plan: Plan, frame: Frame, output: AssemblyFile) -> list[Line]:
    """In a section of its own, which the linker drops unless it keeps a kernel that calls it."""
    symbol = output.names[routine]
    index, unwinding = through_exit(sum(frame.control(EXIT)))
    section = Section(symbol, [routine], plan, frame, output, is_common=True)
    return [*plain("", f'.section .text.{symbol}, "ax"', *index), *section.routines(unwinding)]


class _Kernel:
    def __init__(
        self,
        symbol: str,
        plan: Plan,
        frame: Frame,
        output: AssemblyFile,
        common: Container[Routine],
        exits: CommonExits | None,
    ) -> None:
        self._symbol, self._plan, self._frame, self._output = symbol, plan, frame, output
        sites = plan.call_sites()
        own = [r for r in plan.routines if r not in common and (not r.leaf or sites[r] > 1)]
        output.names |= {r: routine_symbol(symbol, number, plan.routines[r]) for number, r in enumerate(own)}
        self._calls_common = any(routine in common for routine in plan.routines)
        self._section = Section(symbol, own, plan, frame, output, is_common=False)
        self._body = self._section.steps(plan.steps)
        self._saved, self._exits = output.saved, exits
        unit = WIPE_BYTES if exits else 8
        self._frame_bytes = -(-frame.size // unit) * unit

    @property
    def stack_bytes(self) -> int:
        below = max(
            SOURCE_STACK_BYTES * self._section.follows_source,
            ASSEMBLY_STACK_BYTES * bool(self._plan.nonzero_words),
        )
        return self._frame_bytes + SAVED_BYTES + below

    def contracts(self, slots: SpillSlots) -> Contracts:
        """Once all sections are written."""
        return contracts_of(
            self._plan,
            self._frame,
            slots,
            self._output.emitted,
            len(self._body),
            self._frame_bytes,
            not self._section.leaves_shares,
            self._section.keeps_wake,
        )

    def lines(self) -> list[Line]:
        symbol = self._symbol
        # A routine has no frame of its own, so a backtrace goes from it straight to the kernel's caller.
        routines = self._section.routines([*pushed(self._saved), grown(SAVED_BYTES + self._frame_bytes)])
        index = exception_index(self._saved, self._frame_bytes)
        head = plain("", f'.section .text.{symbol}, "ax"', f".global {symbol}", *index)
        return [*head, *function(symbol, [*self._entry(), *self._body, *self._exit()], []), *routines]

    def _entry(self) -> list[Line]:
        lines = plain(f"push {{{self._saved}, lr}}", *pushed(self._saved))
        keys = [*self._plan.buffers.values(), SOURCE]
        if len(keys) > 4:
            lines.append(Line(f"add r4, sp, #{SAVED_BYTES}"))
        lines += plain(*add_constant("sp", "sp", -self._frame_bytes), grown(SAVED_BYTES + self._frame_bytes))
        for number, key in enumerate(keys):
            if number >= 4:
                lines.append(Line("ldr r0, [r4], #4"))
            lines += self._section.access("str", f"r{number}" if number < 4 else "r0", key)
        if self._calls_common:
            address = f"{wipe_symbol(self._symbol)} + 1"  # as Thumb code
            lines += plain(f"movw r0, #:lower16:{address}", f"movt r0, #:upper16:{address}")
            lines += self._section.access("str", "r0", EXIT)
        return lines

    def _exit(self) -> list[Line]:
        section, symbol = self._section, self._symbol
        scrub = section.scrub([r for r in self._output.registers if r != "r8"]) if section.is_hardened else []
        if self._exits:
            rest = self._exits.jump(self._frame_bytes, section.keeps_wake)
        else:
            rest = own_exit(self._frame_bytes, self._saved, section.keeps_wake, section.label())
        failure = [f".L{symbol}_failed:", "mov r8, #1", f"b .L{symbol}_exit"]
        can_fail = bool(self._plan.draws()) or not self._exits
        return plain(
            "mov r8, #0", f"{wipe_symbol(symbol)}:", f".L{symbol}_exit:", *scrub, *rest, *failure * can_fail
        )
