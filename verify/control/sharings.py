"""What the checker knows of a stored sharing, and what a cell's words promise about it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from maskc.core.control import FRESH


class Content(Enum):
    JUNK = auto()  # public, as the dead stack is
    BLANK = auto()
    REFRESHED = auto()  # and read by no kernel since
    FRESH = auto()  # written by a kernel, and read by none since
    SPENT = auto()  # a sharing that only a refresh or a copy may read
    STALE = auto()  # anything: old shares, or half-written ones


class Reader(NamedTuple):
    """As a content: a fresh sharing that no other has read."""

    symbol: str
    position: int  # among the kernel's buffers


Known: TypeAlias = Content | Reader

NONZERO = -1


class Case(NamedTuple):
    """One state that a holder may be in. A word is a number, `NONZERO`, or None if it may be anything."""

    words: tuple[int | None, ...]
    halves: tuple[Known, ...]

    def with_word(self, index: int, value: int | None) -> Case:
        return Case((*self.words[:index], value, *self.words[index + 1 :]), self.halves)

    def with_half(self, index: int, known: Known) -> Case:
        return Case(self.words, (*self.halves[:index], known, *self.halves[index + 1 :]))

    def implies(self, other: Case) -> bool:
        words = zip(self.words, other.words, strict=True)
        return all(b in (a, None) or (b == NONZERO and bool(a)) for a, b in words) and all(
            map(implies, self.halves, other.halves)
        )


class Role(Enum):
    CELL = auto()
    LINK = auto()  # one word, and no sharing
    PARAMETER = auto()  # of an entry, with one row
    RESULT = auto()  # likewise
    ROWS = auto()


@dataclass(eq=False)
class Holder:
    """Sharings and words whose states go together."""

    name: str
    role: Role
    first: frozenset[Case]  # what it may be when an entry is called, or when its frame is made
    users: frozenset[Reader] = frozenset()  # of a cell: who may read or write it


def is_sharing(known: Known) -> bool:
    return known not in (Content.JUNK, Content.STALE)


def is_public(known: Known) -> bool:
    return known in (Content.JUNK, Content.BLANK)


def implies(known: Known, promised: Known) -> bool:
    if promised is Content.STALE or known == promised:
        return True
    if promised is Content.SPENT:
        return is_sharing(known)
    is_unread = known in (Content.REFRESHED, Content.FRESH)
    return is_unread and (promised is Content.FRESH or isinstance(promised, Reader))


def invariant(halves: int, readers: Mapping[int, Reader]) -> Iterator[Case]:
    """Of a cell in a context, between calls. Its words are the reader and, with two halves, the half word."""
    promises: dict[int, Known] = {**readers, 0: Content.SPENT, FRESH: Content.FRESH}
    for number, known in promises.items():
        if halves == 1:
            yield Case((number,), (known,))
        else:
            yield Case((number, 0), (known, Content.STALE))
            yield Case((number, NONZERO), (Content.STALE, known))


def described(known: Known) -> str:
    if isinstance(known, Reader):
        return f"was read by {known.symbol} as its buffer {known.position}"
    return _WORDING[known]


_WORDING = {
    Content.JUNK: "was never written",
    Content.BLANK: "is blank",
    Content.REFRESHED: "holds shares",
    Content.FRESH: "holds a kernel's result",
    Content.SPENT: "needs a refresh",
    Content.STALE: "holds old, half-written or half-blanked shares",
}
