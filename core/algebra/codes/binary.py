"""Short codes over GF(2), in which each bit position of a word is a codeword of its own.

Any m shares are uniform if any m columns of H are independent, that is, if H is the parity check matrix of a
code of distance m + 1. Over GF(2) that takes more than m rows, unless m or k is 1. Users store shares under
these codes, so they must not change.
"""

from functools import cache

import numpy as np

from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.scalars import GF2


@cache
def binary_code(lanes: int, order: int, checked: bool = False) -> Encoding:
    """With `checked`, the sum of all shares is 0, so a change to any one of them shows."""
    columns = _greedy_columns(lanes, order)
    masks = max(columns).bit_length()
    weights = _dual_weights(columns)
    assert min(weights) > order
    code = systematic(
        GF2, lanes, tuple(tuple(column >> row & 1 for column in columns) for row in range(masks))
    )
    # The check is one more dual word, of all ones. So the complement of each other one must be heavy too.
    return _with_parity(code, max(1, max(weights) + order + 1 - code.length)) if checked else code


def _greedy_columns(count: int, order: int) -> list[int]:
    """Of R in H = [R, I], as numbers. Each is the least that is no sum of fewer than `order` earlier columns.

    That gives a lexicode, as in Conway and Sloane, "Lexicographic Codes".
    """
    terms, columns = np.zeros(1, np.uint8), list[int]()  # by vector, the fewest columns that add up to it
    while len(columns) < count:
        if (far := terms >= order).any():
            columns.append(int(far.argmax()))
            terms = np.minimum(terms, terms[np.arange(len(terms)) ^ columns[-1]] + 1)
        else:  # one more mask, with its column of I
            terms = np.concatenate([terms, terms + 1])
    return columns


def _dual_weights(columns: list[int]) -> list[int]:
    """For each non-empty set of secrets, the shares that add up to its sum."""
    sums = [0]
    for column in columns:
        sums += [each ^ column for each in sums]
    return [secrets.bit_count() + masks.bit_count() for secrets, masks in enumerate(sums)][1:]


def _with_parity(code: Encoding, extra: int) -> Encoding:
    """The `extra` shares are a Boolean sharing of the sum of the others. The decoder does not read them."""
    rows = [(*row, sum(row) % 2, *[0] * (extra - 1)) for row in code.generator]
    rows += [(*[0] * code.length, 1, *(int(i == j) for j in range(extra - 1))) for i in range(extra - 1)]
    return Encoding(GF2, tuple(rows), tuple((*row, *[0] * extra) for row in code.decoder))
