"""Keeps what `maskc compile` writes on disk, so that a repeat does not even import the compiler.

The key holds what is known beforehand: the flags, the files named, a model file, maskc's own code and
Python's version, which the report states. What the file uses is known only once it is parsed, so the entry
lists each path where a `use` may look and what was there.
A proof of machine code also depends on the toolchain.

The Python API does without this: a process that lives on may be running other code than is on the disk.
"""

import json
import logging
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from maskc.capi.library_folder import Library
from maskc.core.support import limits
from maskc.core.support.cache import memoized
from maskc.core.support.errors import MaskcError
from maskc.core.support.textfile import read_file
from maskc.core.support.toolchain import ARM_CC

_Entry = dict[str, Any]

_LOG = logging.getLogger("maskc")


def cached_library(
    source: str, flags: Mapping[str, Any], mode: Mapping[str, Any] | None, **request: Any
) -> Library:
    """Takes the keywords of `Options`, `Mode` and `make_library`. Only what was accepted leaves an entry."""

    def named_files() -> list[str]:
        modes = [
            name.removesuffix(".mask") for name in (mode or {}).get("name", ()) if name.endswith(".mask")
        ]
        own = [f"{name}.{suffix}" for name in modes for suffix in ("mask", "toml")]
        return [_sighting(path) for path in (source, f"{source}.mask", flags.get("model", ""), *own)]

    def reuse(entry: _Entry) -> bool:
        if not _is_unchanged(entry["seen"]) or (
            entry["toolchain"] and entry["toolchain"] != ARM_CC.version()
        ):
            return False
        for warning in entry["warnings"]:
            _LOG.warning("%s", warning)
        return True

    files = named_files()
    entry = memoized(
        json.dumps(
            ["compile", platform.python_version(), source, flags, mode, request, files], sort_keys=True
        ),
        lambda: _compiled(source, flags, mode, request),
        keep=lambda entry: (
            files == named_files() and _is_unchanged(entry["seen"])
        ),  # nothing was edited since
        reuse=reuse,
    )
    return Library(*entry["library"])


def _compiled(
    source: str, flags: Mapping[str, Any], mode: Mapping[str, Any] | None, request: Mapping[str, Any]
) -> _Entry:
    from maskc import api
    from maskc.compiler.frontend.library import load
    from maskc.compiler.options import Options

    options = Options(**flags)
    program = load(source, needs_export=mode is None)

    def sightings() -> dict[str, str]:
        searched = {path: _sighting(path) for path in set(map(str, program.searched))}
        return searched | {path: _sighting_of(path, digest) for path, digest in program.digests.items()}

    seen = sightings()
    with _recorded_warnings() as warnings:
        library = api.make_library(
            program, options=options, mode=api.Mode(**mode) if mode else None, **request
        )
    seen = sightings() | seen  # a mode reads further files
    toolchain = json.loads(library.files[f"{library.name}_report.json"])["build"]["toolchain"]
    return {"seen": seen, "toolchain": toolchain, "warnings": warnings, "library": library}


def _is_unchanged(seen: Mapping[str, str]) -> bool:
    return all(_sighting(path) == sighting for path, sighting in seen.items())


def _sighting(path: str) -> str:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return "no file"
    try:
        return _sighting_of(path, read_file(Path(path), limits.SOURCE_BYTES).sha256)
    except MaskcError:
        return "unreadable"


def _sighting_of(path: str, digest: str) -> str:
    """Where a link leads matters too: a file that is reached twice is read once."""
    return f"{digest} {Path(path).resolve()}"


@contextmanager
def _recorded_warnings() -> Iterator[list[str]]:
    warnings = []

    def record(entry: logging.LogRecord) -> bool:
        warnings.append(entry.getMessage())
        return True

    _LOG.addFilter(record)  # a handler would displace the one that prints to stderr
    try:
        yield warnings
    finally:
        _LOG.removeFilter(record)
