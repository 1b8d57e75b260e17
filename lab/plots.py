"""Figures as the bytes of a file.

The same figure gives the same bytes. All text is drawn as written, since users' names get into titles and
legends. matplotlib is slow to import, so it loads with the first figure; pyplot never does.
"""

import io
import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from maskc.core.support.errors import MaskcError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# By format, the metadata that would differ from run to run or between releases of matplotlib.
_UNSTAMPED: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def new_figure(width: float = 8, height: float = 4.5) -> "Figure":
    """An empty figure of that size in inches."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def plot_format(path: Path) -> str:
    """The format that a file's name asks for. Call it before the work, so that a bad name costs nothing."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _UNSTAMPED:
        raise MaskcError(f"the name of a plot ends in .svg, .png or .pdf, and {path} does not")
    return kind


def figure_bytes(figure: "Figure", kind: str = "svg") -> bytes:
    """The content of a file in that format."""
    import matplotlib

    _keep_text_literal(figure)
    file = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "maskc", "svg.fonttype": "none", "text.parse_math": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=kind, dpi=120, metadata=_UNSTAMPED[kind])
    return file.getvalue()


def _keep_text_literal(figure: "Figure") -> None:
    from matplotlib.text import Text
    from matplotlib.ticker import LogFormatter, LogFormatterMathtext

    # The ticks of a logarithmic axis are mathtext unless told otherwise.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter(_power_of_ten)
            axis.set_minor_formatter(LogFormatter())
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        # XML cannot hold control characters, even escaped.
        text.set_text("".join(c if c.isprintable() or c == "\n" else " " for c in text.get_text()))


def _power_of_ten(value: float, _position: float) -> str:
    exponent = round(math.log10(value)) if value > 0 else 0
    if abs(exponent) < 3 or not math.isclose(value, 10.0**exponent):
        return f"{value:g}"
    return "10" + str(exponent).translate(_RAISED)
