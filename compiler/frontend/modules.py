"""Reads files into modules. A module is a file with those that it plainly uses: they have one set of names.

In the program, what the module of `use "aes" as aes` declares as `encrypt` is called `aes.encrypt`.
"""

import os
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from maskc.compiler.frontend import builtins, syntax
from maskc.compiler.frontend.parser import parse
from maskc.compiler.frontend.renaming import Renamer
from maskc.core.support import limits
from maskc.core.support.errors import SourceError
from maskc.core.support.textfile import read_file


@dataclass
class Module:
    name: str  # in the whole program; empty for the main file
    declared: dict[str, syntax.Declaration] = field(default_factory=dict)  # as its files spell them
    inner: dict[str, "Module"] = field(default_factory=dict)  # by the name after `as`
    files: list[Path] = field(default_factory=list)
    context: str | None = None  # the name of its context, if that is not its own

    def declare(self, declaration: syntax.Declaration) -> None:
        name = declaration.name
        if name in builtins.TYPES or name in builtins.ARITIES:
            raise SourceError(declaration.at, f"`{name}` is built in; choose another name")
        if name in self.declared:
            raise SourceError(declaration.at, f"`{name}` is already declared at {self.declared[name].at}")
        self.declared[name] = declaration

    def named(self, name: str) -> "Module":
        inner = {alias: module.named(f"{name}.{alias}") for alias, module in self.inner.items()}
        return replace(self, name=name, inner=inner)

    def full_name(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name

    def export_name(self, name: str) -> str:
        return f"{self.name}_{name}" if self.name else name

    def declarations(
        self, in_main: Container[str], exports: Collection[str] = (), shared: Mapping[str, str] | None = None
    ) -> list[syntax.Declaration]:
        """Its own and those of the modules within it, under their names in the program.

        `in_main` are the names that have no prefix there. `shared` has the modules outside that it may name,
        and those of their names that stand for others.
        """

        def rename(name: str) -> str:
            if name in self.declared:
                return self.export_name(name) if name in exports else self.full_name(name)
            if name in builtins.HIDEABLE or name in builtins.ERRORS:
                return builtins.UNHIDDEN + name if name in in_main else name
            module, _, rest = name.partition(".")
            if rest and shared and module in shared and module not in self.inner:
                return shared.get(name, name)
            return name if name in builtins.TYPES or name in builtins.ARITIES else self.full_name(name)

        found = [each for module in self.inner.values() for each in module.declarations(in_main)]
        for declaration in self.declared.values():
            if isinstance(declaration, syntax.ContextVariable | syntax.Function):
                declaration = replace(
                    declaration, context=self.name if self.context is None else self.context
                )
            try:
                found.append(Renamer(rename).declaration(declaration) if self.name or shared else declaration)
            except RecursionError:
                deep = f"`{declaration.name}` nests deeper than the limit of {limits.NESTING}"
                raise SourceError(declaration.at, deep) from None
        return found


class Reader:
    """`library` is where a `use` looks when the file is not beside the one that uses it."""

    def __init__(self, library: Path) -> None:
        self.sources: dict[str, str] = {}  # the text of each file, by the name that locations give it
        self.digests: dict[str, str] = {}  # and its SHA-256
        self.searched: list[Path] = []  # where each `use` may look
        self._library = library
        self._count = 0

    def read(self, path: Path, module: Module) -> tuple[syntax.Syntax, ...]:
        """Adds a file to a module. Gives what stands in the file itself."""
        self._count = 0
        return self._read(path, module, ())

    def _read(self, path: Path, module: Module, users: tuple[Path, ...]) -> tuple[syntax.Syntax, ...]:
        text, self.digests[str(path)] = read_file(path, limits.SOURCE_BYTES)
        self.sources[str(path)] = text
        self._count += 1
        module.files.append(path.resolve())
        items = parse(str(path), text)
        for item in items:
            if isinstance(item, syntax.Use):
                self._use(item, path.parent, module, (*users, path.resolve()))
            elif isinstance(item, syntax.Declaration):
                module.declare(item)
        return items

    def _use(self, use: syntax.Use, folder: Path, module: Module, users: tuple[Path, ...]) -> None:
        places = [folder / use.path, self._library / use.path]
        if use.path.isidentifier():
            places.append(self._library / "examples" / f"{use.path}.mask")
        self.searched += places
        # Path.is_file would raise on a name that is too long.
        path = next(filter(os.path.isfile, places), None)
        if path is None:
            raise SourceError(use.at, "no such file beside this one or in the bundled library")
        if path.resolve() in users:
            cycle = " -> ".join(user.name for user in (*users[users.index(path.resolve()) :], path))
            raise SourceError(use.at, f"files use each other in a cycle: {cycle}")
        if use.name:
            module = module.inner.setdefault(use.name.name, Module(module.full_name(use.name.name)))
            if module.files[:1] not in ([], [path.resolve()]):
                raise SourceError(use.name.at, f"`{use.name.name}` already names {module.files[0].name}")
        if path.resolve() in module.files:
            return
        if self._count >= limits.FILES:
            raise SourceError(use.at, f"this program is past the limit of {limits.FILES} files")
        self._read(path, module, users)
