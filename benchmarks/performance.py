"""`make bench`: measures, records the figures in figures.json, and writes them into the docs.

`python -m benchmarks.performance PART` measures one part alone; `page` measures nothing.
"""

import argparse
import json
import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from benchmarks import comparison, compile_time, cycles, page, schemes

Case = TypeVar("Case")


def _measure_all(
    measure: Callable[[Case], Any], cases: Sequence[Case], names: Sequence[Any]
) -> dict[Any, Any]:
    """In processes of their own: a child's peak memory, in the compile times, starts from this one's."""
    measured = {}
    with multiprocessing.Pool() as pool:
        for name, figures in zip(names, pool.imap(measure, cases), strict=True):
            measured[name] = figures
            print(name, figures, flush=True)
    return measured


def _cycles() -> dict[str, Any]:
    return {"cycles": _measure_all(cycles.measure, cycles.ROWS, [row.name for row in cycles.ROWS])}


def _schemes() -> dict[str, Any]:
    return {"schemes": _measure_all(schemes.measure, schemes.ROWS, [row.name for row in schemes.ROWS])}


def _comparison() -> dict[str, Any]:
    measured = _measure_all(comparison.measure, comparison.POINTS, comparison.POINTS)
    figures = {name: [measured[name, order] for order in comparison.ORDERS] for name in comparison.SCHEMES}
    comparison.draw(figures)
    return {"comparison": figures}


def _compile() -> dict[str, Any]:
    measured = {}
    for name, times in compile_time.measure_all():
        measured[name] = times
        print(name, times, flush=True)
    return {"hardware": compile_time.hardware(), "compile": measured}


_PARTS = {"cycles": _cycles, "schemes": _schemes, "comparison": _comparison, "compile": _compile}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="all", choices=("all", *_PARTS, "page"))
    chosen = parser.parse_args().part
    for part, measure in _PARTS.items():
        if chosen in ("all", part):
            measured = measure()
            cycles.RECORD.write_text(
                json.dumps(cycles.read_record() | measured, indent=1) + "\n", encoding="utf-8"
            )
    for path in page.PAGES:
        path.write_text(page.filled(path.read_text(encoding="utf-8"), cycles.read_record()), encoding="utf-8")


if __name__ == "__main__":
    main()
