"""Reads a TOML file that a user wrote."""

import re
import tomllib
from pathlib import Path
from typing import Any

from maskc.core.support.errors import Location, SourceError


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        lines = text.split("\n")
        place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        line, column = map(int, place.groups()) if place else (len(lines), 1)
        reason = str(error).partition(" (at ")[0] if isinstance(error, ValueError) else "nested too deeply"
        raise SourceError(Location(str(path), line, column, lines[line - 1]), f"not TOML: {reason}") from None
