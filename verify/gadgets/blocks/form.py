"""The blocks of a gadget's randoms, and the equations that each gives while it is closed.

The *point* of a row in a block is its mask there, up to a factor. Any t of a block's *regular* points are
independent. A probe with another point there, or with two, is an *opener* of it. While no opener is probed,
a combination of t probes can only be free of randoms if it cancels on each regular point by itself.

Which randoms are taken for a block, and which points for regular, is a guess. The independence is checked.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import comb

from maskc.core.algebra import matrices
from maskc.core.algebra.codes.mds import is_cauchy
from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.algebra.scalars import Field
from maskc.core.algebra.vectors import Vectors
from maskc.core.support.run import Run
from maskc.verify.gadgets.needs import Needs
from maskc.verify.gadgets.probes import ProbeSite

_MOST_SETS_OF_POINTS = 20_000  # tried one by one, where they are not those of a Cauchy matrix

Place = tuple[int, int]  # a probe, and one of its rows


class Weights:
    """A linear function of the factors that a combination gives the rows of the probes.

    It only matters where it is 0, so it is scaled to end in 1. Lanes that are built alike then look alike.
    """

    def __init__(self, vectors: Vectors, entries: dict[Place, int]) -> None:
        factor = vectors.inverse(entries[max(entries)]) if entries else 1
        self.entries = {place: vectors.multiply(factor, value) for place, value in entries.items()}
        self.probes = union(1 << probe for probe, _ in entries)


@dataclass(frozen=True)
class Block:
    randoms: int  # as columns of the table
    equations: dict[int, Weights]  # by regular point, how much of it a combination holds
    opener_rows: dict[int, Sequence[int]]  # by opener, its rows
    vectors: Vectors

    @cached_property
    def openers(self) -> int:
        return union(1 << probe for probe in self.opener_rows)

    @cached_property
    def regulars(self) -> int:
        """The probes that have a regular point here."""
        return union(equation.probes for equation in self.equations.values())

    @cached_property
    def sums(self) -> dict[int, Weights]:
        """The equations of the regular points that are not a single random."""
        return {point: equation for point, equation in self.equations.items() if point.bit_count() > 1}

    @cached_property
    def spread(self) -> int | None:
        """So many regular points span any opener's masks, and all but one of them are single randoms."""
        vectors = self.vectors
        if len(self.equations) - len(self.sums) < vectors.places(self.randoms).bit_count():
            return None
        masks = {frozenset(row & self.randoms for row in rows) - {0} for rows in self.opener_rows.values()}
        return max(map(self._spread_of, masks))

    def _spread_of(self, masks: Collection[int]) -> int:
        sizes = [self.vectors.places(union(masks)).bit_count()]
        for point in self.sums:
            sizes.append(1 + union(self._places_beside(point, mask) for mask in masks).bit_count())
        return min(sizes)

    def _places_beside(self, point: int, mask: int) -> int:
        """The randoms that are left of the mask when a fitting multiple of the point is taken off."""
        vectors, factors = self.vectors, {0}
        for place, value in vectors.entries(mask):
            if entry := point >> place * vectors.width & vectors.full:
                factors.add(vectors.multiply(value, vectors.inverse(entry)))
        return min(
            (vectors.places(mask ^ vectors.scaled(point, x)) for x in sorted(factors)), key=int.bit_count
        )

    def points(self, site: ProbeSite) -> frozenset[int]:
        return frozenset(self.vectors.normalised(row & self.randoms) for row in site.rows) - {0}

    def reduced(self, weights: Weights) -> Weights:
        """The same function while the block is closed, on as few rows as its equations leave."""
        multiply, inverse = self.vectors.multiply, self.vectors.inverse
        entries = {
            place: value for place, value in weights.entries.items() if place[0] not in self.opener_rows
        }
        for equation in self.equations.values():
            common = entries.keys() & equation.entries.keys()
            absent = len(equation.entries) - len(common)
            if len(common) <= absent:
                continue
            ratios = Counter(multiply(entries[p], inverse(equation.entries[p])) for p in sorted(common))
            ((ratio, count),) = ratios.most_common(1)
            if count > absent:
                for place, value in equation.entries.items():
                    if value := entries.pop(place, 0) ^ multiply(ratio, value):
                        entries[place] = value
        return Weights(self.vectors, entries)


def find_blocks(needs: Needs, sites: Sequence[ProbeSite], earners: int, order: int, run: Run) -> list[Block]:
    """They may overlap. The sites must hold randoms only as terms of their own."""
    table, netlist, vectors = needs.table, needs.netlist, needs.table.vectors
    # A wire that nothing reads only stands for a probe, and says nothing of how the gadget is built.
    read = {operand for wire in netlist.wires for operand in wire.operands}
    read |= {wire for port in netlist.outputs for wire in port.wires}
    masks = {vectors.normalised(row & table.bare_randoms) for row in needs.rows(read)} - {0}
    supports = {mask: vectors.columns(mask) for mask in masks}
    blocks: list[Block] = []
    for randoms in sorted(set(supports.values()), key=lambda randoms: (randoms.bit_count(), randoms)):
        run.check()
        units = {1 << place * vectors.width for place, _ in vectors.entries(randoms)}
        if len(units) < order or any(not block.randoms & ~randoms for block in blocks):
            continue
        # The rest are sums over a part of the block, on the way to one of these.
        whole = {
            vectors.normalised(mask & randoms)
            for mask, support in supports.items()
            if support & randoms and (support == randoms or support & ~randoms)
        }
        for points in whole | units, whole:
            if _are_independent(vectors.field, _as_columns(vectors, randoms, points), order):
                blocks.append(_block(vectors, randoms, points, sites, earners))
                break
    return blocks


def _block(
    vectors: Vectors, randoms: int, points: Collection[int], sites: Sequence[ProbeSite], earners: int
) -> Block:
    equations: dict[int, dict[Place, int]] = {point: {} for point in sorted(points)}
    openers: dict[int, Sequence[int]] = {}
    for probe, site in enumerate(sites):
        seen: dict[int, dict[Place, int]] = defaultdict(dict)
        for index, row in enumerate(site.rows):
            if mask := row & randoms:
                seen[vectors.normalised(mask)][probe, index] = next(vectors.entries(mask))[1]
        # A probe on a bare sum of the block's randoms could be regular, but is of more use as a buyer.
        is_bare = earners >> probe & 1 and not union(site.rows) & ~randoms and union(seen).bit_count() > 1
        if is_bare or len(seen) > 1 or not seen.keys() <= equations.keys():
            openers[probe] = site.rows
        else:
            for point, entries in seen.items():
                equations[point] |= entries
    return Block(
        randoms, {point: Weights(vectors, entries) for point, entries in equations.items()}, openers, vectors
    )


def _as_columns(vectors: Vectors, randoms: int, points: Iterable[int]) -> matrices.Matrix:
    ordered = sorted(points, key=lambda point: (vectors.places(point).bit_count(), point))
    starts = [place * vectors.width for place in set_bits(vectors.places(randoms))]
    return tuple(tuple(point >> start & vectors.full for point in ordered) for start in starts)


@lru_cache(256)
def _are_independent(field: Field, matrix: matrices.Matrix, count: int) -> bool:
    """Whether any `count` columns are shown to be."""
    rows, width = matrices.echelon(field, matrix), len(matrix[0])
    if len(rows) == width or len(rows) < count:
        return len(rows) == width
    pivots = {row.index(1) for row in rows}
    rest = tuple(tuple(entry for column, entry in enumerate(row) if column not in pivots) for row in rows)
    return is_cauchy(field, rest) or (
        comb(width, count) <= _MOST_SETS_OF_POINTS and matrices.dependent_columns(field, rows, count) is None
    )


def shows_few_points(block: Block, outputs: Sequence[Sequence[ProbeSite]]) -> bool:
    """Whether a rectangle of these lanes has at most one point for each of its lanes and indices."""
    points = [[block.points(site) for site in lane] for lane in outputs]
    by_index = [frozenset[int]().union(*column) for column in zip(*points, strict=True)]
    varying = [index for index, found in enumerate(by_index) if len(found) > 1]
    return all(len(frozenset[int]().union(*(lane[index] for index in varying))) <= 1 for lane in points)


def weights_of_terms(
    vectors: Vectors, sites: Sequence[ProbeSite], terms: int
) -> Iterator[tuple[int, Weights]]:
    """Each of these terms, as a column, and its coefficient in a combination."""
    found: dict[int, dict[Place, int]] = defaultdict(dict)
    for probe, site in enumerate(sites):
        for index, row in enumerate(site.rows):
            for place, value in vectors.entries(row & terms):
                found[place][probe, index] = value
    return (
        (vectors.full << place * vectors.width, Weights(vectors, entries)) for place, entries in found.items()
    )
