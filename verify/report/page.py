"""The report as one HTML page that needs no other file and runs no script."""

import math
from importlib import resources

import jinja2

from maskc.verify.report import wording
from maskc.verify.report.model import Report


def render_page(report: Report) -> str:
    folder = resources.files("maskc.verify.report")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["log2"] = math.log2
    return environment.get_template("page.html.j2").render(report=report, wording=wording)
