"""Tells one version of maskc's own code from another, for results that are kept or computed elsewhere."""

import hashlib
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

_FOLDERS = ("backends", "compiler", "core", "dsl", "lab", "runtime", "verify")
_PACKAGES = ("maskc", *(f"maskc.{folder}" for folder in _FOLDERS))


@cache
def source_digest(portable: bool = False) -> str:
    """Covers every file of maskc. `portable` leaves out the extensions, which each machine compiles anew."""
    digest, skipped = hashlib.sha256(), tuple(EXTENSION_SUFFIXES) if portable else ()
    folders = {Path(spec.origin).parent for spec in map(find_spec, _PACKAGES) if spec and spec.origin}
    for folder in sorted(folders, key=lambda folder: folder.name):
        for path in sorted(folder.rglob("*")):
            if path.parent.name != "__pycache__" and path.is_file() and not path.name.endswith(skipped):
                digest.update(bytes(path.relative_to(folder)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
