"""Traces in .npy files, from a board or from `maskc traces`. docs/reference/formats.md has the folder."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskc.core.support.errors import MaskcError
from maskc.core.support.textfile import read_text
from maskc.lab.array_types import Indices
from maskc.lab.traces.source import FIXED, RANDOM, Batch, TraceSource

FORMAT = 1
TRACES, RESULT, GROUP, MANIFEST = "traces.npy", "result.npy", "group.npy", "manifest.json"

_CHUNK_RUNS, _CHUNK_SAMPLES = 4096, 1 << 24
_SCAN_SAMPLES = 1 << 22
_LARGEST_SAMPLE = 32767
_FEWEST_STEPS = 2  # by which two traces typically differ in a sample
_COMPARED_RUNS = 1000
_LARGEST_EXACT = 2**53  # integer in a float
_LARGEST_MANIFEST = 16 << 20
_HIGHEST_ORDER = 1 << 16


def input_file(name: str) -> str:
    return f"in_{name}.npy"


def inputs_in(folder: Path) -> list[str]:
    return [file.name[3:-4] for file in sorted(folder.glob(input_file("*")))]


@dataclass(frozen=True)
class _File:
    """It is mapped anew for each read, so that what has been read does not stay in memory."""

    path: Path
    stamp: tuple[int, int]
    # For checkpoints: a copy can keep a size and a date, but not these. A worker may see others.
    origin: tuple[int, int] = field(compare=False)

    @classmethod
    def at(cls, path: Path) -> "_File":
        try:
            status = path.stat()
        except OSError as error:
            raise MaskcError(f"{path}: {error.strerror}") from None
        if not path.is_file():
            raise MaskcError(f"{path}: it is not a regular file")
        return cls(path.absolute(), (status.st_size, status.st_mtime_ns), (status.st_ino, status.st_ctime_ns))

    def array(self) -> NDArray[Any]:
        if _File.at(self.path) != self:
            raise MaskcError(f"{self.path} has changed while it was being read")
        try:
            with self.path.open("rb") as file:
                start = file.read(6)
            if start != b"\x93NUMPY":
                kind = "an .npz archive; save each array" if start[:2] == b"PK" else "no .npy file; save it"
                raise MaskcError(f"{self.path} is {kind} with numpy.save")
            array = np.lib.format.open_memmap(self.path, mode="r")
        except OSError as error:
            raise MaskcError(f"{self.path}: {error.strerror}") from None
        except (ValueError, OverflowError, TokenError, SyntaxError, TypeError) as error:
            cause = (
                "holds Python objects, not numbers" if "objects" in str(error) else "is truncated or damaged"
            )
            raise MaskcError(f"{self.path} {cause}") from None
        if array.dtype.kind not in "biuf":
            raise MaskcError(f"{self.path} holds {array.dtype}, not integers or real numbers")
        return np.asarray(array)


@dataclass(eq=False)
class MeasuredTraces(TraceSource):
    """A sample is the stored value, less `offset`, times `gain`."""

    traces: _File
    inputs: Mapping[str, _File]
    result: _File | None
    group: _File | None
    runs: int
    columns: NDArray[np.intp]  # of the file, for each sample
    offset: float
    gain: float
    is_simulated: bool
    chunk_runs: int
    masking_order: int | None = None  # if the manifest tells
    unmasking: tuple[int, ...] = ()  # the columns in which a public result is unmasked, likewise
    blank: tuple[int, ...] = ()  # columns that read as 0

    def __post_init__(self) -> None:
        self.samples = len(self.columns)
        facts = self.traces, sorted(self.inputs.items()), self.result, self.group, self.runs, self.chunk_runs
        text = repr((facts, self.offset, self.gain, self.blank))
        self.identity = hashlib.sha256(text.encode() + self.columns.tobytes()).hexdigest()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.inputs)

    @property
    def has_groups(self) -> bool:
        return self.group is not None

    def is_constant(self) -> bool:
        """Whether all traces are the same."""
        first = self.chunk(0).traces[0]
        return all((self.chunk(index).traces == first).all() for index in range(self.chunks))

    def groups(self) -> NDArray[np.uint16] | None:
        """Of all runs."""
        return self._groups(slice(self.runs))

    def input_chunks(self, runs: int) -> Iterator[tuple[range, dict[str, NDArray[np.uint8]]]]:
        """Of the first runs, without reading their traces."""
        for start in range(0, runs, _CHUNK_RUNS):
            rows = slice(start, min(start + _CHUNK_RUNS, runs))
            yield range(runs)[rows], {name: _bytes(file, rows) for name, file in self.inputs.items()}

    def place(self, sample: int) -> None:
        return None

    def select(self, samples: NDArray[np.intp] | range) -> "MeasuredTraces":
        return replace(self, columns=self.columns[np.asarray(samples)])

    def without_unmasking(self) -> tuple["MeasuredTraces", Indices]:
        return replace(self, blank=self.unmasking), np.flatnonzero(np.isin(self.columns, self.unmasking))

    def chunk(self, index: int) -> Batch:
        rows = slice(self.rows(index).start, self.rows(index).stop)
        stored = _columns(self.traces.array()[rows], self.columns)
        traces = np.empty(stored.shape, dtype=np.int16)
        if stored.dtype.kind != "f" and (self.offset, self.gain) == (0, 1):
            traces[:] = stored
        else:
            for piece in _pieces(len(stored), self.samples):
                traces[piece] = np.rint((stored[piece].astype(np.float64) - self.offset) * self.gain)
        traces[:, np.isin(self.columns, self.blank)] = 0
        inputs = {name: _bytes(file, rows) for name, file in self.inputs.items()}
        return Batch(traces, inputs, _bytes(self.result, rows) if self.result else None, self._groups(rows))

    def _groups(self, rows: slice) -> NDArray[np.uint16] | None:
        return self.group.array()[rows].reshape(-1).astype(np.uint16) if self.group else None


def open_measured(
    path: str | Path,
    data: Mapping[str, str | Path] | None = None,
    window: str | None = None,
    runs: int | None = None,
) -> MeasuredTraces:
    """`path` is a folder or the traces' own file. `data` adds or replaces inputs, `result` and `group`."""
    path, files, manifest = Path(path), {}, {}
    if path.is_dir():
        manifest = read_manifest(path)
        files = {each.name: each for each in sorted(path.glob("*.npy"))}
        path /= TRACES
    for name, file in (data or {}).items():
        files[{"result": RESULT, "group": GROUP}.get(name, input_file(name))] = Path(file)

    traces = _File.at(path)
    shape = traces.array().shape
    if len(shape) != 2 or not all(shape):
        raise MaskcError(
            f"{path} has the shape {shape}; traces are runs x samples, with at least one of each"
        )
    if runs is not None and not 1 <= runs <= shape[0]:
        raise MaskcError(f"{path} holds {shape[0]:,} traces, so --traces cannot be {runs:,}")
    runs, columns = runs or shape[0], _window(window, shape[1])
    inputs = {name[3:-4]: _data(file, shape) for name, file in files.items() if name.startswith("in_")}
    result = _data(files[RESULT], shape) if RESULT in files else None
    group = _labels(files[GROUP], shape) if GROUP in files else None
    chunk_runs = max(2, min(_CHUNK_RUNS, _CHUNK_SAMPLES // len(columns)))
    offset, gain = _scale(traces, runs, columns)
    is_simulated = bool(manifest.get("simulated"))
    masking = _masking(manifest, path.parent / MANIFEST)
    return MeasuredTraces(
        traces, inputs, result, group, runs, columns, offset, gain, is_simulated, chunk_runs, *masking
    )


def read_manifest(folder: Path) -> dict[str, Any]:
    """Empty if there is none."""
    if not (path := folder / MANIFEST).exists():
        return {}
    try:
        manifest = json.loads(read_text(path, _LARGEST_MANIFEST))
    except (ValueError, RecursionError) as error:
        raise MaskcError(f"{path} is not JSON: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise MaskcError(f'{path} does not say "format": {FORMAT}, the only one that this maskc reads')
    return manifest


def _masking(manifest: Mapping[str, Any], path: Path) -> tuple[int | None, tuple[int, ...]]:
    order, unmasking = manifest.get("order"), manifest.get("unmasking", [])
    if order is not None and not (type(order) is int and 0 <= order <= _HIGHEST_ORDER):
        raise MaskcError(f'{path}: "order" is the order of the masking, from 0 to {_HIGHEST_ORDER:,}')
    if not (isinstance(unmasking, list) and all(type(column) is int for column in unmasking)):
        raise MaskcError(f'{path}: "unmasking" is a list of the numbers of samples')
    return order, tuple(unmasking)


def _window(text: str | None, samples: int) -> NDArray[np.intp]:
    if text is None:
        return np.arange(samples)
    match = re.fullmatch(r"samples:([0-9]{1,12})\.\.([0-9]{1,12})", text.strip())
    if not match:
        raise MaskcError(f"for traces from files, --window is samples:A..B, not `{text}`")
    if not int(match[1]) < int(match[2]) <= samples:
        raise MaskcError(f"--window {text} is empty, or lies outside the {samples:,} samples of a trace")
    return np.arange(int(match[1]), int(match[2]))


def _with_rows(path: Path, traces: tuple[int, ...]) -> _File:
    file = _File.at(path)
    shape = file.array().shape
    if len(shape) not in (1, 2) or shape[0] != traces[0] or not all(shape):
        hint = "; the traces may be transposed" if shape[:1] == traces[1:] else ""
        raise MaskcError(
            f"{path} has the shape {shape}; it needs a row for each of {traces[0]:,} traces{hint}"
        )
    return file


def _data(path: Path, traces: tuple[int, ...]) -> _File:
    file = _with_rows(path, traces)
    if file.array().dtype != np.uint8:
        for rows in _pieces(traces[0], file.array()[0].size):
            if not np.isin(file.array()[rows], np.arange(256)).all():
                raise MaskcError(
                    f"{path} holds a value that is no byte; it should be runs x bytes, from 0 to 255"
                )
    return file


def _labels(path: Path, traces: tuple[int, ...]) -> _File:
    file = _with_rows(path, traces)
    if file.array().size != traces[0] or not np.isin(file.array(), (FIXED, RANDOM)).all():
        raise MaskcError(f"{path} needs one number for each trace: {FIXED} for fixed, {RANDOM} for random")
    return file


def _bytes(file: _File, rows: slice) -> NDArray[np.uint8]:
    part = file.array()[rows]
    return np.array(part.reshape(len(part), -1), dtype=np.uint8, order="C")


def _columns(array: NDArray[Any], columns: NDArray[np.intp]) -> NDArray[Any]:
    in_a_row = (np.diff(columns) == 1).all()
    return array[:, columns[0] : columns[-1] + 1] if in_a_row else array[:, columns]


def _pieces(runs: int, width: int) -> Iterator[slice]:
    step = max(1, _SCAN_SAMPLES // width)
    return (slice(start, min(start + step, runs)) for start in range(0, runs, step))


def _scale(traces: _File, runs: int, columns: NDArray[np.intp]) -> tuple[float, float]:
    """An offset and a gain that bring every sample into 16 bits. Integers that fit stay as they are."""
    dtype = traces.array().dtype
    if np.can_cast(dtype, np.int16):
        return 0, 1
    lows = highs = _columns(traces.array()[:1], columns)[0]
    for rows in _pieces(runs, len(columns)):
        part = _columns(traces.array()[rows], columns)
        lows, highs = np.minimum(lows, part.min(axis=0)), np.maximum(highs, part.max(axis=0))
        low, high = float(lows.min()), float(highs.max())
        if not math.isfinite(high - low):
            run, sample = np.unravel_index(np.argmax(np.abs(part)), part.shape)
            place = f"sample {columns[sample]} of trace {rows.start + run}"
            raise MaskcError(f"{traces.path}: {place} is {part[run, sample]}, which no test can use")
    reach, largest = high / 2 - low / 2, max(-low, high)
    if dtype.kind != "f" and largest >= _LARGEST_EXACT:
        raise MaskcError(f"{traces.path} holds integers of over 53 bits; subtract the mean trace")
    if dtype.kind != "f" and reach <= _LARGEST_SAMPLE - 1:
        return (0 if largest <= _LARGEST_SAMPLE else int(low + reach)), 1
    gain = 2.0 ** min(1000, math.floor(math.log2(_LARGEST_SAMPLE) - math.log2(reach))) if reach else 1
    # A wild value or a loud sample would leave no steps for a quiet one, and so hide its leak.
    least = _FEWEST_STEPS / gain
    is_narrow = (lows != highs) & (highs.astype(np.float64) - lows < least)
    lost = columns[is_narrow | _mostly_closer(least, traces, runs, columns)]
    if lost.size:
        raise MaskcError(
            f"{traces.path}: the values reach from {low:g} to {high:g}, but sample {lost[0]} varies far "
            "less, and 16 bits cannot hold both; clip the outliers, or standardize each sample"
        )
    return low + reach, gain


def _mostly_closer(least: float, traces: _File, runs: int, columns: NDArray[np.intp]) -> NDArray[np.bool]:
    """For each sample: where two traces differ in it, is that mostly by less than `least`?"""
    balance = np.zeros(len(columns), dtype=np.int64)
    for rows in _pieces(min(runs // 2, _COMPARED_RUNS), len(columns)):
        array = traces.array()[:runs]
        early, late = (_columns(each[rows], columns) for each in (array, array[::-1]))
        gaps = abs(early.astype(np.float64) - late)
        balance += ((gaps > 0) & (gaps < least)).sum(axis=0) - (gaps >= least).sum(axis=0)
    return balance > 0
