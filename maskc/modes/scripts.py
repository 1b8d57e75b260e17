"""Scripts: the calls that take a mode through one case, as its .toml file writes them.

ciphertext, tag = encrypt(len(tag), iv, aad, plaintext)     the results must equal those values
set_key{key}(key)                                           the value's bits are a part of the name
ciphertext = update(plaintext...)                           once for each piece; `...16` in whole blocks
"""

import random
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise

from maskc.compiler.frontend.program import Signature
from maskc.core.support.errors import Location, SourceError

FUNCTION = "function"  # in a name, the key of [functions] that a file of known answers is for
UNCHECKED = "_"  # for a result
_MOST_CUTS = 3
_STEP = re.compile(
    r"(?:(?P<results>[\w, ]+)=)? *(?P<export>(?:\w|\{\w+\})+) *\((?P<arguments>.*)\) *", re.ASCII
)
_ARGUMENT = re.compile(
    r"(?P<number>[0-9]{1,9})|(?P<len>len\()?(?P<value>\w+)(?P<cut>\.\.\.(?P<unit>[1-9][0-9]{0,3})?)?(?(len)\))",
    re.ASCII,
)
_BLANK = re.compile(r"\{(\w+)\}")

Values = Mapping[str, bytes]


@dataclass(frozen=True)
class Argument:
    value: str
    is_length: bool
    unit: int | None  # the bytes of which each piece but the last has a multiple; None if it goes whole


@dataclass(frozen=True)
class Step:
    export: str
    arguments: tuple[Argument | int, ...]
    results: tuple[str, ...]
    at: Location

    @property
    def reads(self) -> set[str]:
        """The values that it cannot do without."""
        own = {each.value for each in self.arguments if isinstance(each, Argument)}
        return own | set(self.named_by)

    @property
    def answers(self) -> list[str]:
        return [name for name in self.results if name != UNCHECKED]

    @property
    def named_by(self) -> list[str]:
        return [name for name in _BLANK.findall(self.export) if name != FUNCTION]

    @property
    def cut(self) -> Argument | None:
        return next((each for each in self.arguments if isinstance(each, Argument) and each.unit), None)

    def name(self, values: Values, function: str) -> str:
        return _BLANK.sub(lambda m: function if m[1] == FUNCTION else str(8 * len(values[m[1]])), self.export)

    def sizes(self, exports: Collection[str], function: str) -> list[str]:
        """The bits that the first value in its name has in the exports that there are."""
        pattern = _BLANK.sub(lambda m: re.escape(function) if m[1] == FUNCTION else "([0-9]+)", self.export)
        return [match[1] for name in exports if (match := re.fullmatch(pattern, name))]

    def misfit(self, signature: Signature, values: Values) -> tuple[str, str] | None:
        """A value whose length its parameter does not take, and the bytes that it takes."""
        self._check(signature)
        for argument, parameter in zip(self.arguments, signature.parameters, strict=True):
            if isinstance(argument, Argument) and not argument.is_length:
                size, unit = len(values[argument.value]), parameter.shape.size
                if size % unit if parameter.is_sequence else size != unit:
                    return argument.value, f"{'a multiple of ' * parameter.is_sequence}{unit}"
                if argument.unit and (argument.unit % unit or not parameter.is_sequence):
                    raise SourceError(self.at, f"`{parameter.name}` takes no such pieces")
        return None

    def _check(self, signature: Signature) -> None:
        """That the table fits the program."""
        for kind, own, its in (
            ("arguments", self.arguments, signature.parameters),
            ("results", self.results or signature.results, signature.results),
        ):
            if len(own) != len(its):
                raise SourceError(self.at, f"`{signature.name}` has {len(its)} {kind}, not {len(own)}")
        for argument, parameter in zip(self.arguments, signature.parameters, strict=True):
            if parameter.is_integer != (isinstance(argument, int) or argument.is_length):
                kind = "a number or a `len`" if parameter.is_integer else "a value"
                raise SourceError(self.at, f"`{parameter.name}` of `{signature.name}` takes {kind}")

    def calls(self, values: Values, generator: random.Random) -> list[list[bytes | int]]:
        """The arguments of each."""
        if (cut := self.cut) is None:
            return [self._arguments(values, b"")]
        whole, unit = values[cut.value], cut.unit or 1
        count = generator.randint(1, _MOST_CUTS)
        places = sorted(unit * generator.randint(0, len(whole) // unit) for _ in range(count))
        return [self._arguments(values, whole[a:b]) for a, b in pairwise([0, *places, len(whole)])]

    def _arguments(self, values: Values, piece: bytes) -> list[bytes | int]:
        def given(argument: Argument) -> bytes | int:
            value = piece if argument.unit else values[argument.value]
            return len(value) if argument.is_length else value

        return [each if isinstance(each, int) else given(each) for each in self.arguments]


@dataclass(frozen=True)
class Script:
    name: str
    steps: tuple[Step, ...]
    is_check: bool  # its last call rejects a forgery


def parse_step(text: str, at: Location, values: Collection[str]) -> Step:
    def items(listed: str | None) -> list[str]:
        return [each.strip() for each in listed.split(",")] if listed and listed.strip() else []

    def argument(text: str) -> Argument | int:
        if not (match := _ARGUMENT.fullmatch(text)):
            raise SourceError(at, f"an argument is a value, len(value) or a number, not `{text}`")
        if match["number"]:
            return int(text)
        return Argument(match["value"], bool(match["len"]), int(match["unit"] or 1) if match["cut"] else None)

    if not (match := _STEP.fullmatch(text)):
        raise SourceError(at, "a call is written `result, ... = export(argument, ...)`")
    arguments = tuple(map(argument, items(match["arguments"])))
    step = Step(match["export"], arguments, tuple(items(match["results"])), at)
    for name in sorted((step.reads | set(step.answers)) - set(values)):
        raise SourceError(at, f"`{name}` is not in [fields]")
    if len({each.value for each in arguments if isinstance(each, Argument) and each.unit}) > 1:
        raise SourceError(at, "a call takes one value in pieces")
    return step
