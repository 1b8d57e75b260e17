"""Proofs about one gadget: its security against probes, and the function that it computes.

docs/proofs/gadgets.md has the definitions and the argument. From the top down, `checker` runs a `search` (or,
where masks are scaled by constants, `dependent_sets`) over the `probes`. A notion, from `notions`, `chunks`,
`lanes`, `free_sni` or `public_output`, judges each set from the input shares that it `needs`. Those come
from `elimination` and `resampling` on whole `words`, then on `bits`, then from a `distribution`.
A gadget with non-zero randoms goes to `nonzero` instead.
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
