"""Writes the figure of a `--plot` flag."""

from pathlib import Path
from typing import TYPE_CHECKING

from maskc.core.support.output import write_files
from maskc.lab.plots import figure_bytes, plot_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_plot(path: Path, figure: "Figure") -> None:
    write_files(path.parent, {path.name: figure_bytes(figure, plot_format(path))})
