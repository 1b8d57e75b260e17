"""Writes what `compile` makes to a folder, which may hold other libraries and the user's own files.

The report of a library lists its files, so the folder needs no other record.
"""

import hashlib
import json
import logging
import re
from collections.abc import Collection, Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from maskc.core.support.errors import MaskcError
from maskc.core.support.output import FileKind, destination, write_files
from maskc.core.support.textfile import read_text

_STANDARD_HEADERS = re.compile(
    "assert|complex|ctype|errno|fenv|float|inttypes|iso646|limits|locale|math|setjmp|signal|strings?|tgmath"
    "|threads|time|uchar|unistd|wchar|wctype|std(align|arg|atomic|bit|bool|ckdint|def|int|io|lib|noreturn)"
)
_REPORT = "_report.json"
_KINDS = {_REPORT: FileKind.REPORT, ".html": FileKind.PAGE}  # by how the name ends
_LARGEST_CODE = 1 << 30


class Library(NamedTuple):
    name: str
    files: dict[str, str]


def kernels_file(name: str, suffix: str) -> str:
    # No name has a hyphen, so this is never a file of another output.
    return f"{name}-kernels{suffix}"


def write_library(folder: Path, library: Library, is_named: bool) -> list[Path]:
    """In place of an earlier one of that name. Unless the user chose the name, it must be of that source."""
    name, files = library
    for file in files:
        destination(folder / file, next((_KINDS[end] for end in _KINDS if file.endswith(end)), FileKind.CODE))
    others = dict(_reports(folder))
    earlier, source = others.pop(name, None), json.loads(files[name + _REPORT])["source"]
    if earlier and earlier["source"] != source and not is_named:
        raise MaskcError(
            f"{folder} holds the library {name} of {earlier['source']}, and {source} would get that name "
            f"too; give another folder or --name, or --name {name} to replace it"
        )
    owners = {file: other for other, report in others.items() for file in report["outputs"]}
    for file in files:
        if file in owners and not _is_shared(file):
            raise MaskcError(
                f"{folder / file} belongs to the library {owners[file]}; give another folder or --name"
            )

    stale = _stale(folder, name, earlier["outputs"] if earlier else {}, {*files, *owners})
    paths = write_files(folder, {file: text.encode() for file, text in files.items()}, stale)
    if _STANDARD_HEADERS.fullmatch(name):
        logging.getLogger("maskc").warning(
            "warning: with its folder on the include path, %s.h hides C's own; give another --name", name
        )
    return paths


def _is_shared(file: str) -> bool:
    """Whether it belongs to a generator, which several libraries may use."""
    return any(
        resources.files("maskc.runtime").joinpath(part, file).is_file() for part in ("", "random", "testing")
    )


def _stale(folder: Path, name: str, digests: Mapping[str, str], needed: Collection[str]) -> list[Path]:
    """What an earlier compile of that name wrote. Its report may be missing, or list no generator."""
    left = [path for path in sorted(folder.glob("*")) if path.name not in needed]
    own = {*digests, *(kernels_file(name, suffix) for suffix in (".S", ".c"))}
    # Nothing says which generator a library without a report uses.
    has_stranger = any(path.stem.endswith(kernels_file("", "")) and path.name not in own for path in left)
    stale = []
    for path in left:
        if (not has_stranger if _is_shared(path.name) else path.name in own) and FileKind.CODE.matches(path):
            digest = hashlib.sha256(read_text(path, _LARGEST_CODE).encode()).hexdigest()
            if digests.get(path.name, digest) == digest:
                stale.append(path)
            else:
                logging.getLogger("maskc").warning(
                    "warning: %s is no longer needed, but was edited, so it stays", path
                )
    return stale


def _reports(folder: Path) -> Iterable[tuple[str, dict[str, Any]]]:
    """Those that lie beside their code, by the library's name. A damaged one counts as none."""
    for path in filter(FileKind.REPORT.matches, sorted(folder.glob(f"*{_REPORT}"))):
        name = path.name.removesuffix(_REPORT)
        try:
            report = json.loads(path.read_bytes())
            if f"{name}.h" in report["outputs"] and report["source"] and (folder / f"{name}.h").exists():
                yield name, report
        except (ValueError, KeyError, TypeError):
            continue
