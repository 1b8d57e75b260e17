"""Results kept on disk between runs. Losing an entry costs time and nothing else."""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

_FORMAT = "v1"
_MOST_BYTES = 256 << 20
_LEAST_ENTRY_BYTES = 64 << 10  # what a smaller entry counts as, which keeps the folder quick to list


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def folder() -> Path:
    return Path(os.environ.get("MASKC_CACHE") or platformdirs.user_cache_dir("maskc"))


def _path(key: str) -> Path:
    return folder() / _FORMAT / _digest(key)


def load(key: str) -> Any:
    """The JSON value stored under `key`, or None if it is absent or damaged."""
    path = _path(key)
    try:
        checksum, _, text = path.read_text(encoding="ascii").partition("\n")
    except (OSError, UnicodeDecodeError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # marks it as used
    return json.loads(text) if checksum == _digest(key + text) else None


def store(key: str, value: object) -> None:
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
