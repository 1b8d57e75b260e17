"""Notices when a function computes with something that no argument describes.

Such a value may be a share, so nothing can be said of the function. It may be moved, saved and restored.
"""

import copy
from collections.abc import Sequence

from maskc.verify.binary.memory import Memory
from maskc.verify.machine.instruction import ALWAYS, CALLER_SAVED, LR, REGISTER_NAMES, SP, Instruction

_FLAGS = -1  # as if they were a register
_READS_FLAGS = ("adc", "sbc")
_CANCELS_ITSELF = ("eor", "sub", "bic")
_MOST_NAMED = 6


class Origins:
    """For each register and written byte, the undescribed value that it is a copy of, if any."""

    def __init__(self, passed: int) -> None:
        self.used: dict[str, None] = {}  # in the order met
        self._registers = {n: name for n, name in enumerate(REGISTER_NAMES) if n >= min(passed, 4)}
        del self._registers[SP], self._registers[LR]
        self._bytes: dict[int, str | None] = {}
        self._loaded: list[str | None] = []  # by this instruction
        self._stored: list[range] = []

    def fork(self) -> "Origins":
        other = copy.copy(self)
        other.used, other._registers, other._bytes = {}, dict(self._registers), dict(self._bytes)
        return other

    def load(self, address: int, size: int, memory: Memory) -> None:
        origin = None
        for at in range(address, address + size):
            found = self._bytes[at] if at in self._bytes else memory.undescribed(at)
            if found and at not in self._bytes and not memory.is_own_stack(at):
                self.used[found] = None  # nobody reads a variable or a parameter only to save it
            origin = origin or found
        self._loaded.append(origin)

    def store(self, address: int, size: int) -> None:
        self._stored.append(range(address, address + size))

    def before(self, i: Instruction) -> None:
        """What decides its path and its address. Either may end the run."""
        self._loaded, self._stored = [], []
        self._use([i.memory.base, i.memory.index, *[_FLAGS] * (i.condition != ALWAYS)])
        if not (i.targets or i.sets_flags or i.memory.base is not None):
            self._use([*i.sources, i.operand.register])

    def after(self, i: Instruction, memory: Memory) -> None:
        reads = [each for each in (*i.sources, i.operand.register) if each is not None]
        if self._stored:
            for source, places in zip(i.sources, self._stored, strict=True):
                self._bytes.update(dict.fromkeys(places, self._registers.get(source)))
                self._use([source] * memory.is_described(places[0]))
        elif self._loaded:
            for target, origin in zip(i.targets, self._loaded, strict=False):
                self._set(target, origin)
        elif i.name in ("mov", "vmov") and not i.operand.shift and len(reads) == len(i.targets):
            for target, origin in zip(i.targets, list(map(self._registers.get, reads)), strict=True):
                self._set(target, origin)
                if i.sets_flags:
                    self._set(_FLAGS, origin)
        else:
            is_zero = i.name in _CANCELS_ITSELF and not i.operand.shift and reads == reads[:1] * 2
            self._use([] if is_zero else reads)
            self._use([_FLAGS] * (i.name in _READS_FLAGS))
            for target in (*i.targets, *[_FLAGS] * i.sets_flags, *[LR] * (i.name in ("bl", "blx"))):
                self._set(target, None)

    def drawn(self, address: int, words: int) -> None:
        """A call of the source, whose leavings the model describes."""
        self._bytes.update(dict.fromkeys(range(address, address + 4 * words)))
        for register in (0, *CALLER_SAVED, _FLAGS):
            self._set(register, None)

    def _set(self, register: int, origin: str | None) -> None:
        if origin:
            self._registers[register] = origin
        else:
            self._registers.pop(register, None)

    def _use(self, registers: Sequence[int | None]) -> None:
        self.used.update(dict.fromkeys(self._registers[n] for n in registers if n in self._registers))


def complaint(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMED]) + " and more" * (len(names) > _MOST_NAMED)
    return (
        f"the function computes with what was not described, and so may be shares: {listed}. Describe a "
        "parameter with --arg, such as int:N or share:NAME, and a variable with --global, such as "
        "NAME=secret:16x2 or NAME=initial"
    )
