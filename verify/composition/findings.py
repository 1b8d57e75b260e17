"""Why a composition rule does not accept a graph, and what would make it."""

from collections import Counter
from dataclasses import dataclass, field

from maskc.core.graph import GadgetGraph, Handle, Use, Value
from maskc.core.support.errors import Location
from maskc.core.task import TaskKind


@dataclass(frozen=True)
class Finding:
    message: str
    at: Location | None
    operands: tuple[tuple[Use, int], ...] = ()  # a refresh of any one of these would remove this finding
    result: int | None = None  # or a refresh of this result; the kernel itself is secure without it
    result_site: Handle = None  # where that refresh goes
    is_doubtful: bool = field(default=False, compare=False)  # it may go if more of the graph is inlined


def stale_result(graph: GadgetGraph, index: int) -> Finding:
    message = "a secret result must be a sharing of its own, which the next function can take as fresh"
    result = graph.results[index]
    makers = (scope.at for scope in graph.scopes if result in scope.results)
    at = result.at if isinstance(result, Use) else next(makers, None)
    return Finding(message, at, result=index, result_site=graph.result_sites[index])


def failing_paths(finding: Finding) -> list[list[Use]]:
    """For each operand in a finding, a way from a sharing that another of them also depends on."""
    ways = [_ways_back(use.operands[index]) for use, index in finding.operands]
    reached = Counter(source for way in ways for source in way)
    paths = []
    for way, (use, _) in zip(ways, finding.operands, strict=True):
        path, step = [], next((source for source in way if reached[source] > 1), None)
        while step:
            path.append(step)
            step = way[step]
        paths.append([*path, use])
    return paths


def _ways_back(start: Value) -> dict[Use, Use | None]:
    """What reaches `start` through affine maps, the nearest first, each with its next step on the way."""
    queue = [start] if isinstance(start, Use) else []
    steps: dict[Use, Use | None] = dict.fromkeys(queue)
    for use in queue:
        for operand in use.shared_operands if use.task_kind is TaskKind.AFFINE else ():
            if operand not in steps:
                steps[operand] = use
                queue.append(operand)
    return steps
