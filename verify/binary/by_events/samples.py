"""Concrete values for the inputs of many runs. They are seeded, so a check always gives the same answer."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from maskc.core.algebra import word_maps
from maskc.core.algebra.word_maps import Values
from maskc.verify.binary.algebra.forms import Atom, Form, atoms_below, value_of
from maskc.verify.binary.algebra.sharings import is_secret, is_share, parts_of
from maskc.verify.binary.run.arguments import Argument, ArgumentKind
from maskc.verify.binary.run.evaluation import evaluate, operate
from maskc.verify.binary.run.terms import Term, Variable


def uniform(variable: Variable, count: int, purpose: str = "") -> Values:
    generator = np.random.default_rng(zlib.crc32(f"{purpose} {variable.name}".encode()))
    return generator.integers(variable.nonzero, 1 << variable.bits, count)


class Samples:
    """`count` runs. An input that is not `given` is drawn: a mask anew for each run, any other once."""

    def __init__(self, arguments: Sequence[Argument], count: int, given: Mapping[Variable, Values]) -> None:
        self._arguments = arguments
        self.count = count
        self.given = given

    def input(self, variable: Variable) -> Values:
        """Also of the secrets and the masks that shares are made of."""
        if variable in self.given:
            return self.given[variable]
        if variable.kind is ArgumentKind.PUBLIC or is_secret(variable):
            return np.broadcast_to(uniform(variable, 1), self.count)
        if is_share(variable):
            share = np.zeros(self.count, dtype=np.int64)
            for part, matrix in parts_of(variable, self._arguments):
                share ^= word_maps.apply(matrix, self.input(part))
            return share
        return uniform(variable, self.count)

    def of_terms(self, terms: Sequence[Term]) -> Values:
        """One row for each term."""
        return self._table(evaluate(terms, lambda term: self.input(term.detail)))

    def of_forms(self, forms: Sequence[Form]) -> Values:
        values: dict[Atom, Values] = {}
        for atom in atoms_below(forms):
            operands = [value_of(operand.form, values.__getitem__) for operand in atom.operands]
            values[atom] = self.input(atom.variable) if atom.variable else operate(atom.operation, operands)
        return self._table([value_of(form, values.__getitem__) for form in forms])

    def _table(self, rows: Sequence[Values]) -> Values:
        table = np.array([np.broadcast_to(row, self.count) for row in rows], dtype=np.int64)
        return table.reshape(len(rows), self.count)
