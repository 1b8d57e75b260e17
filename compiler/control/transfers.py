"""The steps that put values in memory and move them there, plain or in shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from maskc.compiler.control import accesses, words
from maskc.compiler.control.library import CountedLoop, Library
from maskc.compiler.control.operands import (
    NARROW,
    Held,
    Known,
    Number,
    Operand,
    described,
    shape_of,
    type_held,
    units,
)
from maskc.compiler.control.words import ALL_ONES, binary
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import Type, elements_of, integer_of
from maskc.core.control import (
    Call,
    Cell,
    Count,
    Helper,
    Home,
    Load,
    Move,
    Operator,
    Region,
    Require,
    Routine,
    Set,
    Status,
    Step,
    Store,
    While,
    Word,
    Zero,
)
from maskc.core.interface import Purpose, Shape
from maskc.core.support.errors import Location, SourceError

Settled = Known | Number | Held


class Transfers:
    def __init__(self, library: Library, routine: Routine) -> None:
        self.library, self.routine = library, routine
        self._steps = routine.body

    def emit(self, step: Step) -> None:
        self._steps.append(step)
        self.library.written_at.update(dict.fromkeys(accesses.written(step), self.library.tick()))

    @contextmanager
    def into(self, steps: list[Step]) -> Iterator[None]:
        outer, self._steps = self._steps, steps
        yield
        self._steps = outer

    @contextmanager
    def counting(self, start: Word, stop: Word, name: str) -> Iterator[Word]:
        """A loop, and its index."""
        stop, counter = self.steady(stop), self.new_word(name)
        self.emit(Set(counter, start))
        self.library.steady.add(counter.store)
        loop = While(binary(Operator.INT_BELOW, Load(counter), stop), [])
        self.library.loops[loop] = CountedLoop(counter.store, start, stop)
        with self.into(loop.body):
            yield Load(counter)
        loop.body.append(Set(counter, binary(Operator.ADD, Load(counter), 1)))
        self.emit(loop)

    # Words

    def require(self, condition: Word) -> None:
        if not (isinstance(condition, int) and condition):
            self.emit(Require(condition, Status.RANGE))

    def require_natural(self, number: Number) -> None:
        if not number.is_natural:
            self.require(binary(Operator.INT_NOT_ABOVE, 0, number.word))

    def require_equal(self, one: Word, other: Word) -> None:
        if self.difference(one, other) != 0:
            self.require(binary(Operator.EQUAL, one, other))

    def difference(self, stop: Word, start: Word) -> Word:
        known = words.difference(*(words.expanded(each, self.library.definitions) for each in (stop, start)))
        return known if isinstance(known, int) else words.difference(stop, start)

    def steady(self, word: Word) -> Word:
        """Its value as it is now, and cheap to read again."""
        library = self.library
        is_steady = all(each in library.steady for each in words.read_by(word))
        if isinstance(word, int | Count) or (is_steady and isinstance(word, Load)):
            return word
        kept = self.new_word("kept")
        self.emit(Set(kept, word))
        library.steady.add(kept.store)
        if is_steady:
            library.definitions[kept.store] = words.expanded(word, library.definitions)
        return Load(kept)

    def number(self, operand: Settled, at: Location, what: str = "this") -> Number:
        """Of a public scalar of up to 32 bits."""
        if isinstance(operand, Number):
            return operand
        type = type_held(operand)
        if (
            type.dimensions
            or type.scalar not in (*NARROW, None)
            or (isinstance(operand, Held) and operand.is_sequence)
        ):
            raise SourceError(at, f"{what} must be an integer, not {described(operand)}")
        if isinstance(operand, Held):
            if operand.is_secret:
                raise SourceError(
                    at,
                    f"{what} must be public, but this depends on a secret; use `select`, or else `reveal` it",
                )
            return Number(Load(operand.region), type.scalar, operand.is_bit, operand.is_bit)
        value = int(operand.value) if isinstance(operand.value, bool) else integer_of(operand.value, what, at)
        assert isinstance(value, int)
        if type.scalar is None and not words.fits_int(value):
            raise SourceError(at, f"an `int` has 32 bits at run time, and {value:#x} does not fit; use a u64")
        return Number(value & ALL_ONES, type.scalar, value >= 0, isinstance(operand.value, bool))

    # Memory

    def new_word(self, name: str) -> Region:
        return self.new(Type(None), False, name).region

    def new(self, type: Type, secret: bool, name: str) -> Held:
        if secret:
            self.routine.frame.append(cell := Cell(name, Home.FRAME, shape_of(type)))
            return Held(type, cell)
        self.routine.frame.append(store := Store(name, Home.FRAME, shape_of(type).size))
        return Held(type, words.whole(store))

    def new_rows(self, type: Type, name: str) -> Held:
        """With a row for each scalar, so that any index can be a run-time one."""
        row = Shape(shape_of(type).scalar)
        self.routine.frame.append(store := Store(name, Home.FRAME, type.count, row))
        return Held(type, words.whole(store))

    def as_plain(self, operand: Settled, at: Location) -> Held:
        """A public value in memory."""
        if isinstance(operand, Held):
            return operand
        type = type_held(operand)
        if isinstance(operand, Known):
            data = self._bytes(operand, at)
            if data not in self.library.constants:
                name = f"constant{len(self.library.constants)}"
                self.library.constants[data] = Store(name, Home.CONSTANT, len(data), data=data)
            return Held(type, words.whole(self.library.constants[data]))
        if isinstance(operand.word, Load) and operand.word.region.count == shape_of(type).size:
            return Held(type, operand.word.region)
        held = self.new(type, False, "word")
        self.write(held, operand, at)
        return held

    def _bytes(self, known: Known, at: Location) -> bytes:
        size = shape_of(type_held(known)).scalar.size
        numbers = (
            each.constant if isinstance(each, Node) else self.number(Known(each), at).word
            for each in elements_of(known.value)
        )
        return b"".join(each.to_bytes(size, "little") for each in numbers if isinstance(each, int))

    def as_sharing(self, held: Held, at: Location) -> Held:
        """Where any kernel may read it: in a cell, or where a parameter of a fixed shape came."""
        if isinstance(held.place, Cell) or self._is_parameter(held):
            return held
        cell = self.new(held.type, True, held.region.store.name)
        self.write(cell, held, at)
        return cell

    def _is_parameter(self, held: Held) -> bool:
        store = held.region.store
        return store.home is Home.INPUT and store.count == 1 and store.row == shape_of(held.type)

    def recombined(self, held: Held, at: Location) -> Held:
        source, plain = self.as_sharing(held, at), self.new(held.type, False, "revealed")
        if held.type.count:
            helper = Helper(Purpose.RECOMBINE, shape_of(held.type))
            self.emit(Call(helper, (plain.place,), (source.place,), at))
        return replace(plain, is_bit=held.is_bit)

    def write(self, to: Held, value: Settled, at: Location) -> None:
        """Both have one type and one length. Only `unmask` takes a secret to plain bytes."""
        if to.place == getattr(value, "place", None) or (not to.is_sequence and not to.type.count):
            self.check(to)
            self.check(value)
        elif not to.is_secret:
            self._write_plain(to.region, value, at)
        elif to.is_sequence:
            self._write_each(to, value, at)
        else:
            self._write_shares(to, value, at)

    def _write_plain(self, to: Region, value: Settled, at: Location) -> None:
        type = type_held(value)
        if isinstance(value, Held):
            assert not value.is_secret
            self.emit(Move(to, replace(value.region, count=to.count)))
        elif not type.dimensions and type.scalar in (*NARROW, None):
            self.emit(Set(to, self.number(value, at).word))
        elif isinstance(value, Known) and not any(self._bytes(value, at)):
            self.emit(Zero(to))
        else:
            self.emit(Move(to, self.as_plain(value, at).region))

    def _write_shares(self, to: Held, value: Settled, at: Location) -> None:
        shape = shape_of(to.type)
        is_one = to.row in (None, shape)
        if isinstance(value, Known) and isinstance(to.place, Cell) and not any(self._bytes(value, at)):
            self.emit(Zero(to.place))
        elif not isinstance(value, Held) or not value.is_secret:
            if is_one:
                self.emit(
                    Call(Helper(Purpose.SHARE, shape), (to.place,), (self.as_plain(value, at).place,), at)
                )
            else:
                self._through_a_cell(to, value, at)
        elif words.home_of(to.place) is words.home_of(value.place):
            self._through_a_cell(to, value, at)
        elif value.row in (None, shape):
            helper = Helper(Purpose.COPY, shape, None if is_one else to.row, scatters=not is_one)
            self.emit(Call(helper, (to.place,), (value.place,), at))
        elif is_one:
            self.emit(Call(Helper(Purpose.COPY, shape, value.row), (to.place,), (value.place,), at))
        else:
            self._through_a_cell(to, value, at)

    def _through_a_cell(self, to: Held, value: Settled, at: Location) -> None:
        cell = self.new(to.type, True, "passing")
        self.write(cell, value, at)
        self.write(to, cell, at)

    def _write_each(self, to: Held, value: Settled, at: Location) -> None:
        """A known `value` is that of every element."""
        to, value = self.checked(to), self.checked(value) if isinstance(value, Held) else value
        length = self.steady(to.length)
        with self.counting(0, length, "element") as index:
            if isinstance(value, Held) and value.region.store is to.region.store:
                index = self.steady(_away_from_overlap(index, length, to.region.start, value.region.start))
            self.write(
                element_at(to, index), element_at(value, index) if isinstance(value, Held) else value, at
            )

    def unmask(self, to: Held, value: Held, at: Location) -> None:
        """Of one length."""
        if not value.is_sequence:
            self.write(to, self.recombined(value, at), at)
            return
        to, value = self.checked(to), self.checked(value)
        with self.counting(0, to.length, "element") as index:
            self.unmask(element_at(to, index), element_at(value, index), at)

    def checked(self, held: Held) -> Held:
        """Where it lies now, whatever changes later. It is in range even if nothing comes to use it."""
        if isinstance(held.place, Cell) or self.is_whole(held.place):
            return held
        store, old = held.place.store, held.place
        if old in self.library.in_range:
            return held
        region = Region(store, self.steady(old.start), self.steady(old.count))
        self.require(words.is_in_range(region))
        if region != old:  # else the same words may turn up where this check does not run
            self.library.in_range.add(region)
        return replace(held, place=region)

    def check(self, operand: Operand) -> None:
        """Fails here if its use would."""
        if isinstance(operand, Held):
            self.checked(operand)
        elif isinstance(operand, Number) and words.can_fail(operand.word):
            self.steady(operand.word)

    def is_whole(self, region: Region) -> bool:
        origin = self.library.origins.get(region.store)
        return region.start == 0 and region.count in (
            words.whole(region.store).count,
            origin and origin.extent,
        )


def element_at(array: Held, index: Word) -> Held:
    """Whoever calls this has seen to it that the index is in range, or that the array is a whole store."""
    element, region = array.element, array.region
    size = units(element, array.row)
    return Held(element, Region(region.store, words.add(region.start, words.scaled(index, size)), size))


def _away_from_overlap(index: Word, length: Word, to: Word, source: Word) -> Word:
    """Counts down if the elements move up."""
    mirrored = binary(Operator.SUBTRACT, binary(Operator.SUBTRACT, length, 1), index)
    step = binary(
        Operator.MULTIPLY, binary(Operator.BELOW, source, to), binary(Operator.SUBTRACT, mirrored, index)
    )
    return binary(Operator.ADD, index, step)
