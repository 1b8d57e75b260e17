"""Power chains compute their power, with as few products as a breadth-first search needs."""

import random

import pytest

from maskc.core.algebra.chains import Product, shortest_chain
from maskc.core.algebra.scalars import Field

POLYNOMIALS = [0x3, 0x7, 0xB, 0x13, 0x25, 0x43, 0x83, pytest.param(0x11B, marks=pytest.mark.full)]


def fewest_products(bits):
    """By exponent. A state is the set of all exponents at hand, which squaring never leaves."""
    order = (1 << bits) - 1

    def squares(exponent):
        return frozenset(((exponent << i) - 1) % order + 1 for i in range(bits))

    states, fewest, length = {squares(1)}, dict.fromkeys(squares(1), 0), 0
    while len(fewest) < order:
        length += 1
        states = {state | squares(e) for state in states for e in {a + b for a in state for b in state}}
        fewest = {e: length for state in states for e in state} | fewest
    return fewest


def exponents_made(chain):
    """What each step really computes, by the exponent that it names."""
    made = {1: 1}
    for step in chain:
        is_product = isinstance(step, Product)
        assert is_product or step.power.bit_count() == 1
        made[step.exponent] = (
            made[step.left] + made[step.right] if is_product else made[step.base] * step.power
        )
    return made


@pytest.mark.parametrize("polynomial", POLYNOMIALS)
def test_every_chain_is_right_and_shortest(polynomial):
    field = Field(polynomial.bit_length() - 1, polynomial)
    for exponent, fewest in fewest_products(field.bits).items():
        chain = shortest_chain(field, exponent)
        made = exponents_made(chain)
        assert (list(made.values())[-1] - exponent) % field.mask == 0
        assert sum(isinstance(step, Product) for step in chain) == fewest


def test_chains_in_a_wide_field_are_right_and_short():
    field, rng = Field(128, 1 << 128 | 0x87), random.Random(0)
    products = {}
    for exponent in (*range(2, 600), field.mask - 1, field.mask, *(rng.getrandbits(128) for _ in range(50))):
        chain = shortest_chain(field, exponent)
        made = exponents_made(chain)
        assert made[chain[-1].exponent] == exponent
        products[exponent] = sum(isinstance(step, Product) for step in chain)
        assert products[exponent] < min(exponent.bit_count(), 40)
    assert products[field.mask - 1] == 12  # for 127 ones: six doublings, and six single ones
