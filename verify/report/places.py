"""Names source files and their lines in a way that does not depend on where the files are."""

import os
from collections.abc import Mapping
from pathlib import Path

from maskc.core.support.errors import Location

_LONGEST_LINE = 200


class Places:
    """`sources` holds each file's text by its path. Names are relative to `main`'s folder or the library."""

    def __init__(self, sources: Mapping[str, str], main: Path, library: Path) -> None:
        self.names = {path: _name(Path(path), main, library) for path in sources}
        self._lines = {path: text.split("\n") for path, text in sources.items()}

    def __call__(self, at: Location | None) -> Location | None:
        """The same place with the file's name, and with its line quoted unless that is very long."""
        if at is None:
            return None
        text = self._lines[at.file][at.line - 1].rstrip()
        return Location(self.names[at.file], at.line, at.column, text if len(text) <= _LONGEST_LINE else "")


def _name(path: Path, main: Path, library: Path) -> str:
    if path.is_relative_to(library):
        return f"(bundled)/{path.relative_to(library).as_posix()}"
    return printable(Path(os.path.relpath(path, main.parent)).as_posix())


def printable(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return name.encode(errors="backslashreplace").decode()
