"""`maskc test`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import maskc
from maskc.commands.common import (
    Function,
    HashScheme,
    Json,
    KeyBits,
    ModeName,
    Source,
    Status,
    chosen_mode,
    note,
    show,
    takes_options,
)

_MOST_FAILURES_SHOWN = 10


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    vectors: Annotated[
        list[Path], typer.Option(metavar="V.rsp", help="A NIST response file. May be repeated.")
    ],
    function: Function = None,
    mode_name: ModeName = None,
    hash_scheme: HashScheme = None,
    key_bits: KeyBits = None,
    as_json: Json = False,
) -> None:
    """Check the masked code against known answers."""
    mode = chosen_mode(mode_name, hash_scheme, key_bits)
    results = maskc.run_vectors(source, *vectors, function=function, options=options, mode=mode)
    failures = [
        asdict(each) | {"expected": each.expected.hex(), "actual": each.actual.hex()}
        for each in results.failures
    ]
    for failure in failures[:_MOST_FAILURES_SHOWN]:
        note("{file}:{line}:1: {reason}: expected {expected}, got {actual}".format_map(failure))
    if results.failed > _MOST_FAILURES_SHOWN:
        note(f"and {results.failed - _MOST_FAILURES_SHOWN} more; --json lists them all")
    for reason, count in results.skip_reasons.items():
        note(f"skipped {count}: {reason}")
    counts = {"passed": results.passed, "failed": results.failed, "skipped": results.skipped}
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    show(as_json, {**counts, "failures": failures, "skip_reasons": results.skip_reasons}, summary)
    if failures:
        raise typer.Exit(Status.FINDING)
