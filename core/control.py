"""A control program: what is left of an export with run-time control once its kernels are taken out.

It computes on public words, moves plain bytes and calls kernels. It never reads a share, and writes one only
to blank it. compiler/control/ makes it, the back ends write it, and docs/proofs/control.md has its proof.

    for i in 0..len(message) { x = rotl(x ^ u32(message[i]), 3) }

is a `While` round one `Call`, which reads the cell `x` and a region of one byte, and writes `x`.

Nothing here depends on the scheme: shared stores count in rows, and only a back end knows their bytes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple, TypeAlias

from maskc.core.interface import Purpose, Shape
from maskc.core.support.errors import Location

LARGEST_INT = (1 << 31) - 1  # at run time. No store has more bytes either


class Status(IntEnum):
    """Each is `MASKC_ERROR_...` in C, and `ERROR_...` in a program."""

    ARGUMENT = 2
    TAG = 4
    LENGTH = 5
    ORDER = 6
    RANGE = 9


class Home(Enum):
    FRAME = "frame"  # of one routine, which writes it before it reads it
    KEY = "key"  # the part of the context that outlasts messages and errors
    MESSAGE = "message"  # the part that an error zeroes
    CONSTANT = "constant"
    INPUT = "input"  # a parameter, by address. It is never written
    OUTPUT = "output"  # a result, by address. It may be read back; a routine's may come filled
    VALUE = "value"  # an `int` parameter: four bytes, passed as a number and never written


@dataclass(eq=False)
class Store:
    """Plain bytes at any alignment, or rows: stored sharings of one shape, one after another.

    A secret parameter or result of a fixed shape is one row. Any kernel may read such a parameter, if no
    other `Call.kernel` or position does but copies. All other rows are read by copies alone.
    """

    name: str
    home: Home
    count: int | None  # of bytes or of rows. None for a parameter or a result that comes with its count
    row: Shape | None = None
    data: bytes = b""  # of a constant


@dataclass(eq=False)
class Cell:
    """A secret variable: one sharing in the frame or the context, with words that say who has read it.

    Its *reader* is 0 if it must be refreshed before a kernel reads it, as when it is blank; `FRESH` if no
    kernel has read it; or else a number for the one kernel and position that have. Before a call reads the
    cell it refreshes it in place, unless the reader is `FRESH` or that call's own number. It then sets the
    reader to that number. A copy needs neither step.

    In a context, the reader lies in the message's part, so a key is refreshed once in each message. There a
    count also brings a refresh after as many reads as `refresh_every` says.

    A cell that one call both reads and writes has two halves, and the call goes from one to the other.
    """

    name: str
    home: Home  # FRAME, KEY or MESSAGE
    shape: Shape
    halves: int = 1


FRESH = 1


# ---- Words. Each has 32 bits.


class Operator(Enum):
    # Modulo 2^32. A shift by 32 or more gives 0, and a rotation counts modulo 32.
    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    AND = "&"
    OR = "|"
    XOR = "^"
    SHIFT_LEFT = "<<"
    SHIFT_RIGHT = ">>"
    ROTATE_RIGHT = "rotr"
    DIVIDE = "/"  # unsigned. A divisor of 0 fails with RANGE
    # Signed. The first three fail with RANGE if the result does not fit.
    INT_ADD = "int +"
    INT_SUBTRACT = "int -"
    INT_MULTIPLY = "int *"
    INT_SHIFT_RIGHT = "int >>"  # from 32 on, as by 31
    # 1 or 0
    EQUAL = "=="
    UNEQUAL = "!="
    BELOW = "<"
    NOT_ABOVE = "<="
    INT_BELOW = "int <"
    INT_NOT_ABOVE = "int <="
    AND_THEN = "and"  # the right operand is evaluated only if the left one does not decide
    OR_ELSE = "or"


@dataclass(frozen=True)
class Count:
    """Of a store whose count comes with it."""

    store: Store


@dataclass(frozen=True)
class Load:
    """One, two or four plain bytes, little-endian."""

    region: Region


@dataclass(frozen=True)
class Binary:
    operator: Operator
    left: Word
    right: Word


Word: TypeAlias = int | Count | Load | Binary  # a constant is from 0 to 2^32 - 1


@dataclass(frozen=True)
class Region:
    """Bytes or rows of a store. Any use fails with RANGE, and touches nothing, unless all lie within it."""

    store: Store
    start: Word
    count: Word


Operand: TypeAlias = Region | Cell


# ---- Steps


@dataclass(eq=False)
class Set:
    """Stores the low one, two or four bytes of a word."""

    region: Region
    value: Word


@dataclass(eq=False)
class Move:
    """Of plain bytes, which may overlap. Both counts are the same."""

    to: Region
    source: Region


@dataclass(eq=False)
class Zero:
    """Plain bytes, or a cell, which is then blank."""

    target: Operand


class Helper(NamedTuple):
    """A kernel that shares, recombines or copies a value.

    With `row`, it is a copy between rows of that shape and one sharing of them all, whose shape is `shape`.
    """

    purpose: Purpose
    shape: Shape
    row: Shape | None = None
    scatters: bool = False  # the rows are its output, not its input


@dataclass(eq=False)
class Call:
    """Of a kernel, whose error is the routine's. Shared outputs are blanked first.

    Each region has a constant count. No output overlaps another operand but for a cell with two halves, and
    no sharing is an input twice. Plain outputs lie in the frame or the context.
    """

    kernel: str | Helper  # the name of an inner export
    outputs: tuple[Operand, ...]
    inputs: tuple[Operand, ...]
    at: Location | None = None


@dataclass(eq=False)
class Run:
    """Of a routine, whose error is its caller's. It takes a word for a VALUE, and else a region."""

    routine: Routine
    outputs: tuple[Region, ...]
    inputs: tuple[Region | Word, ...]


@dataclass(eq=False)
class If:
    condition: Word
    then: list[Step]
    otherwise: list[Step] = field(default_factory=list)


@dataclass(eq=False)
class While:
    condition: Word
    body: list[Step]


@dataclass(eq=False)
class Block:
    body: list[Step]


@dataclass(eq=False)
class Leave:
    """Goes on behind a block around it, in the same routine."""

    block: Block = field(repr=False)


@dataclass(eq=False)
class Require:
    condition: Word
    status: Status


@dataclass(eq=False)
class Forget:
    """Zeroes the message's part of the context, or with KEY all of it."""

    part: Home


Step: TypeAlias = Set | Move | Zero | Call | Run | If | While | Block | Leave | Require | Forget


# ---- Programs


@dataclass(eq=False)
class Context:
    """What lasts between the calls of some exports. All zero, it is empty."""

    name: str  # the name after `use ... as`; empty for the main file
    members: list[Store | Cell] = field(default_factory=list)
    # Inner exports that read a secret of the key's part. Whatever writes that cell stores their addresses
    # beside it, and they are called by those, so the linker drops them with the exports that set that key.
    # A call by an address of 0 fails with ORDER.
    linked: dict[str, Cell] = field(default_factory=dict)


@dataclass(eq=False)
class Routine:
    """Nothing recurses. However it ends, it blanks the shares in its frame, and zeroes what was revealed."""

    name: str
    at: Location
    context: Context | None = None  # if it or a routine that it runs uses one
    outputs: list[Store] = field(default_factory=list)
    inputs: list[Store] = field(default_factory=list)
    frame: list[Store | Cell] = field(default_factory=list)
    body: list[Step] = field(default_factory=list)


@dataclass(eq=False)
class Entry:
    """An export. Its stores are its results and its parameters in order, and the rest is for its C wrapper.

    Shares overlap nothing, nor does the context, nor does one output another.
    """

    routine: Routine
    counts: dict[Store, Word]  # of its outputs that have none, from its inputs. Any failure is LENGTH
    apart: list[tuple[Store, Store]]  # a plain output and a plain input that may not overlap
    in_place: list[tuple[Store, Store]]  # and those that may, if both start at one address
    sets_key: bool  # then an error past the checks of its arguments zeroes the whole context
    # If it can fail with LENGTH after it has begun to write: one more output, the last, which is no result.
    # The wrapper passes a byte of 0, and if that is then set, zeroes the results after LENGTH too.
    has_begun: Store | None = None


class Reveal(NamedTuple):
    """A value that is unmasked before its export ends."""

    export: str
    at: Location
    shape: Shape


@dataclass
class ControlProgram:
    entries: dict[str, Entry]  # by export
    routines: list[Routine]  # each after those that it runs, the entries' own included
    kernels: list[str]  # the inner exports: kernels that only routines call, and no header declares
    contexts: list[Context]
    reveals: list[Reveal]


def within(steps: Iterable[Step]) -> Iterator[Step]:
    """With the steps inside them, but not those of the routines that they run."""
    for step in steps:
        yield step
        if isinstance(step, If):
            yield from within([*step.then, *step.otherwise])
        elif isinstance(step, While | Block):
            yield from within(step.body)


def reached(routine: Routine) -> list[Routine]:
    """It and all that it runs, each after those that it runs."""
    found: dict[Routine, None] = {}

    def visit(each: Routine) -> None:
        for step in within(each.body):
            if isinstance(step, Run) and step.routine not in found:
                visit(step.routine)
        found[each] = None

    visit(routine)
    return list(found)
