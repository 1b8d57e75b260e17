"""Against closed forms, and against a brute force that shares no code with the estimator."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import integrate, stats

from maskc.core.algebra.codes.metrics import metrics, systematic
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError
from maskc.lab.information import estimate
from maskc.lab.information.estimate import Estimator
from maskc.lab.information.observation import observe
from maskc.lab.information.spectrum import Spectrum
from maskc.lab.information.table import JointTable

GF2, GF8, GF16, GF256 = Field(1, 0b11), Field(3, 0b1011), Field(4, 0x13), Field(8, 0x11B)


def observed(field, block, lanes=1, model="value", joint=False, leakage=None, odds=None):
    size = field.mask + 1
    leakage = leakage or tuple(value.bit_count() for value in range(size))
    code = systematic(field, lanes, block)
    return observe(code, model, joint, leakage, odds or (1,) * size)


@pytest.fixture
def force(monkeypatch):
    """Picks the form, and sampling in place of quadrature."""

    def force(form, sampling=False):
        monkeypatch.setattr(estimate, "cheapest_form", lambda observation: (1, form))
        monkeypatch.setattr(estimate, "_MOST_NODES", 0 if sampling else 2**20)

    return force


def brute_force(field, block, noise, lanes=1, model="value", joint=False, leakage=None, odds=None):
    """h(O) - h(O | secret), from mixtures of Gaussians on a fine grid."""
    size, code = field.mask + 1, systematic(field, lanes, block)
    leakage = leakage or [value.bit_count() for value in range(size)]
    odds = np.array(odds or [1] * size) / sum(odds or [size])
    grid, step = np.linspace(min(leakage) - 7 * noise, max(leakage) + 7 * noise, 48, retstep=True)
    bells = [stats.norm.pdf(grid, level, noise) * step for level in leakage]
    given = {}
    for inputs in itertools.product(range(size), repeat=lanes + code.masks):
        shares = code.encode(inputs[:lanes], inputs[lanes:])
        steps = [a ^ b for a, b in itertools.pairwise(shares)]
        density = math.prod(odds[mask] for mask in inputs[lanes:])
        for value in {"value": shares, "transition": shares + steps, "distance": steps}[model]:
            density = np.multiply.outer(density, bells[value])
        secret = inputs[: lanes if joint else 1]
        given[secret] = given.get(secret, 0) + density.ravel()
    each = np.mean([stats.entropy(density, base=2) for density in given.values()])
    return stats.entropy(sum(given.values()), base=2) - each


CASES = {
    "Boolean": {"field": GF16, "block": ((1,),)},
    "inner product": {"field": GF16, "block": ((6,),)},
    "order 2": {"field": Field(2, 0b111), "block": ((2,), (3,))},
    "redundant": {"field": GF8, "block": ((3, 5),)},
    "packed, one lane": {"field": Field(2, 0b111), "block": ((2, 1),), "lanes": 2},
    "packed, joint": {"field": Field(2, 0b111), "block": ((2, 1),), "lanes": 2, "joint": True},
    "transition": {"field": GF8, "block": ((3,),), "model": "transition"},
    "distance": {"field": GF8, "block": ((1,),), "model": "distance"},
    "weighted": {"field": GF8, "block": ((3,),), "leakage": (0, 0.5, 1.2, 1.7, -0.9, -0.4, 0.3, 0.8)},
    "non-linear": {"field": GF8, "block": ((6,),), "leakage": (2, 0, 3, 3, 1, 0, 2, 0)},
    "biased": {"field": GF8, "block": ((3,),), "odds": (3, 1, 1, 1, 2, 1, 1, 0)},
    "no masks": {"field": GF8, "block": ((3, 5),), "odds": (1, 0, 0, 0, 0, 0, 0, 0)},
}


@pytest.mark.parametrize("noise", [0.35, 2.0])
@pytest.mark.parametrize("name", CASES)
def test_every_method_agrees_with_brute_force(name, noise, force):
    case = CASES[name]
    expected = brute_force(noise=noise, **case)
    for form, sampling in itertools.product(
        [JointTable] if "odds" in case else [JointTable, Spectrum], (False, True)
    ):
        force(form, sampling)
        found = Estimator(observed(**case)).at(noise)
        assert found.method == ("sampling" if sampling else "quadrature")
        assert abs(found.bits - expected) < 4 * found.error + 1e-5 * expected
        assert found.error < expected * (0.03 if sampling else 1e-4)


@pytest.mark.parametrize("noise", [0.1, 0.2, 0.5, 3.0])
def test_a_bit_in_the_clear_has_the_capacity_of_the_binary_gaussian_channel(noise):
    def lost(o):
        return stats.norm.pdf(o, 0, noise) * np.logaddexp(0, (2 * o - 1) / (2 * noise**2)) / math.log(2)

    expected = 1 - integrate.quad(lost, -10 * noise, 10 * noise, epsabs=1e-12)[0]
    found = Estimator(observed(GF2, ((1,),), odds=(1, 0))).at(noise)
    assert abs(found.bits - expected) <= found.error < 1e-3 * expected


def test_without_noise_a_byte_in_the_clear_leaks_the_entropy_of_its_weight():
    found = Estimator(observed(GF256, ((1,),), model="distance")).at(0.001)
    assert found.bits == pytest.approx(stats.binom(8, 0.5).entropy() / math.log(2))


@pytest.mark.parametrize("noise", [1e-4, 0.01])
def test_without_noise_many_boolean_shares_leak_the_parity_alone(noise):
    found = Estimator(observed(GF16, ((1,),) * 31)).at(noise)
    assert abs(found.bits - 1) < found.error < 1e-3


@pytest.mark.parametrize("shares", [2, 3, 5, 11, 27])
def test_boolean_shares_at_high_noise(shares):
    """Each of 8 bits has the squared bias (1/4) / (variance + 2) in each share."""
    found = Estimator(observed(GF256, ((1,),) * (shares - 1))).at(100.0)
    assert found.bits == pytest.approx(8 * (4 * 10_002) ** -shares / (2 * math.log(2)), rel=1e-3, abs=0)
    assert found.error < 1e-3 * found.bits


@pytest.mark.parametrize(
    ("field", "block"),
    [*((GF256, ((factor,),)) for factor in (17, 5, 7, 23)), (GF256, ((23, 29),)), (GF16, ((6,), (7,)))],
)
def test_the_lightest_dual_words_give_the_limit_at_high_noise(field, block):
    """A sum of w bits of a share has as its bias the Hermite polynomial of degree w, over (2 noise)^w."""
    code = systematic(field, 1, block)
    distance, alike = metrics(code).secret_distance, Counter()
    flips = [
        [field.multiply(1 << i, entry) for entry in row] for row in code.generator for i in range(field.bits)
    ]
    for word in itertools.combinations(itertools.product(range(code.length), range(field.bits)), distance):
        function = tuple(sum(flip[share] >> bit for share, bit in word) & 1 for flip in flips)
        if any(function) and not any(function[field.bits :]):
            alike[function, tuple(Counter(share for share, _ in word).items())] += 1
    power = sum(n * n * math.prod(math.factorial(w) for _, w in weights) for (_, weights), n in alike.items())
    limit = power * (4 * 200**2) ** -distance / (2 * math.log(2))
    assert Estimator(observed(field, block)).at(200.0).bits == pytest.approx(limit, rel=1e-3, abs=0)


def test_information_lost_in_rounding_has_an_error_as_large(force):
    force(JointTable)
    found = Estimator(observed(GF16, ((6,), (7,)))).at(1000.0)
    assert found.bits < 2 * found.error < 1e-28


@pytest.mark.parametrize("form", [JointTable, Spectrum])
@pytest.mark.parametrize("noise", [0.2, 10.0])
def test_the_stated_error_is_the_scatter_between_seeds(form, noise, force, monkeypatch):
    monkeypatch.setattr(estimate, "_DRAWS", (512, 512))
    observation = observed(GF16, ((6, 7),))
    force(form)
    exact = Estimator(observation).at(noise).bits
    force(form, sampling=True)
    estimator = Estimator(observation)
    scores = [(each.bits - exact) / each.error for each in (estimator.at(noise, seed=s) for s in range(30))]
    assert abs(np.mean(scores)) < 0.7 and 0.6 < np.std(scores) < 1.5


def test_no_information_is_exactly_none():
    found = Estimator(observed(GF256, ((7,),), model="distance")).at(1.0)
    assert (found.bits, found.error, found.method) == (0, 0, "exact")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"block": ((1,),) * 32}, "33 samples"),
        ({"block": ((1, 1, 1),), "lanes": 3, "joint": True}, "65,536 dual words"),
        ({"block": ((1,),) * 3, "odds": (0,) + (1,) * 255}, "limit of 16,777,216 entries"),
    ],
)
def test_past_a_limit_is_refused(case, message):
    with pytest.raises(MaskcError, match=message):
        Estimator(observed(GF256, **case))
