"""What `bench` and `build` take for an export with run-time control."""

from typing import Annotated

import typer

Assignments = Annotated[
    list[str] | None,
    typer.Argument(metavar="name=VALUE", help="With run-time control: an int in decimal, or bytes in hex."),
]
Setup = Annotated[
    list[str] | None,
    typer.Option(
        metavar="EXPORT", help="First call this on the context, to set a key, say. May be repeated."
    ),
]
