"""Polynomials, and the symbols that they are written in.

A monomial is a bit set of symbols. Over GF(2) a polynomial is a set of monomials, so addition is `^`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from maskc.core.algebra.gf2 import set_bits, union

Polynomial = frozenset[int]
FieldPolynomial = dict[int, int]  # a polynomial over any field: the coefficient of each monomial that occurs

ZERO: Polynomial = frozenset()
ONE: Polynomial = frozenset({0})


def sum_of(monomials: Iterable[int]) -> Polynomial:
    """The sum of monomials that may repeat."""
    terms: set[int] = set()
    for monomial in monomials:
        if monomial in terms:
            terms.remove(monomial)
        else:
            terms.add(monomial)
    return frozenset(terms)


@dataclass
class Symbols:
    """A symbol is a variable (an input, a random, or one bit of either) or a function of variables."""

    supports: list[int] = field(default_factory=list)  # by symbol, the variables that it depends on
    shares: dict[int, int] = field(default_factory=dict)  # by secret variable, its share as a bit set
    variables: int = 0
    randoms: int = 0
    uniform: int = 0  # symbols that depend on one random alone and take every value equally often
    independent: int = 0  # symbols in which unequal polynomials are unequal functions

    def add_variable(self, *, random: bool, share: int) -> int:
        """A new variable, as a monomial. With `share` 0, it is public unless it is random."""
        symbol = len(self.supports)
        monomial = self.add_function(1 << symbol, uniform=random)
        self.variables |= monomial
        self.independent |= monomial
        if random:
            self.randoms |= monomial
        if share:
            self.shares[symbol] = share
        return monomial

    def add_function(self, support: int, *, uniform: bool) -> int:
        monomial = 1 << len(self.supports)
        self.supports.append(support)
        if uniform:
            self.uniform |= monomial
        return monomial

    def support(self, monomial: int) -> int:
        functions = monomial & ~self.variables
        return monomial & self.variables | union(self.supports[symbol] for symbol in set_bits(functions))

    def is_uniform(self, monomial: int) -> bool:
        return monomial.bit_count() == 1 and bool(monomial & self.uniform)

    def shares_of(self, variables: int) -> int:
        return union(self.shares.get(variable, 0) for variable in set_bits(variables))
