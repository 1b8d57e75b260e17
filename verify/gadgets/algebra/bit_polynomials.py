"""Every bit of a wire as a polynomial in the bits of the inputs and randoms.

This is the algebraic normal form: two functions are equal exactly when their polynomials are. It can be
huge, so wires are expanded on demand and within a limit.
"""

from collections.abc import Sequence

from maskc.core.algebra.gf2 import moebius, set_bits
from maskc.core.algebra.on_bits import BitLogic, combine
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Netlist, Role, Wire
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.polynomials import ONE, ZERO, Polynomial, Symbols, sum_of

BitPolynomials = Sequence[Polynomial]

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


class BitModel(BitLogic[Polynomial]):
    zero, one = ZERO, ONE

    def __init__(self, netlist: Netlist, run: Run) -> None:
        self.symbols = Symbols()
        self.origins: list[tuple[int, int]] = []  # by variable, its wire and its bit
        self._netlist = netlist
        self._run = run
        self._lanes = distinct_lanes(netlist)
        self._work = 0
        self._wires: dict[int, BitPolynomials | None] = {}
        shares = wiring.share_bits(netlist)
        for position, wire in enumerate(netlist.wires):
            if wire.operation is None:
                random, share = wire.role is Role.RANDOM, shares.get(position, 0)
                lanes = self._lanes_of(wire)
                self.origins += [(position, lane) for lane in lanes]
                self._wires[position] = [
                    frozenset({self.symbols.add_variable(random=random, share=share)}) for _ in lanes
                ]

    def expand(self, position: int) -> BitPolynomials | None:
        """The bits of a wire, or None if they are too large to write out."""
        if position not in self._wires:
            for earlier in wiring.cone(self._netlist, [position]):
                if earlier not in self._wires:
                    self._wires[earlier] = self._try(self._netlist.wires[earlier])
        return self._wires[position]

    def _lanes_of(self, wire: Wire) -> Sequence[int]:
        return self._lanes or range(wire.type.bits)

    def _try(self, wire: Wire) -> BitPolynomials | None:
        self._run.check()
        self._work = 0
        operands = [bits for operand in wire.operands if (bits := self._wires[operand]) is not None]
        try:
            return self._compute(wire, *operands) if len(operands) == len(wire.operands) else None
        except _TooLarge:
            return None

    def _compute(self, wire: Wire, a: BitPolynomials = (), b: BitPolynomials = ()) -> BitPolynomials:
        operation = wire.operation
        assert operation is not None
        if wiring.is_alias(self._netlist, wire):
            return a
        if operation.kind is Kind.CONSTANT:
            return [ONE if operation.amount >> lane & 1 else ZERO for lane in self._lanes_of(wire)]
        return self.apply(operation, a, b)

    def product(self, a: Polynomial, b: Polynomial) -> Polynomial:
        self._run.check()
        self._work += len(a) * len(b)
        if self._work > _MOST_WORK or len(product := sum_of(x | y for x in a for y in b)) > _MOST_TERMS:
            raise _TooLarge
        return product

    def majority(self, a: Polynomial, b: Polynomial, carry: Polynomial) -> Polynomial:
        """With two products, but none of the long carry with itself."""
        return self.and_(a, b) ^ self.and_(a ^ b, carry)

    def nonlinear(self, operation: Operation, *operands: BitPolynomials) -> list[Polynomial]:
        if operation.kind is Kind.MUL:
            return self._multiply(operation.field, *operands)
        if operation.kind is Kind.POW:
            return self._power(operation.field, operands[0], operation.amount)
        return self._look_up(operation, *operands)

    def _multiply(self, field: Field, a: BitPolynomials, b: BitPolynomials) -> list[Polynomial]:
        unreduced = [ZERO] * (2 * field.bits - 1)
        for i, x in enumerate(a):
            for j, y in enumerate(b):
                unreduced[i + j] ^= self.product(x, y)
        powers = [field.power(2, degree) for degree in range(len(unreduced))]
        return combine(powers, unreduced, field.bits, ZERO)

    def _power(self, field: Field, base: BitPolynomials, exponent: int) -> list[Polynomial]:
        result = self.constant(1, field.bits)
        for doublings in set_bits(field.reduce_exponent(exponent)):
            frobenius = [field.power(1 << bit, 1 << doublings) for bit in range(field.bits)]
            result = self._multiply(field, result, combine(frobenius, base, field.bits, ZERO))
        return result

    def _look_up(self, operation: Operation, index: BitPolynomials) -> list[Polynomial]:
        if len(operation.table) != 1 << len(index):
            raise _TooLarge
        products = [ONE]
        for bit in index:
            products += [self.product(product, bit) for product in products]
        return combine(moebius(operation.table), products, operation.type.bits, ZERO)
