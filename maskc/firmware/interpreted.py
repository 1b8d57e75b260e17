"""Runs a script's calls in the unmasked interpreter."""

from collections.abc import Iterable

from maskc.compiler.frontend.interpreter import Context, Failed, interpret_all
from maskc.compiler.frontend.program import Program
from maskc.firmware.script import Answer, Call


def interpret_calls(program: Program, calls: Iterable[Call]) -> list[Answer]:
    """From an empty context. A call that fails has no results."""
    context: Context = {}
    answers = []
    for call in calls:
        names = (parameter.name for parameter in program.exports[call.export].parameters)
        values = (each.to_bytes(4, "little") if isinstance(each, int) else each for each in call.arguments)
        try:
            results = interpret_all(program, call.export, dict(zip(names, values, strict=True)), context)
        except Failed as failure:
            answers.append(Answer(failure.status, ()))
        else:
            answers.append(Answer(0, tuple(results)))
    return answers
