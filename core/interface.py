"""What a generated kernel looks like from outside: its buffers and how values lie in them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from maskc.core.algebra.scalars import U32, U64, Scalar
from maskc.core.contract import Contracts

SHARE_FORMAT = 1  # the version of the layout described on `Buffer`; users store keys in it
FAULT = 3  # MASKC_ERROR_FAULT
RAM_TABLE = "maskc_table_"  # starts the symbol of a constant table that lies in writable memory
CONTEXT = ".context"  # the buffer that joins two phases; no parameter can have this name


@dataclass(frozen=True)
class Shape:
    """The type of a parameter or a result: a scalar, or nested arrays of one."""

    scalar: Scalar
    dimensions: tuple[int, ...] = ()

    def __str__(self) -> str:
        return str(self.scalar) + "".join(f"[{length}]" for length in self.dimensions)

    @property
    def count(self) -> int:
        return math.prod(self.dimensions)

    @property
    def size(self) -> int:
        """Bytes outside: elements in order, each little-endian in the fewest whole bytes."""
        return self.count * self.scalar.size

    @property
    def limb(self) -> Scalar:
        """What the compiler computes on. A u64 is two u32 limbs, the low one first."""
        return U32 if self.scalar == U64 else self.scalar

    @property
    def limb_count(self) -> int:
        return self.size // self.limb.size


class Direction(Enum):
    IN = "in"
    OUT = "out"
    INOUT = "inout"


@dataclass(frozen=True)
class Buffer:
    """One pointer argument of a kernel.

    With `shares` 0 it holds plain bytes, at any alignment. Otherwise it is `uint32_t [shares][words]`:
    one whole share after another, each value alone in its word, so that no load sees two of them. A value
    of more than 32 bits has words in a row, the low one first.

    With `row` it is an array of such sharings, each of that shape: `uint32_t [rows][shares][words]`.
    """

    name: str
    shape: Shape
    shares: int
    direction: Direction
    lanes: int = 1  # consecutive limbs in one codeword; the spare lanes of the last hold 0
    row: Shape | None = None  # it fills whole codewords

    @property
    def values(self) -> int:
        """Its codewords, or if it is plain its limbs."""
        return -(-self.shape.limb_count // self.lanes)

    @property
    def words(self) -> int:
        """Of one share."""
        return self.values * self.shape.limb.words

    @property
    def size(self) -> int:
        return 4 * self.shares * self.words if self.shares else self.shape.size

    @property
    def row_values(self) -> int:
        return self.row.limb_count // self.lanes if self.row else self.values

    @property
    def value_size(self) -> int:
        """The bytes of one share of one value."""
        return 4 * self.shape.limb.words if self.shares else self.shape.limb.size

    def offset(self, value: int, share: int) -> int:
        """In bytes."""
        row, column = divmod(value, self.row_values)
        return self.value_size * ((row * (self.shares or 1) + share) * self.row_values + column)


def written(buffers: Iterable[Buffer]) -> list[Buffer]:
    return [buffer for buffer in buffers if buffer.direction is not Direction.IN]


def locate_results(buffers: Sequence[Buffer], layout: Sequence[range] | None) -> list[tuple[Buffer, range]]:
    """For each result of a kernel, a buffer and the values of it that the result fills.

    A layout numbers the values of the written buffers one after another. With none, each is a result.
    Raises ValueError unless it fills each value once, and each of its ranges keeps to one buffer.
    """
    values = [(buffer, index) for buffer in written(buffers) for index in range(buffer.values)]
    if layout is None:
        return [(buffer, range(index, index + 1)) for buffer, index in values]
    if not all(layout) or sorted(n for where in layout for n in where) != list(range(len(values))):
        raise ValueError("a kernel's results must fill each value of their buffer once")
    located = []
    for where in layout:
        buffer, first = values[where[0]]
        if values[where[-1]][0] is not buffer:
            raise ValueError("each of a kernel's results must keep to one buffer")
        located.append((buffer, range(first, first + where.step * len(where), where.step)))
    return located


class Purpose(Enum):
    EXPORT = "export"  # buffers: the results, the context if it is precomputed, then the other parameters
    PRECOMPUTE = "precompute"  # the context OUT, then the parameters that it takes and refreshes, INOUT
    SHARE = "share"  # shared OUT, plain IN
    RECOMBINE = "recombine"  # plain OUT, shared IN
    REFRESH = "refresh"  # shared INOUT
    COPY = "copy"  # to OUT, from IN


@dataclass(frozen=True)
class Kernel:
    """A generated function: `int symbol(buffers..., const maskc_rng *rng)`.

    It draws `random_words` in all, in blocks, by `rng->fill(rng->context, words, count)`; the two
    members lie in that order. It returns 0, or 1 as soon as `fill` returns anything but 0, or `FAULT` if a
    codeword fails its check. In each case it has wiped its frame; wiping a half-written output is left to its
    caller. What it refreshes in place is then still a sharing of the same secret, since it writes each
    codeword whole between two draws. Buffers must not overlap.
    """

    name: str  # the export's name, or the purpose and the shape
    symbol: str
    purpose: Purpose
    buffers: tuple[Buffer, ...]
    random_words: int
    largest_draw: int  # the most words asked of one `fill`
    stack_bytes: int  # exact for Cortex-M4 code; for C, the frame array alone
    # Of `random_words`, those that must not be 0 in their low bits: that width, and how many. `rng` then
    # points at an array, with a further source for each entry here.
    nonzero_words: tuple[tuple[int, int], ...] = ()
    contracts: Contracts | None = field(default=None, compare=False, repr=False)  # C code has none

    @property
    def most_random_words(self) -> int:
        """Of the caller's source, with all that may be rejected."""
        return self.random_words + sum(words * (most_tries(bits) - 1) for bits, words in self.nonzero_words)


def most_tries(bits: int) -> int:
    """For one non-zero random. A sound source fails them all with a probability of at most 2^-128."""
    return -(-128 // bits)


def nonzero_symbol(name: str, bits: int) -> str:
    """Of the source of non-zero randoms in the output `name`."""
    return f"{name}_nonzero_source_{bits}"
