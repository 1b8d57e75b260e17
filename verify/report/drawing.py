"""Folds a gadget graph of any size into a short column of boxes, and lays it out.

Affine maps become part of the arrows. The other gadgets get a box for each op in the program if that
makes few enough, or else one for each line, for each multiplicative depth, or for each stretch of depths.
The ops on a failing path always keep boxes of their own.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from maskc.core.graph import GadgetGraph, Use
from maskc.core.support.errors import Location
from maskc.core.task import Job
from maskc.verify.composition.findings import Finding, failing_paths
from maskc.verify.report.places import Places

MOST_PLAIN_BOXES = 16  # besides the result and those on failing paths
_MOST_INPUT_BOXES = 3
_MOST_PATHS = 4
_MOST_STEPS = 4  # of a path; from a longer one the middle is left out
_LONGEST_TITLE, _LONGEST_DETAIL, _LONGEST_FILE = 40, 42, 21

_MARGIN, _BOX_WIDTH, _BOX_HEIGHT, _PITCH = 72, 316, 44, 68


@dataclass(frozen=True)
class Box:
    y: int
    kind: str  # `port`, `mixed` or a job
    title: str
    detail: str
    failing: bool


@dataclass(frozen=True)
class Arrow:
    source: int  # the positions of boxes
    target: int
    path: str  # in SVG's notation
    failing: bool


@dataclass(frozen=True)
class Drawing:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    height: int
    width: int = 2 * _MARGIN + _BOX_WIDTH
    left: int = _MARGIN
    box_width: int = _BOX_WIDTH
    box_height: int = _BOX_HEIGHT


def draw(graph: GadgetGraph, failures: Sequence[Finding], places: Places) -> Drawing:
    graph = graph.flat
    # One finding stands for all at the same ops, which come from the turns of a loop.
    distinct: dict[Hashable, Finding] = {}
    for finding in failures:
        distinct.setdefault(frozenset(use.op for use, _ in finding.operands), finding)
    shown = list(distinct.values())[:_MOST_PATHS]
    paths = [path for finding in shown for path in failing_paths(finding)]
    paths = [path[:1] + path[1:][1 - _MOST_STEPS :] for path in paths[:_MOST_PATHS]]
    marked: set[Hashable] = {use.op or use for path in paths for use in path}
    groups = _fold(graph, marked)
    rows = {use: row for row, group in enumerate(groups) for use in group}
    last = len(groups)

    sources: dict[Use, frozenset[int]] = {}  # the boxes that reach each sharing through affine maps alone
    edges: set[tuple[int, int]] = set()
    for use in graph.uses:
        reached = frozenset().union(*(sources[operand] for operand in use.shared_operands))
        sources[use] = frozenset([rows[use]]) if use in rows else reached
        if use in rows:
            edges.update((source, rows[use]) for source in reached)
    ends = [result for result in graph.results if isinstance(result, Use)]
    ends += [use for use in graph.uses if use.job is Job.DECODE]
    edges.update((source, last) for use in ends for source in sources[use])
    failing = {(rows[a], rows[b]) for path in paths for a, b in pairwise(path)}

    boxes = [
        _box(row, group, (group[0].op or group[0]) in marked, places) for row, group in enumerate(groups)
    ]
    is_secret = any(isinstance(result, Use) for result in graph.results)
    boxes.append(Box(_top(last), "port", "result", "secret, in shares" if is_secret else "public", False))
    ordered = [*sorted(edges - failing), *sorted(failing)]  # the last are drawn on top
    arrows = tuple(Arrow(*edge, _route(*edge), edge in failing) for edge in ordered)
    return Drawing(tuple(boxes), arrows, _top(last) + _BOX_HEIGHT + 2)


def _fold(graph: GadgetGraph, marked: set[Hashable]) -> list[list[Use]]:
    """The uses in each box, in the order that the boxes first run."""
    depths: dict[Use, int] = {}
    op_depths: dict[Hashable, int] = {}  # that of the first use, by line and gadget
    for use in graph.uses:
        deepest = max((depths[operand] for operand in use.shared_operands), default=0)
        depths[use] = deepest + (use.job not in (None, Job.AFFINE))
        op_depths.setdefault(_line(use), depths[use])
    shown = [use for use in graph.uses if use.job is not Job.AFFINE or use.op in marked]
    plain = [use for use in shown if use.op and use.op not in marked]
    parameters = list(dict.fromkeys(_parameter(use) for use in shown if not use.op))
    layers = {depth: rank for rank, depth in enumerate(sorted({op_depths[_line(use)] for use in plain}))}
    room = MOST_PLAIN_BOXES - min(len(parameters), _MOST_INPUT_BOXES)
    stretch = math.ceil(len(layers) / room)
    foldings: list[Callable[[Use], Hashable]] = [
        lambda use: use.op,
        _line,
        lambda use: (op_depths[_line(use)], use.name),
        lambda use: layers[op_depths[_line(use)]] // stretch,
    ]
    folding = next(key for key in foldings if len(set(map(key, plain))) <= room)

    groups: dict[Hashable, list[Use]] = defaultdict(list)
    for use in shown:
        if (use.op or use) in marked:
            groups[use.op or use].append(use)
        elif use.op:
            groups[folding(use)].append(use)
        else:
            groups[_parameter(use) if len(parameters) <= _MOST_INPUT_BOXES else ""].append(use)
    return list(groups.values())


def _line(use: Use) -> Hashable:
    return use.name, use.at and (use.at.file, use.at.line)


def _parameter(use: Use) -> str:
    return use.name.partition("[")[0]


def _box(row: int, uses: list[Use], failing: bool, places: Places) -> Box:
    if uses[0].job is None:
        names = uses[0].name if len(uses) == 1 else ", ".join(dict.fromkeys(map(_parameter, uses)))
        detail = "secret input" + (f", {len(uses):,} sharings" if len(uses) > 1 else "")
        return Box(_top(row), "port", _cut(names, _LONGEST_TITLE), detail, failing)
    counts = Counter(use.name.partition(".")[2] for use in uses)
    title = ", ".join(name if count == 1 else f"{count:,} {name}" for name, count in counts.items())
    quoted = [at for place in dict.fromkeys(use.at for use in uses) if (at := places(place))]
    files, lines = {at.file for at in quoted}, {at.line for at in quoted}
    if len(files) != 1:
        detail = f"in {len(files)} files"
    elif len(lines) > 1:
        detail = f"{_file(quoted[0])}, lines {min(lines)} to {max(lines)}"
    else:
        title += f" · {_file(quoted[0])}:{quoted[0].line}"
        detail = " ".join(quoted[0].text.split())
    kind = uses[0].job.value if len(counts) == 1 else "mixed"
    return Box(_top(row), kind, _cut(title, _LONGEST_TITLE), _cut(detail, _LONGEST_DETAIL), failing)


def _file(at: Location) -> str:
    return _cut(PurePosixPath(at.file).name, _LONGEST_FILE)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _top(row: int) -> int:
    return 2 + row * _PITCH


def _route(source: int, target: int) -> str:
    """Straight to the next box, round the left to a later one, and round the right to an earlier one."""
    if target == source + 1:
        return f"M{_MARGIN + _BOX_WIDTH // 2} {_top(source) + _BOX_HEIGHT}V{_top(target)}"
    bulge = round(94 - 150 / (abs(target - source) + 2.5))  # wider for a longer way, within the margin
    x, bend = (_MARGIN, -bulge) if target > source else (_MARGIN + _BOX_WIDTH, bulge)
    start, end = _top(source) + _BOX_HEIGHT - 10, _top(target) + 12
    return f"M{x} {start}C{x + bend} {start} {x + bend} {end} {x} {end}"
