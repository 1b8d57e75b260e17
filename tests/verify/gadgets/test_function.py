import random
import re

import numpy as np
import pytest

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import GF2, U8, U32, Field, Word
from maskc.core.support.errors import MaskcError
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check_function
from support import gadget_zoo as zoo
from support.brute_force import BruteForce
from support.gadget_zoo import GF4, GF256, Builder


def product(scalar):
    return zoo.build(lambda g, a, b: [g.mul(a[0], b[0])], 1, scalar)


def sharewise(scalar, shares, step):
    g = Builder(scalar)
    a, (p,) = g.input(shares), g.input(1, public=True)
    return g.finish([step(g, share, p) for share in a])


@pytest.mark.parametrize("scalar", [U32, GF256, Field(128, 1 << 128 | 0x87)])
@pytest.mark.parametrize("body", [zoo.isw, zoo.pini1])
def test_multiplications_at_32_shares(body, scalar):
    assert check_function(zoo.build(body, 32, scalar), product(scalar)).verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("scalar", "step", "is_linear"),
    [
        (U32, lambda g, x, p: g.op(Kind.SHL, g.op(Kind.ROTL, x, amount=7), amount=3), True),
        (U32, lambda g, x, p: g.op(Kind.BITREV, g.mul(g.op(Kind.SHR, x, amount=1), p)), True),
        (U32, lambda g, x, p: g.op(Kind.CONVERT, g.mul(x, g.constant(0xF0F0)), to=U8), True),
        (GF256, lambda g, x, p: g.op(Kind.LINEAR, g.mul(p, x), table=(3, 9, 0, 7, 1, 2, 200, 5)), True),
        (GF256, lambda g, x, p: g.op(Kind.POW, g.mul(x, g.constant(0x1B)), amount=16), True),
        (GF256, lambda g, x, p: g.op(Kind.POW, x, amount=3), False),
        (U32, lambda g, x, p: g.op(Kind.NOT, x), False),
        (U32, lambda g, x, p: g.op(Kind.OR, x, p), False),
        (U32, lambda g, x, p: g.op(Kind.ADD, x, p), False),
    ],
)
def test_only_linear_steps_work_share_by_share(scalar, step, is_linear):
    outcome = check_function(sharewise(scalar, 32, step), sharewise(scalar, 1, step))
    assert outcome.verdict is (Verdict.SECURE if is_linear else Verdict.INSECURE)


def test_a_square_is_the_identity_only_bit_by_bit():
    def verdict(scalar):
        square = sharewise(scalar, 3, lambda g, x, p: g.mul(x, x))
        return check_function(square, sharewise(scalar, 1, lambda g, x, p: x)).verdict

    assert [verdict(GF2), verdict(U32), verdict(GF4)] == [Verdict.SECURE, Verdict.SECURE, Verdict.INSECURE]


def test_an_error_at_one_input_in_four_billion_is_found():
    def step(g, x, p):
        all_ones = p
        for amount in 1, 2, 4, 8, 16:
            all_ones = g.mul(all_ones, g.op(Kind.ROTL, all_ones, amount=amount))
        return g.add(x, all_ones)

    outcome = check_function(sharewise(U32, 3, step), sharewise(U32, 1, lambda g, x, p: x))
    assert outcome.reason == "With w3 = 0xffffffff and all else 0, c decodes to 0xffffffff, not 0x0."


def test_outputs_too_large_to_expand_are_unproven():
    def sum_of(g, a, b):
        return [g.op(Kind.ADD, a[0], b[0])]

    swapped = zoo.build(lambda g, a, b: sum_of(g, b, a), 1, U32)
    assert check_function(swapped, zoo.build(sum_of, 1, U32)).verdict is Verdict.UNPROVEN


@pytest.mark.parametrize("spec", [product(U8), zoo.build(zoo.isw, 2), zoo.build(zoo.refresh, 1)])
def test_a_spec_of_another_shape_is_refused(spec):
    with pytest.raises(MaskcError):
        check_function(zoo.build(zoo.isw, 2), spec)


@pytest.mark.parametrize("scalar", [GF2, GF4, Word(2)])
def test_mutants_against_brute_force(scalar):
    verdicts = set()
    for seed in range(150):
        rng = random.Random(seed)
        netlist = zoo.mutant(zoo.build(rng.choice([zoo.isw, zoo.pini1]), 2, scalar), rng)
        values = BruteForce(netlist).values
        a, b, c = (values[p.wires[0]] ^ values[p.wires[1]] for p in netlist.inputs + netlist.outputs)
        wrong = c != np.vectorize(product(scalar).wires[-1].operation.evaluate)(a, b)
        outcome = check_function(netlist, product(scalar))
        verdicts.add(outcome.verdict)
        assert outcome.verdict is (Verdict.INSECURE if wrong.any() else Verdict.SECURE)
        if wrong.any():
            given = {int(wire): int(x, 16) for wire, x in re.findall(r"w(\d+) = (\w+)", outcome.reason)}
            sources = [i for i, wire in enumerate(netlist.wires) if wire.operation is None]
            assert wrong[tuple(given.get(source, 0) for source in sources)]
    assert verdicts == {Verdict.SECURE, Verdict.INSECURE}


def test_maps_between_types_against_brute_force():
    """A seeded map, taken share by share, against the same map or another with the same ends."""

    def through(seed, shares):
        def step(g, x, p):
            rng, values = random.Random(seed), [x, p]
            for _ in range(rng.randint(1, 4)):
                g.scalar = rng.choice([GF4, GF4, Word(2), GF2, Field(3, 0xB)])
                x, y = (g.op(Kind.CONVERT, wire) for wire in (values[-1], rng.choice(values)))
                values.append(g.add(x, y) if rng.random() < 0.3 else zoo.random_operation(g, rng, x, y))
            return g.op(Kind.CONVERT, values[-1], to=GF4)

        return sharewise(GF4, shares, step)

    verdicts = set()
    for seed in range(300):
        gadget, spec = through(seed, 3), through(seed + (seed % 4 == 0), 1)
        oracle = BruteForce(gadget)
        wanted = BruteForce(spec).decoded(spec.outputs[0])[(*oracle.plain, 0)]
        verdicts.add(verdict := check_function(gadget, spec).verdict)
        is_right = np.array_equal(oracle.decoded(gadget.outputs[0]), wanted)
        assert verdict is (Verdict.SECURE if is_right else Verdict.INSECURE)
    assert len(verdicts) == 2
