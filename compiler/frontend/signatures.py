"""What a function takes and gives, as its declaration states it."""

from dataclasses import dataclass, replace

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.unroller import Unroller
from maskc.compiler.frontend.values import (
    NeedsControl,
    Type,
    assemble,
)
from maskc.compiler.frontend.variables import Binding, Scope
from maskc.core.algebra.scalars import U32
from maskc.core.interface import Shape
from maskc.core.support.errors import Location, MaskcError, SourceError


@dataclass(frozen=True)
class Parameter:
    name: str
    shape: Shape  # of a sequence, that of each element
    secret: bool
    is_sequence: bool = False  # its length is known at run time only
    is_integer: bool = False  # an `int`, whose shape is u32


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    at: Location

    @property
    def result(self) -> Parameter:
        """For what takes only exports with one."""
        if len(self.results) != 1:
            raise MaskcError(
                f"this needs an export with one result, and `{self.name}` has {len(self.results)}"
            )
        return self.results[0]


def check_slots(function: syntax.Function) -> None:
    names = set()
    for slot in function.parameters:
        if slot.name in names:
            raise SourceError(slot.at, f"`{function.name}` has two parameters named `{slot.name}`")
        names.add(slot.name)
    if not function.exported or [slot.name for slot in function.results] == ["result"]:
        names.clear()
    for slot in function.results:
        if slot.name in names:
            raise SourceError(
                slot.at, f"`{function.name}` already has a parameter or a result named `{slot.name}`"
            )
        names.add(slot.name)
    for slot in (*function.parameters, *function.results):
        if function.exported and slot.secret is None:
            raise SourceError(
                slot.at, "an `export fn` must mark each parameter and its result `secret` or `public`"
            )
        if not function.exported and slot.secret is not None:
            raise SourceError(slot.at, "secrecy is stated on an `export fn` only; elsewhere it is inferred")


def check_circuits(function: syntax.Function, unroller: Unroller) -> None:
    """They are compared on unknown arguments, so none may be needed at compile time."""

    def types(circuit: syntax.Circuit) -> str:
        found = []
        for slot in (*circuit.function.parameters, *circuit.function.results):
            if any(isinstance(each, syntax.Open) for each in syntax.walk(slot.type)):
                raise SourceError(
                    circuit.at, f"`{circuit.name}` cannot be a circuit: it leaves a length open"
                )
            found.append(unroller.type(slot.type, {}))
            if found[-1].scalar is None:
                raise SourceError(
                    circuit.at, f"`{circuit.name}` cannot be a circuit: it takes or gives `int`"
                )
        count = len(circuit.function.parameters)
        takes, gives = (", ".join(map(str, part)) for part in (found[:count], found[count:]))
        return f"({takes}) -> " + (gives if len(found) == count + 1 else f"({gives})")

    for circuit in function.circuits:
        if (own := types(circuit)) != (first := types(function.circuits[0])):
            raise SourceError(
                circuit.at, f"`{circuit.name}` is {own}, but `{function.circuits[0].name}` is {first}"
            )


def signature_of(function: syntax.Function, unroller: Unroller) -> Signature:
    scope: Scope = {}  # stand-ins for the fixed parameters
    unknown: set[str] = set()  # the others

    def is_run_time(length: syntax.Syntax) -> bool:
        if any(isinstance(each, syntax.Name) and each.name in unknown for each in syntax.walk(length)):
            return True
        try:
            unroller.type(syntax.Index(length.at, syntax.Name(length.at, "u8"), length), scope)
        except NeedsControl:
            return True
        return False

    def parameter(slot: syntax.Slot, is_result: bool) -> Parameter:
        written, path = syntax.index_path(slot.type)
        is_sequence = bool(path) and (
            is_run_time(path[0].start) if is_result else isinstance(path[0].start, syntax.Open)
        )
        for step in path[is_sequence:]:
            if not isinstance(step.start, syntax.Open) and is_run_time(step.start):
                raise SourceError(
                    step.start.at,
                    "this length must be known at compile time; a parameter of any length is a `T[]`",
                )
            written = replace(step, base=written)
        type = unroller.type(written, scope)
        if type.scalar:
            return Parameter(slot.name, Shape(type.scalar, type.dimensions), bool(slot.secret), is_sequence)
        if is_result or path or slot.secret:
            raise SourceError(
                slot.type.at, "an export has `int` only as a public parameter; use a word or a field"
            )
        return Parameter(slot.name, Shape(U32, ()), False, is_integer=True)

    parameters = []
    for slot in function.parameters:
        parameters.append(each := parameter(slot, is_result=False))
        if each.is_sequence or each.is_integer:
            unknown.add(each.name)
        else:
            type = Type(each.shape.scalar, each.shape.dimensions)
            node = Node(each.shape.scalar, each.secret, each.shape.scalar.mask)
            scope[each.name] = Binding(assemble(type, [node] * type.count))
    results = tuple(parameter(slot, is_result=True) for slot in function.results)
    return Signature(function.name, tuple(parameters), results, function.at)
