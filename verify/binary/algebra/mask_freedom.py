"""Shows, bit by bit, that a form depends on no mask.

A bit of the XOR of a value's shares is a quadratic form in the bits of earlier atoms. Dickson's reduction
writes it as u1 v1 + u2 v2 + ... + l, with as few linear forms u and v as can be. It depends on no mask if
none of those does, nor l. In a product over any linear code they are sums of bits of the decoded operands,
however the partial products were grouped, so the same holds of them in turn, down to the inputs.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import xor

from maskc.core.algebra import word_maps
from maskc.core.algebra.gf2 import Span, from_bits, set_bits
from maskc.core.algebra.word_forms import ones
from maskc.core.support.run import Run
from maskc.verify.binary.algebra.forms import ONE, Atom, AtomOperand, Form, Forms
from maskc.verify.binary.algebra.integer_products import Column, Edge, columns_of
from maskc.verify.binary.algebra.products import TableProduct

# An XOR of bits of atoms. Bit i of atom n is 32 n + i, so a bit is computed from lower ones alone.
_Sum = frozenset[int]

_ONE = 32 * ONE.number


class MaskFreedom:
    def __init__(self, forms: Forms, run: Run) -> None:
        self._forms, self._run = forms, run
        self._atoms: dict[int, Atom] = {}
        self._operands: dict[AtomOperand, Form] = {}
        self._bits: dict[tuple[AtomOperand, int], _Sum] = {}
        self._columns: dict[Atom, dict[int, Column]] = {}

    def holds(self, forms: Iterable[Form]) -> bool:
        """The sums to show are kept in echelon form, and each rests on lower ones."""
        by_top: dict[int, _Sum] = {}
        pending: list[int] = []

        def require(bits: _Sum) -> None:
            bits = frozenset(bit for bit in bits if (atom := self._atoms[bit // 32]).masks or atom.is_mask)
            while bits and (top := max(bits)) in by_top:
                bits ^= by_top[top]
            if bits:
                by_top[top] = bits
                heapq.heappush(pending, -top)

        for form in map(self._forms.unfolded, forms):
            for place in set_bits(ones(form)):
                require(self._sum(form, place))
        while pending:
            self._run.check()
            top = -heapq.heappop(pending)
            if self._atoms[top // 32].is_mask:
                return False
            for lower in self._below(by_top.pop(top), top):
                require(lower)
        return True

    def _below(self, bits: _Sum, top: int) -> Iterator[_Sum]:
        """Sums of lower bits, of which this one is a function."""
        if self._column(top) is None:
            atom = self._atoms[top // 32]
            for operand in atom.operands:
                for place in set_bits(atom.needs(1 << top % 32)):
                    yield self._bit(operand, place)
            yield bits - {top}
            return
        edges, linear = self._multiplied_out(bits)
        quadratic = _Quadratic()
        coordinates: dict[tuple[AtomOperand, int], int] = {}

        def vector(operand: AtomOperand, places: int) -> int:
            total = 0
            for place in set_bits(places):
                if (operand, place) not in coordinates:
                    coordinates[operand, place] = quadratic.coordinates(self._bit(operand, place))
                total ^= coordinates[operand, place]
            return total

        for left, right in edges:
            quadratic.add(vector(*left), vector(*right))
        yield from quadratic.factors()
        yield linear ^ quadratic.linear_part()

    def _multiplied_out(self, bits: _Sum) -> tuple[list[Edge], _Sum]:
        """The products in a sum, and the rest of it."""
        edges: list[Edge] = []
        linear: set[int] = set()
        while bits:
            singles = frozenset[int]()
            for bit in sorted(bits):
                if (column := self._column(bit)) is None:
                    linear ^= {bit}
                else:
                    edges += column.edges
                    for operand, place in column.single:
                        singles ^= self._bit(operand, place)
            bits = singles
        return edges, frozenset(linear)

    def _column(self, bit: int) -> Column | None:
        """The bit as a sum of products of two bits and of single ones, if it is one."""
        atom, place = self._atoms[bit // 32], bit % 32
        if atom.is_product:
            x, y = atom.operands
            if isinstance(atom.operation, TableProduct):
                rows = enumerate(_rows(atom.operation, place))
                return Column([((x, 1 << i), (y, row)) for i, row in rows if row], [])
            return Column([((x, 1 << place), (y, 1 << place))], [])
        if atom not in self._columns:
            self._columns[atom] = columns_of(atom)
        return self._columns[atom].get(place)

    def _bit(self, operand: AtomOperand, place: int) -> _Sum:
        if (operand, place) not in self._bits:
            if operand not in self._operands:
                self._operands[operand] = self._forms.unfolded(operand.form)
            self._bits[operand, place] = self._sum(self._operands[operand], place)
        return self._bits[operand, place]

    def _sum(self, form: Form, place: int) -> _Sum:
        bits = []
        for atom, matrix in form.items():
            if read := word_maps.row(matrix, place) & atom.ones:
                self._atoms[atom.number] = atom
                bits += [32 * atom.number + bit for bit in set_bits(read)]
        return frozenset(bits)


@cache
def _rows(product: TableProduct, place: int) -> list[int]:
    return [from_bits(product.table[1 << i, 1 << j] >> place & 1 for j in range(8)) for i in range(8)]


class _Quadratic:
    """A quadratic form, but for its constant. Its variables are independent sums; variable 0 is 1."""

    def __init__(self) -> None:
        self._columns = {_ONE: 0}  # of the bits that the sums have
        self._span = Span.numbered([1])
        self._variables: list[_Sum] = [frozenset()]
        self._rows: defaultdict[int, int] = defaultdict(int)  # the variables that each is multiplied with
        self._linear = 0

    def coordinates(self, bits: _Sum) -> int:
        """The variables that make up a sum. If there are none, it becomes one."""
        vector = sum(1 << self._columns.setdefault(bit, len(self._columns)) for bit in bits)
        new = 1 << len(self._variables)
        if (tag := self._span.add_tagged(vector, new)) is not None:
            return tag ^ new
        self._variables.append(bits)
        return new

    def add(self, left: int, right: int) -> None:
        """Their product. The square of a bit is that bit."""
        self._linear ^= left & right ^ (left & 1) * right ^ (right & 1) * left
        for own, other in (left & ~1, right & ~1), (right & ~1, left & ~1):
            for variable in set_bits(own):
                self._rows[variable] ^= other

    def factors(self) -> Iterator[_Sum]:
        """Takes products away until a linear form is left, and gives a basis of their operands."""
        operands = Span()
        for variable in sorted(self._rows):
            if row := self._rows[variable]:
                partner = self._rows[row.bit_length() - 1]
                self.add(row, partner)  # neither of the two is in a product now
                operands.extend((row, partner))
        return map(self._sum, operands.reduced_rows().values())  # these are the shortest, as a rule

    def linear_part(self) -> _Sum:
        return self._sum(self._linear)

    def _sum(self, variables: int) -> _Sum:
        return reduce(xor, (self._variables[each] for each in set_bits(variables)), frozenset[int]())
