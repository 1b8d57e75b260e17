"""Hides the variables of a body that its caller need not know, by a change of basis.

Take a body with the argument x, the products p and q, the pair (x + p, x) and the result p + q. In the basis
x, u = x + p, r = p + q, the pair is (u, x) and the result is r. No result reads u, so it is a block of its
own, the inner one. The pair projects to (u, 0) there and to (0, x) on the rest, and vanishes from both.

The arguments stay variables, so the new basis is one whatever forms the caller gives them.
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from maskc.verify.composition.budget import RuleBudget, TooLarge
from maskc.verify.composition.linear_forms import Linear, Partition, Terms, canonical, components, identity
from maskc.verify.composition.subspaces import BlockBasis, Coordinates

# How many sources may stay visible, beyond two for each form of a result.
_SPARE_SOURCES = 24
_MOST_SLACK_SOURCES = 256


class _Visible(Enum):
    """The variables that are not hidden. Each choice is sound; each hides more, and risks false alarms."""

    RELATED = 0  # all that a form relates to a result or to an argument, so that no form is cut in two
    RELATED_TO_RESULTS = 1
    RESULTS = 2


class Split(NamedTuple):
    """Forms by `id`, projected on each block. One that reads only arguments is in neither."""

    inner: dict[int, Linear]
    outer: dict[int, Linear]
    sources: int  # of the outer block, which come after the arguments
    is_exact: bool  # no bit of a side has a part in each block


class _Problem(NamedTuple):
    arguments: int  # how many of the sources, which are the first
    forms: tuple[Terms, ...]
    sides: int  # how many of `forms`, which are the first
    results: int  # how many come next. The rest need only be projected
    visible: _Visible


def split(
    arguments: int,
    sides: Sequence[Linear],
    results: Sequence[Linear],
    others: Sequence[Linear],
    result_count: int,
    budget: RuleBudget,
) -> Split:
    """All of each of `results` lies in the outer block. `others` have no say in the choice of blocks."""
    groups = components([*sides, *results, *others], arguments)
    budget.spend(sum(30 + 12 * len(linear) for group in groups for linear in group))
    roles = {id(each): role for role, part in ((2, others), (0, sides), (1, results)) for each in part}
    for visible in _Visible:
        found = _split(arguments, groups, roles, visible, budget)
        if found.sources <= 2 * result_count + _SPARE_SOURCES:
            return found
    if found.sources > result_count + _MOST_SLACK_SOURCES:  # slack that grows with each turn of a loop
        raise TooLarge
    return found


def _split(
    arguments: int, groups: list[list[Linear]], roles: dict[int, int], visible: _Visible, budget: RuleBudget
) -> Split:
    inner: dict[int, Linear] = {}
    outer: dict[int, Linear] = {}
    inner_numbers: dict[tuple[int, int], int] = defaultdict(lambda: len(inner_numbers))
    outer_numbers: dict[tuple[int, int], int] = defaultdict(lambda: arguments + len(outer_numbers))
    for number, group in enumerate(groups):
        group = sorted(group, key=lambda linear: roles[id(linear)])
        kinds = [roles[id(linear)] for linear in group]
        read = list(dict.fromkeys(source for linear in group for source in linear if source < arguments))
        forms = canonical(group, {source: place for place, source in enumerate(read)})
        problem = _Problem(len(read), forms, kinds.count(0), kinds.count(1), visible)
        if read or problem.results:
            parts = budget.solve(_change_basis, problem)
        else:
            parts = [(terms, ()) for terms in forms]
        for linear, (hidden, shown) in zip(group, parts, strict=True):
            inner[id(linear)] = {inner_numbers[number, source]: rows for source, rows in hidden}
            outer[id(linear)] = {
                read[source] if source < len(read) else outer_numbers[number, source]: rows
                for source, rows in shown
            }
    return Split(inner, outer, len(outer_numbers), visible is _Visible.RELATED)


def _change_basis(problem: _Problem, budget: RuleBudget) -> list[tuple[Terms, Terms]]:
    """Each form in both blocks. A bit that is new becomes that bit of a source named after its form."""
    arguments, forms, sides, count, visible = problem
    results = range(sides, sides + count)
    basis = BlockBasis.over(forms, budget)
    variables: list[tuple[int, int]] = []  # for each member of the basis: its source and its bit
    for source in range(arguments):
        basis.add(((source, identity(basis.widths[source])),))
        variables += [(source, bit) for bit in range(basis.widths[source])]
    given = basis.rank
    first = results if visible is _Visible.RESULTS else ()
    coordinates: dict[int, list[Coordinates]] = {}
    for number in dict.fromkeys([*first, *range(len(forms))]):
        coordinates[number] = basis.add(forms[number])
        for bit, vector in enumerate(coordinates[number]):
            if vector == (len(variables),):
                variables.append((arguments + number, bit))

    summands = Partition()
    seeds = {member for number in results for vector in coordinates[number] for member in vector}
    for number in range(results.stop if visible is not _Visible.RESULTS else 0):
        for vector in coordinates[number]:
            own = [member for member in vector if member >= given]
            summands.join(own)
            if visible is _Visible.RELATED and len(own) < len(vector):
                seeds.update(own)
    shown = {summands.find(member) for member in seeds}
    is_outer = [member < given or summands.find(member) in shown for member in range(len(variables))]

    def projections(vectors: list[Coordinates]) -> tuple[Terms, Terms]:
        budget.spend(sum(10 + 8 * len(vector) for vector in vectors))
        blocks: list[dict[int, list[int]]] = [defaultdict(lambda: [0] * len(vectors)) for _ in range(2)]
        for row, vector in enumerate(vectors):
            for member in vector:
                source, bit = variables[member]
                blocks[is_outer[member]][source][row] |= 1 << bit
        hidden, kept = (tuple((source, tuple(rows)) for source, rows in block.items()) for block in blocks)
        return hidden, kept

    return [projections(coordinates[number]) for number in range(len(forms))]
