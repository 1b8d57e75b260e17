"""Whatever is said to be public is checked against every input."""

import random

import numpy as np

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


def test_no_bit_is_called_public_that_is_not():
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
