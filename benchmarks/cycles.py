"""The rows of the table in docs/results/performance.md, their limits, and how one is measured."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import maskc

RECORD = Path(__file__).with_name("figures.json")
FORMAT = 1

# Cycles a block of hardened `encrypt2`, by order.
_MOST_CYCLES = {1: 4_900, 2: 11_000, 3: 19_500, 4: None, 8: 100_000}


@dataclass(frozen=True)
class Row:
    source: str
    function: str
    flags: dict[str, Any]
    most_cycles: int | None = None  # a block
    most_flash: int | None = None
    most_ram: int | None = None

    @property
    def name(self) -> str:
        """The arguments of `maskc bench`."""
        flags = (f"--{flag} {value}" for flag, value in self.flags.items())
        return " ".join([self.source, "--fn", self.function, *flags])

    @property
    def options(self) -> "maskc.Options":
        return maskc.Options(**self.flags)

    @property
    def blocks(self) -> int:
        return 2 if self.function == "encrypt2" else 1

    @property
    def shares(self) -> int:
        return 1 if self.options.scheme == "none" else self.options.order + 1


def _rows() -> list[Row]:
    two_blocks = "aes_bitsliced", "encrypt2"
    rows = [Row(*two_blocks, {"scheme": "none"}, 1_300)]
    for order, most in _MOST_CYCLES.items():
        limits = (24 << 10, 2 << 10) if order == 1 else ()
        rows.append(Row(*two_blocks, {"order": order}, most, *limits))
        rows.append(Row(*two_blocks, {"order": order, "model": "strict"}))
        rows.append(Row(*two_blocks, {"order": order, "harden": "none"}))
    return [
        *rows,
        *(
            Row("aes_bitsliced", "encrypt", {"order": order}, most and 2 * most)
            for order, most in _MOST_CYCLES.items()
        ),
        Row("aes", "encrypt", {"order": 1}, 77_000),
        Row("aes", "encrypt", {"order": 2}, 142_000),
        Row(*two_blocks, {"order": 1, "optimize": "size"}, None, 8 << 10),
        # The flash of an STM32F405, and its SRAM1.
        Row(*two_blocks, {"order": 31, "optimize": "size"}, None, 1024 << 10, 112 << 10),
    ]


ROWS = _rows()


def measure(row: Row) -> dict[str, int]:
    """Figures of one call. `kernel_cycles` leaves out the wrapper, and so the version of the C compiler."""
    cost = maskc.bench(row.source, function=row.function, options=row.options, profile=True)
    assert cost.profile
    keys = ("cycles", "cycles_pessimistic", "random_bytes", "code_bytes", "ram_bytes", "input_bytes")
    figures = {key: getattr(cost, key) for key in keys}
    return figures | {"kernel_cycles": cost.cycles - cost.profile.kinds["wrapper"]}


def read_record() -> dict[str, Any]:
    record = json.loads(RECORD.read_text(encoding="utf-8"))
    assert record["format"] == FORMAT
    return record
