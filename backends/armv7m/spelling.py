"""Writes allocated code out as assembly. Where the encoding is not forced, a suffix says which it is."""

import re
from dataclasses import dataclass

from maskc.backends.armv7m.clears import Clears
from maskc.backends.armv7m.instructions import (
    PAGE_REGISTER,
    SIZE_SUFFIX,
    Instruction,
    InstructionForm,
    Value,
    add_constant,
    load_constant,
)
from maskc.backends.armv7m.schedule.allocation import Allocated, Allocation
from maskc.backends.armv7m.schedule.live_ranges import LiveRange
from maskc.backends.armv7m.target import KernelTarget
from maskc.backends.plan.steps import ConstantTable, Place
from maskc.core.chip.leakage import Group, Opcode, Tap
from maskc.core.support.errors import Location

_REACH_OF_ADDW = 0x1000
_WITH_CONSTANT = re.compile(r"(mov|addw?|sub) (r[0-7]), (?:(r[0-7]|sp), )?#(0x[0-9a-f]+|[0-9]+)")


@dataclass(frozen=True)
class Line:
    text: str
    at: Location | None = None


def spell(allocation: Allocation, target: KernelTarget) -> list[Line]:
    speller, lines, at = _Speller(target, allocation.arrivals), [], None
    for each in allocation.code:
        at = each.op.instruction.at or at
        lines += [Line(text, at) for text in (*each.clears, *speller.texts(each))]
    return lines + [Line(text, at) for text in allocation.last_clears]


class _Speller:
    def __init__(self, target: KernelTarget, arrivals: dict[LiveRange, str]) -> None:
        self._target, self._registers = target, dict(arrivals)
        self._page: tuple[Value | None, int] | None = None
        self._addresses: dict[str, int] = {}  # the registers that hold the stack pointer plus so much

    def texts(self, allocated: Allocated) -> list[str]:
        op, clears, encoding, result = allocated
        i = op.instruction
        if clears:
            self._addresses.clear()
        held = self._addresses.pop(result, None) if op.result else None
        names = {value: self._registers[each] for value, each in op.reads.items()}
        if op.result:
            self._registers[op.result] = result
        sources = [names[value] for value in ((i.b, i.a) if encoding.is_swapped else (i.a, i.b)) if value]
        operands = ", ".join(filter(None, [*sources, i.suffix]))
        width = ".w" if encoding.opcode.is_wide else ".n"
        match i.form:
            case InstructionForm.ALU if encoding.is_in_place:
                return [f"{i.mnemonic}s.n {operands}"]
            case InstructionForm.ALU:  # without flags, only REV and the ADD of two registers have 16 bits too
                return [
                    f"{i.mnemonic}{width * (i.mnemonic in ('add', 'rev') and bool(i.b))} {result}, {operands}"
                ]
            case InstructionForm.LOOKUP:
                return [f"{i.mnemonic}{width} {result}, [{operands}]"]
            case InstructionForm.LOAD:
                return self._access(f"ldr{SIZE_SUFFIX[i.size]}{width} {result}", i, names)
            case InstructionForm.STORE if i.b:
                return self._access(f"str{SIZE_SUFFIX[i.size]}{width} {names[i.b]}", i, names)
            case InstructionForm.STORE:
                return self._access("str.w sp", i, names, "  @ clear")
            case _:
                assert i.result and i.result.literal is not None
                return self._literal(result, i.result.literal, held)

    def _access(self, start: str, i: Instruction, names: dict[Value, str], remark: str = "") -> list[str]:
        assert i.memory is not None
        page, rest = self._target.frame.locate(i.memory)
        base, reach = names[i.a] if i.a else "sp", []
        if page and self._page != (i.a, page):
            reach, self._page = add_constant(PAGE_REGISTER, base, page), (i.a, page)
        return [*reach, f"{start}, [{PAGE_REGISTER if page else base}, #{rest}]{remark}"]

    def _literal(self, target: str, literal: int | Place, held: int | None) -> list[str]:
        """`held` is the distance from the stack pointer of an address that `target` still has."""
        if isinstance(literal, int):
            return load_constant(target, literal)
        if isinstance(literal.base, ConstantTable):
            symbol = self._target.tables[literal.base]
            lines = [f"movw {target}, #:lower16:{symbol}", f"movt {target}, #:upper16:{symbol}"]
            return lines + (add_constant(target, target, literal.offset) if literal.offset else [])
        page, rest = self._target.frame.locate(literal)
        self._addresses[target] = page + rest
        if page and held is not None and abs(step := page + rest - held) < _REACH_OF_ADDW:
            return [f"{'subw' if step < 0 else 'addw'} {target}, {target}, #{abs(step)}"]
        return frame_address(target, page, rest)


def frame_address(target: str, page: int, rest: int) -> list[str]:
    return [f"addw {target}, sp, #{rest}", *(add_constant(target, target, page) if page else [])]


def shortened(lines: list[Line], clears: Clears) -> list[Line]:
    """With 16-bit forms for work on constants and addresses, if the model cannot tell those from the others.

    They set the flags, which no code keeps for longer than until its next instruction.
    """

    def feeds(group: Group, is_wide: bool) -> set[tuple[Tap, int, bool]]:
        routes = clears.model.routes[Opcode(group, is_wide)]
        found = {(tap, latch, feed.is_sure) for tap in routes for latch, feed in routes[tap]}
        return {
            each for each in found if each[::2] != (Tap.PC, False)
        }  # it neither shows nor clears anything

    groups = Group.CONSTANT, Group.IMMEDIATE
    if not clears.may_set_flags or any(feeds(group, True) != feeds(group, False) for group in groups):
        return lines
    return [Line(_short(line.text), line.at) for line in lines]


def _short(text: str) -> str:
    if not (found := _WITH_CONSTANT.fullmatch(text)):
        return text
    name, target, source, value = *found.groups()[:3], int(found[4], 0)
    if source == "sp":
        return f"add.n {target}, sp, #{value}" if name != "sub" and value < 1024 and not value % 4 else text
    if source in (None, target):
        return f"{name[:3]}s.n {target}, #{value}" if value < 256 else text
    return f"{name[:3]}s.n {target}, {source}, #{value}" if value < 8 else text
