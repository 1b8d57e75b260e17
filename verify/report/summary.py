"""Sums up one kernel for the report: its rule, its refreshes, its costs and its drawing."""

from collections import Counter

from maskc.compiler.dialects.gadget import RefreshOp
from maskc.compiler.errors import Location
from maskc.compiler.schemes.scheme import Job
from maskc.verify.composition import GadgetGraph, Judgement
from maskc.verify.report.drawing import draw
from maskc.verify.report.model import Costs, FunctionSummary, Refresh
from maskc.verify.report.places import Places


def summarize(
    name: str,
    at: Location,
    graph: GadgetGraph,
    judgement: Judgement,
    places: Places,
    random_words: int,
    stack_bytes: int | None,
) -> FunctionSummary:
    jobs = Counter(use.job for use in graph.uses)
    costs = Costs(
        random_words=random_words,
        multiplications=jobs[Job.MUL],
        refreshes=jobs[Job.REFRESH],
        affine_maps=jobs[Job.AFFINE],
        stack_bytes=stack_bytes,
    )
    failures = [finding for finding in judgement.findings if finding.result is None]
    drawing = draw(graph, failures, places)
    return FunctionSummary(
        name, places(at), judgement.rule.value, not failures, _refreshes(graph, places), costs, drawing
    )


def _refreshes(graph: GadgetGraph, places: Places) -> tuple[Refresh, ...]:
    unmasked = {operand for use in graph.uses if use.job is Job.DECODE for operand in use.operands}
    counts = Counter(
        (use.at, use.op.reason.data, use in unmasked) for use in graph.uses if isinstance(use.op, RefreshOp)
    )
    return tuple(
        Refresh(places(at), reason, uses, unmasking) for (at, reason, unmasking), uses in counts.items()
    )
