"""Secrets that are codewords of a linear code: rulings against a full count, factoring, and guards."""

import random
from collections import Counter
from functools import reduce
from itertools import product

import numpy as np
import pytest

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.binary import Argument, ArgumentKind, Execution, parse_argument
from maskc.verify.binary.algebra.factoring import Factoring
from maskc.verify.binary.algebra.forms import Forms, has_mask
from maskc.verify.binary.by_events.judge import Judge
from maskc.verify.binary.by_events.samples import Samples
from maskc.verify.binary.run.evaluation import evaluate
from maskc.verify.binary.run.terms import RomTable, Terms, Variable

F4 = Field(2, 7)
INNER = Encoding(F4, ((1, 0), (2, 1)), ((1, 2),))
TWO_LANES = Encoding(F4, ((1, 0, 0), (0, 1, 0), (2, 3, 1)), ((1, 0, 2), (0, 1, 3)))
REDUNDANT = Encoding(F4, ((1, 0, 0), (2, 1, 1)), ((1, 0, 2),))
LOGARITHMS = RomTable(0, {0: 6, 1: 0, 2: 1, 3: 2}, False)
POWERS = [RomTable(0, dict(enumerate(([1, 2, 3] * 3)[n : n + 6] + [0] * 7)), False) for n in range(3)]


def secret(encoding, codewords=1, spare=0):
    return Argument(ArgumentKind.SECRET, 4 * codewords, encoding.length, 2, encoding, spare)


class Circuit(Terms):
    def codeword(self, encoding, word):
        names = [(f"arg1.share{n}[{word}]", n) for n in range(encoding.length)]
        return [self.variable(Variable(ArgumentKind.SECRET, name, 0, word, n, 2)) for name, n in names]

    def times(self, a, b, folded=0):
        """With `folded`, a constant factor is inside the table of powers."""
        return self.lookup(POWERS[folded], self.add(self.lookup(LOGARITHMS, a), self.lookup(LOGARITHMS, b)))

    def scaled(self, factor, a):
        return self.lookup(RomTable(0, {x: F4.multiply(factor, x) for x in range(4)}, False), a)

    def decoded_product(self, row, xs, ys):
        pairs = product(zip(row, xs, strict=True), zip(row, ys, strict=True))
        return [self.scaled(F4.multiply(c, d), self.times(x, y)) for (c, x), (d, y) in pairs if c and d]


def rulings(seed, encoding, spare):
    """Two codewords. A row for each value of their secrets, and a column for each value of the masks."""
    rng, circuit, lanes = random.Random(seed), Circuit(), encoding.lanes
    secrets = [values + (0,) * spare for values in product(range(4), repeat=2 * lanes - spare)]
    masks = np.array(list(product(range(4), repeat=3)))
    r = circuit.variable(Variable(ArgumentKind.RANDOM, "r", bits=2))
    inputs, xs, ys = {r: masks[None, :, 2]}, circuit.codeword(encoding, 0), circuit.codeword(encoding, 1)
    for n, shares in enumerate((xs, ys)):
        words = np.array([[encoding.encode(s[n * lanes :][:lanes], [m]) for m in range(4)] for s in secrets])
        inputs |= {share: words[:, masks[:, n], j] for j, share in enumerate(shares)}
    parts = circuit.decoded_product(encoding.decoder[-1], xs, ys)
    result = rng.choice([circuit.constant(0), reduce(circuit.xor, parts)])
    made = [*inputs, *parts, reduce(circuit.xor, parts), reduce(circuit.xor, parts[1:])]
    operations = [*[circuit.xor] * 6, circuit.times, circuit.and_, lambda a, _: circuit.scaled(2, a)]
    for _ in range(20):
        made.append(rng.choice(operations)(*rng.sample(made, 2)))
    zero = np.zeros((len(secrets), len(masks)), dtype=np.int64)
    *values, results = (value + zero for value in evaluate([*made, result], inputs.__getitem__))
    alike = [np.flatnonzero(results[:, 0] == value)[0] for value in results[:, 0]]
    arguments = (secret(encoding, 2, spare), Argument(ArgumentKind.PUBLIC_OUT, 4))
    execution = Execution(circuit, arguments, 0, [], (), ((), (result,)), result, (), (), None, ())
    judge = Judge(execution, Run())
    assert judge.results_are_fixed()
    assert not judge.results_vary()
    for _ in range(12):
        probes = rng.sample(range(len(made)), rng.randint(1, 2))
        seen = np.sort(values[probes[0]] << 2 | values[probes[-1]], axis=1)
        verdict = judge.decide([judge.probe([made[n]]) for n in probes]).verdict
        assert verdict is not (Verdict.INSECURE if (seen == seen[alike]).all() else Verdict.SECURE), seed
        yield verdict


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 150), marks=pytest.mark.full)])
@pytest.mark.parametrize(("encoding", "spare"), [(INNER, 0), (TWO_LANES, 0), (TWO_LANES, 1), (REDUNDANT, 0)])
def test_random_sets_of_probes(seeds, encoding, spare):
    found = Counter(verdict for seed in seeds for verdict in rulings(seed, encoding, spare))
    assert found[Verdict.UNPROVEN] <= found.total() // 20, found
    assert min(found[Verdict.SECURE], found[Verdict.INSECURE]) >= found.total() // 20, found


def test_sums_of_field_products_keep_their_value_when_factored():
    """Few operands and many products, so that rows often depend on each other, in odd cycles too."""
    arguments, shortened = [secret(TWO_LANES, 2)], 0
    circuit, forms = Circuit(), Forms(arguments)
    for seed in range(300):
        rng = random.Random(seed)
        shares = [*circuit.codeword(TWO_LANES, 0), *circuit.codeword(TWO_LANES, 1)]
        operands = [*rng.sample(shares, 3), circuit.xor(shares[0], 1), circuit.scaled(3, shares[2])]
        operands.append(circuit.xor(circuit.scaled(2, operands[0]), operands[1]))
        operands.append(circuit.xor(circuit.lsr(operands[0], 1), operands[2]))  # no multiple in the field
        total = circuit.constant(0)
        for _ in range(rng.randrange(2, 9)):
            term = circuit.scaled(
                rng.randint(1, 3), circuit.times(*rng.sample(operands, 2), rng.randrange(3))
            )
            outer = rng.choice([term] * 6 + [circuit.and_(term, 1), circuit.lsl(term, 9)])
            total = circuit.xor(total, outer)
        samples, settled = Samples(arguments, 64, {}), Factoring(forms, Run()).settle(forms.of(total))
        assert samples.of_forms([settled]).tolist() == samples.of_terms([total]).tolist(), seed
        shortened += settled != forms.of(total)
    assert shortened > 75


@pytest.mark.parametrize("encoding", [INNER, TWO_LANES, REDUNDANT])
@pytest.mark.parametrize("fault", [None, "dropped", "scaled"])
def test_only_the_right_sum_of_products_is_free_of_masks(encoding, fault):
    circuit, forms = Circuit(), Forms([secret(encoding, 2)])
    parts = circuit.decoded_product(encoding.decoder[0], *(circuit.codeword(encoding, n) for n in range(2)))
    parts[1] = circuit.scaled({None: 1, "dropped": 0, "scaled": 2}[fault], parts[1])
    settled = Factoring(forms, Run()).settle(forms.of(reduce(circuit.xor, parts)))
    assert has_mask(settled) == bool(fault)


DOUBLE = ".section .rodata; double: .word 0, 2, 3, 1"
SUM = "ldr r2, [r0]; ldr r3, [r0, #4]; eor r2, r3"
DECODED = "ldr r2, [r0]; ldr r3, [r0, #4]; ldr r1, =double; ldr r3, [r1, r3, lsl #2]; eor r2, r3"


@pytest.mark.parametrize(("body", "leaks_boolean"), [(SUM, True), (DECODED, False)])
def test_a_codeword_is_no_boolean_sharing(check, body, leaks_boolean):
    for argument, leaks in (
        (Argument(ArgumentKind.SECRET, 4, 2, 2), leaks_boolean),
        (secret(INNER), not leaks_boolean),
    ):
        verdict = check(body, [argument], "value", data=DOUBLE).verdict
        assert verdict is (Verdict.INSECURE if leaks else Verdict.SECURE)


@pytest.mark.parametrize(("spare", "verdict"), [(0, Verdict.INSECURE), (1, Verdict.SECURE)])
def test_a_spare_lane_holds_no_secret(check, spare, verdict):
    code = Encoding(F4, ((1, 0, 0), (0, 1, 0), (1, 1, 1)), ((1, 0, 1), (0, 1, 1)))
    body = "ldr r2, [r0, #4]; ldr r3, [r0, #8]; eor r2, r3"
    assert check(body, [secret(code, 1, spare)], "value").verdict is verdict


LEAK = "ldr r2, [r0]; ldr r3, [r0, #8]; ldr r1, =double; ldr r3, [r1, r3, lsl #2]; eor r2, r3"


@pytest.mark.parametrize(
    ("first", "rest", "verdict"),
    [
        (4, f"cbz r2, 1f; {LEAK}; 1:", Verdict.SECURE),
        (4, f"cbnz r2, 1f; {LEAK}; 1:", Verdict.INSECURE),
        (0, "cbnz r2, 1f; nop; 1:", Verdict.UNPROVEN),  # no syndrome: it is masked, but not constant
    ],
)
def test_a_branch_on_a_syndrome_goes_the_way_of_valid_codewords(check, first, rest, verdict):
    body = f"ldr r2, [r0, #{first}]; ldr r3, [r0, #8]; eor r2, r3; {rest}"
    assert check(body, [secret(REDUNDANT)], "value", data=DOUBLE).verdict is verdict


def test_the_top_word_of_a_wide_element_has_no_masks_above_its_bits(check):
    """Bits 8 and up of a 40-bit element's second word would hide the sum, if they were masks."""
    body = "ldr r1, [r0, #4]; lsr r1, #8; ldrb r2, [r0]; eor r1, r2; ldrb r2, [r0, #8]; eor r1, r2"
    assert check(body, [parse_argument("secret:8x2")], "value").verdict is Verdict.SECURE
    assert check(body, [Argument(ArgumentKind.SECRET, 8, 2, 40)], "value").verdict is Verdict.INSECURE


@pytest.mark.parametrize(
    "fields",
    [
        (ArgumentKind.SECRET, 4, 3, 2, INNER),
        (ArgumentKind.SECRET, 4, 2, 8, INNER),
        (ArgumentKind.SECRET, 3, 2, 2, INNER),
        (ArgumentKind.SECRET, 4, 2, 2, INNER, 1),
        (ArgumentKind.SECRET, 4, 2, 2, None, 1),
    ],
)
def test_a_layout_that_does_not_fit_the_code_is_refused(fields):
    with pytest.raises(MaskcError, match="codeword"):
        Argument(*fields)
