"""Gathers fixed code on secrets, and makes an inner export of it.

Each operation is a statement `let %7 = %5 ^ %6`. When the outline is closed it becomes a call, whose results
are those of its values that something else goes on to need.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from itertools import islice
from typing import NamedTuple

from maskc.compiler.control import words
from maskc.compiler.control.accesses import Storage
from maskc.compiler.control.operands import Held, Pending, Variable, is_secret, shape_of
from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.program import Program
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import Type, Value
from maskc.core.control import Call, Operator, Region, Require, Status
from maskc.core.support.errors import Location, SourceError


class _Line(NamedTuple):
    statements: tuple[Syntax, ...]
    gives: frozenset[str]
    takes: frozenset[str]


class _Input(NamedTuple):
    pending: Pending
    held: Held
    label: str


@dataclass(eq=False)
class Outline:
    title: str  # of the function that it is, or is part of
    at: Location
    inputs: dict[Hashable, _Input] = field(default_factory=dict)
    captured: set[Storage] = field(default_factory=set)  # must not change until it is closed
    outputs: dict[tuple[Pending, bool], Held] = field(default_factory=dict)  # each secret or not
    deferred: dict[Variable, Pending] = field(default_factory=dict)  # to go to their homes then
    call: Call = field(default_factory=lambda: Call("", (), ()))
    check: Require = field(default_factory=lambda: Require(1, Status.RANGE))  # of the inputs that it drops
    _lines: list[_Line] = field(default_factory=list)
    _names: int = 0

    @property
    def is_empty(self) -> bool:
        return not self._lines

    def new(self, value: Value) -> Pending:
        self._names += 1
        return Pending(value, f"%{self._names}", self)

    def take(self, held: Held, value: Value, label: str) -> Pending:
        """A place is one parameter however often it is read, so no kernel takes a sharing twice."""
        if held.place not in self.inputs:
            self.inputs[held.place] = _Input(self.new(value), held, label)
            self.captured.update(words.read_by(held.place))
        first = self.inputs[held.place]
        if first.held.type == held.type:
            return first.pending
        other, at = self.new(value), self.at
        plain: Syntax = syntax.Name(at, first.pending.name)
        if first.held.type.scalar is None:
            plain = syntax.Call(at, "u32", (plain,))
        cast = syntax.Call(at, "cast", (plain, _type(held.type, at)))
        self.add([syntax.Let(at, other.name, None, _loosened(cast, held.type))], [other], [first.pending])
        return other

    def add(self, statements: Sequence[Syntax], gives: Sequence[Pending], takes: Sequence[Pending]) -> None:
        names = (frozenset(each.name for each in side) for side in (gives, takes))
        self._lines.append(_Line(tuple(statements), *names))

    def as_function(self, taken: set[str]) -> tuple[syntax.Function, list[Held]]:
        """With only what its outputs need, and the inputs that it then has. Its name is left empty."""
        at, needed, body = self.at, {pending.name for pending, _ in self.outputs}, list[Syntax]()
        for line in reversed(self._lines):
            if needed & line.gives:
                body[:0], needed = line.statements, needed | line.takes
        inputs = [each for each in self.inputs.values() if each.pending.name in needed]
        names = list(_free_names([each.label for each in inputs], taken))
        parameters, opening = [], list[Syntax]()
        for (pending, held, _), name in zip(inputs, names, strict=True):
            parameters.append(syntax.Slot(at, name, _type(held.type, at), held.is_secret))
            opening.append(syntax.Let(at, pending.name, None, _loosened(syntax.Name(at, name), held.type)))
        labels = [f"result{n}" for n in range(len(self.outputs))] if len(self.outputs) != 1 else ["result"]
        results, values = [], list[Syntax]()
        for ((pending, secret), held), name in zip(
            self.outputs.items(), _free_names(labels, set(names)), strict=True
        ):
            results.append(syntax.Slot(at, name, _type(held.type, at), secret))
            value = syntax.Name(at, pending.name)
            values.append(value if held.type.scalar else syntax.Call(at, "u32", (value,)))
        block = (*opening, *body, syntax.Return(at, tuple(values)))
        return syntax.Function(at, "", True, tuple(parameters), tuple(results), block), [
            i.held for i in inputs
        ]


def _type(type: Type, at: Location) -> Syntax:
    return syntax.Given(at, Type(shape_of(type).scalar, type.dimensions))


def _loosened(expression: Syntax, type: Type) -> Syntax:
    return expression if type.scalar else syntax.Call(expression.at, "%loose", (expression,))


def _free_names(labels: Sequence[str], taken: set[str]) -> Iterator[str]:
    used: set[str] = set()
    for label in labels:
        name, number = label, 1
        while name in taken or name in used:
            name, number = f"{label}_{number + 1}", number + 1
        used.add(name)
        yield name


class Kernels:
    """Adds the inner exports to a program. Outlines that compute the same become one."""

    def __init__(self, program: Program) -> None:
        self._taken = {*program.declarations, *builtins.TYPES, *builtins.ARITIES, *builtins.ERRORS}
        self._known: dict[Hashable, str] = {}
        self.functions: dict[str, syntax.Function] = {}
        self._never_secret: dict[str, set[int]] = {}  # of each, the public results that no source unmasks

    def fill(self, outline: Outline) -> None:
        """Completes its call."""
        function, inputs = outline.as_function(self._taken)
        for _, held, _ in outline.inputs.values():
            if held not in inputs and isinstance(held.place, Region) and words.can_fail(held.place):
                outline.check.condition = words.binary(
                    Operator.AND_THEN, outline.check.condition, words.is_in_range(held.place)
                )
        if not outline.outputs:
            return
        count = len(function.parameters)  # and so many statements only name them
        numbers = {
            each.name: n for n, each in enumerate(function.body[:count]) if isinstance(each, syntax.Let)
        }
        types = [(held.type, held.is_secret) for held in (*inputs, *outline.outputs.values())]
        key = count, fingerprint((types, function.body[count:]), numbers)
        if key not in self._known:
            stem = outline.title.replace(".", "_")
            count = sum(name.rpartition("_")[0] == stem for name in self.functions)
            while (name := f"{stem}_{count + 1}") in self._taken or name in self.functions:
                count += 1
            function.name = self._known[key] = name
            self.functions[name] = function
        if any(held.is_secret for held in inputs):
            plain = (
                n
                for n, (pending, secret) in enumerate(outline.outputs)
                if not secret and not is_secret(pending)
            )
            self._never_secret.setdefault(self._known[key], set()).update(plain)
        outline.call.at = outline.at
        outline.call.kernel = self._known[key]
        outline.call.inputs = tuple(held.place for held in inputs)
        outline.call.outputs = tuple(held.place for held in outline.outputs.values())

    def check(self, program: Program, name: str) -> None:
        """A kernel unmasks whatever it gives as public, so it must agree with staging on what needs that."""
        if positions := self._never_secret.get(name):
            outputs = iter(program.trace(name).outputs)
            for position, result in enumerate(program.signature(name).results):
                nodes = list(islice(outputs, result.shape.count))
                if position in positions and any(node.secret for node in nodes):
                    raise SourceError(
                        self.functions[name].at,
                        "a value here seemed public, but its kernel would have to unmask it; keep public "
                        "values out of secret arrays, or `reveal` it",
                    )


def fingerprint(thing: object, numbers: dict[str, int]) -> Hashable:
    """Equal for code that differs only in its places and in the numbers of its values."""
    if isinstance(thing, str):
        is_own = thing[:1] == "%" and thing[1:].isdigit()
        return numbers.setdefault(thing, len(numbers)) if is_own else thing
    if isinstance(thing, Node):
        return thing.type, thing.constant
    if isinstance(thing, tuple | list):
        return tuple(fingerprint(each, numbers) for each in thing)
    if is_dataclass(thing):
        parts = (getattr(thing, each.name) for each in fields(thing) if each.name != "at")
        return type(thing).__name__, *(fingerprint(each, numbers) for each in parts)
    return type(thing).__name__, repr(thing)
