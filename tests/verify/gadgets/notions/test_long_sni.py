"""SNI on long codewords against its definition: by ranks for linear gadgets, by counting for a product."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from maskc.compiler.schemes.linear.shamir import expand
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.matrices import dot, identity, rank, transposed
from maskc.core.algebra.operations import Kind
from maskc.core.netlist import Property, Role
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, wiring
from maskc.verify.gadgets.algebra.long_codewords import is_polynomial_code
from support.coded_gadgets import GF8, cauchy_code
from support.gadget_zoo import GF4
from support.tasks import GF16, product_task, refresh_task


def is_shown(netlist, order):
    return (
        check(netlist, Property.LONG_SNI, order, proof_only=True, run=Run(jobs=1)).verdict is Verdict.SECURE
    )


def rewired(netlist, rng):
    """One sum reads another wire."""
    wires = list(netlist.wires)
    position = rng.choice([p for p, w in enumerate(wires) if w.operation and w.operation.kind is Kind.XOR])
    operands = rng.choice(wires[position].operands), rng.randrange(position)
    wires[position] = replace(wires[position], operands=operands)
    return replace(netlist, wires=tuple(wires))


def holds_by_ranks(netlist, order):
    (port,), (output,) = netlist.inputs, netlist.outputs
    code, everything = port.encoding, range(len(netlist.wires))
    sources = [*port.wires, *(p for p, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM)]
    images = [wiring.evaluate(netlist, {source: 1}, everything) for source in sources]
    forms = [tuple(image[wire] for image in images) for wire in everything]
    long = (*identity(code.length), *code.extension)
    shares = [(*row, *[0] * (len(sources) - code.length)) for row in long]
    stored = transposed(forms[wire] for wire in output.wires)
    probes = [(form, 1) for form in set(forms)]
    probes += [(tuple(dot(code.field, row, column) for column in stored), 0) for row in long]

    def is_simulated(chosen):
        rows, inner = [form for form, _ in chosen], sum(is_inner for _, is_inner in chosen)
        masked = rank(code.field, [row[code.length :] for row in rows])
        return rank(code.field, rows) == masked or any(
            rank(code.field, [*rows, *given]) == masked + inner for given in combinations(shares, inner)
        )

    return all(all(map(is_simulated, combinations(probes, size))) for size in range(1, order + 1))


@pytest.mark.parametrize(
    ("order", "field", "mutants"),
    [
        (2, GF8, 12),
        pytest.param(2, GF16, 100, marks=pytest.mark.full),
        pytest.param(3, GF8, 20, marks=pytest.mark.full),
    ],
)
def test_linear_gadgets(order, field, mutants):
    scheme, rng, verdicts = make_scheme("shamir:mul=expand", order), random.Random(order), Counter()

    def body(builder, x):
        expand(builder, x, scheme.points(field)[0][: order + 2])
        return scheme.refresh(builder, x) if order < 3 else [builder.random(field) for _ in x]

    netlist = scheme.trace("expand", refresh_task(field=field), body).netlist
    assert is_shown(netlist, order) and holds_by_ranks(netlist, order)
    for mutant in (rewired(netlist, rng) for _ in range(mutants)):
        verdicts[is_shown(mutant, order), holds_by_ranks(mutant, order)] += 1
    assert verdicts[False, False] and verdicts[True, True] and not verdicts[True, False]


def test_an_unstored_output_share_is_probed():
    """The one mask is 0 at the point of an unstored share, and at no other but the secret's."""
    scheme = make_scheme("shamir:mul=expand", 2)
    (*stored, unstored, _), _ = scheme.points(GF16)

    def body(builder, x):
        mask = builder.random(GF16)
        return [
            s ^ mask * builder.constant(GF16, GF16.multiply(p, p ^ unstored))
            for s, p in zip(x, stored, strict=True)
        ]

    netlist = scheme.trace("weak", refresh_task(field=GF16), body).netlist
    assert check(netlist, Property.SNI, 1, run=Run(jobs=1)).verdict is Verdict.SECURE
    assert not is_shown(netlist, 1) and not holds_by_ranks(netlist, 1)


def holds_by_counting(netlist):
    """Over GF(4): each wire's distribution depends on one index of the inputs, an output's on none."""
    times = np.array([[GF4.multiply(a, b) for a in range(4)] for b in range(4)], np.uint8)
    (a, b), (output,), values = netlist.inputs, netlist.outputs, []
    sources = [p for p, wire in enumerate(netlist.wires) if not wire.operation]
    for position, wire in enumerate(netlist.wires):
        if wire.operation:
            table = [wire.operation.evaluate(*x) for x in product(range(4), repeat=len(wire.operands))]
            table = np.array(table, np.uint8).reshape([4] * len(wire.operands))
            values.append(table[tuple(values[operand] for operand in wire.operands)])
        else:
            values.append(np.arange(4, dtype=np.uint8).reshape([4 if s == position else 1 for s in sources]))

    def long(port):
        first, second = (values[wire] for wire in port.wires)
        return [first, second, *(times[p, first] ^ times[q, second] for p, q in port.encoding.extension)]

    def depends_only_on(value, given):
        counts = [(value == x).sum(axis=tuple(range(4, len(sources)))) for x in range(4)]
        columns = [
            np.broadcast_to(each, (4,) * 4).ravel()
            for each in (np.reshape(given, np.shape(given)[:4]), *counts)
        ]
        return len(set(zip(*columns, strict=True))) == len(set(columns[0]))

    indices = [4 * x + y for x, y in zip(long(a), long(b), strict=True)]
    return all(depends_only_on(share, 0) for share in long(output)) and all(
        any(depends_only_on(value, index) for index in indices) for value in values
    )


@pytest.mark.parametrize("mutants", [4, pytest.param(60, marks=pytest.mark.full)])
def test_a_product(mutants):
    netlist = make_scheme("shamir:mul=expand", 1).gadget(product_task(field=GF4)).netlist
    assert is_shown(netlist, 1) and holds_by_counting(netlist)
    rng = random.Random(0)
    verdicts = Counter(
        (is_shown(m, 1), holds_by_counting(m)) for m in (rewired(netlist, rng) for _ in range(mutants))
    )
    assert verdicts[False, False] and not verdicts[True, False]


def test_only_values_of_a_polynomial_at_distinct_points_make_a_long_codeword():
    code = make_scheme("shamir:mul=open", 3).encoding(GF16)
    assert is_polynomial_code(code)
    for extension in code.decoder, code.extension[:1] * 2, ((1, 1, 0, 0),):
        assert not is_polynomial_code(replace(code, extension=extension))
    assert not is_polynomial_code(cauchy_code(GF16, 1, 3))
