"""Builds one routine: its frame, its steps, and the outline that is to be its next kernel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from maskc.compiler.control import accesses, words
from maskc.compiler.control.accesses import Storage
from maskc.compiler.control.library import Library
from maskc.compiler.control.operands import (
    INT,
    Held,
    Known,
    Number,
    Operand,
    Pending,
    Variable,
    is_bit,
    is_secret,
    shape_of,
    type_held,
)
from maskc.compiler.control.outlines import Outline
from maskc.compiler.control.transfers import Transfers
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.trace import Node
from maskc.compiler.frontend.values import Element, Value, assemble, elements_of
from maskc.core.control import Forget, Home, Routine, Run, Step, reached, within
from maskc.core.support.errors import Location, SourceError

_MOST_INPUTS = 24  # of a kernel, after which the next operation begins another

Make = Callable[[list[Syntax]], Syntax]  # an expression from its operands


class Builder(Transfers):
    def __init__(self, library: Library, routine: Routine) -> None:
        super().__init__(library, routine)
        self.title = routine.name  # of the function whose statements are being staged
        self.labels: dict[Storage, str] = {}  # the variable that each was last read as
        self._outline = Outline(self.title, routine.at)

    def emit(self, step: Step) -> None:
        if not self._outline.captured.isdisjoint(accesses.written(step)):
            self.flush()
        if isinstance(step, Run | Forget):
            self.flush()
            self.library.written_at.update(dict.fromkeys(self._context_written(step), self.library.tick()))
        super().emit(step)

    def _context_written(self, step: Run | Forget) -> Iterator[Storage]:
        bodies = [each.body for each in reached(step.routine)] if isinstance(step, Run) else [[step]]
        for each in within(inner for body in bodies for inner in body):
            yield from (target for target in accesses.written(each) if target.home in accesses.CONTEXT_HOMES)
            if isinstance(each, Forget) and self.routine.context:
                yield from (
                    m for m in self.routine.context.members if Home.KEY is each.part or m.home is each.part
                )

    @contextmanager
    def into(self, steps: list[Step]) -> Iterator[None]:
        self.flush()
        with super().into(steps):
            yield
            self.flush()

    # The outline

    def is_open(self, operand: Operand) -> bool:
        return isinstance(operand, Pending) and operand.outline is self._outline

    @property
    def has_open_outline(self) -> bool:
        return not self._outline.is_empty

    def flush(self) -> None:
        """Calls the outline here, and begins the next."""
        outline = self._outline
        if outline.is_empty and not outline.inputs:
            return
        self._outline = Outline(self.title, outline.at)
        self.library.outlines.append(outline)
        self.emit(outline.check)
        self.emit(outline.call)
        for variable, pending in outline.deferred.items():
            assert variable.home
            self.write(variable.home, self.settled(pending), variable.at)
            variable.operand = variable.home

    def defer(self, variable: Variable, value: Pending) -> None:
        """The value goes to the variable's home once the outline is called."""
        assert variable.home
        self._outline.deferred[variable], variable.operand = value, value
        self.library.written_at[words.home_of(variable.home.place)] = self.library.tick()

    def cancel(self, variable: Variable) -> None:
        self._outline.deferred.pop(variable, None)

    def settled(self, operand: Operand) -> Known | Number | Held:
        return self._output(operand, is_secret(operand)) if isinstance(operand, Pending) else operand

    def _output(self, pending: Pending, secret: bool) -> Held:
        if self.is_open(pending):
            self.flush()
        outline = pending.outline
        assert isinstance(outline, Outline)
        if (pending, secret) not in outline.outputs:
            held = self.new(type_held(pending), secret, "value")
            outline.outputs[pending, secret] = replace(held, is_bit=is_bit(pending))
        return outline.outputs[pending, secret]

    def unmasked(self, operand: Operand, at: Location) -> Known | Number | Held:
        # A kernel that has been called may lie before the condition under which this is revealed.
        if isinstance(operand, Pending) and self.is_open(operand):
            return self._output(operand, secret=False)
        operand = self.settled(operand)
        return self.recombined(operand, at) if isinstance(operand, Held) and operand.is_secret else operand

    def settled_as(self, operands: Sequence[Operand], secrecy: Sequence[bool]) -> list[Operand]:
        """The open outline gives those that it computes with that secrecy, all in one call."""
        inside = [self.is_open(each) for each in operands]
        return [
            self._output(each, secret) if is_inside and isinstance(each, Pending) else each
            for each, secret, is_inside in zip(operands, secrecy, inside, strict=True)
        ]

    def symbolic(self, operand: Operand, at: Location) -> Value:
        """Its value on unknown inputs."""
        if isinstance(operand, Known) or (isinstance(operand, Pending) and self.is_open(operand)):
            return operand.value
        if isinstance(operand, Held) and operand.is_sequence:
            raise SourceError(
                at, "this needs a fixed length; take a slice such as `a[i..i + 16]`, or one element at a time"
            )
        type, secret = type_held(operand), is_secret(operand)
        scalar = shape_of(type).scalar
        nodes: list[Element] = [Node(scalar, secret, scalar.mask, at=at) for _ in range(type.count)]
        value = assemble(replace(type, scalar=scalar), nodes)
        if type.scalar is None:
            loose = syntax.Call(at, "%loose", (syntax.Given(at, value),))
            (value,) = self.library.evaluator.values(loose)
        return value

    def lifted(self, operands: Sequence[Operand], at: Location) -> list[Known | Pending]:
        """As the open outline knows them."""
        if len(self._outline.inputs) > _MOST_INPUTS:
            self.flush()
        ready = [each if self._is_inside(each) else self._as_input(each, at) for each in operands]
        if self._outline.is_empty:
            self._outline.title, self._outline.at = self.title, at
        return [self._taken(each, at) for each in ready]

    def _is_inside(self, operand: Operand) -> bool:
        return isinstance(operand, Known) or self.is_open(operand)

    def _as_input(self, operand: Operand, at: Location) -> Known | Held:
        operand = self.settled(operand)
        if not type_held(operand).count:  # no kernel takes an empty array
            self.check(operand)
            return Known(self.symbolic(operand, at))
        if isinstance(operand, Held) and operand.is_secret:
            return self.as_sharing(operand, at)
        if type_held(operand) == INT:
            self.require_natural(self.number(operand, at))
        return self.as_plain(operand, at)

    def _taken(self, operand: Operand, at: Location) -> Known | Pending:
        if isinstance(operand, Known | Pending):
            return operand
        assert isinstance(operand, Held)
        label = self.labels.get(words.home_of(operand.place), "value")
        return self._outline.take(operand, self.symbolic(operand, at), label)

    def foresee(self, make: Make, operands: Sequence[Operand], at: Location) -> list[Value]:
        """The values of an expression on unknown inputs. A call may have any number."""
        expression = make([syntax.Given(at, self.symbolic(each, at)) for each in operands])

        return list(self.library.evaluator.values(expression))

    def compute(
        self, make: Make, operands: Sequence[Operand], at: Location, values: list[Value] | None = None
    ) -> list[Operand]:
        """Adds an expression to the outline, unless it is known. `values` are what `foresee` gave."""
        values = self.foresee(make, operands, at) if values is None else values

        def statements(inside: list[Syntax], names: list[str]) -> list[Syntax]:
            if len(names) == 1:
                return [syntax.Let(at, names[0], None, make(inside))]
            return [syntax.Unpack(at, tuple(syntax.Name(at, each) for each in names), make(inside), True)]

        return self.outlined(statements, operands, values, at)

    def outlined(
        self,
        statements: Callable[[list[Syntax], list[str]], list[Syntax]],
        operands: Sequence[Operand],
        values: Sequence[Value],
        at: Location,
    ) -> list[Operand]:
        """`statements` get the operands, and declare the given names for the values."""
        if all(map(is_known, values)):
            for each in operands:  # an index out of range is an error even where its element does not matter
                self.check(each)
            return [Known(value) for value in values]
        inside = self.lifted(operands, at)
        results = [self._outline.new(value) for value in values]
        spelled: list[Syntax] = [
            syntax.Given(at, each.value) if isinstance(each, Known) else syntax.Name(at, each.name)
            for each in inside
        ]
        taken = [each for each in inside if isinstance(each, Pending)]
        self._outline.add(statements(spelled, [each.name for each in results]), results, taken)
        return [Known(each.value) if is_known(each.value) else each for each in results]

    def compute_alone(
        self, title: str, make: Make, operands: Sequence[Operand], values: list[Value], at: Location
    ) -> list[Operand]:
        """As a kernel of its own, which other calls of the function may then share."""
        operands = [self.settled(each) for each in operands]
        waiting, self._outline = self._outline, Outline(title, at)
        outer, self.title = self.title, title
        results = self.compute(make, operands, at, values)
        self.flush()
        self.title, self._outline = outer, waiting
        # All of them, so that calls which use different results still have one kernel.
        return [self.settled(each) for each in results]


def is_known(value: Value) -> bool:
    return not any(isinstance(each, Node) and each.constant is None for each in elements_of(value))
