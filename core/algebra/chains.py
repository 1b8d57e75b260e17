"""Chains for x^e in GF(2^k) with the fewest multiplications, squarings being free.

Exponents that differ by squarings form a cyclotomic class, so the search runs over classes: Carlet,
Goubin, Prouff, Quisquater and Rivain call the result the masking complexity of the power.
A wide field has too many classes, and takes the better of two classic methods instead.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, count, pairwise

from maskc.core.algebra.scalars import Field, is_wide


@dataclass(frozen=True)
class Product:
    exponent: int
    left: int
    right: int


@dataclass(frozen=True)
class Frobenius:
    """x^exponent as (x^base)^power, where `power` is a power of two."""

    exponent: int
    base: int
    power: int


AdditionChain = tuple[Product | Frobenius, ...]

# Ways to cut an exponent's binary digits: runs of ones, and sliding windows of 1 to 5 digits.
_WINDOWS = ("1+", "1", *(f"1(?:[01]{{0,{inner}}}1)?" for inner in range(4)))


@cache
def shortest_chain(field: Field, exponent: int) -> AdditionChain:
    """Of the shortest chains, one with few refreshes and then with few Frobenius maps.

    In a wide field, a short one.
    """
    if is_wide(field):
        chains = (_by_windows(exponent, window) for window in _WINDOWS)
        return min(chains, key=lambda chain: (sum(isinstance(step, Product) for step in chain), len(chain)))
    search = _Search(field)
    for length in count():
        if routes := list(search.routes((1,), search.leader[exponent], length)):
            return min((search.spell_out(route, exponent) for route in routes), key=search.cost)
    raise AssertionError("unreachable")


def _by_windows(exponent: int, window: str) -> AdditionChain:
    """Horner's rule over the windows. A run of ones comes from one of half its length, as in an inverse."""
    steps: dict[int, Product | Frobenius] = {}

    def joined(high: int, digits: int, low: int) -> int:
        moved = high << digits
        if digits:
            steps.setdefault(moved, Frobenius(moved, high, 1 << digits))
        if low:
            steps.setdefault(moved + low, Product(moved + low, moved, low))
        return moved + low

    def made(odd: int) -> int:
        if odd == 1 or odd in steps:
            return odd
        if odd & odd + 1:
            return joined(made(odd - 2), 0, joined(1, 1, 0))
        length = odd.bit_length()
        digits = 1 if length % 2 else length // 2
        return joined(made(odd >> digits), digits, (1 << digits) - 1)

    digits = f"{exponent:b}"
    first, *others = re.finditer(window, digits)
    total, end = made(int(first[0], 2)), first.end()
    for match in others:
        total, end = joined(total, match.end() - end, made(int(match[0], 2))), match.end()
    joined(total, len(digits) - end, 0)
    return tuple(steps.values())


@cache
def addition_chain(exponent: int) -> AdditionChain:
    """Few products where a square counts as one: the shortest chain that always extends its last step."""

    def extended(known: tuple[int, ...], steps: int) -> tuple[int, ...] | None:
        if known[-1] >= exponent or known[-1] << steps < exponent:
            return known if known[-1] == exponent else None
        attempts = (extended((*known, known[-1] + other), steps - 1) for other in reversed(known))
        return next(filter(None, attempts), None)

    found = next(filter(None, (extended((1,), steps) for steps in count())))
    return tuple(Product(total, left, total - left) for left, total in pairwise(found))


class _Search:
    def __init__(self, field: Field) -> None:
        self._field = field
        exponents = range(1, field.mask + 1)
        self._conjugates = {e: [field.reduce_exponent(e << i) for i in range(field.bits)] for e in exponents}
        self.leader = {e: min(conjugates) for e, conjugates in self._conjugates.items()}

    def _sums(self, a: int, b: int) -> Iterator[int]:
        return (self.leader[self._field.reduce_exponent(a + other)] for other in self._conjugates[b])

    def routes(self, known: tuple[int, ...], target: int, length: int) -> Iterator[tuple[int, ...]]:
        """The ways to add `length` classes to `known`, ending in `target`."""
        if not length:
            if known[-1] == target:
                yield known
            return
        reachable = {e for a, b in combinations_with_replacement(known, 2) for e in self._sums(a, b)}
        for leader in sorted((reachable if length > 1 else reachable & {target}) - set(known)):
            yield from self.routes((*known, leader), target, length - 1)

    def spell_out(self, route: tuple[int, ...], exponent: int) -> AdditionChain:
        chain: AdditionChain = ()
        for position, leader in enumerate(route[1:], 1):
            available = [e for known in route[:position] for e in self._conjugates[known]]
            options = []
            for left, right in combinations_with_replacement(available, 2):
                if self.leader[total := self._field.reduce_exponent(left + right)] == leader:
                    option = (*self._with(self._with(chain, left), right), Product(total, left, right))
                    options.append(self._with(option, exponent) if leader == route[-1] else option)
            chain = min(options, key=self.cost)
        return self._with(chain, exponent)

    def _with(self, chain: AdditionChain, exponent: int) -> AdditionChain:
        made = [1, *(step.exponent for step in chain)]
        if exponent in made:
            return chain
        base = next(e for e in made if self.leader[e] == self.leader[exponent])
        return (*chain, Frobenius(exponent, base, 1 << self._conjugates[base].index(exponent)))

    def cost(self, chain: AdditionChain) -> tuple[int, int]:
        """A product of two members of one class needs a refresh."""
        products = [step for step in chain if isinstance(step, Product)]
        return sum(self.leader[step.left] == self.leader[step.right] for step in products), len(chain)
