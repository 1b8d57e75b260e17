"""How far a result carries beyond the types that it was found for."""

from maskc.core.netlist import Netlist
from maskc.verify.gadgets.algebra.bit_polynomials import distinct_lanes
from maskc.verify.gadgets.algebra.word_polynomials import WordModel


def scope(netlist: Netlist, words: WordModel, *, on_bits: bool) -> str:
    """A phrase to follow `holds`. An argument on bits uses x * x = x, so it says nothing of other fields."""
    if words.is_generic and not on_bits:
        return "for every word width and every field of characteristic 2"
    types = " and ".join(sorted({str(wire.type) for wire in netlist.wires})).replace("GF(2^1, 0x3)", "GF(2)")
    if words.is_generic and distinct_lanes(netlist) == [0]:
        return f"for {types}, and bit by bit for every word width; it says nothing of other fields"
    return f"for {types} only"
