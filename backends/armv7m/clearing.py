"""Follows what the model's latches hold, and puts a clearing instruction wherever two values would clash.

Straight-line code finds public values in all latches, and leaves them so.
"""

from dataclasses import replace
from enum import Enum
from itertools import combinations

from maskc.backends.armv7m.instructions import Form, Instruction, Value
from maskc.backends.armv7m.stays import Move
from maskc.compiler.leakage_model import LeakageModel, Tap

_PUBLIC = Value()

Feed = tuple[tuple[Tap, Value], ...]


class Clear(Enum):
    """An instruction on public values, by the taps that it feeds. All but STORE set a register."""

    ALU = (Tap.OPERAND_A, Tap.OPERAND_B, Tap.RESULT)
    LOAD = (Tap.LOAD_ADDRESS, Tap.LOADED_WORD)
    STORE = (Tap.STORE_OPERAND, Tap.STORE_ADDRESS, Tap.STORED_WORD)

    @staticmethod
    def like(instruction: Instruction) -> "Clear":
        """The one that feeds every latch that the instruction does."""
        if instruction.form in (Form.ALU, Form.LITERAL):
            return Clear.ALU
        return Clear.STORE if instruction.form is Form.STORE else Clear.LOAD


def with_clears(moves: list[Move], model: LeakageModel) -> list[Move | Clear]:
    latches = _Latches(model)
    code: list[Move | Clear] = []
    gap = 0  # the last place between a load and the ALU, where a store takes no time
    for before, move in zip([None, *moves], moves, strict=False):
        instruction, clear = move.instruction, Clear.like(move.instruction)
        if before and clear is Clear.ALU and Clear.like(before.instruction) is Clear.LOAD:
            gap = len(code)
            latches.mark_gap()
        if move.needs_blank_slot:
            latches.clear(Clear.STORE)
        choices = [instruction]
        if instruction.commutes:
            choices.append(replace(instruction, a=instruction.b, b=instruction.a))
        # As in residue.h: the first that a store in the gap would let pass.
        if fitting := next((i for i in choices if latches.clashes(i) <= latches.curable), None):
            move.instruction = fitting
            if latches.clashes(fitting):
                code.insert(gap, Clear.STORE)
                latches.cure()
        else:
            code.append(clear)
            latches.clear(clear)
        latches.take(_feed(move.instruction))
        code.append(move)
    return [*code, *latches.last_clears()]


def _feed(instruction: Instruction) -> Feed:
    """What an instruction puts on each tap."""
    a, b, result = instruction.a, instruction.b or _PUBLIC, instruction.result or _PUBLIC
    match instruction.form:
        case Form.ALU | Form.LITERAL:
            return (*([(Tap.OPERAND_A, a)] if a else []), (Tap.OPERAND_B, b), (Tap.RESULT, result))
        case Form.LOAD:
            return (Tap.LOAD_ADDRESS, _PUBLIC), (Tap.LOADED_WORD, result)
        case Form.LOOKUP:  # the word holds the neighbouring entries too, so it tells as much as the index
            return (Tap.LOAD_ADDRESS, b), (Tap.LOADED_WORD, b)
        case _:
            return (Tap.STORE_OPERAND, b), (Tap.STORE_ADDRESS, _PUBLIC), (Tap.STORED_WORD, b)


class _Latches:
    def __init__(self, model: LeakageModel) -> None:
        self._contents = [_PUBLIC] * len(model.latches)
        self._fed_by = {tap: [i for i, latch in enumerate(model.latches) if tap in latch.taps] for tap in Tap}
        self.curable: set[int] = set()  # a store in the last gap would have left these public

    def mark_gap(self) -> None:
        self.curable = {latch for tap in Clear.STORE.value for latch in self._fed_by[tap]}

    def cure(self) -> None:
        while self.curable:
            self._contents[self.curable.pop()] = _PUBLIC

    def take(self, feed: Feed) -> None:
        for tap, value in feed:
            for latch in self._fed_by[tap]:
                self._contents[latch] = value
                self.curable.discard(latch)

    def clear(self, clear: Clear) -> None:
        self.take(tuple((tap, _PUBLIC) for tap in clear.value))

    def clashes(self, instruction: Instruction) -> set[int]:
        fed = ((latch, value) for tap, value in _feed(instruction) for latch in self._fed_by[tap])
        return {latch for latch, value in fed if not self._contents[latch].may_meet(value)}

    def last_clears(self) -> tuple[Clear, ...]:
        """The fewest that leave every latch public."""
        dirty = {i for i, value in enumerate(self._contents) if not value.exposure.is_public}
        choices = (choice for count in range(len(Clear) + 1) for choice in combinations(Clear, count))
        return next(
            choice
            for choice in choices
            if dirty <= {i for clear in choice for tap in clear.value for i in self._fed_by[tap]}
        )
