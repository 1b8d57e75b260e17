"""From a record of a file of known answers to the values of a case, by a mode's table."""

import re
from dataclasses import dataclass
from pathlib import Path

from maskc.core.support.errors import Location, SourceError
from maskc.modes.definition import Definition, Stated
from maskc.vectors.records import FAIL, Entry, Record, Skip

LONGEST_CASE = 1 << 20  # in bytes; the harness holds a case twice, in the board's 4 MiB


@dataclass(frozen=True)
class Case:
    values: dict[str, bytes]
    entries: dict[str, Entry]  # where each value comes from
    function: str  # a key of the table's [functions], if it has any
    at: Location
    forged_at: Location | None  # if it must be rejected


def read_case(definition: Definition, record: Record) -> Case:
    spellings = [name for names in definition.fields.values() for name in names]
    sizes = [*definition.lengths.values(), *(each.size for each in definition.joined.values())]
    known = [FAIL, *spellings, *definition.ignored]
    known += [name for each in sizes if isinstance(each, dict) for name in each]
    known += [entry.length[0] for entry in record.entries.values() if entry.length]
    record.require(definition.algorithms or ("",), known, f"does not belong to {definition.title}")
    entries = {
        value: entry
        for value, names in definition.fields.items()
        if (entry := next(filter(None, map(record.get, names)), None))
    }
    values = {value: entry.to_bytes() for value, entry in entries.items()}
    if sum(map(len, values.values())) > LONGEST_CASE:
        raise SourceError(record.location, f"this case is past the limit of {LONGEST_CASE:,} bytes")
    _hold_to_stated_lengths(definition, record, entries, values)
    _split(definition, record, entries, values)
    alike = [value for value in definition.same_length if value in values]
    for value in alike[1:]:
        if (own := len(values[value])) != (first := len(values[alike[0]])):
            raise SourceError(entries[value].location, f"the {value} has {own} bytes, the {alike[0]} {first}")
    for value, allowed in definition.sizes.items():
        if value in values and not any(len(values[value]) in each for each in allowed):
            raise Skip(f"{definition.title} allows no {value} of {len(values[value])} bytes")
    forged_at = record.entries[FAIL].location if FAIL in record.entries else None
    return Case(values, entries, _function(definition, record), record.location, forged_at)


def _bits(record: Record, stated: Stated) -> int | None:
    for name, unit in stated.items():
        entry = record.entries.get(name)
        if (text := entry.value if entry else record.settings.get(name)) is None:
            continue
        if not re.fullmatch("0*[0-9]{1,12}", text):
            raise SourceError(entry.location if entry else record.location, f"{name} is not a length")
        return unit * int(text[-12:])
    return None


def _hold_to_stated_lengths(
    definition: Definition, record: Record, entries: dict[str, Entry], values: dict[str, bytes]
) -> None:
    """Or else a file that is cut short could pass with a shorter tag."""
    for value, stated in definition.lengths.items():
        if value not in values or (bits := _bits(record, stated)) is None:
            continue
        if bits == 0 and values[value] == b"\0":  # as NIST writes an empty value
            values[value] = b""
        elif bits != (own := 8 * len(values[value])):
            entry, by = entries[value], " or ".join(stated)
            raise SourceError(entry.location, f"{entry.name} has {own} bits, but {by} says {bits}")


def _split(
    definition: Definition, record: Record, entries: dict[str, Entry], values: dict[str, bytes]
) -> None:
    for value, (last, stated) in definition.joined.items():
        if value not in values or last in values:
            continue
        entry, whole = entries[value], values[value]
        bits = 8 * stated if isinstance(stated, int) else _bits(record, stated)
        if bits is None:
            raise SourceError(entry.location, f"nothing says how much of {entry.name} is the {last}")
        if bits % 8:
            raise Skip(f"the {last} is not whole bytes")
        if (place := len(whole) - bits // 8) < 0:
            raise SourceError(
                entry.location, f"{entry.name} has {len(whole)} bytes, too few for a {last} of {bits // 8}"
            )
        values[value], values[last], entries[last] = whole[:place], whole[place:], entry


def _function(definition: Definition, record: Record) -> str:
    """The fields do not tell SHAKE128 from SHAKE256."""
    if not definition.functions:
        return ""
    for text in (record.algorithm or record.heading, Path(record.location.file).name):
        found = [name for name, pattern in definition.functions.items() if pattern.search(text)]
        if len(found) == 1:
            return found[0]
    choice = " or ".join(definition.functions)
    raise Skip(f"neither the file's heading nor its name says whether it is for {choice}")
