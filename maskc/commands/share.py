"""`maskc share`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import maskc
from maskc.commands.arguments import is_typed_out, read_arguments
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


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    assignments: Annotated[
        list[str],  # so that no usage error repeats a second one
        typer.Argument(
            metavar="name=HEX",
            help="A secret parameter. name=@FILE and name=- keep its hex out of the shell's history.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="X.bin", help="A new file for the shares.")
    ],
    function: Function = None,
    mode_name: ModeName = None,
    hash_scheme: HashScheme = None,
    key_bits: KeyBits = None,
    as_json: Json = False,
) -> None:
    """Write a secret's shares to a file, for provisioning."""
    if len(assignments) > 1:
        raise maskc.MaskcError("a file holds the shares of one name=HEX; quote hex that has spaces")
    mode = chosen_mode(mode_name, hash_scheme, key_bits)
    ((name, value),) = read_arguments(assignments).items()
    made = maskc.share(source, name, value, output, function=function, options=options, mode=mode)
    if is_typed_out(assignments[0]):
        note(
            f"note: the shell's history and the list of processes show a command line; {name}=- asks instead"
        )
    facts = {"file": str(output), "bytes": len(made.data), **asdict(made)}
    del facts["data"]
    text = (
        "{file}: {bytes} bytes, a {type} in {shares} shares; scheme {scheme}, order {order}, format {format}"
    )
    show(as_json, facts, text.format_map(facts))
