"""`maskc build`"""

from pathlib import Path
from typing import Annotated

import typer

import maskc
from maskc.commands.arguments import read_arguments
from maskc.commands.common import (
    Binary,
    Function,
    HashScheme,
    Json,
    KeyBits,
    ModeName,
    Name,
    RequireProof,
    Source,
    chosen_mode,
    note,
    show,
    takes_options,
)
from maskc.commands.sample_flags import Assignments, Setup


@takes_options
def command(
    source: Source,
    options: "maskc.Options",
    elf: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="X.elf", help="For a real board, X.hex and X.bin come too."),
    ],
    assignments: Assignments = None,
    board: Annotated[
        str, typer.Option(metavar="NAME", help="mps2-an386 (QEMU's), stm32f405 or cw308-stm32f4.")
    ] = "mps2-an386",
    rng: Annotated[
        str | None,
        typer.Option(
            metavar="hardware|chacha8|chacha|test",
            help="Where masks come from. By default a real board's own.",
        ),
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="lines, simpleserial-1.1 or simpleserial-2.1. By default lines, or 2.1 on cw308-stm32f4.",
        ),
    ] = None,
    masks_off_command: Annotated[
        bool,
        typer.Option("--masks-off-command", help="For the lab: let a SimpleSerial host turn the masks off."),
    ] = False,
    function: Function = None,
    name: Name = None,
    binary: Binary = False,
    require_proof: RequireProof = False,
    setup: Setup = None,
    mode_name: ModeName = None,
    hash_scheme: HashScheme = None,
    key_bits: KeyBits = None,
    message_bytes: Annotated[
        int | None,
        typer.Option(metavar="N", help="The size of a mode's message, or of each sequence. By default 16."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Link one export, or one message of a mode, into firmware that runs it on request."""
    firmware = maskc.build(
        source,
        elf,
        function=function,
        options=options,
        name=name,
        board=board,
        rng=rng,
        protocol=protocol,
        masks_off_command=masks_off_command,
        binary=binary,
        require_proof=require_proof,
        mode=chosen_mode(mode_name, hash_scheme, key_bits),
        arguments=read_arguments(assignments or []),
        message_bytes=message_bytes,
        setup=setup or (),
    )
    files = {kind: str(path) for kind, path in firmware.files.items()}
    facts: dict[str, object] = {**files, "board": board, "symbol": firmware.symbol}
    if firmware.has_control:
        sizes = {each.name: each.size for each in firmware.parameters}
        facts |= {"parameters": sizes, "result_bytes": firmware.result_bytes}
        listed = ", ".join(f"{name} ({size:,})" for name, size in sizes.items())
        note(f"note: in bytes, a request has {listed or 'nothing'}, and its answer {firmware.result_bytes:,}")
    if "hex" in files:
        keys = ("rng", "protocol", "masks_off_command", "flash_bytes", "ram_bytes")
        facts |= {key: getattr(firmware, key) for key in keys}
        note(
            f"note: {firmware.flash_bytes:,} bytes of flash and {firmware.ram_bytes:,} of RAM and stack; "
            f"--rng {firmware.rng}, --protocol {firmware.protocol}"
        )
    else:
        note("note: this firmware is for tests: its masks come from a predictable generator")
    show(as_json, facts, "\n".join(files.values()))
