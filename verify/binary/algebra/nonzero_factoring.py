"""What is known of a product z x, where z is a non-zero mask and x is never 0.

It is itself a non-zero mask, whatever x is. That x is never 0 must be proved from the code: as a rule, x is a
value plus its Dirac function, a tree of ANDs.
"""

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np

from maskc.core.algebra import word_maps
from maskc.core.algebra.gf2 import Span, set_bits
from maskc.core.algebra.word_forms import add, mapped, ones, total
from maskc.core.algebra.word_maps import Values
from maskc.core.support.run import Run
from maskc.verify.binary.algebra.factoring import Factoring
from maskc.verify.binary.algebra.forms import (
    ONE,
    Atom,
    AtomOperand,
    AtomRole,
    Form,
    Forms,
    atoms_below,
    value_of,
    whole,
)
from maskc.verify.binary.algebra.products import TableProduct
from maskc.verify.binary.run.evaluation import operate
from maskc.verify.binary.run.terms import Op, RomTable

_MOST_GATES = 32  # single bits of ANDs, looked into to show that a value is not 0
_MOST_OPERATIONS = 8  # between a product and the one that takes its mask off again


class NonzeroFactoring(Factoring):
    """Also sees a non-zero mask cancel, as in z / (z x)."""

    def __init__(self, forms: Forms, run: Run) -> None:
        super().__init__(forms, run)
        self._factors: dict[Atom, tuple[Atom, AtomOperand] | None] = {}
        self._unmasked: dict[Atom, Atom] = {}
        self._tables: dict[bytes, RomTable] = {}

    def settle(self, form: Form, depth: int = 0) -> Form:
        form = super().settle(form, depth)
        products = [atom for atom in form if atom.masks and isinstance(atom.operation, TableProduct)]
        for atom in products:
            if atom not in self._unmasked:
                self._unmasked[atom] = self._without_mask(atom)
        changes = (mapped(form[atom], add(whole(atom), whole(self._unmasked[atom]))) for atom in products)
        return total([form, *changes])

    def hides(self, probes: Sequence[Form]) -> bool:
        """Whether secrets reach the probes only through such products, each with a mask of its own."""
        settled = [self.settle(probe) for probe in probes]
        operands = [operand.form for atom in atoms_below(settled) for operand in atom.operands]
        readers = Counter(atom for form in (*settled, *operands) for atom in form)
        pending, seen = [atom for form in settled for atom in form], set()
        while pending:
            if (atom := pending.pop()) in seen or not atom.has_secret:
                continue
            seen.add(atom)
            if not atom.operands:
                return False
            if not (factors := self._factors_of(atom)) or readers[factors[0]] > 1:
                pending += [below for operand in atom.operands for below in operand.form]
        return True

    def _factors_of(self, atom: Atom) -> tuple[Atom, AtomOperand] | None:
        """z and x, if the atom is z x, and so takes each value but 0 for one z."""
        if atom not in self._factors:
            self._factors[atom] = None
            for side in range(2) if isinstance(atom.operation, TableProduct) else ():
                own, other = atom.operands[side], atom.operands[1 - side]
                mask = next(iter(own.form), ONE)
                if (
                    mask.role is AtomRole.NONZERO
                    and own.form == whole(mask)
                    and not ones(other.form) & ~mask.ones
                    and _permutes(atom, side, mask.ones)
                    and is_never_zero(self.settle(other.form))
                ):
                    self._factors[atom] = mask, other
        return self._factors[atom]

    def _without_mask(self, top: Atom) -> Atom:
        """A table of x, if the atom is computed from z x and z alone and is the same for every z."""
        above: set[Atom] = set()
        leaves: set[Atom] = set()
        pending = [top]
        while pending and len(above) <= _MOST_OPERATIONS:
            if (atom := pending.pop()).operands and not self._factors_of(atom):
                above.add(atom)
                pending += [below for operand in atom.operands for below in operand.form]
            elif atom is not ONE:
                leaves.add(atom)
        product = max(leaves, key=lambda atom: atom.number, default=ONE)
        if pending or not (factors := self._factors_of(product)) or leaves != {product, factors[0]}:
            return top
        mask, base = factors
        units = np.arange(1, mask.ones + 1)
        values: dict[Atom, Values] = {mask: units[:, None]}
        arguments = [units[None, :] if operand is base else values[mask] for operand in product.operands]
        values[product] = operate(product.operation, arguments)
        for atom in sorted(above, key=lambda atom: atom.number):
            values[atom] = operate(
                atom.operation, [value_of(o.form, values.__getitem__) for o in atom.operands]
            )
        results = np.broadcast_to(values[top], (len(units), len(units)))
        if (results != results[0]).any():
            return top
        entries = dict(enumerate([0, *results[0].tolist()]))
        table = self._tables.setdefault(results[0].tobytes(), RomTable(0, entries, False))
        return self._forms.atom(table, (base,), top.ones)


def _permutes(product: Atom, side: int, most: int) -> bool:
    """Whether, with any value from 1 to `most` on the other side, it permutes those values."""
    units = np.arange(1, most + 1)
    table = operate(product.operation, [units[None, :], units[:, None]][:: 1 - 2 * side])
    return bool((np.sort(table, axis=1) == units).all())


def is_never_zero(form: Form) -> bool:
    """Supposes that it is 0, and looks for a contradiction. An AND with a known operand is linear."""
    system = _System()
    for bit in set_bits(ones(form)):
        system.zeros.add(system.vector(form, bit))
    gates: list[list[int]] = []
    while system.ands and len(gates) < _MOST_GATES:
        _, bit, atom = heapq.heappop(system.ands)
        gates.append([system.vector(f, bit) for f in (whole(atom), *(o.form for o in atom.operands))])
    known = -1
    while known < system.zeros.rank:
        known = system.zeros.rank
        for result, a, b in gates:
            for fixed, other in (a, b), (b, a):
                if (value := system.zeros.reduce(fixed)) <= 1:
                    system.zeros.add(result ^ other * value)
    return 1 in system.zeros


class _System:
    """Linear equations over GF(2). Bit 0 of a vector is the constant, and each other is a bit of an atom."""

    def __init__(self) -> None:
        self.zeros = Span()  # the vectors that are supposed to be 0
        self.ands: list[tuple[int, int, Atom]] = []  # a heap of the bits of ANDs, the latest first
        self._places = {(ONE, 0): 0}

    def vector(self, form: Form, bit: int) -> int:
        vector = 0
        for atom, matrix in form.items():
            for read in set_bits(word_maps.row(matrix, bit) & atom.ones):
                if (atom, read) not in self._places and atom.operation is Op.AND:
                    heapq.heappush(self.ands, (-atom.number, read, atom))
                vector ^= 1 << self._places.setdefault((atom, read), len(self._places))
        return vector
