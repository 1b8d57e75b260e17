"""The parity checks of a code with more shares than secrets and masks."""

from dataclasses import replace

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import Matrix, dot, null_space, transposed
from maskc.core.support.errors import MaskcError


def parity_checks(encoding: Encoding) -> Matrix:
    """A row for each redundant share. Its dot product with every codeword is 0."""
    return null_space(encoding.field, encoding.generator)


def with_secrets_checked(encoding: Encoding) -> Encoding:
    """The same H and decoder, with G = [I, P, 0] such that a change to any one share leaves the code.

    Under G = [I, 0], adding to one of the first k shares gives a valid codeword of another secret.
    Users store shares under this choice of P, so it must not change.
    """
    field, k, n = encoding.field, encoding.lanes, encoding.length
    masks = encoding.generator[k:]
    redundant = range(k, n - len(masks))
    points = [*range(1, min(field.mask, 0xFF) + 1), 0]  # short ones, in a wide field
    columns: list[tuple[int, ...]] = []
    unchecked = set(range(k + len(masks)))
    for share in redundant:
        # For each candidate, the factors of the first k and the last m shares in this share's check.
        factors = {}
        for point in points:
            column = tuple(field.power(point, lane + 1) for lane in range(k))
            factors[column] = [*column, *(row[share] ^ dot(field, column, row[:k]) for row in masks)]
        covers = {column: {i for i, factor in enumerate(row) if factor} for column, row in factors.items()}
        best = max(covers, key=lambda c: (len(covers[c] & unchecked), len(covers[c]), c not in columns))
        columns.append(best)
        unchecked -= covers[best]
    if unchecked:
        raise MaskcError(f"over {field}, {n} shares are too few for a check to see each of them; raise n")
    rows = zip(encoding.generator[:k], transposed(columns), strict=True)
    return replace(encoding, generator=(*(row[:k] + p + row[redundant.stop :] for row, p in rows), *masks))
