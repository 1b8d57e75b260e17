"""The operators on public scalars, as the control program computes them."""

from maskc.compiler.control import words
from maskc.compiler.control.builder import Builder
from maskc.compiler.control.operands import (
    INT,
    NARROW,
    Held,
    Known,
    Number,
    Operand,
    condition,
    described,
    is_bit,
    type_held,
)
from maskc.compiler.control.transfers import Settled
from maskc.compiler.control.words import ALL_ONES, binary
from maskc.compiler.frontend.comparing import COMPARISONS
from maskc.compiler.frontend.values import Formula, Type, integer_of
from maskc.core.algebra.scalars import U32, U64, Scalar
from maskc.core.control import Load, Operator, Set, Word
from maskc.core.support.errors import Location, SourceError

BITWISE = {"&": Operator.AND, "|": Operator.OR, "^": Operator.XOR}
_WRAPPING = {"+": Operator.ADD, "-": Operator.SUBTRACT, "*": Operator.MULTIPLY}
_CHECKED = {"+": Operator.INT_ADD, "-": Operator.INT_SUBTRACT, "*": Operator.INT_MULTIPLY}
_BY_AMOUNT = ("<<", ">>", "rotl", "rotr")

_Halves = tuple[Word, Word]  # of 64 bits, the low one first


def is_scalar_word(operand: Operand) -> bool:
    type = type_held(operand)
    is_array = type.dimensions or (isinstance(operand, Held) and operand.is_sequence)
    return not is_array and type.scalar in (*NARROW, U64, None)


class Arithmetic:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def apply(self, operator: str, left: Settled, right: Settled | None, at: Location) -> Settled | None:
        """None if only a kernel can do it."""
        operands = [left] if right is None else [left, right]
        is_loose = any(map(is_bit, operands)) and operator not in COMPARISONS
        if not is_loose or not all(
            is_bit(e) or (isinstance(e, Known) and type_held(e) == INT) for e in operands
        ):
            return self._apply(operator, left, right, at)
        # Among literals a condition is a u32. Under a bitwise operator it may still take another type.
        if is_bit(left):
            left = Number(self._builder.number(left, at).word, U32)
        elif right is not None and operator not in _BY_AMOUNT:
            right = Number(self._builder.number(right, at).word, U32)
        result = self._apply(operator, left, right, at)
        return condition(result.word) if operator in BITWISE and isinstance(result, Number) else result

    def _apply(self, operator: str, left: Settled, right: Settled | None, at: Location) -> Settled | None:
        if right is None:
            if operator == "-":
                return self._apply("-", Known(0), left, at)
            scalar = type_held(left).scalar
            return (
                self._apply("^", left, Known(scalar.mask if scalar else -1), at) if operator == "~" else None
            )
        if operator in COMPARISONS:
            return condition(self._compare(operator, left, right, at))
        scalar = type_held(left).scalar
        if operator in _BY_AMOUNT:
            return self._shift(operator, left, right, at)
        if operator == "**":
            return None
        if scalar := scalar or type_held(right).scalar:
            if type_held(right).scalar not in (scalar, None):
                types = f"{described(left)} and {described(right)}"
                raise SourceError(at, f"`{operator}` needs operands of one type, not {types}")
            left, right = (self.converted(each, scalar, at) for each in (left, right))
        if scalar == U64:
            return self._on_halves(operator, self._halves(left, at), self._halves(right, at), at)
        a, b = (self._builder.number(each, at) for each in (left, right))
        if operator in "/%" and b.word == 0:
            raise SourceError(at, "division by zero")
        return (
            self._on_words(operator, a.word, b.word, scalar) if scalar else self._on_integers(operator, a, b)
        )

    def integer(self, operand: Settled, what: str, at: Location) -> Number:
        """As an `int`."""
        builder = self._builder
        if type_held(operand) == Type(U64) and not (isinstance(operand, Held) and operand.is_secret):
            low, high = self._halves(operand, at)
            builder.require(binary(Operator.EQUAL, high, 0))
            operand = Number(low, U32)
        number = builder.number(operand, at, what)
        if number.scalar == U32:
            builder.require(binary(Operator.INT_NOT_ABOVE, 0, number.word))
        return Number(number.word, None, number.is_natural or number.scalar is not None)

    def converted(self, operand: Settled, scalar: Scalar, at: Location) -> Settled:
        """To a word."""
        builder, old = self._builder, type_held(operand).scalar
        if old == scalar:
            return operand
        if isinstance(operand, Known):
            return Known(builder.library.evaluator.coerced(operand.value, Type(scalar), at))
        number = Number(self._halves(operand, at)[0], U32) if old == U64 else builder.number(operand, at)
        if old is None:
            builder.require_natural(number)
        if scalar == U64:
            return self._wide((number.word, 0))
        is_narrower = (number.scalar or U32).bits > scalar.bits
        return Number(_cut(number.word, scalar) if is_narrower else number.word, scalar)

    def _on_words(self, operator: str, a: Word, b: Word, scalar: Scalar) -> Number:
        if operator in BITWISE:
            return Number(binary(BITWISE[operator], a, b), scalar)
        if operator in _WRAPPING:
            return Number(_cut(binary(_WRAPPING[operator], a, b), scalar), scalar)
        return Number(binary(Operator.DIVIDE, a, b) if operator == "/" else _remainder(a, b), scalar)

    def _on_integers(self, operator: str, a: Number, b: Number) -> Number:
        both = a.is_natural and b.is_natural
        if operator in BITWISE:
            is_natural = both or (operator == "&" and (a.is_natural or b.is_natural))
            return Number(binary(BITWISE[operator], a.word, b.word), None, is_natural)
        if operator == "-":
            return Number(words.difference(a.word, b.word), None)
        if operator in _CHECKED:
            return Number(binary(_CHECKED[operator], a.word, b.word), None, both)
        if operator == "%" and (both or _is_power_of_two(b)):
            return Number(_remainder(a.word, b.word), None, is_natural=True)
        if both:
            quotient = binary(Operator.DIVIDE, a.word, b.word)
        elif isinstance(b.word, int) and _is_power_of_two(b):
            quotient = binary(Operator.INT_SHIFT_RIGHT, a.word, b.word.bit_length() - 1)
        else:
            quotient = _floor_quotient(a.word, b)
        if operator == "/":
            return Number(quotient, None, both)
        rest = binary(Operator.SUBTRACT, a.word, binary(Operator.MULTIPLY, quotient, b.word))
        return Number(rest, None, b.is_natural)

    def _shift(self, operator: str, left: Settled, right: Settled, at: Location) -> Settled | None:
        builder, scalar = self._builder, type_held(left).scalar
        if isinstance(right, Known) and scalar:
            known = integer_of(right.value, "a shift or rotation amount", at)
            assert isinstance(known, int)
            if known < 0 and operator in _BY_AMOUNT[:2]:
                raise SourceError(at, f"cannot shift by {known}")
            right = Known(min(known, scalar.bits) if operator in _BY_AMOUNT[:2] else known % scalar.bits)
        if type_held(right).scalar == U64:
            right = self.integer(right, "a shift or rotation amount", at)
        amount = builder.number(right, at, "a shift or rotation amount")
        if operator in _BY_AMOUNT[:2] and amount.scalar is None:
            builder.require_natural(amount)
        if scalar == U64:
            return self._shift_halves(operator, self._halves(left, at), amount.word)
        number = builder.number(left, at)
        if scalar is None:
            return self._shift_integer(operator, number, amount.word, at)
        if operator == ">>":
            return Number(binary(Operator.SHIFT_RIGHT, number.word, amount.word), scalar)
        if operator == "<<":
            return Number(_cut(binary(Operator.SHIFT_LEFT, number.word, amount.word), scalar), scalar)
        turn = amount.word if operator == "rotr" else binary(Operator.SUBTRACT, 0, amount.word)
        repeated = binary(Operator.MULTIPLY, number.word, ALL_ONES // scalar.mask)
        return Number(_cut(binary(Operator.ROTATE_RIGHT, repeated, turn), scalar), scalar)

    def _shift_integer(self, operator: str, number: Number, amount: Word, at: Location) -> Number:
        if operator == ">>":
            return Number(binary(Operator.INT_SHIFT_RIGHT, number.word, amount), None, number.is_natural)
        if operator != "<<":
            raise SourceError(at, f"`{operator}` needs a word; give the number a type, as in `u32(1)`")
        self._builder.require(binary(Operator.BELOW, amount, 31))
        product = binary(Operator.INT_MULTIPLY, number.word, binary(Operator.SHIFT_LEFT, 1, amount))
        return Number(product, None, number.is_natural)

    # Comparisons are of the numbers themselves, whatever their types.

    def _compare(self, operator: str, left: Settled, right: Settled, at: Location) -> Word:
        if operator in ("==", "!=") and (scalar := type_held(left).scalar or type_held(right).scalar):
            left, right = (  # so that `x == ~0` asks for all ones
                self.converted(each, scalar, at)
                if isinstance(each, Known) and isinstance(each.value, Formula)
                else each
                for each in (left, right)
            )
        if operator[0] == ">":
            operator, left, right = operator.replace(">", "<"), right, left
        if U64 in (type_held(left).scalar, type_held(right).scalar) or _is_large(left) or _is_large(right):
            return self._compare_wide(operator, left, right, at)
        a, b = (self._builder.number(each, at) for each in (left, right))
        signs = [each.word for each in (a, b) if each.scalar is None and not each.is_natural]
        if not signs or U32 not in (a.scalar, b.scalar):
            return binary(_RELATIONS[operator][bool(signs)], a.word, b.word)
        is_negative = binary(Operator.INT_BELOW, signs[0], 0)
        return self._unless(
            is_negative, a.scalar is None, operator, binary(_RELATIONS[operator][0], a.word, b.word)
        )

    def _unless(self, is_negative: Word, is_left: bool, operator: str, otherwise: Word) -> Word:
        """A comparison of unsigned words, one of which may stand for a negative number."""
        if COMPARISONS[operator](*((-1, 0) if is_left else (0, -1))):
            return binary(Operator.OR_ELSE, is_negative, otherwise)
        return binary(Operator.AND_THEN, words.negation(is_negative), otherwise)

    def _compare_wide(self, operator: str, left: Settled, right: Settled, at: Location) -> Word:
        for is_left, known, other in ((True, left, right), (False, right, left)):
            if isinstance(known, Known) and _is_large(known):
                number, scalar = integer_of(known.value, "this", at), type_held(other).scalar
                assert isinstance(number, int)
                if not scalar or not 0 <= number <= scalar.mask:  # beyond all that the other can be
                    return int(COMPARISONS[operator](*((number, 0) if is_left else (0, number))))
        (a, a_high), (b, b_high) = self._halves(left, at), self._halves(right, at)
        same = binary(Operator.EQUAL, a_high, b_high)
        lower = binary(
            Operator.AND_THEN, same, binary(_RELATIONS["==" if operator == "!=" else operator][0], a, b)
        )
        if operator in ("==", "!="):
            result = lower if operator == "==" else words.negation(lower)
        else:
            result = binary(Operator.OR_ELSE, binary(Operator.BELOW, a_high, b_high), lower)
        for is_left, each in ((True, left), (False, right)):
            if (
                type_held(each) == INT
                and not _is_large(each)
                and not self._builder.number(each, at).is_natural
            ):
                is_negative = binary(Operator.INT_BELOW, self._builder.number(each, at).word, 0)
                result = self._unless(is_negative, is_left, operator, result)
        return result

    # u64

    def _halves(self, operand: Settled, at: Location) -> _Halves:
        if isinstance(operand, Known):
            number = integer_of(operand.value, "this", at)
            assert isinstance(number, int)
            return number & ALL_ONES, number >> 32 & ALL_ONES
        if isinstance(operand, Held) and operand.type.scalar == U64:
            return Load(words.part(operand.region, 0, 4)), Load(words.part(operand.region, 4, 4))
        return self._builder.number(operand, at).word, 0

    def _wide(self, halves: _Halves) -> Held:
        held = self._builder.new(Type(U64), False, "wide")
        for offset, half in zip((0, 4), halves, strict=True):
            self._builder.emit(Set(words.part(held.region, offset, 4), half))
        return held

    def _on_halves(self, operator: str, a: _Halves, b: _Halves, at: Location) -> Held:
        if operator in BITWISE:
            return self._wide((binary(BITWISE[operator], a[0], b[0]), binary(BITWISE[operator], a[1], b[1])))
        if operator not in "+-":
            raise SourceError(
                at, f"`{operator}` is not defined on u64; it takes public words of up to 32 bits"
            )
        low, high = (binary(_WRAPPING[operator], x, y) for x, y in zip(a, b, strict=True))
        carry = binary(Operator.BELOW, *((low, a[0]) if operator == "+" else (a[0], b[0])))
        return self._wide((low, binary(_WRAPPING[operator], high, carry)))

    def _shift_halves(self, operator: str, halves: _Halves, amount: Word) -> Held | None:
        if operator not in _BY_AMOUNT[:2] or not isinstance(amount, int):
            return None
        way, back = (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT)[:: 1 if operator == "<<" else -1]
        first, second = halves[:: 1 if operator == "<<" else -1]  # bits leave the first for the second
        if amount >= 32:
            moved: _Halves = 0, binary(way, first, amount - 32)
        else:
            crossing = binary(back, first, 32 - amount)
            moved = binary(way, first, amount), binary(Operator.OR, binary(way, second, amount), crossing)
        return self._wide(moved if operator == "<<" else (moved[1], moved[0]))


_RELATIONS = {  # unsigned, and signed
    "==": (Operator.EQUAL, Operator.EQUAL),
    "!=": (Operator.UNEQUAL, Operator.UNEQUAL),
    "<": (Operator.BELOW, Operator.INT_BELOW),
    "<=": (Operator.NOT_ABOVE, Operator.INT_NOT_ABOVE),
}


def _is_large(operand: Settled) -> bool:
    """An integer that no run-time `int` can be."""
    if not isinstance(operand, Known) or type_held(operand) != INT:
        return False
    number = getattr(operand.value, "integer", operand.value)  # of a formula
    return isinstance(number, int) and not words.fits_int(number)


def _cut(word: Word, scalar: Scalar) -> Word:
    return binary(Operator.AND, word, scalar.mask)


def _is_power_of_two(number: Number) -> bool:
    return isinstance(number.word, int) and number.is_natural and number.word.bit_count() == 1


def _remainder(a: Word, b: Word) -> Word:
    if isinstance(b, int) and b.bit_count() == 1:
        return binary(Operator.AND, a, b - 1)
    return binary(Operator.SUBTRACT, a, binary(Operator.MULTIPLY, binary(Operator.DIVIDE, a, b), b))


def _floor_quotient(a: Word, divisor: Number) -> Word:
    """For a positive b and a negative a, that is ~(~a / b)."""
    b = divisor.word
    if not divisor.is_natural:
        flip = binary(Operator.INT_SHIFT_RIGHT, b, 31)
        a, b = (binary(Operator.INT_SUBTRACT, binary(Operator.XOR, each, flip), flip) for each in (a, b))
    sign = binary(Operator.INT_SHIFT_RIGHT, a, 31)
    return binary(Operator.XOR, binary(Operator.DIVIDE, binary(Operator.XOR, a, sign), b), sign)
