"""A program: a file, the files that it uses, and the functions that it exports."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.circuits import Offer, Picks, as_function
from maskc.compiler.frontend.parser import parse
from maskc.compiler.frontend.trace import Node, Trace
from maskc.compiler.frontend.unroller import Unroller, Watcher
from maskc.compiler.frontend.values import (
    Element,
    NeedsControl,
    Type,
    Value,
    assemble,
    elements_of,
    values_of,
)
from maskc.compiler.frontend.variables import Binding, Scope
from maskc.core.algebra.scalars import U32
from maskc.core.interface import Shape
from maskc.core.support import limits
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.core.support.textfile import read_file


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


_Variant = tuple[Signature, frozenset[tuple[Offer, int]]]  # an export, and its picks other than the first


class Program:
    """`library` is where a `use` looks when the file is not beside the one that uses it."""

    def __init__(self, path: Path, library: Path, needs_export: bool = True) -> None:
        self.path = path
        self.sources: dict[str, str] = {}  # the text of each file, by the name that locations give it
        self.digests: dict[str, str] = {}  # and its SHA-256
        self.searched: list[Path] = []  # where each `use` may look
        self._library = library
        self._lines: dict[str, list[str]] = {}
        self._declarations: dict[str, syntax.Declaration] = {}
        self._loaded: set[Path] = set()
        self._traces: dict[_Variant, Trace] = {}
        self._offers: dict[_Variant, list[Offer]] = {}
        self.picks: Picks = {}
        self.exports: dict[str, Signature] = {}
        if not self.add_exports(path) and needs_export:
            raise SourceError(Location(str(path), 1, 1), "nothing to compile: the file has no `export fn`")

    def add_exports(self, path: Path) -> list[str]:
        """Reads a file as `use` would, but takes its exports too. Returns their names."""
        own = self._load(path, ())
        self._declarations |= {
            name: as_function(each, self._declarations)
            for name, each in self._declarations.items()
            if isinstance(each, syntax.Choice)
        }
        unroller = Unroller(self._declarations)
        for declaration in self._declarations.values():
            if isinstance(declaration, syntax.Function):
                _check_slots(declaration)
                _check_circuits(declaration, unroller)
            elif not isinstance(declaration, syntax.ContextVariable):
                unroller.resolve(declaration.name, declaration.at)
        exports = {
            function.name: _signature(function, unroller)
            for function in own
            if isinstance(function, syntax.Function) and function.exported
        }
        self.exports |= exports
        return list(exports)

    @property
    def declarations(self) -> Mapping[str, syntax.Declaration]:
        return MappingProxyType(self._declarations)

    def copy(self) -> "Program":
        """The same program, with declarations and exports of its own."""
        program = copy.copy(self)
        program._declarations, program.exports = dict(self._declarations), dict(self.exports)
        program._traces, program._offers = dict(self._traces), dict(self._offers)
        program._loaded = set(self._loaded)
        return program

    def with_export(self, function: syntax.Function) -> None:
        """Declares and exports a function that is in no file."""
        if function.name in self._declarations:
            self._traces, self._offers = {}, {}
        self._declarations[function.name] = function
        self.exports[function.name] = _signature(function, Unroller(self._declarations))

    def export_in_secret(self, name: str) -> Signature:
        """Makes a declared function an export whose parameters and result are all secret."""
        function = self._declarations[name]
        if not isinstance(function, syntax.Function):
            raise SourceError(function.at, f"`{name}` must be a function")
        self.exports[name] = self._with_secrecy(name, [True] * len(function.parameters))
        return self.exports[name]

    def _with_secrecy(self, name: str, secret: Sequence[bool]) -> Signature:
        plain = _signature(self._function(name), Unroller(self._declarations))
        parameters = tuple(replace(p, secret=s) for p, s in zip(plain.parameters, secret, strict=True))
        return replace(
            plain, parameters=parameters, results=tuple(replace(each, secret=True) for each in plain.results)
        )

    def _function(self, name: str) -> syntax.Function:
        function = self._declarations[name]
        assert isinstance(function, syntax.Function)
        return function

    def circuits(self, function: str) -> tuple[syntax.Circuit, ...]:
        return self._function(function).circuits

    def offers(self, export: str) -> list[Offer]:
        """Those that an export meets, with the picks as they are."""
        self.trace(export)
        return self._offers[self._variant(export)]

    def picking(self, picks: Picks) -> "Program":
        """The same program, with further picks."""
        program = copy.copy(self)
        program.picks = {**self.picks, **picks}
        return program

    def alone(self, offer: Offer, circuit: int) -> "Program":
        """The same program, with one circuit as an export by the name of its function."""
        program = self.picking({offer: circuit})
        program.exports = self.exports | {offer.function: self._with_secrecy(*offer)}
        return program

    def _variant(self, export: str) -> _Variant:
        return self.signature(export), frozenset(pick for pick in self.picks.items() if pick[1])

    def declared_at(self, name: str) -> Location | None:
        return self._declarations[name].at if name in self._declarations else None

    def integer(self, name: str) -> int:
        """The value of a declared constant."""
        at = self._declarations[name].at
        value = Unroller(self._declarations).resolve(name, at)
        if not isinstance(value, int):
            raise SourceError(at, f"`{name}` must be a constant integer, with no type")
        return value

    def _load(self, path: Path, users: tuple[Path, ...]) -> tuple[syntax.Syntax, ...]:
        text, self.digests[str(path)] = read_file(path, limits.SOURCE_BYTES)
        self.sources[str(path)] = text
        self._loaded.add(path.resolve())
        items = parse(str(path), text)
        for item in items:
            if isinstance(item, syntax.Use):
                self._use(item, path.parent, (*users, path.resolve()))
            elif isinstance(item, syntax.Declaration):
                self._declare(item)
        return items

    def _use(self, use: syntax.Use, folder: Path, users: tuple[Path, ...]) -> None:
        places = folder / use.path, self._library / use.path
        self.searched += places
        # Path.is_file would raise on a name that is too long.
        path = next(filter(os.path.isfile, places), None)
        if path is None:
            raise SourceError(use.at, "no such file beside this one or in the bundled library")
        if path.resolve() in users:
            cycle = " -> ".join(user.name for user in (*users[users.index(path.resolve()) :], path))
            raise SourceError(use.at, f"files use each other in a cycle: {cycle}")
        if path.resolve() in self._loaded:
            return
        if len(self._loaded) >= limits.FILES:
            raise SourceError(use.at, f"this program is past the limit of {limits.FILES} files")
        self._load(path, users)

    def _declare(self, declaration: syntax.Declaration) -> None:
        name = declaration.name
        if name in builtins.TYPES or name in builtins.ARITIES:
            raise SourceError(declaration.at, f"`{name}` is built in; choose another name")
        if name in self._declarations:
            raise SourceError(
                declaration.at, f"`{name}` is already declared at {self._declarations[name].at}"
            )
        self._declarations[name] = declaration

    def signature(self, name: str) -> Signature:
        if name not in self.exports:
            raise MaskcError(f"{self.path} exports no function `{name}`; it has {', '.join(self.exports)}")
        return self.exports[name]

    def quote(self, at: Location) -> Location:
        """A place from the IR, with the text of its line put back."""
        if at.file not in self._lines:
            self._lines[at.file] = self.sources[at.file].split("\n")
        return replace(at, text=self._lines[at.file][at.line - 1])

    def trace(self, name: str) -> Trace:
        """Checks an export, and unrolls what is small in it."""
        if (key := self._variant(name)) not in self._traces:
            unroller = Unroller(self._declarations, makes_routines=True, picks=self.picks)
            try:
                self._traces[key] = self._run(name, unroller)
            except SourceError as error:
                # Less is known of what a routine returns, so the whole unrolling has the last word.
                if not unroller.has_routines or unroller.budget.run_steps > 2 * limits.UNROLLED_STEPS:
                    raise
                unroller = Unroller(self._declarations, picks=self.picks)
                try:
                    self._traces[key] = self._run(name, unroller)
                except NeedsControl:
                    raise
                except SourceError:
                    raise error from None
            self._offers[key] = list(unroller.offers)
        return self._traces[key]

    def unroll(self, name: str, watcher: Watcher | None = None) -> Trace:
        """A new trace without routines, whose named values are shown to `watcher` as they arise."""
        return self._run(name, Unroller(self._declarations, watcher, picks=self.picks))

    def _run(self, name: str, unroller: Unroller) -> Trace:
        signature, function = self.signature(name), self._function(name)
        inputs: list[Node] = []
        arguments: list[tuple[Value, Location]] = []
        for parameter, slot in zip(signature.parameters, function.parameters, strict=True):
            if parameter.is_sequence or parameter.is_integer:
                what = f"the length of `{slot.name}`" if parameter.is_sequence else f"`{slot.name}`"
                raise NeedsControl(slot.at, f"{what} is known at run time only")
            unroller.budget.spend(parameter.shape.count, slot.at)
            scalar = parameter.shape.scalar
            nodes = [
                Node(scalar, parameter.secret, scalar.mask, at=slot.at) for _ in range(parameter.shape.count)
            ]
            inputs += nodes
            elements: list[Element] = [*nodes]
            arguments.append((assemble(Type(scalar, parameter.shape.dimensions), elements), slot.at))
        results = values_of(unroller.call(function, arguments, function.at))
        unroller.budget.require_run(0, function.at)
        outputs = [
            element for result in results for element in elements_of(result) if isinstance(element, Node)
        ]
        return Trace(inputs, unroller.recorder.items, outputs)


def _check_slots(function: syntax.Function) -> None:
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


def _check_circuits(function: syntax.Function, unroller: Unroller) -> None:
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


def _signature(function: syntax.Function, unroller: Unroller) -> Signature:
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
