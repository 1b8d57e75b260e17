"""`maskc traces`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import maskc
from maskc.commands.common import Function, Json, show, takes_options
from maskc.commands.long_work import Cluster, Jobs, shown_progress
from maskc.commands.trace_flags import takes_trace_options


@takes_trace_options
@takes_options
def command(
    source: Annotated[
        str, typer.Argument(metavar="FILE", help="A .mask file, a bundled example, or an ELF.")
    ],
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="Where the files go.")],
    options: "maskc.Options",
    tracing: "maskc.TraceOptions",
    function: Function = None,
    traces: Annotated[int, typer.Option("--traces", metavar="N", help="How many runs.")] = 1000,
    vary: Annotated[
        str | None,
        typer.Option(
            "--vary", metavar="secret|public", help="Make two groups, fixed and random, for a t-test."
        ),
    ] = None,
    random: Annotated[
        list[str] | None,
        typer.Option(
            "--random", metavar="NAME", help="An input that is new in each run. By default, the public."
        ),
    ] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Simulate leakage traces, and save them with their inputs as .npy files."""
    with shown_progress() as progress:
        saved = maskc.save_traces(
            source,
            folder,
            traces=traces,
            function=function,
            options=options,
            tracing=tracing,
            vary=vary,
            random=random,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    lines = [
        f"{saved.function}: {saved.traces:,} simulated traces of {saved.samples:,} samples",
        *([f"{saved.left_out:,} events are left out, as functions of public values"] if vary else []),
        *(str(folder / file) for file in saved.files),
    ]
    show(as_json, asdict(saved), "\n".join(lines))
