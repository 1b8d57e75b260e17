"""Evaluates an expression at compile time if it can, else in the control program, and else in a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from maskc.compiler.control import words
from maskc.compiler.control.arithmetic import BITWISE, is_scalar_word
from maskc.compiler.control.builder import Make
from maskc.compiler.control.hints import Hint, Restart
from maskc.compiler.control.mentions import has_effect
from maskc.compiler.control.operands import (
    INT,
    Held,
    Known,
    Number,
    Operand,
    Scope,
    Variable,
    array_of,
    condition,
    described,
    is_bit,
    is_secret,
    is_sequence,
    shape_of,
    type_held,
    units,
)
from maskc.compiler.control.transfers import element_at
from maskc.compiler.control.variables import Variables
from maskc.compiler.control.words import binary
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.comparing import COMPARISONS
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.values import NeedsControl, Type, checked_type
from maskc.core.algebra.scalars import U32, U64
from maskc.core.algebra.scalars import Word as WordType
from maskc.core.control import If, Load, Operator, Region, Set, Step, Word
from maskc.core.support.errors import Location, SourceError

_LONGEST_IN_PLACE = 64  # bytes of public arrays that an operator takes without a kernel
_MOST_TURNS_FOR_AN_INDEX = 64  # of a loop that is unrolled so that its index into a secret is known

_MIDDLE, _HOLDS = "%.middle", "%.holds"  # names that no program has; a kernel calls them by their ends


class Declared(NamedTuple):
    """A type as the source gives it."""

    type: Type  # of an element, if it is a sequence
    is_sequence: bool = False
    length: Word | None = None  # of a sequence that states one


class Subscript(NamedTuple):
    start: Operand
    stop: Operand | None
    at: Location

    @property
    def operands(self) -> list[Operand]:
        return [self.start] if self.stop is None else [self.start, self.stop]

    @property
    def is_known(self) -> bool:
        return all(isinstance(each, Known) for each in self.operands)


class Expressions(Variables, ABC):
    @abstractmethod
    def call(self, call: syntax.Call, scope: Scope) -> list[Operand]:
        """Its results."""

    def evaluate(self, expression: Syntax, scope: Scope) -> Operand:
        at = expression.at
        match expression:
            case syntax.Name() if variable := self.find(expression.name, scope, at):
                return self.read(variable)
            case syntax.Chain(_, _, (syntax.Link(_, "and" | "or"), *_)):
                return self._junction(expression, scope)
            case syntax.Chain():
                return self._chain(expression, scope)
            case syntax.Unary(_, "not", operand):
                value = self.evaluate(operand, scope)
                if isinstance(value, Known) or is_secret(value):
                    return self.computed(lambda inside: syntax.Unary(at, "not", inside[0]), [value], at)
                return condition(words.negation(self.truth(value, at)))
            case syntax.Unary(_, operator, operand):
                return self.operate(operator, self.evaluate(operand, scope), None, at)
            case syntax.Index():
                root, path = syntax.index_path(expression)
                variable = self.find(root.name, scope, at) if isinstance(root, syntax.Name) else None
                value = self.evaluate(root, scope) if variable is None else Known(0)
                subscripts = self.subscripts(path, scope)
                value = value if variable is None else self.read(variable)
                for subscript in subscripts:
                    value = self._select(value, subscript, variable)
                return value
            case syntax.ArrayLiteral(_, elements):
                operands = self.evaluate_all(elements, scope)
                return self.joined(lambda inside: syntax.ArrayLiteral(at, tuple(inside)), operands, at, True)
            case syntax.Call():
                results = self.call(expression, scope)
                if len(results) != 1:
                    hint = "; take them with `let a, b = ...`" * bool(results)
                    raise SourceError(at, f"`{expression.name}` gives {len(results) or 'no'} values{hint}")
                return results[0]
        return Known(self.library.evaluator.values(expression)[0])

    def evaluate_all(self, expressions: Sequence[Syntax], scope: Scope) -> list[Operand]:
        """A call in one may assign what an earlier one has read."""
        found = []
        for expression in expressions:
            operand, site = self.evaluate(expression, scope), self.site("operand", expression.at)
            operand = self.copied(operand, expression.at) if self.has_hint(Hint.COPY, site) else operand
            found.append((operand, self.library.tick(), site))
        for each in found:
            self.still_holds(*each)
        return [operand for operand, _, _ in found]

    def computed(self, make: Make, operands: Sequence[Operand], at: Location) -> Operand:
        return self.builder.compute(make, operands, at)[0]

    def is_for_control(self, operands: Sequence[Operand]) -> bool:
        """Whether they are public, and it would neither fold them nor cut a kernel short to use them."""
        builder = self.builder
        is_known = all(isinstance(each, Known) for each in operands)
        return not is_known and not any(is_secret(each) or builder.is_open(each) for each in operands)

    # Conditions

    def truth(self, value: Operand, at: Location) -> Word:
        """Not 0 if it holds."""
        value = self.builder.settled(value)
        if isinstance(value, Known):
            negated = syntax.Unary(at, "not", syntax.Given(at, value.value))
            return int(not self.library.evaluator.values(negated)[0])
        if type_held(value) == Type(U64) and not is_secret(value):
            return self.truth(self.operate("!=", value, Known(0), at), at)
        return self.builder.number(value, at, "a condition").word

    def _junction(self, chain: syntax.Chain, scope: Scope) -> Operand:
        left = self.evaluate(chain.first, scope)
        for link in chain.links:
            is_and, at = link.operator == "and", link.at
            if isinstance(left, Known) and bool(self.truth(left, at)) != is_and:
                return Known(not is_and)
            if is_secret(left) and has_effect(link.operand, self.library.program.declarations):
                raise SourceError(
                    at,
                    f"a secret cannot decide whether the right side of `{link.operator}` runs, and it has a "
                    "`reveal`, a `require` or a change of the context; compute it in a statement of its own",
                )
            if isinstance(left, Known) or is_secret(left):
                right = self.evaluate(link.operand, scope)
                if isinstance(left, Known) and not isinstance(right, Known) and not is_secret(right):
                    left = condition(words.truth(self.truth(right, at)))
                else:
                    left = self.computed(lambda inside: _linked(link, inside), [left, right], at)  # noqa: B023
            else:
                left = self._if_undecided(self.truth(left, at), link, scope)
        return left

    def _if_undecided(self, first: Word, link: syntax.Link, scope: Scope) -> Operand:
        """Joins a run-time condition and the right side, which is evaluated only if it matters."""
        builder, is_and, at = self.builder, link.operator == "and", link.at
        steps, decided = list[Step](), list[Step]()
        with self.on_one_path(scope), builder.into(steps):
            right = self.evaluate(link.operand, scope)
            if is_secret(right):
                result = builder.new(INT, True, "condition")
                bit = self.computed(lambda inside: _linked(link, inside), [Known(is_and), right], at)
                builder.write(result, builder.settled(bit), at)
            else:
                second = self.truth(right, at)
                builder.flush()
                result = builder.new(INT, False, "condition")
                if steps:
                    builder.write(result, condition(words.truth(second)), at)
        if not steps:
            return condition(binary(Operator.AND_THEN if is_and else Operator.OR_ELSE, first, second))
        with builder.into(decided):
            builder.write(result, Known(int(not is_and)), at)
        builder.emit(If(first, steps, decided) if is_and else If(first, decided, steps))
        return replace(result, is_bit=True) if result.is_secret else condition(Load(result.region))

    # Operators

    def _chain(self, chain: syntax.Chain, scope: Scope) -> Operand:
        first, *later = chain.links
        if later and first.operator in COMPARISONS:  # `a < b < c` is `a < b and b < c`, with one `b`
            left, middle = self.evaluate_all([chain.first, first.operand], scope)
            named = {_MIDDLE: self.declare(_MIDDLE, middle, first.at)}
            holds = self.operate(first.operator, left, self.read(named[_MIDDLE]), first.at)
            named[_HOLDS] = self.declare(_HOLDS, holds, first.at)
            rest = syntax.Chain(chain.at, syntax.Name(first.at, _MIDDLE), tuple(later))
            both = syntax.Chain(
                chain.at, syntax.Name(chain.at, _HOLDS), (syntax.Link(later[0].at, "and", rest),)
            )
            return self._junction(both, scope | named)
        value, *others = self.evaluate_all([chain.first, *(link.operand for link in chain.links)], scope)
        for link, other in zip(chain.links, others, strict=True):
            value = self.operate(link.operator, value, other, link.at)
        return value

    def operate(self, operator: str, left: Operand, right: Operand | None, at: Location) -> Operand:
        operands = [left] if right is None else [left, right]

        def make(inside: list[Syntax]) -> Syntax:
            if operator in ("rotl", "rotr"):
                return syntax.Call(at, operator, tuple(inside))
            if right is None:
                return syntax.Unary(at, operator, inside[0])
            return _linked(syntax.Link(at, operator, inside[1]), inside)

        def in_control() -> Operand | None:
            if not all(map(is_scalar_word, operands)):
                return self._on_arrays(operator, left, right, at) if right and operator in BITWISE else None
            first, *rest = map(self.builder.settled, operands)
            return self.arithmetic.apply(operator, first, rest[0] if rest else None, at)

        # A kernel would take an `int` for a word of 32 bits.
        integers = [e for e in operands if type_held(e) == INT and not is_bit(e) and not isinstance(e, Known)]
        is_exact = operator in COMPARISONS or all(type_held(each) == INT for each in operands)
        needs_integers = integers and is_exact and not any(map(is_secret, operands))
        if (self.is_for_control(operands) or needs_integers) and (result := in_control()):
            return result
        try:
            return self.computed(make, operands, at)
        except NeedsControl:
            if any(map(is_secret, operands)) or not (result := in_control()):
                raise
            return result

    def _on_arrays(self, operator: str, left: Operand, right: Operand, at: Location) -> Held | None:
        builder, type = self.builder, type_held(left)
        size = shape_of(type).size
        if (
            type != type_held(right)
            or not isinstance(type.scalar, WordType)
            or size > _LONGEST_IN_PLACE
            or size % 4
        ):
            return None
        if is_sequence(left) or is_sequence(right):
            return None
        result, sides = builder.new(type, False, "array"), []
        for each in (left, right):
            side = builder.as_plain(builder.settled(each), at)
            if not isinstance(side.region.start, int):  # one check of its range, not one for each word
                side = self._aside(side, at)
            sides.append(side.region)
        for offset in range(0, size, 4):
            a, b = (Load(words.part(side, offset, 4)) for side in sides)
            builder.emit(Set(words.part(result.region, offset, 4), binary(BITWISE[operator], a, b)))
        return result

    def _aside(self, plain: Held, at: Location) -> Held:
        copy = self.builder.new(plain.type, False, "copy")
        self.builder.write(copy, plain, at)
        return copy

    def joined(self, make: Make, parts: Sequence[Operand], at: Location, are_elements: bool) -> Operand:
        """An array literal, or a `concat`."""
        builder = self.builder
        if not self.is_for_control(parts):
            return self.computed(make, parts, at)
        (value,) = builder.foresee(make, parts, at)
        type = type_held(Known(value))
        type = replace(type, scalar=next(filter(None, (type_held(each).scalar for each in parts)), None))
        whole, offset = builder.new(type, False, "array"), 0
        for part in parts:
            inner = type.dimensions[1:]
            own = Type(type.scalar, inner if are_elements else (type_held(part).dimensions[0], *inner))
            size = shape_of(own).size
            to = Held(own, words.part(whole.region, offset, size))
            builder.write(to, builder.settled(self.coerced(part, own, at)), at)
            offset += size
        return whole

    # Elements and slices

    def subscripts(self, path: Sequence[syntax.Index], scope: Scope) -> list[Subscript]:
        bounds = iter(self.evaluate_all([e for step in path for e in (step.start, step.stop) if e], scope))
        return [Subscript(next(bounds), next(bounds) if step.stop else None, step.start.at) for step in path]

    def _select(self, array: Operand, subscript: Subscript, variable: Variable | None) -> Operand:
        builder, at = self.builder, subscript.at
        array = array if builder.is_open(array) else builder.settled(array)
        in_memory = isinstance(array, Held) and (array.is_sequence or not array.is_secret or _has_rows(array))
        is_table = isinstance(array, Known) and subscript.stop is None and builder.is_open(subscript.start)
        has_secret = any(map(is_secret, subscript.operands))
        if (subscript.is_known and not in_memory) or is_table or (has_secret and not is_sequence(array)):
            try:
                return self.computed(
                    lambda inside: syntax.Index(at, *inside), [array, *subscript.operands], at
                )
            except NeedsControl:
                if has_secret:
                    raise
        if not type_held(array).dimensions and not is_sequence(array):
            raise SourceError(at, f"{described(array)} is not an array; for a bit write `bit(x, i)`")
        if is_secret(array) and not in_memory:
            self.prefer_rows(variable, subscript)
        return self.narrowed(self.addressable(array, at), subscript)

    def prefer_rows(self, variable: Variable | None, subscript: Subscript) -> None:
        """A secret array is about to be copied for a run-time index, which is better done once or never."""
        read = {
            s
            for e in subscript.operands
            if isinstance(e, Number)
            for s in words.read_by(self._spelled(e.word))
        }
        loops = [self.library.short_loops.get(each) for each in read]
        if loops and all(loop and loop[1] <= _MOST_TURNS_FOR_AN_INDEX for loop in loops):
            raise Restart(Hint.UNROLL, *(loop[0] for loop in loops if loop))
        if (
            variable and not self.is_member(variable) and not is_sequence(variable.operand)
        ) and not self.has_hint(Hint.ROWS, variable.key):
            raise Restart(Hint.ROWS, variable.key)

    def _spelled(self, word: Word) -> Word:
        return words.expanded(word, self.library.definitions)

    def narrowed(self, array: Held, subscript: Subscript) -> Held:
        builder, at = self.builder, subscript.at
        if not array.type.dimensions and not array.is_sequence:
            raise SourceError(at, f"{array.type} is not an array; for a bit write `bit(x, i)`")
        start, extent = self._index(subscript.start, at), array.length
        length = 1 if subscript.stop is None else builder.difference(self._index(subscript.stop, at), start)
        if isinstance(start, int) and isinstance(length, int) and isinstance(extent, int):
            first, stop = words.signed(start), words.signed(start) + words.signed(length)
            if not 0 <= first <= stop <= extent:
                what = f"index {first}" if subscript.stop is None else f"slice {first}..{stop}"
                raise SourceError(at, f"{what} is out of range for {described(array)}")
            if words.can_fail(array.region):  # the part may be in range though the array is not
                array = builder.checked(array)
        elif not builder.is_whole(array.region):  # else each use of the region is checked anyway
            array = builder.checked(array)
            if subscript.stop is None:
                builder.require(binary(Operator.BELOW, start, array.length))
            else:
                builder.require(words.is_within(start, length, array.length))
        first_element = element_at(array, start)
        if subscript.stop is None:
            return first_element
        count = words.scaled(length, units(array.element, array.row))
        return array_of(array.element, Region(array.region.store, first_element.region.start, count))

    def _index(self, operand: Operand, at: Location) -> Word:
        """A u32 that is no `int` is out of range as it is."""
        operand = self.builder.settled(operand)
        if type_held(operand) == Type(U32) and not isinstance(operand, Known):
            return self.builder.number(operand, at, "an index").word
        return self.arithmetic.integer(operand, "an index", at).word

    # Types

    def declared(self, expression: Syntax, scope: Scope) -> Declared:
        root, path = syntax.index_path(expression)
        is_open = bool(path) and isinstance(path[0].start, syntax.Open)
        lengths = [self.evaluate(step.start, scope) for step in path[is_open:]]
        first = lengths.pop(0) if lengths and not is_open and not isinstance(lengths[0], Known) else None
        for length, step in zip(lengths, path[len(path) - len(lengths) :], strict=True):
            if not isinstance(length, Known):
                raise SourceError(step.start.at, "only an array's first length may be a run-time value")
            root = syntax.Index(root.at, root, syntax.Given(step.start.at, length.value))
        type = self.library.evaluator.run(lambda unroller: unroller.type(root, {}))
        if first is None:
            return Declared(type, is_open)
        count = self.arithmetic.integer(
            self.builder.settled(first), "an array's length", path[0].start.at
        ).word
        if isinstance(count, int) and words.signed(count) > 0:
            return Declared(checked_type(type.scalar, (count, *type.dimensions), expression.at))
        return Declared(type, True, count)

    def as_declared(self, value: Operand, declared: Declared, at: Location) -> Operand:
        found = type_held(value)
        if not declared.is_sequence or declared.length is not None:
            return self.coerced(value, declared.type, at, declared.length)
        if is_sequence(value) or not found.dimensions:
            return self.as_sequence(value, declared.type, at)
        element = declared.type
        return self.coerced(value, Type(element.scalar, (found.dimensions[0], *element.dimensions)), at)


def _linked(link: syntax.Link, inside: list[Syntax]) -> Syntax:
    return syntax.Chain(link.at, inside[0], (syntax.Link(link.at, link.operator, inside[1]),))


def _has_rows(array: Held) -> bool:
    """Whether each of its elements is whole rows."""
    return (
        array.row is not None and bool(array.type.dimensions) and array.element.count % array.row.count == 0
    )
