"""Checks the plain values that a user gives for a function's parameters. No message repeats a value."""

import re
from collections.abc import Mapping

from maskc.compiler.frontend.program import Signature
from maskc.core.interface import Shape
from maskc.core.support.errors import MaskcError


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


def in_range(shape: Shape, value: bytes) -> bool:
    """Whether the unused high bits of every element are zero."""
    size = shape.scalar.size
    highest_top_byte = shape.scalar.mask >> 8 * (size - 1)
    return all(top <= highest_top_byte for top in value[size - 1 :: size])


def pack(signature: Signature, arguments: Mapping[str, bytes]) -> bytes:
    """The arguments one after another, in the order of the parameters."""
    names = [parameter.name for parameter in signature.parameters]
    usage = f"{signature.name} takes {' '.join(f'{name}=HEX' for name in names) or 'no argument'}"
    for name in arguments:
        if name not in names:
            raise MaskcError(f"there is no parameter {name!r}: {usage}")
    for parameter in signature.parameters:
        name, shape = parameter.name, parameter.shape
        if name not in arguments:
            raise MaskcError(f"{name} is missing: {usage}")
        if len(arguments[name]) != shape.size:
            raise MaskcError(
                f"{name} is a {shape}: it takes {shape.size} bytes ({2 * shape.size} hex digits), "
                f"not {len(arguments[name])}"
            )
        if not in_range(shape, arguments[name]):
            raise MaskcError(f"{name} is a {shape}: an element has more than {shape.scalar.bits} bits")
    return b"".join(arguments[name] for name in names)
