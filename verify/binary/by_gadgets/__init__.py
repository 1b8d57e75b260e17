"""Proves a compiled kernel secure at any order, gadget by gadget. See docs/proofs/higher-orders.md.

words, meanings   a normal form, in which machine values and the wires of the graph are compared
wiring            the compiler's graph, checked and evaluated on the binary's inputs
probes            the class of each event
gadget            a gadget as linear algebra, less its `scales`;  simulation  its property, which is `cached`
attack            a witness near what could not be proved;  doubt  how a step gives up
checker           all of them in turn, and composition
"""

from maskc.verify.binary.by_gadgets.gadget_proof import check_gadgetwise

__all__ = ["check_gadgetwise"]
