"""The values of terms in many runs at once."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from maskc.core.algebra.word_maps import Values
from maskc.verify.binary.run.terms import FORMULAS, Op, Term, cone


def operate(term: Term, operands: Sequence[Values]) -> Values:
    """The last operation of `term`, on these values of its operands."""
    result: Values = term.detail.at(*operands) if term.op is Op.LOOKUP else FORMULAS[term.op](*operands)
    return result


def evaluate(
    roots: Sequence[Term], inputs: Callable[[Term], Values], cut: Sequence[Term] = ()
) -> list[Values]:
    """`inputs` is asked once for each variable that matters, and for each term of `cut`.

    Its arrays are broadcast against each other, and a constant is an array of one word.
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
            values[term] = operate(term, [values[operand] for operand in term.operands])
            for operand in term.operands:
                uses[operand] -= 1
                if not uses[operand]:
                    del values[operand]
    return [values[root] for root in roots]
