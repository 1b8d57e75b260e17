"""`maskc faults`"""

from dataclasses import asdict
from typing import Annotated

import typer

import maskc
from maskc.commands.common import Function, Json, Source, Status, show, takes_options

_COLUMNS = ("sites", "detected", "deferred", "harmless", "undetected")
_ROWS = {
    "shares": "a share",
    "wires": "a wire in a gadget",
    "public": "a public value",
    "reads": "one read",
    "held": "all later reads",
}


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    function: Function = None,
    faults: Annotated[int, typer.Option("--faults", metavar="N", help="Runs of each kind.")] = 10_000,
    seed: Annotated[int, typer.Option("--seed", metavar="S", help="Picks inputs, masks and faults.")] = 0,
    skips: Annotated[
        int,
        typer.Option("--skips", metavar="N", help="Also skips N instructions of the Cortex-M4 code, singly."),
    ] = 0,
    as_json: Json = False,
) -> None:
    """Simulate single faults, and count those that a scheme's checks catch."""
    results = maskc.simulate_faults(
        source, function=function, options=options, faults=faults, seed=seed, skips=skips
    )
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
        "Undetected: the result is wrong, and nothing objects.",
    ]
    if skipped := results.skips:
        counts = ", ".join(f"{facts['skips'][c]:,} {c}" for c in ("crashed", *_COLUMNS[1:]))
        lines.append(
            f"Skips of {skipped.runs:,} of a call's {skipped.instructions:,} instructions: {counts}."
        )
    show(as_json, facts, "\n".join(lines))
    if results.undetected:
        raise typer.Exit(Status.FINDING)
