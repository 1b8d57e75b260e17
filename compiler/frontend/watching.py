"""Runs the interpreter, and notes each value that some names take on the way."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maskc.compiler.frontend.interpreter import inputs_of, run_text
from maskc.compiler.frontend.naming import NamedValue, full_name, listing, parse_name
from maskc.compiler.frontend.plain.traces import evaluate
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.unroller import Sighting
from maskc.compiler.frontend.values import NeedsControl, Value, elements_of, known_integer, type_of
from maskc.core.support.errors import Location, MaskcError, SourceError

MOST_ELEMENTS = 1 << 22  # of all values together


@dataclass(frozen=True)
class Shown:
    name: str  # in full, with its occurrence
    type: str
    value: bytes | tuple[int, ...]  # its bytes outside; the elements of what exists at compile time only
    file: str
    line: int
    column: int


def watch(
    program: Program, function: str, arguments: Mapping[str, bytes], names: Sequence[str]
) -> list[Shown]:
    """In the order in which they arise."""
    watcher = _Watcher(list(dict.fromkeys(parse_name(name, "--show") for name in names)))
    inputs = inputs_of(program.signature(function), arguments)
    try:
        program.trace(function)  # an error of the program's own comes from here
    except NeedsControl:
        run_text(program, function, arguments, watcher=watcher.see)
        watcher.require_each_name(function)
        return [seen.shown({}) for seen in watcher.seen]
    try:
        trace = program.unroll(function, watcher.see)
    except SourceError as error:
        hint = "--show unrolls every loop and call, so try an export that does less"
        raise SourceError(error.location, f"{error.message}; {hint}") from None
    watcher.require_each_name(function)
    values = evaluate(trace, inputs)
    return [seen.shown(values) for seen in watcher.seen]


@dataclass(frozen=True)
class _Seen:
    term: NamedValue
    name: str
    value: Value
    at: Location

    def shown(self, values: Mapping[Node, int]) -> Shown:
        type = type_of(self.value)
        numbers = tuple(
            values[each]
            if isinstance(each, Node) and each.constant is None
            else int(each)
            if isinstance(each, bool)
            else known_integer(each, self.name, self.at)
            for each in elements_of(self.value)
        )
        value: bytes | tuple[int, ...] = numbers
        if scalar := type.scalar:
            mask = self.term.mask or scalar.mask
            value = b"".join((number & mask).to_bytes(scalar.size, "little") for number in numbers)
        return Shown(self.name, str(type), value, self.at.file, self.at.line, self.at.column)


class _Watcher:
    def __init__(self, terms: list[NamedValue]) -> None:
        self.seen: list[_Seen] = []
        self._terms = terms
        self._variables: dict[str, dict[str, None]] = {}  # by function
        self._counts: dict[NamedValue, Counter[str]] = {term: Counter() for term in terms}
        self._misfits: dict[NamedValue, str] = {}
        self._elements = 0

    def see(self, sighting: Sighting) -> None:
        self._variables.setdefault(sighting.function, {})[sighting.variable or "return"] = None
        for term in self._terms:
            if not term.matches(sighting):
                continue
            site = term.site if term.line else full_name(sighting)  # a short name may stand for several
            counts = self._counts[term]
            counts[site] += 1
            if term.occurrence not in (None, counts[site]):
                continue
            if isinstance(value := term.select(sighting), str):
                self._misfits.setdefault(term, value)
                continue
            self._elements += type_of(value).count
            if self._elements > MOST_ELEMENTS:
                raise MaskcError(
                    f"--show is past the limit of {MOST_ELEMENTS:,} elements; choose some with :N or [I]"
                )
            self.seen.append(_Seen(term, f"{site}:{counts[site]}{term.part}", value, sighting.at))

    def require_each_name(self, function: str) -> None:
        shown = {seen.term for seen in self.seen}
        for term, counts in self._counts.items():
            if not counts:
                headline = (
                    f"`{term.site}` names no value of `{function}`. Its functions and their variables are:"
                )
                raise MaskcError("\n".join([headline, *listing(self._variables)]))
            if term not in shown:
                cause = self._misfits.get(term, f"the last occurrence is {max(counts.values())}")
                raise MaskcError(f"cannot show `{term}`: {cause}")
