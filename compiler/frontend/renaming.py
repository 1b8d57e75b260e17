"""Gives the declarations of a `use ... as`, and each mention of them, their names in the whole program."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from maskc.compiler.frontend import syntax
from maskc.compiler.frontend.syntax import Syntax


class Renamer:
    """`rename` takes every name that is not a variable's."""

    def __init__(self, rename: Callable[[str], str]) -> None:
        self._rename = rename

    def declaration(self, old: syntax.Declaration) -> syntax.Declaration:
        new = replace(old, name=self._rename(old.name))
        match new:
            case syntax.Function(parameters=parameters, results=results, body=body):
                variables: set[str] = set()
                slots = []
                for slot in parameters:
                    slots.append(self._part(slot, variables))
                    variables.add(slot.name)
                new.parameters, new.results = tuple(slots), self._part(results, variables)
                new.body = self._block(body, variables)
            case syntax.FieldDeclaration(definition=syntax.Call(arguments=arguments) as definition):
                new.definition = replace(definition, arguments=self._part(arguments, set()))
            case syntax.Const(type=type, value=value):
                new.type, new.value = type and self._type(type, set()), self._part(value, set())
            case syntax.ContextVariable(slot=slot):
                new.slot = replace(self._part(slot, set()), name=new.name)
            case syntax.Choice(circuits=circuits):
                new.circuits = self._part(circuits, set())
        return new

    def _block(self, block: syntax.Block, outer: set[str]) -> syntax.Block:
        variables = set(outer)
        return tuple(self._part(statement, variables) for statement in block)

    def _type(self, type: Syntax, variables: set[str]) -> Syntax:
        """No variable hides a type."""
        root, path = syntax.index_path(type)
        return self._indexed(self._part(root, set()), path, variables)

    def _indexed(self, root: Syntax, path: list[syntax.Index], variables: set[str]) -> Syntax:
        for step in path:
            root = syntax.Index(step.at, root, *self._part((step.start, step.stop), variables))
        return root

    def _part(self, part: Any, variables: set[str]) -> Any:
        """A `let` adds to `variables`."""
        match part:
            case tuple():
                return tuple(self._part(each, variables) for each in part)
            case syntax.Name(at, name):
                return part if name in variables else syntax.Name(at, self._rename(name))
            case syntax.Index():
                root, path = syntax.index_path(part)
                return self._indexed(self._part(root, variables), path, variables)
            case syntax.Call(at, "cast", (value, type)):
                return syntax.Call(at, "cast", (self._part(value, variables), self._type(type, variables)))
            case syntax.Call(at, name, arguments):
                return syntax.Call(at, self._rename(name), self._part(arguments, variables))
            case syntax.Slot(type=type):
                return replace(part, type=self._type(type, variables))
            case syntax.Let(at, name, type, value):
                let = syntax.Let(at, name, type and self._type(type, variables), self._part(value, variables))
                variables.add(name)
                return let
            case syntax.Unpack(_, targets, value, True):
                unpack = replace(part, value=self._part(value, variables))
                variables.update(target.name for target in targets if isinstance(target, syntax.Name))
                return unpack
            case syntax.For(at, name, start, stop, body):
                start, stop = self._part((start, stop), variables)
                return syntax.For(at, name, start, stop, self._block(body, {*variables, name}))
            case syntax.While(at, condition, body):
                return syntax.While(at, self._part(condition, variables), self._block(body, variables))
            case syntax.If(at, branches, otherwise):
                pairs = (
                    (self._part(test, variables), self._block(body, variables)) for test, body in branches
                )
                return syntax.If(at, tuple(pairs), self._block(otherwise, variables))
            case Syntax() if not isinstance(part, syntax.Given):
                return part.__class__(
                    *(self._part(getattr(part, each.name), variables) for each in fields(part))
                )
        return part
