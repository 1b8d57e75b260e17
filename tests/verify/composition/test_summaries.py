"""What a rule accepts by summaries, an exact rule must accept of the inlined graph."""

import math
from collections import Counter
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskc.core.algebra.gf2 import Span
from maskc.core.graph import Use, inlined, inlined_with_pairs
from maskc.core.netlist import Property
from maskc.core.task import TaskKind
from maskc.verify.composition import Propagation, hiding, propagation, subspaces, summaries, tight
from maskc.verify.composition.budget import RuleBudget, _solved
from support.random_graphs import RandomGraph, exact_forms, has_attack, probe_asks_twice, small_seed


@contextmanager
def limits(cramped):
    """Cramped, each summary hides and widens all that it may, as it would in a large program."""
    with pytest.MonkeyPatch.context() as patch:
        for module, name in [
            (hiding, "_SPARE_SOURCES"),
            (tight, "_SPARE_PAIRS"),
            (tight, "_SPARE_SLACK"),
            (propagation, "_SPARE"),
            (subspaces, "_MOST_DENSE_VARIABLES"),
        ] * cramped:
            patch.setattr(module, name, -1000)
        patch.setattr(summaries, "_LEAST_REPEATS", 2)
        yield
    _solved.clear()


def by_tight(graph, pairs):
    return tight.tight_findings(graph, pairs, RuleBudget(math.inf))


def by_propagation(graph, pairs):
    return propagation.propagation_findings(graph, pairs, RuleBudget(math.inf), Propagation().kinds(graph))


def just_accepted(seed, rule, weak=False):
    """The graph with refreshes added one by one until the rule accepts it, and its stale results."""
    seed, refreshed = small_seed(seed), set()
    while True:
        made = RandomGraph(seed, refreshed, weak)
        findings = rule(made.graph, list(made.pairs.values()))
        if not (failures := [finding for finding in findings if finding.result is None]):
            return made, {finding.result for finding in findings}
        sites = [(use.op, index) for finding in failures for use, index in finding.operands]
        assert refreshed.isdisjoint(sites), "a refresh must answer a finding"
        refreshed.add(sites[0] if sites else next((n, 0) for n in made.pairs if (n, 0) not in refreshed))


def flattened(made):
    return inlined_with_pairs(made.graph, lambda scope: False, list(made.pairs.values()))


def sides_of(flat, pairs, forms):
    pairs = [*pairs, *(use.operands for use in flat.uses if use.task_kind is TaskKind.MUL)]
    return [(forms[left], forms[right]) for left, right in pairs]


def fresh_results(flat, stale):
    return [result for result, site in zip(flat.results, flat.result_sites, strict=True) if site not in stale]


def check_tight(seed, cramped):
    with limits(cramped):
        made, stale = just_accepted(seed, by_tight)
    flat, pairs = flattened(made)
    forms = exact_forms(flat, seed)
    sides = sides_of(flat, pairs, forms)
    assert not has_attack(sides)
    known = Span(bit for pair in sides for side in pair for bit in side)
    known.extend(bit for argument in flat.arguments if isinstance(argument, Use) for bit in forms[argument])
    assert all(known.add(bit) for result in fresh_results(flat, stale) for bit in forms[result])


def check_propagation(seed, cramped):
    with limits(cramped):
        made, stale = just_accepted(seed, by_propagation, weak=seed % 3 > 0)
    flat, pairs = flattened(made)
    assert not probe_asks_twice(flat, pairs)
    for result in fresh_results(flat, stale):
        assert result.gadget.has(Property.SNI, 1) and flat.readers[result] == 1
        assert not any(result in pair for pair in pairs)


@pytest.mark.parametrize("check", [check_tight, check_propagation])
@settings(max_examples=120)
@given(seed=st.integers(0, 1 << 32), cramped=st.booleans())
def test_what_summaries_accept_is_secure_inlined(check, seed, cramped):
    check(seed, cramped)


@pytest.mark.full
@pytest.mark.parametrize("check", [check_tight, check_propagation])
@pytest.mark.parametrize("cramped", [False, True])
def test_so_it_is_for_many_more_graphs(check, cramped):
    for seed in range(2500):
        check(seed, cramped)


@pytest.mark.parametrize("rule", [by_tight, by_propagation])
def test_summaries_seldom_refuse_what_the_inlined_graph_passes(rule):
    def by_inlining(graph, pairs):
        return rule(*inlined_with_pairs(graph, lambda scope: False, pairs))

    alarms = Counter()
    for seed in range(80):
        made, _ = just_accepted(seed, by_inlining)
        with limits(False):
            alarms[any(f.result is None for f in rule(made.graph, list(made.pairs.values())))] += 1
    assert alarms[True] <= 8


@given(seed=st.integers(0, 1 << 32))
def test_inlining_in_two_steps_gives_the_same_graph(seed):
    def shape(graph):
        gadgets = [use for use in graph.uses if use.gadget]
        names = {use: number for number, use in enumerate(gadgets)}
        names |= {each: f"in{number}" for number, each in enumerate(graph.arguments)}
        return [(use.op, [names[o] for o in use.operands]) for use in gadgets], [
            names[r] for r in graph.results
        ]

    graph = RandomGraph(small_seed(seed)).graph
    partly = inlined(graph, lambda scope: (scope.turns + len(scope.operands)) % 2 == 0)
    assert shape(partly.flat) == shape(graph.flat)
    runs = Counter({use.op: count for use, count in graph.runs().items() if use.op})
    assert runs == Counter(use.op for use in graph.flat.uses if use.op)
