"""A gadget with what its scheme claims of it."""

from dataclasses import dataclass

from maskc.core.netlist import Netlist, Property
from maskc.core.task import Task


@dataclass(frozen=True)
class Claim:
    """A property that a gadget has, and what covers the orders too high to enumerate, if anything."""

    property: Property
    order: int
    theorem: str = ""  # the paper that proves it of this very gadget
    argument: str = ""  # or else our own reason


@dataclass(frozen=True)
class Gadget:
    name: str
    task: Task
    netlist: Netlist
    claims: tuple[Claim, ...]
    layout: Netlist | None = None  # the same wires, several to a word
    # Where a probe sees a whole word of the layout: sets of wires of `netlist`, each of which determines some
    # such words. The claims must hold with each set as one probe.
    in_words: tuple[tuple[int, ...], ...] = ()

    @property
    def emitted(self) -> Netlist:
        return self.layout or self.netlist

    @property
    def random_count(self) -> int:
        return self.netlist.random_count

    @property
    def random_words(self) -> int:
        return self.netlist.random_words

    def has(self, property: Property, order: int) -> bool:
        return any(claim.property is property and claim.order >= order for claim in self.claims)


def is_share_wise(gadget: Gadget) -> bool:
    """Whether each wire, and output i above all, depends on the shares of one index and on no random."""
    netlist = gadget.netlist
    indices = {w: 1 << i for port in netlist.inputs if not port.public for i, w in enumerate(port.wires)}
    for position, wire in enumerate(netlist.wires):
        for operand in wire.operands:
            indices[position] = indices.get(position, 0) | indices.get(operand, 0)
    return (
        not netlist.random_count
        and all(mask.bit_count() <= 1 for mask in indices.values())
        and all(
            indices.get(w, 0) in (0, 1 << i) for port in netlist.outputs for i, w in enumerate(port.wires)
        )
    )
