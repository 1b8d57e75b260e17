"""Tells one version of maskc's own code from another, for results that are kept or computed elsewhere."""

import hashlib
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

_FOLDERS = ("backends", "compiler", "core", "dsl", "lab", "runtime", "verify")
_PACKAGES = ("maskc", *(f"maskc.{folder}" for folder in _FOLDERS))


@cache
def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@cache
def source_digest(*, portable: bool = False) -> str:
    """Covers every file of maskc. `portable` leaves out the extensions, which each machine compiles anew."""
    skipped = tuple(EXTENSION_SUFFIXES) if portable else ()
    files = [(name, file_digest(path)) for name, path in _files() if not name.endswith(skipped)]
    return hashlib.sha256(repr(files).encode()).hexdigest()


@cache
def _files() -> list[tuple[str, str]]:
    """The name and the path of each, once. A wheel has the folders in `maskc`, and a checkout beside it."""
    files = {}
    for package in _PACKAGES:
        if (spec := find_spec(package)) and spec.origin:
            folder = Path(spec.origin).parent
            for path in folder.rglob("*"):
                if path.parent.name != "__pycache__" and path.is_file():
                    files[Path(*package.split("."), path.relative_to(folder)).as_posix()] = str(path)
    return sorted(files.items())
