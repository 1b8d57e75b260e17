"""Text to tokens, each of which knows its place. lark's own lexer takes several times as long."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

_TOKEN = re.compile(
    r"""(?P<NAME>[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*) | (?P<NUMBER>\d\w*) | (?P<STRING>"[^"]*")
      | (?P<comment>\#.*)
      | (?P<sign>(?:<<|>>|[-+*^&|=!<>])= | << | >> | \*\* | -> | \.\. | [^ \t\f\xa0])""",
    re.VERBOSE | re.ASCII,
)
_BRACKET_OR_LONG_NUMBER = re.compile(rf'[][(){{}}]|"[^"]*"|#.*|\b\d\w{{{limits.INTEGER_DIGITS}}}', re.ASCII)
_BEFORE_A_STATEMENT = ("_END", "LBRACE")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(slots=True)
class Token:
    type: str  # a terminal of grammar.lark
    text: str
    file: str
    line: int
    column: int
    whole_line: str

    @property
    def at(self) -> Location:
        return Location(self.file, self.line, self.column, self.whole_line)


def check_limits(file: str, lines: list[str]) -> None:
    """Far quicker than parsing, so that a long file is refused at once wherever its fault lies."""
    depth = 0
    for number, line in enumerate(lines, 1):
        for match in _BRACKET_OR_LONG_NUMBER.finditer(line):
            first = match[0][0]
            depth += (first in "([{") - (first in ")]}")
            if depth > limits.NESTING:
                message = f"brackets nest deeper than the limit of {limits.NESTING}"
            elif first.isdigit():
                message = f"this number is longer than the limit of {limits.INTEGER_DIGITS} digits"
            else:
                continue
            raise SourceError(Location(file, number, match.start() + 1, line), message)


def tokens(file: str, lines: list[str], terminals: Mapping[str, str]) -> Iterator[Token]:
    """`terminals` names each keyword and sign. `as`, `context` and `while` are keywords by their place."""
    held: list[Token] = []  # a statement that begins with `while`, until it shows whether it has a block
    previous, depth = "_END", 0
    for token in _plain_tokens(file, lines, terminals):
        if token.text == "as" and previous == "STRING":
            token.type = "AS"
        elif token.text == "context" and previous == "_END" and not depth:
            token.type = "CONTEXT"
        depth += (token.text == "{") - (token.text == "}")
        if held or (token.text == "while" and previous in _BEFORE_A_STATEMENT):
            held.append(token)
            if token.text == "{":
                held[0].type = "WHILE"
            if token.type in (*_BEFORE_A_STATEMENT, "RBRACE"):
                yield from held
                held = []
        else:
            yield token
        previous = token.type


def _plain_tokens(file: str, lines: list[str], terminals: Mapping[str, str]) -> Iterator[Token]:
    """Line ends that end nothing are dropped: those inside brackets, and those before `else` or `{`."""
    open_brackets: list[Token] = []
    line_end = None
    for number, line in enumerate(lines, 1):
        for match in _TOKEN.finditer(line):
            text = match[0]
            type = terminals.get(text) or match.lastgroup or ""
            if type == "comment":
                break
            if line_end and text not in ("else", "{"):
                yield line_end
            line_end = None
            token = Token(type, text, file, number, match.start() + 1, line)
            if type == "sign":
                raise SourceError(token.at, f"unexpected character {text!r}")
            if text in _CLOSERS:
                open_brackets.append(token)
            elif open_brackets and text == _CLOSERS[open_brackets[-1].text]:
                open_brackets.pop()
            yield token
        if not line_end and (not open_brackets or open_brackets[-1].text == "{"):
            line_end = Token(terminals[";"], "", file, number, len(line) + 1, line)
    if open_brackets:
        raise SourceError(open_brackets[-1].at, f"this `{open_brackets[-1].text}` is never closed")
    assert line_end
    yield line_end
    yield Token("$END", "", file, line_end.line, line_end.column, line_end.whole_line)
