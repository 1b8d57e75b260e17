"""Which shares the joint distribution of some bits depends on, found by counting over the randoms."""

import random
from collections.abc import Sequence

import numpy as np

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.support.run import Run
from maskc.verify.gadgets.algebra.polynomials import Polynomial, Symbols

MOST_VARIABLES = 24  # bits of inputs and randoms that are enumerated together
_MOST_BITS = 64  # observed at once: they are packed into one machine word
_SAMPLES = 12  # tries for each share, when not all inputs can be enumerated
_SAMPLED_VARIABLES = 16


def dependence(symbols: Symbols, bits: Sequence[Polynomial], run: Run) -> tuple[int, int]:
    """The shares that the distribution surely depends on, and those that it may depend on."""
    variables = union(union(bit) for bit in bits)
    randoms, inputs = variables & symbols.randoms, variables & ~symbols.randoms
    possible = symbols.shares_of(inputs)
    if not randoms or not possible:
        return possible, possible
    if variables.bit_count() <= MOST_VARIABLES and len(bits) <= _MOST_BITS:
        exact = symbols.shares_of(_influential(bits, randoms, inputs, 0, run))
        return exact, exact
    if randoms.bit_count() > _SAMPLED_VARIABLES:
        return 0, possible
    return _sample(symbols, bits[:_MOST_BITS], randoms, inputs, run), possible


def _sample(symbols: Symbols, bits: Sequence[Polynomial], randoms: int, inputs: int, run: Run) -> int:
    """Shares that change the distribution at some chosen value of the other inputs."""
    by_share: dict[int, int] = {}
    for variable in set_bits(inputs):
        share = symbols.shares.get(variable, 0)
        by_share[share] = by_share.get(share, 0) | 1 << variable
    room = max(1, _SAMPLED_VARIABLES - randoms.bit_count())
    generator, found = random.Random(0), 0
    for share, variables in by_share.items():
        for _ in range(_SAMPLES if share else 0):
            # Products leak at zero above all, so whole shares are often zero.
            others = union(group for group in by_share.values() if generator.random() < 0.6)
            ones = others & generator.getrandbits(inputs.bit_length())
            free = generator.sample(list(set_bits(variables)), min(room, variables.bit_count()))
            if _influential(bits, randoms, union(1 << variable for variable in free), ones, run):
                found |= share
                break
    return found


def _influential(bits: Sequence[Polynomial], randoms: int, free: int, ones: int, run: Run) -> int:
    """The `free` variables that change the distribution. Other inputs are 1 if in `ones`, else 0."""
    places = {variable: place for place, variable in enumerate([*set_bits(randoms), *set_bits(free)])}
    varying = randoms | free
    zeros = ~(varying | ones)
    coefficients: dict[int, int] = {}
    for position, bit in enumerate(bits):
        for term in bit:
            if not term & zeros:
                coefficients[term & varying] = coefficients.get(term & varying, 0) ^ 1 << position
    values = np.zeros(1 << len(places), np.min_scalar_type((1 << len(bits)) - 1))
    for term, coefficient in coefficients.items():
        values[union(1 << places[variable] for variable in set_bits(term))] = coefficient
    for place in places.values():  # the Moebius transform, from coefficients to a truth table
        run.check()
        halves = values.reshape(-1, 2, 1 << place)
        halves[:, 1] ^= halves[:, 0]
    values.reshape(-1, 1 << randoms.bit_count()).sort()
    influential = 0
    for variable in set_bits(free):
        run.check()
        halves = values.reshape(-1, 2, 1 << places[variable])
        if not np.array_equal(halves[:, 0], halves[:, 1]):
            influential |= 1 << variable
    return influential
