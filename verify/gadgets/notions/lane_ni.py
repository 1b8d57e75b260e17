"""A proof of CNI, one lane at a time, for a gadget that masks each lane and then works index by index.

Each share of a lane is masked once, by randoms of that lane alone, which gives its *entry*. Every later wire
is a function of the entries of one index: of a *column*. So let a probe there see the whole column. Let I be
the probed columns. A rectangle of outputs costs more than its columns do, so it need not be tried.

The lanes are now independent. Suppose that p probes in a lane, with its entries in I, need either at most p
shares, or fewer than p outside I. The lanes of the second kind and I make one rectangle, the rest are single
shares, and that chunk is no larger than the number of probes. That condition on a lane is LANE_NI.
"""

from collections.abc import Sequence
from dataclasses import replace

from maskc.core.algebra.gf2 import union
from maskc.core.netlist import Netlist, Port, Role
from maskc.verify.gadgets import probes, wiring
from maskc.verify.gadgets.notions.simulation import Notion, counted, inner_count, listed
from maskc.verify.gadgets.probes import ProbeSite


class LaneNonInterference(Notion):
    def output_sites(self) -> list[ProbeSite]:
        return probes.on_each_output_share(self.needs, self.views)

    def exceeds(self, shares: int, chosen: Sequence[ProbeSite]) -> bool:
        inner = inner_count(chosen)
        return shares.bit_count() > inner and (shares & ~_columns(chosen)).bit_count() >= inner

    def explain(self, chosen: Sequence[ProbeSite]) -> str:
        inner, needed = inner_count(chosen), self.fullest_input(self.bounds(chosen).surely)
        outputs = f" and the outputs of index {listed(_columns(chosen))}" if inner < len(chosen) else ""
        others = f", or any number with at most {inner - 1} at other indices" if inner and outputs else ""
        return (
            f"Simulating {counted(inner, 'probe')}{outputs} takes {needed}, but the limit is {inner}{others}"
        )


def _columns(chosen: Sequence[ProbeSite]) -> int:
    return union(1 << site.output_index for site in chosen if site.output_index is not None)


def separate_lanes(netlist: Netlist) -> list[Netlist] | None:
    """Each kind of lane as a netlist whose output is the entries. None if the gadget has another form."""
    ports = wiring.shared(netlist.inputs)
    cells = {wire: (lane, index) for lane, port in enumerate(ports) for index, wire in enumerate(port.wires)}
    entries: dict[tuple[int, int], int] = {}
    columns: dict[int, int] = {}  # by entry or later wire, its index
    sources: list[int] = []  # by wire, the shares and randoms behind it, as a bit set of wires
    shares = union(1 << wire for wire in cells)
    for position, wire in enumerate(netlist.wires):
        own = 1 << position if position in cells or wire.role is Role.RANDOM else 0
        sources.append(behind := union(sources[operand] for operand in wire.operands) | own)
        if any(operand in columns for operand in wire.operands):
            indices = {columns.get(operand, -1) for operand in wire.operands if sources[operand]}
            if len(indices) > 1:
                return None
            columns[position] = indices.pop()
        elif (behind & shares).bit_count() > 1:
            return None
        elif behind & shares and behind & ~shares:
            cell = cells[(behind & shares).bit_length() - 1]
            if entries.setdefault(cell, position) != position:
                return None
            columns[position] = cell[1]
    outputs = [pair for port in wiring.shared(netlist.outputs) for pair in enumerate(port.wires)]
    if len(entries) < len(cells) or any(sources[w] and columns.get(w) != index for index, w in outputs):
        return None

    lanes, claimed = [], 0
    unplaced = {position for position, behind in enumerate(sources) if behind and position not in columns}
    for lane, port in enumerate(ports):
        ends = [entries[lane, index] for index in range(len(port.wires))]
        own = union(sources[end] for end in ends)
        if own & claimed:
            return None
        claimed |= own
        inside = {position for position in unplaced if not sources[position] & ~own}
        unplaced -= inside
        lanes.append(_extracted(netlist, [*inside, *ends], port.wires, ends))
    return None if unplaced else list(dict.fromkeys(lanes))


def _extracted(netlist: Netlist, wires: Sequence[int], shares: Sequence[int], ends: Sequence[int]) -> Netlist:
    """Without names, so that lanes which are built alike are equal."""
    places = {position: place for place, position in enumerate(wiring.cone(netlist, wires))}
    kept = [netlist.wires[position] for position in places]
    inputs = [Port("", tuple(places[wire] for wire in shares))]
    inputs += [
        Port("", (places[port.wires[0]],), public=True)
        for port in netlist.inputs
        if port.public and port.wires[0] in places
    ]
    return Netlist(
        "",
        tuple(replace(w, name="", line=0, operands=tuple(places[x] for x in w.operands)) for w in kept),
        tuple(inputs),
        (Port("", tuple(places[wire] for wire in ends)),),
    )
