"""Security when every wire leaks with a probability p.

docs/proofs/random-probing.md gives the definitions and the argument. `checker` turns a notion into choices of
output shares, `counting` and enumerator.c walk through the wire sets, and the `judges` decide the hard ones.
`failures` holds the coefficients, and the probabilities that follow from them.
"""

from maskc.verify.random_probing.failing_sets import count_cached, count_failures
from maskc.verify.random_probing.failures import Failures, RandomProbingNotion

__all__ = ["Failures", "RandomProbingNotion", "count_cached", "count_failures"]
