"""Finds the steps of a recording that a window names. docs/reference/lab/traces.md lists the forms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from maskc.core.support.errors import MaskcError
from maskc.lab.traces.recording import Recording
from maskc.lab.traces.source_map import SourceMap

_WORDS_OF_SHARES = 8
_STEPS_AFTER_A_LOAD = 3
_NUMBER = "[0-9]{1,12}"
_SPELLING = re.compile(
    rf"cycles:(?P<start>{_NUMBER})\.\.(?P<stop>{_NUMBER})|shares(:(?P<secret>[A-Za-z_]\w*))?"
    rf"|(?P<name>[\w.$]+)(:(?P<first>{_NUMBER})(-(?P<last>{_NUMBER}))?)?"
)


def parse_window(text: str) -> "Cycles | ShareLoads | Named":
    match = _SPELLING.fullmatch(text.strip())
    if not match:
        raise MaskcError(
            f"--window is NAME, NAME:N, NAME:N-M, cycles:A..B, shares or shares:INPUT, not `{text}`"
        )
    if match["name"]:
        first = int(match["first"] or 1)
        last = int(match["last"] or first) if match["first"] else None
        if first < 1 or (last is not None and last < first):
            raise MaskcError(f"--window {text} is empty: calls and turns count up from 1")
        return Named(match["name"], first, last)
    if match["start"] is None:
        return ShareLoads(match["secret"])
    if int(match["start"]) >= int(match["stop"]):
        raise MaskcError(f"--window {text} is empty: it ends before its second number")
    return Cycles(int(match["start"]), int(match["stop"]))


@dataclass(frozen=True)
class Cycles:
    start: int
    stop: int

    def is_recorded(self, recording: Recording) -> bool:
        return recording.end_cycle > self.stop

    def cycles(self, recording: Recording, source: SourceMap) -> list[range]:
        if self.start >= recording.end_cycle:
            raise MaskcError(f"the window starts after the call, which takes {recording.end_cycle:,} cycles")
        return [range(self.start, min(self.stop, recording.end_cycle))]


@dataclass(frozen=True)
class ShareLoads:
    """Where each share is first loaded, for the few words of each secret that are loaded first."""

    name: str | None

    def is_recorded(self, recording: Recording) -> bool:
        return all(any(_loads(position, recording)) for position in self._positions(recording))

    def cycles(self, recording: Recording, source: SourceMap) -> list[range]:
        secrets = [sorted(_loads(position, recording), key=max) for position in self._positions(recording)]
        in_turn = [loads for loads in chain.from_iterable(zip_longest(*secrets)) if loads]
        words = in_turn[: max(_WORDS_OF_SHARES, len(secrets))]
        if not words:
            raise MaskcError("the call does not load every share of any secret word from a fixed address")
        return [_cycles_of(recording, step, step + _STEPS_AFTER_A_LOAD) for loads in words for step in loads]

    def _positions(self, recording: Recording) -> list[int]:
        target = recording.target
        secrets = {port.name: position for position, port in target.inputs.items() if port.is_secret}
        if self.name is not None and self.name not in secrets:
            raise MaskcError(
                f"there is no secret input {self.name!r}; there are: {', '.join(secrets) or 'none'}"
            )
        return [secrets[self.name]] if self.name else list(secrets.values())


@dataclass(frozen=True)
class Named:
    """Calls of a function, or turns of a loop, counted from 1."""

    name: str
    first: int
    last: int | None

    def is_recorded(self, recording: Recording) -> bool:
        return False

    def cycles(self, recording: Recording, source: SourceMap) -> list[range]:
        if count := source.count(self.name):
            return [_cycles_of(recording, *source.steps_of(self.name, self._among(count), recording))]
        if self.name not in recording.target.image.symbols:
            names = source.names or [
                n for n, each in recording.target.image.symbols.items() if each.is_function
            ]
            raise MaskcError(
                f"--window names no function or loop `{self.name}`; there are: {', '.join(names[:40])}"
            )
        calls = list(_calls_of(self.name, recording))
        wanted = self._among(len(calls))
        return [_cycles_of(recording, calls[wanted[0]][0], calls[wanted[-1]][1])]

    def _among(self, count: int) -> range:
        if (self.last or 1) > count:
            raise MaskcError(f"`{self.name}` runs {count:,} time{'s' * (count != 1)}, not {self.last or 1:,}")
        return range(self.first - 1, self.last or count)


def _loads(position: int, recording: Recording) -> Iterator[list[int]]:
    """For each word of a secret whose shares have all been loaded, the steps that first did."""
    argument, start = recording.target.arguments[position], recording.pointers[position]
    for offset in range(0, argument.size, 4):
        words = [at & ~3 for at in range(start + offset, start + argument.total_size, argument.size)]
        if all(word in recording.first_loads for word in words):
            yield [recording.first_loads[word] for word in words]


def _cycles_of(recording: Recording, first: int, end: int) -> range:
    """Of the steps from `first` up to `end`. A step that costs nothing lies in the cycle of the next."""
    cycles = recording.cycles
    stop = max(cycles[end], cycles[end - 1] + 1) if end < len(cycles) else recording.end_cycle
    return range(cycles[first], stop)


def _calls_of(symbol: str, recording: Recording) -> Iterator[tuple[int, int]]:
    """The first step of each, and the step after its last. It may have been reached by a tail call."""
    entry = recording.target.image.symbol(symbol).address
    returns: list[int] = []
    first, depth = None, 0
    for step, instruction in enumerate(recording.instructions):
        if returns and instruction.address == returns[-1]:
            returns.pop()
        if first is not None and len(returns) < depth:
            yield first, step
            first = None
        if first is None and instruction.address == entry:
            first, depth = step, len(returns)
        if instruction.name in ("bl", "blx"):
            returns.append(instruction.address + instruction.size)
    if first is not None:
        yield first, len(recording.instructions)
