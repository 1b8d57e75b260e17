"""Runs a function on symbolic inputs, checking types and secrecy as it goes, and leaves its trace.

Everything known at compile time is computed here, so only taken branches are checked, and each element
of each iteration of each call has a secrecy of its own. With `makes_routines`, calls that are alike are
evaluated once (specialise.py), and so are the turns of a long loop (keeping.py).
"""

import operator as python
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import cast

from maskc.compiler.frontend import builtins, comparing, syntax
from maskc.compiler.frontend.budget import CALL, TURN, Budget
from maskc.compiler.frontend.circuits import Offer, Picks
from maskc.compiler.frontend.elementwise import keep_elementwise
from maskc.compiler.frontend.forecast import Forecast
from maskc.compiler.frontend.indexing import ArrayView, look_up
from maskc.compiler.frontend.keeping import Keeper
from maskc.compiler.frontend.loops import Loops, Returned
from maskc.compiler.frontend.operators import Operators
from maskc.compiler.frontend.specialise import Specialiser
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.trace import CallScope, LoopScope, Loose, Node, Recorder
from maskc.compiler.frontend.values import (
    Array,
    Digits,
    NeedsControl,
    Several,
    Type,
    Value,
    as_results,
    assemble,
    checked_type,
    describe,
    elements_of,
    integer_of,
    is_known,
    is_loose,
    is_secret,
    known_integer,
    type_of,
    values_of,
)
from maskc.compiler.frontend.variables import Binding, Scope
from maskc.compiler.frontend.varying import Integer, holds
from maskc.core.algebra.scalars import U32, Field
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError


@dataclass(frozen=True)
class Sighting:
    """A variable or a parameter was given a value, or with no `variable`, a function returned one."""

    function: str
    variable: str | None
    at: Location
    written: Value  # of an assignment to part of an array, that part
    whole: Value  # an array here may change once the watcher has returned


Watcher = Callable[[Sighting], None]


class Unroller:
    def __init__(
        self,
        declarations: Mapping[str, syntax.Declaration],
        watcher: Watcher | None = None,
        makes_routines: bool = False,
        picks: Picks | None = None,
    ) -> None:
        self._watcher, self._picks = watcher, picks or {}
        self.offers: dict[Offer, None] = {}  # that it has met
        self.recorder = Recorder()
        self.budget = Budget()
        self._operators = Operators(self.recorder, self.budget)
        self._specialiser = Specialiser(self.recorder, self.budget) if makes_routines else None
        self._declarations = declarations
        self._forecast = Forecast(declarations)
        self._keeper = Keeper(self.recorder, self.budget) if makes_routines else None
        if self._keeper:
            self._operators.as_loop = partial(keep_elementwise, self._keeper)
        self._loops = Loops(
            declarations, self._forecast, self.recorder, self.budget, self._block, self._keeper
        )
        self._globals: dict[str, Value | Type] = {}
        self._active: list[str] = []  # the calls and constants being evaluated

    @property
    def has_routines(self) -> bool:
        return any(maker and maker.has_routines for maker in (self._specialiser, self._keeper))

    def _foresee(self, steps: int, at: Location) -> None:
        """Refuses what is sure to take too many `steps` if it is all unrolled."""
        (self.budget.require_run if self._specialiser else self.budget.require)(steps, at)

    @contextmanager
    def _entered(self, name: str, at: Location) -> Iterator[None]:
        if name in self._active:
            cycle = " -> ".join([*self._active[self._active.index(name) :], name])
            raise SourceError(at, f"recursion is not allowed: {cycle}")
        self.budget.descend(at)
        self._active.append(name)
        try:
            yield
        finally:  # an attempt to keep a loop survives an error
            self._active.pop()
        self.budget.ascend()

    # Declarations

    def resolve(self, name: str, at: Location) -> Value | Type:
        """The meaning of a name that is not a variable."""
        if name in builtins.TYPES:
            return builtins.TYPES[name]
        if name not in self._globals:
            # A declaration is no part of the code that happens to name it first.
            callers = self._active
            self._active = [outer for outer in callers if not self._is_function(outer)]
            try:
                with self._entered(name, at), self.recorder.into([]):
                    self._globals[name] = self._declared(name, at)
            finally:
                self._active = callers
        return self._globals[name]

    def _is_function(self, name: str) -> bool:
        return isinstance(self._declarations.get(name), syntax.Function)

    def _declared(self, name: str, at: Location) -> Value | Type:
        declaration = self._declarations.get(name)
        if isinstance(declaration, syntax.FieldDeclaration):
            return Type(self._field(declaration.definition))
        if isinstance(declaration, syntax.Const):
            if isinstance(declaration.value, syntax.Given) and isinstance(declaration.value.value, Type):
                return declaration.value.value
            return self._initial(declaration.type, declaration.value, {})
        if isinstance(declaration, syntax.ContextVariable):
            raise _in_context(name, at)
        if (meant := builtins.meant(name, self._declarations) or "") in builtins.ERRORS:
            return builtins.ERRORS[meant]
        if self._is_function(name) or name in builtins.ARITIES or meant:
            raise SourceError(at, f"`{name}` is a function; call it")
        raise SourceError(at, f"`{name}` is not defined")

    def _field(self, definition: Syntax) -> Field:
        match definition:
            case syntax.Call(
                _, "GF", (syntax.Chain(_, syntax.Number(_, 2), (syntax.Link(_, "^" | "**", k),)), modulus)
            ):
                bits = self._integer(k, "the degree", {})
            case _:
                raise SourceError(definition.at, "a field is written `GF(2^k, polynomial)`")
        if not 1 <= bits <= limits.FIELD_BITS:
            raise SourceError(k.at, f"the degree of a field must be from 1 to {limits.FIELD_BITS}")
        field = Field(bits, self._integer(modulus, "the polynomial", {}))
        if field.polynomial >> bits != 1:
            raise SourceError(
                modulus.at, f"the polynomial must have degree {bits}: its top bit is {1 << bits:#x}"
            )
        self.budget.spend(bits * bits // 8, modulus.at)
        if not field.is_irreducible():
            raise SourceError(modulus.at, f"{field.polynomial:#x} is reducible, so it does not make a field")
        return field

    def type(self, expression: Syntax, scope: Scope, length: int | None = None) -> Type:
        """`length` is that of an argument, which its parameter takes if it is a `T[]`."""
        dimensions = []
        while isinstance(expression, syntax.Index) and expression.stop is None:
            start, expression = expression.start, expression.base
            if not isinstance(start, syntax.Open):
                dimensions.append(self._integer(start, "an array's length", scope))
                # A slice may be empty, and so may what is as long as one.
                if dimensions[-1] < (0 if isinstance(start, syntax.Call) and start.name == "len" else 1):
                    raise SourceError(start.at, "an array's length must be at least 1")
            elif length is None or isinstance(expression, syntax.Index):
                raise SourceError(start.at, "only the first length of a parameter may be left open")
            else:
                dimensions.append(length)
        if isinstance(expression, syntax.Given) and isinstance(given := expression.value, Type):
            return checked_type(given.scalar, (*reversed(dimensions), *given.dimensions), expression.at)
        if isinstance(expression, syntax.Name):
            if expression.name not in builtins.TYPES and expression.name not in self._declarations:
                choices = "u8, u16, u32, u64, int or a declared field"
                raise SourceError(expression.at, f"`{expression.name}` is not a type; use {choices}")
            if isinstance(base := self.resolve(expression.name, expression.at), Type):
                return checked_type(base.scalar, (*reversed(dimensions), *base.dimensions), expression.at)
        raise SourceError(expression.at, "expected a type")

    def call(
        self, function: syntax.Function, arguments: list[tuple[Value, Location]], at: Location
    ) -> Value | Several:
        """Records the body in the open scope, as for an export."""
        function = self._circuit(function, arguments)
        with self._entered(function.name, at):
            return self._body(function, self._parameters(function, arguments, at))

    def _scoped_call(
        self, function: syntax.Function, arguments: list[tuple[Value, Location]], at: Location
    ) -> Value | Several:
        function = self._circuit(function, arguments)
        self.budget.spend(CALL, at)
        self._foresee(self._forecast.block(function.body, self.budget.depth_left)[0], at)
        with self._entered(function.name, at):
            scope = self._parameters(function, arguments, at)
            if self._specialiser:
                values = [variable.value for variable in scope.values()]
                body = partial(self._body, function, scope)
                return self._specialiser.call(function.name, values, at, self._active, body)
            record = CallScope(function.name, at, [])
            with self.recorder.into(record.items):
                result = self._body(function, scope)
        if record.items:
            self.recorder.items.append(record)
        return result

    def _circuit(self, function: syntax.Function, arguments: list[tuple[Value, Location]]) -> syntax.Function:
        if not function.circuits:
            return function
        offer = Offer.of(function.name, [value for value, _ in arguments])
        self.offers[offer] = None
        return function.circuits[self._picks.get(offer, 0)].function

    def _parameters(
        self, function: syntax.Function, arguments: list[tuple[Value, Location]], at: Location
    ) -> Scope:
        scope: Scope = {}
        self.budget.spend(len(arguments), at)
        for parameter, (value, place) in zip(function.parameters, arguments, strict=True):
            type = self.type(parameter.type, scope, (*type_of(value).dimensions, 1)[0])
            scope[parameter.name] = Binding(self._operators.coerce(value, type, place))
            self._show(parameter.name, parameter.at, scope[parameter.name].value)
        return scope

    def _body(self, function: syntax.Function, scope: Scope) -> Value | Several:
        types = [self.type(slot.type, scope) for slot in function.results]
        returned = self._block(function.body, scope)
        if returned is None and types:
            raise SourceError(function.at, f"`{function.name}` ends without a `return`")
        given, at = returned or (Several(()), function.at)
        if len(values := values_of(given)) != len(types):
            raise SourceError(at, f"`{function.name}` gives {_values(len(types))}, not {len(values)}")
        places = (isinstance(given, Several) and given.places) or [at] * len(types)
        results = list(map(self._operators.coerce, values, types, places))
        if self._watcher:
            for slot, result, place in zip(function.results, results, places, strict=True):
                self._watcher(
                    Sighting(function.name, slot.name if types[1:] else None, place, result, result)
                )
        return as_results(results)

    def _show(self, variable: str, at: Location, written: Value, whole: Value | None = None) -> None:
        if self._watcher:
            self._watcher(Sighting(self._active[-1], variable, at, written, whole or written))

    # Statements. Each gives the value of a `return` that it reached, with its place.

    def _block(self, block: syntax.Block, outer: Scope) -> Returned:
        if not block:
            return None
        self.budget.copy(4 * len(outer), block[0].at)
        scope = dict(outer)
        for statement in block:
            self.budget.descend(statement.at)
            returned = self.statement(statement, scope)
            self.budget.ascend()
            if returned:
                return returned
        return None

    def statement(self, statement: Syntax, scope: Scope) -> Returned:
        match statement:
            case syntax.Assign():
                self._assign(
                    statement.target, self._evaluate(statement.value, scope), statement.value.at, scope
                )
            case syntax.Let(at, name, type, value):
                if type is None and value is None:
                    raise SourceError(at, f"`{name}` needs a type or a value")
                scope[name] = Binding(self._initial(type, value, scope))
                self._show(name, at, scope[name].value)
            case syntax.For():
                return self._loop(statement, scope)
            case syntax.If(_, branches, otherwise):
                for condition, block in branches:
                    if self._condition(condition, scope):
                        return self._block(block, scope)
                return self._block(otherwise, scope)
            case syntax.Return(_, (value,)):
                return self.evaluate(value, scope), value.at
            case syntax.Return(at, values):
                results = tuple(self._evaluate(value, scope) for value in values)
                return Several(results, tuple(value.at for value in values)), at
            case syntax.While():
                return self._while(statement, scope)
            case syntax.Unpack():
                self._unpack(statement, scope)
            case syntax.Call(at, name):
                if values_of(self.evaluate(statement, scope)):
                    raise SourceError(at, f"what `{name}` gives is not used; assign it")
        return None

    def _unpack(self, unpack: syntax.Unpack, scope: Scope) -> None:
        at, values = unpack.value.at, values_of(self.evaluate(unpack.value, scope))
        if len(values) != len(unpack.targets):
            raise SourceError(at, f"expected {_values(len(unpack.targets))}, found {len(values)}")
        for target, value in zip(unpack.targets, values, strict=True):
            if unpack.declares and isinstance(target, syntax.Name):
                scope[target.name] = Binding(value)
                self._show(target.name, target.at, value)
            else:
                self._assign(target, value, at, scope)

    def _while(self, loop: syntax.While, scope: Scope) -> Returned:
        record, returned = LoopScope(loop.at, []), None
        while not returned and self._condition(loop.condition, scope):
            self.budget.spend(TURN, loop.at)
            record.iterations.append([])
            with self.recorder.into(record.iterations[-1]):
                returned = self._block(loop.body, scope)
        if any(record.iterations):
            self.recorder.items.append(record)
        return returned

    def _initial(self, type: Syntax | None, expression: Syntax | None, scope: Scope) -> Value:
        if expression is None:
            assert type is not None
            return self._operators.zero(self.type(type, scope), type.at)
        value = self._evaluate(expression, scope)
        if type is None and (isinstance(value, bool) or is_loose(value)):
            return value
        return self._operators.coerce(
            value, self.type(type, scope) if type else type_of(value), expression.at
        )

    def _loop(self, loop: syntax.For, scope: Scope) -> Returned:
        start, stop = (self._integer(bound, "a loop's bound", scope) for bound in (loop.start, loop.stop))
        if stop < start:
            raise SourceError(
                loop.start.at, f"{start}..{stop} runs backwards; count up and subtract the index"
            )
        self._foresee(self._forecast.loop(loop.body, stop - start, self.budget.depth_left), loop.at)
        return self._loops.run(loop, start, stop, scope)

    def _assign(self, target: Syntax, value: Value, at: Location, scope: Scope) -> None:
        root, path = syntax.index_path(target)
        if not isinstance(root, syntax.Name):
            raise SourceError(target.at, "only a variable, or an element or a slice of one, can be assigned")
        variable = scope.get(root.name)
        if variable is None and isinstance(self._declarations.get(root.name), syntax.ContextVariable):
            raise _in_context(root.name, root.at)
        if variable is None or not variable.assignable:
            cause = "is a loop index" if variable else "is not a variable; declare one with `let`"
            raise SourceError(root.at, f"cannot assign to `{root.name}`: it {cause}")
        old = variable.value
        if not path and _replaces(value, old):
            variable.value = value  # the commonest case needs no more checks
            self._show(root.name, root.at, value)
            return
        if isinstance(old, bool):
            variable.value = self._operators.as_bit(old, at)
        if path and not variable.private and not variable.memory:
            whole = ArrayView.of(variable.value)
            self.budget.copy(whole.type.count, at)
            variable.value, variable.private = whole.copy(), True
        part = variable.view()
        for step in path:
            part = self._narrow(part, step, self._evaluate(step.start, scope), scope)
        if part.type.scalar is None and type_of(value).scalar:
            hint = "give it a type where it is declared"
            raise SourceError(at, f"`{root.name}` holds compile-time integers, not {describe(value)}; {hint}")
        value = self._operators.coerce(value, part.type, at)
        if path or variable.memory:
            self.budget.copy(part.type.count, at)
            part.assign(self._operators.like(old, elements_of(value), at) if path else elements_of(value))
        else:
            variable.value, variable.private = value, False
        self._show(root.name, root.at, value, variable.value)

    # Expressions

    def _integer(self, expression: Syntax, what: str, scope: Scope) -> int:
        return known_integer(self._evaluate(expression, scope), what, expression.at)

    def _varying(self, expression: Syntax, what: str, scope: Scope) -> Integer:
        """An integer that may differ between the turns of a kept loop."""
        return integer_of(self._evaluate(expression, scope), what, expression.at)

    def _condition(self, expression: Syntax, scope: Scope) -> bool:
        return self._holds(self._evaluate(expression, scope), expression.at)

    def _holds(self, value: Value, at: Location) -> bool:
        return value if isinstance(value, bool) else holds(python.ne, integer_of(value, "a condition", at), 0)

    def evaluate(self, expression: Syntax, scope: Scope) -> Value | Several:
        """Only a call gives `Several`."""
        if not isinstance(expression, syntax.Call):
            return self._evaluate(expression, scope)
        self.budget.descend(expression.at)
        results = self._invoke(expression, scope)
        self.budget.ascend()
        return results

    def _evaluate(self, expression: Syntax, scope: Scope) -> Value:
        at = expression.at
        self.budget.descend(at)
        value: Value
        match expression:
            case syntax.Name():  # a pattern that captures is several times slower
                if variable := scope.get(expression.name):
                    value = variable.view().copy() if variable.memory else variable.value
                    variable.private = False
                else:
                    value = self._global(expression.name, at)
            case syntax.Chain():
                value = self._chain(expression, scope)
            case syntax.Number():
                value = Digits(expression.value)
            case syntax.Index():
                value = self._select(expression, scope)
            case syntax.Unary(_, "not", operand):
                value = comparing.negated(
                    self._operators,
                    comparing.truth(self._operators, self._evaluate(operand, scope), operand.at),
                    at,
                )
            case syntax.Given(_, given):
                if isinstance(given, Type):
                    raise SourceError(at, f"`{given}` is a type, not a value")
                value = cast(Value, given)
            case syntax.Unary(_, operator, operand):
                value = self._operators.apply(operator, self._evaluate(operand, scope), None, at)
            case syntax.ArrayLiteral(_, elements):
                rows = [
                    _as_row(self._operators.as_bit(self._evaluate(element, scope), at))
                    for element in elements
                ]
                value = builtins.concatenate(self._operators, rows, at)
            case _:
                assert isinstance(expression, syntax.Call)
                if isinstance(results := self._invoke(expression, scope), Several):
                    hint = "; take them with `let a, b = ...`" if results.values else ""
                    raise SourceError(at, f"`{expression.name}` gives {_values(len(results.values))}{hint}")
                value = results
        self.budget.ascend()
        return value

    def _global(self, name: str, at: Location) -> Value:
        value = self.resolve(name, at)
        if isinstance(value, Type):
            raise SourceError(at, f"`{name}` is a type, not a value")
        return value

    def _chain(self, chain: syntax.Chain, scope: Scope) -> Value:
        operator = chain.links[0].operator
        if operator in ("and", "or"):
            operands = (chain.first, *(link.operand for link in chain.links))
            truths = (
                comparing.truth(self._operators, self._evaluate(each, scope), each.at) for each in operands
            )
            return comparing.joined(self._operators, operator, truths, chain.links[0].at)
        if operator in comparing.COMPARISONS:
            return comparing.joined(
                self._operators, "and", self._comparisons(chain, scope), chain.links[0].at
            )
        value = self._evaluate(chain.first, scope)
        for link in chain.links:
            value = self._operators.apply(link.operator, value, self._evaluate(link.operand, scope), link.at)
        return value

    def _comparisons(self, chain: syntax.Chain, scope: Scope) -> Iterator[comparing.Truth]:
        left = self._evaluate(chain.first, scope), chain.first.at
        for link in chain.links:
            right = self._evaluate(link.operand, scope), link.operand.at
            yield comparing.compare(self._operators, link.operator, left, right, link.at)
            left = right

    def _invoke(self, call: syntax.Call, scope: Scope) -> Value | Several:
        name, at = call.name, call.at
        function = self._declarations.get(name)
        if isinstance(function, syntax.Function):
            check_arity(call, len(function.parameters))
            arguments = [(self._evaluate(argument, scope), argument.at) for argument in call.arguments]
            return self._scoped_call(function, arguments, at)
        if name in builtins.ARITIES:
            check_arity(call, builtins.ARITIES[name] or max(1, len(call.arguments)))
            if name == "cast":
                value = self._evaluate(call.arguments[0], scope)
                return builtins.cast(self._operators, value, self.type(call.arguments[1], scope), at)
            values = [self._evaluate(argument, scope) for argument in call.arguments]
            return builtins.call(self._operators, name, values, at)
        if (meant := builtins.meant(name, self._declarations) or "") in builtins.HIDEABLE:
            call = syntax.Call(at, meant, call.arguments)
            check_arity(call, builtins.HIDEABLE[meant])
            return self._hideable(call, [self._evaluate(argument, scope) for argument in call.arguments])
        if name in scope or not isinstance(type := self.resolve(name, at), Type) or type.dimensions:
            raise SourceError(at, f"`{name}` is not a function")
        check_arity(call, 1)
        return builtins.convert(self._operators, self._evaluate(call.arguments[0], scope), type.scalar, at)

    def _hideable(self, call: syntax.Call, values: list[Value]) -> Value | Several:
        name, at = call.name, call.at
        if name == "select":
            return comparing.select(
                self._operators, comparing.truth(self._operators, values[0], at), values[1], values[2], at
            )
        if name == builtins.LOOSE:
            word = self._operators.coerce(values[0], Type(U32, type_of(values[0]).dimensions), at)
            return assemble(type_of(word), [self._operators.loose(each, at) for each in elements_of(word)])
        if name == "reveal" and not is_secret(values[0]):
            return values[0]
        if name == "require":
            if known_integer(values[1], "an error", call.arguments[1].at) not in builtins.ERRORS.values():
                raise SourceError(call.arguments[1].at, f"expected one of {', '.join(builtins.ERRORS)}")
            if self._holds(values[0], call.arguments[0].at):
                return Several(())
        raise NeedsControl(at, f"this `{name}` takes effect at run time")

    def _select(self, expression: syntax.Index, scope: Scope) -> Value:
        root, path = syntax.index_path(expression)
        # Reading part of a variable copies that part, and so leaves the variable private.
        if not isinstance(root, syntax.Name):
            part = ArrayView.of(self._evaluate(root, scope))
        elif variable := scope.get(root.name):
            part = variable.view()
        else:
            part = ArrayView.of(self._global(root.name, root.at))
        for step in path:
            index = self._evaluate(step.start, scope)
            if isinstance(index, Node) and not is_known(index) and step.stop is None:
                part = look_up(self._operators, part, index, step.start.at)
            else:
                part = self._narrow(part, step, index, scope)
        self.budget.copy(part.type.count, expression.at)
        return part.copy()

    def _narrow(self, part: ArrayView, step: syntax.Index, index: Value, scope: Scope) -> ArrayView:
        at = step.start.at
        start = integer_of(index, "this index", at)
        if step.stop is None:
            return part.element(start, at)
        return part.between(start, self._varying(step.stop, "this index", scope), at)


def _replaces(new: Value, old: Value) -> bool:
    """Whether a variable can take `new` as it is."""
    if isinstance(old, bool | Loose):
        return isinstance(new, bool | Loose)
    return (
        isinstance(new, Node)
        and isinstance(old, Node)
        and old.type is new.type
        and not isinstance(new, Loose)
    )


def _values(count: int) -> str:
    return f"{count or 'no'} value{'s' * (count > 1)}"


def _in_context(name: str, at: Location) -> NeedsControl:
    return NeedsControl(at, f"`{name}` is in the context, which exists at run time only")


def _as_row(value: Value) -> Value:
    type = type_of(value)
    return Array(Type(type.scalar, (1, *type.dimensions)), elements_of(value))


def check_arity(call: syntax.Call, count: int) -> None:
    if len(call.arguments) != count:
        wanted = f"{count} argument{'' if count == 1 else 's'}"
        raise SourceError(call.at, f"`{call.name}` takes {wanted}, not {len(call.arguments)}")
