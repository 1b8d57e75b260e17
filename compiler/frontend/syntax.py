"""The syntax tree. A type is written like an expression (`u32[4]` is an `Index`), and is kept as one.

Nothing changes a node. They are not frozen because that would double the time to make one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields

from maskc.core.support.errors import Location


@dataclass(slots=True)
class Syntax:
    at: Location


@dataclass(slots=True)
class Number(Syntax):
    value: int


@dataclass(slots=True)
class Name(Syntax):
    name: str


@dataclass(slots=True)
class Unary(Syntax):
    operator: str
    operand: Syntax


@dataclass(slots=True)
class Link(Syntax):
    operator: str
    operand: Syntax


@dataclass(slots=True)
class Chain(Syntax):
    """Operators of one precedence, applied from the left. Flat, so that a long sum is not deep."""

    first: Syntax
    links: tuple[Link, ...]


@dataclass(slots=True)
class Index(Syntax):
    """`base[start]`, or with `stop` the slice `base[start..stop]`."""

    base: Syntax
    start: Syntax
    stop: Syntax | None = None


@dataclass(slots=True)
class Call(Syntax):
    name: str
    arguments: tuple[Syntax, ...]


@dataclass(slots=True)
class ArrayLiteral(Syntax):
    elements: tuple[Syntax, ...]


@dataclass(slots=True)
class Open(Syntax):
    """The length in a type `T[]`."""


@dataclass(slots=True)
class Given(Syntax):
    """A value or a type that is known already. No source can spell it."""

    value: object


Block = tuple[Syntax, ...]


@dataclass(slots=True)
class Let(Syntax):
    name: str
    type: Syntax | None
    value: Syntax | None


@dataclass(slots=True)
class Assign(Syntax):
    target: Syntax
    value: Syntax


@dataclass(slots=True)
class Unpack(Syntax):
    """`a, b[0] = f()`, or if it `declares` its targets, `let a, b = f()`."""

    targets: tuple[Syntax, ...]
    value: Syntax
    declares: bool


@dataclass(slots=True)
class While(Syntax):
    condition: Syntax
    body: Block


@dataclass(slots=True)
class For(Syntax):
    name: str
    start: Syntax
    stop: Syntax
    body: Block


@dataclass(slots=True)
class If(Syntax):
    branches: tuple[tuple[Syntax, Block], ...]
    otherwise: Block


@dataclass(slots=True)
class Return(Syntax):
    values: tuple[Syntax, ...]


@dataclass(slots=True)
class Use(Syntax):
    path: str
    name: Name | None = None  # after `as`


@dataclass(slots=True)
class Declaration(Syntax):
    name: str


@dataclass(slots=True)
class FieldDeclaration(Declaration):
    definition: Syntax


@dataclass(slots=True)
class Const(Declaration):
    type: Syntax | None
    value: Syntax


@dataclass(slots=True)
class Slot(Syntax):
    """A parameter or a result. `secret` is None where no secrecy is stated."""

    name: str
    type: Syntax
    secret: bool | None


@dataclass(slots=True)
class ContextVariable(Declaration):
    part: str  # "key" or "message"
    slot: Slot
    context: str = ""  # its namespace, which is empty for the main file


@dataclass(slots=True)
class Function(Declaration):
    exported: bool
    parameters: tuple[Slot, ...]
    results: tuple[Slot, ...]
    body: Block
    circuits: tuple[Circuit, ...] = ()  # if it was declared as a `Choice`
    context: str = ""  # that of its module, which is the one that it can forget


@dataclass(slots=True)
class Choice(Declaration):
    """`fn name = a or b`. Once all files are read, it becomes a `Function`."""

    circuits: tuple[Name, ...]


@dataclass(slots=True)
class Circuit(Name):
    function: Function


def walk(*roots: object) -> Iterator[Syntax]:
    """Every node of some trees or tuples of them, each before those within it."""
    waiting = list(reversed(roots))
    while waiting:
        part = waiting.pop()
        if isinstance(part, tuple):
            waiting += reversed(part)
        elif isinstance(part, Syntax):
            yield part
            if not isinstance(part, Given):
                waiting += (getattr(part, field.name) for field in reversed(fields(part)))


def index_path(expression: Syntax) -> tuple[Syntax, list[Index]]:
    """`a`, and the steps `[i]` and `[j]`, of `a[i][j]`."""
    path = []
    while isinstance(expression, Index):
        path.append(expression)
        expression = expression.base
    return expression, path[::-1]


def assigned_in(block: Block) -> list[str]:
    """The names that it assigns to, whatever they stand for."""
    targets: list[Syntax] = []
    for statement in walk(block):
        if isinstance(statement, Assign):
            targets.append(statement.target)
        elif isinstance(statement, Unpack) and not statement.declares:
            targets += statement.targets
    roots = (index_path(target)[0] for target in targets)
    return list(dict.fromkeys(root.name for root in roots if isinstance(root, Name)))
