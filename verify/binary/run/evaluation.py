"""The values of terms in many runs at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from maskc.core.algebra.word_maps import Values, WordMap, of_function
from maskc.verify.binary.run.terms import FORMULAS, Op, RomTable, Term, cone

SHIFTS = (Op.LSL, Op.LSR, Op.ASR, Op.ROR)


class _Tabulated(Protocol):
    @property
    def at(self) -> Callable[..., Values]: ...


def operation_of(term: Term) -> Op | RomTable:
    """What makes it of its operands."""
    table: RomTable = term.detail
    return table if term.op is Op.LOOKUP else term.op


def operate(operation: Op | _Tabulated, operands: Sequence[Any]) -> Values:
    """On arrays, or on single integers."""
    result: Values = FORMULAS[operation](*operands) if isinstance(operation, Op) else operation.at(*operands)
    return result


@lru_cache(maxsize=1 << 12)
def shift_map(op: Op, amount: int) -> WordMap:
    """Of one of `SHIFTS`, or of an AND, with a constant second operand."""
    return of_function(lambda word: FORMULAS[op](word, amount))


def evaluate(
    roots: Sequence[Term],
    inputs: Callable[[Term], Values],
    cut: Sequence[Term] = (),
    entries: Callable[[RomTable, Values], Values] = RomTable.at,
) -> list[Values]:
    """`inputs` is asked once for each variable that matters, and for each term of `cut`.

    Its arrays are broadcast against each other, and a constant is an array of one word. `entries` reads
    the tables.
    """
    values = {term: inputs(term) for term in cut}
    terms = cone(roots, values)
    uses = Counter([*roots, *(operand for term in terms for operand in term.operands)])
    for term in terms:
        if term.op is Op.CONSTANT:
            values[term] = np.array([term.low])
        elif term.op is Op.VARIABLE:
            values[term] = inputs(term)
        else:
            operands = [values[operand] for operand in term.operands]
            values[term] = (
                entries(term.detail, *operands) if term.op is Op.LOOKUP else operate(term.op, operands)
            )
            for operand in term.operands:
                uses[operand] -= 1
                if not uses[operand]:
                    del values[operand]
    return [values[root] for root in roots]
