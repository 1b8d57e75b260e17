"""The leaf operations. Every stage, from the interpreter to the back ends, speaks of these."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from maskc.core.algebra.scalars import Field, Scalar


class Kind(Enum):
    CONSTANT = "constant"  # `amount` is the value
    XOR = "xor"  # also addition in a field
    AND = "and"
    OR = "or"
    NOT = "not"
    ADD = "add"  # modulo 2^bits
    SUB = "sub"
    SHL = "shl"  # by `amount`, as are the next two
    SHR = "shr"
    ROTL = "rotl"
    BITREV = "bitrev"
    CONVERT = "convert"  # to another type: zero bits are added at the top, or top bits dropped
    MUL = "mul"  # in a field
    POW = "pow"  # in a field; `amount` is the exponent
    LINEAR = "linear"  # a GF(2)-linear map; `table[i]` is the image of bit i
    LOOKUP = "lookup"  # `table[operand]`

    @property
    def arity(self) -> int:
        return 2 if self in _BINARY else 0 if self is Kind.CONSTANT else 1

    @property
    def changes_type(self) -> bool:
        """Whether its operand may be of another type than its result."""
        return self in (Kind.CONVERT, Kind.LINEAR, Kind.LOOKUP)


_BINARY = (Kind.XOR, Kind.AND, Kind.OR, Kind.ADD, Kind.SUB, Kind.MUL)


@dataclass(frozen=True)
class Operation:
    """A function of up to two scalars, with a result of `type`."""

    kind: Kind
    type: Scalar
    amount: int = 0
    table: tuple[int, ...] = ()

    def evaluate(self, a: int = 0, b: int = 0) -> int:
        bits, mask = self.type.bits, self.type.mask
        match self.kind:
            case Kind.CONSTANT:
                return self.amount
            case Kind.XOR:
                return a ^ b
            case Kind.AND:
                return a & b
            case Kind.OR:
                return a | b
            case Kind.NOT:
                return a ^ mask
            case Kind.ADD:
                return (a + b) & mask
            case Kind.SUB:
                return (a - b) & mask
            case Kind.SHL:
                return (a << self.amount) & mask
            case Kind.SHR:
                return a >> self.amount
            case Kind.ROTL:
                return (a << self.amount | a >> (bits - self.amount)) & mask
            case Kind.BITREV:
                return int(f"{a:0{bits}b}"[::-1], 2)
            case Kind.CONVERT:
                return a & mask
            case Kind.MUL:
                return self.field.multiply(a, b)
            case Kind.POW:
                return self.field.power(a, self.amount)
            case Kind.LINEAR:
                return apply_linear(self.table, a)
            case Kind.LOOKUP:
                return self.table[a]

    @property
    def field(self) -> Field:
        assert isinstance(self.type, Field)
        return self.type

    def is_affine(self, varying: Sequence[bool]) -> bool:
        """Whether the result is GF(2)-affine in the operands marked `varying`, the others being fixed."""
        if not any(varying):
            return True
        if self.kind in (Kind.AND, Kind.OR, Kind.MUL):
            return not all(varying)
        if self.kind is Kind.POW:
            return self.amount.bit_count() <= 1
        return self.kind not in (Kind.ADD, Kind.SUB, Kind.LOOKUP)


def apply_linear(columns: Sequence[int], value: int) -> int:
    """The image of `value` under the linear map that sends bit i to `columns[i]`."""
    image = 0
    value &= (1 << len(columns)) - 1
    while value:
        bit = value.bit_length() - 1
        image ^= columns[bit]
        value ^= 1 << bit
    return image
