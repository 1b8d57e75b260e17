"""A comparison as one HTML page that needs no other file and runs no script."""

from base64 import b64encode

from maskc.comparison.figures import figures
from maskc.comparison.ranking import FORMAT, Comparison
from maskc.lab.plots import figure_bytes
from maskc.verify.report.page import page_environment


def render_page(comparison: Comparison) -> str:
    # As images, since the ids and the styles of several inline drawings would clash.
    images = {
        section: {caption: b64encode(figure_bytes(figure)).decode() for caption, figure in plots.items()}
        for section, plots in figures(comparison).items()
    }
    template = page_environment("maskc.comparison").get_template("comparison.html.j2")
    return template.render(comparison=comparison, images=images, format=FORMAT)
