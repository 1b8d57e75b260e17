"""Finds the attacks on pairs of subspaces, as in Belaïd, Goudarzi and Rivain's tightPROVE.

A probe on a pair shows each side at a share index of its own. An attack needs one non-zero form `w` at every
index, and so a tree of such probes in which each index has `w` in its span. With (x, y) and (x + y, y), the
tree `y - x, x + y - y` has three indices, and each has y.

Any linear map that leaves `w` non-zero takes an attack to an attack. So the variables may be split into
blocks in any way, and each block checked alone, with all pairs projected on it. A pair with a side that is
then zero can be left out: cut there, the tree is still an attack.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from maskc.core.algebra.gf2 import Span
from maskc.verify.composition.budget import RuleBudget
from maskc.verify.composition.linear_forms import Linear, Partition, Terms, canonical, components
from maskc.verify.composition.subspaces import BlockBasis

# Once there is an attack, the steps to spend on more. Placement comes back for those that it still needs.
_STEPS_FOR_MORE = 500_000

Side = Sequence[Linear]  # their bits span it
Attack = tuple[int, ...]  # the numbers of its pairs
_Space = tuple[int, ...]  # the basis of a `Span`
_Edge = tuple[_Space, _Space]
# Forms, and pairs whose sides are given as numbers of those.
_Problem = tuple[tuple[Terms, ...], tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]]


def find_attacks(pairs: Sequence[tuple[Side, Side]], budget: RuleBudget) -> list[Attack]:
    """Some of them, and maybe false alarms. If it gives none, there is none at any order."""
    found: dict[Attack, None] = {}
    for block in _blocks(dict(enumerate(pairs)), budget):
        linears = {id(linear): linear for pair in block.values() for side in pair for linear in side}
        terms = dict(zip(linears, canonical(linears.values(), {}), strict=True))
        forms = {each: number for number, each in enumerate(dict.fromkeys(terms.values()))}
        places = {key: forms[each] for key, each in terms.items()}
        sides = tuple(
            (tuple(places[id(each)] for each in left), tuple(places[id(each)] for each in right))
            for left, right in block.values()
        )
        numbers = list(block)
        for attack in budget.solve(_attacks_in_block, (tuple(forms), sides)):
            found[tuple(numbers[number] for number in attack)] = None
    return list(found)


def _blocks(
    pairs: Mapping[int, tuple[Side, Side]], budget: RuleBudget, splits: int = 2
) -> Iterator[Mapping[int, tuple[Side, Side]]]:
    """The pairs on each set of sources that forms connect. The pairs that vanish may split it further."""
    groups = components(linear for pair in pairs.values() for side in pair for linear in side)
    budget.spend(sum(20 + 6 * len(linear) for group in groups for linear in group))
    homes = {id(linear): number for number, group in enumerate(groups) for linear in group}
    blocks: dict[int, dict[int, tuple[Side, Side]]] = defaultdict(dict)
    for number, pair in pairs.items():
        budget.spend(20 + 3 * sum(map(len, pair)))
        pieces: dict[int, tuple[list[Linear], list[Linear]]] = defaultdict(lambda: ([], []))
        for position, side in enumerate(pair):
            for linear in side:
                pieces[homes[id(linear)]][position].append(linear)
        for home, piece in pieces.items():
            if all(piece):
                blocks[home][number] = piece
    for home, block in blocks.items():
        kept = {id(linear) for pair in block.values() for side in pair for linear in side}
        yield from _blocks(block, budget, splits - 1) if splits and len(kept) < len(groups[home]) else [block]


def _attacks_in_block(problem: _Problem, budget: RuleBudget) -> list[Attack]:
    solved: dict[tuple[_Edge, ...], list[Attack]] = {}  # the lanes of a bitsliced cipher are all alike
    found: dict[Attack, None] = {}
    summands = _summands(problem, budget)
    enough = budget.spent + _STEPS_FOR_MORE
    for alike in summands:
        if found and budget.spent > enough:
            break
        edges, numbers = tuple(alike), list(alike.values())
        if edges not in solved:
            solved[edges] = _attacks_in_summand(edges, budget, enough)
        for attack in solved[edges]:
            first = [numbers[edge][0] for edge in attack]
            for position, edge in enumerate(attack):  # a pair that is like another serves in its place
                budget.spend(len(numbers[edge]) * (10 + len(attack)))
                for number in numbers[edge]:
                    found[tuple(sorted({*first[:position], number, *first[position + 1 :]}))] = None
    return list(found)


def _summands(problem: _Problem, budget: RuleBudget) -> list[dict[_Edge, list[int]]]:
    """The finest blocks that leave each bit of a side in one. For each, the pairs that give each edge."""
    forms, pairs = problem
    basis, members = BlockBasis.over(forms, budget), Partition()
    coordinates = [basis.add(terms) for terms in forms]
    for vector in (vector for vectors in coordinates for vector in vectors if len(vector) > 1):
        members.join(vector)
    numbering: dict[int, dict[int, int]] = defaultdict(dict)
    located: list[dict[int, list[int]]] = []  # for each form: its bits by summand, in that one's coordinates
    for vectors in coordinates:
        budget.spend(sum(10 + 6 * len(vector) for vector in vectors))
        located.append(defaultdict(list))
        for vector in filter(None, vectors):
            local = numbering[summand := members.find(vector[0])]
            located[-1][summand].append(sum([1 << local.setdefault(m, len(local)) for m in vector]))

    def spread(side: tuple[int, ...]) -> dict[int, list[int]]:
        if len(side) == 1:
            return located[side[0]]
        pieces: dict[int, list[int]] = defaultdict(list)
        for form in side:
            budget.spend(3 * len(located[form]))
            for summand, bits in located[form].items():
                pieces[summand] += bits
        return pieces

    summands: dict[int, dict[_Edge, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, pair in enumerate(pairs):
        left, right = map(spread, pair)
        for summand, bits in left.items():
            if summand in right:
                budget.spend(40 + 8 * (len(bits) + len(right[summand])))
                summands[summand][Span(bits).basis, Span(right[summand]).basis].append(number)
    return list(summands.values())


def _attacks_in_summand(edges: tuple[_Edge, ...], budget: RuleBudget, enough: int) -> list[Attack]:
    found: dict[Attack, None] = {}
    rest: dict[int, _Edge] = {}
    for number, (left, right) in enumerate(edges):
        budget.spend(10 * (len(left) + len(right)))
        if Span((*left, *right)).rank < len(left) + len(right):
            found[number,] = None  # it needs a refresh in any case, so no longer attack with it matters
        else:
            rest[number] = left, right
    everything = _Trees(rest, budget)
    for target in dict.fromkeys(space for edge in rest.values() for space in edge):
        if found and budget.spent > enough:
            break
        if attack := everything.grow(target):
            for number in reversed(attack):
                if number in attack:
                    others = {other: edges[other] for other in attack if other != number}
                    attack = _Trees(others, budget).grow(target) or attack
            found[tuple(sorted(attack))] = None
    return list(found)


class _Trees:
    """Grows all trees of probes from their leaves."""

    def __init__(self, edges: Mapping[int, _Edge], budget: RuleBudget) -> None:
        self._budget = budget
        self._sides = [(number, edge[at], edge[1 - at]) for number, edge in edges.items() for at in (0, 1)]
        self._by_pivot: dict[int, list[int]] = defaultdict(list)
        for position, (_, near, _) in enumerate(self._sides):
            budget.spend(5 + 2 * len(near))
            for vector in near:
                self._by_pivot[vector.bit_length()].append(position)

    def grow(self, target: _Space) -> list[int]:
        """The edges with which some non-zero form of `target` may reach every index; none if none can.

        The spare forms are those to be had at one index, once every other index that those probes touch has
        its `w`. A side that gives `w` with their help makes the forms of its far side spare.
        """
        both = Span()  # the target and the spare forms; a tag is a vector's part in the target
        seen: set[int] = set()
        waiting: list[int] = []  # only a side that shares a pivot with `both` can have a form in it
        used: dict[int, None] = {}

        def widen(vector: int, tag: int) -> bool:
            """Whether the spare forms now hold one of the target."""
            rest, tag = both.reduce_tagged(vector, tag)
            if rest:
                both.add_tagged(rest, tag)
                sides = self._by_pivot.get(rest.bit_length(), ())
                self._budget.spend(15 + len(sides))
                waiting.extend(side for side in sides if side not in seen)
                seen.update(sides)
            return bool(tag and not rest)

        for position, vector in enumerate(target):
            widen(vector, 1 << position)
        while waiting:
            tried, stuck, rank = sorted(waiting), [], both.rank
            waiting.clear()
            for side in tried:
                number, near, far = self._sides[side]
                before = both.rank
                self._budget.spend(10 + len(near) * (10 + before // 8))
                helps = any(both.add_tagged(vector, 0) for vector in near)
                both.truncate(before)
                if not helps:
                    stuck.append(side)
                    continue
                used[number] = None
                if any(widen(vector, 0) for vector in far):
                    return list(used)
            if both.rank == rank:
                break
            waiting += stuck
        return []
