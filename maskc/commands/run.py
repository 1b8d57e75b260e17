"""`maskc run`"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import maskc
from maskc.commands.arguments import read_arguments
from maskc.commands.common import Function, Json, Source, note, show, takes_options

if TYPE_CHECKING:
    from maskc.compiler.frontend.watching import Shown


@takes_options
def command(
    source: Source,
    flags: dict[str, Any],
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="name=HEX",
            help="The plain bytes of each parameter, or an int in decimal. @FILE and - read them.",
        ),
    ] = None,
    function: Function = None,
    plain: Annotated[bool, typer.Option("--plain", help="Interpret the program, unmasked.")] = False,
    names: Annotated[
        list[str] | None,
        typer.Option("--show", metavar="NAME", help="With --plain: print each value of it. May be repeated."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the masked code once and print its results."""
    if names and not plain:
        raise maskc.MaskcError("--show needs --plain: masked code holds no plain values")
    arguments = read_arguments(assignments or [])
    if not plain:
        results = maskc.run_all(source, arguments, function=function, options=maskc.Options(**flags))
        _show_results(as_json, results, {}, [])
        return
    if flags:
        unused = ", ".join(f"--{flag.replace('_', '-')}" for flag in flags)
        note(f"note: --plain compiles nothing, so it ignores {unused}")
    run = maskc.run_plain(source, arguments, function=function, show=names or ())
    facts: dict[str, object] = {}
    if names:
        facts["shown"] = [asdict(each) | {"value": _value(each)} for each in run.shown]
    lines = (f"{each.file}:{each.line}:{each.column}: {each.name} = {_value(each)}" for each in run.shown)
    _show_results(as_json, run.results, facts, list(lines))


def _show_results(
    as_json: bool, results: Mapping[str, bytes], more: dict[str, object], lines: list[str]
) -> None:
    texts = {name: value.hex() for name, value in results.items()}
    lines = [*lines, *(f"{name}={text}" if len(texts) > 1 else text for name, text in texts.items())]
    if as_json or lines:
        several = {} if len(texts) == 1 else {"results": texts}
        show(as_json, {"result": "".join(texts.values()), **several, **more}, "\n".join(lines))


def _value(shown: "Shown") -> str:
    return shown.value.hex() if isinstance(shown.value, bytes) else ", ".join(map(str, shown.value))
