"""How well an encoding resists probes on single bits.

Each share is expanded into its bits in the polynomial basis. A dual word is a set of those bits whose sum is
free of the masks. That sum is then a linear function of the secrets' bits; where the function is not 0,
the word is nonzero on the secret. With G = [I, 0] the function is just the word's first k symbols.
"""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from maskc.core.algebra.codes.light_words import LISTED_SUMS, words_by_weight
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import Matrix, identity, transposed
from maskc.core.algebra.scalars import Field
from maskc.core.support.errors import MaskcError


@dataclass(frozen=True)
class Metrics:
    dual_distance: int  # the least weight of a nonzero dual word
    kissing_number: int  # the dual words of that weight
    secret_distance: int  # the least weight of a dual word that is nonzero on the secret
    adjusted_kissing_number: int  # the ordered pairs of those words that give one function of the secret

    @property
    def bit_probing_order(self) -> int:
        return self.secret_distance - 1

    @property
    def badness(self) -> tuple[int, int, int, int]:
        """Less is better. The first pair does not depend on G; without redundancy the second repeats it."""
        return -self.dual_distance, self.kissing_number, -self.secret_distance, self.adjusted_kissing_number


class PastLimitError(MaskcError):
    """The lightest dual words are out of reach. None within reach is nonzero on the secret."""

    def __init__(self, order_at_least: int) -> None:
        super().__init__(
            f"the metrics of this code are past the limit of {LISTED_SUMS:,} listed sums of bits; "
            f"its bit-probing order is at least {order_at_least}"
        )
        self.order_at_least = order_at_least


def systematic(field: Field, lanes: int, block: Matrix) -> Encoding:
    """The encoding with G = [I, 0] and H = [block, I]."""
    masks, length = len(block), len(block) + len(block[0])
    secrets = identity(length)[:lanes]
    generator = secrets + tuple(row + unit for row, unit in zip(block, identity(masks), strict=True))
    decoder = tuple(unit[:-masks] + column for unit, column in zip(secrets, transposed(block), strict=False))
    return Encoding(field, generator, decoder)


def metrics(encoding: Encoding) -> Metrics:
    """Exact figures, or `PastLimitError`."""
    field, lanes = encoding.field, encoding.lanes
    secrets, masks = (
        _bit_rows(field, rows) for rows in (encoding.generator[:lanes], encoding.generator[lanes:])
    )
    lightest, weight = None, 0
    for weight, words in enumerate(words_by_weight(masks, encoding.length * field.bits), 1):
        if not words:
            continue
        lightest = lightest or (weight, len(words))
        functions = Counter(tuple((word & row).bit_count() & 1 for row in secrets) for word in words)
        if groups := [size for function, size in functions.items() if any(function)]:
            return Metrics(*lightest, weight, sum(size * size for size in groups))
    raise PastLimitError(weight)


@lru_cache(maxsize=1024)
def scaling(field: Field, factor: int) -> tuple[int, ...]:
    """`Field.scaling`, remembered: a search asks for each many times."""
    return field.scaling(factor)


def _bit_rows(field: Field, rows: Matrix) -> list[int]:
    """For each bit of each input, the bits of the codeword that it flips."""
    return [
        sum(image << share * field.bits for share, image in enumerate(images))
        for row in rows
        for images in zip(*(scaling(field, entry) for entry in row), strict=True)
    ]
