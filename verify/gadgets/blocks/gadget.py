"""A gadget as the lemma sees it: probes, blocks, and the coefficient of each term that holds a share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb

from maskc.core.algebra.gf2 import set_bits, union
from maskc.core.netlist import Property
from maskc.verify.gadgets import probes
from maskc.verify.gadgets.blocks.form import Block, Weights, find_blocks, shows_few_points, weights_of_terms
from maskc.verify.gadgets.notions import chunks
from maskc.verify.gadgets.notions.simulation import Notion

_MOST_CASES = 1 << 11

Grid = Sequence[int]  # the shares of each lane of a bundle. Any other input is one lane.


class NoProof(Exception):
    """Says which condition of the lemma is not met."""


@dataclass(frozen=True)
class Forms:
    """Ways to write one linear function."""

    weights: Weights
    reduced: Sequence[tuple[int, Weights]]  # each with the block that must be closed

    def shortest(self, opened: Sequence[int], present: int) -> Weights:
        forms = [self.weights, *(form for index, form in self.reduced if index not in opened)]
        return min(forms, key=lambda form: (form.probes & present).bit_count())


class BlockedGadget:
    """A probe is a position in `sites`, and a set of them is a bit set. Raises `NoProof`."""

    def __init__(self, notion: Notion, property: Property, order: int) -> None:
        self.table, self.order, self.run = notion.table, order, notion.run
        table, has_chunks = notion.table, property in chunks.PACKED_SIDES
        self.sites = notion.sites()
        if union(row for site in self.sites for row in site.rows) & table.random_terms & ~table.bare_randoms:
            raise NoProof("a random enters a product or a map")
        masks = dict(zip(notion.inputs, notion.input_masks, strict=True))
        bundles = chunks.bundles(notion.inputs) if has_chunks else [[port] for port in notion.inputs]
        self.grids: list[Grid] = [[masks[port] for port in bundle] for bundle in bundles]
        # The bundles of outputs in which a rectangle may cost less than its shares, as lanes of probes.
        self.outputs = [
            [[self._on_output(notion, *share) for share in enumerate(port.wires)] for port in bundle]
            for bundle in chunks.bundles(notion.needs.netlist.outputs)
            if has_chunks and len(bundle) > 1 and order >= chunks.SMALLEST_SAVING
        ]
        self.in_rectangles = union(1 << probe for grid in self.outputs for lane in grid for probe in lane)
        self.rectangles_earn = property in (Property.CNI, Property.OCNI)
        # Each of these earns the simulator one share. The lowest bit stands for any.
        self.earners = union(notion.is_harmless(1, site) << probe for probe, site in enumerate(self.sites))
        self.blocks = find_blocks(notion.needs, self.sites, self.earners, order, self.run)
        self.openers = union(block.openers for block in self.blocks)
        self._require_form()
        found = weights_of_terms(table.vectors, self.sites, ~table.random_terms)
        # The shares of each term, and its coefficient in a combination.
        self.terms = [(table.shares([column]), self._forms(weights)) for column, weights in found]

    def _on_output(self, notion: Notion, index: int, wire: int) -> int:
        site = probes.site(notion.needs, notion.views, [wire], index)
        for probe, other in enumerate(self.sites):
            if other.rows == site.rows:
                return probe
        self.sites.append(site)
        return len(self.sites) - 1

    def _require_form(self) -> None:
        if sum(block.openers.bit_count() for block in self.blocks) > self.openers.bit_count():
            raise NoProof("one probe opens two blocks")
        outputs = [[[self.sites[probe] for probe in lane] for lane in grid] for grid in self.outputs]
        if self.in_rectangles & self.openers or not all(
            shows_few_points(block, grid) for block in self.blocks for grid in outputs
        ):
            raise NoProof("a rectangle of outputs sees too much of a block")
        count = sum(bool(block.openers) for block in self.blocks)
        if sum(comb(count, size) for size in range(self.order + 1)) > _MOST_CASES:
            raise NoProof("there are too many blocks")

    def cases(self) -> Iterator[tuple[int, ...]]:
        """The sets of blocks that t probes can open."""
        blocks = [index for index, block in enumerate(self.blocks) if block.openers]
        for size in range(self.order + 1):
            yield from combinations(blocks, size)

    @cached_property
    def equations(self) -> list[list[Forms]]:
        """By block. Another block may take probes out of an equation, which keeps the pools small."""

        def shortened(whole: Weights) -> Forms:
            forms = [(index, form) for index, form in self._forms(whole).reduced if form.probes]
            return Forms(whole, [(index, form) for index, form in forms if not form.probes & ~whole.probes])

        return [list(map(shortened, block.equations.values())) for block in self.blocks]

    def _forms(self, weights: Weights) -> Forms:
        self.run.check()
        near = [(index, block) for index, block in enumerate(self.blocks) if block.regulars & weights.probes]
        return Forms(weights, [(index, block.reduced(weights)) for index, block in near])

    def inside(self, block: Block) -> int:
        """The probes that have masks of this block alone."""
        outside = self.table.random_terms & ~block.randoms
        near = set_bits(block.regulars | block.openers)
        return union(1 << probe for probe in near if not union(self.sites[probe].rows) & outside)
