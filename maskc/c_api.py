"""The C API of a translation, as data: its types, functions and macros, and what each is called.

The templates in runtime/templates/ only lay this out. Every global name starts with the output's name.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskc.c_names import check_identifiers, shape_tag
from maskc.compiler.interface import SHARE_FORMAT, Buffer, Direction, Kernel, Purpose, Shape
from maskc.pipeline import Translation

# The most stack that GCC gives a wrapper and its wipe, at any optimisation level.
WRAPPER_STACK = 32
WRAPPER_STACK_PER_ARGUMENT = 16


@dataclass(frozen=True)
class Argument:
    name: str
    buffer: Buffer
    alias: str = ""  # for shares: `{alias}_t` is their type, and in an export `{alias}_share` makes them
    type: "SharedType | None" = None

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
class Function:
    """The wrapper of one kernel. Its first argument is its output."""

    name: str
    kernel: Kernel
    arguments: tuple[Argument, ...]
    stack_is_known: bool

    @property
    def parameters(self) -> str:
        return ", ".join([*(argument.declaration for argument in self.arguments), "const maskc_rng *rng"])

    @property
    def disjoint_pairs(self) -> list[tuple[Argument, Argument]]:
        """All pairs but plain inputs: one sharing passed twice would not be two independent ones."""
        pairs = itertools.combinations(self.arguments, 2)
        return [(a, b) for a, b in pairs if a.type or b.type or a.buffer.direction is not Direction.IN]

    @property
    def stack_bytes(self) -> int:
        arguments = len(self.arguments) + 1
        return self.kernel.stack_bytes + WRAPPER_STACK + WRAPPER_STACK_PER_ARGUMENT * arguments

    @property
    def macros(self) -> dict[str, int]:
        figures = {"RANDOM_WORDS": self.kernel.random_words, "LARGEST_DRAW": self.kernel.largest_draw}
        if self.stack_is_known:
            figures["STACK_BYTES"] = self.stack_bytes
        else:
            figures["SCRATCH_BYTES"] = self.kernel.stack_bytes
        return {f"{self.name.upper()}_{figure}": value for figure, value in figures.items()}


@dataclass(frozen=True, eq=False)
class SharedType:
    """The struct that holds the shares of one shape."""

    stem: str
    shape: Shape
    shares: int
    words: int  # of one share
    lanes: int
    functions: dict[str, Function]  # by verb: share, recombine, refresh

    @property
    def name(self) -> str:
        return f"{self.stem}_t"


class Api:
    """Raises MaskcError if two of its names would be the same."""

    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        self.name = translation.name
        self.stack_is_known = translation.suffix == ".S"
        self._types: dict[Shape, SharedType] = {}
        self.exports: dict[str, Function] = {}
        for kernel in translation.kernels:
            if kernel.purpose is Purpose.EXPORT:
                self.exports[kernel.name] = self._export(kernel)
            else:
                self._add_to_its_type(kernel)
        check_identifiers(self._identifiers())

    @property
    def types(self) -> list[SharedType]:
        return list(self._types.values())

    @property
    def functions(self) -> list[Function]:
        of_types = [function for type_ in self.types for function in type_.functions.values()]
        return [*of_types, *self.exports.values()]

    @property
    def macros(self) -> dict[str, int]:
        prefix = self.name.upper()
        return {f"{prefix}_SHARE_FORMAT": SHARE_FORMAT, f"{prefix}_SHARES": self.translation.shares}

    def _type(self, buffer: Buffer) -> SharedType:
        stem = f"{self.name}_shared_{shape_tag(buffer.shape)}"
        return self._types.setdefault(
            buffer.shape, SharedType(stem, buffer.shape, buffer.shares, buffer.words, buffer.lanes, {})
        )

    def _add_to_its_type(self, kernel: Kernel) -> None:
        # Under a scheme with one share there is still a shared buffer: `shares` is 0 only for plain bytes.
        type_ = self._type(next(buffer for buffer in kernel.buffers if buffer.shares))
        arguments = tuple(
            Argument("shared", buffer, type_.stem, type_) if buffer.shares else Argument("plain", buffer)
            for buffer in kernel.buffers
        )
        verb = kernel.purpose.value
        name = f"{self.name}_{verb}_{shape_tag(type_.shape)}"
        type_.functions[verb] = Function(name, kernel, arguments, self.stack_is_known)

    def _export(self, kernel: Kernel) -> Function:
        name = f"{self.name}_{kernel.name}"
        result, *inputs = kernel.buffers
        # With the prefix, no parameter is a keyword, a macro, `result` or `rng`.
        names = ["result", *(f"in_{buffer.name}" for buffer in inputs)]
        aliases = ["result", *_apart_from_result([buffer.name for buffer in inputs])]
        arguments = tuple(
            Argument(local, buffer, f"{name}_{alias}", self._type(buffer))
            if buffer.shares
            else Argument(local, buffer)
            for local, alias, buffer in zip(names, aliases, [result, *inputs], strict=True)
        )
        return Function(name, kernel, arguments, self.stack_is_known)

    def _identifiers(self) -> Iterator[tuple[str, str]]:
        yield from ((macro, "a macro of the header") for macro in self.macros)
        for type_ in self.types:
            yield type_.name, f"the type of a shared {type_.shape}"
            for verb, function in type_.functions.items():
                yield from _identifiers_of(function, f"the function to {verb} a {type_.shape}")
        parameters = {}
        for export, function in self.exports.items():
            yield from _identifiers_of(function, f"the export '{export}'")
            for argument in function.arguments:
                owner = f"'{argument.buffer.name}' of '{export}'"
                parameters[argument.name] = owner
                if argument.type:
                    for suffix in ("t", *argument.type.functions):
                        yield f"{argument.alias}_{suffix}", owner
        yield from parameters.items()


def _identifiers_of(function: Function, owner: str) -> Iterator[tuple[str, str]]:
    yield function.name, owner
    yield function.kernel.symbol, f"the kernel of {owner}"
    yield from ((macro, f"a macro of {owner}") for macro in function.macros)


def _apart_from_result(names: Sequence[str]) -> list[str]:
    """The same names, but that a parameter called `result` gives way to the result."""
    substitute = "in_result"
    while substitute in names:
        substitute = f"in_{substitute}"
    return [substitute if name == "result" else name for name in names]
