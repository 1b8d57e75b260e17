"""Thumb-2 for the words and the regions of one routine.

A word is computed in the register that it is asked in, with those above that one as scratch. Those below keep
their values. lr serves for offsets that no instruction reaches.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from maskc.backends.armv7m.instructions import SIZE_SUFFIX, add_constant, is_immediate, load_constant
from maskc.backends.control.layout import Layout
from maskc.backends.control.listing import OPPOSITE, Listing
from maskc.backends.control.thumb_helpers import CONTEXT
from maskc.backends.control.words import (
    COMPARISONS,
    CONNECTIVES,
    bound,
    fixed,
    is_within,
    limit,
    may_overflow,
    reversed_load,
)
from maskc.compiler.control.words import ALL_ONES
from maskc.core.control import Binary, Cell, Count, Home, Load, Operator, Region, Routine, Store, Word
from maskc.core.control_layout import FrameLayout, argument_words

_DEEPEST = 4  # a word computed in r4 has only r5 beside it
_REACH = 0x1000  # of a load's or a store's offset
_CONDITIONS = dict(zip(COMPARISONS, ("eq", "ne", "lo", "ls", "lt", "le"), strict=True))
_MIRRORED = {"eq": "eq", "ne": "ne", "lo": "hi", "ls": "hs", "lt": "gt", "le": "ge"}
_SHIFTS = {Operator.SHIFT_LEFT: "lsls", Operator.SHIFT_RIGHT: "lsrs", Operator.INT_SHIFT_RIGHT: "asrs"}
_SUMS = {
    Operator.ADD: "adds",
    Operator.INT_ADD: "adds",
    Operator.SUBTRACT: "subs",
    Operator.INT_SUBTRACT: "subs",
}
_BITWISE = {Operator.AND: "ands", Operator.OR: "orrs", Operator.XOR: "eors"}
_MNEMONICS = _SHIFTS | _SUMS | _BITWISE | {Operator.ROTATE_RIGHT: "rors", Operator.DIVIDE: "udiv"}
_COMMUTING = (Operator.ADD, Operator.INT_ADD, Operator.MULTIPLY, Operator.INT_MULTIPLY, *_BITWISE)

Place = tuple[str, int]  # a base register and an offset


def register(number: int) -> str:
    assert number <= _DEEPEST + 1
    return f"r{number}"


class Words:
    def __init__(
        self,
        layout: Layout,
        routine: Routine,
        frame: FrameLayout,
        code: Listing,
        helper: Callable[[str], str],
    ) -> None:
        self._layout, self._routine, self._frame, self._code, self._helper = (
            layout,
            routine,
            frame,
            code,
            helper,
        )
        self._arguments = dict(zip(argument_words(routine), frame.arguments, strict=True))
        self._checked: set[Region] = set()
        self._taken = self.scratch_bytes = 0

    def begin_step(self, outgoing: int = 0) -> None:
        """It passes so many words on the stack."""
        self._checked, self._taken = set(), 4 * outgoing
        self.scratch_bytes = max(self.scratch_bytes, self._taken)

    def temporary(self) -> Place:
        """A word of the frame, until the step ends."""
        self._taken += 4
        self.scratch_bytes = max(self.scratch_bytes, self._taken)
        return "sp", self._taken - 4

    # ---- Single values

    def constant(self, target: str, value: int) -> None:
        self._code.emit(*([f"movs {target}, #{value}"] if value < 0x100 else load_constant(target, value)))

    def symbol(self, target: str, symbol: str) -> None:
        self._code.emit(f"movw {target}, #:lower16:{symbol}", f"movt {target}, #:upper16:{symbol}")

    def access(self, mnemonic: str, data: str, place: Place) -> None:
        base, offset = place
        if offset >= _REACH:
            self._code.emit(*add_constant("lr", base, offset - offset % _REACH))
            base, offset = "lr", offset % _REACH
        self._code.emit(f"{mnemonic} {data}, [{base}, #{offset}]")

    def point(self, target: str, place: Place) -> None:
        base, offset = place
        if offset and base != "sp" and offset < (0x100 if base == target else 8):
            self._code.emit(f"adds {target}, {base}, #{offset}")
        elif offset or base == "sp":
            self._code.emit(*add_constant(target, base, offset))
        elif base != target:
            self._code.emit(f"mov {target}, {base}")

    def base_of(self, member: Store | Cell) -> str:
        return "sp" if member.home in (Home.FRAME, Home.VALUE) else CONTEXT

    # ---- Words

    def word(self, word: Word, depth: int) -> None:
        target = register(depth)
        if isinstance(word, int):
            self.constant(target, word)
        elif isinstance(word, Count):
            self.access("ldr", target, ("sp", self._arguments[word]))
        elif isinstance(word, Load):
            self.access(
                f"ldr{SIZE_SUFFIX[fixed(word.region.count)]}", target, self.locate(word.region, depth)
            )
        elif word.operator in (*COMPARISONS, *CONNECTIVES):
            false, end = self._code.label(), self._code.label()
            self.branch(word, False, false, depth)
            self.constant(target, 1)
            self._code.branch(end)
            self._code.place(false)
            self.constant(target, 0)
            self._code.place(end)
        elif load := reversed_load(word):
            self.word(load, depth)
            self._code.emit(f"rev {target}, {target}")
        else:
            self._arithmetic(word, depth)

    def branch(self, word: Word, truth: bool, target: str, depth: int = 0) -> None:
        """To `target`, if the word is not 0 or, with `truth` false, if it is."""
        code = self._code
        if isinstance(word, int):
            if bool(word) == truth:
                code.branch(target)
        elif isinstance(word, Binary) and word.operator in CONNECTIVES:
            deciding, behind = word.operator is Operator.OR_ELSE, code.label()
            self.branch(word.left, deciding, target if deciding == truth else behind, depth)
            with self._perhaps():
                self.branch(word.right, truth, target, depth)
            code.place(behind)
        elif isinstance(word, Binary) and word.operator in COMPARISONS:
            left, right, condition = word.left, word.right, _CONDITIONS[word.operator]
            if isinstance(left, int):
                left, right, condition = right, left, _MIRRORED[condition]
            if right == 0 and condition in ("eq", "ne", "hi"):
                self.branch(left, truth != (condition == "eq"), target, depth)
                return
            code.emit(f"cmp {register(depth)}, {self._operands(left, right, depth)}")
            code.branch(target, condition if truth else OPPOSITE[condition])
        else:
            self.word(word, depth)
            code.branch(target, "ne" if truth else "eq", register(depth))

    @contextmanager
    def _perhaps(self) -> Iterator[None]:
        """The checks of code that may be skipped count for nothing behind it."""
        before = set(self._checked)
        yield
        self._checked = before

    def pair(self, first: Word, second: Word, depth: int) -> None:
        """In that register and the next."""
        self.word(first, depth)
        if depth < _DEEPEST or isinstance(second, int | Count):
            self.word(second, depth + 1)
            return
        self.access("str", register(depth), kept := self.temporary())
        self.word(second, depth)
        self._code.emit(f"mov {register(depth + 1)}, {register(depth)}")
        self.access("ldr", register(depth), kept)

    def _operands(self, left: Word, right: Word, depth: int) -> str:
        """The left one is in the register; this gives the right one as an instruction names it."""
        if isinstance(right, int) and is_immediate(right):
            self.word(left, depth)
            return f"#{right}"
        self.pair(left, right, depth)
        return register(depth + 1)

    def _arithmetic(self, word: Binary, depth: int) -> None:
        operator, left, right = word.operator, word.left, word.right
        if isinstance(left, int) and operator in _COMMUTING:
            left, right = right, left
        if isinstance(right, int) and self._by_constant(word, left, right, depth):
            return
        code, a, b = self._code, register(depth), register(depth + 1)
        if operator in _SUMS or operator in _BITWISE:
            code.emit(f"{_MNEMONICS[operator]} {a}, {a}, {self._operands(left, right, depth)}")
            if may_overflow(word):
                code.branch(self._helper("range"), "vs")
            return
        self.pair(left, right, depth)
        if operator is Operator.DIVIDE and not (isinstance(right, int) and right):
            code.branch(self._helper("range"), "eq", b)
        elif operator in _SHIFTS and bound(right) > 0xFF:  # the instruction reads the low byte alone
            code.emit(f"cmp {b}, #32")
            code.branch(small := code.label(), "lo")
            self.constant(b, 32)
            code.place(small)
        if may_overflow(word):
            code.emit(f"smull {a}, {b}, {a}, {b}", f"cmp {b}, {a}, asr #31")
            code.branch(self._helper("range"), "ne")
        else:
            code.emit(
                f"{_MNEMONICS[operator]} {a}, {a}, {b}" if operator in _MNEMONICS else f"muls {a}, {b}, {a}"
            )

    def _by_constant(self, word: Binary, left: Word, right: int, depth: int) -> bool:
        """Whether one instruction that holds the constant does it."""
        operator, a, power = word.operator, register(depth), right.bit_length() - 1
        if operator in (Operator.MULTIPLY, Operator.INT_MULTIPLY, Operator.DIVIDE):
            if right.bit_count() != 1 or may_overflow(word):
                return False
            operator, right = (
                Operator.SHIFT_RIGHT if operator is Operator.DIVIDE else Operator.SHIFT_LEFT,
                power,
            )
        if operator is Operator.ROTATE_RIGHT:
            texts = [f"ror {a}, {a}, #{right % 32}"] * bool(right % 32)
        elif operator in _SHIFTS and (right < 32 or operator is Operator.INT_SHIFT_RIGHT):
            texts = [f"{_SHIFTS[operator]} {a}, {a}, #{min(right, 31)}"] * bool(right)
        elif operator is Operator.AND and right in (0xFF, 0xFFFF):
            texts = [f"uxt{'b' if right == 0xFF else 'h'} {a}, {a}"]
        elif operator is Operator.AND and is_immediate(right ^ ALL_ONES):
            texts = [f"bics {a}, {a}, #{right ^ ALL_ONES}"]
        else:
            return False
        self.word(left, depth)
        self._code.emit(*texts)
        return True

    # ---- Regions

    def locate(self, region: Region, depth: int) -> Place:
        """Checks a region of a constant count. The place's base is that register, sp or the context's."""
        if not isinstance(region.start, int):
            self.word(region.start, depth)
        self.check(region, depth, None, depth + 1)
        return self.place(region, depth, depth + 1)

    def address(self, region: Region, depth: int, wants_count: bool) -> None:
        """Checks it. Its count is then in the next register, if that is wanted or not constant."""
        has_count = wants_count or not isinstance(region.count, int)
        if not isinstance(region.start, int):
            self.word(region.start, depth)
        if has_count:
            self.word(region.count, depth + 1)
        self.check(region, depth, depth + 1 if has_count else None, depth + 2)
        self.point(register(depth), self.place(region, depth, depth + 2))

    def check(self, region: Region, start: int, count: int | None, spare: int) -> None:
        """Those registers hold its start and its count, but for constants."""
        if is_within(region) or region in self._checked:
            return
        self._checked.add(region)
        code, failure, end, room = self._code, self._helper("range"), limit(region.store), register(spare)
        parts = [(region.start, register(start)), (region.count, register(count or 0))]
        known = sum(word for word, _ in parts if isinstance(word, int))
        varying = [name for word, name in parts if not isinstance(word, int)]
        if known > bound(end):
            code.branch(failure)
        elif isinstance(end, int) and len(varying) == 1 and is_immediate(end - known):
            code.emit(f"cmp {varying[0]}, #{end - known}")
            code.branch(failure, "hi")
        elif len(varying) == 1 and known <= 1:
            self.word(end, spare)
            code.emit(f"cmp {varying[0]}, {room}")
            code.branch(failure, "hs" if known else "hi")
        else:
            self.word(end - known if isinstance(end, int) else end, spare)
            for name in varying:
                code.emit(f"subs {room}, {room}, {name}")
                code.branch(failure, "lo")
            if known and not isinstance(end, int):
                if not is_immediate(known):
                    code.emit(*load_constant("lr", known))
                code.emit(f"cmp {room}, {f'#{known}' if is_immediate(known) else 'lr'}")
                code.branch(failure, "lo")

    def place(self, region: Region, start: int, spare: int) -> Place:
        """Of a region that has been checked. That register holds its start, unless it is constant."""
        store, unit, target, other = (
            region.store,
            self._layout.unit(region.store),
            register(start),
            register(spare),
        )
        if isinstance(region.start, int):
            base, offset = self._origin(store, target)
            return base, (offset + region.start * unit) & ALL_ONES
        if unit.bit_count() > 1:
            self.constant(other, unit)
            self._code.emit(f"muls {target}, {other}, {target}")
        elif unit > 1:
            self._code.emit(f"lsls {target}, {target}, #{unit.bit_length() - 1}")
        base, offset = self._origin(store, other)
        if base == "sp":
            self.point(other, (base, offset))
            base, offset = other, 0
        self._code.emit(f"adds {target}, {target}, {base}")
        return target, offset

    def _origin(self, store: Store, spare: str) -> Place:
        match store.home:
            case Home.VALUE:
                return "sp", self._arguments[store]
            case Home.INPUT | Home.OUTPUT:
                self.access("ldr", spare, ("sp", self._arguments[store]))
            case Home.CONSTANT:
                self.symbol(spare, self._layout.constants[store])
            case _:
                return self.base_of(store), self._layout.places(self._routine, self._frame, store).stores[
                    store
                ].offset
        return spare, 0
