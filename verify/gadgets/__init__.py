"""Proofs about one gadget: its security against probes, and the function that it computes.

`check` tries sets of probes by rising size, and skips those that cannot be a smallest failing one. For each
set it finds the input shares that a simulator needs: by algebra on whole values, then on single bits, and
last by counting over the randoms. The security notion then says whether that is too many. A gadget with
non-zero randoms has rules of its own. docs/proofs/gadgets.md has the definitions and the argument.

security.py    start here: the check of one gadget
sweep.py       which sets are tried, and in which process
needs.py       the shares that one set needs, by the rules in algebra/
notions/       how many each notion allows
blocks/        a proof for orders that no search reaches
extended.py    probes that see several wires; in_machine_code.py checks a gadget against them
function.py    the proof that the gadget computes what it claims
claims.py      all the proofs that a scheme's gadget needs
"""

from maskc.verify.gadgets.formats.sage_reader import read_sage
from maskc.verify.gadgets.formats.sage_writer import write_sage
from maskc.verify.gadgets.function import check_function
from maskc.verify.gadgets.outcome import GadgetOutcome, Probe
from maskc.verify.gadgets.search_size import is_enumerable
from maskc.verify.gadgets.security import check, check_cached

__all__ = [
    "GadgetOutcome",
    "Probe",
    "check",
    "check_cached",
    "check_function",
    "is_enumerable",
    "read_sage",
    "write_sage",
]
