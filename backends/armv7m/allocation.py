"""Gives each value a register and writes the instructions out.

Code finds public values in all registers, and if it is hardened leaves them so.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from maskc.backends.armv7m.clearing import Clear, with_clears
from maskc.backends.armv7m.double_clears import Wait, group_waits
from maskc.backends.armv7m.frame import SINK, Frame
from maskc.backends.armv7m.instructions import (
    SIZE_SUFFIX,
    Form,
    Instruction,
    Value,
    add_constant,
    load_constant,
)
from maskc.backends.armv7m.registers import choose_predecessors
from maskc.backends.armv7m.stays import Move, Stay
from maskc.backends.plan import Place, Table
from maskc.backends.tables import TableNames
from maskc.compiler.errors import Location
from maskc.compiler.leakage_model import LeakageModel

REGISTERS = (*(f"r{number}" for number in range(13)), "lr")
PAGE_REGISTER = REGISTERS[-1]  # set aside in code that reaches far into the frame or a buffer


class NeedsPageRegister(Exception):
    pass


@dataclass(frozen=True)
class Line:
    text: str
    at: Location | None = None


@dataclass(frozen=True)
class Target:
    """What emitting any code of one kernel needs to know."""

    frame: Frame
    tables: TableNames
    model: LeakageModel  # the leaks to avoid


def allocate(moves: list[Move], target: Target, registers: int) -> list[Line]:
    code = with_clears(moves, target.model)
    chosen = choose_predecessors(code, registers) if target.model.register_overwrite else [None] * len(code)
    allocator = _Allocator(target, registers)
    for item, predecessor in zip(code, chosen, strict=True):
        if isinstance(item, Move):
            allocator.emit(item, predecessor)
        else:
            allocator.clear(item, allocator.register_of(predecessor))
    allocator.finish()
    return _with_double_clears(allocator.lines, allocator.waits)


def _with_double_clears(lines: list[Line], waits: list[Wait]) -> list[Line]:
    kinds = [line.text[:3] for line in lines]
    # Nothing comes between a load and an access that overlaps with it.
    may_insert = [a != "ldr" or b not in ("ldr", "str") for a, b in zip(["", *kinds], kinds, strict=False)]
    groups = group_waits(waits, may_insert)
    replaced = {wait.due for group in groups.values() for wait in group}
    result: list[Line] = []
    for number, line in enumerate(lines):
        if number in groups:
            result += (Line(text, line.at) for text in spell_clears([w.register for w in groups[number]]))
        if number not in replaced:
            result.append(line)
    return result


class _Allocator:
    def __init__(self, target: Target, registers: int) -> None:
        self.lines: list[Line] = []
        self.waits: list[Wait] = []  # the clears that are there for a register alone
        self._target = target
        self._idle_since: dict[str, int] = {}
        self._contents: dict[str, Value | None] = dict.fromkeys(REGISTERS[:registers])  # None if public
        self._free = set(self._contents)
        self._registers: dict[Stay, str] = {}
        self._page: tuple[Value | None, int] | None = None
        self._at: Location | None = None

    def register_of(self, predecessor: Stay | None) -> str | None:
        """Without one, any free register that needs no clearing: a low one, for the 16-bit encodings."""
        if predecessor:
            return self._registers[predecessor]
        leaks = self._target.model.register_overwrite
        return next(
            (r for r, value in self._contents.items() if r in self._free and not (leaks and value)), None
        )

    def emit(self, move: Move, predecessor: Stay | None) -> None:
        instruction, target = move.instruction, None
        self._at = instruction.at or self._at
        names = {value: self._registers[stay] for value, stay in move.reads.items()}
        dying = {self._registers[stay] for stay in move.dying}
        address = self._address(instruction, names) if instruction.memory else ""
        if move.needs_blank_slot:
            self._write(f"str sp, {address}  @ clear")
        if move.result:
            value = move.result.value
            self._free |= dying if move.reuses_operands else set()
            target = self.register_of(predecessor)
            assert target is not None and target in self._free
            old = self._contents[target]
            if self._target.model.register_overwrite and old and not old.may_meet(value):
                assert target not in dying
                self._clear_register(Clear.like(instruction), target)
            self._registers[move.result] = target
            self._contents[target] = None if value.exposure.is_public else value
        self._free = (self._free | dying) - {target}
        self._write(*self._spell(instruction, target, names, address))
        self._idle_since.update(dict.fromkeys(filter(None, (*names.values(), target)), len(self.lines)))

    def clear(self, clear: Clear, register: str | None) -> None:
        if register and clear is not Clear.STORE:
            self._contents[register] = None
        self._write(spell_clear(clear, register))

    def finish(self) -> None:
        for register, value in self._contents.items():
            if value and self._target.model.has_transitions:
                self._clear_register(Clear.ALU, register)

    def _clear_register(self, clear: Clear, register: str) -> None:
        self.waits.append(Wait(register, self._idle_since[register], len(self.lines)))
        self.clear(clear, register)

    def _write(self, *texts: str) -> None:
        self.lines += (Line(text, self._at) for text in texts)

    def _address(self, instruction: Instruction, names: dict[Value, str]) -> str:
        memory, base = instruction.memory, instruction.a
        assert memory is not None
        page, rest = self._target.frame.locate(memory)
        register = names[base] if base else "sp"
        if page:
            if PAGE_REGISTER in self._contents:
                raise NeedsPageRegister
            if self._page != (base, page):
                self._write(*add_constant(PAGE_REGISTER, register, page))
                self._page = base, page
            register = PAGE_REGISTER
        return f"[{register}, #{rest}]"

    def _spell(
        self, instruction: Instruction, target: str | None, names: dict[Value, str], address: str
    ) -> list[str]:
        sources = [names[value] for value in (instruction.a, instruction.b) if value]
        operands = ", ".join(filter(None, [*sources, instruction.suffix]))
        match instruction.form:
            case Form.ALU:
                # Left free to pick the 16-bit ADD, the assembler would swap its operands, and so its latches.
                width = ".w" if instruction.mnemonic == "add" and instruction.b else ""
                return [f"{instruction.mnemonic}{width} {target}, {operands}"]
            case Form.LOOKUP:
                return [f"{instruction.mnemonic} {target}, [{operands}]"]
            case Form.LOAD:
                return [f"ldr{SIZE_SUFFIX[instruction.size]} {target}, {address}"]
            case Form.STORE:
                return [f"str{SIZE_SUFFIX[instruction.size]} {sources[-1]}, {address}"]
            case _:
                assert target and instruction.result and instruction.result.literal is not None
                return self._literal(target, instruction.result.literal)

    def _literal(self, target: str, literal: int | Place) -> list[str]:
        if isinstance(literal, int):
            return load_constant(target, literal)
        if isinstance(literal.base, Table):
            symbol = self._target.tables[literal.base]
            lines = [f"movw {target}, #:lower16:{symbol}", f"movt {target}, #:upper16:{symbol}"]
            return lines + (add_constant(target, target, literal.offset) if literal.offset else [])
        return frame_address(target, *self._target.frame.locate(literal))


def spell_clear(clear: Clear, register: str | None = None) -> str:
    if clear is Clear.STORE:
        return f"str sp, {SINK}  @ clear"
    if clear is Clear.LOAD:
        assert register is not None
        return f"ldr {register}, {SINK}  @ clear"
    # With no register free it writes sp. A comparison would not do: a chip might not latch its result.
    return f"add {register or 'sp'}, sp, #0  @ clear"


def spell_clears(registers: Sequence[str]) -> list[str]:
    """Clears an odd number of registers. UMULL may not read sp, so the first gives it a public operand."""
    first, *rest = registers
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return [spell_clear(Clear.ALU, first), *(f"umull {a}, {b}, {first}, {first}  @ clear" for a, b in pairs)]


def frame_address(target: str, page: int, rest: str) -> list[str]:
    return [f"addw {target}, sp, #{rest}", *(add_constant(target, target, page) if page else [])]
