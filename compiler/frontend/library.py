"""Finds the file that a user names: their own, or a bundled example."""

import os
from pathlib import Path

from maskc import dsl
from maskc.compiler.frontend.program import Program
from maskc.core.support.errors import MaskcError

LIBRARY = Path(dsl.__file__).parent
EXAMPLE = "example:"  # before a name that a file may have too


def load(source: str | Path, needs_export: bool = True) -> Program:
    """`source` is a path, or the bare name of a bundled example."""
    return Program(_find(source), LIBRARY, needs_export)


def _find(source: str | Path) -> Path:
    examples = {path.stem: path for path in sorted((LIBRARY / "examples").glob("*.mask"))}
    text, listed = str(source), ", ".join(examples)
    if text.startswith(EXAMPLE):
        if (name := text.removeprefix(EXAMPLE)) not in examples:
            raise MaskcError(f"there is no bundled example {name}; the examples are: {listed}")
        return examples[name]
    # Path.is_file raises on a name that is too long.
    files = [each for each in (text, f"{text}.mask") if os.path.isfile(each)]  # noqa: PTH113
    if text in examples:
        if files:
            raise MaskcError(
                f"{text} is both a file here and a bundled example: write ./{files[-1]} or {EXAMPLE}{text}"
            )
        return examples[text]
    if text not in files and Path(text).name == text:
        stem = text.removesuffix(".mask")
        hint = (
            f"the bundled example is `{stem}`" if stem in examples else f"the bundled examples are {listed}"
        )
        raise MaskcError(f"there is no file {text}; " + (f"write {files[0]}" if files else hint))
    return Path(source)
