"""The lab and `compare` follow one call of one kernel, so they take no export with run-time control."""

from maskc.compiler.control.staging import needs_control
from maskc.compiler.frontend.library import select_one
from maskc.compiler.frontend.program import Program, Signature
from maskc.core.support.errors import SourceError


def select_fixed(program: Program, function: str | None) -> Signature:
    signature = select_one(program, function)
    if not needs_control(program, signature.name):
        return signature
    fixed = ", ".join(name for name in program.exports if not needs_control(program, name))
    advice = (
        f"name one with --fn: {fixed}" if fixed else "export the fixed part of it, and name that with --fn"
    )
    raise SourceError(
        program.quote(signature.at),
        f"`{signature.name}` has run-time control, and this command needs a fixed export; {advice}",
    )
