"""Writes what `compile` makes to a folder, which may hold other libraries and the user's own files.

The report of a library lists its files, so the folder needs no other record.
"""

import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from maskc.compiler.errors import MaskcError
from maskc.output import FileKind, destination, write_files

_STANDARD_HEADERS = re.compile(
    "assert|complex|ctype|errno|fenv|float|inttypes|iso646|limits|locale|math|setjmp|signal|strings?|tgmath"
    "|threads|time|uchar|unistd|wchar|wctype|std(align|arg|atomic|bit|bool|ckdint|def|int|io|lib|noreturn)"
)
_REPORT = "_report.json"
_KINDS = {".json": FileKind.REPORT, ".html": FileKind.PAGE}
_RUNTIME = "maskc_"  # how the files that libraries share begin, and no library's name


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
        destination(folder / file, _KINDS.get(Path(file).suffix, FileKind.CODE))
    others = dict(_reports(folder))
    earlier, source = others.pop(name, None), json.loads(files[name + _REPORT])["source"]
    if earlier and earlier["source"] != source and not is_named:
        raise MaskcError(
            f"{folder} holds the library {name} of {earlier['source']}, and {source} would get that name "
            f"too; give another folder or --name, or --name {name} to replace it"
        )
    owners = {file: other for other, report in others.items() for file in report["outputs"]}
    for file in files:
        if file in owners and not file.startswith(_RUNTIME):
            raise MaskcError(
                f"{folder / file} belongs to the library {owners[file]}; give another folder or --name"
            )

    # A report may be missing, or list no generator.
    written = {*(earlier["outputs"] if earlier else ()), *(kernels_file(name, s) for s in (".S", ".c"))}
    written |= {path.name for path in folder.glob(f"{_RUNTIME}*")} if earlier and not others else set()
    stale = [path for path in folder.glob("*") if path.name in written - files.keys() - owners.keys()]
    paths = write_files(
        folder, {file: text.encode() for file, text in files.items()}, filter(FileKind.CODE.matches, stale)
    )
    if _STANDARD_HEADERS.fullmatch(name):
        logging.getLogger("maskc").warning(
            "warning: with its folder on the include path, %s.h hides C's own; give another --name", name
        )
    return paths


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
