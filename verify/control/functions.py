"""Finds the control code and its kernels in an ELF, by the symbols that the back end names."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from maskc.core.control import Routine
from maskc.core.control_layout import ControlCode
from maskc.verify.control.flow import FLAGS, SLOTS, Effect, Flow, effect_of, is_call, target_of
from maskc.verify.control.kernel_calls import IN_REGISTERS, SPOILT
from maskc.verify.control.loops import Job, LoopProof
from maskc.verify.machine.armv7m.decoder import Decoder, UnknownInstruction
from maskc.verify.machine.armv7m.instruction import SP, Instruction
from maskc.verify.machine.image import Image
from maskc.verify.machine.state import Fault


@dataclass
class Function:
    extent: range
    decoder: Decoder
    effect_of_call: Callable[[Instruction], Effect]
    routine: Routine | None = None
    slots: int = 0  # the words of scratch above its stack pointer

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.decoder, self.extent)

    @cached_property
    def live(self) -> dict[int, frozenset[int]]:
        return self.flow.live(self.effect_of_call, self.slots)


class Functions:
    """One that the linker has dropped is not here, and a path that needed it could not be followed."""

    def __init__(self, image: Image, code: ControlCode) -> None:
        self.image, self.decoder, self._code = image, Decoder(image), code
        kernels = (each for each in code.linkage.kernels.values() if each.symbol in image.symbols)
        self.kernels = {self.address_of(kernel.symbol): kernel for kernel in kernels}
        names = {job: code.helpers.get(job.value, "") for job in Job}
        self.loops = {self.address_of(name): job for job, name in names.items() if name in image.symbols}
        self._functions: dict[int, Function] = {}
        for name in (*code.helpers.values(), *(entry.symbol for entry in code.entries.values())):
            self._add(name)
        for routine, frame in code.frames.items():
            self._add(frame.symbol, routine, frame.scratch.size // 4)
        self.lacks_symbols = not any(each.routine for each in self._functions.values())
        self._starts = sorted(self._functions)
        self._spoilt: dict[int, frozenset[int]] = {}
        self._effects: dict[int | None, Effect] = {}

    def address_of(self, symbol: str) -> int:
        return self.image.symbol(symbol).address

    def _add(self, name: str, routine: Routine | None = None, slots: int = 0) -> None:
        if name in self.image.symbols:
            symbol = self.image.symbol(name)
            extent = range(symbol.address, symbol.address + symbol.size)
            self._functions[symbol.address] = Function(extent, self.decoder, self._effect, routine, slots)

    def at(self, address: int) -> Function | None:
        index = bisect_right(self._starts, address)
        function = self._functions[self._starts[index - 1]] if index else None
        return function if function and address in function.extent else None

    def live_at(self, address: int, calls: Sequence[Instruction]) -> tuple[frozenset[int], int]:
        """And the words of scratch of the routine. In a helper, all that its callers need is live too."""
        live = frozenset[int]()
        for at in (address, *(call.address + call.size for call in reversed(calls))):
            if function := self.at(at):
                live |= function.live.get(at, frozenset()) | ({0} if not function.routine else set())
                if function.routine:
                    return live, function.slots
        return live, 0

    def place(self, i: Instruction, calls: Sequence[Instruction]) -> str:
        """With the call that led there, if it lies in a helper."""
        routines = [each for each in (*calls, i) if (function := self.at(each.address)) and function.routine]
        caller = (
            f", called at {self.image.place(routines[-1].address)}" if i not in routines and routines else ""
        )
        return f"at {self.image.place(i.address)} `{i.text}`{caller}"

    def proved_loop(self, address: int) -> tuple[Job, frozenset[int]]:
        """And the registers that it spoils. Raises `Fault` if it is not proved."""
        if address not in self._spoilt:
            proof = LoopProof(self.decoder, self._functions[address].extent, self.loops[address])
            try:
                self._spoilt[address] = proof.spoilt_registers()
            except (Fault, UnknownInstruction) as fault:
                raise Fault(f"in the helper, at {self.image.place(proof.at)}, {fault}") from None
        return self.loops[address], self._spoilt[address]

    def _effect(self, call: Instruction) -> Effect:
        target = target_of(call)
        if target not in self._effects:
            self._effects[target] = _passing(0)  # in case it calls itself
            self._effects[target] = self._effect_at(target)
        return self._effects[target]

    def _effect_at(self, target: int | None) -> Effect:
        if target is None:
            return _passing(max((len(kernel.buffers) + 1 for kernel in self.kernels.values()), default=0))
        if target in self.kernels:
            return _passing(len(self.kernels[target].buffers) + 1)
        if not (function := self.at(target)):
            return _passing(0)
        if function.routine:
            return _passing(len(self._code.frames[function.routine].arguments))
        code = function.flow.code.values()
        writes = frozenset[int]().union(
            *((self._effect(i) if is_call(i) else effect_of(i)).writes for i in code)
        )
        reads = function.live.get(target, frozenset())
        has_frame = any(SP in effect_of(i).writes for i in code)
        return Effect(frozenset(place for place in reads if place < SLOTS or not has_frame), writes)


def _passing(words: int) -> Effect:
    reads = [*range(min(words, IN_REGISTERS)), *range(SLOTS, SLOTS + words - IN_REGISTERS)]
    return Effect(frozenset(reads), SPOILT | {FLAGS})
