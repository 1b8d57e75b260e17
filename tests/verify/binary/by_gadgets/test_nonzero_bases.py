"""The proof that the bases of powers are never 0, on the compiler's graphs and on broken ones."""

import random
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest

from maskc.compiler import pipeline
from maskc.compiler.frontend.library import load
from maskc.compiler.gadget_graph import build_graph
from maskc.compiler.options import Options
from maskc.compiler.schemes.multiplicative import dirac
from maskc.core.algebra.operations import Kind
from maskc.core.graph import Public, Scope, Use
from maskc.core.task import TaskKind
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.nonzero_bases import require_nonzero_bases
from support.compiling import function, mask


def is_accepted(graph):
    try:
        require_nonzero_bases(graph)
    except Doubt as doubt:
        assert "`multiplicative.pow`" in str(doubt)
        return False
    return True


def powers(graph):
    return [use for body in graph.bodies() for use in body.uses if use.task_kind is TaskKind.POW]


def aes(name):
    options = Options("multiplicative", 2)
    masked = pipeline.mask(load("aes"), name, options)
    return build_graph(pipeline.peeled(masked, options), masked.scheme)


def test_each_base_of_a_cipher_with_calls_and_loops_is_checked():
    graph = aes("encrypt")
    assert {scope.trips is None for body in graph.bodies() for scope in body.scopes} == {True, False}
    assert is_accepted(graph)
    for use in powers(graph)[0], powers(graph)[-1]:
        (base,) = use.operands
        use.operands = (base.operands[0],)  # x in place of x + D
        assert not is_accepted(graph)
        use.operands = (base,)


@pytest.mark.parametrize(("type", "count"), [("F", 1), ("F16", 5), ("F4", 4)])
def test_powers_of_powers_in_every_slicing(tmp_path, type, count):
    loop = f"for i in 0..{count} {{ x[i] = (x[i] ** 3 * x[0] + x[i]) ** 3 }}"
    source = function(f"(x: secret {type}[{count}]) -> secret {type}[{count}]", loop, "x")
    graph = mask(tmp_path, source, scheme="multiplicative").graph
    assert powers(graph)
    assert is_accepted(graph)


@pytest.mark.parametrize(
    "slip",
    [
        lambda found: found[::-1],
        lambda found: [~each for each in found],
        lambda found: [d ^ d for d in found],
    ],
    ids=["of another base", "negated", "zero"],
)
def test_a_wrong_dirac_function_is_doubted(monkeypatch, slip):
    right = dirac._slice_and_compare
    monkeypatch.setattr(dirac, "_slice_and_compare", lambda *arguments: slip(right(*arguments)))
    monkeypatch.setattr(dirac, "_sliced_dirac", dirac._sliced_dirac.__wrapped__)
    assert not is_accepted(aes("subbytes"))


@pytest.mark.parametrize("trips", [None, 2])
def test_a_base_that_is_moved_outside_the_body(tmp_path, trips):
    """As a call, that is what peeling leaves. As a loop, the second turn gets x + D + 1, which may be 0."""
    source = function("(x: secret F4) -> secret F4[2]", "[x ** 3, x + 1]")
    graph = mask(tmp_path, source, scheme="multiplicative", refresh="none").graph
    (power,) = powers(graph)
    plus_one, (base,) = graph.results[1], power.operands
    assert plus_one.task_kind is TaskKind.AFFINE
    given, result = Use(base.type, "given", None), Use(base.type, "result", None)
    inner = replace(power, operands=(given,))
    following = replace(
        plus_one, operands=tuple(given if isinstance(o, Use) else o for o in plus_one.operands)
    )
    body = replace(graph, arguments=[given], steps=[given, inner, following], results=[following])
    before = graph.steps[: graph.steps.index(power)]

    def around(operand):
        scope = Scope("" if trips else "g", body, (operand,), (result,), trips, carries=bool(trips))
        return replace(graph, steps=[*before, scope], results=[result], result_sites=[])

    assert is_accepted(around(base)) == (trips is None)
    assert not is_accepted(around(graph.arguments[0]))


def ever_gets_zero(graph):
    for point in product(*(range(argument.type.mask + 1) for argument in graph.arguments)):
        values = dict(zip(graph.arguments, point, strict=True))
        for use in (use for use in graph.uses if use.gadget):
            operands = [o.constant if isinstance(o, Public) else values[o] for o in use.operands]
            if use.task_kind is TaskKind.POW and not operands[0]:
                return True
            values[use] = use.gadget.task.operation.evaluate(*operands)
    return False


def test_mutants_against_brute_force(tmp_path):
    source = function("(x: secret F16, y: secret F4) -> secret u8[2]", "[u8(x ** 7), u8(y ** 3)]")
    graph, rng, tally = mask(tmp_path, source, scheme="multiplicative").graph, random.Random(0), Counter()
    uses = [use for use in graph.uses if use.gadget]
    for use in rng.choices(uses, k=100):
        kept = use.operands, use.gadget
        task, slot = use.gadget.task, rng.randrange(len(use.operands))
        if task.operation.kind is Kind.SHR:
            operation = replace(task.operation, amount=rng.randrange(4))
            use.gadget = replace(use.gadget, task=replace(task, operation=operation))
        elif isinstance(old := use.operands[slot], Public):
            use.operands = tuple(
                Public.constant_of(o.type, rng.randrange(4)) if o is old else o for o in use.operands
            )
        else:
            new = rng.choice([each for each in graph.uses[: graph.uses.index(use)] if each.type == old.type])
            use.operands = (*use.operands[:slot], new, *use.operands[slot + 1 :])
        tally[is_accepted(graph), ever_gets_zero(graph)] += 1
        use.operands, use.gadget = kept
    assert not tally[True, True]
    assert min(tally[True, False], tally[False, True]) > 12 > tally[False, False]
