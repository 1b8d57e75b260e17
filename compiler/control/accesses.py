"""What a step of a control program reads and writes, and how to put one store in the place of another."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any

from maskc.compiler.control.words import home_of, read_by, read_to_address
from maskc.core.control import (
    Binary,
    Call,
    Cell,
    Count,
    Home,
    If,
    Load,
    Move,
    Operand,
    Region,
    Require,
    Run,
    Set,
    Step,
    Store,
    While,
    Word,
    Zero,
    within,
)

Storage = Store | Cell
CONTEXT_HOMES = (Home.KEY, Home.MESSAGE)


def targets(step: Step) -> tuple[Operand, ...]:
    """Of the step itself, without those inside it and those of a routine's context."""
    match step:
        case Set():
            return (step.region,)
        case Move():
            return (step.to,)
        case Zero():
            return (step.target,)
        case Call() | Run():
            return step.outputs
    return ()


def sources(step: Step) -> tuple[Operand | Word, ...]:
    match step:
        case Set():
            return (step.value,)
        case Move():
            return (step.source,)
        case Call():
            return step.inputs
        case Run():  # it may find its outputs filled
            return (*step.inputs, *step.outputs)
        case If() | While() | Require():
            return (step.condition,)
    return ()


def written(step: Step) -> list[Storage]:
    return [home_of(each) for each in targets(step)]


def read(step: Step) -> Iterator[Storage]:
    for each in sources(step):
        yield from read_by(each)
    for each in targets(step):
        yield from read_to_address(each)


def touched(step: Step) -> list[Storage]:
    return [*written(step), *read(step)]


def substitute(steps: Iterable[Step], others: Mapping[Any, Storage]) -> None:
    def replaced(thing: Any) -> Any:
        match thing:
            case Store() | Cell():
                return others.get(thing, thing)
            case Region() | Load() | Count() | Binary():
                return type(thing)(*(replaced(getattr(thing, each.name)) for each in fields(thing)))
            case tuple() if type(thing) is tuple:
                return tuple(map(replaced, thing))
        return thing

    for step in within(steps):
        for each in fields(step):
            setattr(step, each.name, replaced(getattr(step, each.name)))
