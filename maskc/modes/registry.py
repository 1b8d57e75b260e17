"""The modes by name, and the flags that pick one."""

from dataclasses import dataclass

from maskc.core.support.errors import MaskcError
from maskc.modes.ascon import Ascon
from maskc.modes.ctr import Ctr
from maskc.modes.definition import Definition
from maskc.modes.gcm import Gcm

DEFINITIONS: dict[str, Definition] = {each.name: each for each in (Gcm(), Ctr(), Ascon())}


@dataclass(frozen=True)
class Mode:
    """`--mode`, `--hash-scheme` and `--key-bits`."""

    name: str
    hash_scheme: str | None = None
    key_bits: int | None = None

    def __post_init__(self) -> None:
        if self.name not in DEFINITIONS:
            raise MaskcError(f"there is no mode `{self.name}`; choose from {', '.join(DEFINITIONS)}")
        if self.hash_scheme is not None and not DEFINITIONS[self.name].hash_kernels:
            raise MaskcError(f"--hash-scheme does not apply to --mode {self.name}, which has no hash")
