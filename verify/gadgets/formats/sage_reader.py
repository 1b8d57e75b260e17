"""Reading the gadget files of IronMask and VRAPS (`.sage`), in characteristic 2.

A line that could mean two things is refused, never guessed at. docs/reference/formats.md has the format.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2, Field
from maskc.core.netlist import Netlist, Port, Role, Wire
from maskc.core.support.errors import Location, SourceError
from maskc.core.support.textfile import read_text

MOST_BYTES = 1 << 20
MOST_SHARES = 99
MOST_WIRES = 20_000

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NUMBER = re.compile(r"-?[0-9]+")
_TOKEN = re.compile(rf"{_NAME.pattern}|{_NUMBER.pattern}|\S")
_HEADER = re.compile(r"\s*#([A-Za-z]+)([^#]*)")
_KEYWORDS = {name: name for name in ("SHARES", "IN", "OUT", "RANDOMS", "ORDER", "CAR", "DUPLICATIONS")} | {
    "INPUT": "IN",
    "OUTPUT": "OUT",
    "CHARACTERISTIC": "CAR",
}
_OPERATORS = {"+": Kind.XOR, "^": Kind.XOR, "*": Kind.MUL, "&": Kind.MUL}


@dataclass(frozen=True)
class _Token:
    text: str  # empty at the end of a line
    place: Location

    def error(self, message: str) -> SourceError:
        return SourceError(self.place, message)

    def unexpected(self, wanted: str) -> SourceError:
        return self.error(f"expected {wanted}, found {repr(self.text[:40]) if self.text else 'the line end'}")


@dataclass(frozen=True)
class _Header:
    keyword: _Token
    values: list[_Token]

    def number(self) -> int:
        if len(self.values) != 1 or not re.fullmatch("[0-9]{1,40}", self.values[0].text):
            raise self.keyword.error(f"#{self.keyword.text} takes one whole number")
        return int(self.values[0].text)

    def names(self) -> list[_Token]:
        for value in self.values:
            if not _NAME.fullmatch(value.text):
                raise value.unexpected("names separated by blanks")
        return self.values


def read_sage(path: Path, field: Field = GF2) -> Netlist:
    """The gadget in a file, over `field`. The format itself names only the characteristic."""
    headers: dict[str, _Header] = {}
    statements = []
    for number, text in enumerate(read_text(path, MOST_BYTES).split("\n"), 1):
        line = Location(str(path), number, 1, text)
        if header := _header(line):
            if header.keyword.text in headers:
                raise header.keyword.error(
                    f"a second #{header.keyword.text} header; to make this a comment, put a blank after the #"
                )
            headers[header.keyword.text] = header
        elif text.partition("#")[0].strip():
            statements.append(line)
    _refuse_other_models(headers)
    for keyword in "SHARES", "IN", "OUT":
        if keyword not in headers:
            raise SourceError(Location(str(path), 1, 1), f"the file has no #{keyword} header")
        if not headers[keyword].values:
            raise headers[keyword].keyword.error(f"#{keyword} has no value")
    shares = headers["SHARES"].number()
    if not 1 <= shares <= MOST_SHARES:
        raise headers["SHARES"].values[0].error(f"the number of shares must be from 1 to {MOST_SHARES}")

    body = _Body(field, shares)
    inputs = tuple(body.input(name) for name in headers["IN"].names())
    for name in headers["RANDOMS"].names() if "RANDOMS" in headers else ():
        body.declare(Role.RANDOM, name.text, name)
    for line in statements:
        body.statement(line)
    outputs = tuple(body.output(name) for name in headers["OUT"].names())
    return Netlist(path.stem, tuple(body.wires), inputs, outputs, str(path))


def _tokens(line: Location, start: int, end: int) -> list[_Token]:
    matches = _TOKEN.finditer(line.text, start, end)
    return [_Token(match[0], replace(line, column=match.start() + 1)) for match in matches]


def _header(line: Location) -> _Header | None:
    match = _HEADER.match(line.text)
    if not match:
        return None
    word, place = match[1].upper(), replace(line, column=match.start(1))
    if word in _KEYWORDS:
        return _Header(_Token(_KEYWORDS[word], place), _tokens(line, *match.span(2)))
    # Passing over one of these as a comment would check the gadget in the wrong arithmetic.
    if word.startswith(("CAR", "CHAR", "DUPLICATION")) and _NUMBER.fullmatch(match[2].strip()):
        raise SourceError(place, "unknown header; to make this a comment, put a blank after the #")
    return None


def _refuse_other_models(headers: dict[str, _Header]) -> None:
    if "CAR" in headers and (characteristic := headers["CAR"].number()) != 2:
        raise headers["CAR"].keyword.error(f"only characteristic 2 is supported, not {characteristic}")
    if "DUPLICATIONS" in headers:
        raise headers["DUPLICATIONS"].keyword.error(
            "#DUPLICATIONS marks a gadget for fault analysis, which is not supported"
        )


class _Body:
    """The wires so far. A name means its latest assignment."""

    def __init__(self, field: Field, shares: int) -> None:
        self.wires: list[Wire] = []
        self._field = field
        self._shares = shares
        self._latest: dict[str, int] = {}
        self._output_names: set[str] = set()
        self._rest: list[_Token] = []  # of the statement being read, last token first

    def input(self, name: _Token) -> Port:
        shares = (self.declare(Role.INPUT, f"{name.text}{index}", name) for index in range(self._shares))
        return Port(name.text, tuple(shares))

    def declare(self, role: Role, name: str, token: _Token) -> int:
        if name in self._latest:
            raise token.error(f"{name} is declared twice")
        self._latest[name] = self._add(Wire(role, self._field, name), token)
        return self._latest[name]

    def output(self, name: _Token) -> Port:
        shares = [f"{name.text}{index}" for index in range(self._shares)]
        for share in shares:
            if share not in self._latest or self.wires[self._latest[share]].role is not Role.COMPUTED:
                raise name.error(f"the output share {share} is never assigned")
            if share in self._output_names:
                raise name.error(f"{share} is declared twice")
            self._output_names.add(share)
        return Port(name.text, tuple(self._latest[share] for share in shares))

    def statement(self, line: Location) -> None:
        end = len(line.text.partition("#")[0].rstrip())
        self._rest = [_Token("", replace(line, column=end + 1)), *reversed(_tokens(line, 0, end))]
        target = self._rest.pop()
        if not _NAME.fullmatch(target.text) or not self._accept("="):
            raise target.error("expected a statement such as `c0 = a0 + r0`; a comment starts with `# `")
        if registered := self._accept("!"):
            self._expect("[")
        kind, operands = Kind.CONVERT, [self._operand()]
        if self._rest[-1].text in _OPERATORS:
            kind = _OPERATORS[self._rest.pop().text]
            operands.append(self._operand())
        if self._rest[-1].text in _OPERATORS:
            raise self._rest[-1].error(
                "one operator a line: the order of operations decides what can be probed, so spell it out"
            )
        if registered:
            self._expect("]")
        if self._rest[-1].text:
            raise self._rest[-1].unexpected("the line end" if len(operands) == 2 else "one of + ^ * &")
        operation = Operation(kind, self._field)
        wire = Wire(
            Role.COMPUTED, self._field, target.text, operation, tuple(operands), registered=registered
        )
        self._latest[target.text] = self._add(wire, target)

    def _operand(self) -> int:
        token = self._rest[-1]
        if self._accept("~"):
            if self._field.bits > 1:
                raise token.error(f"`~` has no one meaning in {self._field}; add the constant 1 instead")
            operand = self._variable()
            return self._unnamed(
                f"~{self.wires[operand].name}", Operation(Kind.NOT, self._field), token, operand
            )
        if not _NUMBER.fullmatch(token.text):
            return self._variable()
        self._rest.pop()
        if _NAME.fullmatch(self._rest[-1].text):
            if token.text not in ("1", "-1"):
                raise token.error("in characteristic 2 a coefficient must be 1 or -1")
            return self._variable()
        if token.text not in ("0", "1"):
            raise token.error("the only constants are 0 and 1")
        return self._unnamed(token.text, Operation(Kind.CONSTANT, self._field, int(token.text)), token)

    def _variable(self) -> int:
        token = self._rest.pop()
        if not _NAME.fullmatch(token.text):
            raise token.unexpected("a name")
        if token.text not in self._latest:
            raise token.error(f"{token.text} is not an input share, a random or an earlier result")
        return self._latest[token.text]

    def _unnamed(self, name: str, operation: Operation, token: _Token, *operands: int) -> int:
        return self._add(Wire(Role.COMPUTED, self._field, name, operation, operands), token)

    def _add(self, wire: Wire, token: _Token) -> int:
        if len(self.wires) == MOST_WIRES:
            raise token.error(f"the gadget has more than the limit of {MOST_WIRES:,} wires")
        self.wires.append(replace(wire, line=token.place.line))
        return len(self.wires) - 1

    def _accept(self, text: str) -> bool:
        if found := self._rest[-1].text == text:
            self._rest.pop()
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._rest[-1].unexpected(f"`{text}`")
