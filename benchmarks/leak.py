"""Runs `maskc leak` on the bitsliced AES, and rewrites docs/results/leakage.md. Linux only.

It fails if a campaign does not end as it should. Times mean something only on an idle machine.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.compile_time import hardware
from benchmarks.page import MARKED, markdown_table, with_texts

PAGE = Path(__file__).parent.parent / "docs/results/leakage.md"
_POLL_SECONDS = 0.1


class Row(NamedTuple):
    flags: str
    traces: int
    leaks: bool
    plot: Path | None = None


_IN_ROUND_1 = "--test-order 2 --window cycles:300..700"
SPEED = (
    Row("--fn encrypt2", 100_000, False),
    Row("--fn encrypt2", 1_000_000, False),
    Row("--fn encrypt2 --order 2 --jobs 1", 10_000, False),
)
CAMPAIGNS = (
    Row("--fn aes128", 1_000_000, False),
    Row("--fn encrypt2 --vary public", 100_000, False),
    Row("--fn encrypt2 --rng zero", 10_000, True),
    Row("--fn encrypt2 --harden none", 10_000, True, PAGE.with_suffix(".svg")),
    Row("--fn encrypt2 --test-order 2", 10_000, True),
    Row(f"--fn encrypt2 {_IN_ROUND_1}", 10_000, True),
    Row("--fn encrypt2 --order 2", 10_000, False),
    Row("--fn encrypt2 --order 2 --univariate", 100_000, False),
    Row(f"--fn encrypt2 --order 2 {_IN_ROUND_1}", 100_000, False),
)


def run(row: Row, environment: dict[str, str]) -> dict[str, Any]:
    """The command's JSON, with its times and the sum of the peak memory of all its processes."""
    flags = [*row.flags.split(), "--traces", str(row.traces), "--json"]
    flags += ["--plot", str(row.plot)] if row.plot else []
    command = [sys.executable, "-m", "maskc", "leak", "aes_bitsliced", *flags]
    print("maskc leak aes_bitsliced", *flags, flush=True)
    started, cpu_before = time.monotonic(), _cpu_of_children()
    peaks: dict[int, int] = {}
    with psutil.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for each in (process, *process.children(recursive=True)):
                    peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss)
            time.sleep(_POLL_SECONDS)
        figures = json.load(process.stdout)
    if figures.get("leaks") is not row.leaks:
        sys.exit(f"unexpected end of {' '.join(command)}: {figures}")
    figures |= {"seconds": time.monotonic() - started, "cpu_seconds": _cpu_of_children() - cpu_before}
    return figures | {"megabytes": sum(peaks.values()) / 2**20}


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def speed() -> str:
    def cells(row: Row) -> list[str]:
        with tempfile.TemporaryDirectory() as cache:
            figures = run(row, {"MASKC_CACHE": cache})
        costs = (f"{figures[key]:,.0f}" for key in ("seconds", "cpu_seconds", "megabytes"))
        ends = f"{figures['max_t']:.2f}", f"{figures['threshold']:.2f}"
        return [f"`{row.flags}`", f"{row.traces:,}", *costs, *ends]

    heading = "Flags | Traces | Seconds | Of CPU | Peak of all processes, MiB | `max_t` | `threshold`"
    return f"{markdown_table(heading, map(cells, SPEED))}\n\nMeasured on: {hardware()}."


def campaigns() -> str:
    def cells(row: Row) -> list[str]:
        figures = run(row, {})
        tests = sum(test["count"] for test in figures["tests"])
        numbers = f"{row.traces:,}", f"{tests:,}", f"{figures['max_t']:,.2f}", f"{figures['threshold']:.2f}"
        return [f"`{row.flags}`", *numbers, "**Found**" if figures["leaks"] else "None found"]

    heading = "`maskc leak aes_bitsliced ...` | Traces | Tests | `max_t` | `threshold` | Leak"
    return markdown_table(heading, map(cells, CAMPAIGNS))


def _put(name: str, table: str) -> None:
    page = PAGE.read_text(encoding="utf-8")
    [old] = [found[0] for found in MARKED.finditer(page) if found[2] == name]
    PAGE.write_text(page.replace(old, with_texts(old, {name: table})), encoding="utf-8")


def main() -> None:
    tables = {"speed": speed, "campaigns": campaigns}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, help="by default both")
    chosen = parser.parse_args().table
    for name in [chosen] if chosen else tables:
        _put(name, tables[name]())


if __name__ == "__main__":
    main()
