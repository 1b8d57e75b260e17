"""`maskc run --plain`. It is apart from api.py, whose imports alone take longer than it does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from maskc.compiler.control.staging import stage
from maskc.compiler.frontend.interpreter import interpret_all
from maskc.compiler.frontend.library import load, select_one
from maskc.compiler.frontend.watching import Shown, watch
from maskc.vectors.plain_values import Given, for_interpreter, in_order


@dataclass(frozen=True)
class PlainRun:
    result: bytes  # of several, one after another
    shown: tuple[Shown, ...]
    results: Mapping[str, bytes]  # by name


def run_plain(
    source: str | Path,
    arguments: Mapping[str, Given],
    *,
    function: str | None = None,
    show: str | Sequence[str] = (),
) -> PlainRun:
    """Interprets the program, unmasked. `show` names values to note on the way."""
    program = load(source)
    signature = select_one(program, function)
    stage(program, [signature.name])  # it alone refuses a secret where control needs a public value
    values = for_interpreter(signature, in_order(signature, arguments))
    names = [show] if isinstance(show, str) else show
    shown = watch(program, signature.name, values, names) if names else []
    results = interpret_all(program, signature.name, values)
    by_name = {each.name: result for each, result in zip(signature.results, results, strict=True)}
    return PlainRun(b"".join(results), tuple(shown), by_name)
