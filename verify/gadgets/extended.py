"""Probes that see more than one wire of a gadget, as a transition or a draw in machine code does.

Each becomes one more wire of the netlist, which nothing reads. So every notion takes them as it takes any
other probe. In ISW, a register that goes from `r01 ^ a0*b1` to `a1*b0` is the `SUM` of those two wires, and
the look-up of `a0*b1` is `JOINT` on a0 and b1.
"""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum, auto
from typing import NamedTuple

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.netlist import Netlist, Role, Wire
from maskc.verify.gadgets.probes import JointWire


class Sight(IntEnum):
    JOINT = auto()  # all its wires
    SUM = auto()  # the XOR of its two wires, which are of one type
    DRAW = auto()  # all its wires, which are randoms; the same probe sees randoms of other uses
    # Its one wire, a random, plus an unknown value that is older than the gadget's randoms. The domains of
    # its cell determine that value.
    VEILED = auto()


class ExtendedProbe(NamedTuple):
    sight: Sight
    wires: tuple[int, ...]  # in order
    cell: int = 0  # of the last two sights: share indices whose domains determine all that it sees elsewhere


def with_probes(netlist: Netlist, probes: Iterable[ExtendedProbe]) -> Netlist:
    """With a wire for each, in order. A veiled probe is taken to see its random bare."""
    return replace(netlist, wires=(*netlist.wires, *(_wire(netlist, probe) for probe in probes)))


def _wire(netlist: Netlist, probe: ExtendedProbe) -> Wire:
    shown = _essential(netlist, probe.wires)
    first, names = netlist.wires[shown[0]], [netlist.wires[wire].name for wire in probe.wires]
    if probe.sight is Sight.SUM and len(shown) == 2:
        return Wire(Role.COMPUTED, first.type, "+".join(names), Operation(Kind.XOR, first.type), shown)
    alias, is_draw = Operation(Kind.CONVERT, first.type), probe.sight is Sight.DRAW
    return JointWire(
        Role.COMPUTED, first.type, "&".join(names), alias, shown[:1], shows=shown, is_draw=is_draw
    )


def _essential(netlist: Netlist, wires: tuple[int, ...]) -> tuple[int, ...]:
    """Without those that are computed from the others alone."""

    def follows(position: int, depth: int) -> bool:
        wire = netlist.wires[position]
        return (
            wire.operation is not None
            and depth > 0
            and all(operand in wires or follows(operand, depth - 1) for operand in wire.operands)
        )

    return tuple(wire for wire in wires if not follows(wire, len(wires))) or wires[:1]
