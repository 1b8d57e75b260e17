"""Prints the table of docs/results/performance.md: what the sources of masks cost on the cycle model.

The hardware generator is taken to have a word ready at every poll, and its registers to read as fast as RAM.
"""

import itertools
import struct

from maskc.capi import c_sources
from maskc.core.support.toolchain import scratch_folder
from maskc.firmware.boards import STM32F405
from maskc.firmware.cost import own_bytes
from maskc.firmware.generators import files_for_a_project
from maskc.verify.machine import Image, Machine

_STATUS, _DATA, _READY, _RUNNING = 0x50060804, 0x50060808, 1, 1
_WORDS = 2048
_DRAWS = (16, 256)


def _machine_with_generator(image: Image) -> Machine:
    machine, words = Machine(image), itertools.count(1)
    memory = machine._memory
    read = memory.read

    def read_with_registers(address: int, size: int) -> bytearray:
        if address not in (_STATUS, _DATA):
            return read(address, size)
        return bytearray(struct.pack("<I", _READY if address == _STATUS else next(words)))

    memory.read = read_with_registers
    return machine


def measure(source: str, rounds: int = 20) -> list[str]:
    """Cycles a word for each size of draw, then bytes of code and of stack."""
    files = files_for_a_project("stm32f405", "chacha") | c_sources.runtime_files("testing/maskc_console.h")
    files["main.c"] = "int main(void) { return 0; }\n"
    fill = f"maskc_{source}_fill"
    entries = [f"maskc_{each}_{verb}" for each in {source, "stm32f4_rng"} for verb in ("start", "fill")]
    flags = [f"-DMASKC_CHACHA_ROUNDS={rounds}", *(f"-Wl,--undefined={entry}" for entry in entries)]
    with scratch_folder() as folder:
        image = Image.load(STM32F405.link(files, folder, 0, flags))
        code, _ = own_bytes(sorted(entries), folder)

    machine = _machine_with_generator(image)
    context, words = machine.allocate(struct.pack("<2I", _RUNNING, 0)), machine.allocate(bytes(4 * _WORDS))
    if source == "chacha":
        seed = struct.pack("<2I", image.symbol("maskc_stm32f4_rng_fill").address | 1, context)
        context = machine.allocate(bytes(128))
        machine.call("maskc_chacha_start", context, machine.allocate(seed))
    machine.call(fill, context, words, 256)  # from here on, every 256 words pay for one reseeding
    runs = [[machine.call(fill, context, words, draw) for _ in range(_WORDS // draw)] for draw in _DRAWS]
    if any(run.result for run in itertools.chain(*runs)):
        raise RuntimeError(f"{fill} failed")
    cycles = [f"{sum(run.cycles() for run in each) / _WORDS:.0f}" for each in runs]
    return [*cycles, f"{code:,}", str(max(run.stack_bytes for run in itertools.chain(*runs)))]


def main() -> None:
    print("| Source | Cycles a word, in draws of 16 | In draws of 256 | Code, bytes | Stack, bytes |")
    print("|---|--:|--:|--:|--:|")
    print("|", " | ".join(["The driver, without waiting", *measure("stm32f4_rng")]), "|")
    for rounds in (20, 12, 8):
        print("|", " | ".join([f"ChaCha{rounds} and the driver", *measure("chacha", rounds)]), "|")


if __name__ == "__main__":
    main()
