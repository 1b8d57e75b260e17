"""Results kept on disk between runs. Losing an entry costs time and nothing else."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from maskc.core.support.source_digest import file_digest, source_digest

Answer = TypeVar("Answer")

_FORMAT = "v1"
_MOST_BYTES = 256 << 20
_LEAST_ENTRY_BYTES = 64 << 10  # what a smaller entry counts as, which keeps the folder quick to list


def memoized(
    question: object,
    compute: Callable[[], Answer],
    *,
    keep: Callable[[Answer], bool] = lambda answer: True,
    reuse: Callable[[Answer], bool] = lambda answer: True,
    code: str | None = None,
) -> Answer:
    """What `compute` gives, or gave when this version of maskc was last asked the same.

    The `repr` of `question` must tell all that decides the answer, but for maskc's code. A new answer is
    stored as JSON if `keep` accepts it, and a stored one is taken if `reuse` does. `code` is the one file of
    maskc that the answer depends on, if there is only one: its entries outlive a change to the others.
    """
    key = repr((source_digest() if code is None else file_digest(code), question))
    answer: Answer
    for answer in _load(key):
        if reuse(answer):
            return answer
    answer = compute()
    if keep(answer):
        _store(key, answer)
    return answer


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def folder() -> Path:
    return Path(os.environ.get("MASKC_CACHE") or platformdirs.user_cache_dir("maskc"))


def _path(key: str) -> Path:
    return folder() / _FORMAT / _digest(key)


def _load(key: str) -> list[Any]:
    """The value stored under `key`, or an empty list if it is absent or damaged."""
    path = _path(key)
    try:
        checksum, _, text = path.read_text(encoding="ascii").partition("\n")
    except (OSError, UnicodeDecodeError):
        return []
    with contextlib.suppress(OSError):
        os.utime(path)  # marks it as used
    return [json.loads(text)] if checksum == _digest(key + text) else []


def _store(key: str, value: object) -> None:
    """Keep a JSON value if the folder allows it. Readers see the whole entry or none of it."""
    path, text = _path(key), json.dumps(value)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / "entry"
            draft.write_text(f"{_digest(key + text)}\n{text}", encoding="ascii")
            draft.replace(path)
        _prune(path.parent)


def _prune(entries_folder: Path) -> None:
    """Drops the entries that have gone unused for longest. Another run may be doing the same."""
    entries = []
    for path in entries_folder.glob("[0-9a-f]" * len(_digest(""))):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime_ns, max(status.st_size, _LEAST_ENTRY_BYTES), path))
    room = _MOST_BYTES
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            path.unlink(missing_ok=True)
