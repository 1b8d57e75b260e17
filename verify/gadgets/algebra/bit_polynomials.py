"""Every bit of a wire as a polynomial in the bits of the inputs and randoms.

This is the algebraic normal form: two functions are equal exactly when their polynomials are. It can be
huge, so wires are expanded on demand and within a limit.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import xor

from maskc.core.algebra.gf2 import set_bits
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Netlist, Role, Wire
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.polynomials import ONE, ZERO, Polynomial, Symbols, sum_of

Bits = Sequence[Polynomial]

_MOST_WORK = 1 << 21  # products of two monomials, for one wire
_MOST_TERMS = 1 << 15  # in the product of two bits
_BITWISE = (Kind.CONSTANT, Kind.XOR, Kind.AND, Kind.OR, Kind.NOT)


class _TooLarge(Exception):
    pass


def distinct_lanes(netlist: Netlist) -> list[int] | None:
    """If no operation mixes bit positions: one position for each pattern that the constants have there."""
    widths = {wire.type.bits for wire in netlist.wires}
    operations = [
        wire.operation for wire in netlist.wires if wire.operation and not wiring.is_alias(netlist, wire)
    ]
    if widths == {1}:
        return [0]
    if len(widths) != 1 or any(operation.kind not in _BITWISE for operation in operations):
        return None
    constants = [operation.amount for operation in operations if operation.kind is Kind.CONSTANT]
    lanes = {tuple(value >> lane & 1 for value in constants): lane for lane in reversed(range(widths.pop()))}
    return sorted(lanes.values())


class BitModel:
    def __init__(self, netlist: Netlist, run: Run) -> None:
        self.symbols = Symbols()
        self.origins: list[tuple[int, int]] = []  # by variable, its wire and its bit
        self._netlist = netlist
        self._run = run
        self._lanes = distinct_lanes(netlist)
        self._work = 0
        self._wires: dict[int, Bits | None] = {}
        shares = wiring.share_bits(netlist)
        for position, wire in enumerate(netlist.wires):
            if wire.operation is None:
                random, share = wire.role is Role.RANDOM, shares.get(position, 0)
                lanes = self._lanes_of(wire)
                self.origins += [(position, lane) for lane in lanes]
                self._wires[position] = [
                    frozenset({self.symbols.add_variable(random=random, share=share)}) for _ in lanes
                ]

    def expand(self, position: int) -> Bits | None:
        """The bits of a wire, or None if they are too large to write out."""
        if position not in self._wires:
            for earlier in wiring.cone(self._netlist, [position]):
                if earlier not in self._wires:
                    self._wires[earlier] = self._try(self._netlist.wires[earlier])
        return self._wires[position]

    def _lanes_of(self, wire: Wire) -> Sequence[int]:
        return self._lanes or range(wire.type.bits)

    def _try(self, wire: Wire) -> Bits | None:
        self._run.check()
        self._work = 0
        operands = [bits for operand in wire.operands if (bits := self._wires[operand]) is not None]
        try:
            return self._compute(wire, *operands) if len(operands) == len(wire.operands) else None
        except _TooLarge:
            return None

    def _compute(self, wire: Wire, a: Bits = (), b: Bits = ()) -> Bits:
        operation = wire.operation
        assert operation is not None
        if wiring.is_alias(self._netlist, wire):
            return a
        match operation.kind:
            case Kind.CONSTANT:
                return [ONE if operation.amount >> lane & 1 else ZERO for lane in self._lanes_of(wire)]
            case Kind.XOR:
                return [x ^ y for x, y in zip(a, b, strict=True)]
            case Kind.AND:
                return [self._and(x, y) for x, y in zip(a, b, strict=True)]
            case Kind.OR:
                return [x ^ y ^ self._and(x, y) for x, y in zip(a, b, strict=True)]
            case Kind.NOT:
                return [x ^ ONE for x in a]
            case Kind.ADD:
                return self._add(a, b, ZERO)
            case Kind.SUB:
                return self._add(a, [y ^ ONE for y in b], ONE)
            case Kind.MUL:
                return self._multiply(operation.field, a, b)
            case Kind.POW:
                return self._power(operation.field, a, operation.amount)
            case Kind.LOOKUP:
                return self._look_up(operation, a)
        assert wiring.is_unary_linear(operation)
        source = self._netlist.wires[wire.operands[0]].type
        return _combine(wiring.columns(operation, source), a, wire.type.bits)

    def _and(self, a: Polynomial, b: Polynomial) -> Polynomial:
        self._run.check()
        self._work += len(a) * len(b)
        if self._work > _MOST_WORK or len(product := sum_of(x | y for x in a for y in b)) > _MOST_TERMS:
            raise _TooLarge
        return product

    def _add(self, a: Bits, b: Bits, carry: Polynomial) -> Bits:
        total = [a[0] ^ b[0] ^ carry]
        for bit in range(1, len(a)):
            x, y = a[bit - 1], b[bit - 1]
            carry = self._and(x, y) ^ self._and(x ^ y, carry)
            total.append(a[bit] ^ b[bit] ^ carry)
        return total

    def _multiply(self, field: Field, a: Bits, b: Bits) -> Bits:
        unreduced = [ZERO] * (2 * field.bits - 1)
        for i, x in enumerate(a):
            for j, y in enumerate(b):
                unreduced[i + j] ^= self._and(x, y)
        return _combine([field.power(2, degree) for degree in range(len(unreduced))], unreduced, field.bits)

    def _power(self, field: Field, base: Bits, exponent: int) -> Bits:
        result: Bits = [ONE] + [ZERO] * (field.bits - 1)
        for doublings in set_bits(field.reduce_exponent(exponent)):
            frobenius = [field.power(1 << bit, 1 << doublings) for bit in range(field.bits)]
            result = self._multiply(field, result, _combine(frobenius, base, field.bits))
        return result

    def _look_up(self, operation: Operation, index: Bits) -> Bits:
        if len(operation.table) != 1 << len(index):
            raise _TooLarge
        coefficients, products = list(operation.table), [ONE]
        for bit, value in enumerate(index):
            products += [self._and(product, value) for product in products]
            for entry in range(len(coefficients)):
                if entry >> bit & 1:
                    coefficients[entry] ^= coefficients[entry ^ 1 << bit]
        return _combine(coefficients, products, operation.type.bits)


def _combine(columns: Sequence[int], values: Bits, width: int) -> Bits:
    """The sum of each column times its value."""
    pairs = list(zip(columns, values, strict=True))
    return [_total(value for column, value in pairs if column >> bit & 1) for bit in range(width)]


def _total(values: Iterable[Polynomial]) -> Polynomial:
    return reduce(xor, values, ZERO)
