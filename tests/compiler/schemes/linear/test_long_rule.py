"""The rule for expanded polynomials, against the check of whole programs and against broken gadgets."""

from collections import Counter
from dataclasses import replace

import pytest

from maskc.compiler.schemes.linear.long_rule import LongPropagation
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.graph import Use
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Verdict
from maskc.verify.composition import Propagation
from maskc.verify.gadgets import check
from support.compiling import function, jobs, mask
from support.flattening import flatten, tangled_program
from support.tasks import product_task, refresh_task, squaring_task

full = pytest.mark.full
VARIANTS = ["shamir:mul=expand", "shamir:mul=open", "packed-shamir"]


def as_a_whole(*graphs):
    netlist, order = flatten(*graphs), graphs[0].order
    return check(
        netlist, Property.PROBING, order, expose_products=True, proof_only=True, run=Run(jobs=1)
    ).verdict


def objections(graph, pairs=()):
    """Without those to stale results, which are no leak of this kernel."""
    return [finding for finding in LongPropagation().judge(graph, pairs).findings if finding.result is None]


@pytest.mark.parametrize(
    ("scheme", "order", "type", "seeds"),
    [
        ("shamir:mul=expand", 1, "F4", 4),
        pytest.param("shamir:mul=expand", 1, "F4", 40, marks=full),
        pytest.param("shamir:mul=open", 1, "F4", 40, marks=full),
        pytest.param("packed-shamir", 1, "F16", 20, marks=full),
        pytest.param("shamir:mul=expand", 2, "F8", 10, marks=full),
        pytest.param("shamir:mul=open", 2, "F8", 10, marks=full),
    ],
)
def test_what_it_accepts_does_not_leak_as_a_whole(tmp_path, scheme, order, type, seeds):
    verdicts = Counter()
    for seed in range(seeds):
        source = tangled_program(seed, type, 2, 3 - order) + "field F8 = GF(2^3, 0xb)\n"
        for refresh in "none", "auto":
            graph = mask(tmp_path, source, scheme=scheme, order=order, refresh=refresh).graph
            verdicts[not objections(graph), as_a_whole(graph)] += 1
    assert not verdicts[True, Verdict.INSECURE]
    assert verdicts[True, Verdict.SECURE] > seeds // 2
    assert verdicts[False, Verdict.INSECURE] or scheme == "packed-shamir"  # whose `pack` parts all operands


@pytest.mark.parametrize("scheme", VARIANTS)
def test_each_refresh_that_is_placed_is_missed(tmp_path, scheme):
    source = function("(x: secret F) -> public F", "let y = x * x ** 2", "y * (y ** 4 + x) + x")
    graph = mask(tmp_path, source, scheme=scheme, order=2).graph.flat
    refreshes = [use for use in graph.uses if use.task_kind is TaskKind.REFRESH]
    assert len(refreshes) == 3 and not LongPropagation().judge(graph).findings
    for refresh in refreshes:
        copies = {}
        for use in graph.uses:
            operands = tuple(copies.get(operand, operand) for operand in use.operands)
            copies[use] = operands[0] if use is refresh else replace(use, operands=operands)
        arguments, results = ([copies.get(v, v) for v in each] for each in (graph.arguments, graph.results))
        uses = [copies[use] for use in graph.uses if use is not refresh]
        assert objections(replace(graph, steps=uses, arguments=arguments, results=results))


@pytest.mark.parametrize("scheme", VARIANTS)
def test_operands_that_are_sums_of_one_sharing_need_no_refresh(tmp_path, scheme):
    source = function("(x: secret F4, y: secret F4) -> secret F4", "x * (x * 2 + y)")
    masked = mask(tmp_path, source, scheme=scheme)
    assert not jobs(masked)["refresh"]
    assert as_a_whole(masked.graph) is Verdict.SECURE


def test_a_pair_must_not_reach_one_sharing_twice(tmp_path):
    source = function("(x: secret F, y: secret F) -> secret F", "x ** 2 * y")
    graph = mask(tmp_path, source, scheme="shamir:mul=expand", order=2).graph.flat
    x, y = graph.arguments
    square, product = (use for use in graph.uses if use.gadget)
    assert isinstance(x, Use) and not objections(graph, [(x, y), (square, y), (product, square)])
    assert objections(graph, [(x, square)]) and objections(graph, [(x, x)])


def test_the_two_rules_do_not_take_each_others_gadgets():
    long, plain = (make_scheme(text, 2).gadget(refresh_task()) for text in ("shamir:mul=open", "shamir"))
    assert LongPropagation().accepts(long, 2) and not LongPropagation().accepts(plain, 2)
    assert Propagation().accepts(plain, 2) and not Propagation().accepts(long, 2)


def test_a_square_is_refused_unless_it_permutes_the_unstored_points_too(monkeypatch):
    scheme = make_scheme("shamir:mul=expand", 2)
    assert LongPropagation().accepts(scheme.gadget(squaring_task()), 2)
    monkeypatch.setattr(type(scheme), "_unstored_points", lambda self, field: self.points(field)[0][3:])
    assert not LongPropagation().accepts(make_scheme("shamir:mul=expand", 2).gadget(squaring_task()), 2)


@pytest.mark.parametrize("order", [1, 2])
def test_the_point_of_the_secret_is_no_share(monkeypatch, order):
    scheme = make_scheme("shamir:mul=open", order)
    assert LongPropagation().accepts(scheme.gadget(product_task()), order)
    monkeypatch.setattr(type(scheme), "_unstored_points", lambda self, field: [2, 0])
    assert not LongPropagation().accepts(make_scheme("shamir:mul=open", order).gadget(product_task()), order)
