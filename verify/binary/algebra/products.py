"""Recognises field products made of look-ups, such as exp[log[x] + log[y]], by trying every pair of bytes."""

from dataclasses import dataclass

import numpy as np

from maskc.core.algebra import word_maps
from maskc.core.algebra.word_maps import Values
from maskc.verify.binary.run.evaluation import evaluate
from maskc.verify.binary.run.terms import Op, Term

_MOST_STEPS = 8  # between the outer look-up and the inner two


@dataclass(frozen=True, eq=False)
class TableProduct:
    """A map of two words that is linear in each. It reads their low bytes alone."""

    table: Values
    is_symmetric: bool
    ones: int

    def at(self, x: Values, y: Values) -> Values:
        return self.table.take((x & 0xFF) << 8 | y & 0xFF)

    def with_constant(self, constant: int, side: int) -> word_maps.Matrix:
        """The linear map that is left when one operand is fixed."""
        line = (self.table.T if side else self.table)[constant & 0xFF]
        return word_maps.of_function(lambda bit: int(line[bit]), 0xFF)


class Products:
    def __init__(self) -> None:
        self._by_shape: dict[object, tuple[TableProduct, bool] | None] = {}
        self._by_content: dict[bytes, TableProduct] = {}

    def match(self, lookup: Term) -> tuple[TableProduct, Term, Term] | None:
        factors: list[Term] = []
        shape = (lookup.detail, _shape(lookup.operands[0], factors, _MOST_STEPS))
        if len(factors) != 2 or any(factor.ones > 0xFF for factor in factors):
            return None
        if shape not in self._by_shape:
            self._by_shape[shape] = self._tabulate(lookup, *factors)
        if (found := self._by_shape[shape]) is None:
            return None
        product, swapped = found
        return product, factors[swapped], factors[not swapped]

    def _tabulate(self, lookup: Term, x: Term, y: Term) -> tuple[TableProduct, bool] | None:
        every = np.arange(256)
        grid = {x: every[:, None] & x.ones, y: every[None, :] & y.ones}
        (table,) = evaluate([lookup], grid.__getitem__, cut=[x, y])
        if table.shape != (256, 256):
            return None
        for view in (table, table.T):
            if any((view[every ^ 1 << bit] != view ^ view[1 << bit]).any() for bit in range(8)):
                return None
        swapped = table.T.tobytes() < table.tobytes()  # so that either order of operands gives one product
        table = np.ascontiguousarray(table.T if swapped else table)
        product = TableProduct(
            table, bool((table == table.T).all()), int(np.bitwise_or.reduce(table, axis=None))
        )
        return self._by_content.setdefault(table.tobytes(), product), swapped


def _shape(term: Term, factors: list[Term], steps: int) -> object:
    """All that the value of `term` depends on besides the `factors`, which are noted on the way."""
    if term.op is Op.CONSTANT:
        return term
    if term.op is Op.LOOKUP:
        index, scale = term.operands[0], None
        if index.op is Op.LSL and index.operands[1].op is Op.CONSTANT:
            index, scale = index.operands
        elif index.op is Op.ADD and index.operands[0] is index.operands[1]:
            return _factor(index.operands[0], factors), term.detail, "doubled"
        return _factor(index, factors), term.detail, scale
    if steps == 0 or term.op is Op.VARIABLE or len(factors) > 2:
        factors += [term] * 3  # no product
        return None
    return term.op, *(_shape(operand, factors, steps - 1) for operand in term.operands)


def _factor(term: Term, factors: list[Term]) -> tuple[int, int]:
    if term not in factors:
        factors.append(term)
    return factors.index(term), term.ones
