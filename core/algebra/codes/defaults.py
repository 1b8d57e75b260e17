"""The code that a scheme uses when none is given.

Users store shares under these codes, so no answer of `default_masks` may ever change.
"""

import tomllib
from functools import cache
from importlib.resources import files
from math import comb

from maskc.core.algebra.codes.families import plain_block
from maskc.core.algebra.codes.mds import singular_minor
from maskc.core.algebra.codes.search import greedy_column
from maskc.core.algebra.matrices import Matrix, transposed
from maskc.core.algebra.scalars import Field, is_wide
from maskc.core.support.errors import MaskcError

_BYTES = Field(8, 0x11B)
_MOST_MINORS = 10_000


@cache
def default_masks(field: Field, k: int, m: int, n: int) -> Matrix:
    """The block R of H = [R, I_m], for k secrets in n shares. Every m columns of H are independent.

    For inner product masking k is 1, n is m + 1, and R is the column L_2 to L_n.
    """
    if k < 1 or m < 1 or n < k + m:
        raise MaskcError(f"a code needs k >= 1, an order m >= 1 and n >= k + m, not k={k}, m={m}, n={n}")
    if block := recorded().get((field.polynomial, k, m, n)):
        return block
    if is_wide(field):
        return _short_masks(field, k, m, n) or plain_block(field, m, n)
    return transposed([greedy_column(field, m)]) if n == m + 1 else plain_block(field, m, n)


def _short_masks(field: Field, k: int, m: int, n: int) -> Matrix | None:
    """The block for bytes, its entries read as polynomials, if it still gives order m.

    A product with 8 bits takes a few shifts. It mixes each bit with its neighbours much as it does in a byte,
    so the bit-probing order is about the same. A minor of s rows is a non-zero polynomial of degree 7s at
    most, so only a field of that many bits or fewer can make it 0.
    """
    if comb(n, m) > _MOST_MINORS:
        return None
    block = default_masks(_BYTES, k, m, n)
    return None if singular_minor(field, block) else block


@cache
def recorded() -> dict[tuple[int, ...], Matrix]:
    """The results of searches, by (polynomial, k, m, n)."""
    tables = tomllib.loads(files(__package__).joinpath("defaults.toml").read_text("ascii"))
    return {
        (int(polynomial, 16), *map(int, shape.split("-"))): tuple(map(tuple, block))
        for polynomial, blocks in tables.items()
        for shape, block in blocks.items()
    }
