"""A gadget that is made of smaller gadgets, as plain data.

A `Nest` passes whole sharings between its parts, and names each part once however often it uses it. So
its size is that of one layer, while the netlist that it stands for grows with the product of all layers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Builder, Value, outputs_of, replay
from maskc.core.netlist import Netlist, Wire


@dataclass(frozen=True, eq=False)
class Bundle:
    """The shares of one sharing or, with no width, one public value."""

    type: Scalar
    width: int = 0


@dataclass(frozen=True)
class NestStep:
    """One use of a part. With no part, the shares of the operands are dealt out to the results in order."""

    part: Part | None
    operands: tuple[Bundle, ...]
    results: tuple[Bundle, ...]


@dataclass(frozen=True, eq=False)
class Nest:
    name: str
    inputs: tuple[Bundle, ...]
    steps: tuple[NestStep, ...]
    outputs: tuple[Bundle, ...]

    @cached_property
    def random_count(self) -> int:
        return sum(step.part.random_count for step in self.steps if step.part)

    @cached_property
    def random_words(self) -> int:
        return sum(step.part.random_words for step in self.steps if step.part)


Part = Nest | Netlist


class NestBuilder:
    """Each call adds one step, in order."""

    def __init__(self) -> None:
        self._inputs: list[Bundle] = []
        self._steps: list[NestStep] = []

    def input(self, type: Scalar, width: int = 0) -> Bundle:
        self._inputs.append(Bundle(type, width))
        return self._inputs[-1]

    def use(self, part: Part, *operands: Bundle) -> tuple[Bundle, ...]:
        _, shapes = bundles_of(part)
        return self._add(part, operands, [Bundle(shape.type, shape.width) for shape in shapes])

    def split(self, whole: Bundle, count: int) -> tuple[Bundle, ...]:
        return self._add(None, [whole], [Bundle(whole.type, whole.width // count) for _ in range(count)])

    def join(self, pieces: Sequence[Bundle]) -> Bundle:
        return self._add(None, pieces, [Bundle(pieces[0].type, sum(piece.width for piece in pieces))])[0]

    def _add(
        self, part: Part | None, operands: Sequence[Bundle], results: Sequence[Bundle]
    ) -> tuple[Bundle, ...]:
        self._steps.append(NestStep(part, tuple(operands), tuple(results)))
        return self._steps[-1].results

    def finish(self, name: str, outputs: Sequence[Bundle]) -> Nest:
        return Nest(name, tuple(self._inputs), tuple(self._steps), tuple(outputs))


def bundles_of(part: Part) -> tuple[Sequence[Bundle], Sequence[Bundle]]:
    """What it takes and what it gives."""
    if isinstance(part, Nest):
        return part.inputs, part.outputs
    inputs, outputs = (
        [Bundle(part.wires[port.wires[0]].type, 0 if port.public else len(port.wires)) for port in ports]
        for ports in (part.inputs, part.outputs)
    )
    return inputs, outputs


def parts_of(nest: Nest) -> list[Part]:
    """Of all its layers: each once, and after its own parts."""
    found: dict[Part, None] = {}

    def visit(outer: Nest) -> None:
        for step in outer.steps:
            if step.part and step.part not in found:
                if isinstance(step.part, Nest):
                    visit(step.part)
                found[step.part] = None

    visit(nest)
    return list(found)


Spelling = Callable[[Part, Builder, Sequence[Value]], list[Value]]


def flatten(
    part: Part, builder: Builder, inputs: Sequence[Value], inner: Spelling | None = None
) -> list[Value]:
    """Adds every wire of a part to a netlist, unless `inner` adds something else for the parts of a nest.

    `inputs` and the result list the ports' wires in order.
    """
    if isinstance(part, Netlist):

        def make(position: int, wire: Wire, operands: list[Value]) -> Value:
            return builder.apply(wire.operation, *operands) if wire.operation else builder.random(wire.type)

        return outputs_of(part, replay(part, inputs, make))

    wires: dict[Bundle, list[Value]] = {}

    def deal(values: Sequence[Value], bundles: Sequence[Bundle]) -> None:
        remaining = iter(values)
        wires.update((bundle, [next(remaining) for _ in range(bundle.width or 1)]) for bundle in bundles)

    deal(inputs, part.inputs)
    for step in part.steps:
        operands = [value for bundle in step.operands for value in wires[bundle]]
        deal((inner or flatten)(step.part, builder, operands) if step.part else operands, step.results)
    return [value for bundle in part.outputs for value in wires[bundle]]
