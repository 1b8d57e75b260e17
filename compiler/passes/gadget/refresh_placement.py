"""Finds the fewest refreshes that a rule accepts, counted by how often they run.

z3 proposes the cheapest placement that answers every finding so far, and the rule replies with new
findings, until there are none. First each refresh serves one operand. Then a bounded search looks for
something cheaper, in which one refresh of an earlier value serves several.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import z3
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.gadget import lanes_of
from maskc.compiler.dialects.sites import Site
from maskc.compiler.passes.gadget.bind import Placement
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.graph import GadgetGraph, Public, Scope, Use
from maskc.core.task import Job, Task, TaskOperand
from maskc.verify.composition.findings import Finding

# Bounds in steps, not in seconds, so that the same input gives the same output.
_SOLVER_STEPS = 20_000_000
_SHARING_STEPS = 3_000_000  # of the solver, over all proposals
_MOST_PROPOSALS = 200
_MOST_CANDIDATES = 200
_SHARING_EFFORT = 20_000  # gadgets judged, over all proposals


def plan_refreshes(graph: GadgetGraph, findings: Sequence[Finding]) -> list[Placement]:
    """`findings` are those of the graph as it stands."""
    runs = Counter({use.op: count for use, count in graph.runs().items()})
    weights = {
        Site(op, index): count for op, count in runs.items() if op for index in range(len(op.operands))
    }
    reasons: dict[frozenset[Site], str] = {}
    placements: list[Placement] = []
    answered: list[Finding] = []
    while new := {sites: f for f in findings if (sites := _sites(f)) and sites not in reasons}:
        reasons.update((sites, finding.message) for sites, finding in new.items())
        answered += new.values()
        reason_at = {site: reason for sites, reason in reversed(reasons.items()) for site in sites}
        placements = [Placement((site,), reason_at[site]) for site in _hitting_set(list(reasons), weights)]
        findings = graph.scheme.rule.judge(_refreshed(graph, placements)).findings

    if len(placements) > 1 and (candidates := _sharing_candidates(answered)):
        search = _SharingSearch(graph, weights, candidates)
        if cheaper := search.below(_cost(placements, weights)):
            placements, findings = cheaper, graph.scheme.rule.judge(_refreshed(graph, cheaper)).findings
    stale = {f.result_site: f.message for f in findings if f.result is not None}
    return [*placements, *(Placement((site,), reason) for site, reason in stale.items())]


def _cost(placements: Iterable[Placement], weights: dict[Site, int]) -> int:
    return sum(weights[placement.sites[0]] for placement in placements)


def _sites(finding: Finding) -> frozenset[Site]:
    return frozenset(Site(use.op, index) for use, index in finding.operands if use.op)


def _sharing_candidates(findings: Iterable[Finding]) -> set[Site]:
    """The sites worth a search: none if no two findings have a value in common, or if there are too many."""
    candidates: set[Site] = set()
    values: Counter[object] = Counter()
    for sites in map(_upstream, findings):
        candidates |= sites
        if len(candidates) > _MOST_CANDIDATES:
            return set()
        values.update({site.value for site in sites})
    return candidates if max(values.values()) > 1 else set()


def _upstream(finding: Finding) -> set[Site]:
    """Every site at which a refresh would change the operands of a finding."""
    sites, seen, pending = set(), set(), list(finding.operands)
    while pending:
        use, index = pending.pop()
        operand = use.operands[index]
        if isinstance(operand, Use) and use.op:
            sites.add(Site(use.op, index))
            if operand.job is Job.AFFINE and operand not in seen:
                seen.add(operand)
                pending += [(operand, position) for position in range(len(operand.operands))]
    return sites


def _refreshed(graph: GadgetGraph, placements: Sequence[Placement]) -> GadgetGraph:
    """The graph as it would be with the placements made."""
    if not placements:
        return graph
    numbers = {site: number for number, placement in enumerate(placements) for site in placement.sites}
    ops = {site.op for site in numbers}
    bodies: dict[GadgetGraph, GadgetGraph] = {}
    for body in graph.bodies():
        bodies[body] = _refreshed_body(body, bodies, ops, numbers)
    return bodies[graph]


def _refreshed_body(
    body: GadgetGraph, bodies: dict[GadgetGraph, GadgetGraph], ops: set[Op], numbers: dict[Site, int]
) -> GadgetGraph:
    copies: dict[Any, Any] = {}
    refreshes: dict[int, Use] = {}
    steps: list[Use | Scope] = []

    def copy_of(entry: Any) -> Any:
        if isinstance(entry, tuple):
            return tuple(map(copy_of, entry))
        return copies.get(entry, entry)

    def read(use: Use, index: int) -> Use | Public:
        operand: Use | Public = copy_of(use.operands[index])
        if use.op not in ops or (site := Site(use.op, index)) not in numbers:
            return operand
        if (key := numbers[site]) not in refreshes:
            type, lanes = operand.type, lanes_of(site.value)
            task = Task(Job.REFRESH, Operation(Kind.CONVERT, type), (TaskOperand(type, lanes),), lanes)
            gadget = body.scheme.gadget(task)
            refreshes[key] = Use(type, gadget.name, use.at, gadget, (operand,))
            steps.append(refreshes[key])
        return refreshes[key]

    for step in body.steps:
        if isinstance(step, Scope):
            steps.append(replace(step, body=bodies[step.body], operands=copy_of(step.operands)))
        elif step.operands:
            copies[step] = replace(step, operands=tuple(read(step, i) for i in range(len(step.operands))))
            steps.append(copies[step])
        else:
            steps.append(step)
    return replace(body, steps=steps, results=[copy_of(result) for result in body.results])


def _optimizer() -> z3.Optimize:
    optimizer = z3.Optimize(ctx=z3.Context())
    optimizer.set("rlimit", _SOLVER_STEPS)
    optimizer.set("ctrl_c", False)  # or it would pass for running out of steps, and change the code
    return optimizer


def _hitting_set(clauses: list[frozenset[Site]], weights: dict[Site, int]) -> list[Site]:
    """The lightest set of sites with one in each clause, in program order."""
    rank = {site: position for position, site in enumerate(weights)}
    rows = [sorted(clause, key=lambda site: (weights[site], -rank[site])) for clause in clauses]
    overlaps: nx.Graph[int | Site] = nx.Graph(
        (number, site) for number, row in enumerate(rows) for site in row
    )
    chosen: list[Site] = []
    for component in nx.connected_components(overlaps):
        cluster = [rows[number] for number in sorted(n for n in component if isinstance(n, int))]
        chosen += cluster[0][:1] if len(cluster) == 1 else _solve_cluster(cluster, weights)
    return sorted(chosen, key=rank.__getitem__)


def _solve_cluster(rows: list[list[Site]], weights: dict[Site, int]) -> list[Site]:
    optimizer = _optimizer()
    sites = dict.fromkeys(site for row in rows for site in row)
    flags = {site: z3.Bool(f"s{number}", optimizer.ctx) for number, site in enumerate(sites)}
    optimizer.add(*(z3.Or([flags[site] for site in row]) for row in rows))
    for site, flag in flags.items():
        optimizer.add_soft(z3.Not(flag), weights[site])
    if optimizer.check() == z3.sat:
        model = optimizer.model()
        return [site for site, flag in flags.items() if z3.is_true(model.eval(flag))]
    chosen: list[Site] = []  # out of steps: any placement that answers the findings is still sound
    for row in rows:
        chosen += row[:1] if set(chosen).isdisjoint(row) else []
    return chosen


class _SharingSearch:
    """Each site reads its value as it is, or a refreshed copy: its own, or one that its block shares."""

    def __init__(self, graph: GadgetGraph, weights: dict[Site, int], candidates: set[Site]) -> None:
        self._graph, self._weights = graph, weights
        self._optimizer = _optimizer()
        sites = [site for site in weights if site in candidates]
        self._own, self._shared = (
            {site: z3.Bool(f"{kind}{number}", self._optimizer.ctx) for number, site in enumerate(sites)}
            for kind in ("own", "shared")
        )
        self._readers: dict[object, list[Site]] = defaultdict(list)
        for site in sites:
            self._readers[site.value, site.op.parent].append(site)
            self._optimizer.add(z3.Not(z3.And(self._own[site], self._shared[site])))
            self._optimizer.add_soft(z3.Not(self._own[site]), weights[site])
        for readers in self._readers.values():
            shared = [self._shared[site] for site in readers]
            self._optimizer.add(z3.Implies(z3.Or(shared), z3.AtLeast(*shared, 2)))
            self._optimizer.add_soft(z3.Not(z3.Or(shared)), weights[readers[0]])

    def below(self, cost: int) -> list[Placement]:
        """An accepted placement that costs less, or none if there is none or the search runs out."""
        for _ in range(min(_MOST_PROPOSALS, _SHARING_EFFORT // len(self._graph.flat.uses))):
            if self._optimizer.check() != z3.sat:
                break
            model = self._optimizer.model()
            own, shared = (
                {site for site, flag in flags.items() if z3.is_true(model[flag])}
                for flags in (self._own, self._shared)
            )
            groups = [[site] for site in self._own if site in own]
            groups += [[site for site in readers if site in shared] for readers in self._readers.values()]
            reason = "without it, operands of later multiplications would depend on one sharing"
            placements = [Placement(tuple(group), reason) for group in groups if group]
            if _cost(placements, self._weights) >= cost:
                break
            judgement = self._graph.scheme.rule.judge(_refreshed(self._graph, placements))
            findings = [f for f in judgement.findings if f.result is None]
            if not findings:
                return placements
            for involved in {frozenset(_upstream(finding)): None for finding in findings}:
                changes = [
                    z3.Not(flag) if site in chosen else flag
                    for flags, chosen in ((self._own, own), (self._shared, shared))
                    for site, flag in flags.items()
                    if site in involved
                ]
                self._optimizer.add(z3.Or(changes, self._optimizer.ctx))
            if self._optimizer.statistics().get_key_value("rlimit count") > _SHARING_STEPS:
                break
        return []
