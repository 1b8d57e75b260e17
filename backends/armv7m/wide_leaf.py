"""The Thumb-2 code of a wide field's leaf: a word program, with registers chosen and accesses paired.

Every value in a leaf is a function of its operands, which count as one probe, so any two may meet and
nothing is cleared inside it. Hardened, it leaves behind nothing but its result: not in a register, a
latch, or a word of the workspace.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, pairwise

from maskc.backends.armv7m.clears import Clears
from maskc.backends.armv7m.instructions import LOW_REGISTERS, is_immediate, load_constant
from maskc.backends.wide.words import FULL, RESULT_WORDS, Action, Shift, WordProgram, WordStep

_Resource = str | int  # a register, or a word of the workspace


@dataclass(frozen=True)
class _Instruction:
    text: str  # that of an access has no address, and a gap for its width
    reads: tuple[_Resource, ...]
    writes: tuple[_Resource, ...]
    word: int | None = None  # that it loads or stores

    @property
    def is_load(self) -> bool:
        return self.word in self.reads

    def commutes_with(self, other: "_Instruction") -> bool:
        return not ({*self.writes} & {*other.reads, *other.writes} or {*self.reads} & {*other.writes})


@dataclass(frozen=True)
class LeafCode:
    code: tuple[_Instruction, ...]
    used: tuple[int, ...]  # words of the workspace; past its operands, those are for spills
    registers: tuple[str, ...]  # that it may write
    callee: tuple[_Instruction, ...] = ()

    @property
    def words(self) -> int:
        return self.used[-1] + 1

    def lines(self, workspace: int, clears: Clears | None) -> list[str]:
        """`workspace` is its distance from the stack pointer. With `clears` it is hardened."""

        def spelt(text: str, word: int | None) -> str:
            width = ".w" if clears and not clears.may_be_narrow else ""
            return text if word is None else f"{text.format(width)}, [sp, #{workspace + 4 * word}]"

        body = [spelt(each.text, each.word) for each in self.code]
        callee = ["b 2f", "1:", *(spelt(each.text, each.word) for each in self.callee), "bx lr", "2:"]
        body = callee * bool(self.callee) + body
        if clears is None:
            return body
        blanks = {word: spelt("str.w sp", word) + "  @ clear" for word in self.used}
        last = [text for word, text in blanks.items() if word >= RESULT_WORDS]
        written = {resource for each in self.code for resource in each.writes}
        stale = [register for register in self.registers if register in written]
        scrub = clears.scrub(stale, [], clears.cells & ~(clears.store.empties * bool(last)))
        return [*(text for word, text in blanks.items() if word < RESULT_WORDS), *body, *scrub, *last]


@cache
def leaf_code(program: WordProgram, registers: tuple[str, ...]) -> LeafCode:
    operands = range(RESULT_WORDS, RESULT_WORDS + program.inputs)
    callee = _Callee(program.callee, registers, operands.stop) if program.callee else None
    inner = callee.run() if callee else []
    code = _paired(_Allocator(program, registers, callee).run())
    used = sorted({*operands, *(each.word for each in (*code, *inner) if each.word is not None)})
    return LeafCode(tuple(code), tuple(used), registers, tuple(inner))


class _Allocator:
    """Belady's rule: the value that is needed last gives up its register."""

    def __init__(
        self, program: WordProgram, registers: Sequence[str], callee: "_Callee | None" = None
    ) -> None:
        self._program, self._callee, self._all = program, callee, tuple(registers)
        self._code: list[_Instruction] = []
        self._registers: dict[int, str] = {}
        if callee:  # little is left to do here, and the low registers have the short loads and stores
            registers = [r for r in registers if r in LOW_REGISTERS and r not in _Callee.ARGUMENTS]
        self._free = deque(registers)  # the longest free first, which lets loads move up
        self._usable = tuple(registers)
        self._homes = {value: RESULT_WORDS + value for value in range(program.inputs)}
        self._vacant = list(range(len(program.outputs)))  # words of the result, free for spills until then
        self._reserved: Collection[int] = callee.spills if callee else ()  # words of the workspace
        self._constants: dict[int, int] = {}
        self._uses: dict[int, deque[int]] = defaultdict(deque)
        for time, step in enumerate(program.steps):
            for value in dict.fromkeys(step.operands):
                self._uses[value].append(time)

    def run(self) -> list[_Instruction]:
        self._deliver(tuple(range(self._program.inputs)))
        for step in self._program.steps:
            if step.action is Action.CONSTANT:
                self._constants[step.results[0]] = step.constant
            elif step.action is Action.CALL:
                self._call(step)
            else:
                self._compute(step)
            self._deliver(step.results)
        return self._code

    def _deliver(self, values: tuple[int, ...]) -> None:
        for word, value in enumerate(self._program.outputs):
            if value in values:
                self._vacant.remove(word)
                register = self._fetch(value, values)
                for lodger in [other for other, home in self._homes.items() if home == word]:
                    self._fetch(lodger, values)
                    del self._homes[lodger]
                self._store(register, word)
                self._homes.setdefault(value, word)
        self._release(values)

    def _compute(self, step: WordStep) -> None:
        sources = [self._fetch(value, step.operands) for value in step.operands]
        for value in set(step.operands):
            self._uses[value].popleft()
        if len(sources) == 4:  # the sum replaces its addend, which nothing else reads
            targets = [self._registers.pop(value) for value in step.operands[2:]]
        else:
            if step.action is not Action.AND or _mask_in_one(step):
                self._release(step.operands)
            targets = [self._take(step.operands) for _ in step.results]
        self._release(step.operands)
        self._registers.update(zip(step.results, targets, strict=True))
        self._code += (
            _Instruction(text, (*sources,), (*targets,)) for text in _spell(step, targets, sources)
        )

    def _call(self, step: WordStep) -> None:
        """The callee takes all registers."""
        assert self._callee
        for value in set(step.operands):
            self._uses[value].popleft()
        for value in [value for value in self._registers if self._uses[value]]:
            self._save(value)
        first, second = step.operands
        if self._registers.get(second) == _Callee.ARGUMENTS[0]:
            first, second = second, first
        for value, register in zip((first, second), _Callee.ARGUMENTS, strict=True):
            if (source := self._registers.get(value)) is None:
                self._load(value, register)
            elif source != register:
                self._code.append(_Instruction(f"mov {register}, {source}", (source,), (register,)))
        self._release(step.operands)
        self._code.append(_Instruction("bl 1b", _Callee.ARGUMENTS, (*self._all, *self._reserved)))
        self._registers = dict(zip(step.results, self._callee.results, strict=True))
        self._free = deque(r for r in self._usable if r not in self._callee.results)

    def _release(self, values: tuple[int, ...]) -> None:
        for value in values:
            if not self._uses[value]:
                self._homes.pop(value, None)
                if value in self._registers:
                    self._free.append(self._registers.pop(value))

    def _fetch(self, value: int, kept: tuple[int, ...]) -> str:
        if value not in self._registers:
            self._registers[value] = self._take(kept)
            self._load(value, self._registers[value])
        return self._registers[value]

    def _load(self, value: int, register: str) -> None:
        if value in self._constants:
            texts = load_constant(register, self._constants[value])
            self._code += (_Instruction(text, (), (register,)) for text in texts)
        else:
            word = self._homes[value]
            self._code.append(_Instruction(f"ldr{{}} {register}", (word,), (register,), word))

    def _take(self, kept: tuple[int, ...]) -> str:
        if self._free:
            return self._free.popleft()
        victim = max((v for v in self._registers if v not in kept), key=lambda v: self._uses[v][0])
        self._save(victim)
        return self._registers.pop(victim)

    def _save(self, value: int) -> None:
        if value not in self._homes and value not in self._constants:
            taken = {*self._homes.values(), *self._reserved}
            self._homes[value] = next(w for w in chain(self._vacant, count(RESULT_WORDS)) if w not in taken)
            self._store(self._registers[value], self._homes[value])

    def _store(self, register: str, word: int) -> None:
        self._code.append(_Instruction(f"str{{}} {register}", (register,), (word,), word))


class _Callee(_Allocator):
    """Takes its operands in registers and leaves its results in others. lr holds the way back."""

    ARGUMENTS = ("r6", "r7")

    def __init__(self, program: WordProgram, registers: Sequence[str], first_spill: int) -> None:
        super().__init__(program, [r for r in registers if r not in (*self.ARGUMENTS, "lr")])
        self._registers, self._homes, self._vacant = dict(enumerate(self.ARGUMENTS)), {}, []
        self._reserved = range(first_spill)
        for value in program.outputs:
            self._uses[value].append(len(program.steps))
        self.results: list[str] = []
        self.spills: set[int] = set()

    def run(self) -> list[_Instruction]:
        super().run()
        self.results = [self._fetch(value, self._program.outputs) for value in self._program.outputs]
        self.spills = {each.word for each in self._code if each.word is not None}
        return self._code

    def _deliver(self, values: tuple[int, ...]) -> None:
        self._release(values)


def _shifted(register: str, shift: Shift) -> str:
    if shift.rotates and shift.distance:
        return f"{register}, ror #{32 - shift.distance}"
    name = "lsl" if shift.distance > 0 else "lsr"
    return f"{register}, {name} #{abs(shift.distance)}" if shift.distance else register


def _mask_in_one(step: WordStep) -> str | None:
    """The one instruction that does an AND, if there is one, with its registers left open."""
    mask = step.constant
    if step.shift.distance:
        return None
    if is_immediate(mask):
        return f"and {{}}, {{}}, #{mask:#x}"
    if is_immediate(mask ^ FULL):
        return f"bic {{}}, {{}}, #{mask ^ FULL:#x}"
    return None if mask & mask + 1 else f"ubfx {{}}, {{}}, #0, #{mask.bit_length()}"


def _spell(step: WordStep, targets: list[str], sources: list[str]) -> list[str]:
    target, last = targets[0], _shifted(sources[-1], step.shift)
    match step.action:
        case Action.MULTIPLY:
            return [f"{'umlal' if sources[2:] else 'umull'} {', '.join([*targets, *sources[:2]])}"]
        case Action.XOR:
            return [f"eor {target}, {sources[0]}, {last}"]
        case Action.AND if pattern := _mask_in_one(step):
            return [pattern.format(target, last)]
        case Action.AND:
            return [*load_constant(target, step.constant), f"and {target}, {target}, {last}"]
        case _:
            return [f"mov.w {target}, {last}"]


def _paired(code: list[_Instruction]) -> list[_Instruction]:
    """An access that follows a load saves a cycle, so each moves to where it makes most such pairs."""

    def pairs(*row: _Instruction) -> int:
        return sum(first.is_load and second.word is not None for first, second in pairwise(row))

    def gain(access: _Instruction, position: int) -> int:
        before, after = code[max(position - 1, 0) : position], code[position : position + 1]
        return pairs(*before, access, *after) - pairs(*before, *after)

    for _ in range(3):
        for start in range(len(code)):
            if code[start].word is not None:
                access, first, last = code.pop(start), start, start
                while first and access.commutes_with(code[first - 1]):
                    first -= 1
                while last < len(code) and access.commutes_with(code[last]):
                    last += 1
                code.insert(max([start, *range(first, last + 1)], key=lambda p: gain(access, p)), access)
    return code
