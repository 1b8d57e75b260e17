from pathlib import Path
from xml.etree import ElementTree

import pytest

from maskc.core.support.errors import MaskcError
from maskc.lab.plots import figure_bytes, new_figure, plot_format


def drawn(title="A title"):
    figure = new_figure(3, 2)
    axes = figure.subplots()
    axes.semilogy([1, 2], [1e-4, 1e-3], label=title)
    axes.set_title(title)
    axes.legend()
    return figure


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_same_figure_gives_the_same_bytes(kind, start):
    content = figure_bytes(drawn(), kind)
    assert content.startswith(start)
    assert content == figure_bytes(drawn(), kind)


def test_text_stays_text():
    title = r"$\frac$ <b>&"
    texts = [text.strip() for text in ElementTree.fromstring(figure_bytes(drawn(title + "\x01"))).itertext()]
    assert texts.count(title) == 2
    assert "10⁻³" in texts


def test_the_name_gives_the_format():
    assert plot_format(Path("a.b.SVG")) == "svg"
    with pytest.raises(MaskcError, match="ends in"):
        plot_format(Path("plot.jpg"))
