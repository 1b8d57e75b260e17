"""What a step of a control program reads and writes, and how to put one store in the place of another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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
    Operator,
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


def parts(step: Step, are_certain: bool = False) -> Iterator[Word | Operand]:
    """All its words and operands, at any depth. The certain ones are behind no `and` or `or`."""
    waiting = [*targets(step), *sources(step)]
    while waiting:
        yield (thing := waiting.pop())
        match thing:
            case Region():
                waiting += thing.start, thing.count
            case Load():
                waiting.append(thing.region)
            case Binary(operator, left, right):
                may_skip = are_certain and operator in (Operator.AND_THEN, Operator.OR_ELSE)
                waiting += [left] if may_skip else [left, right]


def rewrite(steps: Iterable[Step], change: Callable[[Any], Any]) -> None:
    """Changes each store, word and operand in them, from the inside out."""

    def changed(thing: Any) -> Any:
        if isinstance(thing, Region | Load | Count | Binary):
            return change(type(thing)(*(changed(getattr(thing, each.name)) for each in fields(thing))))
        if type(thing) is tuple:
            return tuple(map(changed, thing))
        return change(thing) if isinstance(thing, Store | Cell) else thing

    for step in within(steps):
        for each in fields(step):
            setattr(step, each.name, changed(getattr(step, each.name)))


def substitute(steps: Iterable[Step], others: Mapping[Any, Storage]) -> None:
    rewrite(steps, lambda thing: others.get(thing, thing) if isinstance(thing, Store | Cell) else thing)
