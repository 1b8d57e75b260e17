"""NIO from more blocks than there are probes, if any one of them makes the outputs uniform."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskc.core.algebra.gf2 import union
from maskc.core.netlist import Role
from maskc.verify.gadgets.notions.public_output import PublicOutput
from maskc.verify.gadgets.notions.simulation import SetRuling
from maskc.verify.gadgets.probes import ProbeSite


def unprobed_blocks(notion: PublicOutput) -> int:
    """How many blocks there are of which no probe spoils two.

    A probe spoils a block unless it follows from the outputs, the other randoms and the shares that it earns.
    """
    vectors, sites = notion.table.vectors, notion.sites()
    count = taken = 0
    for others in _without_each_block(notion):
        pivots, spoilers = vectors.echelon(others, notion.table.random_terms)[0], 0
        for probe, site in enumerate(sites):
            notion.run.check()
            rows = tuple(vectors.reduce_by(pivots, row) for row in site.rows)
            if union(rows) & notion.table.random_terms or not _passes(notion, replace(site, rows=rows)):
                spoilers |= 1 << probe
        if not spoilers & taken:
            count, taken = count + 1, taken | spoilers
    return count


def _without_each_block(notion: PublicOutput) -> Iterator[Sequence[int]]:
    """The rows of all randoms but a shortest run, such that those and the outputs need no share."""
    wires = notion.needs.netlist.wires
    randoms = [notion.rows_of(position) for position, wire in enumerate(wires) if wire.role is Role.RANDOM]
    start = 0
    for end in range(1, len(randoms) + 1):
        notion.run.check()
        others = tuple(row for rows in randoms[:start] + randoms[end:] for row in rows)
        if _passes(notion, ProbeSite((), (), others, is_draw=True)):
            yield others
            start = end


def _passes(notion: PublicOutput, site: ProbeSite) -> bool:
    return notion.judge([site]) in (SetRuling.PASSES, SetRuling.PASSES_ON_BITS)
