"""Carries the comment above an export to the header."""

import re
from itertools import takewhile

from maskc.compiler.frontend.program import Program

# Between the two characters of what opens or ends a comment, or begins a trigraph.
_WITHIN_A_TOKEN = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)")


def doc_comment(program: Program, export: str) -> list[str]:
    at = program.exports[export].at
    above = reversed(program.sources.get(at.file, "").split("\n")[: at.line - 1])
    lines = [*takewhile(lambda line: line.startswith("#"), map(str.strip, above))]
    return [in_comment(line[1:].removeprefix(" ")) for line in reversed(lines)]


def in_comment(text: str) -> str:
    """One line that can neither end a C comment, nor join the next line, nor hide what it says."""
    visible = "".join(character if character.isprintable() else " " for character in text)
    return _WITHIN_A_TOKEN.sub(" ", visible).rstrip(" \\")
