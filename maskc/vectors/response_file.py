"""Reads NIST's response files (.rsp) into records. What the fields mean is left to known_answers.py.

    # a comment
    [ENCRYPT]               a section
    [Keylen = 128]          a setting, which the lengths of the values repeat
    COUNT = 0               fields, one a line; COUNT opens a record
    KEY = 000102...
    FAIL                    a field without a value

Names are read in either case.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from maskc.core.support.errors import Location, SourceError
from maskc.core.support.textfile import read_text
from maskc.vectors.plain_values import parse_hex

MAX_BYTES = 32 << 20
_FIELD = re.compile(r"(?P<name>[A-Za-z][\w-]*)\s*=(?P<value>.*)|(?P<flag>FAIL)", re.ASCII | re.IGNORECASE)
_SETTINGS = ("KEYLEN", "IVLEN", "PTLEN", "AADLEN", "TAGLEN")  # any other is passed over
_MONTE_CARLO = re.compile(r"\bMCT\b|\bmonte.?carlo\b", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    name: str
    value: str
    location: Location

    def to_bytes(self) -> bytes:
        try:
            return parse_hex(self.value)
        except ValueError as error:
            raise SourceError(self.location, f"{self.name} {error}") from None


@dataclass(frozen=True)
class Record:
    location: Location
    decrypts: bool
    settings: dict[str, str]  # the latest value of each
    entries: dict[str, Entry] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Entry:
        if name not in self.entries:
            raise SourceError(self.location, f"this case has no {name}")
        return self.entries[name]


def read_records(path: Path) -> list[Record]:
    records: list[Record] = []
    record: Record | None = None
    settings: dict[str, str] = {}
    decrypts = after_gap = False
    for number, text in enumerate(read_text(path, MAX_BYTES).split("\n"), start=1):
        content, _, comment = text.partition("#")
        line = content.strip()
        location = Location(str(path), number, len(content) - len(content.lstrip()) + 1, text)
        # Only its heading tells such a file from known answers: the fields are the same.
        if not records and _MONTE_CARLO.search(comment):
            raise SourceError(location, "this is a Monte Carlo file; maskc runs known-answer files only")
        if not line:
            after_gap = True
        elif line.startswith("[") and line.endswith("]"):
            record = None
            name, equals, value = (part.strip() for part in line[1:-1].partition("="))
            if not equals:
                decrypts = _section_decrypts(name, location)
            elif name.upper() in _SETTINGS:
                settings = settings | {name.upper(): value}
        else:
            entry = _entry(line, location)
            if record is None or entry.name == "COUNT" or (after_gap and entry.name in record.entries):
                record = Record(location, decrypts, settings)
                records.append(record)
            if entry.name in record.entries:
                raise SourceError(location, f"this case gives {entry.name} twice")
            record.entries[entry.name] = entry
            after_gap = False
    return records


def _section_decrypts(title: str, location: Location) -> bool:
    if title.upper() not in ("ENCRYPT", "DECRYPT"):
        raise SourceError(location, "expected the section [ENCRYPT] or [DECRYPT]")
    return title.upper() == "DECRYPT"


def _entry(line: str, location: Location) -> Entry:
    match = _FIELD.fullmatch(line)
    if match is None:
        raise SourceError(location, "expected NAME = VALUE, a [section] or a # comment")
    return Entry((match["name"] or match["flag"]).upper(), (match["value"] or "").strip(), location)
