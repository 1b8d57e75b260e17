"""Where a control program's data lies, and what a back end says of the code that it wrote for it.

The wrappers rely on this. The checker of the binary takes it as hints. Offsets and sizes are in bytes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from maskc.core.control import Cell, Context, ControlProgram, Count, Helper, Home, Routine, Store
from maskc.core.interface import Kernel, Shape

RANDOM = 1  # MASKC_ERROR_RANDOM
PRIVILEGE = 8  # MASKC_ERROR_PRIVILEGE
REFRESH_EVERY = 0  # where a context has the word that `refresh_every` sets; 0 there means never


class Span(NamedTuple):
    offset: int
    size: int


@dataclass(frozen=True)
class CellPlace:
    """`whole` has the halves, one behind the other, and then all its words that lie in its own part."""

    whole: Span
    size: int  # of one half
    half: int | None  # a word: 0 while the first half is the cell's value, anything else for the second
    reader: int  # a word. In a context the next one counts the reads since the last refresh or write
    links: Mapping[str, int] = field(default_factory=dict)  # by symbol, where a kernel's address is kept


@dataclass(frozen=True)
class Places:
    """Of a context, from its start, or of a frame, from the stack pointer. Each place is aligned to 4."""

    size: int
    stores: Mapping[Store, Span]
    cells: Mapping[Cell, CellPlace]


@dataclass(frozen=True)
class ContextLayout(Places):
    message: Span  # the rest is the key's part


@dataclass(frozen=True)
class FrameLayout(Places):
    """`size` is how far the stack pointer is below the caller's. The return address is the last word."""

    symbol: str
    arguments: tuple[
        int, ...
    ]  # where each of `argument_words` lies; from the fifth on, in the caller's frame
    scratch: Span  # at 0: arguments for what it calls, then temporaries that last for one step
    is_wiped: bool  # whether it zeroes all below its return address before it returns


@dataclass(frozen=True)
class EntryCode:
    """`int symbol(struct maskc_gate *gate, void *context, const uintptr_t *arguments)`."""

    symbol: str
    stack_bytes: int  # with its kernels, but not the gate's functions or `fill`. Exact for Cortex-M4 code
    largest_draw: int
    kernels: tuple[str, ...]  # the symbols of all that it may call. With none, `gate` may be null


@dataclass(frozen=True)
class Linkage:
    """What a control program's calls come to, once its kernels are compiled."""

    kernels: Mapping[str | Helper, Kernel]  # each `Call.kernel`, and the refresh of each cell that needs one
    sharing_bytes: Mapping[Shape, int]  # of each cell's shape, and each row's
    bridges: frozenset[str] = frozenset()  # inner exports that cross from one scheme to another


@dataclass(frozen=True)
class ControlCode:
    program: ControlProgram
    linkage: Linkage
    entries: Mapping[str, EntryCode]  # by export
    contexts: Mapping[Context, ContextLayout]
    readers: Mapping[tuple[str | Helper, int], int]  # by kernel and index into `Call.inputs`; from 2 on
    # The widths of non-zero randoms that a kernel has further sources for, by the number that `enter` gets.
    # The first is empty.
    sources: tuple[tuple[int, ...], ...]
    inner: frozenset[str] = frozenset()  # the symbols of kernels that no header declares
    # Of Cortex-M4 code alone:
    frames: Mapping[Routine, FrameLayout] = field(default_factory=dict)
    constants: Mapping[Store, str] = field(default_factory=dict)  # their symbols
    helpers: Mapping[str, str] = field(default_factory=dict)  # the symbols of shared code, by what it does


def argument_words(routine: Routine) -> list[Store | Count]:
    """Each store stands for its address, or a VALUE for its number. A count is of bytes or of rows."""
    words: list[Store | Count] = []
    for store in (*routine.outputs, *routine.inputs):
        words += [store, Count(store)] if store.count is None and store.home is not Home.VALUE else [store]
    return words
