"""The calls that `bench` prices and `build` links, from the values that a user gives for some parameters."""

import random
from collections.abc import Mapping, Sequence

from maskc.capi.operands import Value
from maskc.compiler.frontend.program import Parameter, Signature
from maskc.core.interface import Shape
from maskc.core.support.errors import MaskcError
from maskc.firmware.script import Call

LONGEST_MESSAGE = 16384  # the model runs some hundred thousand cycles a second


def check_message_bytes(size: int) -> None:
    if not 1 <= size <= LONGEST_MESSAGE:
        raise MaskcError(f"--message-bytes is from 1 to {LONGEST_MESSAGE}, not {size}")


def any_value(shape: Shape, source: random.Random, elements: int = 1) -> bytes:
    scalars = (source.getrandbits(shape.scalar.bits) for _ in range(elements * shape.count))
    return b"".join(each.to_bytes(shape.scalar.size, "little") for each in scalars)


def takes_a_message(signatures: Sequence[Signature], given: Mapping[str, Value]) -> bool:
    return any(p.is_sequence and p.name not in given for each in signatures for p in each.parameters)


def sample_calls(
    signatures: Sequence[Signature], given: Mapping[str, Value], message_bytes: int
) -> list[Call]:
    """A value goes to each parameter of its name. The other sequences have `message_bytes`, at random."""
    check_message_bytes(message_bytes)
    source = random.Random(0)

    def value(export: str, parameter: Parameter) -> Value:
        name, shape = parameter.name, parameter.shape
        if name in given:
            return given[name]
        if parameter.is_integer:
            raise MaskcError(f"`{name}` of {export} is an int, which needs a value: give {name}=N")
        elements, rest = divmod(message_bytes, shape.size) if parameter.is_sequence else (1, 0)
        if rest:
            raise MaskcError(
                f"each element of `{name}` has {shape.size} bytes: give --message-bytes a multiple of that, "
                f"or {name}=HEX"
            )
        return any_value(shape, source, elements)

    return [Call(each.name, [value(each.name, p) for p in each.parameters]) for each in signatures]
