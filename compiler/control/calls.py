"""Calls of the built-in functions, and the choice of what becomes of a call of the program's own."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from maskc.compiler.control import words
from maskc.compiler.control.arithmetic import is_scalar_word
from maskc.compiler.control.builder import is_known
from maskc.compiler.control.expressions import Expressions
from maskc.compiler.control.operands import (
    INT,
    Held,
    Known,
    Number,
    Operand,
    Scope,
    array_of,
    described,
    is_secret,
    is_sequence,
    shape_of,
    type_held,
    units,
)
from maskc.compiler.control.words import binary
from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.operators import has_no_width
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.unroller import check_arity
from maskc.compiler.frontend.values import NeedsControl, Type
from maskc.core.algebra.scalars import U32
from maskc.core.algebra.scalars import Word as WordType
from maskc.core.control import Forget, Home, Operator, Region, Require, Status
from maskc.core.support.errors import Location, SourceError

LARGE_FUNCTION = 2500  # steps, from which a call is a kernel of its own
SMALL_FUNCTION = 200  # and up to which the control program does one on public values itself

Borrow = Callable[[], Held]


class Calls(Expressions):
    @abstractmethod
    def with_control(
        self,
        function: syntax.Function,
        arguments: list[Operand],
        borrows: list[Borrow | None],
        call: syntax.Call,
    ) -> list[Operand]:
        """Stages the function's body: in place, or as a routine."""

    def call(self, call: syntax.Call, scope: Scope) -> list[Operand]:
        declarations, at = self.library.program.declarations, call.at
        if isinstance(function := declarations.get(call.name), syntax.Function):
            check_arity(call, len(function.parameters))
            return self._own_function(function, call, scope)
        name = builtins.meant(call.name, declarations) or call.name
        if name in builtins.ARITIES or name in builtins.HIDEABLE:
            count = {**builtins.ARITIES, **builtins.HIDEABLE}[name]
            check_arity(call, max(1, len(call.arguments)) if count is None else count)
        if name == "cast":
            return [self._cast(self.evaluate(call.arguments[0], scope), call, scope)]
        arguments = self.evaluate_all(call.arguments, scope)
        if name in ("forget_key", "forget_message", "require"):
            self._statement(name, arguments, at)
            return []
        return [self._built_in(name, arguments, call)]

    def _own_function(self, function: syntax.Function, call: syntax.Call, scope: Scope) -> list[Operand]:
        builder, at = self.builder, call.at
        arguments = self.evaluate_all(call.arguments, scope)

        def make(inside: list[Syntax]) -> Syntax:
            return replace(call, arguments=tuple(inside))

        if not any(self._needs_control(*pair) for pair in zip(function.parameters, arguments, strict=True)):
            try:
                values = builder.foresee(make, arguments, at)
            except NeedsControl:
                pass
            else:
                steps = self.library.evaluator.steps
                if steps >= LARGE_FUNCTION and not all(map(is_known, values)):
                    return builder.compute_alone(function.name, make, arguments, values, at)
                if steps > SMALL_FUNCTION or function.circuits or not self.is_for_control(arguments):
                    return builder.compute(make, arguments, at, values)
        lenders = len(self.library.lenders)
        borrows = [
            self._borrow(source, operand, scope)
            for source, operand in zip(call.arguments, arguments, strict=True)
        ]
        results = self.with_control(function, arguments, borrows, call)
        del self.library.lenders[lenders:]
        return results

    def _needs_control(self, slot: syntax.Slot, argument: Operand) -> bool:
        root = syntax.index_path(slot.type)[0]
        if is_sequence(argument):
            return True
        is_integer = isinstance(root, syntax.Name) and root.name == "int"
        return is_integer and not isinstance(argument, Known)

    def lent_in(self, expression: Syntax, value: Operand) -> Syntax | None:
        """The argument within an expression in whose place its value was written."""
        if not isinstance(value, Held):
            return None
        borrowed = self.library.borrowed
        return next((each for each in syntax.walk(expression) if borrowed.get(id(each)) == value.place), None)

    def _borrow(self, source: Syntax, argument: Operand, scope: Scope) -> Borrow | None:
        """Makes an argument writable where it is in its variable."""
        if isinstance(source, syntax.Call) and isinstance(argument, Held) and self.lent_in(source, argument):
            return partial(_as_it_is, argument)
        root = syntax.index_path(source)[0] if id(source) in self.library.last_uses else None
        variable = scope.get(root.name) if isinstance(root, syntax.Name) else None
        if not variable or not variable.assignable or not isinstance(argument, Held):
            return None
        before = variable.operand
        if not isinstance(before, Held) or not before.is_sequence or not argument.is_sequence:
            return None
        argument = self.builder.checked(argument)
        if before.region.store is not argument.region.store:
            return None

        def borrow() -> Held:
            held = within(self.own(variable))
            self.library.borrowed[id(source)] = held.place
            return held

        def within(home: Held) -> Held:
            if home.place == before.place:
                return argument
            if argument.place == before.place:
                return home
            size, new_size = units(argument.type, argument.row), units(argument.type, home.row)
            first = words.divided(self.builder.difference(argument.region.start, before.region.start), size)
            start = words.add(home.region.start, words.scaled(first, new_size))
            region = Region(home.region.store, start, words.scaled(argument.length, new_size))
            return self.builder.checked(replace(argument, place=region))

        self.library.lenders.append(variable)
        return borrow

    # Built in

    def _statement(self, name: str, arguments: list[Operand], at: Location) -> None:
        builder = self.builder
        if name != "require":
            self.context(self.library.active[-1].context, at)
            builder.emit(Forget(Home.KEY if name == "forget_key" else Home.MESSAGE))
            return
        status = builder.number(arguments[1], at).word if isinstance(arguments[1], Known) else None
        if not isinstance(status, int) or status not in builtins.ERRORS.values():
            raise SourceError(at, f"the second argument is one of {', '.join(builtins.ERRORS)}")
        condition = self.truth(arguments[0], at)
        builder.flush()
        if not (isinstance(condition, int) and condition):
            builder.emit(step := Require(condition, Status(status)))
            self.library.refusals.add(step)

    def _built_in(self, name: str, arguments: list[Operand], call: syntax.Call) -> Operand:
        builder, at = self.builder, call.at

        def make(inside: list[Syntax]) -> Syntax:
            return replace(call, arguments=tuple(inside))

        if not arguments or (all(isinstance(each, Known) for each in arguments) and name != "conceal"):
            return self.computed(make, arguments, at)
        first = arguments[0]
        if name == "len":
            if isinstance(first, Held) and first.is_sequence:
                return Number(builder.checked(first).length, None, is_natural=True)
            if not type_held(first).dimensions:
                raise SourceError(at, f"`len` needs an array, not {described(first)}")
            builder.check(first)
            return Known(type_held(first).dimensions[0])
        if name in ("reveal", "conceal"):
            return self._with_secrecy(first, name == "conceal", at)
        if name in ("rotl", "rotr"):
            return self.operate(name, first, arguments[1], at)
        if name == "concat":
            return self.joined(make, arguments, at, are_elements=False)
        is_public_word = all(is_scalar_word(each) and not is_secret(each) for each in arguments)
        if name == "int" and len(arguments) == 1:
            return self.arithmetic.integer(builder.settled(first), "an `int`", at)
        is_for_control = is_public_word and (self.is_for_control(arguments) or name == "bit")
        if is_for_control and (result := self._on_words(name, arguments, at)):
            return result
        return self.computed(make, arguments, at)

    def _on_words(self, name: str, arguments: list[Operand], at: Location) -> Operand | None:
        first = arguments[0]
        if name in builtins.TYPES and len(arguments) == 1 and (scalar := builtins.TYPES[name].scalar):
            return self.arithmetic.converted(self.builder.settled(first), scalar, at)
        if name == "bit":
            width = (type_held(first).scalar or shape_of(INT).scalar).bits
            position = self.arithmetic.integer(self.builder.settled(arguments[1]), "a bit position", at)
            if isinstance(position.word, int) and position.word >= width:
                return None
            self.builder.require(binary(Operator.BELOW, position.word, width))
            return self.operate("&", self.operate(">>", first, arguments[1], at), Known(1), at)
        if name == "select" and all(type_held(each) == INT for each in arguments[1:]):
            choice, sides = words.truth(self.truth(first, at)), arguments[1:]
            scalar = U32 if any(isinstance(e, Known) and has_no_width(e.value) for e in sides) else None
            x, y = (
                self.builder.number(self.builder.settled(self.coerced(each, Type(scalar), at)), at)
                for each in sides
            )
            picked = binary(
                Operator.AND, binary(Operator.XOR, x.word, y.word), binary(Operator.SUBTRACT, 0, choice)
            )
            return Number(binary(Operator.XOR, y.word, picked), scalar, x.is_natural and y.is_natural)
        return None

    def _with_secrecy(self, value: Operand, secret: bool, at: Location) -> Operand:
        builder = self.builder
        if is_secret(value) == secret:
            return value
        if is_sequence(value):
            raise SourceError(at, "this needs a fixed length; take a slice such as `a[i..i + 16]`")
        if not secret:
            self.note_reveal(value, at)
            return builder.unmasked(value, at)
        if type_held(value).scalar is None:
            raise SourceError(at, "`conceal` needs a value with a type; for a number write, say, `u32(1)`")
        cell = builder.new(type_held(value), True, "concealed")
        builder.write(cell, builder.settled(value), at)
        return cell

    def _cast(self, value: Operand, call: syntax.Call, scope: Scope) -> Operand:
        builder, at, target = self.builder, call.at, self.declared(call.arguments[1], scope)
        scalar = target.type.scalar
        keeps_bytes = scalar and (isinstance(scalar, WordType) or scalar.bits % 8 == 0)
        if isinstance(value, Held) and value.is_sequence and target.is_sequence:
            if value.is_secret or not keeps_bytes:
                raise SourceError(at, "of this array, `cast` needs a fixed length")
            size, count = shape_of(target.type).size, value.region.count
            length = target.length if target.length is not None else words.divided(count, size)
            builder.require_equal(words.scaled(length, size), count)
            return array_of(target.type, value.region)
        if target.is_sequence:
            raise SourceError(at, "`cast` needs a fixed length on both sides, or a run-time one on both")

        def make(inside: list[Syntax]) -> Syntax:
            return syntax.Call(at, "cast", (inside[0], syntax.Given(at, target.type)))

        if not keeps_bytes or not self.is_for_control([value]) or type_held(value).scalar is None:
            return self.computed(make, [value], at)
        builder.foresee(make, [value], at)  # for its errors
        return Held(target.type, builder.as_plain(builder.settled(value), at).place)


def _as_it_is(held: Held) -> Held:
    return held
