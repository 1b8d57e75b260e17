"""Gives variables their values, and memory of their own where they need it.

A variable is at first only a name for what it was given. The builder's clock tells if that is overwritten
while the name is still read; staging then starts again, and makes a copy.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from maskc.compiler.control import words
from maskc.compiler.control.arithmetic import Arithmetic, is_scalar_word
from maskc.compiler.control.builder import Builder
from maskc.compiler.control.hints import Hint, Restart
from maskc.compiler.control.library import Library, Origin
from maskc.compiler.control.operands import (
    INT,
    Held,
    Known,
    Number,
    Operand,
    Pending,
    Scope,
    Variable,
    described,
    is_bit,
    is_secret,
    is_sequence,
    shape_of,
    storage_of,
    type_held,
    units,
)
from maskc.compiler.control.transfers import Settled
from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.values import Type
from maskc.core.algebra.scalars import Word as WordType
from maskc.core.control import Cell, Context, Home, Load, Region, Reveal, Routine, Store, Word, Zero
from maskc.core.support.errors import Location, SourceError


class Variables:
    def __init__(self, library: Library, routine: Routine, path: tuple[Hashable, ...]) -> None:
        self.library, self.builder = library, Builder(library, routine)
        self.arithmetic = Arithmetic(self.builder)
        self.path = path  # the routine, then each call that is being inlined
        self._reads: list[tuple[Operand, int, Hashable]] = []  # of what may be overwritten

    def site(self, *what: Hashable) -> Hashable:
        return self.path, *what

    def has_hint(self, hint: Hint, key: Hashable) -> bool:
        return (hint, key) in self.library.hints

    # Names

    def find(self, name: str, scope: Scope, at: Location) -> Variable | None:
        declaration = self.library.program.declarations.get(name)
        if name in scope or not isinstance(declaration, syntax.ContextVariable):
            return scope.get(name)
        context = self.context(declaration.context, at)
        if name not in self.library.context_variables:
            held, variable = self._member(declaration), Variable(Known(0), name, name, declaration.at)
            context.members.append(words.home_of(held.place))
            self.library.context_variables[name] = replace(variable, operand=held, home=held, is_pinned=True)
        return self.library.context_variables[name]

    def is_member(self, variable: Variable) -> bool:
        return self.library.context_variables.get(variable.name) is variable

    def context(self, name: str, at: Location) -> Context:
        context, routine = self.library.contexts.setdefault(name, Context(name)), self.builder.routine
        if routine.context not in (None, context):
            raise SourceError(
                at, f"`{routine.name}` already uses another file's context, and a call has only one"
            )
        routine.context = context
        return context

    def _member(self, declaration: syntax.ContextVariable) -> Held:
        slot, home = declaration.slot, Home(declaration.part)
        type = self.library.evaluator.run(lambda unroller: unroller.type(slot.type, {}))
        if not slot.secret:
            return Held(type, words.whole(Store(declaration.name, home, shape_of(type).size)))
        if type.scalar is None:
            raise SourceError(slot.at, "an `int` cannot be secret")
        return Held(type, Cell(declaration.name, home, shape_of(type)))

    def declare(self, name: str, operand: Operand, at: Location, assignable: bool = True) -> Variable:
        variable = Variable(operand, name, self.site(name, at), at, assignable)
        self.bind(variable, operand, variable.key)
        return variable

    def bind(self, variable: Variable, operand: Operand, site: Hashable) -> None:
        builder, home = self.builder, None
        if self.has_hint(Hint.COPY, site):
            operand = self.copied(operand, variable.at)
        elif isinstance(operand, Number):
            operand = (
                operand
                if _is_plain_load(operand.word)
                else replace(operand, word=builder.steady(operand.word))
            )
        elif isinstance(operand, Held):
            operand = builder.checked(operand)
            if operand.place in self.library.unclaimed:
                self.library.unclaimed.remove(operand.place)
                home = operand
        if self.has_hint(Hint.ROWS, variable.key) and is_secret(operand) and not is_sequence(operand):
            home = builder.new_rows(type_held(operand), variable.name)
            builder.write(home, builder.settled(operand), variable.at)
            operand = home
        variable.operand, variable.home, variable.borrow = operand, home, None
        variable.bound_at, variable.bound_by = self.library.tick(), site

    def copied(self, operand: Operand, at: Location) -> Operand:
        builder = self.builder
        if isinstance(operand, Number):
            return replace(operand, word=builder.steady(operand.word))
        if not isinstance(operand, Held):
            return operand
        if operand.is_sequence:
            raise SourceError(
                at,
                "this part of an array is read after the array is assigned, and there is no room to copy a "
                "run-time length; copy what you need into an array of a fixed length first",
            )
        if operand.is_secret:  # the next kernel may well read it anyway
            return builder.compute(lambda inside: inside[0], [operand], at)[0]
        copy = builder.new(operand.type, False, "copy")
        builder.write(copy, operand, at)
        return copy

    def read(self, variable: Variable) -> Operand:
        if variable.home is None:
            self.still_holds(variable.operand, variable.bound_at, variable.bound_by)
        if isinstance(variable.operand, Held):
            self.builder.labels[words.home_of(variable.operand.place)] = variable.name.rpartition(".")[2]
        return variable.operand

    def still_holds(self, operand: Operand, since: int, site: Hashable) -> None:
        self._reads.append((operand, since, site))
        if any(self.library.written_at.get(each, 0) > since for each in storage_of(operand)):
            raise Restart(Hint.COPY, site)

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """Round a loop's body, which reads again in the next turn what it has overwritten in this."""
        start, first = self.library.tick(), len(self._reads)
        yield
        for operand, since, site in self._reads[first:]:
            if since < start:
                self.still_holds(operand, since, site)

    # Memory of their own

    def own(self, variable: Variable, secret: bool = False) -> Held:
        """Makes it writable where it is."""
        builder = self.builder
        if variable.borrow:
            variable.operand = variable.home = variable.borrow()
            variable.borrow = None
        if variable.home and variable.operand is not variable.home:
            builder.flush()
        if variable.home and (
            variable.home.is_secret or not secret or variable.is_pinned or variable.home.is_sequence
        ):
            return variable.home
        value = builder.settled(self.read(variable))
        type, secret = type_held(value), secret or is_secret(value)
        if isinstance(value, Held) and value.is_sequence:
            home = self.new_sequence(variable, type, builder.steady(value.length), value.is_secret)
            if value.is_secret and not home.is_secret:
                raise SourceError(
                    variable.at,
                    f"`{variable.name}` is secret, so it cannot be changed in the buffer of a public result; "
                    f"write the final values to a new array, as in `let out: {type}[len({variable.name})]`",
                )
        elif secret and self.has_hint(Hint.ROWS, variable.key):
            home = builder.new_rows(type, variable.name)
        else:
            home = replace(builder.new(type, secret, variable.name), is_bit=is_bit(value))
        self.store(home, value, variable.at)
        variable.operand = variable.home = home
        return home

    def new_sequence(self, variable: Variable, element: Type, length: Word, secret: bool) -> Held:
        """It has no memory until it turns out to be a result."""
        if element.scalar is None:
            raise SourceError(variable.at, "an array of run-time length needs a word or a field")
        secret = secret or self.has_hint(Hint.SECRET, variable.key)
        row = shape_of(element) if secret and not self.has_hint(Hint.UNMASK, variable.key) else None
        count = self.builder.steady(words.scaled(length, units(element, row)))
        store = Store(variable.name, Home.OUTPUT, None, row)
        self.library.origins[store] = Origin(variable, count)
        return Held(element, Region(store, 0, count), is_sequence=True)

    def zeroed_sequence(self, variable: Variable, element: Type, length: Word) -> None:
        home = variable.operand = variable.home = self.new_sequence(variable, element, length, False)
        if home.is_secret:
            self.builder.write(home, Known(self.library.evaluator.zero(element, variable.at)), variable.at)
        else:
            self.builder.emit(Zero(home.region))

    def store(self, to: Held, value: Operand, at: Location) -> None:
        """Of a value of the right type, into a variable's home or a part of it."""
        if to.type == INT and not to.is_sequence and (to.is_secret or to.is_bit) and not is_secret(value):
            self.builder.require_natural(
                self.builder.number(self.builder.settled(value), at)
            )  # it is a word there
        if to.is_secret or not is_secret(value):
            self.builder.write(to, self.builder.settled(value), at)
            return
        origin = self.library.origins.get(to.region.store)
        if origin is None:  # it is a routine's parameter
            raise Restart(Hint.INLINE, self.path[0])
        if not self.has_hint(Hint.UNMASK, origin.variable.key):
            raise Restart(Hint.SECRET, origin.variable.key)
        self.library.unmasked.setdefault(to.region.store, at)
        self.note_reveal(value, at)
        self.unmask(to, value, at)

    def unmask(self, to: Held, value: Operand, at: Location) -> None:
        if isinstance(value, Held) and value.is_secret:
            self.builder.unmask(to, value, at)
        else:
            self.builder.write(to, self.builder.unmasked(value, at), at)

    def note_reveal(self, value: Operand, at: Location) -> None:
        reveal = Reveal("", at, shape_of(type_held(value)))
        self.library.reveals.setdefault(self.builder.routine, []).append(reveal)

    @contextmanager
    def pinned(self, names: Iterable[str], scope: Scope, at: Location) -> Iterator[None]:
        """Round a loop or a branch that assigns these."""
        variables = [scope[name] for name in names if name in scope and scope[name].assignable]
        variables = [each for each in variables if not each.is_pinned]
        for variable in variables:
            self.library.pinned_by[variable] = key = variable.key, at
            self.own(variable, self.has_hint(Hint.SECRET, key))
            variable.is_pinned = True
        self.builder.flush()
        yield
        for variable in variables:
            variable.is_pinned = False

    @contextmanager
    def on_one_path(self, scope: Scope) -> Iterator[None]:
        """Whatever memory a variable gets in a branch is not there after it."""
        others = [(each, replace(each)) for each in scope.values() if not each.is_pinned]
        lenders = [(each, replace(each)) for each in self.library.lenders if not each.is_pinned]
        yield
        for variable, before in (*others, *lenders):
            vars(variable).update(vars(before))

    # Assignment of a whole variable

    def assign(self, variable: Variable, value: Operand, at: Location) -> None:
        builder, home = self.builder, variable.home
        if isinstance(value, Held) and home and value.place == home.place and variable.operand is home:
            return
        if not variable.is_pinned and not (home and home.is_sequence) and not variable.borrow:
            builder.cancel(variable)
            self.bind(variable, value, self.site("=", at))
            return
        home = home or self.own(variable)
        if is_secret(value) and not home.is_secret and not home.is_sequence:
            if self.is_member(variable):
                raise SourceError(
                    at, f"`{variable.name}` is public, but this depends on a secret; `reveal` it"
                )
            raise Restart(Hint.SECRET, self.library.pinned_by[variable])
        if isinstance(value, Held) and isinstance(value.place, Cell) and builder.has_open_outline:
            value = self.copied(value, at)
        if isinstance(value, Pending) and builder.is_open(value) and not home.is_sequence:
            builder.defer(variable, value)
            return
        value = builder.settled(value) if not home.is_sequence else value
        builder.cancel(variable)
        self.store(home, value, at)
        variable.operand = home

    # Types

    def coerced(self, value: Operand, type: Type, at: Location, length: Word | None = None) -> Operand:
        """To `type`, or with a `length` to a sequence of it."""
        builder, found = self.builder, type_held(value)
        if length is not None:
            held = self.as_sequence(value, type, at)
            builder.require_equal(held.length, length)
            return held
        if isinstance(value, Held) and value.is_sequence:
            if not type.dimensions or Type(type.scalar, type.dimensions[1:]) != found:
                raise SourceError(at, f"expected {type}, found {described(value)}")
            builder.require_equal(value.length, type.dimensions[0])
            return Held(type, replace(value.region, count=units(type, value.row)))
        if isinstance(value, Known):
            return Known(self.library.evaluator.coerced(value.value, type, at))
        if found == type:
            return (
                replace(value, is_bit=False) if isinstance(value, Number | Held) and value.is_bit else value
            )
        if found.scalar or found.dimensions != type.dimensions:
            raise SourceError(at, f"expected {type}, found {described(value)}")
        if isinstance(type.scalar, WordType) and not is_secret(value) and not builder.is_open(value):
            return self._typed(builder.settled(value), type, at)
        (typed,) = builder.outlined(
            lambda inside, names: [syntax.Let(at, names[0], syntax.Given(at, type), inside[0])],
            [value],
            [self.library.evaluator.coerced(builder.symbolic(value, at), type, at)],
            at,
        )
        return typed

    def _typed(self, integers: Settled, type: Type, at: Location) -> Settled:
        assert type.scalar
        if is_scalar_word(integers):
            return self.arithmetic.converted(integers, type.scalar, at)
        assert isinstance(integers, Held)
        typed, size = self.builder.new(type, False, "typed"), type.scalar.size
        for index in range(type.count):
            one = Held(Type(None), words.part(integers.region, 4 * index, 4))
            to = Held(Type(type.scalar), words.part(typed.region, size * index, size))
            self.builder.write(to, self.arithmetic.converted(one, type.scalar, at), at)
        return typed

    def as_sequence(self, value: Operand, element: Type, at: Location) -> Held:
        """An array of any length, where each element has an address."""
        found = type_held(value)
        if isinstance(value, Held) and value.is_sequence and found == element:
            return value
        if is_sequence(value) or not found.dimensions:
            wanted = described(Held(element, Cell("", Home.FRAME, shape_of(element)), is_sequence=True))
            raise SourceError(at, f"expected {wanted}, found {described(value)}")
        value = self.coerced(value, Type(element.scalar, (found.dimensions[0], *element.dimensions)), at)
        return Held(element, self.addressable(value, at).region, is_sequence=True)

    def addressable(self, value: Operand, at: Location) -> Held:
        """So that the control program can take any element or slice of it."""
        builder = self.builder
        value = builder.settled(value)
        if not isinstance(value, Held) or not value.is_secret:
            return builder.as_plain(value, at)
        if value.row and value.element.count % value.row.count == 0:
            return value
        rows = builder.new_rows(value.type, "rows")
        builder.write(rows, value, at)
        return rows


def _is_plain_load(word: Word) -> bool:
    return isinstance(word, Load) and not any(True for _ in words.read_to_address(word.region))
