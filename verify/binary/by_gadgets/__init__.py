"""Proves a compiled kernel secure at any order, gadget by gadget. See docs/proofs/higher-orders.md.

The compiler's graph of gadgets is evaluated on the binary's own words, and each event of the run is matched
to the wires that it shows. Each gadget is then checked against its events, and the graph is composed again.
Start with `gadget_proof.py`.
"""

from maskc.verify.binary.by_gadgets.gadget_proof import check_gadgetwise

__all__ = ["check_gadgetwise"]
