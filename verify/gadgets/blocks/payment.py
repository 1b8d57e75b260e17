"""Shows, for one set of open blocks, that the probes pay for the shares that they need.

An opener buys one share index. The equations of the closed blocks move the coefficient of each term onto a
few probes, which then *hold* its shares. A probe pays for what it holds, or else it is pooled with all that
the equations tie it to. What is bought and who holds what are guesses: a bad one loses a proof, and no more.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from maskc.core.algebra.gf2 import set_bits, union
from maskc.verify.gadgets.blocks.form import Weights
from maskc.verify.gadgets.blocks.gadget import BlockedGadget, Grid, Term
from maskc.verify.gadgets.blocks.pools import Needed, Pool, Prices
from maskc.verify.gadgets.notions.simulation import indices_of

_LARGEST_POOL = 256


@dataclass(frozen=True)
class _Case:
    opened: Sequence[int]  # the open blocks
    present: int  # the probes that may be in the set
    bought: int  # the share indices that are paid for
    limits: tuple[tuple[int, int], ...]  # some probes, and the most of them that the set has


class Payer:
    """For the shares of one input, or of one bundle."""

    def __init__(self, gadget: BlockedGadget, grid: Grid) -> None:
        self._gadget, self._grid = gadget, grid
        self._whole = union(grid)
        self._terms = [term for term in gadget.terms if term.shares & self._whole]
        self._spare = 1 << self._whole.bit_length()  # stands for one more probe that a pool must have
        self._spare_terms: dict[int, list[Term]] = {}
        self._prices: dict[tuple[int, int], int] = {}
        self._answers: dict[Pool, bool] = {}
        favourites = self._favourites([gadget.inside(block) for block in gadget.blocks], by_index=True)
        self._bought = [
            0 if block.openers & ~gadget.earners else index
            for block, index in zip(gadget.blocks, favourites, strict=True)
        ]
        # By output, for each place that it has in a rectangle, the shares that its lane and its index buy.
        self._gifts: dict[int, list[int]] = defaultdict(list)
        for lanes in gadget.outputs:
            by_lane, by_index = (
                self._favourites([union(1 << probe for probe in line) for line in lines], by_index=False)
                for lines in (lanes, list(zip(*lanes, strict=True)))
            )
            for lane, first in zip(lanes, by_lane, strict=True):
                for probe, second in zip(lane, by_index, strict=True):
                    self._gifts[probe].append(first | second if gadget.rectangles_earn else 0)

    def _favourites(self, groups: Sequence[int], *, by_index: bool) -> list[int]:
        """For each group of probes, the commonest share or index in the terms that no other group has."""
        counts = [Counter[int]() for _ in groups]
        for term in self._terms:
            owners = [
                count for count, group in zip(counts, groups, strict=True) if group & term.weights.probes
            ]
            if len(owners) == 1:
                indices = union(indices_of(term.shares, lane) for lane in self._grid)
                owners[0].update(set_bits(indices if by_index else term.shares & self._whole))
        return [1 << count.most_common(1)[0][0] if count else 0 for count in counts]

    def covers(self, opened: Sequence[int]) -> bool:
        gadget = self._gadget
        openers = union(gadget.blocks[index].openers for index in opened)
        counting = ~gadget.openers & ~gadget.in_rectangles
        case = _Case(
            opened,
            present=openers | ~gadget.openers,
            bought=union(self._bought[index] for index in opened),
            limits=((counting, gadget.order - len(opened)),),
        )
        if self._pays(case, self._terms):
            return True
        # Where enough probes miss a block, its opener needs a second one or a probe on a unit to cancel.
        for index in opened:
            block = gadget.blocks[index]
            if block.openers & ~gadget.earners or block.regulars & openers or not block.spread:
                continue
            few_miss = counting & ~block.regulars, block.spread - len(opened) - 1
            if few_miss[1] < 0 or self._pays(replace(case, limits=(*case.limits, few_miss)), self._terms):
                terms = [*self._terms, *self._unit_terms(index)]
                for further in reversed(range(self._grid[0].bit_count())):
                    if self._pays(replace(case, bought=case.bought | 1 << further), terms):
                        return True
        return False

    def _unit_terms(self, index: int) -> list[Term]:
        if index not in self._spare_terms:
            block = self._gadget.blocks[index]
            self._spare_terms[index] = [self._gadget.term(0, block.equations[unit]) for unit in block.units]
        return self._spare_terms[index]

    def _pays(self, case: _Case, terms: Sequence[Term]) -> bool:
        held: list[tuple[int, Weights]] = []
        holds: dict[int, int] = defaultdict(int)
        for term in terms:
            shares = term.shares & self._whole or self._spare
            if self._price(shares, case.bought):
                forms = [term.weights, *(form for index, form in term.reduced if index not in case.opened)]
                weights = min(forms, key=lambda form: (form.probes & case.present).bit_count())
                held.append((shares, weights))
                for probe in set_bits(weights.probes & case.present):
                    holds[probe] |= shares
        closed = [block for index, block in enumerate(self._gadget.blocks) if index not in case.opened]
        equations = [equation for block in closed for equation in block.equations.values()]
        pooled = 0
        for probe, shares in holds.items():
            if not pooled >> probe & 1 and not self._pays_alone(probe, shares, case.bought):
                pooled |= (pool := _tied_to(probe, equations, case.present))
                if not self._pool_pays(case, pool, held, equations):
                    return False
        return True

    def _pays_alone(self, probe: int, shares: int, bought: int) -> bool:
        earns = (self._gadget.earners & ~self._gadget.openers) >> probe & 1
        return self._price(shares, bought) <= earns and not any(
            self._price(shares & ~gift, bought) for gift in self._gifts.get(probe, ())
        )

    def _pool_pays(
        self, case: _Case, pool: int, held: Sequence[tuple[int, Weights]], equations: Sequence[Weights]
    ) -> bool:
        gadget = self._gadget
        if pool.bit_count() > _LARGEST_POOL:
            return False
        earners = pool & gadget.earners & ~gadget.openers & ~gadget.in_rectangles
        own: dict[int, int] = defaultdict(int)  # by set of probes, what is held by just those
        for shares, weights in held:
            own[weights.probes & pool] |= shares
        # A probe that is alone in holding a share pays for that, and for nothing else.
        spent = {1 << p for p in set_bits(earners) if self._price(own[1 << p], case.bought) == 1}
        left = [(shares, weights) for shares, weights in held if weights.probes & pool not in {0, *spent}]
        columns = [weights for _, weights in left] + [each for each in equations if each.probes & pool]
        rows: dict[int, dict[int, int]] = {probe: defaultdict(int) for probe in set_bits(pool)}
        for column, weights in enumerate(columns):
            for (probe, index), value in weights.entries.items():
                if probe in rows:
                    rows[probe][index] |= value << column * gadget.table.vectors.width

        def within(probes: int) -> int:
            return union((probes >> probe & 1) << place for place, probe in enumerate(rows))

        # Only the lanes that it holds anything of, so that the pools of all lanes are one question.
        lanes = [lane for lane in self._grid if any(shares & lane for shares, _ in left)]
        question = Pool(
            gadget.table.vectors,
            tuple(tuple(each.values()) for each in rows.values()),
            tuple(self._needed(shares, lanes) for shares, _ in left),
            Prices(case.bought, len(self._grid) > 1),
            within(earners & ~union(spent)),
            tuple((within(probes), most) for probes, most in case.limits),
        )
        if question not in self._answers:
            self._answers[question] = question.pays(gadget.run)
        return self._answers[question]

    def _needed(self, shares: int, lanes: Grid) -> Needed:
        return int(bool(shares & self._spare)), *(indices_of(shares, lane) for lane in lanes)

    def _price(self, shares: int, bought: int) -> int:
        if (shares, bought) not in self._prices:
            needed = self._needed(shares, [lane for lane in self._grid if shares & lane])
            self._prices[shares, bought] = Prices(bought, len(self._grid) > 1).of(needed)
        return self._prices[shares, bought]


def _tied_to(probe: int, equations: Sequence[Weights], present: int) -> int:
    pool, last = 1 << probe, 0
    while pool != last:
        last, pool = pool, pool | union(each.probes for each in equations if each.probes & pool) & present
    return pool
