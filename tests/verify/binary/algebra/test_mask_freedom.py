"""What is said to depend on no mask is checked against every input."""

import random
from collections import Counter
from functools import reduce
from itertools import product

import numpy as np
import pytest

from maskc.core.support.run import Run
from maskc.verify.binary import Argument, ArgumentKind
from maskc.verify.binary.algebra.forms import Forms, atoms_below, whole
from maskc.verify.binary.algebra.integer_products import columns_of
from maskc.verify.binary.algebra.mask_freedom import MaskFreedom
from maskc.verify.binary.by_events.samples import Samples
from maskc.verify.binary.run.evaluation import evaluate
from maskc.verify.binary.run.terms import RomTable, Terms, Variable
from maskc.verify.machine.armv7m.instruction import WORD

ARGUMENTS = [Argument(ArgumentKind.SECRET, 8, 2)]
EVERY = np.arange(1 << 12)  # two secrets, their masks and two randoms, of two bits each
SPARSE = [0x11111111] * 4 + [0x1111, 0x10101010, 0x13]
LOG = RomTable(0, {0: 5, 1: 0, 2: 1, 3: 2}, False)
EXP = RomTable(0, dict(enumerate([1, 2, 3, 1, 2, *[0] * 6])), False)


def is_shown_free(term):
    forms = Forms(ARGUMENTS)
    return MaskFreedom(forms, Run()).holds([forms.of(term)])


def is_free(term):
    def value(leaf):
        at = leaf.detail
        if at.kind is ArgumentKind.RANDOM:
            return EVERY >> 2 * at.index & 3
        return (EVERY >> 4 + 2 * at.index ^ at.share * (EVERY >> 8 + 2 * at.index)) & 3

    by_secrets = np.broadcast_to(evaluate([term], value)[0], EVERY.shape).reshape(16, -1)
    return bool((by_secrets == by_secrets[:, :1]).all())


def masked_sum(rng, slips):
    """The sum of the shares after a few random gadgets, each of whose terms slips with that probability."""
    terms = Terms()
    randoms = [terms.variable(Variable(ArgumentKind.RANDOM, f"r{n}", index=n, bits=2)) for n in range(2)]
    values = [
        [terms.variable(Variable(ArgumentKind.SECRET, f"x{word}.{n}", 0, word, n, 2)) for n in range(2)]
        for word in range(2)
    ]

    def in_field(a, b):
        return terms.lookup(EXP, terms.add(terms.lookup(LOG, a), terms.lookup(LOG, b)))

    def slipped(term):
        return terms.and_(term, rng.randrange(3)) if rng.random() < slips else term

    for _ in range(rng.randrange(1, 6)):
        a, b = values[-1], rng.choice(values)
        step = rng.choice(["and", "and", "field", "xor", "not", "low", "shift", "junk"])
        if step in ("and", "field"):
            times = terms.and_ if step == "and" else in_field
            b = [terms.xor(share, randoms[1]) for share in b]  # or a share may meet itself
            parts = [slipped(times(x, y)) for x, y in product(a, b)]
            rng.shuffle(parts)
            made = [reduce(terms.xor, some, randoms[0]) for some in (parts[:1], parts[1:])]
        elif step == "xor":
            made = list(map(terms.xor, a, b))
        elif step == "not":
            made = [terms.xor(a[0], 3), a[1]]
        elif step == "junk":  # in a bit that a later step may drop
            made = [terms.xor(a[0], terms.and_(randoms[0], 2 * bool(slips))), a[1]]
        else:
            made = [slipped(terms.and_(x, 1) if step == "low" else terms.lsr(x, 1)) for x in a]
        values.append(made)
    total = terms.xor(*values[-1])
    return terms.add(total, terms.xor(*values[0])) if rng.random() < 0.3 else total


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 600), marks=pytest.mark.full)])
def test_random_gadgets_right_and_spoilt(seeds):
    found = Counter()
    for seed in seeds:
        right, spoilt = (masked_sum(random.Random(seed), slips) for slips in (0, 0.1))
        assert is_free(right) and is_shown_free(right), seed
        found[is_shown_free(spoilt), is_free(spoilt)] += 1
        assert not found[True, False], seed
    assert min(found[True, True], found[False, False]) > len(seeds) // 5


def test_a_mask_that_shows_for_one_input_in_many():
    terms = Terms()
    word = terms.variable(Variable(ArgumentKind.PUBLIC, "p"))
    mask = terms.variable(Variable(ArgumentKind.RANDOM, "r"))
    for amount in (16, 8, 4, 2, 1):
        word = terms.and_(word, terms.lsr(word, amount))
    assert not is_shown_free(terms.and_(word, mask))


def accumulated(rng, terms, words):
    """The low and high word after some UMLALs on sparse operands, with parts of the sum cut now and then."""
    low = high = terms.constant(0)
    for _ in range(rng.randrange(1, 5)):
        a, b = (terms.and_(rng.choice(words), rng.choice(SPARSE) << rng.randrange(4) & WORD) for _ in "ab")
        old = terms.and_(low, rng.choice([WORD, WORD, 0x22222222]))
        high = terms.and_(high, rng.choice([WORD, WORD, 0x22222222]))
        low = terms.add(terms.mul(a, b), old)
        carry = terms.below(low, old if rng.random() < 0.9 else a)
        high = terms.add(terms.add(terms.mul_high(a, b), high), carry)
    return low, high


def test_a_column_that_no_carry_reaches_is_the_xor_of_its_terms():
    checked = 0
    for seed in range(150):
        terms, forms, rng = Terms(), Forms([]), random.Random(seed)
        words = [terms.variable(Variable(ArgumentKind.RANDOM, f"r{n}", index=n)) for n in range(3)]
        draws = np.random.default_rng(seed).integers(0, 1 << 32, (3, 3, 200))
        columns = np.bitwise_or.reduce(draws)  # mostly ones, which carry the most
        columns[:, 0] = WORD
        samples = Samples([], 200, {word.detail: column for word, column in zip(words, columns, strict=True)})
        for word in accumulated(rng, terms, words):
            for atom in forms.of(word):
                operands = list({o for below in atoms_below([whole(atom)]) for o in below.operands})
                value, *rest = samples.of_forms([whole(atom), *(operand.form for operand in operands)])
                values = dict(zip(operands, rest, strict=True))
                for place, (edges, single) in columns_of(atom).items():
                    bits = [(values[x] & i > 0) & (values[y] & j > 0) for (x, i), (y, j) in edges]
                    bits += [values[operand] >> at & 1 for operand, at in single]
                    assert (sum(bits) & 1 == value >> place & 1).all(), (seed, place)
                    checked += len(bits) > 1
    assert checked > 300
