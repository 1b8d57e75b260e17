"""What a control program takes for granted of a kernel that it calls, on each path to its return."""

from collections.abc import Container

from maskc.verify.binary.run.execution import Execution
from maskc.verify.binary.run.terms import Op


def broken_convention(path: Execution, outputs: Container[int], has_failed: bool) -> str | None:
    """It restores what the AAPCS says, returns 0 unless a draw has failed, and writes only its own.

    `outputs` are the positions of the arguments that it may write.
    """
    assert path.memory is not None
    if unrestored := path.unrestored():
        return f"it does not restore {unrestored[0]}"
    status = path.returned
    if status.op is not Op.CONSTANT or bool(status.low) != has_failed:
        return "it may return 0 after a failure of `fill`" if has_failed else "it was not shown to return 0"
    if (place := path.memory.foreign_write(outputs)) is not None:
        return f"it writes to {place}, which is neither its own stack nor an output"
    return None
