"""`maskc gadget`"""

from pathlib import Path
from typing import Annotated

import typer

from maskc.commands.common import Json, show
from maskc.core.support.errors import MaskcError


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="mul, refresh or xor.")],
    scheme: Annotated[str, typer.Option("--scheme", metavar="SCHEME", help="The masking scheme.")] = "isw",
    order: Annotated[int, typer.Option(metavar="D", help="How many probes to withstand.")] = 1,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of printing.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Export one of a scheme's gadgets in IronMask's .sage format."""
    from maskc.compiler.schemes.registry import make_scheme
    from maskc.core.algebra.operations import Kind, Operation
    from maskc.core.algebra.scalars import GF2
    from maskc.core.support.output import FileKind, destination, write_files
    from maskc.core.task import Task, TaskKind, TaskOperand
    from maskc.verify.gadgets import write_sage

    tasks = {
        "mul": (TaskKind.MUL, Kind.MUL, 2),
        "refresh": (TaskKind.REFRESH, Kind.CONVERT, 1),
        "xor": (TaskKind.AFFINE, Kind.XOR, 2),
    }
    if name not in tasks:
        raise MaskcError(f"there is no gadget `{name}` to export; choose from {', '.join(tasks)}")
    task_kind, kind, arity = tasks[name]
    masking = make_scheme(scheme, order)
    gadget = masking.sage_gadget(Task(task_kind, Operation(kind, GF2), (TaskOperand(GF2, 1),) * arity, 1))
    if gadget is None:
        raise MaskcError(
            f"the gadgets of `{masking.name}` cannot be written as .sage files: "
            "the format has only shares that add up to the secret, and no constants"
        )
    text = write_sage(gadget.netlist)
    if file is not None:
        place = destination(file, FileKind.GADGET)
        write_files(place.parent, {place.name: text.encode()})
    show(as_json, {"gadget": gadget.name, "sage": text}, text.rstrip("\n") if file is None else str(file))
