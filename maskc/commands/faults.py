"""`maskc faults`"""

from dataclasses import asdict
from typing import Annotated

import typer

import maskc
from maskc.commands.common import Function, Json, Source, Status, show, takes_options

_COLUMNS = ("sites", "detected", "deferred", "harmless", "undetected")
_ROWS = {"shares": "a share", "wires": "a wire in a gadget"}


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    function: Function = None,
    faults: Annotated[int, typer.Option("--faults", metavar="N", help="Runs of each kind.")] = 10_000,
    seed: Annotated[int, typer.Option("--seed", metavar="S", help="Picks inputs, masks and faults.")] = 0,
    as_json: Json = False,
) -> None:
    """Simulate single faults, and count those that a scheme's checks catch."""
    results = maskc.simulate_faults(source, function=function, options=options, faults=faults, seed=seed)
    facts = asdict(results)
    lines = [
        f"{results.function}, {results.scheme} at order {results.order}: "
        f"{faults:,} simulated runs of each kind, with one fault in each",
        f"{'Fault on':<20}" + "".join(f"{column:>12}" for column in _COLUMNS),
        *(
            f"{label:<20}" + "".join(f"{facts[key][c]:>12,}" for c in _COLUMNS)
            for key, label in _ROWS.items()
        ),
        "Deferred: the secret result is no codeword, and is refused when it is next checked.",
        "Undetected: the result is wrong. `code:check=1` covers shares, but not wires in gadgets.",
    ]
    show(as_json, facts, "\n".join(lines))
    if results.shares.undetected:
        raise typer.Exit(Status.FINDING)
