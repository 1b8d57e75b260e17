"""Encodings, NIO, the chunk notions and lane NI against a checker that simply tries everything."""

import random
from itertools import combinations, product

import numpy as np
import pytest

from maskc.core.algebra.scalars import GF2
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function
from maskc.verify.gadgets.notions import chunks, lane_ni, simulation
from support import coded_gadgets as coded
from support.brute_force import CHUNK_NOTIONS, BruteForce, chunk_size
from support.coded_gadgets import GF8, GF16
from support.gadget_zoo import GF4

SEEDS = pytest.mark.parametrize("seeds", [range(30), pytest.param(range(30, 300), marks=pytest.mark.full)])
BOTH = {Verdict.SECURE, Verdict.INSECURE}


def compare(netlist, notion, order, **model):
    outcome, oracle = check(netlist, notion, order, run=Run(jobs=1), **model), BruteForce(netlist, **model)
    smallest = oracle.smallest_failure(notion, order)
    assert outcome.verdict is (Verdict.SECURE if smallest is None else Verdict.INSECURE)
    witness = [probe.wire for probe in outcome.witness]
    assert len(witness) <= (smallest or 0)
    assert smallest is None or oracle.smallest_failure(notion, order, among=witness) == smallest
    return outcome.verdict


def sweep(seeds, trial):
    verdicts = set()
    for seed in seeds:
        print("seed", seed)
        verdicts.add(trial(random.Random(seed)))
    assert verdicts >= BOTH


def small_field(rng):
    """And how many values of it can be enumerated."""
    return rng.choice([(GF2, 9), (GF4, 6), (GF4, 6)])


@SEEDS
@pytest.mark.parametrize(
    "notion", [Property.PROBING, Property.NI, Property.SNI, Property.JOINT_SNI, Property.NIO]
)
def test_seeded_gadgets_on_codewords(notion, seeds):
    def trial(rng):
        field, room = small_field(rng)
        codes = [coded.random_code(rng, field, 4)]
        if room - codes[0].length >= 4 and rng.random() < 0.5:
            codes.append(coded.random_code(rng, field, room - codes[0].length - 2))
        output = rng.choice([codes[0], (2, 0)])
        netlist = coded.random_coded(rng, field, codes, [output], room, linear=notion is Property.NIO)
        model = {"glitch": rng.random() < 0.1, "expose_products": rng.random() < 0.3}
        return compare(netlist, notion, min(code.masks for code in codes), **model)

    sweep(seeds, trial)


@SEEDS
@pytest.mark.parametrize("notion", CHUNK_NOTIONS)
def test_seeded_gadgets_on_bundles(notion, seeds):
    def trial(rng):
        field, room = small_field(rng)
        shares = 2 if field == GF4 and not notion.name.startswith("O") else 3
        code = coded.linear_code(field, [[1, field.mask], [field.mask, 1]], 2)
        bundle = [(shares, 0), (shares, int(rng.random() < 0.3))]
        inputs, outputs = ([code] if is_packed else bundle for is_packed in chunks.PACKED_SIDES[notion])
        return compare(
            coded.random_coded(rng, field, inputs, outputs, room), notion, rng.randint(1, shares - 1)
        )

    sweep(seeds, trial)


@SEEDS
def test_seeded_lanes(seeds):
    def trial(rng):
        netlist = coded.mixing(GF2, 1, 4, lambda g, x: x, rng.choice(["randoms first", "onto the share"]))[0]
        return compare(coded.slip(netlist, rng), Property.LANE_NI, rng.randint(2, 3))

    sweep(seeds, trial)


TWO_SHARES, THREE_SHARES = coded.inner_product(GF4, 2), coded.inner_product(GF4, 2, 3)
REDUNDANT, TWO_LANES = coded.cauchy_code(GF4, 1, 1, 3), coded.cauchy_code(GF4, 2, 1)
ORIGINALS = [
    (coded.ip_multiplication(TWO_SHARES), Property.SNI, 1),
    (coded.ip_multiplication(TWO_SHARES, "repaired"), Property.SNI, 1),
    (coded.ip_multiplication(TWO_SHARES, "repaired", square=False), Property.JOINT_SNI, 1),
    (coded.refresh(THREE_SHARES, 1), Property.NIO, 2),
    (coded.refresh(THREE_SHARES, 1), Property.SNI, 2),
    (coded.refresh(REDUNDANT, 2), Property.NIO, 1),
    (coded.syndromes(REDUNDANT, 2), Property.NIO, 1),
    (coded.code_linear(TWO_LANES, 1, coded.dense_map(random.Random(0), 2, 2, 2)), Property.SNI, 1),
    (coded.code_linear(REDUNDANT, 1, lambda g, x: x), Property.PROBING, 1),
    (coded.packing(TWO_LANES), Property.ICSNI, 1),
    (coded.multiplying(TWO_SHARES), Property.OCNI, 1),
    (coded.multiplying(coded.linear_code(GF2, [[1], [1]], 1)), Property.OCNI, 2),
    (coded.packed_multiplication(coded.linear_code(GF2, [[1, 1]], 2)), Property.CSNI, 1),
    (coded.mixing(GF2, 2, 3, coded.sum_of_lanes), Property.CNI, 2),
]


@SEEDS
def test_mutants_of_published_gadgets(seeds):
    def trial(rng):
        (netlist, _), notion, order = rng.choice(ORIGINALS)
        return compare(coded.slip(netlist, rng), notion, order)

    sweep(seeds, trial)


@SEEDS
def test_the_function_of_mutants(seeds):
    def trial(rng):
        (original, spec), _, _ = rng.choice(ORIGINALS)
        netlist = coded.slip(original, rng)
        verdict = check_function(netlist, spec).verdict
        assert verdict in BOTH
        oracle, plain = BruteForce(netlist), BruteForce(spec)

        def secrets(ports):
            """By lane; -1 for no codeword."""
            for port in ports:
                number, count = (
                    oracle.decoded(port)[oracle.is_valid],
                    port.encoding.lanes if port.encoding else 1,
                )
                scalar = netlist.wires[port.wires[0]].type
                for lane in reversed(range(count)):
                    yield np.where(number < 0, -1, number >> lane * scalar.bits & scalar.mask)

        point = (*secrets(netlist.inputs), 0)
        wanted = [plain.values[port.wires[0]][point] for port in spec.outputs]
        assert (verdict is Verdict.SECURE) == np.array_equal(list(secrets(netlist.outputs)), wanted)
        return verdict

    sweep([*seeds, *range(1000, 1060)], trial)


@SEEDS
def test_both_searches_and_the_proof_by_lanes_agree_past_brute_force(monkeypatch, seeds):
    originals = [
        (coded.ip_multiplication(coded.inner_product(GF8, 2, 3, 5)), Property.SNI, 3),
        (coded.refresh(coded.inner_product(GF8, 2, 3, 5), 2), Property.NIO, 3),
        (coded.code_multiplication(coded.cauchy_code(GF8, 2, 2)), Property.NI, 2),
        (coded.packing(coded.cauchy_code(GF16, 2, 3)), Property.ICSNI, 3),
        (coded.multiplying(coded.cauchy_code(GF16, 2, 3)), Property.OCNI, 3),
        (coded.mixing(GF2, 3, 4, coded.sum_of_lanes), Property.CNI, 3),
    ]

    def trial(rng):
        (original, _), notion, order = rng.choice(originals)
        netlist = coded.slip(original, rng)
        outcome = check(netlist, notion, order, run=Run(jobs=1))
        with monkeypatch.context() as patch:
            patch.setattr(simulation.Notion, "masks", lambda self, sites: None)
            patch.setattr(lane_ni, "separate_lanes", lambda netlist: None)
            other = check(netlist, notion, order, run=Run(jobs=1))
        assert (outcome.verdict, len(outcome.witness)) == (other.verdict, len(other.witness))
        return outcome.verdict

    sweep(seeds, trial)


def test_the_size_of_a_chunk():
    rng = random.Random(0)
    for _ in range(60):
        rows = tuple(rng.getrandbits(5) for _ in range(rng.randint(0, 4)))
        cells = frozenset((k, i) for k, row in enumerate(rows) for i in range(5) if row >> i & 1)
        assert chunks.chunk_size(rows) == chunk_size(cells)


@pytest.mark.parametrize("seed", range(8))
def test_rectangles_of_outputs(seed):
    """A gadget that only moves shares about needs just the shares that it puts in a chunk."""
    rng, g = random.Random(seed), coded.Coded(GF2)
    cells = list(product(range(3), range(6)))
    wires = dict(zip(cells, [wire for _ in range(3) for wire in g.port(6)], strict=True))
    rows, columns = rng.sample(range(3), 3), rng.sample(range(6), 6)
    source = {(k, i): (rows[k], columns[i]) for k, i in cells}
    if seed % 2:
        a, b = rng.sample(cells, 2)
        source[a], source[b] = source[b], source[a]
    outcome = check(g.done([[wires[source[k, i]] for i in range(6)] for k in range(3)]), Property.CNI, 5)
    shapes = [product(combinations(range(3), k), combinations(range(6), 5 - k)) for k in (2, 3)]
    images = [frozenset(source[cell] for cell in product(*sides)) for shape in shapes for sides in shape]
    assert max(map(chunk_size, images)) == 5 + seed % 2
    assert (outcome.verdict, len(outcome.witness)) == (
        (Verdict.INSECURE, 6) if seed % 2 else (Verdict.SECURE, 0)
    )
