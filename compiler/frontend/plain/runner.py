"""Runs the text of an export with control, statement by statement.

It knows nothing of secrets, and meets only the branches that it takes. Staging is what checks a program.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.comparing import COMPARISONS
from maskc.compiler.frontend.indexing import ArrayView
from maskc.compiler.frontend.plain.context import Context, forget
from maskc.compiler.frontend.plain.data import Calculator, Datum, Failed, checked
from maskc.compiler.frontend.plain.fixed_calls import FixedCalls
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.unroller import Sighting, Unroller, Watcher, check_arity
from maskc.compiler.frontend.values import (
    Digits,
    Type,
    Value,
    checked_type,
    elements_of,
    is_loose,
    known_integer,
    type_of,
)
from maskc.core.control import Status
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

_MOST_ELEMENTS = 1 << 26  # of a sequence: each takes 8 bytes or more here


@dataclass(slots=True)
class _Variable:
    datum: Datum
    assignable: bool = True
    private: bool = False  # nothing else sees this array, so an element can be set in place


@dataclass(slots=True)
class _Frame:
    function: syntax.Function
    results_vary: bool = False  # because it is decided at run time which `return` is reached


_Scope = dict[str, _Variable]
_Returned = tuple[list[Datum], Location] | None


class Runner:
    """With a `watcher` all is run by its text, so that every value is seen."""

    def __init__(
        self,
        declarations: Mapping[str, syntax.Declaration],
        fixed_calls: FixedCalls,
        context: Context,
        watcher: Watcher | None = None,
    ) -> None:
        self._declarations, self._fixed_calls, self._context, self._watcher = (
            declarations,
            fixed_calls,
            context,
            watcher,
        )
        self._globals, self._calculator = Unroller(declarations), Calculator()
        self._budget = self._calculator.budget
        self._frames: list[_Frame] = []
        self._effects: dict[int, tuple[list[str], bool]] = {}  # by statement: what it assigns; if it returns

    def call(
        self, function: syntax.Function, arguments: list[tuple[Datum, Location]], at: Location
    ) -> list[Datum]:
        if function.name in (active := [frame.function.name for frame in self._frames]):
            cycle = " -> ".join([*active[active.index(function.name) :], function.name])
            raise SourceError(at, f"recursion is not allowed: {cycle}")
        self._frames.append(frame := _Frame(function))
        scope: _Scope = {}
        for slot, (datum, place) in zip(function.parameters, arguments, strict=True):
            type, is_sequence = self._type(slot.type, scope, datum)
            self._declare(slot.name, self._calculator.coerce(datum, type, place, is_sequence), slot.at, scope)
        results = (
            None
            if self._watcher
            else self._fixed_calls.run(function, [each.datum for each in scope.values()])
        )
        if results is None:
            results = self._body(frame, scope)
        self._frames.pop()
        return results

    def _body(self, frame: _Frame, scope: _Scope) -> list[Datum]:
        function = frame.function
        try:
            types = [self._type(slot.type, scope) for slot in function.results]
        except Failed as failure:
            if self._frames[1:]:
                raise
            raise Failed(failure.location, Status.LENGTH, "a result can have no such length") from None
        returned = self._block(function.body, scope)
        if returned is None and types:
            raise SourceError(function.at, f"`{function.name}` ends without a `return`")
        data, at = returned or ([], function.at)
        if len(data) != len(types):
            raise SourceError(at, f"`{function.name}` has {len(types)} results, not {len(data)}")
        results = []
        for datum, (type, is_sequence), slot in zip(data, types, function.results, strict=True):
            results.append(result := self._calculator.coerce(datum, type, at, is_sequence))
            result.varies |= frame.results_vary
            self._show(slot.name if types[1:] else None, at, result.value)
        return results

    def _type(self, written: Syntax, scope: _Scope, argument: Datum | None = None) -> tuple[Type, bool]:
        """And whether its first length varies."""
        root, path = syntax.index_path(written)
        base, lengths = self._globals.type(root, {}), []
        for step in path:
            if not isinstance(step.start, syntax.Open):
                lengths.append(self._integer(step.start, scope))
            elif argument and not lengths:
                lengths.append(((*type_of(argument.value).dimensions, 1)[0], argument.is_sequence))
            else:
                raise SourceError(step.start.at, "only the first length of a parameter may be left open")
        for (length, varies), step in zip(lengths, path, strict=True):
            if length < 0 and varies:
                raise Failed(step.start.at, Status.RANGE, f"an array of {length} elements")
            if length < 0:
                raise SourceError(step.start.at, "an array's length must be at least 1")
        dimensions = (*(length for length, _ in lengths), *base.dimensions)
        if not lengths or not lengths[0][1]:
            return checked_type(base.scalar, dimensions, written.at), False
        if (type := Type(base.scalar, dimensions)).count > _MOST_ELEMENTS:
            raise SourceError(
                written.at, f"this is past the interpreter's limit of {_MOST_ELEMENTS:,} elements"
            )
        return type, True

    def _declare(self, name: str, datum: Datum, at: Location, scope: _Scope) -> None:
        scope[name] = _Variable(datum)
        self._show(name, at, datum.value)

    def _show(self, name: str | None, at: Location, written: Value, whole: Value | None = None) -> None:
        if self._watcher:
            self._watcher(Sighting(self._frames[-1].function.name, name, at, written, whole or written))

    # Statements

    def _block(self, block: syntax.Block, outer: _Scope) -> _Returned:
        scope = dict(outer)
        for statement in block:
            self._budget.descend(statement.at)
            returned = self._statement(statement, scope)
            self._budget.ascend()
            if returned:
                return returned
        return None

    def _statement(self, statement: Syntax, scope: _Scope) -> _Returned:
        match statement:
            case syntax.Assign(_, target, value):
                self._assign(target, self._evaluate(value, scope), value.at, scope)
            case syntax.Let(at, name):
                self._declare(name, self._initial(statement, scope), at, scope)
            case syntax.Unpack(_, targets, value, declares):
                if len(data := self._results(value, scope)) != len(targets):
                    raise SourceError(value.at, f"expected {len(targets)} values, found {len(data)}")
                for target, datum in zip(targets, data, strict=True):
                    if declares and isinstance(target, syntax.Name):
                        self._declare(target.name, datum, target.at, scope)
                    else:
                        self._assign(target, datum, value.at, scope)
            case syntax.Call(at, name):
                if self._invoke(statement, scope):
                    raise SourceError(at, f"what `{name}` gives is not used; assign it")
            case syntax.If(_, branches, otherwise):
                chosen = (block for test, block in branches if self._decides(test, statement, scope))
                return self._block(next(chosen, otherwise), scope)
            case syntax.For(body=body) | syntax.While(body=body):
                return next(
                    filter(None, (self._block(body, each) for each in self._turns(statement, scope))), None
                )
            case syntax.Return(_, (value,)):
                return self._results(value, scope), value.at
            case syntax.Return(at, values):
                return [self._evaluate(value, scope) for value in values], at
        return None

    def _initial(self, let: syntax.Let, scope: _Scope) -> Datum:
        if let.value is None:
            if let.type is None:
                raise SourceError(let.at, f"`{let.name}` needs a type or a value")
            type, is_sequence = self._type(let.type, scope)
            return Datum(self._calculator.operators.zero(type, let.at), is_sequence, is_sequence)
        datum = self._evaluate(let.value, scope)
        if let.type is None and _is_bit(datum.value):
            return datum
        type, is_sequence = (
            self._type(let.type, scope) if let.type else (type_of(datum.value), datum.is_sequence)
        )
        return self._calculator.coerce(datum, type, let.value.at, is_sequence)

    def _turns(self, loop: syntax.For | syntax.While, scope: _Scope) -> Iterator[_Scope]:
        if isinstance(loop, syntax.While):
            for turn in count():
                if not self._decides(loop.condition, loop, scope):
                    return
                if turn == limits.LOOP_TURNS:
                    raise SourceError(loop.at, f"this loop is past the limit of {limits.LOOP_TURNS:,} turns")
                yield scope
            return
        (start, start_varies), (stop, stop_varies) = (
            self._integer(each, scope) for each in (loop.start, loop.stop)
        )
        if varies := start_varies or stop_varies:
            self._mark_effects(loop, scope)
        elif stop < start:
            raise SourceError(
                loop.start.at, f"{start}..{stop} runs backwards; count up and subtract the index"
            )
        for index in range(start, stop):
            yield scope | {loop.name: _Variable(Datum(index, varies), assignable=False)}

    def _decides(self, condition: Syntax, statement: Syntax, scope: _Scope) -> bool:
        datum = self._evaluate(condition, scope)
        if datum.varies:
            self._mark_effects(statement, scope)
        return self._calculator.holds(datum, condition.at)

    def _mark_effects(self, statement: Syntax, scope: _Scope) -> None:
        """Whatever a statement may change varies, if its course does."""
        if id(statement) not in self._effects:
            returns = any(isinstance(each, syntax.Return) for each in syntax.walk(statement))
            self._effects[id(statement)] = syntax.assigned_in((statement,)), returns
        names, returns = self._effects[id(statement)]
        self._frames[-1].results_vary |= returns
        for name in names:
            if name in scope and not scope[name].datum.varies:
                scope[name].datum = replace(scope[name].datum, varies=True)

    def _assign(self, target: Syntax, datum: Datum, at: Location, scope: _Scope) -> None:
        root, path = syntax.index_path(target)
        name = root.name if isinstance(root, syntax.Name) else ""
        steps = [
            self._step(each, scope) for each in path
        ]  # first, since a call in them may change the context
        variable = scope.get(name) or self._member(name)
        if not variable or not variable.assignable:
            raise SourceError(target.at, "only a variable, or an element or a slice of one, can be assigned")
        old = variable.datum
        if not path and _is_bit(old.value) and _is_bit(datum.value):
            whole = written = datum.value
        else:
            whole = self._calculator.operators.as_bit(old.value, at)
            if path and not variable.private:
                whole = ArrayView.of(whole).copy()
            part, is_sequence = _narrowed(ArrayView.of(whole), old.is_sequence, steps)
            written = self._calculator.assigned(datum, whole, part.type, at, is_sequence)
            if path:
                part.assign(self._calculator.operators.like(old.value, elements_of(written), at))
            else:
                whole = written
        varies = old.varies or datum.varies or any(each.varies for each in steps)
        variable.datum, variable.private = Datum(whole, varies, old.is_sequence), bool(path)
        if name not in scope:
            self._context[name] = whole
        self._show(name, root.at, written, whole)

    def _member(self, name: str) -> _Variable | None:
        member = self._declarations.get(name)
        if not isinstance(member, syntax.ContextVariable):
            return None
        if name in self._context:
            return _Variable(Datum(self._context[name], varies=True))
        zero = self._calculator.operators.zero(self._globals.type(member.slot.type, {}), member.at)
        return _Variable(Datum(zero, varies=True))

    # Expressions

    def _integer(self, expression: Syntax, scope: _Scope) -> tuple[int, bool]:
        """And whether it varies."""
        datum = self._evaluate(expression, scope)
        number = known_integer(datum.value, "this", expression.at)
        return checked(number, expression.at) if datum.varies else number, datum.varies

    def _results(self, expression: Syntax, scope: _Scope) -> list[Datum]:
        if isinstance(expression, syntax.Call):
            return self._invoke(expression, scope)
        return [self._evaluate(expression, scope)]

    def _evaluate(self, expression: Syntax, scope: _Scope) -> Datum:
        at, calculator = expression.at, self._calculator
        self._budget.descend(at)
        match expression:
            case syntax.Name():
                variable = self._read(expression, scope)
                datum, variable.private = variable.datum, False
            case syntax.Number():
                datum = Datum(Digits(expression.value))
            case syntax.Chain():
                datum = self._chain(expression, scope)
            case syntax.Index():
                datum = self._part(expression, scope)
            case syntax.Unary(_, "not", operand):
                datum = self._evaluate(operand, scope)
                datum = Datum(not calculator.holds(datum, operand.at), datum.varies)
            case syntax.Unary(_, operator, operand):
                datum = calculator.unary(operator, self._evaluate(operand, scope), at)
            case syntax.ArrayLiteral(_, elements):
                datum = calculator.array([self._evaluate(each, scope) for each in elements], at)
            case _:
                assert isinstance(expression, syntax.Call)
                if len(data := self._invoke(expression, scope)) != 1:
                    raise SourceError(at, f"`{expression.name}` gives {len(data)} values, not one")
                datum = data[0]
        self._budget.ascend()
        return datum

    def _read(self, name: syntax.Name, scope: _Scope) -> _Variable:
        if name.name in scope:
            return scope[name.name]
        member = self._declarations.get(name.name)
        is_key = isinstance(member, syntax.ContextVariable) and member.part == "key" and member.slot.secret
        if is_key and name.name not in self._context:
            raise Failed(name.at, Status.ORDER, f"`{name.name}` has not been set")
        if variable := self._member(name.name):
            return variable
        if isinstance(value := self._globals.resolve(name.name, name.at), Type):
            raise SourceError(name.at, f"`{name.name}` is a type, not a value")
        return _Variable(Datum(value))

    def _chain(self, chain: syntax.Chain, scope: _Scope) -> Datum:
        calculator, left = self._calculator, self._evaluate(chain.first, scope)
        operator, varies = chain.links[0].operator, left.varies
        for link in chain.links:
            if operator in ("and", "or") and calculator.holds(left, link.at) == (operator == "or"):
                break
            right = self._evaluate(link.operand, scope)
            varies |= right.varies
            if operator in COMPARISONS and not calculator.compare(link.operator, left, right, link.at):
                return Datum(False, varies)
            is_test = operator in COMPARISONS or operator in ("and", "or")
            left = right if is_test else calculator.binary(link.operator, left, right, link.at)
        if operator in ("and", "or"):
            return Datum(calculator.holds(left, chain.at), varies)
        return Datum(True, varies) if operator in COMPARISONS else left

    def _step(self, step: syntax.Index, scope: _Scope) -> "_Step":
        start, varies = self._integer(step.start, scope)
        stop, stop_varies = self._integer(step.stop, scope) if step.stop else (None, False)
        return _Step(start, stop, varies or stop_varies, step.start.at)

    def _part(self, expression: syntax.Index, scope: _Scope) -> Datum:
        root, path = syntax.index_path(expression)
        # Reading part of a variable copies that part, and so leaves the variable private.
        whole = (
            self._read(root, scope).datum if isinstance(root, syntax.Name) else self._evaluate(root, scope)
        )
        steps = [self._step(each, scope) for each in path]
        part, is_sequence = _narrowed(ArrayView.of(whole.value), whole.is_sequence, steps)
        return Datum(part.copy(), whole.varies or any(each.varies for each in steps), is_sequence)

    def _invoke(self, call: syntax.Call, scope: _Scope) -> list[Datum]:
        name, at, calculator = call.name, call.at, self._calculator
        if isinstance(function := self._declarations.get(name), syntax.Function):
            check_arity(call, len(function.parameters))
            return self.call(
                function, [(self._evaluate(each, scope), each.at) for each in call.arguments], at
            )
        if (meant := builtins.meant(name, self._declarations) or "") in builtins.HIDEABLE:
            check_arity(call, builtins.HIDEABLE[meant])
            return self._hideable(meant, [self._evaluate(each, scope) for each in call.arguments], at)
        if name not in builtins.ARITIES:
            if not isinstance(type := self._globals.resolve(name, at), Type) or type.dimensions:
                raise SourceError(at, f"`{name}` is not a function")
            check_arity(call, 1)
            return [calculator.convert(self._evaluate(call.arguments[0], scope), type.scalar, at)]
        check_arity(call, builtins.ARITIES[name] or max(1, len(call.arguments)))
        first = call.arguments[0]
        if name == "cast":
            return [
                calculator.cast(self._evaluate(first, scope), self._type(call.arguments[1], scope)[0], at)
            ]
        # To measure a variable is not to read it.
        if (
            name == "len"
            and isinstance(first, syntax.Name)
            and (variable := scope.get(first.name) or self._member(first.name))
        ):
            return [calculator.builtin(name, [variable.datum], at)]
        return [calculator.builtin(name, [self._evaluate(each, scope) for each in call.arguments], at)]

    def _hideable(self, name: str, data: list[Datum], at: Location) -> list[Datum]:
        if name == "select":
            return [self._calculator.select(data, at)]
        if name == "require":
            if (number := known_integer(data[1].value, "an error", at)) not in builtins.ERRORS.values():
                raise SourceError(at, f"expected one of {', '.join(builtins.ERRORS)}")
            if not self._calculator.holds(data[0], at):
                raise Failed(at, Status(number), "this does not hold")
            return []
        if name.startswith("forget_"):
            forget(
                self._context,
                self._declarations,
                self._frames[-1].function.context,
                name.removeprefix("forget_"),
            )
            return []
        return [replace(data[0], varies=True)] if name == "conceal" else data


@dataclass(slots=True)
class _Step:
    """An index, or with `stop` a slice."""

    start: int
    stop: int | None
    varies: bool
    at: Location


def _narrowed(part: ArrayView, is_sequence: bool, steps: list[_Step]) -> tuple[ArrayView, bool]:
    """And whether the length of that part varies."""
    for step in steps:
        part.row_type(step.at)
        try:
            part = (
                part.element(step.start, step.at)
                if step.stop is None
                else part.between(step.start, step.stop, step.at)
            )
        except SourceError as error:
            raise (
                Failed(step.at, Status.RANGE, error.message) if step.varies or is_sequence else error
            ) from None
        is_sequence = step.varies and step.stop is not None
    return part, is_sequence


def _is_bit(value: Value) -> bool:
    return isinstance(value, bool) or is_loose(value)
