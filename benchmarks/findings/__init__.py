"""The experiments of docs/results/findings.md, one module each.

A pair of markers on the page names a module, which has three functions:

    measure(run)     runs the experiment, and returns its figures as JSON can hold them
    table(figures)   the Markdown that goes between the markers, below the plot
    draw(figures)    the plot

The figures are recorded in record/, so that the page can be checked and redrawn without measuring.
"""

import importlib
import json
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks.page import MARKED, with_texts

PAGE = Path(__file__).parents[2] / "docs/results/findings.md"


def names() -> list[str]:
    return [found[2] for found in MARKED.finditer(PAGE.read_text(encoding="utf-8"))]


def experiment(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def record_path(name: str) -> Path:
    return Path(__file__).with_name("record") / f"{name}.json"


def plot_path(name: str) -> Path:
    return PAGE.with_suffix("") / f"{name}.svg"


def recorded(name: str) -> Any:
    return json.loads(record_path(name).read_text(encoding="utf-8"))


def filled_page() -> str:
    texts = {
        name: f"![Plot: {name.replace('_', ' ')}]({plot_path(name).relative_to(PAGE.parent).as_posix()})\n\n"
        + experiment(name).table(recorded(name))
        for name in names()
    }
    return with_texts(PAGE.read_text(encoding="utf-8"), texts)
