"""What a word leaks, and how that and the noise fit into the 16 bits of a sample."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.core.support.textfile import read_text
from maskc.lab.array_types import Reals

_LARGEST_SAMPLE = 32767
_LARGEST_NUMBER = 1e9
_LARGEST_FILE = 1 << 16
_FINEST, _COARSEST = 256, 8  # steps of a sample for what one bit weighs
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1  # of each byte
_WORD = r'[^\s,;"]+'
_NUMBER_PATTERNS = (
    _WORD,  # commas part numbers
    rf"{_WORD}(,{_WORD})*",  # they are decimal, as a spreadsheet writes them between semicolons or lines
    rf'(?<=")[-+]?[0-9]*,[0-9][^\s,;"]*(?=")|{_WORD}',  # or in quotes, between other commas
)


@dataclass(frozen=True)
class Leakage:
    """A word leaks the sum of the `weights` of its set bits or, with a `table`, of its bytes' entries."""

    weights: tuple[float, ...] = (1.0,) * 32
    table: tuple[float, ...] | None = None

    @classmethod
    def of(cls, weights: Sequence[float] | None, table: str | Path | Sequence[float] | None) -> "Leakage":
        """From the flags `--weights` and `--leakage`."""
        if table is not None:
            entries = _named_table(table) if isinstance(table, str | Path) else table
            return cls(table=_checked(entries, "--leakage", (256,)))
        if weights is not None:
            return cls((_checked(weights, "--weights", (8, 32)) * 4)[:32])
        return cls()

    def of_bytes(self) -> Reals:
        """4 x 256: what each value leaks in each byte of a word, the lowest byte first."""
        if self.table:
            return np.tile(np.array(self.table), (4, 1))
        return np.asarray(np.reshape(self.weights, (4, 8)) @ _BITS.T)

    def rounded(self, gain: float) -> "Leakage":
        """Each weight is rounded on its own, so that rounding never makes linear leakage non-linear."""
        if self.table:
            return Leakage(table=tuple(float(round(gain * entry)) for entry in self.table))
        return Leakage(tuple(float(round(gain * weight)) for weight in self.weights))

    @property
    def peak(self) -> float:
        return float(np.abs(self.of_bytes()).max(axis=1).sum())


def _checked(numbers: Sequence[float], flag: str, counts: tuple[int, ...]) -> tuple[float, ...]:
    if len(numbers) not in counts:
        raise MaskcError(f"{flag} takes {' or '.join(map(str, counts))} numbers, not {len(numbers)}")
    if not all(number == 0 or 1 / _LARGEST_NUMBER <= abs(number) <= _LARGEST_NUMBER for number in numbers):
        raise MaskcError(f"each number of {flag} is 0, or from 1e-9 to 1e9 in size")
    if not any(numbers) or (len(numbers) == 256 and len(set(numbers)) == 1):
        raise MaskcError(f"with these numbers for {flag}, nothing would leak")
    return tuple(map(float, numbers))


def _named_table(name: str | Path) -> list[float]:
    if isinstance(name, str) and re.fullmatch(r"random(:[0-9]{1,18})?", name):
        # As in Balasch et al., "Consolidating Inner Product Masking", 6.2: the range of a Hamming weight.
        stream = hashlib.shake_128(b"leakage %d" % int(name.partition(":")[2] or 0)).digest(4 * 256)
        return [float(word % 9) for word in np.frombuffer(stream, "<u4")]
    lines = read_text(Path(name), _LARGEST_FILE).split("\n")
    readings = [_words(lines, pattern) for pattern in _NUMBER_PATTERNS]
    if [word.partition(",")[0] for word, _, _ in readings[1] if "," in word] == [*map(str, range(256))]:
        raise MaskcError(f"{name} seems to have a column of the bytes 0 to 255; give only what they leak")
    entries = []
    # The count tells what a comma is. If none fits, the nearest is the one to complain of.
    for word, row, column in min(readings, key=lambda words: abs(math.log2((len(words) or 1) / 256))):
        try:
            entries.append(float(word.replace(",", ".")))
        except ValueError:
            at = Location(str(name), row, column, lines[row - 1])
            raise SourceError(at, "expected a decimal number") from None
    if len(entries) != 256:
        raise MaskcError(f"{name} holds {len(entries)} numbers; it needs 256, one for each value of a byte")
    return entries


def _words(lines: Sequence[str], pattern: str) -> list[tuple[str, int, int]]:
    """Each with its line and column."""
    return [
        (word[0], row, word.start() + 1)
        for row, line in enumerate(lines, 1)
        for word in re.finditer(pattern, line.partition("#")[0])
    ]


@cache
def _quantiles() -> Reals:
    """65,536 equally likely values of a standard Gaussian. Picking one is much faster than a draw."""
    lower = np.array([NormalDist().inv_cdf((n + 0.5) / 65536) for n in range(32768)])
    return np.concatenate([lower, -lower[::-1]])


def _check_rounding(leakage: Leakage, rounded: Leakage) -> None:
    """What is rounded away could never be found to leak."""
    if rounded.table and max(rounded.table) - min(rounded.table) < _COARSEST:
        raise MaskcError(
            "the numbers of --leakage differ too little for a 16-bit sample; subtract their mean from each"
        )
    for weight, steps in zip(leakage.weights, rounded.weights, strict=True):
        if weight and not steps:
            raise MaskcError(
                f"in a 16-bit sample, the weight {weight:g} is lost next to the others; raise it, or give 0"
            )


class Meter:
    """Turns words into samples. The gain is so chosen that no sum of `events` and noise can overflow."""

    def __init__(self, leakage: Leakage, noise: float, events: int) -> None:
        reach = noise * float(_quantiles()[-1]) if noise else 0

        def fits(gain: float) -> bool:
            return events * leakage.rounded(gain).peak + reach * gain + 1 <= _LARGEST_SAMPLE

        unit = leakage.peak / 32
        self.gain = 2.0 ** math.floor(math.log2(_FINEST / unit))
        while not fits(self.gain):
            self.gain /= 2
        if not noise and leakage.rounded(1) == leakage and fits(1):
            self.gain = 1.0
        exact = leakage.rounded(self.gain)
        is_exact = np.array_equal(exact.of_bytes(), self.gain * leakage.of_bytes())
        if not is_exact and self.gain * unit < _COARSEST:
            raise MaskcError(
                "a 16-bit sample cannot hold this much noise and still resolve the leakage; lower --noise"
            )
        if not is_exact:
            _check_rounding(leakage, exact)
        self.identity = repr((exact, noise * self.gain))
        self._step = int(exact.weights[0]) if not exact.table and len(set(exact.weights)) == 1 else 0
        low, second, third, high = exact.of_bytes().astype(np.int16)
        self._halves = (second[:, None] + low).ravel(), (high[:, None] + third).ravel()
        self._noise = np.rint(_quantiles() * noise * self.gain).astype(np.int16) if noise else None

    def of_words(self, words: NDArray[np.uint32]) -> NDArray[np.uint8] | NDArray[np.int16]:
        if self._step:
            weights: NDArray[np.uint8] = np.bitwise_count(words)
            return weights if self._step == 1 else weights * np.int16(self._step)
        return np.asarray(self._halves[0].take(words & 0xFFFF) + self._halves[1].take(words >> 16))

    def add_noise(self, traces: NDArray[np.int16], generator: np.random.Generator) -> None:
        if self._noise is None:
            return
        flat, piece = traces.reshape(-1), 1 << 15  # which stays in the cache
        for start in range(0, flat.size, piece):
            part = flat[start : start + piece]
            picks = generator.bit_generator.random_raw(-(-part.size // 4)).view(np.uint16)
            part += self._noise.take(picks[: part.size], mode="wrap")
