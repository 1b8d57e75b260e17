"""A function with several circuits: `fn f = g or h`. compiler/circuit_choice.py picks among them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.values import Value, is_secret
from maskc.core.support.errors import SourceError


class Offer(NamedTuple):
    """The calls of such a function that get one circuit."""

    function: str
    secret: tuple[bool, ...]  # for each argument, whether any of it is

    @classmethod
    def of(cls, function: str, arguments: Sequence[Value]) -> "Offer":
        return cls(function, tuple(map(is_secret, arguments)))


Picks = Mapping[Offer, int]  # the number of a circuit; the first where there is none


def as_function(choice: syntax.Choice, declarations: Mapping[str, syntax.Declaration]) -> syntax.Function:
    """It has the first circuit's body. Each circuit runs under its name, so a pick renames nothing."""
    circuits: list[syntax.Circuit] = []
    for name in choice.circuits:
        function = declarations.get(name.name)
        if function is None:
            raise SourceError(name.at, f"`{name.name}` is not defined")
        if not isinstance(function, syntax.Function) or function.circuits:
            raise SourceError(name.at, f"`{name.name}` cannot be a circuit: it is no function with a body")
        if any(name.name == earlier.name for earlier in circuits):
            raise SourceError(name.at, f"`{name.name}` is named twice")
        circuits.append(syntax.Circuit(name.at, name.name, replace(function, name=choice.name)))
    return replace(circuits[0].function, at=choice.at, circuits=tuple(circuits))
