"""Single rulings on random sets of random terms, against a count over every input."""

import random
from collections import Counter

import numpy as np
import pytest

from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.binary import Argument, ArgumentKind, Execution
from maskc.verify.binary.by_events.judge import Judge
from maskc.verify.binary.by_events.rules import Rules
from maskc.verify.binary.run.evaluation import evaluate
from maskc.verify.binary.run.terms import RomTable, Terms, Variable

ARGUMENTS = (Argument(ArgumentKind.SECRET, 8, 2, 2), Argument(ArgumentKind.PUBLIC_OUT, 4))
# A row for each value of two secrets and a public bit, and a column for each value of the masks.
ROWS, COLUMNS = np.arange(32)[:, None], np.arange(3 << 10)[None, :]
INPUTS = {
    Variable(ArgumentKind.PUBLIC, "public", bits=1): ROWS & 1,
    Variable(ArgumentKind.NONZERO, "nonzero", bits=2, nonzero=True): (COLUMNS >> 10) + 1,
    **{Variable(ArgumentKind.RANDOM, f"r{n}", bits=2): COLUMNS >> 4 + 2 * n & 3 for n in range(3)},
    **{
        Variable(ArgumentKind.SECRET, f"arg1.share{n}[{word}]", 0, word, n, 2): (COLUMNS ^ (ROWS >> 1) * n)
        >> 2 * word
        & 3
        for word in range(2)
        for n in range(2)
    },
}
LOGARITHMS = RomTable(0, {0: 6, 1: 0, 2: 1, 3: 2}, False)  # of GF(4)
POWERS = RomTable(0, dict(enumerate([1, 2, 3, 1, 2, 3] + [0] * 7)), False)


def random_terms(rng, terms):
    """They start with an ISW product, and with a result that is a function of the secrets."""

    def times(a, b):
        return terms.lookup(POWERS, terms.add(*(terms.lookup(LOGARITHMS, terms.and_(x, 3)) for x in (a, b))))

    made = list(map(terms.variable, INPUTS))
    r, a0, a1, b0, b1 = made[-5:]
    product = rng.choice([times, terms.and_])
    c0 = terms.xor(product(a0, b0), r)
    c1 = terms.xor(product(a1, b1), terms.xor(terms.xor(r, product(a0, b1)), product(a1, b0)))
    result = rng.choice([terms.constant(0)] * 2 + [terms.xor(c0, c1), terms.and_(terms.xor(a0, a1), 1)])
    made += [c0, c1, c0, c1]
    operations = [*[terms.xor] * 8, terms.and_, terms.or_, terms.add, terms.mul, times, product]
    operations += [lambda a, _: terms.xor(a, 3), lambda a, _: terms.lsr(a, 1), lambda a, _: terms.lsl(a, 1)]
    for _ in range(25):
        made.append(terms.and_(rng.choice(operations)(*rng.sample(made, 2)), rng.choice([1, 3, 3, 7, 15])))
    return made, result


def rulings(seed, as_events=False):
    rng, terms = random.Random(seed), Terms()
    made, result = random_terms(rng, terms)
    *values, results = evaluate([*made, result], lambda term: INPUTS[term.detail] + 0 * ROWS * COLUMNS)
    groups = (ROWS & 1 | results << 1)[:, 0]
    alike = [np.flatnonzero(groups == group)[0] for group in groups]
    execution = Execution(terms, ARGUMENTS, 0, [], (), ((), (result,)), result, (), (), None, ())
    judge = Judge(execution, Run())
    for _ in range(20):
        probes = [rng.sample(range(len(made)), rng.randint(1, 2)) for _ in range(rng.randint(1, 3))]
        probes = probes[:1] if as_events else probes
        seen = 0 * ROWS * COLUMNS
        for probe in probes:
            seen = seen << 4
            for n in probe:
                seen = seen ^ values[n]
        seen = np.sort(seen.astype(np.int16), axis=1)
        wrong = Verdict.INSECURE if (seen == seen[alike]).all() else Verdict.SECURE
        if as_events:
            verdict = judge.decide_event([made[n] for n in probes[0]]).verdict
        else:
            verdict = judge.decide([judge.probe([made[n] for n in probe]) for probe in probes]).verdict
        assert verdict is not wrong, (seed, [[made[n] for n in probe] for probe in probes])
        yield verdict


@pytest.mark.parametrize("seeds", [[*range(40), 588], pytest.param(range(40, 1000), marks=pytest.mark.full)])
def test_random_sets_of_probes(seeds):
    found = Counter(verdict for seed in seeds for verdict in rulings(seed))
    assert found[Verdict.UNPROVEN] <= found.total() // 100, found
    assert min(found[Verdict.SECURE], found[Verdict.INSECURE]) >= found.total() // 5, found


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.full)])
def test_regions(monkeypatch, seeds):
    """Every event is offered to the region first, and not only those deep in a long computation."""
    monkeypatch.setattr(Rules, "prove_quickly", lambda self, probe: False)
    monkeypatch.setattr("maskc.verify.binary.by_events.regions._FEWEST_TERMS", 0)
    found = Counter(verdict for seed in seeds for verdict in rulings(seed, as_events=True))
    assert min(found[Verdict.SECURE], found[Verdict.INSECURE]) >= found.total() // 10, found


@pytest.mark.parametrize("as_events", [False, True])
@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 150), marks=pytest.mark.full)])
def test_folded_forms(monkeypatch, seeds, as_events):
    monkeypatch.setattr("maskc.verify.binary.algebra.forms._LONGEST_FORM", 2)
    found = Counter(verdict for seed in seeds for verdict in rulings(seed, as_events))
    assert found[Verdict.UNPROVEN] <= found.total() // 20, found
