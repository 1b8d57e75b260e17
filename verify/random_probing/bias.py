"""Which inputs the bias of one Boolean function depends on, the bias being taken over its randoms.

A joint distribution of bits is determined by the biases of their sums. So it depends on an input exactly
when one of those biases does, and a set of wires can be judged one sum at a time.
"""

from maskc.core.algebra.gf2 import union
from maskc.verify.gadgets.algebra.polynomials import ONE, Polynomial, sum_of


def influences(function: Polynomial, randoms: int) -> int | None:
    """The variables that change the bias. Always found for a quadratic function; otherwise perhaps None.

    Write the function as r * g + h. Averaging over r leaves h where g is 0, and nothing elsewhere.
    """
    constrained = 0
    while present := union(function) & randoms:
        random = present & -present
        factor = frozenset(term ^ random for term in function if term & random)
        function = frozenset(term for term in function if not term & random)
        if factor == ONE:
            return 0
        variables = union(factor)
        solvable = variables & ~union(term for term in factor if term.bit_count() > 1)
        if variables & randoms:
            solvable &= randoms  # g is 0 for one value of that random, whatever the inputs
        elif solvable == variables:
            constrained |= variables  # the bias is 0 off a hyperplane of the inputs
        else:
            return None
        if not solvable:
            return None
        solved = solvable & -solvable
        function = _substitute(function, solved, factor - {solved})
    return constrained | union(function)


def _substitute(function: Polynomial, variable: int, value: Polynomial) -> Polynomial:
    holders = frozenset(term for term in function if term & variable)
    return (function - holders) ^ sum_of(term ^ variable | other for term in holders for other in value)
