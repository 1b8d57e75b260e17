"""Checks the plain values that a user gives for a function's parameters. No message repeats a value."""

import re
from collections.abc import Mapping, Sequence

from maskc.compiler.frontend.program import Parameter, Signature
from maskc.core.control import LARGEST_INT
from maskc.core.interface import Shape
from maskc.core.support.errors import MaskcError

Value = bytes | int  # a number is for an `int` parameter
Given = Value | str  # or its text: hex, or for an `int` decimal


def parse_hex(text: str) -> bytes:
    """Bytes in order, however they are grouped.

    Raises ValueError with the end of a sentence that begins with the value's name.
    """
    groups = re.split(r"[\s:,]+", text.lower())
    digits = "".join(group.removeprefix("0x") for group in groups)
    if digits.strip("0123456789abcdef") or "0x" in groups:
        raise ValueError("is not hexadecimal")
    if len(digits) % 2:
        raise ValueError(f"has an odd number of hex digits ({len(digits)})")
    if re.search("[:,x]", text.lower()) and any(len(group) % 2 for group in groups):
        raise ValueError("has a group with an odd number of hex digits; write each byte with two")
    return bytes.fromhex(digits)


def bytes_of(name: str, given: bytes | str) -> bytes:
    try:
        return parse_hex(given) if isinstance(given, str) else bytes(given)
    except ValueError as error:
        raise MaskcError(f"{name} {error}") from None


def in_range(shape: Shape, value: bytes) -> bool:
    """Whether the unused high bits of every element are zero."""
    size = shape.scalar.size
    highest_top_byte = shape.scalar.mask >> 8 * (size - 1)
    return all(top <= highest_top_byte for top in value[size - 1 :: size])


def checked(parameter: Parameter, given: Given) -> Value:
    """A number for an `int`, and else bytes that fit."""
    name, shape = parameter.name, parameter.shape
    if parameter.is_integer:
        if isinstance(given, str) and re.fullmatch("[0-9]{1,10}", given.strip()):
            given = int(given)
        if not (isinstance(given, int) and 0 <= given <= LARGEST_INT):
            raise MaskcError(f"{name} is an int: it takes a decimal number from 0 to {LARGEST_INT}")
        return given
    if isinstance(given, int):
        raise MaskcError(f"{name} is no int: it takes bytes")
    value = bytes_of(name, given)
    what = f"a sequence of {shape}" if parameter.is_sequence else f"a {shape}"
    if not has_size(parameter, value):
        size = f"{'a multiple of ' * parameter.is_sequence}{shape.size} bytes ({2 * shape.size} hex digits)"
        raise MaskcError(f"{name} is {what}: it takes {size}, not {len(value)}")
    if not in_range(shape, value):
        raise MaskcError(f"{name} is {what}: an element has more than {shape.scalar.bits} bits")
    return value


def has_size(parameter: Parameter, value: bytes) -> bool:
    size = parameter.shape.size
    return len(value) % size == 0 if parameter.is_sequence else len(value) == size


def in_order(signature: Signature, arguments: Mapping[str, Given]) -> list[Value]:
    """One for each parameter, checked."""
    parameters = {parameter.name: parameter for parameter in signature.parameters}
    forms = (f"{name}={'NUMBER' if each.is_integer else 'HEX'}" for name, each in parameters.items())
    usage = f"{signature.name} takes {' '.join(forms) or 'no argument'}"
    for name in arguments:
        if name not in parameters:
            raise MaskcError(f"there is no parameter {name!r}: {usage}")
    values = []
    for name, parameter in parameters.items():
        if name not in arguments:
            raise MaskcError(f"{name} is missing: {usage}")
        values.append(checked(parameter, arguments[name]))
    return values


def for_interpreter(signature: Signature, values: Sequence[Value]) -> dict[str, bytes]:
    return {
        parameter.name: value.to_bytes(4, "little") if isinstance(value, int) else value
        for parameter, value in zip(signature.parameters, values, strict=True)
    }
