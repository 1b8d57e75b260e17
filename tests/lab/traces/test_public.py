"""Whatever is said to be public is checked against every input."""

import random
from itertools import pairwise

import numpy as np
import pytest

from maskc.lab.traces import public
from maskc.lab.traces.public import Publicity
from maskc.verify.binary.run.arguments import ArgumentKind
from maskc.verify.binary.run.evaluation import evaluate
from maskc.verify.binary.run.terms import Op, Terms, Variable, cone

KINDS = (ArgumentKind.PUBLIC, ArgumentKind.SECRET, ArgumentKind.SECRET, ArgumentKind.RANDOM)
INPUTS = np.arange(1 << 12)


def random_terms(choose):
    factory = Terms()
    terms = [factory.variable(Variable(kind, str(n), index=n, bits=3)) for n, kind in enumerate(KINDS)]
    for _ in range(14):
        op = choose([Op.XOR] * 6 + [Op.AND, Op.OR, Op.ADD, Op.MUL, Op.LSL, Op.LSR, Op.ASR, Op.ROR, Op.BELOW])
        is_shift = op in (Op.LSL, Op.LSR, Op.ASR, Op.ROR)
        other = choose([1, 2, 3, 29, 30]) if is_shift else choose([*terms, *terms, 1, 3, 6])
        terms.append(factory.apply(op, choose(terms), other))
    return list(factory._made.values()), [choose(terms[-6:]), choose(terms)]


@pytest.mark.parametrize("limit", [None, pytest.param(2, marks=pytest.mark.full)])
def test_no_bit_is_called_public_that_is_not(monkeypatch, limit):
    for name in ("_MOST_LINEAR_TERMS", "_NEAR") if limit else ():
        monkeypatch.setattr(public, name, limit)
    by_result = 0
    for seed in range(150):
        terms, results = random_terms(random.Random(seed).choice)
        assert cone(terms) == terms
        values = np.array(np.broadcast_arrays(*evaluate(terms, lambda t: INPUTS >> 3 * t.detail.index & 7)))
        known = values[[0, *(term.number for term in results)]]
        _, firsts, classes = np.unique(known, axis=1, return_index=True, return_inverse=True)
        changes = values ^ values[:, firsts[classes]]  # between runs that look alike in public
        publicity, without = Publicity(terms, results), Publicity(terms, [])
        for old in terms:
            varying = np.bitwise_or.reduce(changes ^ changes[old.number], axis=1).tolist()
            for new in terms:
                assert not varying[new.number] & ~publicity.hidden(old, new), (seed, old, new)
                by_result += bool(without.hidden(old, new)) and not publicity.hidden(old, new)
    assert by_result > 1000


def test_each_word_of_a_long_result_is_followed(monkeypatch):
    """The shares are running sums, so all words lie on one chain."""
    monkeypatch.setattr(public, "_MOST_LINEAR_TERMS", 16)
    factory, pairs, results = Terms(), [], []
    shares = [factory.constant(0)] * 2
    for n in range(100):
        fresh = (factory.variable(Variable(ArgumentKind.SECRET, f"{n}.{i}", 0, n, i)) for i in range(2))
        shares = list(map(factory.xor, shares, fresh))
        pad = factory.variable(Variable(ArgumentKind.RANDOM, f"r{n}", index=n))
        pairs.append([factory.xor(share, pad) for share in shares])
        results.append(factory.xor(*pairs[-1]))
    publicity = Publicity(list(factory._made.values()), results)
    assert not any(publicity.hidden(*pair) for pair in pairs)
    assert all(publicity.hidden(a[0], b[1]) for a, b in pairwise(pairs))
