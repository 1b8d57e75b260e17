"""The C API of a translation, as data: its types, functions and macros, and what each is called.

The templates in runtime/templates/ only lay this out. Every global name starts with the output's name.
"""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from maskc.capi.c_names import check_identifiers, shape_tag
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
from maskc.translation import Translation

# The most stack that GCC gives each C function around a kernel, at any optimisation level.
_FRAME, _FRAME_PER_ARGUMENT = 32, 16
_GUARD = 64  # what keeps interrupts out, and lets them in around `fill`

CONTEXT_FORMAT = 1  # the version of a context's layout: this number, the build's tag, the kernels' words
_CONTEXT_HEADER_BYTES = 8


@dataclass(frozen=True)
class CArgument:
    name: str
    buffer: Buffer
    alias: str = ""  # for shares: `{alias}_t` is their type, and in an export `{alias}_share` makes them
    type: "CSharedType | None" = None

    @property
    def size(self) -> int:
        return self.buffer.size

    @property
    def _const(self) -> str:
        return "const " if self.buffer.direction is Direction.IN else ""

    @property
    def declaration(self) -> str:
        if self.type:
            return f"{self._const}{self.alias}_t *{self.name}"
        return f"{self._const}uint8_t {self.name}[{self.buffer.size}]"

    @property
    def kernel_type(self) -> str:
        return f"{self._const}{'uint32_t' if self.type else 'uint8_t'} *"

    @property
    def kernel_value(self) -> str:
        return f"({self.kernel_type}){self.name}" if self.type else self.name


@dataclass(frozen=True)
class Context(CArgument):
    """What a precomputation leaves for one online call."""

    tag: int = 0  # of the code that fills and reads it

    @property
    def size(self) -> int:
        return _CONTEXT_HEADER_BYTES + self.buffer.size

    @property
    def declaration(self) -> str:
        return f"{self.alias}_t *{self.name}"

    @property
    def kernel_type(self) -> str:
        return f"{self._const}uint32_t *"

    @property
    def kernel_value(self) -> str:
        return f"{self.name}->words"


@dataclass(frozen=True)
class CFunction:
    """The wrapper of one kernel. It writes to its first argument.

    An export with `phases` is those two functions in C. It has the name and the kernel of the online one.
    """

    name: str
    kernel: Kernel
    arguments: tuple[CArgument, ...]
    stack_is_known: bool
    phases: tuple["CFunction", ...] = ()  # the precomputation, then the online call

    @property
    def context(self) -> Context | None:
        arguments = (self.phases[0] if self.phases else self).arguments
        return next((argument for argument in arguments if isinstance(argument, Context)), None)

    @property
    def takes_rng(self) -> bool:
        return self.kernel.purpose is not Purpose.EXPORT or self.context is None

    @property
    def parameters(self) -> str:
        source = ["const maskc_rng *rng"] * self.takes_rng
        return ", ".join([*(argument.declaration for argument in self.arguments), *source])

    @property
    def output(self) -> CArgument | None:
        """What an error zeroes. A refresh has none: its argument is the caller's key."""
        first = self.arguments[0]
        return first if first.buffer.direction is Direction.OUT else None

    @property
    def disjoint_pairs(self) -> list[tuple[CArgument, CArgument]]:
        """All pairs but plain ones: one sharing passed twice would not be two independent ones."""
        pairs = itertools.combinations(self.arguments, 2)
        return [(a, b) for a, b in pairs if a.buffer.shares or b.buffer.shares]

    @property
    def plain_inputs(self) -> list[CArgument]:
        """Those that a plain result may overlap."""
        result, *inputs = self.arguments
        return [] if result.buffer.shares else [each for each in inputs if not each.buffer.shares]

    @property
    def stack_bytes(self) -> int:
        if self.phases:
            return max(phase.stack_bytes for phase in self.phases)
        arguments = len(self.arguments) + 1
        if self.kernel.nonzero_words:  # the array of sources
            arguments += 1 + len(self.kernel.nonzero_words)
        wrapper = _FRAME + _FRAME_PER_ARGUMENT * arguments
        if self.plain_inputs:  # a call in place goes through two more functions, and keeps its result aside
            wrapper = 3 * wrapper + -(-self.arguments[0].size // 8) * 8
        return self.kernel.stack_bytes + _GUARD + wrapper

    @property
    def macros(self) -> dict[str, int]:
        figures = {"RANDOM_WORDS": self.kernel.random_words, "LARGEST_DRAW": self.kernel.largest_draw}
        if self.kernel.nonzero_words:
            figures["MOST_RANDOM_WORDS"] = self.kernel.most_random_words
        if self.stack_is_known:
            figures["STACK_BYTES"] = self.stack_bytes
        else:
            figures["SCRATCH_BYTES"] = self.kernel.stack_bytes
        return {f"{self.name.upper()}_{figure}": value for figure, value in figures.items()}


@dataclass(frozen=True, eq=False)
class CSharedType:
    """The struct that holds the shares of one shape."""

    stem: str
    shape: Shape
    shares: int
    words: int  # of one share
    lanes: int
    functions: dict[str, CFunction]  # by verb: share, recombine, refresh, copy

    @property
    def name(self) -> str:
        return f"{self.stem}_t"


class Api:
    """Raises MaskcError if two of its names would be the same."""

    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        self.name = translation.name
        self.stack_is_known = translation.suffix == ".S"
        self._types: dict[Shape, CSharedType] = {}
        self.exports: dict[str, CFunction] = {}
        ahead = {k.name: k for k in translation.kernels if k.purpose is Purpose.PRECOMPUTE}
        for kernel in translation.kernels:
            if kernel.purpose is Purpose.EXPORT and kernel.name in ahead:
                self.exports[kernel.name] = self._two_phases(ahead[kernel.name], kernel)
            elif kernel.purpose is Purpose.EXPORT:
                self.exports[kernel.name] = self._export(kernel)
            elif kernel.purpose is not Purpose.PRECOMPUTE:
                self._add_to_its_type(kernel)
        check_identifiers(self._identifiers())

    @property
    def types(self) -> list[CSharedType]:
        return list(self._types.values())

    @property
    def functions(self) -> list[CFunction]:
        of_types = [function for type_ in self.types for function in type_.functions.values()]
        return [*of_types, *(each for export in self.exports.values() for each in export.phases or [export])]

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
        prefix = self.name.upper()
        macros = {f"{prefix}_SHARE_FORMAT": SHARE_FORMAT, f"{prefix}_SHARES": self.translation.shares}
        return macros | ({f"{prefix}_CONTEXT_FORMAT": CONTEXT_FORMAT} if self.has_phases else {})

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
        buffers = {buffer.name: buffer for buffer in (*ahead.buffers, *online.buffers[1:])}
        declared = [buffers[each.name] for each in self.translation.program.exports[online.name].parameters]
        whole = self._export(replace(online, buffers=(online.buffers[0], *declared)), ["result", "context"])
        result, *inputs = whole.arguments
        digest = hashlib.sha256(f"{online.symbol} {self.translation.code}".encode()).digest()
        tag = int.from_bytes(digest[:4], "little")

        def phase(suffix: str, kernel: Kernel, *outputs: CArgument) -> CFunction:
            (buffer,) = (buffer for buffer in kernel.buffers if buffer.name == CONTEXT)
            context = Context("context", buffer, f"{whole.name}_context", tag=tag)
            own = [argument for argument in inputs if argument.buffer in kernel.buffers[1:]]
            return CFunction(f"{whole.name}_{suffix}", kernel, (*outputs, context, *own), self.stack_is_known)

        phases = phase("precompute", ahead), phase("online", online, result)
        return replace(whole, name=phases[1].name, kernel=online, phases=phases)

    def _export(self, kernel: Kernel, reserved: Sequence[str] = ("result",)) -> CFunction:
        name = f"{self.name}_{kernel.name}"
        result, *inputs = kernel.buffers
        # With the prefix, no parameter is a keyword, a macro, `result` or `rng`.
        names = ["result", *(f"in_{buffer.name}" for buffer in inputs)]
        aliases = ["result", *_apart_from(reserved, [buffer.name for buffer in inputs])]
        arguments = tuple(
            CArgument(local, buffer, f"{name}_{alias}", self._type(buffer))
            if buffer.shares
            else CArgument(local, buffer)
            for local, alias, buffer in zip(names, aliases, [result, *inputs], strict=True)
        )
        return CFunction(name, kernel, arguments, self.stack_is_known)

    def _identifiers(self) -> Iterator[tuple[str, str]]:
        yield from ((macro, "a macro of the header") for macro in self.macros)
        yield from ((symbol, "a source of non-zero randoms") for symbol in self.nonzero_sources.values())
        for type_ in self.types:
            yield type_.name, f"the type of a shared {type_.shape}"
            for verb, function in type_.functions.items():
                yield from _identifiers_of(function, f"the function to {verb} a {type_.shape}")
        parameters = {}
        for export, function in self.exports.items():
            for each in function.phases or [function]:
                yield from _identifiers_of(each, f"the export '{export}'")
            if context := function.context:
                for identifier in f"{context.alias}_t", f"{context.alias.upper()}_BYTES":
                    yield identifier, f"the context of '{export}'"
            for argument in function.arguments:
                owner = f"'{argument.buffer.name}' of '{export}'"
                parameters[argument.name] = owner
                if argument.type:
                    for suffix in ("t", *argument.type.functions):
                        yield f"{argument.alias}_{suffix}", owner
        yield from parameters.items()


def _identifiers_of(function: CFunction, owner: str) -> Iterator[tuple[str, str]]:
    yield function.name, owner
    yield function.kernel.symbol, f"the kernel of {owner}"
    yield from ((macro, f"a macro of {owner}") for macro in function.macros)


def _apart_from(reserved: Sequence[str], names: Sequence[str]) -> list[str]:
    """The same names, but that a parameter called `result`, say, gives way to the result."""

    def substitute(name: str) -> str:
        while name in names:
            name = f"in_{name}"
        return name

    return [substitute(name) if name in reserved else name for name in names]
