"""The one place where a user's text file is read."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from maskc.core.support.errors import Location, MaskcError, SourceError


class TextFile(NamedTuple):
    text: str  # with plain line ends and no byte-order mark
    sha256: str  # of the bytes as they are


def read_text(path: Path, max_bytes: int) -> str:
    return read_file(path, max_bytes).text


def read_file(path: Path, max_bytes: int) -> TextFile:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise MaskcError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise MaskcError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        place = Location(str(path), before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        raise SourceError(place, "this is not UTF-8 text; save the file as UTF-8") from None
    return TextFile(text.replace("\r\n", "\n").replace("\r", "\n"), hashlib.sha256(data).hexdigest())
