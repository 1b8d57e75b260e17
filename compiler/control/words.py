"""Makes the words and regions of a control program, folding what is constant, and takes them apart."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from maskc.core.control import LARGEST_INT, Binary, Cell, Count, Load, Operator, Region, Store, Word

ALL_ONES = (1 << 32) - 1


def signed(word: int) -> int:
    return word - (word >> 31 << 32)


def fits_int(number: int) -> bool:
    return -LARGEST_INT - 1 <= number <= LARGEST_INT


_FOLDS: dict[Operator, Callable[[int, int], int | None]] = {  # None where it would fail
    Operator.ADD: lambda a, b: a + b,
    Operator.SUBTRACT: lambda a, b: a - b,
    Operator.MULTIPLY: lambda a, b: a * b,
    Operator.AND: lambda a, b: a & b,
    Operator.OR: lambda a, b: a | b,
    Operator.XOR: lambda a, b: a ^ b,
    Operator.SHIFT_LEFT: lambda a, b: a << min(b, 32),
    Operator.SHIFT_RIGHT: lambda a, b: a >> b,
    Operator.ROTATE_RIGHT: lambda a, b: (a << 32 | a) >> b % 32,
    Operator.DIVIDE: lambda a, b: a // b if b else None,
    Operator.INT_ADD: lambda a, b: _checked(signed(a) + signed(b)),
    Operator.INT_SUBTRACT: lambda a, b: _checked(signed(a) - signed(b)),
    Operator.INT_MULTIPLY: lambda a, b: _checked(signed(a) * signed(b)),
    Operator.INT_SHIFT_RIGHT: lambda a, b: signed(a) >> b,
    Operator.EQUAL: lambda a, b: a == b,
    Operator.UNEQUAL: lambda a, b: a != b,
    Operator.BELOW: lambda a, b: a < b,
    Operator.NOT_ABOVE: lambda a, b: a <= b,
    Operator.INT_BELOW: lambda a, b: signed(a) < signed(b),
    Operator.INT_NOT_ABOVE: lambda a, b: signed(a) <= signed(b),
    Operator.AND_THEN: lambda a, b: bool(a and b),
    Operator.OR_ELSE: lambda a, b: bool(a or b),
}
_SUMS = (Operator.ADD, Operator.INT_ADD)
_DIFFERENCES = (Operator.SUBTRACT, Operator.INT_SUBTRACT)
_PRODUCTS = (Operator.MULTIPLY, Operator.INT_MULTIPLY)
_SHIFTS = (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT, Operator.INT_SHIFT_RIGHT, Operator.ROTATE_RIGHT)
_NEUTRAL = (
    dict.fromkeys((*_SUMS, *_DIFFERENCES, *_SHIFTS, Operator.OR, Operator.XOR), 0)
    | dict.fromkeys((*_PRODUCTS, Operator.DIVIDE), 1)
    | {Operator.AND: ALL_ONES}
)
_COMMUTING = (*_SUMS, *_PRODUCTS, Operator.AND, Operator.OR, Operator.XOR, Operator.EQUAL, Operator.UNEQUAL)
_OPPOSITES = {  # with the operands exchanged
    Operator.EQUAL: Operator.UNEQUAL,
    Operator.UNEQUAL: Operator.EQUAL,
    Operator.BELOW: Operator.NOT_ABOVE,
    Operator.NOT_ABOVE: Operator.BELOW,
    Operator.INT_BELOW: Operator.INT_NOT_ABOVE,
    Operator.INT_NOT_ABOVE: Operator.INT_BELOW,
}
_CHECKED = (Operator.INT_ADD, Operator.INT_SUBTRACT, Operator.INT_MULTIPLY, Operator.DIVIDE)
_JUNCTIONS = (Operator.AND_THEN, Operator.OR_ELSE)


def _checked(number: int) -> int | None:
    return number if fits_int(number) else None


def binary(operator: Operator, left: Word, right: Word) -> Word:
    if isinstance(left, int):
        if isinstance(right, int) and (folded := _FOLDS[operator](left, right)) is not None:
            return int(folded) & ALL_ONES
        if operator in _JUNCTIONS:
            return truth(right) if bool(left) == (operator is Operator.AND_THEN) else int(bool(left))
        if operator in _COMMUTING:
            left, right = right, left
    if left == 0 and operator is Operator.NOT_ABOVE and not can_fail(right):
        return 1
    if (operator, right) in ((Operator.UNEQUAL, 0), (Operator.EQUAL, 1)) and _is_condition(left):
        return left
    if isinstance(right, int) and _NEUTRAL.get(operator) == right:
        return left
    if operator is Operator.DIVIDE and isinstance(right, int) and right.bit_count() == 1:
        return Binary(Operator.SHIFT_RIGHT, left, right.bit_length() - 1)
    return Binary(operator, left, right)


def add(left: Word, right: Word) -> Word:
    return binary(Operator.INT_ADD, left, right)


def scaled(word: Word, factor: int) -> Word:
    return binary(Operator.INT_MULTIPLY, word, factor)


def divided(word: Word, factor: int) -> Word:
    """Of a count that is a multiple of `factor`."""
    if isinstance(word, Binary) and (word.operator, word.right) == (Operator.INT_MULTIPLY, factor):
        return word.left
    return binary(Operator.DIVIDE, word, factor)


def _is_condition(word: Word) -> bool:
    return isinstance(word, Binary) and (word.operator in _OPPOSITES or word.operator in _JUNCTIONS)


def truth(word: Word) -> Word:
    """1 if it is not 0."""
    return binary(Operator.UNEQUAL, word, 0)


def negation(word: Word) -> Word:
    if isinstance(word, Binary) and word.operator in _OPPOSITES:
        return binary(_OPPOSITES[word.operator], word.right, word.left)
    return binary(Operator.EQUAL, word, 0)


def difference(stop: Word, start: Word) -> Word:
    """Without the terms that the two have in common, so `at..at + 16` has a constant length."""
    terms = _terms(stop)
    terms.subtract(_terms(start))
    constant = terms.pop(1, 0)
    left = [(atom, factor) for atom, factor in terms.items() if factor]
    if not left and fits_int(constant):
        return constant & ALL_ONES
    if [factor for _, factor in left] == [1] and not constant:
        return left[0][0]
    return binary(Operator.INT_SUBTRACT, stop, start)


def _terms(word: Word) -> Counter[Word]:
    """As a sum of multiples; its constant is the multiple of 1."""
    if isinstance(word, int):
        return Counter({1: signed(word)})
    if isinstance(word, Binary):
        operator, right = word.operator, word.right
        if operator in _SUMS or operator in _DIFFERENCES:
            terms = _terms(word.left)
            (terms.update if operator in _SUMS else terms.subtract)(_terms(right))
            return terms
        if operator in _PRODUCTS and isinstance(right, int):
            return Counter({atom: factor * signed(right) for atom, factor in _terms(word.left).items()})
    return Counter({word: 1})


def expanded(word: Word, definitions: Mapping[Store, Word]) -> Word:
    """With what each of these stores is set to in the place of a load of it."""
    if isinstance(word, Load) and word.region.store in definitions and word.region.count == 4:
        return definitions[word.region.store]
    if isinstance(word, Binary):
        return binary(word.operator, expanded(word.left, definitions), expanded(word.right, definitions))
    return word


def whole(store: Store) -> Region:
    return Region(store, 0, Count(store) if store.count is None else store.count)


def part(region: Region, offset: int, count: int) -> Region:
    return Region(region.store, add(region.start, offset), count)


def can_fail(thing: Word | Region | Cell) -> bool:
    match thing:
        case Region(store, int(start), int(count)):
            return store.count is None or start + count > store.count
        case Load(region):
            return can_fail(region)
        case Binary(operator, left, right):
            return operator in _CHECKED or can_fail(left) or can_fail(right)
    return isinstance(thing, Region)


def is_within(start: Word, count: Word, extent: Word) -> Word:
    starts = binary(Operator.NOT_ABOVE, start, extent)
    if isinstance(count, int) and isinstance(extent, int) and count <= extent:
        return binary(Operator.NOT_ABOVE, start, extent - count)
    return binary(
        Operator.AND_THEN, starts, binary(Operator.NOT_ABOVE, count, binary(Operator.SUBTRACT, extent, start))
    )


def is_in_range(region: Region) -> Word:
    return is_within(region.start, region.count, whole(region.store).count)


def home_of(place: Region | Cell) -> Store | Cell:
    return place.store if isinstance(place, Region) else place


def read_by(thing: Word | Region | Cell) -> Iterator[Store | Cell]:
    """All whose content it depends on."""
    match thing:
        case Cell():
            yield thing
        case Region():
            yield thing.store
            yield from read_to_address(thing)
        case Load():
            yield from read_by(thing.region)
        case Binary():
            yield from read_by(thing.left)
            yield from read_by(thing.right)


def read_to_address(place: Region | Cell) -> Iterator[Store | Cell]:
    if isinstance(place, Region):
        yield from read_by(place.start)
        yield from read_by(place.count)
