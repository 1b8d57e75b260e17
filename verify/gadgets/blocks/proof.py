"""The proof by blocks of one claim. But for NIO, it has a case for each input and each set of open blocks."""

from maskc.core.netlist import Netlist, Property
from maskc.core.support.cache import memoized
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets.blocks.gadget import BlockedGadget, NoProof
from maskc.verify.gadgets.blocks.payment import Payer
from maskc.verify.gadgets.blocks.unprobed import unprobed_blocks
from maskc.verify.gadgets.notions import chunks
from maskc.verify.gadgets.notions.nonzero_randoms import has_nonzeros
from maskc.verify.gadgets.notions.public_output import NotLinear, PublicOutput
from maskc.verify.gadgets.notions.simulation import SetRuling, counted
from maskc.verify.gadgets.outcome import GadgetOutcome
from maskc.verify.gadgets.scope import scope
from maskc.verify.gadgets.security import notion_of, require_meaningful

# Those in which each probe earns one share of each input, or none.
_PAID = frozenset({Property.NI, Property.SNI, *chunks.PACKED_SIDES})


def check_by_blocks(netlist: Netlist, property: Property, order: int, run: Run) -> GadgetOutcome:
    """Secure or unproven, and never insecure. Products are exposed. Raises `OutOfTime`."""
    require_meaningful(netlist, property, order)

    def attempt() -> tuple[bool, str]:
        try:
            return True, _prove(netlist, property, order, run)
        except NoProof as obstacle:
            return False, f"There is no proof by blocks: {obstacle}."

    question = "blocks", netlist.wires, netlist.inputs, netlist.outputs, property, order
    is_proved, text = memoized(question, attempt)
    return (
        GadgetOutcome(Verdict.SECURE, scope=text)
        if is_proved
        else GadgetOutcome(Verdict.UNPROVEN, reason=text)
    )


def _prove(netlist: Netlist, property: Property, order: int, run: Run) -> str:
    if property not in _PAID and property is not Property.NIO:
        raise NoProof(f"they say nothing of {property.value}")
    if has_nonzeros(netlist):
        raise NoProof("they take no non-zero values")
    try:
        notion = notion_of(netlist, property, False, True, run)
    except NotLinear:
        raise NoProof("the gadget is not linear") from None
    if isinstance(notion, PublicOutput):
        if (blocks := unprobed_blocks(notion)) <= order:
            raise NoProof("the probes may reach all of them")
        on_bits = notion.judge(()) is SetRuling.PASSES_ON_BITS
    else:
        blocks, on_bits = _paid_blocks(BlockedGadget(notion, property, order)), False
    return (
        "The netlist is checked to meet the conditions of maskc's own, unreviewed lemma"
        f" (docs/proofs/blocks.md), with {counted(blocks, 'block')} of randoms."
        f" The proof holds {scope(netlist, notion.needs.words, on_bits=on_bits)}."
    )


def _paid_blocks(gadget: BlockedGadget) -> int:
    payers = [Payer(gadget, grid) for grid in gadget.grids]
    for opened in gadget.cases():
        gadget.run.check()
        if not all(payer.covers(opened) for payer in payers):
            raise NoProof(f"with {counted(len(opened), 'block')} open, some probes may need too much")
    return len(gadget.blocks)
