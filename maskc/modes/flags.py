"""The flags that pick modes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from maskc.core.support.errors import MaskcError
from maskc.modes.definition import find_mode


@dataclass(frozen=True)
class Mode:
    """`--mode`, once or several times; `--hash-scheme` and `--key-bits`."""

    name: str | Path | Sequence[str | Path]
    hash_scheme: str | None = None
    key_bits: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str | Path):
            object.__setattr__(self, "name", tuple(dict.fromkeys(self.name)))
        if not self.paths:
            raise MaskcError("no mode was named")

    @property
    def names(self) -> list[str]:
        return list(map(str, [self.name] if isinstance(self.name, str | Path) else self.name))

    @property
    def paths(self) -> list[Path]:
        return list(map(find_mode, self.names))


Modes = Mode | str | Path | Sequence[str | Path]


def as_mode(mode: Modes) -> Mode:
    return mode if isinstance(mode, Mode) else Mode(mode)
