"""Finds the first thing in a kernel that a scheme cannot take, and the schemes that can take all of it."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.gadget import GadgetOp
from maskc.compiler.dialects.leaves import is_secret, location_of, scalar_of
from maskc.compiler.schemes.registry import SCHEMES, make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.scalars import Scalar
from maskc.core.interface import Direction
from maskc.core.support.errors import Location
from maskc.core.task import TaskKind

_Need = tuple[Scalar, TaskKind | None]


@dataclass(frozen=True)
class Refusal:
    message: str
    at: Location | None


def find_refusal(module: ModuleOp, scheme: Scheme) -> Refusal | None:
    needs = _needs(module)
    results = sum(buffer.direction is Direction.OUT for buffer in kernel_of(module).buffers)

    def first_of(each: Scheme) -> Refusal | None:
        if results != 1 and not each.takes_several_results:
            return Refusal(f"`{each.name}` takes a function with one result, not {results}", None)
        found = ((each.objection(*need), at) for need, at in needs.items())
        return next((Refusal(objection, at) for objection, at in found if objection), None)

    if not (refusal := first_of(scheme)):
        return None
    able = [name for name in SCHEMES if name != scheme.name and not first_of(make_scheme(name))]
    return Refusal(
        f"{refusal.message}; the schemes that take this function are {', '.join(able)}", refusal.at
    )


def _needs(module: ModuleOp) -> dict[_Need, Location | None]:
    """Each with its first place. Products come first, since they show the cause best."""
    ops = [op for op in module.walk() if isinstance(op, GadgetOp)]
    needs: dict[_Need, Location | None] = {}
    for op in sorted(ops, key=lambda op: op.task_kind is not TaskKind.MUL):
        for value in filter(is_secret, (*op.operands, *op.results)):
            needs.setdefault((scalar_of(value.type), op.task_kind), location_of(op))
    for value in filter(is_secret, kernel_of(module).body.args):
        needs.setdefault((scalar_of(value.type), None), None)
    return needs
