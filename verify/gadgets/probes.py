"""Where a probe can be put and what it sees there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from maskc.core.algebra.operations import Kind
from maskc.core.netlist import Netlist, Wire
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.needs import Needs


@dataclass(frozen=True)
class JointWire(Wire):
    """An alias that nothing reads. It stands for a probe that sees several wires; see extended.py."""

    shows: tuple[int, ...] = ()
    is_draw: bool = False  # the probe is in other gadgets too, and so earns the simulator no share


@dataclass(frozen=True)
class ProbeSite:
    """One probe's worth of observation."""

    wires: tuple[int, ...]  # the probed wire; or a rectangle, or for PINI one index of every output
    seen: tuple[int, ...]  # wires that determine all that is observed, and are themselves observed
    rows: tuple[int, ...]  # the same, in the table of whole values, each up to a factor
    output_index: int | None = None  # set if the probe counts as one on an output
    cost: int = 1  # the probes that it counts as: more for a rectangle of a chunk
    is_draw: bool = False

    @property
    def is_inner(self) -> bool:
        return self.output_index is None and not self.is_draw


def views(netlist: Netlist, *, glitch: bool, expose_products: bool, run: Run) -> list[frozenset[int]]:
    """By wire, what a probe on it sees. A result is left out where its operands are seen."""
    reach: list[frozenset[int]] = []  # what a wire passes on to the next one
    seen: list[frozenset[int]] = []
    for position, wire in enumerate(netlist.wires):
        run.check()
        if glitch and wire.operation and not wire.registered:
            reach.append(frozenset().union(*(reach[operand] for operand in wire.operands)))
        else:
            reach.append(frozenset({position}))
        exposed = expose_products and wire.operation is not None and wire.operation.kind is Kind.MUL
        glitchy = glitch and not wire.registered
        seen.append(frozenset(wire.operands) if exposed and not glitchy else reach[-1])
        if isinstance(wire, JointWire):
            seen[-1] = frozenset().union(*(seen[shown] for shown in wire.shows))
    return seen


def is_draw(netlist: Netlist, position: int) -> bool:
    return isinstance(wire := netlist.wires[position], JointWire) and wire.is_draw


def site(
    needs: Needs,
    seen: Sequence[frozenset[int]],
    wires: Sequence[int],
    index: int | None = None,
    cost: int = 1,
) -> ProbeSite:
    observed = tuple(sorted(frozenset().union(*(seen[wire] for wire in wires))))
    rows = set(map(needs.table.vectors.normalised, needs.rows(observed))) - {0}
    return ProbeSite(
        tuple(wires), observed, tuple(sorted(rows)), index, cost, is_draw(needs.netlist, wires[0])
    )


def on_each_output_share(needs: Needs, seen: Sequence[frozenset[int]]) -> list[ProbeSite]:
    shares = output_shares(needs.netlist)
    return [site(needs, seen, [wire], index) for index, wires in shares.items() for wire in wires]


def output_shares(netlist: Netlist) -> dict[int, list[int]]:
    """By share index, that share of every output."""
    shares = defaultdict(list)
    for port in wiring.shared(netlist.outputs):
        for index, wire in enumerate(port.wires):
            shares[index].append(wire)
    return shares


def undominated(sites: Sequence[ProbeSite], run: Run) -> list[ProbeSite]:
    """Without the inner probes that see no more than another does. Swapping one for that other keeps
    a failing set failing and no larger, since a probe on an output or a draw never earns the simulator more.
    """
    kept: list[ProbeSite] = []
    holders: dict[int, list[set[int]]] = defaultdict(list)
    for candidate in sorted(sites, key=lambda site: (site.is_inner, -len(site.rows))):
        run.check()
        rows = set(candidate.rows)
        if not rows:
            continue
        if candidate.is_inner and any(rows <= other for other in holders[candidate.rows[-1]]):
            continue
        kept.append(candidate)
        for row in rows:
            holders[row].append(rows)
    return sorted(kept, key=lambda site: site.wires)
