"""`+` and `-` of words as a circuit of AND, XOR and shifts, which can be masked.

The carries come from Sklansky's parallel-prefix tree. Each level joins neighbouring blocks of bits, and only
the upper block of a pair changes. That leaves half the word spare, so one product finds both whether a bit
generates a carry and whether it passes one on. A word of 2^k bits takes k + 1 products.
"""

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Value


def operand_bounds(kind: Kind, type: Scalar, possible: tuple[int, ...]) -> tuple[int, ...]:
    """The bits that each operand may have for the same adder to serve. Few adders then need a proof."""
    a, b = possible
    if not _may_carry(kind, type, a, b):
        return possible
    if kind is Kind.SUB:  # a borrow runs on through zeros
        return type.mask, type.mask
    reach = 1 << (a | b).bit_length().bit_length()  # a power of two, with room for the last carry
    return (type.mask if reach > 32 else (1 << reach - 1) - 1 & type.mask,) * 2


def add(kind: Kind, type: Scalar, a: list[Value], b: list[Value], bounds: tuple[int, ...]) -> list[Value]:
    """The sum or the difference, in limbs from the lowest. `bounds` are from `operand_bounds`."""
    partial = [x ^ y for x, y in zip(a, b, strict=True)]
    if not _may_carry(kind, type, *bounds):
        return partial
    width = a[0].type.bits
    reach = min(bounds[0].bit_length() + 1, width)
    propagate = partial
    if kind is Kind.SUB:  # the borrows of a - b are the carries of ~a + b
        a, propagate = [~limb for limb in a], [~limb for limb in partial]
    generate = a[0] * b[0]
    low = _with_carries(partial[0], _up(generate, 1), _up(propagate[0], 1), reach)
    if not bounds[0] >> width:
        return [low, *partial[1:]]
    # Nothing needs the carry out of the top, so this product has a bit to spare for that between limbs.
    passes, arrives = _down(propagate[0], width - 1), _down(low ^ partial[0], width - 1)
    generate = (_up(a[1], 1) ^ passes) * (_up(b[1], 1) ^ arrives) ^ _down(generate, width - 1)
    return [low, _with_carries(partial[1], generate, _up(propagate[1], 1), width)]


def _may_carry(kind: Kind, type: Scalar, a: int, b: int) -> bool:
    return bool((a & b if kind is Kind.ADD else b) & type.mask >> 1)


def _with_carries(partial: Value, generate: Value, propagate: Value, reach: int) -> Value:
    """Bit i of `generate` and of `propagate` is about the carry into bit i. None from `reach` up is set."""
    width, block = generate.type.bits, 1
    while True:
        lower = sum(1 << bit for bit in range(width) if not bit & block)
        tops = sum(1 << bit for bit in range(block - 1, width, 2 * block))  # of the lower blocks
        carry = _up(_only(generate, tops), block)
        if 2 * block >= reach:
            # With a whole product as its last term the sum is a fresh sharing, which saves a refresh.
            return (partial ^ generate) ^ propagate * _spread_down(carry, block)
        # The upper block of the product is for `generate`, and the lower one for `propagate`.
        passes = _only(propagate, ~lower)
        both = (passes ^ _down(passes, block)) * _spread_down(carry ^ _only(propagate, tops), block)
        generate ^= _only(both, ~lower)
        propagate ^= passes ^ _up(_only(both, lower), block)
        block *= 2


def _spread_down(value: Value, block: int) -> Value:
    """Fills each block with its top bit. Its other bits must be 0."""
    for level in range(block.bit_length() - 1):
        value ^= _down(value, 1 << level)
    return value


def _only(value: Value, bits: int) -> Value:
    return value * value.builder.constant(value.type, bits & value.type.mask)


def _up(value: Value, distance: int) -> Value:
    return value.apply(Kind.SHL, amount=distance)


def _down(value: Value, distance: int) -> Value:
    return value.apply(Kind.SHR, amount=distance)
