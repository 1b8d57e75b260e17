"""Prices one call of an export by running the firmware that `maskc build` makes on the machine model."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from maskc import pipeline
from maskc.boards import BARE_LINK, CORTEX_M4, MPS2_AN386
from maskc.c_api import Api, Function
from maskc.compiler.interface import Shape
from maskc.profile import Profile, profile_of
from maskc.toolchain import ARM_CC, execute, scratch_folder
from maskc.verify.machine import PESSIMISTIC, Image, Machine, Run

MODEL = "Cortex-M4 model with no wait states"


@dataclass(frozen=True)
class Cost:
    """docs/commands.md says what each figure counts."""

    function: str
    cycles: int
    cycles_pessimistic: int
    random_bytes: int
    code_bytes: int
    ram_bytes: int
    input_bytes: int
    output_bytes: int
    refresh_cycles: int
    refresh_random_bytes: int
    model: str = MODEL
    profile: Profile | None = None


class Caller:
    """Calls API functions in the model, with a source that costs no cycles."""

    def __init__(self, image: Image) -> None:
        self.machine = Machine(image)
        self._random = random.Random(0)
        self._drawn = 0
        self._rng = self.machine.allocate(self.machine.host_function(self._fill).to_bytes(8, "little"))

    def call(self, function: Function, *addresses: int) -> Run:
        run, drawn = self.call_symbol(function.name, *addresses)
        if drawn != function.kernel.random_words:
            raise RuntimeError(f"{function.name} drew {drawn} of {function.kernel.random_words} random words")
        return run

    def call_symbol(self, symbol: str, *arguments: int) -> tuple[Run, int]:
        """Also gives the number of random words that the call drew."""
        self._drawn = 0
        run = self.machine.call(symbol, *arguments, self._rng)
        if run.result != 0:
            raise RuntimeError(f"{symbol} returned {run.result}")
        return run, self._drawn

    def any_value(self, shape: Shape) -> bytes:
        elements = (self._random.getrandbits(shape.scalar.bits) for _ in range(shape.count))
        return b"".join(element.to_bytes(shape.scalar.size, "little") for element in elements)

    def _fill(self, machine: Machine, _context: int, words: int, count: int, _unused: int) -> int:
        machine.write(words, self._random.randbytes(4 * count))
        self._drawn += count
        return 0


def measure(api: Api, function: Function, profile: bool = False) -> Cost:
    """A figure is given only for code that has just computed what the interpreter does."""
    with scratch_folder() as folder:
        return _measure(api, function, profile, folder)


def _measure(api: Api, function: Function, profile: bool, folder: Path) -> Cost:
    caller = Caller(Image.load(MPS2_AN386.link_harness(api, function, folder)))
    machine = caller.machine
    result, *inputs = function.arguments
    values = {argument.buffer.name: caller.any_value(argument.buffer.shape) for argument in inputs}

    addresses = []
    refresh_cycles = refresh_words = 0
    for argument in inputs:
        address = machine.allocate(values[argument.buffer.name])
        if argument.type:
            plain, address = address, machine.allocate(bytes(argument.buffer.size))
            caller.call(argument.type.functions["share"], address, plain)
            refresh = argument.type.functions["refresh"]
            refresh_cycles += caller.call(refresh, address).cycles()
            refresh_words += refresh.kernel.random_words
        addresses.append(address)

    output = machine.allocate(bytes(result.buffer.size))
    run = caller.call(function, output, *addresses)

    if result.type:
        shared, output = output, machine.allocate(bytes(result.buffer.shape.size))
        caller.call(result.type.functions["recombine"], output, shared)
    program, export = api.translation.program, function.kernel.name
    expected = pipeline.interpret(program, export, values)
    if machine.read(output, len(expected)) != expected:
        raise RuntimeError(f"the masked code of {export} disagrees with the interpreter")

    return Cost(
        function=export,
        cycles=run.cycles(),
        cycles_pessimistic=run.cycles(PESSIMISTIC),
        random_bytes=4 * function.kernel.random_words,
        code_bytes=code_bytes([function.name], folder),
        ram_bytes=run.stack_bytes,
        input_bytes=sum(argument.buffer.size for argument in inputs),
        output_bytes=result.buffer.size,
        refresh_cycles=refresh_cycles,
        refresh_random_bytes=4 * refresh_words,
        profile=profile_of(run, machine.image, function.kernel.symbol, program.sources) if profile else None,
    )


def code_bytes(symbols: Sequence[str], folder: Path) -> int:
    """Links the firmware's objects again with `symbols` as the only roots: what is left is their own."""
    objects = sorted(path.name for path in folder.glob("*.o"))
    (folder / "alone.ld").write_text("SECTIONS { .text : { *(.text .text.*) *(.rodata .rodata.*) } }\n")
    flags = [*CORTEX_M4, *BARE_LINK, "-T", "alone.ld", f"-Wl,--entry={symbols[0]}"]
    flags += [f"-Wl,--undefined={symbol}" for symbol in symbols[1:]]
    execute([ARM_CC.find(), *flags, *objects, "-lgcc", "-o", "alone.elf"], folder)
    return sum(len(segment.data) for segment in Image.load(folder / "alone.elf").segments)
