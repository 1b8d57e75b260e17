"""Links small Cortex-M4 programs, and loads them into unicorn, the oracle for the machine model."""

import shutil
import subprocess

import pytest
import unicorn
from unicorn import arm_const

from maskc.verify.machine import Image
from maskc.verify.machine.armv7m.decoder import Decoder
from maskc.verify.machine.armv7m.instruction import PC

UNICORN_REGISTERS = {
    **{n: getattr(arm_const, f"UC_ARM_REG_R{n}") for n in range(15)},
    **{16 + n: getattr(arm_const, f"UC_ARM_REG_S{n}") for n in range(32)},
}


def link(source, elf, *flags):
    """Build one C or assembly file, with no start-up code."""
    if not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("arm-none-eabi-gcc is not installed")
    target = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=softfp"]
    bare = ["-nostdlib", "-ffreestanding", "-Wl,-e,0", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["arm-none-eabi-gcc", *target, *bare, *flags, source, "-lgcc", "-o", elf], check=True)
    return elf


def assemble(folder, functions, *flags, data=""):
    """An image of the functions, given as {name: body}. A `;` parts the instructions of a body."""
    lines = [".syntax unified", ".thumb"]
    for name, body in functions.items():
        lines += [".balign 4", f".type {name}, %function", f"{name}: {body}", f".size {name}, . - {name}"]
    source = folder / "program.s"
    source.write_text("\n".join([*lines, data, ""]))
    return Image.load(link(source, folder / "program.elf", *flags))


def load_unicorn(segments):
    oracle = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    oracle.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
    for page in {page for s in segments for page in range(s.address >> 16, (s.end >> 16) + 1)}:
        oracle.mem_map(page << 16, 1 << 16)
    for segment in segments:
        oracle.mem_write(segment.address, segment.data)
    return oracle


def straight_code(image, symbol):
    """The function's instructions before its first branch."""
    decoder, code = Decoder(image), []
    following = decoder.at(image.symbol(symbol).address)
    while PC not in following.targets:
        code.append(following)
        following = decoder.at(following.address + following.size, following.next_it_state)
    return code
