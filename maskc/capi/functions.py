"""The C functions that wrap one kernel each, their arguments, and the types of shares."""

import itertools
from dataclasses import dataclass

from maskc.core.interface import Buffer, Direction, Kernel, Purpose, Shape

# The most stack that GCC gives each C function around a kernel, at any optimisation level.
_FRAME, _FRAME_PER_ARGUMENT = 32, 16
GUARD_STACK = 64  # what keeps interrupts out, and lets them in around `fill`

CONTEXT_FORMAT = 1  # the version of a context's layout: this number, the build's tag, the kernels' words
_CONTEXT_HEADER_BYTES = 8


def frame_bytes(arguments: int) -> int:
    return _FRAME + _FRAME_PER_ARGUMENT * arguments


def figure_macros(name: str, figures: dict[str, int]) -> dict[str, int]:
    return {f"{name.upper()}_{figure}": value for figure, value in figures.items()}


@dataclass(frozen=True)
class CArgument:
    name: str
    buffer: Buffer
    alias: str = ""  # for shares: `{alias}_t` is their type, and in an export `{alias}_share` makes them
    type: "CSharedType | None" = None

    is_sequence = False  # then `buffer` is one element
    is_number = False  # passed by value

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
    def description(self) -> str:
        return f"{'secret' if self.type else 'public'} {self.buffer.shape}"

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
    """The wrapper of one kernel. Its results come first.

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
    def outputs(self) -> list[CArgument]:
        """What an error zeroes. A refresh has none: its argument is the caller's key."""
        return [each for each in self.arguments if each.buffer.direction is Direction.OUT]

    @property
    def results(self) -> list[CArgument]:
        return [each for each in self.outputs if not isinstance(each, Context)]

    @property
    def inputs(self) -> list[CArgument]:
        return [each for each in self.arguments[len(self.outputs) :] if not isinstance(each, Context)]

    @property
    def disjoint_pairs(self) -> list[tuple[CArgument, CArgument]]:
        """All but those with a plain input: one sharing passed twice would not be two independent ones."""
        pairs = itertools.combinations(self.arguments, 2)
        return [(a, b) for a, b in pairs if a.buffer.shares or b.buffer.shares or b in self.outputs]

    @property
    def plain_results(self) -> list[CArgument]:
        return [each for each in self.results if not each.type]

    @property
    def plain_inputs(self) -> list[CArgument]:
        """Those that a plain result may overlap."""
        return [each for each in self.inputs if not each.type] if self.plain_results else []

    @property
    def largest_draw(self) -> int:
        return self.kernel.largest_draw

    @property
    def stack_bytes(self) -> int:
        if self.phases:
            return max(phase.stack_bytes for phase in self.phases)
        arguments = len(self.arguments) + 1
        if self.kernel.nonzero_words:  # the array of sources
            arguments += 1 + len(self.kernel.nonzero_words)
        wrapper = frame_bytes(arguments)
        if self.plain_inputs:  # a call in place goes through two more functions, and keeps its results aside
            wrapper = 3 * wrapper + sum(-(-each.size // 8) * 8 for each in self.plain_results)
        return self.kernel.stack_bytes + GUARD_STACK + wrapper

    @property
    def macros(self) -> dict[str, int]:
        figures = {"RANDOM_WORDS": self.kernel.random_words, "LARGEST_DRAW": self.largest_draw}
        if self.kernel.nonzero_words:
            figures["MOST_RANDOM_WORDS"] = self.kernel.most_random_words
        if self.stack_is_known:
            figures["STACK_BYTES"] = self.stack_bytes
        else:
            figures["SCRATCH_BYTES"] = self.kernel.stack_bytes
        return figure_macros(self.name, figures)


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
