"""A program: a file, the files that it uses, and the functions that it exports."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.circuits import Offer, Picks, as_function
from maskc.compiler.frontend.modules import Module, Reader
from maskc.compiler.frontend.signatures import Parameter, Signature, check_circuits, check_slots, signature_of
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
from maskc.core.interface import Shape
from maskc.core.support import limits
from maskc.core.support.errors import Location, MaskcError, SourceError

__all__ = ["Parameter", "Program", "Signature"]

_Variant = tuple[Signature, frozenset[tuple[Offer, int]]]  # an export, and its picks other than the first


class Program:
    """`library` is where a `use` looks when the file is not beside the one that uses it."""

    def __init__(self, path: Path, library: Path, needs_export: bool = True) -> None:
        self.path = path
        self._reader = reader = Reader(library)
        self.sources, self.digests, self.searched = reader.sources, reader.digests, reader.searched
        self._lines: dict[str, list[str]] = {}
        self._main = Module("")
        self._shared: dict[str, str] = {}  # the modules that those added later may name, by that name
        self._declarations: dict[str, syntax.Declaration] = {}
        self._traces: dict[_Variant, Trace | NeedsControl] = {}
        self._offers: dict[_Variant, list[Offer]] = {}
        self.picks: Picks = {}
        self.exports: dict[str, Signature] = {}
        own = reader.read(path, self._main)
        declarations = self._main.declarations(self._main.declared)
        unroller = self._declare(declarations)
        for each in declarations:
            if isinstance(each, syntax.Const | syntax.FieldDeclaration):
                unroller.resolve(each.name, each.at)
        if not self._export(_exports_among(own), unroller) and needs_export:
            raise SourceError(Location(str(path), 1, 1), "nothing to compile: the file has no `export fn`")

    def as_module(self, name: str, keeps: Sequence[str] = (), others: Mapping[str, str] = {}) -> "Program":
        """A program that has this one as if by `use ... as name`.

        Its only exports are those that it `keeps`. If there are any, their context is still the main file's.
        The modules that are added to it get, for each of the names in `others`, the one that it leads to.
        """
        program = copy.copy(self)
        program._main, program.picks = Module(""), {}
        program._shared = {name: name} | {f"{name}.{old}": f"{name}.{new}" for old, new in others.items()}
        program._declarations, program.exports, program._traces, program._offers = {}, {}, {}, {}
        hidden = {*builtins.HIDEABLE, *builtins.ERRORS}  # a later module may declare any
        module = replace(self._main.named(name), context="" if keeps else name)
        program._declare(module.declarations(hidden))
        for export in keeps:
            program.with_export(
                replace(program._function(f"{name}.{self.signature(export).name}"), name=export)
            )
        return program

    def add_module(self, path: Path, name: str, given: Mapping[str, int | Shape]) -> list[str]:
        """Reads a file as `use ... as name` would. It may also name what `as_module` made, and `given`.

        Each `export fn f` of the module becomes the export `name_f`, or with no `name`, `f`. Returns those.
        """
        module, at = Module(name), Location(str(path), 1, 1)
        for each, value in given.items():
            meaning = Type(value.scalar, value.dimensions) if isinstance(value, Shape) else value
            module.declare(syntax.Const(at, each, None, syntax.Given(at, meaning)))
        self._reader.read(path, module)
        exports = _exports_among(module.declared.values())
        in_main = self._declarations if name else module.declared
        unroller = self._declare(module.declarations(in_main, exports, self._shared))
        return self._export(list(map(module.export_name, exports)), unroller)

    def _declare(self, declarations: Sequence[syntax.Declaration]) -> Unroller:
        for each in declarations:
            if (first := self._declarations.setdefault(each.name, each)) is not each:
                raise SourceError(each.at, f"`{each.name}` is already declared at {first.at}")
        self._declarations |= {
            each.name: as_function(each, self._declarations)
            for each in declarations
            if isinstance(each, syntax.Choice)
        }
        unroller = Unroller(self._declarations)
        for each in declarations:
            if isinstance(function := self._declarations[each.name], syntax.Function):
                check_slots(function)
                check_circuits(function, unroller)
        return unroller

    def _export(self, names: list[str], unroller: Unroller) -> list[str]:
        self.exports |= {name: signature_of(self._function(name), unroller) for name in names}
        return names

    @property
    def declarations(self) -> Mapping[str, syntax.Declaration]:
        return MappingProxyType(self._declarations)

    def copy(self) -> "Program":
        """The same program, with declarations and exports of its own."""
        program = copy.copy(self)
        program._declarations, program.exports = dict(self._declarations), dict(self.exports)
        program._traces, program._offers = dict(self._traces), dict(self._offers)
        return program

    def with_export(self, function: syntax.Function) -> None:
        """Declares and exports a function that is in no file."""
        if function.name in self._declarations:
            self._traces, self._offers = {}, {}
        self._declarations[function.name] = function
        self.exports[function.name] = signature_of(function, Unroller(self._declarations))

    def export_in_secret(self, name: str) -> Signature:
        """Makes a declared function an export whose parameters and result are all secret."""
        self.exports[name] = self._with_secrecy(name, [True] * len(self.declared_signature(name).parameters))
        return self.exports[name]

    def declared_signature(self, name: str) -> Signature:
        """Of any function. What is not marked `secret` is public."""
        function = self._declarations[name]
        if not isinstance(function, syntax.Function):
            raise SourceError(function.at, f"`{name}` must be a function")
        return signature_of(function, Unroller(self._declarations))

    def _with_secrecy(self, name: str, secret: Sequence[bool]) -> Signature:
        plain = self.declared_signature(name)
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
            try:
                self._trace(name, key)
            except NeedsControl as error:
                self._traces[key] = error
        if isinstance(trace := self._traces[key], NeedsControl):
            raise trace.with_traceback(None)
        return trace

    def _trace(self, name: str, key: _Variant) -> None:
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


def _exports_among(items: Iterable[syntax.Syntax]) -> list[str]:
    return [each.name for each in items if isinstance(each, syntax.Function) and each.exported]
