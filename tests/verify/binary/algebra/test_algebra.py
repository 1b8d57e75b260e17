"""Terms, their bounds and their forms all mean what the concrete machine computes."""

import random

import numpy as np
import pytest

from maskc.core.algebra import word_maps
from maskc.core.support.run import Run
from maskc.verify.binary import Argument, ArgumentKind
from maskc.verify.binary.algebra.factoring import Factoring
from maskc.verify.binary.algebra.forms import Forms, has_mask
from maskc.verify.binary.algebra.products import factors_of
from maskc.verify.binary.by_events.samples import Samples
from maskc.verify.binary.run.terms import RomTable, Terms, Variable
from maskc.verify.machine.concrete import Core

ARGUMENTS = [Argument(ArgumentKind.SECRET, 8, 2)]
CONSTANTS = [0, 1, 2, 3, 7, 0x1B, 0xFF, 0x100, 0xFF00, 0x0F0F0F0F, 0x80000000, 0xFFFFFF00, 0xFFFFFFFF]
ARITHMETIC = ["xor"] * 4 + ["and_", "or_", "add"] * 3 + ["mul", "mul_high", "divide", "below"]
RUNS = 24


def share(terms, word, number, bits=32):
    return terms.variable(Variable(ArgumentKind.SECRET, f"arg1.share{number}[{word}]", 0, word, number, bits))


def random_terms(rng, samples):
    """Terms, and what the concrete reading makes of the same operations."""
    terms, core = Terms(), Core(None)
    leaves = [share(terms, word, n, bits) for word, bits in enumerate((32, 3)) for n in range(2)]
    leaves += [terms.variable(Variable(ArgumentKind.NONZERO, "nonzero", bits=8, nonzero=True))]
    leaves += [terms.variable(Variable(ArgumentKind.PUBLIC, "public", bits=1))]
    made = [(leaf, samples.input(leaf.detail).tolist()) for leaf in leaves]
    for _ in range(60):
        (a, xs), (b, ys) = rng.choice(made), rng.choice(made)
        name = rng.choice([*ARITHMETIC, "lsl", "lsr", "asr", "ror", "leading_zeros", "lookup"])
        if name == "leading_zeros":
            made.append((terms.leading_zeros(a), [core.leading_zeros(x) for x in xs]))
        elif name == "lookup":
            is_affine, factor = rng.random() < 0.5, rng.randrange(4)
            entries = {i: i << factor ^ i ^ 5 if is_affine else rng.randrange(300) for i in range(8)}
            made.append(
                (terms.lookup(RomTable(0, entries, False), terms.and_(a, 7)), [entries[x & 7] for x in xs])
            )
        else:
            if rng.random() < 0.5:
                value = rng.choice(CONSTANTS)
                b, ys = terms.constant(value), [value] * RUNS
            if name not in ARITHMETIC:
                b, ys = terms.and_(b, 0xFF), [y & 0xFF for y in ys]
            elif rng.random() < 0.5:
                a, xs, b, ys = b, ys, a, xs
            made.append((getattr(terms, name)(a, b), list(map(getattr(core, name), xs, ys))))
    return made


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 5000), marks=pytest.mark.full)])
def test_random_terms(seeds):
    for seed in seeds:
        samples = Samples(ARGUMENTS, RUNS, {})
        terms, expected = zip(*random_terms(random.Random(seed), samples), strict=True)
        for term, values in zip(terms, expected, strict=True):
            assert all(term.low <= v <= term.high and v & ~term.ones == 0 for v in values), (seed, term)
        forms = Forms(ARGUMENTS)
        plain = [forms.of(term) for term in terms]
        settled = list(map(Factoring(forms, Run()).settle, plain))
        for values in (samples.of_terms(terms), samples.of_forms(plain), samples.of_forms(settled)):
            assert values.tolist() == list(expected), seed


def test_sums_of_products_keep_their_value_when_factored():
    for seed in range(300):
        rng, terms, forms = random.Random(seed), Terms(), Forms(ARGUMENTS)
        operands = [share(terms, word, n) for word in range(2) for n in range(2)]
        total = terms.constant(0)
        for _ in range(rng.randrange(2, 8)):
            a, b = (terms.xor(rng.choice(operands), rng.choice([0, 0, 0xFF, 0xFFFFFFFF])) for _ in range(2))
            total = terms.xor(total, terms.and_(a, b))
        samples, settled = Samples(ARGUMENTS, RUNS, {}), Factoring(forms, Run()).settle(forms.of(total))
        assert samples.of_forms([settled]).tolist() == samples.of_terms([total]).tolist(), seed


@pytest.mark.parametrize("products", [3, 4])
def test_only_all_partial_products_are_free_of_masks(products):
    terms, forms = Terms(), Forms(ARGUMENTS)
    total = terms.constant(0)
    for n in range(products):
        total = terms.xor(total, terms.and_(share(terms, 0, n // 2), share(terms, 1, n % 2)))
    assert has_mask(Factoring(forms, Run()).settle(forms.of(total))) == (products < 4)


def test_a_long_sum_is_folded(monkeypatch):
    monkeypatch.setattr("maskc.verify.binary.algebra.forms._LONGEST_FORM", 5)
    terms, samples = Terms(), Samples([], RUNS, {})
    total = terms.constant(1)
    for n in range(20):
        total = terms.xor(terms.ror(total, 3), terms.variable(Variable(ArgumentKind.RANDOM, f"r{n}")))
    forms = Forms([])
    short, whole = forms.folded(total), forms.of(total)
    assert (len(short) <= 5, len(whole)) == (True, 21)
    assert samples.of_forms([short, whole]).tolist() == samples.of_terms([total, total]).tolist()


@pytest.mark.parametrize("slip", [0, 1])
def test_a_product_by_a_constant_through_two_tables_is_linear(slip):
    powers = [1, 2, 4, 3, 6, 7, 5]  # of x, modulo x^3 + x + 1
    log = RomTable(0, {0: 14} | {power: n for n, power in enumerate(powers)}, False)
    exp = RomTable(0, dict(enumerate([*powers, *powers, *[slip] * 7])), False)
    terms, forms, samples = Terms(), Forms(ARGUMENTS), Samples(ARGUMENTS, 64, {})
    a, b = (terms.lookup(exp, terms.add(terms.lookup(log, share(terms, 0, n, 3)), 3)) for n in range(2))
    total = terms.xor(a, b)
    assert has_mask(forms.of(total)) == bool(slip)
    assert samples.of_forms([forms.of(total)]).tolist() == samples.of_terms([total]).tolist()


def test_pseudo_inverses():
    rng, words = random.Random(0), np.array([0, 1, 0xDEADBEEF, 0xFFFFFFFF])
    for _ in range(100):
        narrow = word_maps.masking(rng.getrandbits(32))
        matrix = word_maps.compose(rng.getrandbits(1024), word_maps.compose(narrow, rng.getrandbits(1024)))
        inverse = word_maps.pseudo_inverse(matrix)
        assert word_maps.compose(matrix, word_maps.compose(inverse, matrix)) == matrix
        assert word_maps.inputs(inverse).bit_count() == word_maps.outputs(inverse).bit_count()
        there_and_back = word_maps.apply(inverse, word_maps.apply(matrix, words))
        assert (there_and_back == word_maps.apply(word_maps.compose(inverse, matrix), words)).all()


def test_the_factors_of_a_look_up():
    terms, table = Terms(), RomTable(0, {i: i * i % 251 for i in range(512)}, False)
    x, y, z = (share(terms, word, 0, 8) for word in range(3))

    def product(a, b):
        return terms.lookup(table, terms.add(terms.lookup(table, a), terms.lookup(table, b)))

    (shape, factors), (same, others) = factors_of(product(x, y)), factors_of(product(y, z))
    assert (shape, set(factors), set(others)) == (same, {x, y}, {y, z})
    assert factors_of(product(x, x))[1] == [x]
    assert not factors_of(terms.lookup(table, terms.add(terms.lookup(table, x), y)))[1]
    assert not factors_of(product(x, terms.lookup(table, x)))[1]
