"""Staging makes the cheapest guess at each choice. Where one proves wrong, it notes that and starts again."""

from collections.abc import Hashable
from enum import Enum, auto


class Hint(Enum):
    COPY = auto()  # what a variable was given is overwritten while the variable is still read
    SECRET = auto()  # a variable that a loop or a branch assigns gets a secret
    ROWS = auto()  # a secret array has a run-time index
    UNROLL = auto()  # a loop's index is better known, or must be
    INLINE = auto()  # a function is no routine
    WRITTEN = auto()  # a function assigns to a parameter of run-time length
    SIGNED = auto()  # a routine is given an `int` that may be negative
    UNMASK = auto()  # secrets are written to an array of run-time length that is a public result


Hints = set[tuple[Hint, Hashable]]


class Restart(Exception):
    def __init__(self, hint: Hint, *keys: Hashable) -> None:
        super().__init__(hint)
        self.hints: Hints = {(hint, key) for key in keys}
