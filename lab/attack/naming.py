"""Finds the values of a plain program that a text names, such as `sbox:41` or `cipher.state[3] & 0xf`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.trace import Node, Trace
from maskc.compiler.frontend.unroller import Sighting
from maskc.compiler.frontend.values import Value, elements_of, type_of
from maskc.core.support.errors import MaskcError

MOST_ELEMENTS = 64
_MOST_TERMS = 8
_NAMES_LISTED = 120

_NUMBER = "[0-9]{1,9}"
_INDEX = rf"\[\s*({_NUMBER})\s*(?:\.\.\s*({_NUMBER})\s*)?\]"
_TERM = re.compile(
    rf"(?P<site>(?P<file>[^:]+\.mask):(?P<line>{_NUMBER})|\w+(\.\w+)?)(:(?P<occurrence>{_NUMBER}))?"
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
        indices = "".join(f"[{a}]" if b is None else f"[{a}..{b}]" for a, b in self.indices)
        mask = "" if self.mask is None else f" & {self.mask:#x}"
        return f"{self.site}{'' if self.occurrence is None else f':{self.occurrence}'}{indices}{mask}"


def parse(text: str) -> list[NamedValue]:
    """The terms, which are joined by XOR."""
    if len(parts := text.split("^")) > _MOST_TERMS:
        raise MaskcError(f"--intermediate joins at most {_MOST_TERMS} names with `^`")
    terms = []
    for part in parts:
        if not (match := _TERM.fullmatch(part.strip())):
            raise MaskcError(
                "--intermediate is FUNCTION, FUNCTION.VARIABLE or FILE.mask:LINE, then perhaps :N, [I], "
                f"[I..J] and & MASK in that order, not `{part.strip()}`"
            )
        occurrence = int(match["occurrence"]) if match["occurrence"] else None
        if occurrence == 0:
            raise MaskcError(f"`{part.strip()}`: occurrences count up from 1")
        line = (PurePath(match["file"]).name, int(match["line"])) if match["file"] else None
        indices = tuple((int(a), int(b) if b else None) for a, b in re.findall(_INDEX, match["indices"]))
        terms.append(
            NamedValue(
                match["site"], line, occurrence, indices, int(match["mask"], 0) if match["mask"] else None
            )
        )
    return terms


Occurrence = list[Node] | str  # the elements meant, or why there are none


@dataclass
class Occurrences:
    """One unrolling of an export, with every occurrence of each term."""

    terms: list[NamedValue]
    occurrences: list[list[Occurrence]] = field(init=False)
    variables: dict[str, dict[str, None]] = field(
        default_factory=dict
    )  # by function, those that hold secrets
    _owners: list[set[tuple[str, str | None]]] = field(init=False)

    def run(self, program: Program, function: str) -> Trace:
        self.occurrences, self._owners = [[] for _ in self.terms], [set() for _ in self.terms]
        trace = program.unroll(function, self._see)
        for term, owners in zip(self.terms, self._owners, strict=True):
            if not owners:
                raise MaskcError(f"`{term.site}` names no run-time value of `{function}`. {self.choices()}")
            if term.line is None and len(owners) > 1:
                names = sorted(
                    f"{owner}.{variable}" if variable else f"{owner}.return" for owner, variable in owners
                )
                raise MaskcError(f"`{term.site}` is ambiguous; say which: {', '.join(names)}")
        return trace

    def choices(self) -> str:
        lines = [
            f"  {owner}: {_listed(names)}" for owner, names in list(self.variables.items())[:_NAMES_LISTED]
        ]
        headline = "These functions and their variables hold secrets; name FUNCTION or FUNCTION.VARIABLE:"
        return "\n".join([headline, *lines]) if lines else "No value of it is secret."

    def _see(self, sighting: Sighting) -> None:
        if type_of(sighting.whole).scalar is None:
            return
        if any(isinstance(each, Node) and each.secret for each in elements_of(sighting.written)):
            self.variables.setdefault(sighting.function, {})[sighting.variable or "return"] = None
        for term, found, owners in zip(self.terms, self.occurrences, self._owners, strict=True):
            if _matches(term, sighting):
                owners.add((sighting.function, sighting.variable))
                found.append(_select(term, sighting.written if term.line else sighting.whole))


def _matches(term: NamedValue, sighting: Sighting) -> bool:
    if term.line:
        return term.line[1] == sighting.at.line and term.line[0] == PurePath(sighting.at.file).name
    bare = sighting.variable or sighting.function
    return term.site in (bare, f"{sighting.function}.{sighting.variable or 'return'}")


def _select(term: NamedValue, value: Value) -> Occurrence:
    type = type_of(value)
    if len(term.indices) > len(type.dimensions):
        return f"it is {type}, which has too few dimensions; bits are chosen with `& MASK`"
    offsets, stride = [0], type.count
    for axis, length in enumerate(type.dimensions):
        start, stop = term.indices[axis] if axis < len(term.indices) else (0, length)
        stop = start + 1 if stop is None else stop
        if not start < stop <= length:
            return f"it is {type}, so that index is out of range or that slice is empty"
        if len(offsets) * (stop - start) > MOST_ELEMENTS:
            return f"it is {type}, past the limit of {MOST_ELEMENTS} elements; choose some with [I] or [I..J]"
        stride //= length
        offsets = [offset + index * stride for offset in offsets for index in range(start, stop)]
    assert type.scalar is not None
    if term.mask is not None and not 0 < term.mask <= type.scalar.mask:
        return f"the mask is 0, or does not fit in {type.scalar}"
    elements = elements_of(value)
    return [node for offset in offsets if isinstance(node := elements[offset], Node)]


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_NAMES_LISTED]) + (", ..." if names[_NAMES_LISTED:] else "")
