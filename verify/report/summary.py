"""Sums up one kernel for the report: its rule, its refreshes, its costs and its drawing."""

from collections import Counter

from maskc.compiler.schemes.scheme import Rule
from maskc.core.graph import GadgetGraph, Use
from maskc.core.netlist import Property
from maskc.core.support.errors import Location
from maskc.core.task import Job
from maskc.verify.composition.rules import Judgement
from maskc.verify.report.drawing import draw
from maskc.verify.report.model import Basis, Costs, FunctionSummary, Refresh
from maskc.verify.report.places import Places

_PUBLISHED_RULES = (Rule.TIGHT, Rule.PROPAGATION, Rule.PINI)
_PUBLISHED_NOTIONS = {Property.NI, Property.SNI, Property.FREE_SNI, Property.PINI, Property.NIO}


def summarize(
    name: str,
    at: Location,
    graph: GadgetGraph,
    judgement: Judgement,
    places: Places,
    random_words: int,
    stack_bytes: int | None,
) -> FunctionSummary:
    runs = graph.runs()
    jobs = Counter[Job | None]()
    for use, count in runs.items():
        jobs[use.job] += count
    costs = Costs(
        random_words=random_words,
        multiplications=jobs[Job.MUL],
        refreshes=jobs[Job.REFRESH],
        affine_maps=jobs[Job.AFFINE],
        stack_bytes=stack_bytes,
    )
    failures = [finding for finding in judgement.findings if finding.result is None]
    drawing = draw(graph, failures, places)
    basis = Basis.NONE if failures else _basis(graph, judgement.rule)
    return FunctionSummary(
        name, places(at), judgement.rule.value, not failures, basis, _refreshes(runs, places), costs, drawing
    )


def _basis(graph: GadgetGraph, rule: Rule) -> Basis:
    """Why code that the rule accepts is secure."""
    if rule is Rule.UNMASKED:
        return Basis.NONE
    if rule is Rule.WHOLE and graph.scheme.order > 1:  # at order 1 it is cut into stretches
        return Basis.ENUMERATION
    gadgets = {id(use.gadget): use.gadget for use in graph.runs() if use.gadget}.values()
    notions = {claim.property for gadget in gadgets for claim in gadget.claims}
    # That a gadget is SNI on non-zero inputs alone is no published notion either.
    is_partial = any(port.nonzero for gadget in gadgets for port in gadget.netlist.inputs)
    is_published = rule in _PUBLISHED_RULES and notions <= _PUBLISHED_NOTIONS and not is_partial
    return Basis.THEOREM if is_published else Basis.ARGUMENT


def _refreshes(runs: Counter[Use], places: Places) -> tuple[Refresh, ...]:
    unmasked = {operand for use in runs if use.job is Job.DECODE for operand in use.operands}
    counts = Counter[tuple[Location | None, str, bool]]()
    for use, count in runs.items():
        if use.job is Job.REFRESH:
            counts[use.at, use.reason, use in unmasked] += count
    return tuple(
        Refresh(places(at), reason, uses, unmasking) for (at, reason, unmasking), uses in counts.items()
    )
