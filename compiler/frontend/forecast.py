"""A lower bound on the steps that code takes, read off its text.

With it, nested loops or calls that are sure to pass the limit are refused before they run. It counts
nothing that might be skipped, so it refuses no program that would have fitted.
"""

from collections.abc import Mapping

from maskc.compiler.frontend import budget, syntax
from maskc.compiler.frontend.syntax import Block, Syntax

SHORT_CIRCUITS = ("and", "or", "==", "!=", "<", "<=", ">", ">=")


class Forecast:
    """`depth` is how much deeper a method may look; what lies further counts as nothing."""

    def __init__(self, declarations: Mapping[str, syntax.Declaration]) -> None:
        self._declarations = declarations
        self._blocks: dict[int, tuple[int, bool]] = {}  # by identity: hashing a tree would walk it

    def block(self, block: Block, depth: int) -> tuple[int, bool]:
        """The steps, and whether the block may return."""
        if depth <= 0:
            return 0, True
        if id(block) not in self._blocks:
            self._blocks[id(block)] = 0, True  # for a function that calls itself
            total, returns = 0, False
            for statement in block:
                steps, returns = self._statement(statement, depth - 1)
                total += 1 + steps
                if returns:
                    break
            self._blocks[id(block)] = total, returns
        return self._blocks[id(block)]

    def loop(self, body: Block, turns: int, depth: int) -> int:
        steps, returns = self.block(body, depth)
        return (min(turns, 1) if returns else turns) * (budget.TURN + steps)

    def _statement(self, statement: Syntax, depth: int) -> tuple[int, bool]:
        match statement:
            case syntax.For(_, _, start, stop, body):
                turns = 0
                if isinstance(start, syntax.Number) and isinstance(stop, syntax.Number):
                    turns = max(0, stop.value - start.value)
                return self.loop(body, turns, depth), self.block(body, depth)[1]
            case syntax.If(_, branches, otherwise):
                choices = [self.block(block, depth) for _, block in branches]
                choices.append(self.block(otherwise, depth))
                return min(steps for steps, _ in choices), any(returns for _, returns in choices)
            case syntax.Let(value=Syntax() as value) | syntax.Assign(value=value):
                return self._expression(value, depth), False
            case syntax.Unpack(value=value) | (syntax.Call() as value):
                return self._expression(value, depth), False
            case syntax.While(_, _, body):
                return 0, self.block(body, depth)[1]
            case syntax.Return(_, values):
                return sum(self._expression(value, depth) for value in values), True
        return 0, False

    def _expression(self, expression: Syntax, depth: int) -> int:
        if depth <= 0:
            return 0
        steps = 1
        operands: tuple[Syntax, ...] = ()
        match expression:
            case syntax.Chain(_, first, links) if links[0].operator not in SHORT_CIRCUITS:
                operands = (first, *(link.operand for link in links))
            case syntax.Unary(_, _, operand):
                operands = (operand,)
            case syntax.ArrayLiteral(_, elements):
                operands = elements
            case syntax.Call(_, name, arguments) if name != "cast":
                operands = arguments
                if isinstance(function := self._declarations.get(name), syntax.Function):
                    steps += budget.CALL + self.block(function.body, depth - 1)[0]
        for operand in operands:
            steps += self._expression(operand, depth - 1)
        return steps
