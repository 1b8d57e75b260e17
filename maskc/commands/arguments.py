"""The arguments `name=HEX` of `run` and `share`. No message repeats a value."""

import getpass
import sys
from contextlib import suppress
from pathlib import Path

import maskc
from maskc.commands.common import note
from maskc.core.support.textfile import read_text

_MOST_BYTES = 1 << 24  # of a file of hex


def is_typed_out(assignment: str) -> bool:
    value = assignment.partition("=")[2]
    return value != "-" and not value.startswith("@")


def read_arguments(assignments: list[str]) -> dict[str, str]:
    """The text of each value, which only its parameter's type can check.

    In place of the text, `@FILE` reads it from a file, and `-` from standard input.
    """
    from maskc.vectors.plain_values import parse_hex

    texts = {}
    for position, assignment in enumerate(assignments, start=1):
        name, equals, text = assignment.partition("=")
        if not equals:
            raise maskc.MaskcError(f"argument {position} is not of the form name=HEX")
        if name in texts:
            raise maskc.MaskcError(f"{name} is given twice")
        texts[name] = text
    if list(texts.values()).count("-") > 1:
        raise maskc.MaskcError("only one value can come from standard input")
    arguments = {}
    for name, given in texts.items():
        text = arguments[name] = (
            _from_input(name) if given == "-" else _from_file(name, given[1:]) if given[:1] == "@" else given
        )
        with suppress(ValueError):
            if text.lower().count("0x") == 1 and len(parse_hex(text)) in (2, 4, 8):
                note(f"note: {name} is read as bytes in order, so a word's lowest byte comes first")
    return arguments


def _from_file(name: str, path: str) -> str:
    try:
        return read_text(Path(path), _MOST_BYTES)
    except maskc.SourceError:
        raise maskc.MaskcError(f"{name} is not hexadecimal: {path} must hold hex digits, as UTF-8") from None


def _from_input(name: str) -> str:
    if sys.stdin is None:
        raise maskc.MaskcError(f"cannot read {name}: standard input is closed")
    if not sys.stdin.isatty():
        return sys.stdin.buffer.read(_MOST_BYTES).decode("utf-8-sig", errors="replace")
    try:
        return getpass.getpass(f"{name}, in hex: ")
    except EOFError:
        return ""
