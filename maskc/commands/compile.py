"""`maskc compile`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import maskc
from maskc.capi.library_folder import write_library
from maskc.commands.common import (
    Binary,
    Functions,
    HashScheme,
    Json,
    KeyBits,
    ModeNames,
    Name,
    RequireProof,
    Source,
    mode_flags,
    show,
    takes_options,
)
from maskc.commands.compile_cache import cached_library


@takes_options
def command(
    source: Source,
    flags: dict[str, Any],
    folder: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")
    ] = None,
    stage: Annotated[
        str | None,
        typer.Option("--emit", metavar="STAGE", help="Print IR instead: circuit, gadget, scheme or share."),
    ] = None,
    function: Functions = None,
    name: Name = None,
    mode_names: ModeNames = None,
    hash_scheme: HashScheme = None,
    key_bits: KeyBits = None,
    binary: Binary = False,
    require_proof: RequireProof = False,
    board: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also write the driver of this board's generator.")
    ] = None,
    rng: Annotated[
        str | None,
        typer.Option(metavar="hardware|chacha8|chacha|test", help="Also write this source of masks."),
    ] = None,
    psa: Annotated[bool, typer.Option("--psa", help="Also write a PSA Crypto driver for the modes.")] = False,
    as_json: Json = False,
) -> None:
    """Write the header and the masked code of all exports, of some, or of modes."""
    mode = mode_flags(mode_names, hash_scheme, key_bits)
    others = {
        "--mode": mode,
        "--require-proof": require_proof,
        "--binary": binary,
        "--board": board,
        "--rng": rng,
        "--psa": psa,
    }
    if stage is not None:
        for flag in filter(others.get, others):
            raise maskc.MaskcError(f"--emit does not go with {flag}")
        ir = maskc.emit(source, stage, function=function, options=maskc.Options(**flags))
        show(as_json, {"stage": stage, "ir": ir}, ir.rstrip("\n"))
    elif folder is not None:
        library = cached_library(
            source,
            flags,
            mode,
            function=function,
            name=name,
            board=board,
            rng=rng,
            binary=binary,
            require_proof=require_proof,
            psa=psa,
        )
        files = [str(path) for path in write_library(folder, library, is_named=name is not None)]
        show(as_json, {"files": files}, "\n".join(files))
    else:
        raise maskc.MaskcError("give -o DIR to write the code, or --emit STAGE to print IR")
