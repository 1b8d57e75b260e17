"""Reads bits of sums of integer products as quadratic forms over GF(2), as carry-less products need.

Such a sum is a number of terms in each column. Where the lower columns cannot carry into one, whatever the
terms are, its bit is the XOR of its own terms.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from maskc.core.algebra.gf2 import set_bits
from maskc.core.algebra.word_forms import ones
from maskc.verify.binary.algebra.forms import Atom, AtomOperand, whole
from maskc.verify.binary.run.terms import Op
from maskc.verify.machine.armv7m.instruction import WORD

_PRODUCTS = (Op.MUL, Op.MUL_HIGH)
_MOST_SUMMANDS = 32

Parity = tuple[AtomOperand, int]  # the XOR of these bits of an operand
Edge = tuple[Parity, Parity]  # their product


class Column(NamedTuple):
    edges: list[Edge]
    single: list[tuple[AtomOperand, int]]  # each an operand, and a place in it


def columns_of(atom: Atom) -> dict[int, Column]:
    """Those that no carry reaches, by their place. There are none unless the atom is a sum with a product."""
    summands = _summands(atom)
    if not any(isinstance(each, Atom) and each.operation in _PRODUCTS for each in summands):
        return {}
    found, most = {}, _most_carried(summands)
    for place, column in enumerate(_columns(summands)):
        if not most >> place:
            found[place] = column
        most += len(column.edges) + len(column.single) << place
    return found


def _whole_atom(operand: AtomOperand) -> Atom | None:
    atom = next(iter(operand.form), None)
    return atom if atom and operand.form == whole(atom) else None


def _summands(atom: Atom) -> list[Atom | AtomOperand]:
    """It is their sum modulo 2^32. An atom among them is half a product, or the carry of a sum."""
    if atom.operation is not Op.ADD:
        return [atom] * (atom.operation in _PRODUCTS)
    found: list[Atom | AtomOperand] = []
    pending = list(atom.operands)
    while pending:
        inner = _whole_atom(operand := pending.pop())
        if inner and inner.operation is Op.ADD and len(found) + len(pending) < _MOST_SUMMANDS:
            pending += inner.operands
        else:
            found.append(inner if inner and (inner.operation in _PRODUCTS or _sum_below(inner)) else operand)
    return found


def _sum_below(atom: Atom) -> Atom | None:
    """a + b, if the atom is its carry: a + b < b."""
    total = _whole_atom(atom.operands[0]) if atom.operation is Op.BELOW else None
    return total if total and total.operation is Op.ADD and atom.operands[1] in total.operands else None


def _columns(summands: list[Atom | AtomOperand]) -> list[Column]:
    """All but what comes up from a low word."""
    columns = [Column([], []) for _ in range(32)]
    for each in summands:
        if isinstance(each, AtomOperand):
            for place in set_bits(ones(each.form)):
                columns[place].single.append((each, place))
        elif each.operation in _PRODUCTS:
            for place, edge in _terms(each):
                if (place >= 32) == (each.operation is Op.MUL_HIGH):
                    columns[place % 32].edges.append(edge)
    return columns


def _terms(product: Atom) -> Iterator[tuple[int, Edge]]:
    x, y = product.operands
    for i in set_bits(ones(x.form)):
        for j in set_bits(ones(y.form)):
            yield i + j, ((x, 1 << i), (y, 1 << j))


def _most_carried(summands: list[Atom | AtomOperand]) -> int:
    """A bound on what the high halves of products, and the carries, bring up from low words.

    Each entry of `lows` stands for n >> 32 of some n. It has the low word of n, and a bound on n. The carry
    of the sum of two low words joins their entries, which bounds the three more tightly than each alone.
    """
    lows: list[tuple[Hashable, int]] = []

    def take(operand: AtomOperand) -> int:
        atom = _whole_atom(operand)
        word = atom.operands if atom and atom.operation is Op.MUL else atom
        if entry := next((entry for entry in lows if entry[0] == word), None):
            lows.remove(entry)
            return entry[1]
        return _largest(atom) if atom and _summands(atom) else ones(operand.form)

    atoms = sorted((each for each in summands if isinstance(each, Atom)), key=lambda atom: atom.number)
    for atom in atoms:
        if atom.operation is Op.MUL_HIGH:
            lows.append((atom.operands, sum(1 << place for place, _ in _terms(atom) if place < 32)))
    for atom in atoms:
        if total := _sum_below(atom):
            lows.append((total, sum(map(take, total.operands))))
    return sum(most >> 32 for _, most in lows)


def _largest(atom: Atom) -> int:
    summands = _summands(atom)
    if any(isinstance(each, Atom) and each.operation is not Op.MUL for each in summands):
        return WORD
    return min(WORD, sum(len(a) + len(b) << place for place, (a, b) in enumerate(_columns(summands))))
