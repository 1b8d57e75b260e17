"""Security when every wire leaks with a probability p.

`count_failures` counts, for each size, the sets of wires that cannot be simulated from few enough input
shares. Those counts are the coefficients of the gadget's failure probability as a polynomial in p.
docs/proofs/random-probing.md gives the definitions and the argument.

failing_sets.py   start here: turns a notion into choices of output shares, and counts for each
counting.py       walks through the sets, with enumerator.c
judges.py         decides the sets that linear algebra leaves open
failures.py       the coefficients, and the probabilities that follow from them
expansion.py      the bound for a whole program
"""

from maskc.verify.random_probing.failing_sets import count_cached, count_failures
from maskc.verify.random_probing.failures import Failures, RandomProbingNotion

__all__ = ["Failures", "RandomProbingNotion", "count_cached", "count_failures"]
