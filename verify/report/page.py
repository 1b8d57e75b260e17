"""The report as one HTML page that needs no other file and runs no script."""

import math
from importlib import resources

import jinja2

from maskc.core.targets import TARGETS
from maskc.verify.report import grouping, wording
from maskc.verify.report.model import Report


def render_page(report: Report) -> str:
    return (
        page_environment()
        .get_template("page.html.j2")
        .render(report=report, target=TARGETS[report.target], wording=wording, grouping=grouping)
    )


def page_environment(package: str = "maskc.verify.report") -> jinja2.Environment:
    """For the templates in a package, which may include the report's."""
    folders = [str(resources.files(each)) for each in (package, "maskc.verify.report")]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["log2"] = math.log2
    return environment
