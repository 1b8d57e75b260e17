"""The chunk notions of Wang, Guo, Standaert, Yu and Cassiers, "Packed Multiplication".

The sharings of a bundle form a grid of lanes and share indices. A t-chunk is covered by one rectangle of
K lanes and I indices and by b single shares, with K + I + b <= t. A packed sharing is counted in elements.
The union of two chunks is a chunk of the sum of their sizes, so these notions are additive like SNI.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.netlist import Netlist, Port, Property
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.needs import Needs
from maskc.verify.gadgets.notions.simulation import Notion, counted, earned, indices_of, inner_count, listed
from maskc.verify.gadgets.probes import ProbeSite

# Whether the inputs are packed, and whether the outputs are.
PACKED_SIDES = {
    Property.CNI: (False, False),
    Property.CSNI: (False, False),
    Property.ICNI: (False, True),
    Property.ICSNI: (False, True),
    Property.OCNI: (True, False),
    Property.OCSNI: (True, False),
}
SMALLEST_SAVING = 5  # a rectangle of 2 by 3 is the first to hold more shares than it costs


def require_fitting(netlist: Netlist, property: Property) -> None:
    sides = zip((netlist.inputs, netlist.outputs), ("inputs", "outputs"), PACKED_SIDES[property], strict=True)
    for ports, side, is_packed in sides:
        for port in wiring.shared(ports):
            if bool(port.encoding) != is_packed:
                kind = "packed sharings" if is_packed else "sharings that add up to their secrets"
                raise MaskcError(
                    f"{property.value} is for gadgets whose {side} are {kind}; {port.name} is not"
                )
        if any(len({len(port.wires) for port in bundle}) > 1 for bundle in bundles(ports)):
            raise MaskcError(
                f"the {side} of {netlist.name} that form a bundle differ in their numbers of shares"
            )


def bundles(ports: Iterable[Port]) -> list[list[Port]]:
    """A packed sharing stands alone. As a grid of one lane, its chunks are counted in elements."""
    packed, grids = [], defaultdict(list)
    for port in wiring.shared(ports):
        if port.encoding:
            packed.append([port])
        else:
            grids[port.bundle].append(port)
    return [*packed, *grids.values()]


@lru_cache(1 << 16)
def chunk_size(lanes: tuple[int, ...]) -> int:
    """The least t for which these shares are a t-chunk. Each lane is a bit set of indices."""
    # An index that only one lane has is as cheap to leave to a single share.
    common = list(set_bits(union(a & b for a, b in combinations(lanes, 2))))
    choices = (chosen for size in range(len(common) + 1) for chosen in combinations(common, size))
    return min(
        columns.bit_count() + sum(min(lane.bit_count(), 1 + (lane & ~columns).bit_count()) for lane in lanes)
        for columns in (union(1 << index for index in chosen) for chosen in choices)
    )


class ChunkNonInterference(Notion):
    def __init__(self, needs: Needs, views: Sequence[frozenset[int]], run: Run) -> None:
        super().__init__(needs, views, run)
        self._masks = dict(zip(self.inputs, self.input_masks, strict=True))
        self._bundles = bundles(self.inputs)
        self._grids = [[self._masks[port] for port in bundle] for bundle in self._bundles]
        self._wholes = [union(grid) for grid in self._grids]

    def allowance(self, chosen: Sequence[ProbeSite]) -> int:
        return earned(chosen)

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        limit = self.allowance(chosen)
        return any(
            (shares & whole).bit_count() > limit and _size_in(grid, shares) > limit
            for whole, grid in zip(self._wholes, self._grids, strict=True)
        )

    def further_sets(self, size: int) -> Iterator[tuple[ProbeSite, ...]]:
        """Those with a rectangle of outputs. A probe that no random reaches is a part of its own."""
        if size < SMALLEST_SAVING:
            return
        others = [site for site in self.sites() if self.combines(site)]
        choices = [[None, *self._rectangles(bundle, size)] for bundle in bundles(self.needs.netlist.outputs)]
        for choice in product(*choices):
            self.run.check()
            rectangles = tuple(site for site in choice if site)
            if rectangles and (left := size - sum(site.cost for site in rectangles)) >= 0:
                yield from (rectangles + rest for rest in combinations(others, left))

    def _rectangles(self, bundle: Sequence[Port], most: int) -> Iterator[ProbeSite]:
        for cost in range(SMALLEST_SAVING, most + 1):
            for height in range(2, cost - 1):
                columns = combinations(range(len(bundle[0].wires)), cost - height)
                for lanes, indices in product(combinations(bundle, height), columns):
                    self.run.check()
                    wires = [port.wires[index] for port in lanes for index in indices]
                    yield probes.site(self.needs, self.views, wires, indices[0], cost)

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        shares = self.bounds(chosen).surely
        sizes = [_size_in(grid, shares) for grid in self._grids]
        bundle = self._bundles[sizes.index(max(sizes))]
        lanes = {port.name: indices_of(shares, self._masks[port]) for port in bundle}
        needed = " and ".join(f"{name} ({listed(indices)})" for name, indices in lanes.items() if indices)
        amount = counted(max(sizes), "element") if bundle[0].encoding else f"a {max(sizes)}-chunk"
        inner = inner_count(chosen)
        outer = sum(site.cost for site in chosen) - inner
        outputs = f" and {counted(outer, 'probe')} on the outputs" if outer else ""
        return (
            f"Simulating {counted(inner, 'probe')}{outputs} takes {amount}, the shares {needed},"
            f" but the limit is {self.allowance(chosen)}"
        )


class StrongChunkNonInterference(ChunkNonInterference):
    def output_sites(self) -> list[ProbeSite]:
        return probes.on_each_output_share(self.needs, self.views)

    def allowance(self, chosen: Sequence[ProbeSite]) -> int:
        return inner_count(chosen)


def _size_in(grid: Sequence[int], shares: int) -> int:
    return chunk_size(tuple(sorted(indices_of(shares, mask) for mask in grid if shares & mask)))
