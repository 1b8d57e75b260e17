"""What a function is given, by its parameters and in variables. This is all that the checker is told."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from maskc.core.algebra.encoding import Encoding
from maskc.core.support.errors import MaskcError

LARGEST_BUFFER = 1 << 20  # bytes, of all shares together


class ArgumentKind(Enum):
    SECRET = "secret"  # a uniform sharing, one whole share after another; it may be written to
    PUBLIC = "public"
    RANDOM = "random"  # uniform bytes
    NONZERO = "nonzero"  # each byte uniform from 1 to 255
    OUT = "out"  # public on entry; whatever is written to it must be masked
    PUBLIC_OUT = "public-out"  # its final content is the declared result, which may be seen unmasked
    RNG = "rng"  # struct { int (*fill)(void *context, uint32_t *words, size_t count); void *context; }
    INT = "int"  # a number, passed by value
    INITIAL = "initial"  # a variable that holds what the ELF starts it with


@dataclass(frozen=True)
class Argument:
    kind: ArgumentKind
    size: int = 0  # bytes, of one share
    shares: int = 1
    element_bits: int = 32  # of a secret: each element fills whole words, and is zero above so many bits
    encoding: Encoding | None = (
        None  # of a secret: element n of all shares is a codeword. None if they XOR to it
    )
    spare_lanes: int = 0  # of the last codeword; they hold zero
    mask_period: int = 0  # of Boolean shares: masks so many words apart may differ by a secret. 0 if none do
    row_size: int = 0  # of a secret that is an array of sharings: the bytes of one share of each
    # Of `rng`: further sources that follow it in an array. So many low bits of their words are never all 0.
    nonzero_bits: tuple[int, ...] = ()
    lies_anywhere: bool = False  # and so perhaps not in the RAM of the stack, as a constant in flash does
    name: str = ""  # by default after its position
    symbol: str | None = None  # the variable that it lies in, if it is no parameter
    by_value: bool = False  # each share is a parameter of its own
    number: int = 0  # of an `int`

    def __post_init__(self) -> None:
        if self.kind not in (ArgumentKind.RNG, ArgumentKind.INITIAL) and not (
            self.shares > 0 and 0 < self.total_size <= LARGEST_BUFFER
        ):
            raise MaskcError(f"`{self}`: a buffer holds from 1 to {LARGEST_BUFFER:,} bytes")
        if self.kind is not ArgumentKind.SECRET and (self.shares, self.element_bits) != (1, 32):
            raise MaskcError(f"`{self}`: only a secret has shares or narrow words")
        if self.element_bits < 1:
            raise MaskcError(f"`{self}`: an element has at least one bit")
        code = self.encoding
        layout = self.kind, self.shares, self.size % 4
        if code and (layout != (ArgumentKind.SECRET, code.length, 0) or not code.holds(self.element_bits)):
            raise MaskcError(f"`{self}`: each element of a codeword is a share, alone in its words")
        if not 0 <= self.spare_lanes < (code.lanes if code else 1):
            raise MaskcError(f"`{self}`: a codeword cannot have {self.spare_lanes} spare lanes")

    def __str__(self) -> str:
        if self.kind in (ArgumentKind.RNG, ArgumentKind.INITIAL):
            return str(self.kind.value)
        return f"{self.kind.value}:{self.size}" + (
            f"x{self.shares}" if self.kind is ArgumentKind.SECRET else ""
        )

    def place_of(self, offset: int) -> tuple[int, int]:
        """The share that a byte belongs to, and its offset in all of that share."""
        size = self.row_size or self.size
        row, within = divmod(offset, size * self.shares)
        share, column = divmod(within, size)
        return share, row * size + column

    def bits_of(self, word: int) -> int:
        """How many of its low bits this word of a share can set."""
        below = 32 * (word % -(-self.element_bits // 32))
        return min(32, self.element_bits - below, 8 * (self.size - 4 * word))

    @property
    def total_size(self) -> int:
        return 8 + 8 * len(self.nonzero_bits) if self.kind is ArgumentKind.RNG else self.size * self.shares


class EntryPoint(NamedTuple):
    """One of several functions that run in turn, and the positions of the arguments that it takes."""

    symbol: str
    positions: tuple[int, ...]  # one that is passed by value comes once for each share
    is_foreign: bool = False  # a user has described it, and may have left something out


_SPELLING = re.compile(
    r"rng|secret:(?P<share>[0-9]{1,12})x(?P<shares>[0-9]{1,12})"
    r"|(?P<kind>public|random|nonzero|out|public-out):(?P<size>[0-9]{1,12})"
)


def parse_argument(text: str) -> Argument:
    match = _SPELLING.fullmatch(text.strip().lower())
    if not match:
        raise MaskcError(
            f"{text!r} describes no argument; write secret:BYTESxSHARES, public:BYTES, random:BYTES, "
            "nonzero:BYTES, out:BYTES, public-out:BYTES or rng; for a parameter also int:N or share:NAME, "
            "and for a variable initial"
        )
    if match["shares"]:
        return Argument(ArgumentKind.SECRET, int(match["share"]), int(match["shares"]))
    return (
        Argument(ArgumentKind(match["kind"]), int(match["size"]))
        if match["kind"]
        else Argument(ArgumentKind.RNG)
    )
