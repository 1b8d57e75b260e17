"""`maskc leak`"""

from pathlib import Path
from typing import Annotated

import typer

import maskc
from maskc.commands.common import Function, Json, Status, show, takes_options
from maskc.commands.long_work import Cluster, Jobs, shown_progress
from maskc.commands.trace_flags import AllowSaturation, Data, Measured, data_files, takes_trace_options


@takes_options
@takes_trace_options
def command(
    options: "maskc.Options",
    tracing: "maskc.TraceOptions",
    source: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="A .mask file, a bundled example's name, or an ELF with --arg."),
    ] = None,
    function: Function = None,
    traces: Annotated[
        int | None,
        typer.Option("--traces", metavar="N", help="Of both groups. By default 10000, or all measured ones."),
    ] = None,
    vary: Annotated[
        str | None,
        typer.Option(
            "--vary",
            metavar="secret|public",
            help="The inputs that are random in one group, and 0 or --input in the other. By default secret.",
        ),
    ] = None,
    test_order: Annotated[
        int | None,
        typer.Option(
            "--test-order", metavar="1|2|3", help="The highest; from 2 with pairs. By default the masking's."
        ),
    ] = None,
    univariate: Annotated[bool, typer.Option("--univariate", help="Test no pairs of samples.")] = False,
    pairs: Annotated[
        int | None,
        typer.Option("--pairs", metavar="N", help="About how many to test at most. By default 64000000."),
    ] = None,
    measured: Measured = None,
    data: Data = None,
    allow_saturation: AllowSaturation = False,
    plot: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE", help="Draw t to a .svg, .png or .pdf file.")
    ] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Look for leakage with fixed-against-random t-tests, on simulated or measured traces."""
    from maskc.lab.ttest import report

    with shown_progress() as progress:
        assessment = maskc.leak(
            source,
            function=function,
            options=options,
            tracing=tracing,
            traces=traces,
            vary=vary,
            test_order=test_order,
            univariate=univariate,
            pairs=pairs,
            measured=measured,
            data=data_files(data),
            allow_saturation=allow_saturation,
            plot=plot,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    show(as_json, report.facts(assessment), report.text(assessment))
    if assessment.leaks:
        raise typer.Exit(Status.FINDING)
