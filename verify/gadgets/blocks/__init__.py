"""A proof without enumeration, for a gadget whose randoms fall into blocks of independent masks.

docs/proofs/blocks.md has the lemma.

proof.py     start here
form.py      finds the blocks, and checks that their masks are independent
gadget.py    the probes, the terms and the cases
payment.py   one case
pools.py     the small searches that a case may leave
unprobed.py  the shorter proof of NIO
"""

from maskc.verify.gadgets.blocks.proof import check_by_blocks

__all__ = ["check_by_blocks"]
