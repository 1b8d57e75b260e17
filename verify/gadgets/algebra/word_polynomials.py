"""Every wire as a polynomial in whole values.

With coefficients in GF(2), only identities that hold in any ring of characteristic 2 are used. XOR is
addition, AND or MUL is multiplication, and x * x is never shortened to x.

With coefficients in a larger field, every value of that field's width is read as an element of it. A
constant is then a coefficient, a linear map is a sum of multiples of x, x^2, x^4, ..., and x^(2^k) is x.

A linear or bilinear operation that has no such form is applied term by term, each image being a new symbol.
Any other, and a product too large to expand, is one opaque symbol. So equal polynomials are equal values.
Unequal ones may be equal too, unless all their symbols are `independent`.
"""

from collections.abc import Hashable, Iterable

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.operations import Kind, Operation, apply_linear
from maskc.core.algebra.scalars import GF2, Field, Scalar
from maskc.core.algebra.vectors import vectors_over
from maskc.core.netlist import Netlist, Role, Wire
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.coefficients import linearised
from maskc.verify.gadgets.algebra.polynomials import FieldPolynomial, Symbols

_LARGEST_PRODUCT = 1 << 12  # terms
_MOST_TERMS = 1 << 19  # in all wires together; later wires are opaque
_MOST_IMAGES = 1 << 12  # symbols made term by term: every monomial grows longer with them


class WordModel:
    def __init__(self, netlist: Netlist, field: Field, run: Run) -> None:
        self.symbols = Symbols()
        self.polynomials: list[FieldPolynomial] = []
        self.origins: dict[int, int] = {}  # by variable, its wire
        self.is_generic = field == GF2  # no constant or operation belongs to one width or field
        self._netlist = netlist
        self._field = field
        self._times = vectors_over(field).multiply
        self._functions: dict[Hashable, int] = {}
        self._constants: dict[int, int] = {}
        self._powers: dict[int, tuple[int, int]] = {}  # by symbol in the field: x and j, if it is x^(2^j)
        shares, room = wiring.share_bits(netlist), _MOST_TERMS
        for position, wire in enumerate(netlist.wires):
            run.check()
            if wire.operation is None:
                random, share = wire.role is Role.RANDOM, shares.get(position, 0)
                self.origins[len(self.symbols.supports)] = position
                value = {self._placed(self.symbols.add_variable(random=random, share=share), wire.type): 1}
            elif all(operand in self._constants for operand in wire.operands):
                constant = wire.operation.evaluate(*(self._constants[operand] for operand in wire.operands))
                self._constants[position] = constant
                self.is_generic &= wire.operation.kind is Kind.CONSTANT
                value = self._constant(wire.type, constant)
            else:
                value = self._compute(wire, wire.operation)
                if len(value) > max(room, 1):
                    value = self._opaque(("wire", position), wire.type, value)
            room -= len(value)
            self.polynomials.append(value)

    def _is_element(self, scalar: Scalar) -> bool:
        return scalar.bits == self._field.bits > 1

    def _compute(self, wire: Wire, operation: Operation) -> FieldPolynomial:
        a, b = self.polynomials[wire.operands[0]], self.polynomials[wire.operands[-1]]
        source, target = self._netlist.wires[wire.operands[0]].type, wire.type
        # Whether the product of this type is the one that monomials stand for.
        has_product = target == self._field or not self._is_element(target)
        if wiring.is_alias(self._netlist, wire):
            return a
        if operation.kind is Kind.XOR:
            return _sum(b.items(), a)
        if operation.kind is Kind.NOT:
            return _sum(self._constant(target, target.mask).items(), a)
        if operation.kind is Kind.POW and has_product:
            return self._power(a, operation.amount, target)
        if operation.kind in (Kind.AND, Kind.OR, Kind.MUL):
            product = Operation(Kind.AND, target) if operation.kind is Kind.OR else operation
            if has_product and wiring.is_product(product):
                value = self._multiply(a, b, target)
            else:
                value = self._bilinear(product, *wire.operands)
            return _sum([*a.items(), *b.items()], value) if operation.kind is Kind.OR else value
        self.is_generic = False
        if wiring.is_unary_linear(operation):
            return self._map(wiring.columns(operation, source), source, target, a)
        return self._opaque((operation, source, frozenset(a.items()), frozenset(b.items())), target, a | b)

    def _placed(self, symbol: int, scalar: Scalar) -> int:
        if self._is_element(scalar):
            self._powers[symbol] = symbol, 0
        return symbol

    def _function(self, key: Hashable, scalar: Scalar, support: int, *, uniform: bool = False) -> int:
        if key not in self._functions:
            self._functions[key] = self._placed(self.symbols.add_function(support, uniform=uniform), scalar)
        return self._functions[key]

    def _opaque(self, key: Hashable, scalar: Scalar, arguments: FieldPolynomial) -> FieldPolynomial:
        return {self._function(key, scalar, self.symbols.support(union(arguments))): 1}

    def _constant(self, scalar: Scalar, value: int) -> FieldPolynomial:
        if not value:
            return {}
        if self._is_element(scalar):
            return {0: value}
        if value == wiring.identity(scalar):
            return {0: 1}
        self.is_generic = False
        return {self._function((scalar, value), scalar, 0): 1}

    def _map(
        self, columns: tuple[int, ...], source: Scalar, target: Scalar, operand: FieldPolynomial
    ) -> FieldPolynomial:
        stays_in_field = self._is_element(source) and self._is_element(target)
        if stays_in_field and (factors := linearised(self._field, columns)):
            terms = []
            for doublings, factor in enumerate(factors):
                operand = self._squared(operand) if doublings else operand
                terms += [(term, self._times(factor, value)) for term, value in operand.items()]
            return _sum(terms, {})
        if len(self._functions) + len(operand) > _MOST_IMAGES and len(operand) > 1:
            return self._opaque((columns, source, target, frozenset(operand.items())), target, operand)
        onto = wiring.is_onto(columns, target)
        one = 1 if self._is_element(source) else wiring.identity(source)
        images = (
            self._function(
                (columns, source, target, term, value),
                target,
                self.symbols.support(term),
                uniform=onto and self.symbols.is_uniform(term),
            )
            for term, value in operand.items()
            if term
        )
        constant = self._constant(target, apply_linear(columns, one * operand.get(0, 0)))
        return _sum(((image, 1) for image in images), constant)

    def _bilinear(self, operation: Operation, first: int, second: int) -> FieldPolynomial:
        """A product that monomials do not stand for, such as AND on field elements."""
        self.is_generic = False
        scalar = operation.type
        for fixed, other in (first, second), (second, first):
            if fixed in self._constants:
                value = self._constants[fixed]
                columns = tuple(operation.evaluate(1 << bit, value) for bit in range(scalar.bits))
                return self._map(columns, scalar, scalar, self.polynomials[other])
        a, b = self.polynomials[first], self.polynomials[second]
        if len(self._functions) + len(a) * len(b) > _MOST_IMAGES:
            return self._opaque((operation, first, second), scalar, a | b)
        products = (
            self._function((operation, frozenset({x, y})), scalar, self.symbols.support(x[0] | y[0]))
            for x in a.items()
            for y in b.items()
        )
        return _sum(((product, 1) for product in products), {})

    def _multiply(self, a: FieldPolynomial, b: FieldPolynomial, scalar: Scalar) -> FieldPolynomial:
        if len(a) * len(b) > _LARGEST_PRODUCT:
            return self._opaque(frozenset({frozenset(a.items()), frozenset(b.items())}), scalar, a | b)
        monomial, times = self._multiply_monomials, self._times
        return _sum(((monomial(x, y), times(c, d)) for x, c in a.items() for y, d in b.items()), {})

    def _multiply_monomials(self, a: int, b: int) -> int:
        """A symbol met twice gives way to the symbol of its square, like a carry in binary addition."""
        while common := a & b:
            a, b = a ^ b, union(self._square(1 << symbol) for symbol in set_bits(common))
        return a | b

    def _square(self, symbol: int) -> int:
        if symbol not in self._functions:
            root, doublings = self._powers.get(symbol, (0, 0))
            if root and doublings + 1 == self._field.bits:
                return root
            symbols = self.symbols
            square = symbols.add_function(symbols.support(symbol), uniform=symbols.is_uniform(symbol))
            self._functions[symbol] = square
            if root:
                self._powers[square] = root, doublings + 1
            if root & symbols.variables:
                symbols.independent |= square
        return self._functions[symbol]

    def _squared(self, a: FieldPolynomial) -> FieldPolynomial:
        return {self._multiply_monomials(term, term): self._times(c, c) for term, c in a.items()}

    def _power(self, base: FieldPolynomial, exponent: int, scalar: Scalar) -> FieldPolynomial:
        result = {0: 1}
        while exponent:
            if exponent & 1:
                result = self._multiply(result, base, scalar)
            exponent >>= 1
            if exponent:
                base = self._squared(base)
        return result


def _sum(terms: Iterable[tuple[int, int]], start: FieldPolynomial) -> FieldPolynomial:
    total = dict(start)
    for monomial, coefficient in terms:
        if coefficient := coefficient ^ total.pop(monomial, 0):
            total[monomial] = coefficient
    return total
