"""A path through an entry, with its memory: it loads no share, and stores into shares only zeros."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from maskc.verify.control.areas import Area, Kind, Space
from maskc.verify.control.path import Path, Split
from maskc.verify.control.sharings import (
    NONZERO,
    Case,
    Content,
    Holder,
    Known,
    described,
    is_public,
    is_sharing,
)
from maskc.verify.control.words import Atom, Word
from maskc.verify.machine.armv7m.instruction import SP, WORD, Instruction
from maskc.verify.machine.state import Fault

TOP = 1 << 30  # where the entry finds the stack pointer, as an offset into the stack's space


class Piece(NamedTuple):
    """Bytes of one area, from its start. With no area they are plain, and count from the space's."""

    space: Space
    area: Area | None
    offset: Word
    size: Word


class Frame(NamedTuple):
    start: int
    top: int
    space: Space


class MemoryPath(Path):
    def __init__(self, pc: int) -> None:
        self.draw_from({})
        super().__init__(pc)
        self.spaces: dict[Atom, Space] = {}  # all forks have these in common
        self.constants = Space("the constants", [])
        self.stack = Space("the stack", [], TOP, is_writable=True)
        self.registers[SP] = self.add(self.pointer_to(self.stack), TOP)
        self.sp = self._floor = TOP
        self.frames: tuple[Frame, ...] = ()
        self.cases: dict[Holder, frozenset[Case]] = {}
        self.saved: dict[int, Word] = {}  # words of the stack outside its areas
        self.loaded: dict[Piece, Word] = {}  # so that a second load gives the same
        self.blanked: frozenset[Piece] = frozenset()  # whole rows
        self.ragged: Piece | None = None  # the part of a sharing that has been blanked so far
        self.calls: tuple[Instruction, ...] = ()
        self.source: tuple[Word, int] | None = None  # what the gate gave, and for which number, until `leave`
        self.has_failed = False  # a kernel has

    def fork(self) -> Self:
        other = super().fork()
        other.cases, other.saved, other.loaded = dict(self.cases), dict(self.saved), dict(self.loaded)
        return other

    def unknown(self, low: int = 0, high: int = WORD) -> Word:
        self._taken += 1
        if (key := (self._taken, low, high)) not in self._unknowns:
            self._unknowns[key] = super().unknown(low, high)
        return self._unknowns[key]

    def draw_from(self, unknowns: dict[tuple[int, int, int], Word]) -> None:
        """Paths that take one step side by side get the same unknowns, so that they can be joined."""
        self._unknowns, self._taken = unknowns, 0

    def pointer_to(self, space: Space) -> Word:
        pointer = self.unknown()
        self.spaces[pointer.parts[0][0]] = space
        return pointer

    def hold(self, space: Space) -> None:
        self.cases.update((holder, holder.first) for holder in space.holders)

    # Where an access lies

    def pieces(self, address: Word, size: Word) -> list[Piece]:
        """Raises `Fault` unless all of it lies in memory that the entry was given."""
        space, offset = self._space_of(address)
        areas = (
            [a for frame in self.frames for a in frame.space.areas] if space is self.stack else space.areas
        )
        floor = self._floor if space is self.stack else 0
        if space.size and not offset.parts and not size.parts:
            start, end = offset.constant, offset.constant + size.constant
            if start < floor or end > space.size:
                raise Fault(f"it reaches beyond {'its part of ' * (space is self.stack)}{space.name}")
            return list(self._cut(space, areas, start, end))
        areas = sorted(areas, key=lambda area: not area.start <= offset.constant < area.end)
        for area in areas:
            inner = self.add(offset, -area.start & WORD)
            if area.start >= floor and self.shows(*self.lies_within(inner, size, area.size)):
                return [Piece(space, area, inner, size)]
        if space is self.constants and not any(area.start <= offset.constant < area.end for area in areas):
            raise Fault("nothing is known of the address")
        raise Fault(f"it may reach beyond {f'`{areas[0].name}`' if areas else space.name}")

    def _space_of(self, address: Word) -> tuple[Space, Word]:
        for atom, factor in address.parts:
            if factor == 1 and atom in self.spaces:
                return self.spaces[atom], self._word(
                    address.constant, tuple(p for p in address.parts if p[0] is not atom)
                )
        return self.constants, address

    def _cut(self, space: Space, areas: list[Area], start: int, end: int) -> Iterator[Piece]:
        for area in sorted((a for a in areas if a.start < end and start < a.end), key=lambda a: a.start):
            if start < area.start:
                yield Piece(space, None, self.constant(start), self.constant(area.start - start))
                start = area.start
            stop = min(end, area.end)
            yield Piece(space, area, self.constant(start - area.start), self.constant(stop - start))
            start = stop
        if start < end:
            yield Piece(space, None, self.constant(start), self.constant(end - start))

    def is_whole(self, piece: Piece, unit: int) -> bool:
        return self.shows(*(self.is_zero(self.remainder(each, unit)) for each in (piece.offset, piece.size)))

    # Plain bytes

    def plain(self, address: Word, size: Word) -> list[Piece]:
        """For a read."""
        space, offset = self._space_of(address)
        word = offset.low & ~3
        if (
            space is self.stack
            and offset.parts
            and word in self.saved
            and offset.high + size.high <= word + 4
        ):
            return [Piece(space, None, self.constant(word), self.constant(4))]  # some bytes of an argument
        pieces = self.pieces(address, size)
        for piece in pieces:
            if piece.area and piece.area.kind is Kind.SHARES:
                raise Fault(f"it takes shares of `{piece.area.name}` for plain bytes")
        return pieces

    def load(self, address: Word, size: int, alignment: int) -> Word:
        space, offset = self._space_of(address)
        if size == 4 and not offset.parts and offset.constant in space.words:
            return space.words[offset.constant]
        piece, *more = self.plain(address, self.constant(size))
        unknown = self.unknown(0, (1 << 8 * size) - 1)
        if more:
            return unknown
        if piece.area is None:
            is_saved = (
                space is self.stack and not offset.parts and offset.constant in self.saved and size == 4
            )
            return self.saved[offset.constant] if is_saved else unknown
        if piece.area.kind is Kind.WORD:
            return self._word_of(piece.area) if size == 4 else unknown
        return self.loaded.setdefault(piece, unknown)

    def _word_of(self, area: Area) -> Word:
        assert area.holder
        cases = self.cases[area.holder]
        values = sorted({case.words[area.index] for case in cases}, key=str)
        if len(values) > 1:
            paths = [self.fork() for _ in values]
            for path, value in zip(paths, values, strict=True):
                path.cases[area.holder] = frozenset(case for case in cases if case.words[area.index] == value)
            raise Split([*paths])
        (value,) = values
        return self.unknown(int(value == NONZERO)) if value in (None, NONZERO) else self.constant(value or 0)

    def store(self, address: Word, size: int, alignment: int, value: Word) -> None:
        for piece in self.pieces(address, self.constant(size)):
            if piece.area and piece.area.kind is Kind.SHARES and not value.high:
                if piece.size.high != 4:
                    raise Fault(f"it blanks shares of `{piece.area.name}` by less than a word")
                self._blank_shares(piece)
            else:
                self.overwrite(piece, value if piece.size.high == 4 else None)

    def overwrite(self, piece: Piece, value: Word | None = None) -> None:
        """With plain bytes. A value is that of one whole word."""
        space, area = piece.space, piece.area
        _require_writable(piece)
        if area is None:
            if space is self.stack:
                start, end = piece.offset.constant, piece.offset.constant + piece.size.constant
                self.saved = {at: word for at, word in self.saved.items() if not start - 4 < at < end}
                if value:
                    self.saved[start] = value
        elif area.kind is Kind.SHARES:
            raise Fault(f"it may store something other than zero into the shares of `{area.name}`")
        elif area.holder:
            number = None if not value else value.low if not value.parts else NONZERO if value.low else None
            self.change(area.holder, lambda case: case.with_word(area.index, number))
        else:
            self.forget(lambda other: other.area is area or (space.is_parameter and other.space.is_parameter))

    def forget(self, is_changed: Callable[[Piece], bool]) -> None:
        self.loaded = {piece: word for piece, word in self.loaded.items() if not is_changed(piece)}

    # Shares

    def contents(self, area: Area) -> list[Known]:
        assert area.holder
        return sorted({case.halves[area.index] for case in self.cases[area.holder]}, key=str)

    def change(self, holder: Holder, how: Callable[[Case], Case]) -> None:
        self.cases[holder] = frozenset(map(how, self.cases[holder]))

    def turn(self, area: Area, how: Callable[[Known], Known]) -> None:
        assert area.holder
        self.change(area.holder, lambda case: case.with_half(area.index, how(case.halves[area.index])))

    def blank(self, address: Word, size: Word) -> None:
        """By words, one after another."""
        if not self.shows(self.is_zero(self.remainder(size, 4))):
            raise Fault("what it blanks may be no whole words")
        for piece in self.pieces(address, size):
            if piece.area and piece.area.kind is Kind.SHARES:
                if not self.shows(self.is_zero(self.remainder(self._space_of(address)[1], 4))):
                    raise Fault(f"it blanks shares of `{piece.area.name}` from an unaligned address")
                self._blank_shares(piece)
            else:
                self.overwrite(piece, self.constant(0) if piece.size is self.constant(4) else None)

    def _blank_shares(self, piece: Piece) -> None:
        area = piece.area
        assert area
        _require_writable(piece)
        if not self.is_whole(piece, 4):
            raise Fault(f"it blanks shares of `{area.name}` at an unaligned address")
        if self.ragged and (joined := self._joined(self.ragged, piece)):
            piece, self.ragged = joined, None
        self.settle()
        if not self.is_whole(piece, area.unit):
            self.ragged = piece
            return
        longer = [joined for each in self.blanked if (joined := self._joined(each, piece))]
        self.blanked = self.blanked.union([piece], longer)
        if any(each.size is area.size for each in (piece, *longer)):
            self.turn(area, lambda known: Content.BLANK)
            self.unblank(area)
        else:
            self.turn(
                area, lambda known: known if is_public(known) or not is_sharing(known) else Content.SPENT
            )

    def _joined(self, first: Piece, second: Piece) -> Piece | None:
        if first.area is second.area and self.add(first.offset, first.size) is second.offset:
            return first._replace(size=self.add(first.size, second.size))
        return None

    def unblank(self, area: Area) -> None:
        self.blanked = frozenset(each for each in self.blanked if each.area is not area)

    def settle(self) -> None:
        """A sharing that is left half blank is none any more."""
        if self.ragged and self.ragged.area:
            self.turn(self.ragged.area, lambda known: known if is_public(known) else Content.STALE)
            self.ragged = None

    # The stack

    def step(self, i: Instruction) -> list[Self]:
        self._floor = self.sp + min(0, i.memory.advance or 0) * (i.memory.base == SP and not i.targets)
        before = self.registers[SP]
        paths = super().step(i)
        for path in paths:
            if path.registers[SP] is not before:
                path._move_stack()
            path._floor = path.sp
        return paths

    def _move_stack(self) -> None:
        space, offset = self._space_of(self.registers[SP])
        if space is not self.stack or offset.parts or offset.constant > TOP or offset.constant % 4:
            raise Fault("the stack pointer is not known, or leaves the entry's part of the stack")
        has_risen, self.sp = offset.constant > self.sp, offset.constant
        if has_risen:
            self.saved = {at: word for at, word in self.saved.items() if at >= self.sp}
            for frame in (frame for frame in self.frames if frame.start < self.sp):
                self._give_up(frame)
            self.frames = tuple(frame for frame in self.frames if frame.top > self.sp)

    def _give_up(self, frame: Frame) -> None:
        """All of it, as soon as any of it is below the stack pointer."""
        self.settle()
        for area in frame.space.areas:
            if area.kind is Kind.SHARES:
                self.unblank(area)
                for known in self.contents(area):
                    if not is_public(known):
                        raise Fault(f"`{area.name}` is left on the stack while it {described(known)}")
        self.forget(lambda piece: piece.space is self.stack and piece.area in frame.space.areas)
        self.hold(frame.space)
        if frame.top <= self.sp:
            for holder in frame.space.holders:
                del self.cases[holder]

    # Joins

    def absorb(self, other: Self) -> None:
        """Becomes a state that covers both. They must agree in the stack, the calls and the gate."""
        pairs = zip(self.registers, other.registers, strict=True)
        self.registers = [mine if mine is theirs else self.unknown() for mine, theirs in pairs]
        if (self.n, self.z, self.c, self.v, self.ge) != (other.n, other.z, other.c, other.v, other.ge):
            self.spoil_flags()
        self.facts &= other.facts
        self.blanked &= other.blanked
        self.saved = {at: word for at, word in self.saved.items() if other.saved.get(at) is word}
        self.loaded = {piece: word for piece, word in self.loaded.items() if other.loaded.get(piece) is word}
        self.cases = {holder: cases | other.cases[holder] for holder, cases in self.cases.items()}

    @property
    def setting(self) -> tuple[object, ...]:
        """What two paths must have in common to be joined."""
        moment = self.pc, self.it_state, self.calls, self.sp, self.frames
        return *moment, self.source, self.has_failed, self.ragged


def _require_writable(piece: Piece) -> None:
    if not piece.space.is_writable:
        raise Fault(f"it writes to {piece.space.name}, which it may only read")
