"""Probe propagation for sharings that gadgets expand to further points. See docs/proofs/shamir.md."""

from maskc.core.gadget import Gadget
from maskc.core.netlist import Property
from maskc.verify.composition import Propagation
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.long_codewords import is_polynomial_code, long_sources


class LongPropagation(Propagation):
    """A probe may ask a sharing for any share of its long codeword, stored or not."""

    name = "long-propagation"
    wording = (
        "Probe propagation through NI and SNI gadgets, with each sharing taken as its polynomial's values at "
        "all the points that a gadget may expand it to: no probe can ask for two values of one polynomial."
    )
    is_published = takes_index_probes = False
    notions = frozenset({Property.NI, Property.LONG_SNI})
    strong = joint = Property.LONG_SNI

    def is_share_wise_map(self, gadget: Gadget) -> bool:
        if not (super().is_share_wise_map(gadget) and _has_polynomial_codes(gadget)):
            return False
        sources = long_sources(gadget.netlist)
        return sources is not None and sources == tuple(range(len(sources)))

    def accepts(self, gadget: Gadget, order: int) -> bool:
        if not (gadget.task.lanes and _has_polynomial_codes(gadget, order)):
            return False
        return gadget.has(Property.LONG_SNI, order) or (
            gadget.has(Property.NI, order) and long_sources(gadget.netlist) is not None
        )


def _has_polynomial_codes(gadget: Gadget, masks: int = 1) -> bool:
    ports = wiring.shared(gadget.netlist.inputs + gadget.netlist.outputs)
    return all(p.encoding and p.encoding.masks >= masks and is_polynomial_code(p.encoding) for p in ports)
