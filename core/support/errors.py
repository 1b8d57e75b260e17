"""Errors that a user can correct. The command line prints them without a traceback and exits with 2."""

from dataclasses import dataclass, field

_WIDEST_EXCERPT = 120


@dataclass(frozen=True)
class Location:
    """A place in a text file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    text: str = field(default="", compare=False)  # the whole line, for the caret

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, and under it a caret at the column."""
        start = max(0, self.column - 1 - _WIDEST_EXCERPT // 2) if len(self.text) > _WIDEST_EXCERPT else 0
        window = self.text[start : start + _WIDEST_EXCERPT]
        shown = "".join(c if c.isprintable() or c == "\t" else "?" for c in window)
        padding = "".join(c if c == "\t" else " " for c in shown[: self.column - 1 - start])
        return f"    {shown}\n    {padding}^"


class MaskcError(Exception):
    """Bad input or a missing tool."""


class SourceError(MaskcError):
    """Bad input at a known place in a file."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(location, message)
        self.location = location
        self.message = message

    def __str__(self) -> str:
        headline = f"{self.location}: error: {self.message}"
        return f"{headline}\n{self.location.excerpt()}" if self.location.text else headline


class UnprovenError(MaskcError):
    """A proof was required, and there is none. The command line exits with 3."""
