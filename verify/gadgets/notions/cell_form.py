"""A shortcut to the property of index_probes.py, for gadgets shaped like ISW's, at any order.

docs/proofs/higher-orders.md says why the form is enough.
"""

from collections.abc import Sequence
from itertools import combinations

from maskc.core.algebra.gf2 import union
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra import encodings
from maskc.verify.gadgets.algebra.linear_view import LinearView
from maskc.verify.gadgets.extended import ExtendedProbe, Sight
from maskc.verify.gadgets.notions.index_probes import Demands


def has_cell_form(view: LinearView, extended: Sequence[ExtendedProbe], demands: Demands) -> bool:
    """Whether it has one random for each two indices, and each domain and probe keeps to its cells."""
    ports, pairs = wiring.shared(view.netlist.outputs), combinations(range(view.shares), 2)
    if (
        [(len(port.wires), encodings.masks(port)) for port in ports] != [(view.shares, view.shares - 1)]
        or sorted(view.cells.values()) != sorted(1 << i | 1 << j for i, j in pairs)
        or not all(map(view.is_linear, view.outputs))
    ):
        return False
    probes = [*(None for _ in view.domains), *extended]
    return all(_keeps_to_its_cells(view, index) for index in range(view.shares)) and all(
        _keeps_to_one_cell(view, position, probe, demands)
        for position, probe in enumerate(probes)
        if probe or not view.domains[position]
    )


def _keeps_to_its_cells(view: LinearView, index: int) -> bool:
    """With one row for each of its cells, and for no other, the domain holds each such random alone."""
    table, own = view.table, {column: cell for column, cell in view.cells.items() if cell >> index & 1}
    rests = [
        (view.beyond(1 << index, view.shown[view.randoms[column]]), cell) for column, cell in own.items()
    ]
    return (
        view.keeps_to(1 << index)
        and view.masks_seen(1 << index) == len(own)
        and not any(
            union(rows) & table.random_terms or view.indices_in(table.shares(rows)) & ~cell
            for rows, cell in rests
        )
    )


def _keeps_to_one_cell(view: LinearView, wire: int, probe: ExtendedProbe | None, demands: Demands) -> bool:
    table, rows = view.table, view.shown[wire]
    claimed = probe.cell if probe and probe.sight in (Sight.DRAW, Sight.VEILED) else None
    if claimed is not None or union(rows) & table.random_terms:
        cell = view.cells.get(view.sole_random(rows) or 0)
        if demands.is_opened or not cell or claimed not in (None, cell) or not view.determines(cell, rows):
            return False
    shares = table.shares(table.vectors.echelon(rows, table.random_terms)[1])
    if demands.is_isolating:
        return view.indices_in(shares).bit_count() <= 1
    return all((shares & mask).bit_count() <= 1 for mask in view.input_masks)
