"""Finds the sizes that an export refuses in its opening: the steps before it loops, calls a kernel, or writes
outside its frame.

A call with a bad pointer cannot run, yet its outputs are zeroed. That must not go by a size such as a
tag's of 1,000 bytes, which the export would have refused. So the wrapper asks this first.
"""

from collections.abc import Mapping
from typing import NamedTuple

from maskc.compiler.control.words import add, binary, negation, truth
from maskc.core.control import (
    Binary,
    Block,
    Count,
    Home,
    If,
    Leave,
    Load,
    Move,
    Operator,
    Region,
    Require,
    Routine,
    Run,
    Set,
    Status,
    Step,
    Store,
    Word,
    Zero,
)

_MOST_BRANCHES = 64  # each doubles what follows it
_MOST_NODES = 64  # of a variable's value, which may double with each step
_WORD_SIZES = (1, 2, 4)

_Bindings = Mapping[Store, Region | Word]  # what a routine's parameters and results are in the export
_Frame = Mapping[Region, Word]  # the variables whose values are known


class _Rest(NamedTuple):
    """What is left to do."""

    steps: list[Step]
    at: int
    bindings: _Bindings
    outer: "_Rest | None"
    block: Block | None = None


class _Unknown(Exception):
    """The value does not follow from the arguments and the context as simply as that."""


def refusal(routine: Routine) -> Word:
    """1 if the opening fails with LENGTH. It reads only the routine's parameters and context."""
    return _Opening().follow(_Rest(routine.body, 0, {}, None), {})


class _Opening:
    def __init__(self) -> None:
        self._branches = 0

    def follow(self, rest: _Rest | None, frame: _Frame) -> Word:
        try:
            return self._follow(rest, frame)
        except _Unknown:
            return 0

    def _follow(self, rest: _Rest | None, frame: _Frame) -> Word:
        while rest:
            if rest.at == len(rest.steps):
                rest = rest.outer
                continue
            step, rest = rest.steps[rest.at], rest._replace(at=rest.at + 1)
            view = _View(rest.bindings, frame)
            match step:
                case If():
                    then, otherwise = (_Rest(s, 0, rest.bindings, rest) for s in (step.then, step.otherwise))
                    return self._branch(view.word(step.condition), then, otherwise, frame)
                case Require():
                    return self._branch(view.word(step.condition), rest, step.status is Status.LENGTH, frame)
                case Block():
                    rest = _Rest(step.body, 0, rest.bindings, rest, step)
                case Leave():
                    while rest.block is not step.block:
                        assert rest.outer
                        rest = rest.outer
                    rest = rest.outer
                case Run():
                    rest = _Rest(step.routine.body, 0, view.bound_by(step), rest)
                case Set():
                    frame = view.after_writing(step.region, step.value)
                case Move():
                    frame = view.after_writing(step.to, Load(step.source))
                case Zero(target=Region() as region):
                    frame = view.after_writing(region, 0)
                case Zero(target=cell) if not isinstance(cell, Region) and cell.home is Home.FRAME:
                    pass
                case _:
                    break
        return 0

    def _branch(self, condition: Word, then: _Rest, otherwise: _Rest | bool, frame: _Frame) -> Word:
        def outcome(way: _Rest | bool) -> Word:
            return int(way) if isinstance(way, bool) else self.follow(way, frame)

        self._branches += 1
        if self._branches > _MOST_BRANCHES:
            raise _Unknown
        if isinstance(condition, int):
            return outcome(then if condition else otherwise)
        return _either(truth(condition), outcome(then), outcome(otherwise))


def _either(condition: Word, then: Word, otherwise: Word) -> Word:
    """All three are 0 or 1."""
    if then == otherwise:
        return then
    if isinstance(then, int):
        if isinstance(otherwise, int):
            return condition if then else negation(condition)
        condition, then, otherwise = negation(condition), otherwise, then
    if otherwise == 1:
        return Binary(Operator.OR_ELSE, negation(condition), then)
    first = Binary(Operator.AND_THEN, condition, then)
    if otherwise == 0:
        return first
    return Binary(Operator.OR_ELSE, first, Binary(Operator.AND_THEN, negation(condition), otherwise))


class _View(NamedTuple):
    """Puts what one routine says in the export's terms."""

    bindings: _Bindings
    frame: _Frame

    def word(self, word: Word) -> Word:
        match word:
            case Binary():
                return binary(word.operator, self.word(word.left), self.word(word.right))
            case Count() if isinstance(bound := self.bindings.get(word.store), Region):
                return bound.count
            case Load():
                return self._load(word.region)
        return word

    def _load(self, region: Region) -> Word:
        if not isinstance(bound := self.bindings.get(region.store, region), Region):
            if (region.start, region.count) != (0, 4):
                raise _Unknown
            return bound
        region = self._region(region)
        if region in self.frame:
            return self.frame[region]
        if region.store.home in (Home.FRAME, Home.OUTPUT, Home.CONSTANT) or region.count not in _WORD_SIZES:
            raise _Unknown
        return Load(region)

    def _region(self, region: Region) -> Region:
        outer = self.bindings.get(region.store, Region(region.store, 0, 0))
        if not isinstance(outer, Region):
            raise _Unknown
        return Region(outer.store, add(outer.start, self.word(region.start)), self.word(region.count))

    def bound_by(self, run: Run) -> _Bindings:
        pairs = zip((*run.routine.outputs, *run.routine.inputs), (*run.outputs, *run.inputs), strict=True)
        return {
            store: self._region(each) if isinstance(each, Region) else self.word(each)
            for store, each in pairs
        }

    def after_writing(self, region: Region, value: Word) -> _Frame:
        region = self._region(region)
        if region.store.home is not Home.FRAME:
            raise _Unknown
        kept = {place: word for place, word in self.frame.items() if not _may_meet(place, region)}
        try:
            value = self.word(value)
        except _Unknown:
            return kept
        size = region.count
        if not (isinstance(region.start, int) and isinstance(size, int) and size in _WORD_SIZES):
            return kept
        value = binary(Operator.AND, value, (1 << 8 * size) - 1)
        return kept | {region: value} if _nodes(value) <= _MOST_NODES else kept


def _may_meet(a: Region, b: Region) -> bool:
    match a, b:
        case Region(start=int(start), count=int(count)), Region(start=int(other), count=int(more)):
            return a.store is b.store and start < other + more and other < start + count
    return a.store is b.store


def _nodes(word: Word) -> int:
    match word:
        case Binary():
            return 1 + _nodes(word.left) + _nodes(word.right)
        case Load():
            return 1 + _nodes(word.region.start)
    return 1
