"""Goes through the steps of a routine: list by list, or along every path with a small state."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from maskc.core.control import Block, If, Leave, Step, While

_State = TypeVar("_State", bound=Hashable)


def lists_of(steps: list[Step]) -> Iterator[list[Step]]:
    """Each before those within it, so that it may be changed meanwhile."""
    yield steps
    for step in steps:
        for inner in inner_lists(step):
            yield from lists_of(inner)


def inner_lists(step: Step) -> list[list[Step]]:
    if isinstance(step, If):
        return [step.then, step.otherwise]
    return [step.body] if isinstance(step, While | Block) else []


def follow(
    steps: Sequence[Step], first: _State, after: Callable[[_State, Step], _State]
) -> tuple[set[_State], set[_State]]:
    """The states at their end, and those in which a block around them is left.

    `after` gets a branch or a loop for its condition, before the steps within it.
    """
    left: dict[Block, set[_State]] = {}

    def through(steps: Sequence[Step], states: set[_State]) -> set[_State]:
        for step in steps:
            states = {after(state, step) for state in states}
            match step:
                case If():
                    states = through(step.then, states) | through(step.otherwise, states)
                case While():
                    while new := {after(state, step) for state in through(step.body, states)} - states:
                        states = states | new
                    states = set() if step.condition == 1 else states
                case Block():
                    states = through(step.body, states) | left.pop(step, set())
                case Leave():
                    left.setdefault(step.block, set()).update(states)
                    states = set()
        return states

    return through(steps, {first}), set().union(*left.values())
