"""Blocks R for which every m columns of H = [R, I_m] are independent, so that any m shares are uniform.

That holds exactly when every square submatrix of R is invertible, and scaling a row or a column keeps it.
"""

from collections.abc import Sequence

from maskc.core.algebra.matrices import Matrix, transposed
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError


def plain_block(field: Field, m: int, n: int) -> Matrix:
    """One such block, chosen without regard to its metrics."""
    size = field.mask + 1
    if m == 1 or n == m + 1:
        # Any nonzero entries do. 1 comes last, since it is Boolean masking.
        line = (tuple((index + 1) % field.mask + 1 for index in range(max(m, n - m))),)
        return line if m == 1 else transposed(line)
    if n <= size + 1:
        return cauchy_block(field, m, range(n))
    if n == size + 2 and 3 in (m, n - m):
        # A conic and its nucleus: no three of these points are on a line.
        conic = tuple((1, t, field.multiply(t, t)) for t in range(1, size))
        return transposed(conic) if m == 3 else conic
    longest = max(m + 1, size + 2 if m in (3, size - 1) else size + 1)
    raise MaskcError(
        f"no code of order {m} with {n} shares is known over {field}: the limit there is {longest} shares"
    )


def cauchy_block(field: Field, m: int, points: Sequence[int]) -> Matrix:
    """1 / (x + y), for x among the first m `points` and y among the rest. The point 2^bits is infinity."""
    return tuple(
        tuple(1 if max(x, y) > field.mask else field.inverse(x ^ y) for y in points[m:]) for x in points[:m]
    )
