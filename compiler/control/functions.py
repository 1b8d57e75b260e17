"""Stages a function with control: in the place of its call, or as a routine."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from maskc.compiler.control import words
from maskc.compiler.control.accesses import touched
from maskc.compiler.control.calls import Borrow
from maskc.compiler.control.expressions import Declared
from maskc.compiler.control.hints import Hint, Restart
from maskc.compiler.control.library import Library, Subroutine
from maskc.compiler.control.operands import (
    INT,
    NARROW,
    Held,
    Known,
    Number,
    Operand,
    Scope,
    Variable,
    is_secret,
    is_sequence,
    shape_of,
    type_held,
    units,
)
from maskc.compiler.control.outlines import fingerprint
from maskc.compiler.control.statements import Statements
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.values import Type
from maskc.core.control import Block, Home, Leave, Load, Region, Routine, Run, Store, Word, within
from maskc.core.interface import Shape
from maskc.core.support import limits
from maskc.core.support.errors import Location, SourceError

_SMALL_SOURCE = 24  # nodes of syntax, up to which a function with a result costs less than its call

Deliver = Callable[[list[Operand], Location], None]


@dataclass
class _Frame:
    """A function being staged."""

    function: syntax.Function
    results: list[Declared]
    deliver: Deliver
    block: Block = field(default_factory=lambda: Block([]))


class Stager(Statements):
    _frame: _Frame

    def __init__(self, library: Library, routine: Routine, key: Hashable) -> None:
        super().__init__(library, routine, (key,))

    def leave(self, values: list[Operand], at: Location) -> None:
        frame = self._frame
        if len(values) != len(frame.results):
            count = len(frame.results)
            raise SourceError(at, f"expected {count or 'no'} value{'s' * (count != 1)}, found {len(values)}")
        frame.deliver(
            [self.as_declared(v, type, at) for v, type in zip(values, frame.results, strict=True)], at
        )

    def _go_on_behind(self) -> Leave:
        self.builder.flush()
        self.builder.emit(leave := Leave(self._frame.block))
        return leave

    @contextmanager
    def _entered(self, function: syntax.Function, at: Location) -> Iterator[None]:
        active = [each.name for each in self.library.active]
        if function.name in active:
            cycle = " -> ".join([*active[active.index(function.name) :], function.name])
            raise SourceError(at, f"recursion is not allowed: {cycle}")
        if len(active) >= limits.CONTROL_NESTING:
            raise SourceError(
                at, f"calls with control nest deeper than the limit of {limits.CONTROL_NESTING}"
            )
        outer = self.builder.title, vars(self).get("_frame")
        self.library.active.append(function)
        self.builder.title = function.name
        try:
            yield
        finally:
            self.library.active.pop()
        self.builder.title = outer[0]
        if outer[1]:
            self._frame = outer[1]

    def _body(
        self, function: syntax.Function, scope: Scope, deliver: Deliver, is_in_block: bool = True
    ) -> None:
        results = [self.declared(slot.type, scope) for slot in function.results]
        results = [
            r if r.length is None else r._replace(length=self.builder.steady(r.length)) for r in results
        ]
        frame = self._frame = _Frame(function, results, deliver)
        with self.builder.into(frame.block.body) if is_in_block else nullcontext():
            if not self.block(function.body, scope):
                if function.results:
                    raise SourceError(function.at, f"`{function.name}` can end without a `return`")
                deliver([], function.at)
        if is_in_block:
            self.builder.emit(frame.block)

    # Calls

    def with_control(
        self,
        function: syntax.Function,
        arguments: list[Operand],
        borrows: list[Borrow | None],
        call: syntax.Call,
    ) -> list[Operand]:
        outer, self.path = self.path, (*self.path, call.at)
        scope, declared, older = Scope(), list[Declared](), set(self.library.origins)
        for slot, argument, borrow, source in zip(
            function.parameters, arguments, borrows, call.arguments, strict=True
        ):
            declared.append(self.declared(slot.type, scope))
            variable = self.declare(slot.name, self.as_declared(argument, declared[-1], source.at), slot.at)
            variable.borrow = borrow if is_sequence(variable.operand) and not variable.home else None
            scope[slot.name] = variable
        key = self._key(function, scope, declared)
        if key is None or self.has_hint(Hint.INLINE, key):
            with self._entered(function, call.at):
                results = self._inline(function, scope)
        else:
            results = self._run(function, key, scope, declared, call.at)
        self.path = outer
        lent = [each.home.place for each in self.library.lenders if each.home]
        self.library.unclaimed.update(
            each.place
            for each in results
            if isinstance(each, Held) and each.is_sequence and each.place not in lent
            if each.region.store in self.library.origins and each.region.store not in older
            if self.builder.is_whole(each.region)
        )
        return results

    def _inline(self, function: syntax.Function, scope: Scope) -> list[Operand]:
        depth, homes, has_left = self.depth, list[Operand](), False
        returns = sum(isinstance(each, syntax.Return) for each in syntax.walk(function.body))
        may_leave = returns > isinstance(function.body[-1] if function.body else None, syntax.Return)
        for variable in scope.values() if may_leave else ():
            if is_sequence(variable.operand):  # so that it lies in one place whichever `return` gives it
                self._own_at_once_or_never(variable)

        def deliver(values: list[Operand], at: Location) -> None:
            nonlocal has_left
            if self.depth == depth and not has_left:
                homes[:] = values
                return
            values = [self.builder.settled(each) for each in values]
            if not has_left:
                homes[:] = [self._result_home(each, number) for number, each in enumerate(values)]
            has_left = True
            for number, (home, value) in enumerate(zip(homes, values, strict=True)):
                assert isinstance(home, Held)
                if is_secret(value) and not home.is_secret and not home.is_sequence:
                    raise Restart(Hint.SECRET, self.site("result", number))
                if home.is_sequence and home.place != getattr(value, "place", None):
                    raise SourceError(
                        at, "each `return` of this function must give the same array of run-time length"
                    )
                self.builder.write(home, self.builder.settled(value), at)
            self._go_on_behind()

        self._body(function, scope, deliver, may_leave)
        return homes

    def _own_at_once_or_never(self, variable: Variable) -> None:
        if self.has_hint(Hint.WRITTEN, variable.key):
            self.own(variable)
        elif not variable.home:
            variable.borrow = partial(_restart, Hint.WRITTEN, variable.key)

    def _result_home(self, value: Operand, number: int) -> Held:
        if isinstance(value, Held) and value.is_sequence:
            return value
        secret = is_secret(value) or self.has_hint(Hint.SECRET, self.site("result", number))
        return self.builder.new(type_held(value), secret, "result")

    # Routines

    def _key(self, function: syntax.Function, scope: Scope, declared: Sequence[Declared]) -> Hashable | None:
        """Equal for the calls that one routine serves. None if it must be inlined."""
        if function.results and sum(1 for _ in syntax.walk(function.body)) <= _SMALL_SOURCE:
            return None
        kinds: list[Hashable] = []
        for variable, type in zip(scope.values(), declared, strict=True):
            value = variable.operand
            if isinstance(value, Known) and type.type.scalar is None:
                kinds.append(fingerprint(value.value, {}))
            elif is_secret(value) and not is_sequence(value):
                return None
            else:
                kinds.append(
                    (str(type.type), type.is_sequence, value.row if isinstance(value, Held) else None)
                )
        return function.name, tuple(kinds)

    def _run(
        self,
        function: syntax.Function,
        key: Hashable,
        scope: Scope,
        declared: Sequence[Declared],
        at: Location,
    ) -> list[Operand]:
        builder, library = self.builder, self.library
        builder.flush()
        if key not in library.routines:
            given = [(each.operand, type) for each, type in zip(scope.values(), declared, strict=True)]
            stager = Stager(library, Routine(function.name, function.at), key)
            try:
                library.routines[key] = stager._as_routine(function, given, at)
            except SourceError:  # it may need to know more of its arguments
                raise Restart(Hint.INLINE, key) from None
        callee = library.routines[key]
        if callee.routine.context:
            self.context(callee.routine.context.name, at)
        passed: dict[Store, Region | Word] = {}
        for (name, store), type in zip(callee.parameters.items(), declared, strict=True):
            if store is not None:
                passed[store] = self._argument(scope[name], store, type, key)
        results: list[Operand] = []
        for result in callee.results:
            if isinstance(result, str):
                results.append(self.own(scope[result]))
            else:
                results.append(held := builder.new(result[0], False, "result"))
                passed[result[1]] = held.region
        outputs = (passed[each] for each in callee.routine.outputs)
        builder.emit(
            Run(
                callee.routine,
                tuple(each for each in outputs if isinstance(each, Region)),
                tuple(passed[each] for each in callee.routine.inputs),
            )
        )
        for name, store in callee.parameters.items():
            if (
                store and store.home is Home.INPUT
            ):  # it is passed by address, so the routine must not change it
                self.read(scope[name])
        return results

    def _argument(self, variable: Variable, store: Store, type: Declared, key: Hashable) -> Region | Word:
        builder, at = self.builder, variable.at
        if store.home is Home.OUTPUT:
            home = self.own(variable)
            if home.is_secret != bool(store.row) or not home.is_sequence:
                raise Restart(Hint.INLINE, key)
            return home.region
        value = builder.settled(self.read(variable))
        if store.home is Home.INPUT:
            return (value if isinstance(value, Held) else builder.as_plain(value, at)).region
        number = builder.number(value, at)
        if (
            number.scalar is None
            and not number.is_natural
            and not self.has_hint(Hint.SIGNED, (key, variable.name))
        ):
            raise Restart(Hint.SIGNED, (key, variable.name))
        return number.word

    def _as_routine(
        self, function: syntax.Function, given: Sequence[tuple[Operand, Declared]], at: Location
    ) -> Subroutine:
        routine, key, scope = self.builder.routine, self.path[0], Scope()
        callee = Subroutine(routine, {}, [])
        for slot, (value, declared) in zip(function.parameters, given, strict=True):
            name, type = slot.name, declared.type
            if isinstance(value, Known) and type.scalar is None:
                callee.parameters[name], scope[name] = None, self.declare(name, value, slot.at)
                continue
            is_written = declared.is_sequence and self.has_hint(Hint.WRITTEN, self.site(name, slot.at))
            row = value.row if isinstance(value, Held) else None
            is_natural = not self.has_hint(Hint.SIGNED, (key, name))
            store, operand = self._parameter(name, declared, row, is_natural, is_written)
            (routine.outputs if is_written else routine.inputs).append(store)
            callee.parameters[name] = store
            variable = scope[name] = self.declare(name, operand, slot.at)
            if is_written and isinstance(operand, Held):
                variable.operand = variable.home = operand
            elif declared.is_sequence:
                variable.borrow = partial(_restart, Hint.WRITTEN, variable.key)

        def deliver(values: list[Operand], at: Location) -> None:
            for number, value in enumerate(map(self.builder.settled, values)):
                if number == len(callee.results):
                    callee.results.append(self._routine_result(value, callee))
                result = callee.results[number]
                if isinstance(result, tuple) and not is_secret(value):
                    self.builder.write(Held(result[0], words.whole(result[1])), value, at)
                elif result != _parameter_at(value, callee):
                    raise Restart(Hint.INLINE, key)
            self._go_on_behind()

        with self._entered(function, at):
            self._body(function, scope, deliver)
        if any(each in self.library.origins for step in within(routine.body) for each in touched(step)):
            raise Restart(Hint.INLINE, key)
        return callee

    def _routine_result(self, value: Operand, callee: Subroutine) -> str | tuple[Type, Store]:
        if name := _parameter_at(value, callee):
            return name
        if is_secret(value) or is_sequence(value):
            raise Restart(Hint.INLINE, self.path[0])
        callee.routine.outputs.append(store := Store("result", Home.OUTPUT, shape_of(type_held(value)).size))
        return type_held(value), store

    def _parameter(
        self,
        name: str,
        declared: Declared,
        row: Shape | None,
        is_natural: bool = True,
        is_written: bool = False,
    ) -> tuple[Store, Operand]:
        type, home = declared.type, Home.OUTPUT if is_written else Home.INPUT
        if declared.is_sequence:
            store = Store(name, home, None, row)
            return store, Held(type, words.whole(store), is_sequence=True)
        if type == INT or (self._is_routine and not type.dimensions and type.scalar in NARROW):
            self.library.steady.add(store := Store(name, Home.VALUE, 4))
            return store, Number(Load(words.whole(store)), type.scalar, is_natural)
        store = Store(name, home, units(type, row), row)
        return store, Held(type, words.whole(store))

    @property
    def _is_routine(self) -> bool:
        return not isinstance(self.path[0], str)


def _parameter_at(value: Operand, callee: Subroutine) -> str | None:
    """The one that is written in place, if the value is all of it."""
    for name, store in callee.parameters.items():
        if (
            store
            and store.home is Home.OUTPUT
            and isinstance(value, Held)
            and value.place == words.whole(store)
        ):
            return name
    return None


def _restart(hint: Hint, key: Hashable) -> Held:
    raise Restart(hint, key)
