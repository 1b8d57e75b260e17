"""`maskc compare`"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import maskc
from maskc.commands.common import (
    Function,
    HashScheme,
    Json,
    KeyBits,
    ModeName,
    Source,
    chosen_mode,
    note,
    show,
    takes_options,
)
from maskc.commands.long_work import Cluster, Jobs, shown_progress

_ORDERS = re.compile(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", re.ASCII)
_BYTES = re.compile(r"\s*(0x[0-9a-f]{1,8}|\d{1,10})\s*(?:([KM])(?:i?B)?|B)?\s*", re.ASCII | re.IGNORECASE)
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}  # as flash is sold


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
    mode_name: ModeName = None,
    hash_scheme: HashScheme = None,
    key_bits: KeyBits = None,
    message_bytes: Annotated[
        int | None, typer.Option(metavar="N", help="For --mode: the message's size. By default 1024.")
    ] = None,
    flash: Annotated[
        str | None,
        typer.Option(
            metavar="BYTES", help="A budget, such as 16K. Rows past it are tried with --optimize size."
        ),
    ] = None,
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

    mode = chosen_mode(mode_name, hash_scheme, key_bits)
    if message_bytes is not None and mode is None:
        raise maskc.MaskcError("--message-bytes needs --mode")
    size: dict[str, Any] = {} if message_bytes is None else {"message_bytes": message_bytes}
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
            mode=mode,
            flash=None if flash is None else _parse_bytes(flash),
            **size,
        )
    if as_json:
        show(True, comparison.facts(), "")
    else:
        print_comparison(comparison)
    if page:
        note(f"wrote {page}")


def _parse_bytes(text: str) -> int:
    if not (found := _BYTES.fullmatch(text)):
        raise maskc.MaskcError(f"--flash takes a number of bytes, such as 16384, 16K or 16KiB, not `{text}`")
    return int(found[1], 16 if found[1][:2].lower() == "0x" else 10) * _UNITS[(found[2] or "").upper()]


def _parse_orders(lists: list[str]) -> Iterator[int]:
    for part in (part for text in lists for part in text.split(",")):
        span = _ORDERS.fullmatch(part)
        if not span or not (orders := range(int(span[1]), int(span[2] or span[1]) + 1)):
            raise maskc.MaskcError(f"--orders takes orders and ranges, such as 1,2,4 or 1-3, not `{part}`")
        yield from orders
