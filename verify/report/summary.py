"""Sums up one kernel for the report: its rule, its refreshes, its costs and its drawing."""

from collections import Counter
from collections.abc import Mapping

from maskc.core.graph import GadgetGraph, Use
from maskc.core.support.errors import Location
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis
from maskc.verify.composition.rules import Judgement
from maskc.verify.report.drawing import draw
from maskc.verify.report.model import Costs, FunctionSummary, Refresh
from maskc.verify.report.places import Places

_OF_LAYERS = (
    " A layer of products counts as those products, and each of its sums as a fresh sharing. That is an "
    "argument of maskc's own (docs/proofs/layers.md)."
)


def summarize(
    name: str,
    at: Location,
    graph: GadgetGraph,
    judgement: Judgement,
    places: Places,
    random_words: int,
    stack_bytes: int | None,
    circuits: Mapping[str, tuple[str, ...]],
    is_inner: bool = False,
) -> FunctionSummary:
    runs = graph.runs()
    jobs = Counter[TaskKind | None]()
    for use, count in runs.items():
        jobs[use.task_kind] += count
    costs = Costs(
        random_words=random_words,
        multiplications=sum(count * use.gadget.task.products for use, count in runs.items() if use.gadget),
        refreshes=jobs[TaskKind.REFRESH],
        affine_maps=jobs[TaskKind.AFFINE],
        stack_bytes=stack_bytes,
    )
    failures = [finding for finding in judgement.findings if finding.result is None]
    rule, drawing = judgement.rule, draw(graph, failures, places)
    basis = Basis.NONE if failures else judgement.basis(graph)
    return FunctionSummary(
        name,
        places(at),
        rule.name,
        not failures,
        basis,
        _refreshes(runs, places),
        costs,
        circuits,
        drawing,
        judgement.wording + _OF_LAYERS * bool(jobs[TaskKind.LAYER]),
        is_inner,
    )


def _refreshes(runs: Counter[Use], places: Places) -> tuple[Refresh, ...]:
    unmasked = {operand for use in runs if use.task_kind is TaskKind.DECODE for operand in use.operands}
    counts = Counter[tuple[Location | None, str, bool]]()
    for use, count in runs.items():
        if use.task_kind is TaskKind.REFRESH:
            counts[use.at, use.reason, use in unmasked] += count
    return tuple(
        Refresh(places(at), reason, uses, unmasking) for (at, reason, unmasking), uses in counts.items()
    )
