"""Polynomials in which some variables are units, never 0, and two changes of variable that suit them.

The units are the non-zero randoms, and the secret of an input that is promised not to be 0. A unit hides
nothing that it is added to, and only another unit that it is multiplied by.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import reduce
from operator import xor
from typing import NamedTuple

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field
from maskc.core.builder import replay
from maskc.core.netlist import Netlist, Port, Role, Wire
from maskc.verify.gadgets import wiring

Monomial = tuple[tuple[int, int], ...]  # variables in rising order, each with its exponent
UnitPolynomial = frozenset[Monomial]  # every coefficient is 1

_LARGEST_PRODUCT = 1 << 10  # terms
_MOST_REMEMBERED = 1 << 17  # rows


class Residue(NamedTuple):
    """What some wires show once the uniform randoms have hidden what they can. Both are sets of variables."""

    variables: int
    # For each secret that is a unit, the non-zero randoms that cannot take its place: in some term, they
    # have another exponent than it has.
    spent: tuple[int, ...]


class _Row(NamedTuple):
    terms: UnitPolynomial
    variables: int
    raised: int  # the variables that have an exponent other than 1
    pivots: int  # the uniform randoms that are in one term only, and there times a unit
    residue: Residue  # if it stays


def variable(number: int) -> UnitPolynomial:
    return frozenset({((number, 1),)})


class UnitModel:
    """A variable is the position of a wire or, past those, the sum of the shares of an input."""

    def __init__(self, netlist: Netlist, field: Field) -> None:
        self._field = field
        self._ports = dict(enumerate(wiring.shared(netlist.inputs), len(netlist.wires)))
        self.uniform, self.masks = (
            union(1 << position for position, wire in enumerate(netlist.wires) if wire.role is role)
            for role in (Role.RANDOM, Role.NONZERO)
        )
        self.secret_units = [secret for secret, port in self._ports.items() if port.nonzero]
        self._units = {*set_bits(self.masks), *self.secret_units}
        self._shares = wiring.share_bits(netlist)
        self._shares |= {
            secret: sum(map(self._shares.__getitem__, p.wires)) for secret, p in self._ports.items()
        }
        self._inputs = union(1 << number for number in self._shares)
        self._rows: dict[UnitPolynomial, _Row] = {}
        self._eliminations: dict[tuple[UnitPolynomial, UnitPolynomial, int], _Row] = {}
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

    def resampled(self, netlist: Netlist) -> "UnitModel":
        """The same wires in other uniform variables: each sum in turn takes the place of its newest random.

        For any inputs and units that is a bijection. It leaves a late wire with few of the early randoms.
        """
        rows = {wire: self._row(terms) for wire, terms in enumerate(self.wires) if terms is not None}
        for wire in wiring.cone(netlist, (wire for port in netlist.outputs for wire in port.wires)):
            operation, pivot = netlist.wires[wire].operation, rows.get(wire)
            is_sum = operation is not None and operation.kind is Kind.XOR
            if is_sum and pivot and (options := pivot.pivots & ~union(row.raised for row in rows.values())):
                random = options.bit_length() - 1
                rows |= {
                    w: self._reduced(r, pivot, random) for w, r in rows.items() if r.variables >> random & 1
                }
        other = copy(self)
        other.wires = [rows[wire].terms if wire in rows else None for wire in range(len(self.wires))]
        return other

    def variables(self, wire: int) -> int:
        """All of them, if it is no polynomial."""
        return -1 if (terms := self.wires[wire]) is None else self._row(terms).variables

    def shares(self, variables: int) -> int:
        return union(self._shares[number] for number in set_bits(variables & self._inputs))

    def enough(self, wires: Iterable[int]) -> int | None:
        """Input shares that determine the joint distribution of these wires. None if one is no polynomial."""
        if (residue := self.residue(wires)) is None:
            return None
        needed, masks = residue.variables, self.masks
        # If a mask z always comes with the same power of a unit x, then z x is as good a mask, and x is gone.
        for secret, spent in zip(self.secret_units, residue.spent, strict=True):
            if needed >> secret & 1 and (spare := masks & ~spent):
                needed ^= 1 << secret
                masks ^= spare & -spare
        return self.shares(needed)

    def residue(self, wires: Iterable[int], usable: int = -1) -> Residue | None:
        """A row u r + q, for a unit u and a `usable` uniform r, is uniform: it takes r's place, and goes.

        The other rows may still hold it, so from then on it hides nothing.
        """
        if len(self._rows) + len(self._eliminations) > _MOST_REMEMBERED:
            self._rows, self._eliminations = {}, {}
        rows = []
        for wire in wires:
            if (terms := self.wires[wire]) is None:
                return None
            rows.append(self._row(terms))
        rows.sort(key=lambda row: len(row.terms))
        while found := _pivot(rows, usable):
            position, random = found
            pivot = rows.pop(position)
            usable &= ~(1 << random)
            rows = [self._reduced(row, pivot, random) if row.variables >> random & 1 else row for row in rows]
        spent = zip(*(row.residue.spent for row in rows), (0,) * len(self.secret_units), strict=True)
        return Residue(union(row.residue.variables for row in rows), tuple(map(union, spent)))

    def _reduced(self, row: _Row, pivot: _Row, random: int) -> _Row:
        key = row.terms, pivot.terms, random
        if (reduced := self._eliminations.get(key)) is None:
            (term,) = (term for term in pivot.terms if (random, 1) in term)
            inverse = self._raised(_without(term, random), -1)
            solved = self._product((pivot.terms - {term}) ^ variable(random), [inverse])
            reduced = self._eliminations[key] = self._row(self._substituted(row.terms, random, solved))
        return reduced

    def _row(self, terms: UnitPolynomial) -> _Row:
        if (row := self._rows.get(terms)) is None:
            variables = raised = unfit = 0
            for term in terms:
                here = _variables(term)
                others = sum(number not in self._units for number, _ in term)
                unfit |= here if others > 1 else here & variables
                raised |= union(1 << number for number, exponent in term if exponent != 1)
                variables |= here
            gathered = self._gathered(terms)
            spent = tuple(
                union(
                    1 << mask
                    for term in map(dict, gathered)
                    for mask in set_bits(self.masks)
                    if term.get(mask) != term.get(secret)
                )
                for secret in self.secret_units
            )
            residue = Residue(union(map(_variables, gathered)), spent)
            row = self._rows[terms] = _Row(
                terms, variables, raised, variables & self.uniform & ~unfit, residue
            )
        return row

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


def _pivot(rows: Sequence[_Row], usable: int) -> tuple[int, int] | None:
    """A row and a random. One that no other row holds goes first, since it ties nothing together."""
    held = shared = 0
    for row in rows:
        shared |= held & row.variables
        held |= row.variables
        usable &= ~row.raised
    for wanted in usable & ~shared, usable:
        for position, row in enumerate(rows):
            if options := row.pivots & wanted:
                return position, options.bit_length() - 1
    return None


def _without(term: Monomial, number: int) -> Monomial:
    return tuple(factor for factor in term if factor[0] != number)


def _variables(term: Monomial) -> int:
    return union(1 << number for number, _ in term)
