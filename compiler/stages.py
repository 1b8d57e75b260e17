"""The compiler's four stages, and the one way that a list of passes is run."""

from collections.abc import Iterable
from enum import Enum

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from maskc.compiler.dialects.text import make_context

VERIFY_EACH_PASS = False  # the compiler's own tests turn it on


class Stage(Enum):
    """Each is named for what its passes leave, as `--emit` prints it."""

    CIRCUIT = "circuit"  # plain operations, on values that are secret or public
    GADGET = "gadget"  # each secret operation is a task for some gadget
    SCHEME = "scheme"  # each task has its gadget, and the refreshes are placed
    SHARE = "share"  # operations on single shares, and draws of randoms


def apply_passes(module: ModuleOp, passes: Iterable[ModulePass]) -> ModuleOp:
    """Changes `module`, and returns it."""
    context = make_context()
    for each in passes:
        each.apply(context, module)
        if VERIFY_EACH_PASS:
            try:
                module.verify()
            except DiagnosticException as error:
                raise AssertionError(f"the IR is invalid after `{each.name}`") from error
    return module
