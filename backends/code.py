"""What a back end gives back."""

import re
from dataclasses import dataclass, field

from maskc.core.contract import Contracts

COMMON_EXIT = "kernel_exit"


@dataclass(frozen=True)
class Code:
    text: str
    stack_bytes: dict[str, int]  # by kernel symbol
    share_table_bytes: int  # of the tables that shares index
    contracts: dict[str, Contracts] = field(default_factory=dict)  # by symbol, of the kernels that have them


def routine_symbol(kernel: str, number: int, name: str) -> str:
    """The number keeps it unique; the name is for the reader of a listing or a profile."""
    return f"{kernel}_{number}_" + re.sub(r"\W", "_", name.partition(".")[2])


def common_prefix(name: str) -> str:
    """Stands for a kernel in the symbols of the routines that several kernels of the output `name` call."""
    return f"{name}_kernels"


def wipe_symbol(kernel: str) -> str:
    """Where a kernel starts to wipe, for a profile. No C name has a dot."""
    return f"{kernel}.wipe"


def exit_symbol(name: str, wipes_below: bool) -> str:
    """Where the kernels of the output `name` end under --optimize size."""
    return f"{common_prefix(name)}_{int(wipes_below)}_{COMMON_EXIT}"
