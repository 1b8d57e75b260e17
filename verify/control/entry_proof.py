"""Follows an entry on the ELF along all its paths, through its routines, until each loop adds nothing new."""

import heapq
from dataclasses import dataclass, field
from functools import cache

from maskc.core.control import LARGEST_INT, Count, Entry, Home, Store
from maskc.core.control_layout import ControlCode, argument_words
from maskc.core.support.run import Run
from maskc.verify.control.areas import Area, Kind, Space, Surveyor
from maskc.verify.control.flow import FLAGS, SLOTS, is_call
from maskc.verify.control.functions import Function, Functions
from maskc.verify.control.kernel_calls import SPOILT, KernelCalls, call_out
from maskc.verify.control.loops import Job
from maskc.verify.control.memory import TOP, Frame, MemoryPath
from maskc.verify.control.sharings import Content, Role, described, implies
from maskc.verify.control.words import Word
from maskc.verify.machine.armv7m.decoder import UnknownInstruction
from maskc.verify.machine.armv7m.instruction import LR, PC, Instruction
from maskc.verify.machine.state import Fault

MOST_STEPS = 1_000_000
_RETURN, _ENTER, _LEAVE = -2, -4, -6
_KEPT = range(4, 12)
_SCRATCH = SPOILT | {4, 5}


@dataclass
class EntryOutcome:
    """It is proved if there is no `fault`, and each of its `kernels` is."""

    fault: str = ""
    kernels: set[str] = field(default_factory=set)  # the symbols of those that it can call
    instructions: set[int] = field(default_factory=set)
    stack_bytes: int = 0
    steps: int = 0


class EntryProof:
    def __init__(self, code: ControlCode, functions: Functions, export: str, run: Run) -> None:
        self._code, self._functions, self._run, self._export = code, functions, run, export
        self._entry: Entry = code.program.entries[export]
        self._kernels = KernelCalls(code)
        self._outcome = EntryOutcome()
        self._waiting: dict[tuple[int, ...], list[MemoryPath]] = {}
        self._order: list[tuple[int, ...]] = []
        self._heads: dict[object, tuple[MemoryPath, frozenset[int]]] = {}  # and its free registers
        self._context: tuple[Space, Word] | None = None
        self._results: list[Area] = []

    def outcome(self) -> EntryOutcome:
        try:
            self._go_on(self._first_path())
            while self._order:
                unknowns: dict[tuple[int, int, int], Word] = {}
                for path in self._joined(self._waiting.pop(heapq.heappop(self._order))):
                    path.draw_from(unknowns)
                    self._advance(path)
        except (Fault, UnknownInstruction) as fault:
            self._outcome.fault = str(fault)
        return self._outcome

    # What the wrapper gives

    def _first_path(self) -> MemoryPath:
        path = MemoryPath(self._functions.address_of(self._code.entries[self._export].symbol))
        surveyor, routine = Surveyor(self._code, self._functions.image, path), self._entry.routine
        self._frame = cache(surveyor.frame)
        path.constants = surveyor.constants()
        passed: dict[Store | Count, Word] = {}
        for store in (*routine.outputs, *routine.inputs):
            if store.home is Home.VALUE:
                passed[store] = path.unknown(0, LARGEST_INT)
                continue
            space, passed[Count(store)] = surveyor.parameter(store)
            passed[store] = path.pointer_to(space)
            path.hold(space)
            self._results += [area for area in space.areas if area.holder and area.holder.role is Role.RESULT]
        if self._code.entries[self._export].kernels:
            enter, leave = path.unknown(), path.unknown()
            path.exits |= {enter: _ENTER, leave: _LEAVE}
            path.registers[0] = _structure(path, "the gate", [enter, leave])
        if routine.context:
            space = surveyor.context(routine.context)
            path.registers[1] = path.pointer_to(space)
            path.hold(space)
            self._context = space, path.registers[1]
        path.registers[2] = _structure(
            path, "the arguments", [passed[word] for word in argument_words(routine)]
        )
        path.exits[path.registers[LR]] = _RETURN
        self._given = list(path.registers)
        return path

    # The search. Lower addresses go first, so the paths of a branch wait for each other behind it.

    def _wait(self, path: MemoryPath) -> None:
        position = (*(call.address for call in path.calls), path.pc)
        if position not in self._waiting:
            heapq.heappush(self._order, position)
        self._waiting.setdefault(position, []).append(path)

    def _joined(self, paths: list[MemoryPath]) -> list[MemoryPath]:
        """Those that agree in all that is live."""
        if len(paths) == 1:
            return paths
        live, slots = self._functions.live_at(paths[0].pc, paths[0].calls)
        joined = dict[object, MemoryPath]()
        for path in paths:
            start = path.frames[-1].start if path.frames else 0
            dead = {start + 4 * slot for slot in range(slots) if SLOTS + slot not in live}
            key = (
                path.setting,
                tuple(path.registers[place] for place in sorted(live) if place < PC),
                (path.n, path.z, path.c, path.v) * (FLAGS in live),
                frozenset(item for item in path.saved.items() if item[0] not in dead),
            )
            if joined.setdefault(key, path) is not path:
                joined[key].draw_from({})
                joined[key].absorb(path)
        return list(joined.values())

    def _widen(self, path: MemoryPath, function: Function) -> bool:
        """At the head of a loop, makes it cover all arrivals so far. False if that has been followed."""
        path.settle()
        path.loaded, path.blanked = {}, frozenset()
        path.saved = {
            at: word for at, word in path.saved.items() if at >= path.sp + 4 * _slots(path, function)
        }
        path.spoil_flags()
        key = path.setting, frozenset(path.saved.items())
        if key in self._heads:
            old, free = self._heads[key]
            changed = {r for r in range(PC) if path.registers[r] is not old.registers[r]}
            if (
                changed <= free
                and old.facts <= path.facts
                and all(path.cases[h] <= c for h, c in old.cases.items())
            ):
                return False
            path.absorb(old)
            free |= changed
        else:
            free = _SCRATCH - function.live[path.pc] if function.routine else frozenset()
        for register in sorted(free):
            path.registers[register] = path.unknown()
        self._heads[key] = path.fork(), free
        return True

    def _advance(self, path: MemoryPath) -> None:
        function, outcome = self._functions.at(path.pc), self._outcome
        assert function
        if path.pc in function.flow.loop_heads and not self._widen(path, function):
            return
        outcome.steps += 1
        if outcome.steps % 1024 == 0:
            self._run.check()
        if outcome.steps > MOST_STEPS:
            raise Fault(f"its paths take more than {MOST_STEPS:,} steps to follow")
        i = self._functions.decoder.at(path.pc, path.it_state)
        outcome.instructions.add(i.address)
        calls, facts = path.calls, path.facts
        try:
            for after in path.step(i):
                self._use_stack(TOP - after.sp)
                self._arrive(after, i)
        except Fault as fault:
            if not path.prover.contradict(facts):
                raise Fault(f"{self._functions.place(i, calls)}: {fault}") from None

    def _use_stack(self, size: int) -> None:
        if size > (stated := self._code.entries[self._export].stack_bytes):
            raise Fault(f"it takes more than the {stated:,} bytes of stack that are stated")
        self._outcome.stack_bytes = max(self._outcome.stack_bytes, size)

    def _arrive(self, path: MemoryPath, by: Instruction) -> None:
        if is_call(by) and path.pc != by.address + by.size:
            path.calls += (by,)
        self._go_on(path, by)

    def _go_on(self, path: MemoryPath, by: Instruction | None = None) -> None:
        functions = self._functions
        if path.calls and path.pc == path.calls[-1].address + path.calls[-1].size:
            path.calls = path.calls[:-1]
        if path.pc == _RETURN:
            self._check_return(path)
        elif path.pc < 0 or path.pc in functions.kernels or path.pc in functions.loops:
            back = path.registers[LR]
            if back.parts or back.constant % 2 == 0 or path.it_state:
                raise Fault("it is not known where the call returns to")
            for after in self._pass_over(path):
                after.pc = back.constant - 1
                if not functions.at(after.pc) or after.pc in functions.loops:
                    raise Fault("the call does not return to control code")
                self._go_on(after)
        elif function := functions.at(path.pc):
            is_called = by and (is_call(by) or by.address not in function.extent)
            if is_called and function.routine and path.pc == function.extent.start:
                if any(frame.start < path.sp for frame in path.frames):
                    raise Fault("the new frame overlaps another")
                space = self._frame(function.routine, path.sp)
                path.frames += (Frame(path.sp - self._code.frames[function.routine].size, path.sp, space),)
                path.hold(space)
            self._wait(path)
        else:
            advice = "; the ELF must keep its local symbols" * functions.lacks_symbols
            raise Fault(
                f"it goes to {functions.image.place(path.pc)}, which is no kernel or control code{advice}"
            )

    # What is called, and not followed

    def _pass_over(self, path: MemoryPath) -> list[MemoryPath]:
        if kernel := self._functions.kernels.get(path.pc):
            self._outcome.kernels.add(kernel.symbol)
            self._use_stack(TOP - path.sp + kernel.stack_bytes)
            try:
                return self._kernels.call(path, kernel)
            except Fault as fault:
                raise Fault(f"in the call of {kernel.symbol}, {fault}") from None
        if path.pc < 0:
            return self._pass_gate(path)
        job, spoilt = self._functions.proved_loop(path.pc)
        to, size = path.registers[0], path.registers[job.pointers]
        if job is Job.BLANK:
            path.blank(to, size)
        else:
            if job is Job.MOVE:
                path.plain(path.registers[1], size)
            for piece in path.plain(to, size):
                path.overwrite(piece)
        for register in sorted(spoilt):
            path.registers[register] = path.unknown()
        path.spoil_flags()
        return [path]

    def _pass_gate(self, path: MemoryPath) -> list[MemoryPath]:
        gate, sources = path.registers[:2]
        if gate is not self._given[0] or (path.source is None) != (path.pc == _ENTER):
            raise Fault("the gate is not entered and left in turn, or is not given its own address")
        call_out(path)
        if path.pc == _LEAVE:
            path.source = None
            return [path]
        if sources.parts or sources.constant >= len(self._code.sources):
            raise Fault("the gate is asked for sources that it does not have")
        refused = path.fork()
        refused.registers[0], path.registers[0] = path.constant(0), path.unknown(1)
        path.source = path.registers[0], sources.constant
        return [path, refused]

    # What the wrapper gets back

    def _check_return(self, path: MemoryPath) -> None:
        if path.sp != TOP or any(path.registers[r] is not self._given[r] for r in _KEPT):
            raise Fault("it returns with another stack pointer, or with r4 to r11 changed")
        if path.source:
            raise Fault("it returns without leaving the gate")
        path.settle()
        status = path.registers[0]
        if not path.shows(path.xor(path.is_zero(status), 1)):
            if path.has_failed:
                raise Fault("it may return 0 after a kernel has failed")
            for area in self._results:
                for known in path.contents(area):
                    if not implies(known, Content.FRESH):
                        raise Fault(f"it may return 0 while the result `{area.name}` {described(known)}")
            self._check_context(path)
        if status.high and self._context and self._entry.routine.context and not self._entry.sets_key:
            message = self._code.contexts[self._entry.routine.context].message
            path.blank(path.add(self._context[1], message.offset), path.constant(message.size))
            self._check_context(path)

    def _check_context(self, path: MemoryPath) -> None:
        for holder in self._context[0].holders if self._context else ():
            for case in sorted(path.cases[holder] - holder.first, key=str):
                if not any(map(case.implies, holder.first)):
                    if holder.role is Role.LINK:
                        raise Fault(f"it may return with something else in place of {holder.name}")
                    state = " and ".join(map(described, case.halves))
                    raise Fault(f"it may return while `{holder.name}` {state}, which its words do not say")


def _slots(path: MemoryPath, function: Function) -> int:
    """The words of scratch above the stack pointer. In a prologue there are none yet."""
    return function.slots if path.frames and path.frames[-1].start == path.sp else 0


def _structure(path: MemoryPath, name: str, words: list[Word]) -> Word:
    area = Area(name, Kind.PLAIN, 0, path.constant(4 * len(words)))
    return path.pointer_to(Space(name, [area], words={4 * n: word for n, word in enumerate(words)}))
