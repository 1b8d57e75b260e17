"""The totals of an unfinished campaign, kept beside the cache. Losing them costs time and nothing else."""

import hashlib
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from maskc.core.support import cache

Totals = dict[str, NDArray[Any]]

_FOLDER = "campaigns-v1"
_DONE = "chunks done"
_SECONDS_KEPT = 30 * 24 * 3600


class Checkpoint:
    def __init__(self, key: str) -> None:
        name = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
        self._path = cache.folder() / _FOLDER / f"{name}.npz"

    def load(self) -> tuple[int, Totals | None]:
        """The number of chunks that are done, and their totals. The archive's checksums catch damage."""
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                totals = dict(archive)
            return int(totals.pop(_DONE)), totals
        except (OSError, BadZipFile, KeyError, ValueError, EOFError, RuntimeError):
            return 0, None

    def save(self, done: int, totals: Totals) -> None:
        """Readers see all of it or none."""
        folder = self._path.parent
        arrays: dict[str, Any] = {_DONE: done, **totals}
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch) / self._path.name
                np.savez(draft, **arrays)
                draft.replace(self._path)
            for abandoned in folder.glob("*.npz"):
                if time.time() - abandoned.stat().st_mtime > _SECONDS_KEPT:
                    abandoned.unlink()

    def drop(self) -> None:
        with suppress(OSError):
            self._path.unlink()
