"""The true order of an encoding against probes on whole shares."""

from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import rank, transposed
from maskc.core.algebra.scalars import is_wide
from maskc.core.support.errors import MaskcError

MOST_SHARE_SETS = 500_000


def word_probing_order(encoding: Encoding) -> int:
    """The most shares that say nothing of the secrets, whichever they are."""
    field, lanes, length = encoding.field, encoding.lanes, encoding.length
    order = rank(field, encoding.generator[lanes:])  # some set with one share more cancels the masks
    if sum(comb(length, size) for size in range(order)) > MOST_SHARE_SETS:
        raise MaskcError(
            f"the order of a code with {length} shares and {encoding.masks} masks is past the limit "
            f"of {MOST_SHARE_SETS:,} sets of shares"
        )
    if is_wide(field):  # it has no table of products
        sets = (
            each
            for size in range(1, order + 1)
            for each in combinations(transposed(encoding.generator), size)
        )
        leaky = (each for each in sets if rank(field, each) > rank(field, (share[lanes:] for share in each)))
        return next((len(each) - 1 for each in leaky), order)
    products = np.zeros((1, field.mask + 1), np.uint8)
    for bit in range(field.bits):
        images = np.array([field.multiply(1 << bit, x) for x in range(field.mask + 1)], np.uint8)
        products = np.concatenate([products, products ^ images])

    def explore(shares: NDArray[np.uint8], probed: int) -> None:
        """Each row is a later share, less what the `probed` ones can cancel of its masks."""
        nonlocal order
        masked = shares[:, lanes:].any(axis=1)
        if shares[~masked].any():
            order = min(order, probed)
        for index in np.flatnonzero(masked) if probed + 1 < order else ():
            share, later = shares[index], shares[index + 1 :]
            pivot = lanes + int(share[lanes:].argmax())
            explore(products[share[pivot], later] ^ products[later[:, pivot, None], share], probed + 1)

    explore(np.array(encoding.generator, np.uint8).T, 0)
    return order
