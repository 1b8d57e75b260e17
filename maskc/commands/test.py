"""`maskc test`"""

from collections import Counter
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
    by_name,
    chosen_mode,
    note,
    show,
    takes_options,
)

_MOST_FAILURES_SHOWN = 10
_FAULTS = {
    "program": "the fault is the program's, or the file's: the unmasked interpreter gives the same",
    "compiler": "the fault is the compiler's, a bug in maskc: the unmasked interpreter is right",
    "both": "the program and the compiler are both at fault: the unmasked interpreter gives a third answer",
}


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="VECTORS...", help="NIST response files, or ACVP JSON.")
    ] = None,
    vectors: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The same. May be repeated.")
    ] = None,
    function: Function = None,
    fields: Annotated[
        list[str] | None,
        typer.Option("--field", metavar="PARAMETER=FIELD", help="The field that a parameter takes."),
    ] = None,
    answers: Annotated[
        list[str] | None,
        typer.Option(
            "--expect", metavar="[RESULT=]FIELD", help="The field with the answer, or with one result."
        ),
    ] = None,
    mode_name: ModeName = None,
    hash_scheme: HashScheme = None,
    key_bits: KeyBits = None,
    as_json: Json = False,
) -> None:
    """Check the masked code against known answers."""
    mode = chosen_mode(mode_name, hash_scheme, key_bits)
    mapped = by_name(fields or [], "--field", "FIELD")
    expect: str | dict[str, str] | None = None
    if answers:
        is_whole = len(answers) == 1 and "=" not in answers[0]
        expect = answers[0] if is_whole else by_name(answers, "--expect", "FIELD")
    paths = [*(files or []), *(vectors or [])]
    if not paths:
        raise maskc.MaskcError(
            "no file of known answers was given: name one after the program, or with --vectors"
        )
    results = maskc.run_vectors(
        source, *paths, function=function, options=options, mode=mode, fields=mapped, expect=expect
    )
    failures = [
        {key: value.hex() if isinstance(value, bytes) else value for key, value in asdict(each).items()}
        for each in results.failures
    ]
    for failure in failures[:_MOST_FAILURES_SHOWN]:
        plain = "" if failure["blame"] == "program" else ", but {interpreted} unmasked"
        values = (
            f": expected {{expected}}, got {{actual}}{plain}"
            if failure["expected"] or failure["actual"]
            else ""
        )
        note(("{file}:{line}:{column}: {reason}" + values).format_map(failure))
    if results.failed > _MOST_FAILURES_SHOWN:
        note(f"and {results.failed - _MOST_FAILURES_SHOWN} more; --json lists them all")
    for blame, count in Counter(each.blame for each in results.failures).items():
        note(f"failed {count}: {_FAULTS[blame]}")
    for reason, count in results.skip_reasons.items():
        note(f"skipped {count}: {reason}")
    counts = {"passed": results.passed, "failed": results.failed, "skipped": results.skipped}
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    show(as_json, {**counts, "failures": failures, "skip_reasons": results.skip_reasons}, summary)
    if failures:
        raise typer.Exit(Status.FINDING)
