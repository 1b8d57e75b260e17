"""A case of a file of known answers, whatever its format. Its fields are named in upper case."""

from collections.abc import Collection
from dataclasses import dataclass, field

from maskc.core.support.errors import Location, SourceError
from maskc.vectors.plain_values import parse_hex

FAIL = "FAIL"  # the field of a case that must be rejected
ACVP_NAMES = {"PLAINTEXT": "PT", "CIPHERTEXT": "CT"}


class Skip(Exception):
    """The record is sound, but not for this function."""


@dataclass(frozen=True)
class Entry:
    name: str
    value: str | None  # None if it is no text
    location: Location
    length: tuple[str, int] | None = None  # the field that states its length, and that in bits

    def to_bytes(self) -> bytes:
        if self.value is None:
            raise SourceError(self.location, f"{self.name} is not a string of hex digits")
        try:
            data = parse_hex(self.value)
        except ValueError as error:
            raise SourceError(self.location, f"{self.name} {error}") from None
        if self.length is None:
            return data
        stated_by, bits = self.length
        if bits % 8:
            raise Skip(f"{stated_by} is not whole bytes")
        if bits == 0 and data == b"\0":  # as NIST writes an empty value
            return b""
        if bits != 8 * len(data):
            raise SourceError(
                self.location, f"{self.name} has {8 * len(data)} bits, but {stated_by} says {bits}"
            )
        return data


@dataclass(frozen=True)
class Record:
    location: Location
    decrypts: bool
    settings: dict[str, str]  # the latest of each in a response file's sections; ACVP's whole numbers
    entries: dict[str, Entry] = field(default_factory=dict)
    context: dict[str, Entry] = field(default_factory=dict)  # what may be read too, but need not be
    algorithm: str | None = None  # only ACVP states it
    objection: str | None = None  # why nothing can run it
    advice: str = ""  # for a field that is missing
    heading: str = ""  # the comments that a response file begins with

    def spelling(self, name: str) -> str:
        return name if self.algorithm is None else ACVP_NAMES.get(name, name)

    def get(self, name: str) -> Entry | None:
        return self.entries.get(name := self.spelling(name)) or self.context.get(name)

    def __getitem__(self, name: str) -> Entry:
        if entry := self.get(name):
            return entry
        raise SourceError(self.location, f"this case has no {self.spelling(name)}{self.advice}")

    def require(self, algorithms: tuple[str, ...], fields: Collection[str], foreign: str) -> None:
        """Skips it unless its algorithm ends like one of those, and it has no other field.

        The fields alone do not tell CBC from CTR. `foreign` ends the sentence about another field.
        """
        if self.algorithm and not self.algorithm.upper().endswith(algorithms):
            raise Skip(f"the algorithm is {self.algorithm}, not {algorithms[0]}")
        known = {"COUNT", *map(self.spelling, fields)}
        for name in self.entries:
            if name not in known:
                raise Skip(f"the field {name} {foreign}")
