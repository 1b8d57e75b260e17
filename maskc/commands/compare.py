"""`maskc compare`"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import maskc
from maskc.commands.common import Function, Json, Source, note, show, takes_options
from maskc.commands.long_work import Cluster, Jobs, shown_progress

_ORDERS = re.compile(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", re.ASCII)


@takes_options
def command(
    source: Source,
    flags: dict[str, Any],
    function: Function = None,
    page: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="X.html", help="Also write a page with plots.")
    ] = None,
    scheme: Annotated[
        list[str] | None,
        typer.Option("--scheme", metavar="SCHEME", help="Once for each scheme. By default all that fit."),
    ] = None,
    order: Annotated[
        list[str] | None,
        typer.Option("--orders", "--order", metavar="LIST", help="Such as 2, 1,2,4 or 1-3. By default 1."),
    ] = None,
    rng_cycles: Annotated[
        float, typer.Option(metavar="N", help="What a random word costs, in cycles. By default 0.")
    ] = 0,
    binary: Annotated[bool, typer.Option("--binary", help="Also check each row's machine code.")] = False,
    timeout: Annotated[
        float, typer.Option(metavar="S", help="Seconds until a row is `unproven`. By default 60.")
    ] = 60,
    jobs: Jobs = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Show schemes and orders side by side."""
    from maskc.comparison.terminal import print_comparison

    with shown_progress() as progress:
        comparison = maskc.compare(
            source,
            function=function,
            schemes=scheme or (),
            orders=_parse_orders(order or []),
            options=maskc.Options(**flags),
            rng_cycles=rng_cycles,
            binary=binary,
            html=page,
            timeout=timeout,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    if as_json:
        show(True, comparison.facts(), "")
    else:
        print_comparison(comparison)
    if page:
        note(f"wrote {page}")


def _parse_orders(lists: list[str]) -> Iterator[int]:
    for part in (part for text in lists for part in text.split(",")):
        span = _ORDERS.fullmatch(part)
        if not span or not (orders := range(int(span[1]), int(span[2] or span[1]) + 1)):
            raise maskc.MaskcError(f"--orders takes orders and ranges, such as 1,2,4 or 1-3, not `{part}`")
        yield from orders
