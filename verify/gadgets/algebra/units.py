"""Polynomials in which some variables are units, never 0, and two changes of variable that suit them.

The units are the non-zero randoms, and the secret of an input that is promised not to be 0. A unit hides
nothing that it is added to, and only another unit that it is multiplied by.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import xor

from maskc.core.algebra.gf2 import union
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field
from maskc.core.builder import replay
from maskc.core.netlist import Netlist, Port, Role, Wire
from maskc.verify.gadgets import wiring

Monomial = tuple[tuple[int, int], ...]  # variables in rising order, each with its exponent
UnitPolynomial = frozenset[Monomial]  # every coefficient is 1

_LARGEST_PRODUCT = 1 << 10  # terms


def variable(number: int) -> UnitPolynomial:
    return frozenset({((number, 1),)})


class UnitModel:
    """A variable is the position of a wire, or ~n for the sum of the shares of input n."""

    def __init__(self, netlist: Netlist, field: Field) -> None:
        self._field = field
        self._ports = {~number: port for number, port in enumerate(netlist.inputs) if not port.public}
        roles = [wire.role for wire in netlist.wires]
        self._uniform = {position for position, role in enumerate(roles) if role is Role.RANDOM}
        self._masks = [position for position, role in enumerate(roles) if role is Role.NONZERO]
        self._secret_units = [secret for secret, port in self._ports.items() if port.nonzero]
        self._units = {*self._masks, *self._secret_units}
        self._shares = wiring.share_bits(netlist)
        self._shares |= {
            secret: sum(map(self._shares.__getitem__, p.wires)) for secret, p in self._ports.items()
        }
        self.wires = self.run(netlist, [variable(wire) for port in netlist.inputs for wire in port.wires])

    def run(self, netlist: Netlist, inputs: Sequence[UnitPolynomial | None]) -> list[UnitPolynomial | None]:
        """None for a wire that is not made of sums, products, and powers of single terms."""

        def make(position: int, wire: Wire, operands: list[UnitPolynomial | None]) -> UnitPolynomial | None:
            known = [operand for operand in operands if operand is not None]
            if wire.type != self._field or len(known) < len(operands):
                return None
            if wire.operation is None:
                return variable(position)
            if any(netlist.wires[operand].type != self._field for operand in wire.operands):
                return None
            kind = wire.operation.kind
            if kind is Kind.XOR:
                return known[0] ^ known[1]
            if kind is Kind.MUL and len(known[0]) * len(known[1]) <= _LARGEST_PRODUCT:
                return self._product(*known)
            if kind is Kind.POW and len(base := self._gathered(known[0])) == 1:
                return frozenset(self._raised(term, wire.operation.amount) for term in base)
            return known[0] if kind is Kind.CONVERT else None

        return replay(netlist, inputs, make)

    def total(self, port: Port) -> UnitPolynomial | None:
        shares = [share for wire in port.wires if (share := self.wires[wire]) is not None]
        return self._gathered(reduce(xor, shares)) if len(shares) == len(port.wires) else None

    def enough(self, wires: Iterable[int]) -> int | None:
        """Input shares that determine the joint distribution of these wires. None if one is no polynomial."""
        rows = [self.wires[wire] for wire in wires]
        if None in rows:
            return None
        terms = [dict(t) for row in self._unmasked([r for r in rows if r]) for t in self._gathered(row)]
        needed = {number for term in terms for number in term}
        # If a mask z always comes with the same power of a unit x, then z x is as good a mask, and x is gone.
        masks = list(self._masks)
        for secret in needed.intersection(self._secret_units):
            for mask in masks:
                if all(term.get(mask) == term.get(secret) for term in terms):
                    needed.remove(secret)
                    masks.remove(mask)
                    break
        return union(self._shares.get(number, 0) for number in needed)

    def _unmasked(self, rows: list[UnitPolynomial]) -> list[UnitPolynomial]:
        """A row u r + q, for a unit u and a uniform r, is uniform: it takes the place of r, and then goes.

        The other rows may still hold it, so from then on it hides nothing.
        """
        rows.sort(key=len)
        free = set(self._uniform)
        while found := self._pivot(rows, free):
            position, random, unit = found
            free.remove(random)
            rest = frozenset(term for term in rows.pop(position) if random not in dict(term))
            solved = self._product(rest ^ variable(random), [self._raised(unit, -1)])
            rows = [self._substituted(row, random, solved) for row in rows]
        return rows

    def _pivot(self, rows: Sequence[UnitPolynomial], free: set[int]) -> tuple[int, int, Monomial] | None:
        raised = {number for row in rows for term in row for number, exponent in term if exponent != 1}
        for position, row in enumerate(rows):
            for random in sorted({number for term in row for number, _ in term} & free - raised):
                first, *others = (_without(term, random) for term in row if (random, 1) in term)
                if not others and all(number in self._units for number, _ in first):
                    return position, random, first
        return None

    def _substituted(self, row: UnitPolynomial, number: int, value: UnitPolynomial) -> UnitPolynomial:
        holding = frozenset(term for term in row if (number, 1) in term)
        return row ^ holding ^ self._product([_without(term, number) for term in holding], value)

    def _gathered(self, row: UnitPolynomial) -> UnitPolynomial:
        """The same value, with the secret in the place of each whole sum of its shares."""
        for secret, port in self._ports.items():
            for term in sorted(term for term in row if (port.wires[-1], 1) in term):
                factor = [_without(term, port.wires[-1])]
                if (parts := self._product(factor, [((wire, 1),) for wire in port.wires])) <= row:
                    row ^= parts ^ self._product(factor, variable(secret))
        return row

    def _product(self, a: Iterable[Monomial], b: Iterable[Monomial]) -> UnitPolynomial:
        terms: set[Monomial] = set()
        for left in a:
            for right in b:
                exponents = dict(left)
                for number, exponent in right:
                    exponents[number] = exponents.get(number, 0) + exponent
                terms ^= {self._monomial(sorted(exponents.items()))}
        return frozenset(terms)

    def _raised(self, term: Monomial, power: int) -> Monomial:
        return self._monomial((number, exponent * power) for number, exponent in term)

    def _monomial(self, factors: Iterable[tuple[int, int]]) -> Monomial:
        field = self._field
        reduced = ((n, e % field.mask if n in self._units else field.reduce_exponent(e)) for n, e in factors)
        return tuple(factor for factor in reduced if factor[1])


def _without(term: Monomial, number: int) -> Monomial:
    return tuple(factor for factor in term if factor[0] != number)
