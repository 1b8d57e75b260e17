"""Which names a piece of source reads, assigns and returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields

from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.syntax import Syntax

_EFFECTS = ("reveal", "require", "forget_key", "forget_message")


def children(node: Syntax) -> Iterator[Syntax]:
    def flat(thing: object) -> Iterator[Syntax]:
        if isinstance(thing, Syntax):
            yield thing
        elif isinstance(thing, tuple):
            for each in thing:
                yield from flat(each)

    if not isinstance(node, syntax.Given):
        for each in fields(node):
            yield from flat(getattr(node, each.name))


def is_same(one: object, other: object) -> bool:
    """But for their places."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, Syntax) and type(one) is type(other):
        return all(
            is_same(getattr(one, f.name), getattr(other, f.name)) for f in fields(one) if f.name != "at"
        )
    return one == other


@dataclass
class Mentions:
    """Of the names that a statement does not declare itself, in order."""

    named: dict[str, None] = field(default_factory=dict)
    assigned: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, *statements: Syntax) -> "Mentions":
        found = cls()
        found._block(statements, frozenset())
        return found

    def _block(self, block: Iterable[Syntax], own: frozenset[str]) -> None:
        for statement in block:
            self._visit(statement, own)
            if isinstance(statement, syntax.Let):
                own |= {statement.name}
            elif isinstance(statement, syntax.Unpack) and statement.declares:
                own |= set(roots(statement.targets))

    def _visit(self, node: Syntax, own: frozenset[str]) -> None:
        match node:
            case syntax.Name() if node.name not in own:
                self.named[node.name] = None
            case syntax.For():
                self._block((node.start, node.stop), own)
                self._block(node.body, own | {node.name})
            case syntax.While():
                self._block((node.condition, *node.body), own)
            case syntax.If():
                for condition, block in node.branches:
                    self._block((condition, *block), own)
                self._block(node.otherwise, own)
            case syntax.Unpack(declares=True):
                self._visit(node.value, own)
            case _:
                if isinstance(node, syntax.Assign | syntax.Unpack):
                    targets = node.targets if isinstance(node, syntax.Unpack) else (node.target,)
                    self.assigned.update((name, None) for name in roots(targets) if name not in own)
                self._block(children(node), own)


def roots(targets: Iterable[Syntax]) -> list[str]:
    found = (syntax.index_path(each)[0] for each in targets)
    return [root.name for root in found if isinstance(root, syntax.Name)]


def has_effect(expression: Syntax, declarations: Mapping[str, syntax.Declaration]) -> bool:
    """Whether its text, or that of a function that it reaches, reveals, refuses or changes the context."""
    waiting, seen = [expression], set[str]()
    while waiting:
        for call in (each for each in syntax.walk(waiting.pop()) if isinstance(each, syntax.Call)):
            if builtins.meant(call.name, declarations) in _EFFECTS:
                return True
            if isinstance(function := declarations.get(call.name), syntax.Function) and call.name not in seen:
                assigned = Mentions.of(*function.body).assigned.keys() - {p.name for p in function.parameters}
                if assigned:  # what is not its own is the context's
                    return True
                seen.add(call.name)
                waiting += function.body
    return False


def reads_in(values: Sequence[Syntax]) -> Counter[str]:
    """How often each name is read for more than its length."""
    nodes = list(syntax.walk(*values))
    reads = Counter(each.name for each in nodes if isinstance(each, syntax.Name))
    measures = (each for each in nodes if isinstance(each, syntax.Call) and each.name == "len")
    reads.subtract(roots(argument for call in measures for argument in call.arguments))
    return reads


def last_uses(values: Sequence[Syntax], targets: Sequence[Syntax] | None) -> Iterator[Syntax]:
    """The arguments that are not read again: in a `return`, or with `targets` in an assignment.

    A variable has one at most, or two parameters would be written in one place.
    """
    reads, lent = reads_in(values), set[str]()
    for call in (
        each for each in syntax.walk(*values) if isinstance(each, syntax.Call) and each.name != "len"
    ):
        for argument in call.arguments:
            names = roots([argument])
            is_only = [reads[name] for name in names] == [1]
            if targets is None:
                is_last = is_only and isinstance(argument, syntax.Name)
            else:
                is_last = (is_only or call is values[0]) and any(is_same(argument, each) for each in targets)
            if is_last and lent.isdisjoint(names):
                lent.update(names)
                yield argument
