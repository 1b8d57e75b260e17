"""Tells whether a loop is uniform: every turn runs the same code on the same shapes.

If so, one turn shows what the others will cost, and a loop that is too long is refused without running them.
Names are followed with no regard to order or scope, which can only make a uniform loop seem not to be.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.forecast import SHORT_CIRCUITS
from maskc.compiler.frontend.syntax import Syntax


class _TooDeep(Exception):
    pass


class Uniformity:
    """`depth` is how much deeper a method may look."""

    def __init__(self, declarations: Mapping[str, syntax.Declaration]) -> None:
        self._declarations = declarations
        self._loops: dict[int, bool] = {}  # by identity
        self._functions: dict[str, list[bool]] = {}

    def is_uniform(self, loop: syntax.For, depth: int) -> bool:
        if id(loop) not in self._loops:
            self._loops[id(loop)] = False
            with suppress(_TooDeep):
                flow = _Flow(self)
                flow.read(loop.body, depth)
                self._loops[id(loop)] = flow.deciding().isdisjoint({loop.name, *flow.assigned})
        return self._loops[id(loop)]

    def deciding_parameters(self, name: str, depth: int) -> list[bool]:
        """For each parameter, whether its value may decide what runs. Empty for what is built in."""
        function = self._declarations.get(name)
        if not isinstance(function, syntax.Function):
            return []
        if name not in self._functions:
            self._functions[name] = [True] * len(function.parameters)  # until more is known
            flow = _Flow(self)
            flow.decide([slot.type for slot in (*function.parameters, *function.results)], depth)
            flow.read(function.body, depth)
            deciding = flow.deciding()
            self._functions[name] = [slot.name in deciding for slot in function.parameters]
        return self._functions[name]


class _Flow:
    """Which names feed which in one body, and which stand in a condition, a bound or a length."""

    def __init__(self, uniformity: Uniformity) -> None:
        self.assigned: set[str] = set()
        self._uniformity = uniformity
        self._deciding: set[str] = set()
        self._sources: dict[str, set[str]] = defaultdict(set)

    def deciding(self) -> set[str]:
        waiting = list(self._deciding)
        while waiting:
            waiting += (new := self._sources[waiting.pop()] - self._deciding)
            self._deciding |= new
        return self._deciding

    def decide(self, parts: Iterable[Syntax | None], depth: int) -> set[str]:
        names = self.read(parts, depth)
        self._deciding |= names
        return names

    def read(self, parts: Iterable[Syntax | None], depth: int) -> set[str]:
        """The names that the values of `parts` depend on."""
        if depth <= 0:
            raise _TooDeep
        names: set[str] = set()
        for part in parts:
            names |= self._part(part, depth - 1)
        return names

    def _assign(self, targets: Sequence[Syntax], value: Syntax, depth: int) -> None:
        names = self.read([*targets, value], depth)
        for target in targets:
            if isinstance(root := syntax.index_path(target)[0], syntax.Name):
                self.assigned.add(root.name)
                self._sources[root.name] |= names

    def _part(self, part: Syntax | None, depth: int) -> set[str]:
        match part:
            case syntax.Name(_, name):
                return {name}
            case syntax.Chain(_, first, links):
                visit = self.decide if links[0].operator in SHORT_CIRCUITS else self.read
                return visit([first, *(link.operand for link in links)], depth)
            case syntax.Index(_, base, start, stop):
                return self.read([base], depth) | (self.decide if stop else self.read)([start, stop], depth)
            case syntax.Unary(operand=value):
                return self.read([value], depth)
            case syntax.ArrayLiteral(_, elements) | syntax.Return(_, elements):
                return self.read(elements, depth)
            case syntax.Call(_, name, arguments):
                deciding = (
                    [False, True] if name == "cast" else self._uniformity.deciding_parameters(name, depth)
                )
                names: set[str] = set()
                for place, argument in enumerate(arguments):
                    names |= (self.decide if any(deciding[place : place + 1]) else self.read)(
                        [argument], depth
                    )
                return set() if name == "len" else names
            case syntax.Let(_, name, type, initial):
                self.decide([type], depth)
                self._sources[name] |= self.read([initial], depth)
            case syntax.Assign(_, target, value):
                self._assign([target], value, depth)
            case syntax.Unpack(_, targets, value):
                self._assign(targets, value, depth)
            case syntax.While(_, condition, body):
                self.decide([condition], depth)
                self.read(body, depth)
            case syntax.For(_, _, start, stop, body):
                self.decide([start, stop], depth)
                self.read(body, depth)
            case syntax.If(_, branches, otherwise):
                self.decide([condition for condition, _ in branches], depth)
                self.read([*(statement for _, block in branches for statement in block), *otherwise], depth)
        return set()
