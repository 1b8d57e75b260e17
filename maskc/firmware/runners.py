"""Runs compiled code on many cases in one start: on QEMU for `armv7m`, on the host for `c`."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.capi.functions import CFunction
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import HOST_CC, QEMU, compile_objects, execute, scratch_folder
from maskc.core.targets import Target
from maskc.firmware.boards import MPS2_AN386, Board, harness_stack
from maskc.firmware.script import (
    MOST_BYTES,
    Answer,
    Call,
    Fill,
    Invoke,
    Pointer,
    Read,
    Step,
    Steps,
    Write,
    status_name,
)

# The time-out grows with the work, and is some hundred times what QEMU needs.
_SECONDS_TO_START = 60.0
_MOST_SECONDS = 1e6  # that the operating system will wait
_SECONDS_A_CASE = 0.1
_SECONDS_A_RANDOM_WORD = 2e-5
_BYTES_A_CASE = 16  # of a sequence; an `int` counts as so many bytes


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


def run_script(api: Api, calls: Sequence[Call]) -> list[Answer]:
    """Contexts start wiped and last from call to call. An error does not end the script."""
    if not calls:
        return []
    script = [Steps(api, call) for call in calls]
    files, numbers = script_program(api, script)
    lines = ["".join(_encoded(step, numbers) for step in steps.all) for steps in script]
    sizes = (value if isinstance(value, int) else len(value) for call in calls for value in call.arguments)
    cases = len(calls) + sum(min(size, MOST_BYTES) for size in sizes) // _BYTES_A_CASE * bool(api.entries)
    outputs = run_harness(api, files, lines, cases)
    return [steps.answer(output) for steps, output in zip(script, outputs, strict=True)]


def script_program(api: Api, script: Sequence[Steps]) -> tuple[dict[str, str], dict[str, int]]:
    """Its files, and the number of each function that it calls."""
    called = {step.function for steps in script for step in steps.all if isinstance(step, Invoke)}
    functions = [each for each in c_sources.callees(api) if each.name in called]
    files = c_sources.script_harness(api, functions, max(steps.memory_bytes for steps in script))
    return files, {each.name: number for number, each in enumerate(functions)}


def _encoded(step: Step, functions: Mapping[str, int]) -> str:
    def numbers(*values: int) -> str:
        return "".join(f"{value:x}," for value in values)

    match step:
        case Write(offset, data):
            return f"w{numbers(offset, len(data))}{data.hex()}"
        case Fill():
            return f"f{numbers(*step)}"
        case Read(offset, size):
            return f"r{numbers(offset, size)}"
    arguments = (
        numbers(1, *each) if isinstance(each, Pointer) else numbers(0, each, 0) for each in step.arguments
    )
    head = numbers(functions[step.function], step.times, step.failing_draw, len(step.arguments))
    return f"c{head}{''.join(arguments)}"


def run_cases(api: Api, function: CFunction, cases: Sequence[bytes]) -> list[bytes]:
    """Of a fixed export. A case is the plain bytes of all parameters in order, and so are its results."""
    export, ends = function.kernel.name, [0, *accumulate(each.buffer.shape.size for each in function.inputs)]
    calls = [Call(export, [case[start:end] for start, end in pairwise(ends)]) for case in cases]
    answers = run_script(api, calls)
    if status := next((answer.status for answer in answers if answer.status), 0):
        raise MaskcError(f"{export} returned {status_name(status)}")
    return [b"".join(answer.results) for answer in answers]


def run_harness(api: Api, files: Mapping[str, str], lines: Sequence[str], calls: int) -> list[bytes]:
    """Runs a program that answers each line in hex, and calls no kernel more than `calls` times."""
    random_words = sum(kernel.random_words for kernel in api.translation.kernels)
    timeout = _SECONDS_TO_START + calls * (_SECONDS_A_CASE + _SECONDS_A_RANDOM_WORD * random_words)
    timeout = min(timeout, _MOST_SECONDS)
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
