"""Shows, for one set of open blocks, that the probes pay for the shares that they need.

An opener buys one share index. The equations of the closed blocks move the coefficient of each term onto a
few probes, which then *hold* its shares. A probe pays for what it holds, or else it is pooled with all that
the equations tie it to. What is bought and who holds what are guesses: a bad one loses a proof, and no more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from maskc.core.algebra.gf2 import set_bits, union
from maskc.verify.gadgets.blocks.form import Block, Weights
from maskc.verify.gadgets.blocks.gadget import BlockedGadget, Grid, NoProof
from maskc.verify.gadgets.blocks.pools import Pool, Prices, are_covered
from maskc.verify.gadgets.notions.simulation import indices_of

_MOST_OUTPUTS_IN_A_POOL = 4


class Payer:
    """For the shares of one input, or of one bundle."""

    def __init__(self, gadget: BlockedGadget, grid: Grid) -> None:
        self._gadget, self._grid = gadget, grid
        self._whole = union(grid)
        self._terms = [
            (shares & self._whole, forms) for shares, forms in gadget.terms if shares & self._whole
        ]
        self._prices: dict[tuple[int, int], int] = {}
        self._answers: dict[tuple[Pool, Prices], bool] = {}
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
        """For each group of probes, its commonest share or index. Terms of no other group come first."""
        alone, anywhere = ([Counter[int]() for _ in groups] for _ in range(2))
        for shares, forms in self._terms:
            keys = union(indices_of(shares, lane) for lane in self._grid) if by_index else shares
            counts = [(group & forms.weights.probes).bit_count() for group in groups]
            for own, total, count in zip(alone, anywhere, counts, strict=True):
                for key in set_bits(keys if count else 0):
                    own[key] += count == sum(counts)
                    total[key] += count
        return [
            1 << max((own[key], total[key], key) for key in total)[2] if total else 0
            for own, total in zip(alone, anywhere, strict=True)
        ]

    def covers(self, opened: Sequence[int]) -> bool:
        run = self._gadget.run
        prices = self._prices_with(union(self._bought[index] for index in opened))
        if all(self._pays(pool, prices) for pool in self._pools(opened, prices.bought, [])):
            return True
        # A probe to spare would buy one more index. Without one, the openers must pay for single shares.
        blocks = [self._gadget.blocks[index] for index in opened]
        openers = union(block.openers for block in blocks)
        buyers = [block for block in blocks if not block.openers & ~self._gadget.earners]
        narrow = [(block, block.spread) for block in buyers if not block.regulars & openers and block.spread]
        pools = list(self._pools(opened, 0, [block for block, _ in narrow]))
        misses = [spread - len(opened) for _, spread in narrow]
        for further in reversed(range(self._grid[0].bit_count())):
            wider = self._prices_with(prices.bought | 1 << further)
            if all(self._pays(pool, wider) for pool in pools):
                debts = {debt for pool in pools for debt in pool.debts(prices, wider, run)}
                if are_covered(debts, len(buyers), self._gadget.order - len(opened), misses, run):
                    return True
        return False

    def _pools(self, opened: Sequence[int], bought: int, narrow: Sequence[Block]) -> Iterator[Pool]:
        """Of the probes that do not pay alone. Those that look alike come once."""
        blocks = self._gadget.blocks
        present = ~self._gadget.openers | union(blocks[index].openers for index in opened)
        held: list[tuple[int, Weights]] = []
        holds: dict[int, int] = defaultdict(int)
        for shares, forms in self._terms:
            if self._price(shares, bought):
                held.append((shares, weights := forms.shortest(opened, present)))
                for probe in set_bits(weights.probes & present):
                    holds[probe] |= shares
        short = [probe for probe, shares in holds.items() if not self._pays_alone(probe, shares, bought)]
        if not short:
            return
        closed = (each for index, each in enumerate(self._gadget.equations) if index not in opened)
        equations = [forms.shortest(opened, present) for each in closed for forms in each]
        ties = [*equations, *(equation for block in narrow for equation in block.sums.values())]
        pooled, seen = 0, set()
        for probe in short:
            if not pooled >> probe & 1:
                pooled |= (members := _tied_to(probe, ties, present))
                own = [(shares, weights) for shares, weights in held if weights.probes & members]
                near = [equation for equation in equations if equation.probes & members]
                for outputs, gift in self._in_rectangles(members):
                    owed = [(shares & ~gift, weights) for shares, weights in own]
                    if (pool := self._pool(members, outputs, len(opened), owed, near, narrow)) not in seen:
                        seen.add(pool)
                        yield pool

    def _in_rectangles(self, members: int) -> Iterator[tuple[int, int]]:
        """Each choice of these probes that may lie in rectangles, and the shares that those then buy."""
        outputs = list(set_bits(members & self._gadget.in_rectangles))
        if len(outputs) > _MOST_OUTPUTS_IN_A_POOL:
            raise NoProof("too many outputs are tied together")
        for choice in product(*([(0, 0), *((1 << p, gift) for gift in self._gifts[p])] for p in outputs)):
            yield union(probe for probe, _ in choice), union(gift for _, gift in choice)

    def _pays(self, pool: Pool, prices: Prices) -> bool:
        if (pool, prices) not in self._answers:
            self._answers[pool, prices] = pool.pays(prices, self._gadget.run)
        return self._answers[pool, prices]

    def _pays_alone(self, probe: int, shares: int, bought: int) -> bool:
        earns = (self._gadget.earners & ~self._gadget.openers) >> probe & 1
        return self._price(shares, bought) <= earns and not any(
            self._price(shares & ~gift, bought) for gift in self._gifts.get(probe, ())
        )

    def _pool(
        self,
        members: int,
        in_rectangles: int,
        opened: int,
        held: Sequence[tuple[int, Weights]],
        equations: Sequence[Weights],
        narrow: Sequence[Block],
    ) -> Pool:
        gadget = self._gadget
        columns = [*(weights for _, weights in held), *equations]
        rows = {probe: [0] * len(gadget.sites[probe].rows) for probe in set_bits(members)}
        for column, weights in enumerate(columns):
            for (probe, index), value in weights.entries.items():
                if probe in rows:
                    rows[probe][index] |= value << column * gadget.table.vectors.width

        def within(probes: int) -> int:
            return union((probes >> probe & 1) << place for place, probe in enumerate(rows))

        # Only the lanes that it holds anything of, so that the pools of all lanes look alike.
        lanes = [lane for lane in self._grid if any(shares & lane for shares, _ in held)]
        return Pool(
            gadget.table.vectors,
            tuple(map(tuple, rows.values())),
            tuple(tuple(indices_of(shares, lane) for lane in lanes) for shares, _ in held),
            counted=within(~gadget.openers & ~in_rectangles),
            earners=within(gadget.earners),
            room=gadget.order - opened,
            touching=tuple(within(block.regulars) for block in narrow),
            sums=tuple(
                tuple(within(each.probes) for each in block.sums.values() if each.probes & members)
                for block in narrow
            ),
        )

    def _prices_with(self, bought: int) -> Prices:
        return Prices(bought, len(self._grid) > 1)

    def _price(self, shares: int, bought: int) -> int:
        if (shares, bought) not in self._prices:
            needed = [indices_of(shares, lane) for lane in self._grid if shares & lane]
            self._prices[shares, bought] = self._prices_with(bought).of(needed)
        return self._prices[shares, bought]


def _tied_to(probe: int, equations: Sequence[Weights], present: int) -> int:
    pool, last = 1 << probe, 0
    while pool != last:
        last, pool = pool, pool | union(each.probes for each in equations if each.probes & pool) & present
    return pool
