"""The code that a scheme uses when none is given.

Users store shares under these codes, so no answer of `default_masks` may ever change.
"""

import tomllib
from functools import cache
from importlib.resources import files

from maskc.core.algebra.codes.families import plain_block
from maskc.core.algebra.codes.search import greedy_column
from maskc.core.algebra.matrices import Matrix, transposed
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError


@cache
def default_masks(field: Field, k: int, m: int, n: int) -> Matrix:
    """The block R of H = [R, I_m], for k secrets in n shares. Every m columns of H are independent.

    For inner product masking k is 1, n is m + 1, and R is the column L_2 to L_n.
    """
    if k < 1 or m < 1 or n < k + m:
        raise MaskcError(f"a code needs k >= 1, an order m >= 1 and n >= k + m, not k={k}, m={m}, n={n}")
    if block := recorded().get((field.polynomial, k, m, n)):
        return block
    return transposed([greedy_column(field, m)]) if n == m + 1 else plain_block(field, m, n)


@cache
def recorded() -> dict[tuple[int, ...], Matrix]:
    """The results of searches, by (polynomial, k, m, n)."""
    tables = tomllib.loads(files(__package__).joinpath("defaults.toml").read_text("ascii"))
    return {
        (int(polynomial, 16), *map(int, shape.split("-"))): tuple(map(tuple, block))
        for polynomial, blocks in tables.items()
        for shape, block in blocks.items()
    }
