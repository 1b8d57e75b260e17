"""The names of a program's values, such as `sbox:41` or `cipher.state[3] & 0xf`, and what they select."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from maskc.compiler.frontend.unroller import Sighting
from maskc.compiler.frontend.values import Array, Type, Value, assemble, elements_of, type_of
from maskc.core.support.errors import MaskcError

_NAMES_LISTED = 120

_NUMBER = "[0-9]{1,9}"
_INDEX = rf"\[\s*({_NUMBER})\s*(?:\.\.\s*({_NUMBER})\s*)?\]"
_NAME = re.compile(
    rf"(?P<site>(?P<file>[^:]+\.mask):(?P<line>{_NUMBER})|\w+(\.\w+)*)(:(?P<occurrence>{_NUMBER}))?"
    rf"(?P<indices>({_INDEX})*)\s*(&\s*(?P<mask>0[xX][0-9a-fA-F]{{1,32}}|0[bB][01]{{1,128}}|0|[1-9][0-9]{{0,38}}))?"
)


@dataclass(frozen=True)
class NamedValue:
    """A name, and the part of its value that is meant."""

    site: str
    line: tuple[str, int] | None  # if the site is one: the file's name and the number
    occurrence: int | None  # from 1
    indices: tuple[tuple[int, int | None], ...]  # each an element, or a slice
    mask: int | None  # of the bits of each element

    def __str__(self) -> str:
        return f"{self.site}{'' if self.occurrence is None else f':{self.occurrence}'}{self.part}"

    @property
    def part(self) -> str:
        indices = "".join(f"[{a}]" if b is None else f"[{a}..{b}]" for a, b in self.indices)
        return indices + ("" if self.mask is None else f" & {self.mask:#x}")

    def matches(self, sighting: Sighting) -> bool:
        if self.line:
            return self.line[1] == sighting.at.line and self.line[0] == PurePath(sighting.at.file).name
        return self.site in (sighting.variable or sighting.function, full_name(sighting))

    def select(self, sighting: Sighting) -> Value | str:
        """A copy of the elements meant, or why there are none. The mask is left to the caller."""
        value = sighting.written if self.line else sighting.whole
        type = type_of(value)
        if len(self.indices) > len(type.dimensions):
            return f"it is {type}, which has too few dimensions; bits are chosen with `& MASK`"
        if self.mask is not None and not (type.scalar and 0 < self.mask <= type.scalar.mask):
            return f"the mask is 0, or does not fit in {type.scalar or 'int'}"
        offsets, stride, kept = [0], type.count, []
        for (start, stop), length in zip(self.indices, type.dimensions, strict=False):
            chosen = range(start, start + 1 if stop is None else stop)
            if not start < chosen.stop <= length:
                return f"it is {type}, so that index is out of range or that slice is empty"
            stride //= length
            offsets = [offset + index * stride for offset in offsets for index in chosen]
            kept += [] if stop is None else [len(chosen)]
        if not isinstance(value, Array):
            return value
        elements = [each for offset in offsets for each in elements_of(value)[offset : offset + stride]]
        return assemble(Type(type.scalar, (*kept, *type.dimensions[len(self.indices) :])), elements)


def parse_name(text: str, flag: str) -> NamedValue:
    if not (match := _NAME.fullmatch(text := text.strip())):
        raise MaskcError(
            f"{flag} is FUNCTION, FUNCTION.VARIABLE or FILE.mask:LINE, then perhaps :N, [I], "
            f"[I..J] and & MASK in that order, not `{text}`"
        )
    occurrence = int(match["occurrence"]) if match["occurrence"] else None
    if occurrence == 0:
        raise MaskcError(f"`{text}`: occurrences count up from 1")
    line = (PurePath(match["file"]).name, int(match["line"])) if match["file"] else None
    indices = tuple((int(a), int(b) if b else None) for a, b in re.findall(_INDEX, match["indices"]))
    mask = int(match["mask"], 0) if match["mask"] else None
    return NamedValue(match["site"], line, occurrence, indices, mask)


def full_name(sighting: Sighting) -> str:
    return f"{sighting.function}.{sighting.variable or 'return'}"


def listing(variables: Mapping[str, Iterable[str]]) -> list[str]:
    """A line for each function, for a message about a name that does not exist."""
    lines = []
    for function, own in list(variables.items())[:_NAMES_LISTED]:
        names = list(own)
        lines.append(
            f"  {function}: {', '.join(names[:_NAMES_LISTED])}{', ...' * bool(names[_NAMES_LISTED:])}"
        )
    return lines
