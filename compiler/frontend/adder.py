"""`+` and `-` of words as a circuit of AND, XOR and shifts, which can be masked.

The carries come from Sklansky's parallel-prefix tree. Each level joins neighbouring blocks of bits, and only
the upper block of a pair changes. That leaves half the word spare, so one product finds both whether a bit
generates a carry and whether it passes one on. A word of 2^k bits takes k + 1 products.
"""

from maskc.compiler.frontend.idioms import BYTE, down, only, up
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Value


def operand_bounds(kind: Kind, type: Scalar, possible: tuple[int, ...]) -> tuple[int, ...]:
    """The bits that each operand may have for the same adder to serve. Few adders then need a proof."""
    a, b = possible
    if not may_carry(kind, type, a, b):
        return possible
    if kind is Kind.SUB:  # a borrow runs on through zeros
        return type.mask, type.mask
    reach = 1 << (a | b).bit_length().bit_length()  # a power of two, with room for the last carry
    return (type.mask if reach > 32 else (1 << reach - 1) - 1 & type.mask,) * 2


def add(kind: Kind, type: Scalar, a: list[Value], b: list[Value], bounds: tuple[int, ...]) -> list[Value]:
    """The sum or the difference, in limbs from the lowest. `bounds` are from `operand_bounds`."""
    partial = [x ^ y for x, y in zip(a, b, strict=True)]
    if not may_carry(kind, type, *bounds):
        return partial
    width = a[0].type.bits
    reach = min(bounds[0].bit_length() + 1, width)
    propagate = partial
    if kind is Kind.SUB:  # the borrows of a - b are the carries of ~a + b
        a, propagate = [~limb for limb in a], [~limb for limb in partial]
    generate = a[0] * b[0]
    low = _with_carries(partial[0], up(generate, 1), up(propagate[0], 1), reach)
    if not bounds[0] >> width:
        return [low, *partial[1:]]
    # Nothing needs the carry out of the top, so this product has a bit to spare for that between limbs.
    passes, arrives = down(propagate[0], width - 1), down(low ^ partial[0], width - 1)
    generate = (up(a[1], 1) ^ passes) * (up(b[1], 1) ^ arrives) ^ down(generate, width - 1)
    return [low, _with_carries(partial[1], generate, up(propagate[1], 1), width)]


def may_carry(kind: Kind, type: Scalar, a: int, b: int) -> bool:
    return bool((a & b if kind is Kind.ADD else b) & type.mask >> 1)


def _with_carries(partial: Value, generate: Value, propagate: Value, reach: int) -> Value:
    """Bit i of `generate` and of `propagate` is about the carry into bit i. None from `reach` up is set."""
    width, block = generate.type.bits, 1
    while True:
        lower = sum(1 << bit for bit in range(width) if not bit & block)
        tops = sum(1 << bit for bit in range(block - 1, width, 2 * block))  # of the lower blocks
        carry = up(only(generate, tops), block)
        if 2 * block >= reach:
            # With a whole product as its last term the sum is a fresh sharing, which saves a refresh.
            return (partial ^ generate) ^ propagate * _spread_down(carry, block)
        # The upper block of the product is for `generate`, and the lower one for `propagate`.
        passes = only(propagate, ~lower)
        both = (passes ^ down(passes, block)) * _spread_down(carry ^ only(propagate, tops), block)
        generate ^= only(both, ~lower)
        propagate ^= passes ^ up(only(both, lower), block)
        block *= 2


def _spread_down(value: Value, block: int) -> Value:
    """Fills each block with its top bit. Its other bits must be 0."""
    for level in range(block.bit_length() - 1):
        value ^= down(value, 1 << level)
    return value


def add_in_field(kind: Kind, a: list[Value], b: list[Value], bounds: tuple[int, ...]) -> list[Value]:
    """As `add`, for a scheme that multiplies no words: the carry ripples, with each bit as an element.

    Every step is like the last, so that they roll into a loop.
    """
    builder, limbs = a[0].builder, []
    carry, steps = builder.constant(BYTE, 0), bounds[0].bit_length()
    for x, y in zip(a, b, strict=True):
        width, partial = x.type.bits, x ^ y
        turns = min(steps, width - (x is a[-1]))
        steps -= turns
        # The borrows of a - b are the carries of ~a + b.
        differ, carries = ~partial if kind is Kind.SUB else partial, builder.constant(x.type, 0)
        for _ in range(turns):
            carries = down(carries, 1) ^ up(carry.converted(x.type), width - 1)
            other = only(y, 1).converted(BYTE)
            carry = only(differ, 1).converted(BYTE) * (carry ^ other) ^ other
            differ, y = down(differ, 1), down(y, 1)
        if turns < width:
            carries = down(down(carries, 1) ^ up(carry.converted(x.type), width - 1), width - 1 - turns)
            carry = builder.constant(BYTE, 0)
        limbs.append(partial ^ carries)
    return limbs
