"""Stages statements. Each method says whether every path through its statement has returned."""

from abc import abstractmethod
from collections.abc import Sequence

from maskc.compiler.control import words
from maskc.compiler.control.builder import is_known
from maskc.compiler.control.calls import SMALL_FUNCTION, Calls
from maskc.compiler.control.expressions import Subscript
from maskc.compiler.control.hints import Hint, Restart
from maskc.compiler.control.mentions import Mentions, has_effect, is_same, last_uses, reads_in, roots
from maskc.compiler.control.operands import (
    Held,
    Known,
    Number,
    Operand,
    Scope,
    Variable,
    described,
    is_bit,
    is_secret,
    is_sequence,
    type_held,
)
from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.syntax import Syntax
from maskc.compiler.frontend.unroller import Unroller
from maskc.compiler.frontend.values import NeedsControl, Value
from maskc.compiler.frontend.variables import Binding
from maskc.core.control import Block, If, Leave, Load, Step, While
from maskc.core.support.errors import Location, SourceError

_ALWAYS_UNROLLED = 4  # turns


class Statements(Calls):
    depth = 0  # of the run-time loops and branches around the statement

    @abstractmethod
    def leave(self, values: list[Operand], at: Location) -> None:
        """Returns from the function being staged."""

    def block(self, block: syntax.Block, outer: Scope) -> bool:
        scope = dict(outer)
        return any(self._statement_returns(statement, scope) for statement in block)

    def _statement_returns(self, statement: Syntax, scope: Scope) -> bool:
        self.library.spend(statement.at)
        match statement:
            case syntax.Let():
                self._let(statement, scope)
            case syntax.Assign(_, target, value):
                self._assign_all([target], value, scope)
            case syntax.Unpack(_, targets, value, False):
                self._assign_all(targets, value, scope)
            case syntax.Unpack(_, targets, value):
                names = [each for each in targets if isinstance(each, syntax.Name)]
                for name, operand in zip(names, self._values(value, len(names), scope), strict=True):
                    scope[name.name] = self.declare(name.name, operand, name.at)
            case syntax.Call(at, name):
                if self.call(statement, scope):
                    raise SourceError(at, f"what `{name}` gives is not used; assign it")
            case syntax.If(_, branches, otherwise):
                return self._if(branches, otherwise, scope)
            case syntax.For() | syntax.While() if self._is_fixed(statement, scope):
                pass
            case syntax.For():
                return self._for(statement, scope)
            case syntax.While():
                return self._while(statement, scope)
            case syntax.Return(at, values):
                self.library.last_uses.update(map(id, last_uses(values, None)))
                is_call = len(values) == 1 and isinstance(values[0], syntax.Call)
                self.leave(
                    self._results(values[0], scope) if is_call else self.evaluate_all(values, scope), at
                )
                return True
        return False

    # Assignments

    def _let(self, let: syntax.Let, scope: Scope) -> None:
        if let.value is not None:
            value = self.evaluate(let.value, scope)
            if let.type is not None:
                value = self.as_declared(value, self.declared(let.type, scope), let.value.at)
            elif isinstance(value, Known) and not isinstance(value.value, bool):
                value = self.coerced(value, type_held(value), let.value.at)
            scope[let.name] = self.declare(let.name, value, let.at)
            return
        if let.type is None:
            raise SourceError(let.at, f"`{let.name}` needs a type or a value")
        declared = self.declared(let.type, scope)
        variable = self.declare(let.name, Known(self.library.evaluator.zero(declared.type, let.at)), let.at)
        if declared.is_sequence:
            if declared.length is None:
                raise SourceError(let.type.at, f"`{let.name}` needs a length, as in `u8[len(text)]`")
            self.zeroed_sequence(variable, declared.type, declared.length)
        scope[let.name] = variable

    def _results(self, source: Syntax, scope: Scope) -> list[Operand]:
        return self.call(source, scope) if isinstance(source, syntax.Call) else [self.evaluate(source, scope)]

    def _values(self, source: Syntax, count: int, scope: Scope) -> list[Operand]:
        values = self._results(source, scope)
        if len(values) != count:
            raise SourceError(
                source.at, f"expected {count} value{'s' * (count > 1)}, found {len(values) or 'none'}"
            )
        return values

    def _assign_all(self, targets: Sequence[Syntax], source: Syntax, scope: Scope) -> None:
        steady = [each for each in targets if self._stays_in_place(each, targets, source, scope)]
        self.library.last_uses.update(map(id, last_uses([source], steady)))
        values = self._values(source, len(targets), scope)
        if len(targets) == 1:
            self._assign(targets[0], values[0], source, scope)
            return
        waiting = [
            self.declare("result", value, target.at) for target, value in zip(targets, values, strict=True)
        ]
        for target, variable in zip(targets, waiting, strict=True):
            self._assign(target, self.read(variable), source, scope)

    def _stays_in_place(
        self, target: Syntax, targets: Sequence[Syntax], source: Syntax, scope: Scope
    ) -> bool:
        """Whether its bounds are the same when it is assigned as before `source` is evaluated."""
        declarations = self.library.program.declarations
        bounds = [each for step in syntax.index_path(target)[1] for each in (step.start, step.stop) if each]
        read = +reads_in(bounds)
        called = {each.name for each in syntax.walk(*bounds) if isinstance(each, syntax.Call)}
        may_read_context = any(
            isinstance(declarations.get(name), syntax.ContextVariable | syntax.Function)
            for name in (read.keys() - scope.keys()) | called
        )
        if may_read_context and has_effect(source, declarations):
            return False
        return read.keys().isdisjoint(roots(targets))

    def _assign(self, target: Syntax, value: Operand, source: Syntax, scope: Scope) -> None:
        (root, path), at = syntax.index_path(target), source.at
        if not isinstance(root, syntax.Name):
            raise SourceError(target.at, "only a variable, or an element or a slice of one, can be assigned")
        variable = self.find(root.name, scope, root.at)
        if variable is None or not variable.assignable:
            cause = "is a loop index" if variable else "is not a variable; declare one with `let`"
            raise SourceError(root.at, f"cannot assign to `{root.name}`: it {cause}")
        old = variable.home or variable.operand
        if type_held(old).scalar is None and type_held(value).scalar:
            hint = "give it a type where it is declared, or write `int(x)`"
            raise SourceError(at, f"`{root.name}` holds integers, not {described(value)}; {hint}")
        if not path:
            length = old.length if isinstance(old, Held) and old.is_sequence else None
            is_condition = is_bit(value) and is_bit(old) and type_held(old) == type_held(value)
            self.assign(
                variable, value if is_condition else self.coerced(value, type_held(old), at, length), at
            )
            return
        if is_same(self.lent_in(source, value), target):
            return  # the call has worked in place
        site = self.site("value", at)
        value = self.copied(value, at) if self.has_hint(Hint.COPY, site) else value
        since = self.library.tick()
        subscripts = self.subscripts(path, scope)
        self.still_holds(value, since, site)
        if self._is_for_a_kernel(variable, subscripts, value):
            self.assign(variable, self._with_part(self.read(variable), subscripts, value, at), at)
        else:
            self._assign_part(variable, subscripts, value, at)

    def _is_for_a_kernel(self, variable: Variable, subscripts: list[Subscript], value: Operand) -> bool:
        """Or for the compiler, if all is known."""
        old = variable.operand
        if not all(each.is_known for each in subscripts) or is_sequence(old):
            return False
        if isinstance(old, Held) and old.row and old is variable.home:
            return False
        is_known = isinstance(old, Known) and isinstance(value, Known)
        return is_known or is_secret(old) or is_secret(value) or self.builder.is_open(old)

    def _with_part(self, old: Operand, subscripts: list[Subscript], value: Operand, at: Location) -> Operand:
        def path(base: Syntax) -> Syntax:
            for each in subscripts:
                bounds = (
                    syntax.Given(each.at, bound.value) for bound in each.operands if isinstance(bound, Known)
                )
                base = syntax.Index(each.at, base, *bounds)
            return base

        def statements(inside: list[Syntax], names: list[str]) -> list[Syntax]:
            return [
                syntax.Let(at, names[0], None, inside[0]),
                syntax.Assign(at, path(syntax.Name(at, names[0])), inside[1]),
            ]

        (part,) = self.builder.foresee(lambda inside: path(inside[0]), [old], at)
        value = self.coerced(value, type_held(Known(part)), at)
        given: list[Syntax] = [syntax.Given(at, self.builder.symbolic(each, at)) for each in (old, value)]
        values = self._foreseen(statements(given, ["whole"]), ["whole"])
        assert values
        return self.builder.outlined(statements, [old, value], values, at)[0]

    def _foreseen(self, statements: Sequence[Syntax], names: Sequence[str]) -> list[Value] | None:
        """What these variables then hold; None if the statements return."""

        def work(unroller: Unroller) -> list[Value] | None:
            scope: dict[str, Binding] = {}
            if any(unroller.statement(each, scope) for each in statements):
                return None
            return [scope[name].value for name in names]

        return self.library.evaluator.run(work)

    def _assign_part(
        self, variable: Variable, subscripts: list[Subscript], value: Operand, at: Location
    ) -> None:
        for subscript in subscripts:
            for bound in filter(is_secret, subscript.operands):
                self.builder.number(self.builder.settled(bound), subscript.at, "an index")
        if not is_sequence(variable.operand) and (is_secret(variable.operand) or is_secret(value)):
            for subscript in subscripts:
                if not subscript.is_known:
                    self.prefer_rows(variable, subscript)
        whole = self.own(variable, is_secret(value))
        if is_secret(value) and not whole.is_secret and not whole.is_sequence:
            self.assign(variable, value, at)  # for its error, or to start again
            return
        self._write_part(whole, subscripts, value, at)

    def _write_part(self, whole: Held, subscripts: Sequence[Subscript], value: Operand, at: Location) -> None:
        if not subscripts:
            value = self.coerced(value, whole.type, at, whole.length if whole.is_sequence else None)
            self.store(whole, value, at)
            return
        if not whole.type.dimensions and not whole.is_sequence:
            raise SourceError(subscripts[0].at, f"{whole.type} is not an array; for a bit write `bit(x, i)`")
        rows = self.addressable(whole, at)
        self._write_part(self.narrowed(rows, subscripts[0]), subscripts[1:], value, at)
        if rows.place != whole.place:
            self.builder.write(whole, rows, at)

    # Branches and loops

    def _if(
        self, branches: Sequence[tuple[Syntax, syntax.Block]], otherwise: syntax.Block, scope: Scope
    ) -> bool:
        if not branches:
            return self.block(otherwise, scope)
        (source, block), at = branches[0], branches[0][0].at
        value = self.evaluate(source, scope)
        condition = self.truth(value, at)
        if isinstance(condition, int):
            return self.block(block, scope) if condition else self._if(branches[1:], otherwise, scope)
        site = self.site("condition", at)
        condition = self.builder.steady(condition) if self.has_hint(Hint.COPY, site) else condition
        since, step = self.library.tick(), If(condition, [])
        with self.pinned(Mentions.of(syntax.If(at, tuple(branches), otherwise)).assigned, scope, at):
            self.still_holds(Number(condition, None), since, site)
            self.depth += 1
            with self.on_one_path(scope), self.builder.into(step.then):
                returns = self.block(block, scope)
            with self.on_one_path(scope), self.builder.into(step.otherwise):
                returns &= self._if(branches[1:], otherwise, scope)
            self.depth -= 1
            self.builder.emit(step)
        return returns

    def _is_fixed(self, loop: syntax.For | syntax.While, scope: Scope) -> bool:
        """If so, it has been added to the outline whole."""
        mentions, at, builder = Mentions.of(loop), loop.at, self.builder
        found = {name: self.find(name, scope, at) for name in mentions.named}
        variables = {name: each for name, each in found.items() if each}
        assigned = [name for name in mentions.assigned if name in variables]
        for each in variables.values():
            is_integer = type_held(each.operand).scalar is None and not isinstance(each.operand, Known)
            if is_sequence(each.operand) or (is_integer and not is_secret(each.operand)):
                return False
        if not all(variables[name].assignable for name in assigned):
            return False
        operands = [self.read(each) for each in variables.values()]

        def statements(inside: list[Syntax], names: list[str]) -> list[Syntax]:
            opening = [syntax.Let(at, name, None, each) for name, each in zip(variables, inside, strict=True)]
            closing = [
                syntax.Let(at, new, None, syntax.Name(at, old))
                for new, old in zip(names, assigned, strict=True)
            ]
            return [*opening, loop, *closing]

        try:
            given: list[Syntax] = [syntax.Given(at, builder.symbolic(each, at)) for each in operands]
            values = self._foreseen(statements(given, assigned), assigned)
        except NeedsControl:
            return False
        is_small = self.library.evaluator.steps <= SMALL_FUNCTION
        if values is None or (is_small and self.is_for_control(operands) and not all(map(is_known, values))):
            return False
        for name, value in zip(assigned, builder.outlined(statements, operands, values, at), strict=True):
            self.assign(variables[name], value, at)
        if any(self._hides_a_name(each) for each in variables.values()):
            builder.flush()  # or it would go on hiding that name from the kernel's later loops
        return True

    def _hides_a_name(self, variable: Variable) -> bool:
        tables = self.library.program.declarations, builtins.TYPES, builtins.ERRORS
        return not self.is_member(variable) and any(variable.name in each for each in tables)

    def _for(self, loop: syntax.For, scope: Scope) -> bool:
        builder, site = self.builder, self.site(loop.at)
        bounds = self.evaluate_all([loop.start, loop.stop], scope)
        start, stop = (
            self.arithmetic.integer(builder.settled(bound), "a loop's bound", source.at)
            for bound, source in zip(bounds, (loop.start, loop.stop), strict=True)
        )
        if not isinstance(start.word, int) or not isinstance(stop.word, int):
            return self._counted(loop, start, stop, scope, None)
        turns = range(words.signed(start.word), words.signed(stop.word))
        if turns.stop < turns.start:
            raise SourceError(
                loop.start.at, f"{turns.start}..{turns.stop} runs backwards; count up and subtract the index"
            )
        if len(turns) <= _ALWAYS_UNROLLED or self.has_hint(Hint.UNROLL, site):
            return any(
                self.block(
                    loop.body, scope | {loop.name: self.declare(loop.name, Known(turn), loop.at, False)}
                )
                for turn in turns
            )
        try:
            return self._counted(loop, start, stop, scope, len(turns))
        except SourceError:  # the body may need to know its index
            raise Restart(Hint.UNROLL, site) from None

    def _counted(
        self, loop: syntax.For, start: Number, stop: Number, scope: Scope, turns: int | None
    ) -> bool:
        builder = self.builder
        first, last = builder.steady(start.word), builder.steady(stop.word)
        with self.pinned(Mentions.of(loop).assigned, scope, loop.at), self.repeating():
            self.depth += 1
            with builder.counting(first, last, loop.name) as word, self.on_one_path(scope):
                if turns is not None and isinstance(word, Load):
                    self.library.short_loops[word.region.store] = self.site(loop.at), turns
                index = self.declare(loop.name, Number(word, None, start.is_natural), loop.at, False)
                self.block(loop.body, scope | {loop.name: index})
                builder.flush()
            self.depth -= 1
        return False

    def _while(self, loop: syntax.While, scope: Scope) -> bool:
        builder, opening, body = self.builder, list[Step](), list[Step]()
        with self.pinned(Mentions.of(loop).assigned, scope, loop.at), self.repeating():
            self.depth += 1
            with builder.into(opening):
                condition = self.truth(self.evaluate(loop.condition, scope), loop.condition.at)
            with self.on_one_path(scope), builder.into(body):
                self.block(loop.body if condition != 0 else (), scope)
            self.depth -= 1
        if opening:
            around = Block([])
            around.body.append(While(1, [*opening, If(words.negation(condition), [Leave(around)]), *body]))
            builder.emit(around)
        else:
            builder.emit(While(condition, body))
        return isinstance(condition, int) and condition != 0
