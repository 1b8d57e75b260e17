"""What one call comes to, masked or in the interpreter."""

from collections.abc import Sequence

from maskc.compiler.frontend.interpreter import Failed, interpret_all
from maskc.compiler.frontend.program import Program, Signature
from maskc.core.support.errors import MaskcError, SourceError
from maskc.vectors.plain_values import Value, for_interpreter

Outcome = tuple[bytes, ...] | str  # its results, or the name that its error has in C


def interpreted(program: Program, signature: Signature, values: Sequence[Value]) -> Outcome:
    """From an empty context."""
    try:
        return tuple(interpret_all(program, signature.name, for_interpreter(signature, values)))
    except Failed as failure:
        return _name_of(failure)


def error_of(program: Program, signature: Signature, values: Sequence[Value], status: str) -> MaskcError:
    """For masked code that has returned an error. Only the interpreter can tell where, and why."""
    message = f"{signature.name} returned {status}"
    try:
        interpret_all(program, signature.name, for_interpreter(signature, values))
    except Failed as failure:
        if _name_of(failure) == status:
            return SourceError(program.quote(failure.location), f"{message}: {failure.args[2]}")
        return MaskcError(f"{message}, but unmasked it fails with {_name_of(failure)}")
    except MaskcError:  # it is past the interpreter's limits
        return MaskcError(message)
    return MaskcError(f"{message}, but unmasked it does not fail")


def _name_of(failure: Failed) -> str:
    return f"MASKC_ERROR_{failure.status.name}"
