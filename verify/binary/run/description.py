"""Reads `--arg` and `--global`: the description of anyone's function."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from maskc.core.support.errors import MaskcError
from maskc.verify.binary.run.arguments import Argument, ArgumentKind, EntryPoint, parse_argument
from maskc.verify.machine import Image
from maskc.verify.machine.armv7m.instruction import WORD

_BY_VALUE = re.compile(
    r"share:(?P<name>[a-z_]\w{0,63})|int:(?P<sign>-?)(?:0x(?P<hex>[0-9a-f]{1,16})|(?P<decimal>[0-9]{1,20}))",
    re.ASCII | re.IGNORECASE,
)


def read_parameters(symbol: str, parameters: Sequence[str]) -> tuple[EntryPoint, list[Argument]]:
    arguments: list[Argument] = []
    positions: list[int] = []
    for number, text in enumerate(parameters, 1):
        argument = _parameter(text, f"arg{number}")
        earlier = [at for at, each in enumerate(arguments) if each.by_value and each.name == argument.name]
        if earlier and argument.by_value and argument.kind is ArgumentKind.SECRET:
            arguments[earlier[0]] = replace(argument, shares=arguments[earlier[0]].shares + 1)
        else:
            arguments.append(argument)
            earlier = [len(arguments) - 1]
        positions += earlier
    return EntryPoint(symbol, tuple(positions), is_foreign=True), arguments


def with_variables(
    image: Image, arguments: Sequence[Argument], variables: Mapping[str, str]
) -> list[Argument]:
    in_variables = [_variable(image, name, text) for name, text in variables.items()]
    for pair in combinations(in_variables, 2):
        (start, size), (later, _) = sorted((image.symbol(a.name).address, a.total_size) for a in pair)
        if later < start + size:
            raise MaskcError(f"the variables {pair[0].name} and {pair[1].name} overlap")
    for first, second in combinations([*arguments, *in_variables], 2):
        if first.name == second.name:
            raise MaskcError(f"two arguments are called {first.name}; give the share another name")
    return [*arguments, *in_variables]


def _parameter(text: str, name: str) -> Argument:
    match = _BY_VALUE.fullmatch(text.strip())
    if not match:
        return replace(parse_argument(text), name=name)
    if match["name"]:
        return Argument(ArgumentKind.SECRET, 4, name=match["name"], by_value=True)
    number = int(match["sign"] + (match["hex"] or match["decimal"]), 16 if match["hex"] else 10)
    if not -(1 << 31) <= number <= WORD:
        raise MaskcError(f"`{text}` does not fit a word; give a wider number as two")
    return Argument(ArgumentKind.INT, 4, name=name, by_value=True, number=number & WORD)


def _variable(image: Image, name: str, text: str) -> Argument:
    symbol = image.symbol(name)
    room = next((s.end - symbol.address for s in image.segments if s.address <= symbol.address < s.end), 0)
    if symbol.is_function or not room:
        raise MaskcError(f"{image.path}: {name} is no variable")
    if text.strip().lower() != ArgumentKind.INITIAL.value:
        argument = parse_argument(text)
    elif not symbol.size:
        raise MaskcError(f"{image.path}: {name} has no size; give it one with `.size`")
    else:
        argument = Argument(ArgumentKind.INITIAL, symbol.size)
    if argument.total_size > (symbol.size or room):
        raise MaskcError(f"{name} has {symbol.size or room:,} bytes, and `{argument}` takes more")
    if argument.kind is ArgumentKind.RNG and symbol.address % 4:
        raise MaskcError(f"{name} is not aligned to a word")
    return replace(argument, name=name, symbol=name)
