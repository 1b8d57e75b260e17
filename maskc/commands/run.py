"""`maskc run`"""

from typing import Annotated

import typer

import maskc
from maskc.commands.common import Function, Json, Source, note, show, takes_options


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    assignments: Annotated[
        list[str] | None, typer.Argument(metavar="name=HEX", help="The plain bytes of each parameter.")
    ] = None,
    function: Function = None,
    as_json: Json = False,
) -> None:
    """Run the masked code once and print the result."""
    result = maskc.run(source, _parse(assignments or []), function=function, options=options).hex()
    show(as_json, {"result": result}, result)


def _parse(assignments: list[str]) -> dict[str, bytes]:
    from maskc.vectors.plain_values import parse_hex

    arguments = {}
    for position, assignment in enumerate(assignments, start=1):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise maskc.MaskcError(f"argument {position} is not of the form name=HEX")
        if name in arguments:
            raise maskc.MaskcError(f"{name} is given twice")
        try:
            arguments[name] = parse_hex(value)
        except ValueError as error:
            raise maskc.MaskcError(f"{name} {error}") from None
        if value.lower().count("0x") == 1 and len(arguments[name]) in (2, 4, 8):
            note(f"note: {name} is read as bytes in order, so a word's lowest byte comes first")
    return arguments
