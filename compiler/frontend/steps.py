"""A rolled-up trace: operations, loops and calls, just as the circuit dialect will have them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from maskc.compiler.frontend.trace import KeptBody, Node
from maskc.core.support.errors import Location


@dataclass(eq=False)
class Carry:
    argument: Node
    initial: Node
    next: Node
    result: Node | None = None  # the trace's node for the value after the last turn


@dataclass(eq=False)
class Loop:
    """The body may also use any value from before the loop."""

    at: Location
    trips: int
    body: list[Step]
    carries: list[Carry]
    streams: dict[Node, tuple[Node, ...]]  # an argument of the body, and its value in each turn
    collected: list[tuple[Node, tuple[Node | None, ...]]]  # a value of the body, and its node in each turn
    invariants: dict[Node, Node] = field(default_factory=dict)  # the body's names for values from before


@dataclass(eq=False)
class CallStep:
    name: str
    at: Location
    body: list[Step]
    results: list[Node]


@dataclass(eq=False)
class RoutineCall:
    routine: KeptBody
    at: Location | None
    arguments: tuple[Node, ...]
    results: dict[int, Node]  # those that are needed, by position


Step = Node | Loop | CallStep | RoutineCall


def arguments_of(loop: Loop) -> list[Node]:
    return [*(carry.argument for carry in loop.carries), *loop.streams]


def yielded_by(loop: Loop) -> list[Node]:
    return [*(carry.next for carry in loop.carries), *(value for value, _ in loop.collected)]


def results_of(loop: Loop) -> list[Node | None]:
    return [
        *(carry.result for carry in loop.carries),
        *(n for _, nodes in loop.collected for n in nodes),
    ]


def walk(steps: list[Step]) -> Iterator[Node | Loop | RoutineCall]:
    for step in steps:
        if not isinstance(step, CallStep):
            yield step
        if isinstance(step, CallStep | Loop):
            yield from walk(step.body)


def free_values_of(steps: list[Step]) -> list[Node]:
    used: list[Node] = []
    made: set[Node | None] = set()
    for step in walk(steps):
        if isinstance(step, Node):
            used += step.operands
            made.add(step)
        elif isinstance(step, RoutineCall):
            used += step.arguments
            made.update(step.results.values())
        else:
            used += [carry.initial for carry in step.carries]
            used += step.invariants.values()
            used += [node for turn in zip(*step.streams.values(), strict=True) for node in turn]
            made.update(arguments_of(step), step.invariants, results_of(step))
    return [node for node in dict.fromkeys(used) if node not in made and node.constant is None]
