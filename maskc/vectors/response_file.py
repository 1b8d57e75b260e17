"""Reads NIST's response files (.rsp) into records. What the fields mean is left to those who run them.

    # a comment
    [ENCRYPT]               a section
    [Keylen = 128]          a setting, which the lengths of the values repeat
    Nonce = 1011...         a field above the counted cases belongs to each of them
    COUNT = 0               fields, one a line; COUNT opens a record
    KEY = 000102...
    FAIL                    a field without a value

Names are read in either case.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from maskc.core.support.errors import Location, SourceError
from maskc.vectors.records import FAIL, Entry, Record

_FIELD = re.compile(r"(?P<name>[A-Za-z][\w-]*)\s*=(?P<value>.*)|(?P<flag>FAIL)", re.ASCII | re.IGNORECASE)
_MONTE_CARLO = re.compile(r"\bMCT\b|\bmonte.?carlo\b", re.IGNORECASE)
_DIRECTIONS = ("ENCRYPT", "DECRYPT")
# By a field's length: that field, and the bits in a unit.
_LENGTHS = {"LEN": ("MSG", 1), "MLEN": ("MSG", 8), "ALEN": ("ADATA", 8), "PLEN": ("PAYLOAD", 8)}
_MOST_SETTINGS = 64  # each record has a copy. Further ones are passed over
_LONGEST_HEADING = 4096


def read_response_file(path: Path, text: str) -> list[Record]:
    return [_interpreted(record) for record in _with_headings(_paragraphs(path, text))]


def _paragraphs(path: Path, whole: str) -> list[Record]:
    records: list[Record] = []
    record: Record | None = None
    settings: dict[str, str] = {}
    decrypts = after_gap = False
    heading = ""
    for number, text in enumerate(whole.split("\n"), start=1):
        content, _, comment = text.partition("#")
        line = content.strip()
        location = Location(str(path), number, len(content) - len(content.lstrip()) + 1, text)
        # Only its heading tells such a file from known answers: the fields are the same.
        if not records and _MONTE_CARLO.search(comment):
            raise SourceError(location, "this is a Monte Carlo file; maskc runs known-answer files only")
        if not records and len(heading) < _LONGEST_HEADING:
            heading += comment
        if not line:
            after_gap = True
        elif line.startswith("[") and line.endswith("]"):
            record = None
            for part in line[1:-1].split(","):
                name, equals, value = (each.strip() for each in part.upper().partition("="))
                if equals:
                    settings = _with_setting(settings, name, value)
                elif name in _DIRECTIONS:
                    decrypts = name == "DECRYPT"
                elif get_close_matches(name, _DIRECTIONS):
                    raise SourceError(location, "expected the section [ENCRYPT] or [DECRYPT]")
        else:
            entry = _entry(line, location)
            if record is None or entry.name == "COUNT" or (after_gap and entry.name in record.entries):
                record = Record(location, decrypts, settings, heading=heading)
                records.append(record)
            if entry.name in record.entries:
                raise SourceError(location, f"this case gives {entry.name} twice")
            record.entries[entry.name] = entry
            after_gap = False
    return records


def _with_setting(settings: dict[str, str], name: str, value: str) -> dict[str, str]:
    return settings | {name: value} if name in settings or len(settings) < _MOST_SETTINGS else settings


def _entry(line: str, location: Location) -> Entry:
    match = _FIELD.fullmatch(line)
    if match is None:
        raise SourceError(location, "expected NAME = VALUE, a [section] or a # comment")
    return Entry((match["name"] or match["flag"]).upper(), (match["value"] or "").strip(), location)


def _with_headings(records: list[Record]) -> Iterator[Record]:
    """A heading has no COUNT, and no field of the next counted case. Else it is a case without a number."""
    headings, counted = set(), None
    for index, record in reversed(list(enumerate(records))):
        if "COUNT" in record.entries:
            counted = record
        elif counted and counted.entries.keys().isdisjoint(record.entries):
            headings.add(index)
    common: dict[str, Entry] = {}
    for index, record in enumerate(records):
        if index in headings:
            common |= record.entries
            continue
        for name, entry in record.entries.items():
            if name in common:
                raise SourceError(entry.location, f"line {common[name].location.line} gives {name} already")
        yield replace(record, entries=common | record.entries)


def _interpreted(record: Record) -> Record:
    """Applies the fields that speak of others: lengths, and the verdict."""
    entries = record.entries
    stated = record.settings | {name: entry.value or "" for name, entry in entries.items()}
    for length, (name, unit) in _LENGTHS.items():
        if name in entries and re.fullmatch("[0-9]{1,12}", stated.get(length, "")):
            entries[name] = replace(entries[name], length=(length, unit * int(stated[length])))
    if "RESULT" in entries and (
        verdict := re.fullmatch(r"(P|PASS|F|FAIL)( *\(.*)?", stated["RESULT"].upper())
    ):
        entry = entries.pop("RESULT")
        entries |= {FAIL: Entry(FAIL, "", entry.location)} if verdict[1][0] == "F" else {}
    return record
