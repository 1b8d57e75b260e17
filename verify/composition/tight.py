"""The tight rule for ISW: Belaïd, Goudarzi and Rivain's tightPROVE, with a whole word as one probe.

Inputs and the outputs of multiplications and refreshes count as independent uniform sharings. Every other
bit is then a linear form in theirs. A probe in a multiplication shows one share of each operand, at two
different indices, and only such probes can show more shares than there are probes. An attack needs a
non-zero form `w` at every index, and so a tree of such probes in which each index has `w` in its span.
`_attack` grows all such trees from their leaves; if none closes, there is no attack at any order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.graph import GadgetGraph, Public, Use, UsePair
from maskc.core.task import Job
from maskc.verify.composition.findings import Finding, stale_result
from maskc.verify.composition.subspaces import ZERO, Budget, Span, Sparse, SparseBasis

# In elements of vectors touched. The budget grows with the program, and so no faster does the time.
_LEAST_BUDGET = 5_000_000
_BUDGET_A_GADGET = 4_000
_SPAN_STEP = 20

Space = tuple[int, ...]  # the basis of a `Span`


@dataclass(frozen=True)
class Pair:
    """Two sharings of which one probe may see a share each, at different indices."""

    left: Use
    right: Use
    reader: Use | None = None  # the multiplication that brings them together, if it is one


@dataclass(frozen=True)
class _Forms:
    """Each bit of a value is its form in `bits`, plus something in the span of `slack`.

    Slack stands for products with public values that are known at run time only.
    """

    bits: tuple[Sparse, ...]
    slack: frozenset[Sparse] = frozenset()

    @property
    def generators(self) -> list[Sparse]:
        return [*filter(None, self.bits), *sorted(self.slack, key=sorted)]


def tight_findings(graph: GadgetGraph, extra_pairs: Sequence[UsePair] = ()) -> list[Finding]:
    """Raises `TooLarge` rather than take quadratic time on a huge, dense program."""
    budget = Budget(_LEAST_BUDGET + _BUDGET_A_GADGET * len(graph.uses))
    pairs = [
        Pair(use.shared_operands[0], use.shared_operands[1], use) for use in graph.uses if use.job is Job.MUL
    ]
    pairs += [Pair(*sides) for sides in extra_pairs]
    forms = _linear_forms(graph, {side for pair in extra_pairs for side in pair}, budget)
    basis = SparseBasis(budget)
    sides = [(forms[pair.left].generators, forms[pair.right].generators) for pair in pairs]
    for left, right in sides:
        for vector in (*left, *right):
            basis.add(vector)
    attacks = dict.fromkeys(_attacks(sides, basis, budget))
    findings = [_explain([pairs[number] for number in attack]) for attack in attacks]
    return [*findings, *_dependent_results(graph, forms, basis)]


def _linear_forms(graph: GadgetGraph, watched: set[Use], budget: Budget) -> dict[Use, _Forms]:
    forms: dict[Use, _Forms] = {}
    fresh: set[Use] = set()
    variables = 0
    inputs_are_watched = any(isinstance(result, Use) for result in graph.results)

    def hides_the_rest(use: Use) -> bool:
        """A sum with a fresh value that nothing else reads is as good as fresh. This keeps forms short."""
        private = use in fresh and graph.readers[use] == 1 and use not in watched
        return private and (use.gadget is not None or not inputs_are_watched)

    unread = graph.readers.copy()

    def forget_operands(use: Use) -> None:
        """Or a long sum would keep all its partial sums, and memory would grow with its square."""
        for operand in use.shared_operands:
            unread[operand] -= 1
            if not unread[operand] and operand not in fresh and operand not in watched:
                del forms[operand]

    for use in graph.uses:
        if use.gadget and use.job is Job.AFFINE:
            operation = use.gadget.task.operation
            if operation.kind is not Kind.XOR or not any(map(hides_the_rest, use.shared_operands)):
                forms[use] = _affine(operation, use.operands, forms)
                budget.spend(sum(map(len, forms[use].bits)) + len(forms[use].slack))
                forget_operands(use)
                continue
        forms[use] = _Forms(tuple(frozenset([variables + bit]) for bit in range(use.type.bits)))
        variables += use.type.bits
        fresh.add(use)
    return forms


def _affine(operation: Operation, operands: Sequence[Use | Public], forms: dict[Use, _Forms]) -> _Forms:
    shared = [forms[operand] for operand in operands if isinstance(operand, Use)]
    if not shared:
        return _Forms((ZERO,) * operation.type.bits)
    if len(shared) == 2:
        assert operation.kind is Kind.XOR
        a, b = shared
        return _Forms(tuple(x ^ y for x, y in zip(a.bits, b.bits, strict=True)), a.slack | b.slack)
    (source,) = shared
    if operation.kind is Kind.XOR:
        return source
    constant = next((operand.constant for operand in operands if isinstance(operand, Public)), 0)
    if constant is None:
        return _Forms((ZERO,) * operation.type.bits, frozenset(source.generators))
    rows = _matrix(operation, len(source.bits), constant)
    return _Forms(tuple(_sum(source.bits[column] for column in row) for row in rows), source.slack)


@lru_cache(maxsize=4096)
def _matrix(operation: Operation, width: int, constant: int) -> list[list[int]]:
    """For each bit of the result, the bits of the operand that it sums. Binary operations here commute."""
    offset = operation.evaluate(0, constant)
    images = [operation.evaluate(1 << column, constant) ^ offset for column in range(width)]
    return [[c for c, image in enumerate(images) if image >> row & 1] for row in range(operation.type.bits)]


def _sum(vectors: Iterable[Sparse]) -> Sparse:
    total = ZERO
    for vector in vectors:
        total = total ^ vector if total else vector
    return total


def _attacks(
    sides: list[tuple[list[Sparse], list[Sparse]]], basis: SparseBasis, budget: Budget
) -> Iterator[tuple[int, ...]]:
    """The numbers of the pairs in each attack. An attack projects to one in a single direct summand."""
    located = basis.direct_summands()
    by_part: dict[int, dict[tuple[Space, Space], list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, pair in enumerate(sides):
        pieces: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, vectors in enumerate(pair):
            for vector in vectors:
                part, local = located[vector]
                pieces[part][side].append(local)
        for part, (left, right) in pieces.items():
            if left and right:
                by_part[part][Span(left).basis, Span(right).basis].append(number)

    @cache  # the lanes of a bitsliced cipher, and its rounds, give the same problem again and again
    def solve(edges: tuple[tuple[Space, Space], ...]) -> list[tuple[int, ...]]:
        found: dict[tuple[int, ...], None] = {}
        for target in dict.fromkeys(space for edge in edges for space in edge):
            if attack := _attack(target, dict(enumerate(edges)), budget):
                for number in reversed(attack):
                    others = {other: edges[other] for other in attack if other != number}
                    attack = _attack(target, others, budget) or attack
                found[tuple(sorted(attack))] = None
        return list(found)

    for alike in by_part.values():
        numbers = list(alike.values())
        for attack in solve(tuple(alike)):
            first = [numbers[edge][0] for edge in attack]
            for position, edge in enumerate(attack):  # a pair that is like another serves in its place
                for number in numbers[edge]:
                    yield tuple(sorted({*first[:position], number, *first[position + 1 :]}))


def _attack(target: Space, edges: dict[int, tuple[Space, Space]], budget: Budget) -> list[int]:
    """The pairs with which some non-zero form of `target` may reach every index; none if none can.

    `spare` is what can be had at one index, once every other index that those probes touch has its `w`.
    """
    spare, both = Span(), Span(target)  # a side helps only if some form of it lies in their sum, `both`
    used: dict[int, None] = {}
    waiting = [(number, edge[side], edge[1 - side]) for number, edge in edges.items() for side in (0, 1)]
    while True:
        stuck = []
        for number, near, far in waiting:
            may_help = both.shares_a_pivot(near)
            budget.spend(_SPAN_STEP * (len(target) + len(near)) + len(spare) if may_help else len(near))
            if not (may_help and spare.meets(target, near)):
                stuck.append((number, near, far))
                continue
            used[number] = None
            for vector in far:
                spare.add(vector)
                both.add(vector)
            if spare.meets(target):
                return list(used)
        if len(stuck) == len(waiting):
            return []
        waiting = stuck


def _explain(pairs: list[Pair]) -> Finding:
    readers = [pair.reader for pair in pairs if pair.reader]
    operands = tuple((reader, index) for reader in readers for index in (0, 1))
    lines = sorted({reader.at.line for reader in readers if reader.at})
    if len(pairs) == 1 and readers:
        message = (
            "both operands of this multiplication depend on one sharing, so a probe sees two of its shares"
        )
    else:
        where = f" (line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))})" if lines else ""
        related = f"the operands of {len(pairs)} products{where} are linearly related"
        message = f"{related}, so probes on them can combine"
    return Finding(message, readers[-1].at if readers else pairs[0].left.at, operands)


def _dependent_results(graph: GadgetGraph, forms: dict[Use, _Forms], basis: SparseBasis) -> Iterator[Finding]:
    """The next function takes each result as a uniform sharing, independent of all that its caller has."""
    results = {index: result for index, result in enumerate(graph.results) if isinstance(result, Use)}
    if not results:
        return
    for argument in graph.arguments:
        for vector in forms[argument].bits if isinstance(argument, Use) else ():
            basis.add(vector)
    for result in results.values():
        for vector in forms[result].slack:
            basis.add(vector)
    for index, result in results.items():
        if not basis.extend_if_independent(forms[result].bits):
            yield stale_result(graph, index)
