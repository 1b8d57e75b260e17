"""The C API of a translation, as data: its types, functions and macros, and what each is called.

The templates in runtime/templates/ only lay this out. Every global name starts with the output's name.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from maskc.capi.c_names import check_identifiers, shape_tag
from maskc.capi.entries import CContext, CEntry, CNumber, CSequence
from maskc.capi.functions import CONTEXT_FORMAT, CArgument, CFunction, Context, CSharedType, figure_macros
from maskc.compiler.frontend.program import Parameter
from maskc.core.control_layout import ControlCode
from maskc.core.interface import (
    CONTEXT,
    SHARE_FORMAT,
    Buffer,
    Direction,
    Kernel,
    Purpose,
    Shape,
    nonzero_symbol,
)
from maskc.core.support.errors import SourceError
from maskc.translation import Translation

MOST_ARGUMENTS = 62  # with its context and its mark, they fill the widest mask in an entry's table

CExport = CFunction | CEntry


@dataclass(frozen=True)
class Facade:
    """Puts the exports in a header and a C file of their own, under another name than the types'."""

    name: str
    title: str = ""
    types: Mapping[str, Shape] = field(default_factory=dict)  # further aliases, after the name
    macros: Mapping[str, str] = field(default_factory=dict)  # likewise, with their text


class Api:
    """Raises MaskcError if two of its names would be the same."""

    def __init__(self, translation: Translation, facade: Facade | None = None) -> None:
        self.translation, self.facade = translation, facade
        self.name = translation.name
        self.prefix = facade.name if facade else self.name  # of the exports, and of the header to include
        self.stack_is_known = translation.suffix == ".S"
        self._types: dict[Shape, CSharedType] = {}
        self.exports: dict[str, CFunction] = {}  # the fixed ones
        self.entries: dict[str, CEntry] = {}  # those with run-time control
        self.contexts: list[CContext] = []
        control = translation.control
        kernels = [k for k in translation.kernels if not (control and k.symbol in control.inner)]
        ahead = {k.name: k for k in kernels if k.purpose is Purpose.PRECOMPUTE}
        for kernel in kernels:
            if kernel.purpose is Purpose.EXPORT and kernel.name in ahead:
                self.exports[kernel.name] = self._two_phases(ahead[kernel.name], kernel)
            elif kernel.purpose is Purpose.EXPORT:
                self.exports[kernel.name] = self._export(kernel)
            elif kernel.purpose is not Purpose.PRECOMPUTE:
                self._add_to_its_type(kernel)
        if control:
            self._add_entries(control)
        check_identifiers(self._identifiers())

    def __getitem__(self, export: str) -> CExport:
        return self.exports.get(export) or self.entries[export]

    @property
    def all_exports(self) -> dict[str, CExport]:
        """In the order of the source."""
        names = self.translation.program.exports
        return {name: self[name] for name in names if name in self.exports or name in self.entries}

    @property
    def types(self) -> list[CSharedType]:
        return list(self._types.values())

    @property
    def aliases(self) -> dict[str, CSharedType]:
        """The facade's."""
        shapes = self.facade.types if self.facade else {}
        return {f"{self.prefix}_{alias}": self._types[shape] for alias, shape in shapes.items()}

    @property
    def functions(self) -> list[CFunction]:
        """Those that wrap one kernel each."""
        of_types = [function for type_ in self.types for function in type_.functions.values()]
        return [*of_types, *(each for export in self.exports.values() for each in export.phases or [export])]

    @property
    def stack_bytes(self) -> int:
        return max(each.stack_bytes for each in self._callable)

    @property
    def largest_draw(self) -> int:
        return max(each.largest_draw for each in self._callable)

    @property
    def _callable(self) -> list[CExport]:
        return [*self.functions, *self.entries.values()]

    @property
    def nonzero_sources(self) -> dict[int, str]:
        """By the width of their randoms."""
        widths = {bits for kernel in self.translation.kernels for bits, _ in kernel.nonzero_words}
        return {bits: nonzero_symbol(self.name, bits) for bits in sorted(widths)}

    @property
    def has_phases(self) -> bool:
        return any(export.phases for export in self.exports.values())

    @property
    def macros(self) -> dict[str, int]:
        """About stored shares."""
        figures = {"SHARE_FORMAT": SHARE_FORMAT, "SHARES": self.translation.shares}
        return figure_macros(
            self.name, figures | ({"CONTEXT_FORMAT": CONTEXT_FORMAT} if self.has_phases else {})
        )

    @property
    def overall_macros(self) -> dict[str, int]:
        """The largest of all the functions' own."""
        stack = {"STACK_BYTES": self.stack_bytes} if self.stack_is_known else {}
        return figure_macros(self.prefix, {"LARGEST_DRAW": self.largest_draw} | stack)

    @property
    def further_macros(self) -> dict[str, str]:
        macros = self.facade.macros if self.facade else {}
        return {f"{self.prefix.upper()}_{macro}": text for macro, text in macros.items()}

    def c_name(self, name: str) -> str:
        return f"{self.prefix}_{name.replace('.', '_')}" if name else self.prefix

    def _type(self, buffer: Buffer) -> CSharedType:
        stem = f"{self.name}_shared_{shape_tag(buffer.shape)}"
        return self._types.setdefault(
            buffer.shape, CSharedType(stem, buffer.shape, buffer.shares, buffer.words, buffer.lanes, {})
        )

    def _add_to_its_type(self, kernel: Kernel) -> None:
        # Under a scheme with one share there is still a shared buffer: `shares` is 0 only for plain bytes.
        type_ = self._type(next(buffer for buffer in kernel.buffers if buffer.shares))
        arguments = tuple(
            CArgument(buffer.name, buffer, type_.stem, type_) if buffer.shares else CArgument("plain", buffer)
            for buffer in kernel.buffers
        )
        verb = kernel.purpose.value
        name = f"{self.name}_{verb}_{shape_tag(type_.shape)}"
        type_.functions[verb] = CFunction(name, kernel, arguments, self.stack_is_known)

    def _two_phases(self, ahead: Kernel, online: Kernel) -> CFunction:
        signature = self.translation.program.exports[online.name]
        count = len(signature.results)
        buffers = {buffer.name: buffer for buffer in (*ahead.buffers, *online.buffers[count:])}
        declared = [buffers[each.name] for each in signature.parameters]
        whole = self._export(replace(online, buffers=(*online.buffers[:count], *declared)), ["context"])
        digest = hashlib.sha256(f"{online.symbol} {self.translation.code}".encode()).digest()
        tag = int.from_bytes(digest[:4], "little")

        def phase(suffix: str, kernel: Kernel, *outputs: CArgument) -> CFunction:
            (buffer,) = (buffer for buffer in kernel.buffers if buffer.name == CONTEXT)
            context = Context("context", buffer, f"{whole.name}_context", tag=tag)
            own = [argument for argument in whole.inputs if argument.buffer in kernel.buffers]
            return CFunction(f"{whole.name}_{suffix}", kernel, (*outputs, context, *own), self.stack_is_known)

        phases = phase("precompute", ahead), phase("online", online, *whole.results)
        return replace(whole, name=phases[1].name, kernel=online, phases=phases)

    def _export(self, kernel: Kernel, reserved: Collection[str] = ()) -> CFunction:
        name = self.c_name(kernel.name)
        return CFunction(name, kernel, self._arguments(name, kernel.buffers, reserved), self.stack_is_known)

    def _arguments(
        self, function: str, buffers: Sequence[Buffer], reserved: Collection[str]
    ) -> tuple[CArgument, ...]:
        results = [buffer.name for buffer in buffers if buffer.direction is Direction.OUT]
        inputs = [buffer.name for buffer in buffers[len(results) :]]
        # With the prefix, no parameter is a keyword, a macro, `result` or `rng`.
        names = [name if name == "result" else f"out_{name}" for name in results]
        names += [f"in_{name}" for name in inputs]
        aliases = _apart_from(reserved, results, "out")
        aliases += _apart_from([*reserved, *aliases], inputs, "in")
        return tuple(
            CArgument(local, buffer, f"{function}_{alias}", self._type(buffer))
            if buffer.shares
            else CArgument(local, buffer)
            for local, alias, buffer in zip(names, aliases, buffers, strict=True)
        )

    def _add_entries(self, control: ControlCode) -> None:
        routines = [entry.routine for entry in control.program.entries.values()]
        used = dict.fromkeys(routine.context for routine in routines if routine.context)
        contexts = {each: CContext(self.c_name(each.name), control.contexts[each]) for each in used}
        self.contexts = list(contexts.values())
        most_slots = 1 + max(len(routine.outputs) + len(routine.inputs) for routine in routines)
        for export, entry in control.program.entries.items():
            routine, name = entry.routine, self.c_name(export)
            signature, stores = self.translation.program.exports[export], [*routine.outputs, *routine.inputs]
            stores = [store for store in stores if store is not entry.has_begun]
            if len(stores) > MOST_ARGUMENTS:
                raise SourceError(
                    signature.at,
                    f"an export with run-time control has at most {MOST_ARGUMENTS} parameters and results",
                )
            buffers = [self._buffer(each, Direction.OUT) for each in signature.results]
            buffers += [self._buffer(each, Direction.IN) for each in signature.parameters]
            arguments = map(
                _as_declared, self._arguments(name, buffers, ()), (*signature.results, *signature.parameters)
            )
            self.entries[export] = CEntry(
                name,
                entry,
                control.entries[export],
                contexts[routine.context] if routine.context else None,
                dict(zip(stores, arguments, strict=True)),
                self.stack_is_known,
                1 + max(map(len, control.sources)),
                most_slots,
            )

    def _buffer(self, parameter: Parameter, direction: Direction) -> Buffer:
        if not parameter.secret:
            return Buffer(parameter.name, parameter.shape, 0, direction)
        type_ = self._types[parameter.shape]
        return Buffer(parameter.name, parameter.shape, type_.shares, direction, type_.lanes)

    def _identifiers(self) -> Iterator[tuple[str, str]]:
        macros = [*self.macros, *self.overall_macros, *self.further_macros]
        yield from ((macro, "a macro of the header") for macro in macros)
        yield from ((symbol, "a source of non-zero randoms") for symbol in self.nonzero_sources.values())
        for type_ in self.types:
            yield type_.name, f"the type of a shared {type_.shape}"
            for verb, function in type_.functions.items():
                yield from _identifiers_of(function, f"the function to {verb} a {type_.shape}")
        for alias, type_ in self.aliases.items():
            yield from _aliases_of(alias, type_, f"another name for a shared {type_.shape}")
        for each in self.contexts:
            yield f"{each.alias}_t", "the type of the context"
            yield f"{each.prefix}_wipe", "the function that wipes the context"
            yield f"{each.prefix}_refresh_every", "the function that sets how often the context is refreshed"
        parameters = {}
        for name, export in self.all_exports.items():
            calls: Sequence[CExport] = export.phases or [export]
            for call in calls:
                yield from _identifiers_of(call, f"the export '{name}'")
            if isinstance(context := export.context, Context):
                for identifier in f"{context.alias}_t", f"{context.alias.upper()}_BYTES":
                    yield identifier, f"the context of '{name}'"
            for argument in export.arguments:
                owner = f"'{argument.buffer.name}' of '{name}'"
                parameters[argument.name] = owner
                if argument.type:
                    yield from _aliases_of(argument.alias, argument.type, owner)
        yield from parameters.items()


def _as_declared(argument: CArgument, parameter: Parameter) -> CArgument:
    kind = CNumber if parameter.is_integer else CSequence if parameter.is_sequence else CArgument
    return kind(argument.name, argument.buffer, argument.alias, argument.type)


def _identifiers_of(function: CExport, owner: str) -> Iterator[tuple[str, str]]:
    yield function.name, owner
    symbol = function.code.symbol if isinstance(function, CEntry) else function.kernel.symbol
    yield symbol, f"the kernel of {owner}"
    yield from ((macro, f"a macro of {owner}") for macro in function.macros)


def _aliases_of(alias: str, type_: CSharedType, owner: str) -> Iterator[tuple[str, str]]:
    return ((f"{alias}_{suffix}", owner) for suffix in ("t", *type_.functions))


def _apart_from(reserved: Collection[str], names: Sequence[str], prefix: str) -> list[str]:
    """The same names, but that a parameter called `result`, say, gives way to the result."""

    def substitute(name: str) -> str:
        while name in names or name in reserved:
            name = f"{prefix}_{name}"
        return name

    return [substitute(name) if name in reserved else name for name in names]
