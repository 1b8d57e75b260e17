"""Rule 3, on the circuit itself: a random that is used once hides whatever it is added to.

The sum is then a fresh random, and its other operand need not be computed. This keeps the distribution
of the observed wires, and reaches what polynomials cannot: products of products, and modular addition.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from maskc.core.algebra.operations import Kind
from maskc.core.netlist import Netlist, Role, Wire
from maskc.verify.gadgets import wiring

_PERMUTING = (Kind.XOR, Kind.ADD, Kind.SUB, Kind.NOT)  # in each operand


class Resampled(NamedTuple):
    netlist: Netlist  # with the same inputs
    observed: list[int]
    usable: list[int]  # the randoms that stand for the usable ones


def resample(netlist: Netlist, observed: Sequence[int], usable: Collection[int]) -> Resampled | None:
    """A smaller netlist for the observed wires, or None if the rule applies to no `usable` random."""
    fresh = set(usable)
    while True:
        cone, known = wiring.cone(netlist, observed, stop=fresh), len(fresh)
        computed = [position for position in cone if position not in fresh]
        uses = Counter([*observed, *(x for position in computed for x in netlist.wires[position].operands)])
        for position in computed:
            wire = netlist.wires[position]
            if any(x in fresh and uses[x] == 1 for x in wire.operands) and _permutes(netlist, wire):
                fresh.add(position)
        if len(fresh) == known:
            break
    if len(fresh) == len(usable):
        return None

    kept = sorted({*cone, *(wire for port in netlist.inputs for wire in port.wires)})
    places = {position: place for place, position in enumerate(kept)}
    wires = []
    for position in kept:
        wire = netlist.wires[position]
        if position in fresh:
            wires.append(Wire(Role.RANDOM, wire.type, ""))
        else:
            wires.append(
                Wire(wire.role, wire.type, "", wire.operation, tuple(places[x] for x in wire.operands))
            )
    inputs = tuple(replace(port, wires=tuple(places[wire] for wire in port.wires)) for port in netlist.inputs)
    return Resampled(
        Netlist(netlist.name, tuple(wires), inputs, ()),
        [places[wire] for wire in observed],
        [places[wire] for wire in kept if wire in fresh],
    )


def _permutes(netlist: Netlist, wire: Wire) -> bool:
    if wire.operation is None:
        return False
    if wiring.is_unary_linear(wire.operation):
        return wiring.is_onto(wiring.columns(wire.operation, netlist.wires[wire.operands[0]].type), wire.type)
    return wire.operation.kind in _PERMUTING
