"""A mode is NAME.mask. NAME.toml beside it says what it asks of a cipher, and how to run its known answers.

docs/reference/modes.md has the keys.
"""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from maskc.compiler.frontend.library import LIBRARY
from maskc.core.control import LARGEST_INT
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.core.support.textfile import read_text
from maskc.core.support.toml_file import parse_toml
from maskc.modes.scripts import Script, parse_step

_FOLDER = LIBRARY / "modes"
_MAX_BYTES = 1 << 16
_WORD = re.compile(r"[A-Za-z]\w*", re.ASCII)
_TABLES = (
    "needs",
    "macros",
    "fields",
    "lengths",
    "joined",
    "sizes",
    "functions",
    "scripts",
    "checks",
    "bench",
    "psa",
)
_KEYS = ("title", "like", "hash", "algorithms", "ignored", "same_length", *_TABLES)
PSA_KINDS = ("stream", "blocks", "padded_blocks", "aead", "sized_aead", "mac")
_PSA_NAME = re.compile(r"\w+(\(\w+\))?", re.ASCII)
_T = TypeVar("_T")


Stated = dict[str, int]  # the fields that may state a length, and the bits in the unit of each


class Joined(NamedTuple):
    """The value at the end of another's field."""

    value: str
    size: int | Stated


@dataclass(frozen=True)
class Definition:
    """A value is one of the byte strings of a case, such as `key` or `tag`."""

    path: Path
    title: str
    cipher: str  # what it needs, in words
    needs: tuple[str, ...]
    needs_for_each_key: tuple[str, ...]  # each ends in the key's bits
    has_hash: bool  # in GF(2^128), for --hash-scheme
    macros: dict[str, str]
    algorithms: tuple[str, ...]
    ignored: tuple[str, ...]
    same_length: tuple[str, ...]
    fields: dict[str, tuple[str, ...]]  # this and the next three are by value
    lengths: dict[str, Stated]
    joined: dict[str, Joined]
    sizes: dict[str, tuple[range, ...]]
    functions: dict[str, re.Pattern[str]]
    scripts: tuple[Script, ...]
    message: str | None  # the value that `bench` gives --message-bytes
    bench_sizes: dict[str, int]
    psa_algorithms: dict[str, str]  # in C, by the kind of calls that serve each
    psa_key_type: str | None  # without one it is the cipher's

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def table(self) -> Path:
        return self.path.with_suffix(".toml")


def bundled_modes() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.mask"))


def find_mode(text: str) -> Path:
    """A bundled mode by its name, or a file by a path that ends in .mask."""
    if not text.endswith(".mask"):
        if text not in bundled_modes():
            raise MaskcError(
                f"there is no mode `{text}`; choose from {', '.join(bundled_modes())}, or name a .mask file"
            )
        return _FOLDER / f"{text}.mask"
    if not os.path.isfile(text):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise MaskcError(f"there is no file {text} for --mode")
    if not _WORD.fullmatch(Path(text).stem):
        raise MaskcError(f"the name of a mode's file goes into C names, which {Path(text).stem!r} cannot")
    return Path(text)


def read_definition(path: Path) -> Definition:
    return _Reader(path).definition()


class _Reader:
    def __init__(self, mask: Path) -> None:
        self._mask = mask
        self._own = mask.with_suffix(".toml")
        self._texts: dict[Path, str] = {}
        self._table: dict[str, Any] = {name: {} for name in _TABLES}
        own = self._read(self._own) if self._own.exists() else {}
        for name in self._words("like", own.get("like", [])):
            if not (part := _FOLDER / "parts" / f"{name}.toml").exists():
                parts = ", ".join(sorted(each.stem for each in part.parent.glob("*.toml")))
                raise self._refuse(name, f"`like` takes {parts}, not {name}")
            self._add(self._read(part))
        self._add(own)

    def _read(self, path: Path) -> dict[str, Any]:
        self._texts[path] = read_text(path, _MAX_BYTES)
        return parse_toml(path, self._texts[path])

    def _add(self, table: dict[str, Any]) -> None:
        for key, value in self._only("a mode's table", table, _KEYS).items():
            self._table[key] = self._table[key] | self._only(key, value) if key in _TABLES else value

    def definition(self) -> Definition:
        table = self._table
        needs = self._only("needs", table["needs"], ("what", "names", "each_key"))
        bench = dict(table["bench"])
        message = self._value("message", bench.pop("message")) if "message" in bench else None
        psa = self._only("psa", table["psa"], (*PSA_KINDS, "key_type"))
        psa = {key: self._psa_name(key, name) for key, name in psa.items()}
        return Definition(
            self._mask,
            title=self._text("title", table.get("title", self._mask.stem)),
            cipher=self._text("what", needs.get("what", "a file")),
            needs=self._words("names", needs.get("names", [])),
            needs_for_each_key=self._words("each_key", needs.get("each_key", [])),
            has_hash=self._switch("hash", table.get("hash", False)),
            macros={self._word(key, key): self._text(key, text) for key, text in table["macros"].items()},
            algorithms=self._fields("algorithms", table.get("algorithms", [])),
            ignored=self._fields("ignored", table.get("ignored", [])),
            same_length=self._list("same_length", table.get("same_length", []), self._value),
            fields={value: self._spellings(value, each) for value, each in table["fields"].items()},
            lengths=self._by_value(table["lengths"], self._stated),
            joined=self._by_value(table["joined"], self._joined),
            sizes=self._by_value(table["sizes"], lambda key, each: self._list(key, each, self._range)),
            functions={name: self._pattern(name, text) for name, text in table["functions"].items()},
            scripts=tuple(
                self._script(name, steps, kind == "checks")
                for kind in ("scripts", "checks")
                for name, steps in table[kind].items()
            ),
            message=message,
            bench_sizes=self._by_value(bench, self._size),
            psa_key_type=psa.pop("key_type", None),
            psa_algorithms=psa,
        )

    # ---- Each takes a key, for the place of an error, and what is written under it.

    def _only(self, key: str, given: object, keys: Collection[str] = ()) -> dict[str, Any]:
        if not isinstance(given, dict):
            raise self._refuse(key, f"`{key}` must be a table")
        for each in given:
            if keys and each not in keys:
                raise self._refuse(each, f"`{each}` is no part of {key}; it has {', '.join(keys)}")
        return given

    def _list(self, key: str, given: object, read: Callable[[str, Any], _T]) -> tuple[_T, ...]:
        if not isinstance(given, list):
            raise self._refuse(key, f"`{key}` must be a list")
        return tuple(read(key, each) for each in given)

    def _text(self, key: str, given: object) -> str:
        if not isinstance(given, str) or not given.isprintable() or "*/" in given or "/*" in given:
            raise self._refuse(key, f"`{key}` takes a line of text, with no C comment")
        return given

    def _switch(self, key: str, given: object) -> bool:
        if not isinstance(given, bool):
            raise self._refuse(key, f"`{key}` is true or false")
        return given

    def _word(self, key: str, given: object) -> str:
        if not isinstance(given, str) or not _WORD.fullmatch(given):
            raise self._refuse(key, f"`{key}` takes names, and {given!r} is none")
        return given

    def _psa_name(self, key: str, given: object) -> str:
        if not isinstance(given, str) or not _PSA_NAME.fullmatch(given):
            raise self._refuse(key, f'`{key}` takes a constant of PSA\'s in quotes, such as "PSA_ALG_CTR"')
        return given

    def _words(self, key: str, given: object) -> tuple[str, ...]:
        return self._list(key, given, self._word)

    def _fields(self, key: str, given: object) -> tuple[str, ...]:
        return tuple(each.upper() for each in self._list(key, given, self._text))

    def _spellings(self, key: str, given: object) -> tuple[str, ...]:
        if not (spellings := self._fields(key, given)):
            raise self._refuse(key, f"`{key}` needs the name of a field")
        return spellings

    def _value(self, key: str, given: object) -> str:
        if (name := self._word(key, given)) not in self._table["fields"]:
            raise self._refuse(key, f"`{name}` is not in [fields]")
        return name

    def _by_value(self, table: dict[str, Any], read: Callable[[str, Any], _T]) -> dict[str, _T]:
        return {self._value(key, key): read(key, given) for key, given in table.items()}

    def _size(self, key: str, given: object) -> int:
        if type(given) is not int or not 0 <= given <= _MAX_BYTES:
            raise self._refuse(key, f"`{key}` takes a number of bytes up to {_MAX_BYTES:,}")
        return given

    def _range(self, key: str, given: object) -> range:
        if not isinstance(given, str):
            return range(size := self._size(key, given), size + 1)
        if not (match := re.fullmatch(r"([0-9]{1,9})\.\.([0-9]{0,9})", given)):
            raise self._refuse(given, 'sizes are written 8, "12..16" or "1.."')
        return range(int(match[1]), int(match[2] or LARGEST_INT) + 1)

    def _stated(self, key: str, given: object) -> Stated:
        if not (table := self._only(key, given, ("bits", "bytes"))):
            raise self._refuse(key, f"`{key}` takes bits, bytes or both")
        return {self._word(key, field).upper(): 8 if unit == "bytes" else 1 for unit, field in table.items()}

    def _joined(self, key: str, given: object) -> Joined:
        table = dict(self._only(key, given, ("then", "bits", "bytes")))
        value, size = self._value(key, table.pop("then", None)), table.get("bytes")
        return Joined(value, self._size(key, size) if isinstance(size, int) else self._stated(key, table))

    def _pattern(self, key: str, given: object) -> re.Pattern[str]:
        try:
            return re.compile(self._text(key, given), re.IGNORECASE)
        except (re.error, OverflowError, RecursionError) as error:
            raise self._refuse(key, f"this is no regular expression: {error}") from None

    def _script(self, key: str, given: object, is_check: bool) -> Script:
        if not (lines := self._list(key, given, self._text)):
            raise self._refuse(key, f"`{key}` needs a call")
        steps = tuple(parse_step(line, self._place(line), self._table["fields"]) for line in lines)
        if not is_check and not any(step.answers for step in steps):
            raise self._refuse(key, f"`{key}` checks no result, so every case would pass")
        return Script(key, steps, is_check)

    def _place(self, text: str) -> Location:
        """Where it is first written, in the mode's own file if it is there."""
        for path, whole in self._texts.items():
            for number, line in enumerate(whole.split("\n"), start=1):
                if found := re.search(rf"(?<!\w){re.escape(text)}(?!\w)", line.partition("#")[0]):
                    return Location(str(path), number, found.start() + 1, line)
        return Location(str(self._own), 1, 1)

    def _refuse(self, key: str, message: str) -> SourceError:
        return SourceError(self._place(key), message)
