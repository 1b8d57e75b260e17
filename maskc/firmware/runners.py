"""Runs compiled code on many cases in one start: on QEMU for `armv7m`, on the host for `c`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from maskc.capi import c_sources
from maskc.capi.declarations import Api, CFunction
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import HOST_CC, QEMU, compile_objects, execute, scratch_folder
from maskc.core.targets import Target
from maskc.firmware.boards import MPS2_AN386, Board, harness_stack

# The time-out grows with the work, and is some hundred times what QEMU needs.
_SECONDS_TO_START = 60.0
_SECONDS_A_CASE = 0.1
_SECONDS_A_RANDOM_WORD = 2e-5


def require_tools(target: Target) -> None:
    """For a caller to learn of a missing tool before it waits for the compiler."""
    for tool in target.tools:
        tool.find()


def link_for_host(files: Mapping[str, str], folder: Path, flags: Sequence[str] = ()) -> Path:
    console = c_sources.runtime_files("host/maskc_stdio.c")
    objects = compile_objects(HOST_CC, flags, {**files, **console}, folder)
    execute([HOST_CC.find(), *flags, *objects, "-o", "harness"], folder)
    return folder / "harness"


def qemu_command(board: Board, elf: Path) -> list[str | Path]:
    # With no display and no serial port on them, the standard streams are the firmware's alone.
    return [QEMU.find(), "-M", board.qemu_machine, "-display", "none", "-semihosting", "-kernel", elf]


def run_cases(api: Api, function: CFunction, cases: Sequence[bytes]) -> list[bytes]:
    """A case is the plain bytes of all parameters in order; its result is plain too."""
    return run_harness(api, c_sources.harness(api, function), [case.hex() for case in cases], len(cases))


def run_calls(api: Api, calls: Sequence[tuple[str, bytes]]) -> list[bytes]:
    """Like `run_cases`, for cases that each name one of some exports with equal sizes."""
    names = list(dict.fromkeys(name for name, _ in calls))
    lines = [case.hex() + (f"{names.index(name):02x}" if names[1:] else "") for name, case in calls]
    return run_harness(api, c_sources.harness(api, *(api.exports[name] for name in names)), lines, len(lines))


def run_harness(api: Api, files: Mapping[str, str], lines: Sequence[str], calls: int) -> list[bytes]:
    """Runs a program that answers each line in hex, and calls no kernel more than `calls` times."""
    random_words = sum(each.kernel.random_words for each in api.functions)
    timeout = _SECONDS_TO_START + calls * (_SECONDS_A_CASE + _SECONDS_A_RANDOM_WORD * random_words)
    with scratch_folder() as folder:
        if api.translation.options.promises.runs_on_host:
            command: Sequence[str | Path] = [link_for_host(files, folder)]
        else:
            command = qemu_command(MPS2_AN386, MPS2_AN386.link(files, folder, harness_stack(api)))
        answers = execute(command, folder, "".join(f"{line}\n" for line in lines), timeout).split()
    if len(answers) != len(lines):
        raise MaskcError(f"the harness answered {len(answers)} of {len(lines)} cases")
    try:
        return [bytes.fromhex(answer) for answer in answers]
    except ValueError:
        raise MaskcError(
            f"{Path(command[0]).name} printed something other than the harness's answers"
        ) from None
