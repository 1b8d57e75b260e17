"""What a toolchain needs of the kernels: the right core, a free r9, a backtrace, a note on the stack."""

import re
import subprocess

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from maskc import Options
from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.frontend.interpreter import interpret
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import execute
from maskc.firmware.boards import MPS2_AN386
from maskc.firmware.runners import qemu_command
from maskc.verify.machine import Image, Machine
from maskc.verify.machine.armv7m.decoder import Decoder
from support.c_programs import backtrace_program
from support.compiling import function, needs_arm, run, translate
from support.kernels import link_kernels

pytestmark = needs_arm

# A large frame, a wide leaf, a routine that draws, and non-zero masks.
WIDE = (
    function("(x: secret W[40], y: secret W) -> secret W", "for i in 0..40 { y = y * x[i] + x[39 - i] }", "y")
    + "field W = GF(2^40, 0x10000000039)"
)
POWER = function("(x: secret F[3]) -> secret F", "x[0] ** 254 * x[1] + x[2]")
CASES = pytest.mark.parametrize(
    ("source", "flags"),
    [(WIDE, {"order": 2}), (POWER, {"scheme": "multiplicative"}), (POWER, {"scheme": "shamir", "order": 3})],
    ids=["wide", "non-zero", "many draws"],
)


def assemble_for(folder, *flags):
    (folder / "k.S").write_text(translate(folder, POWER, effort=0).code)
    command = ["arm-none-eabi-gcc", "-mthumb", *flags, "-c", "k.S"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("-mcpu=cortex-m0plus", "--target c"),
        ("-mcpu=cortex-m0plus -DMASKC_UNPROVED_CORE", "--target c"),
        ("-mcpu=cortex-m23", "--target c"),
        ("-mcpu=cortex-m3", "MASKC_UNPROVED_CORE"),
        ("-mcpu=cortex-m33", "MASKC_UNPROVED_CORE"),
        ("-mcpu=cortex-m7 -mfloat-abi=hard", "MASKC_UNPROVED_CORE"),
    ],
)
def test_another_core_gets_one_error(tmp_path, flags, advice):
    (error,) = re.findall(r"(?im)^.*error:.*$", assemble_for(tmp_path, *flags.split()))
    assert advice in error


@pytest.mark.parametrize(
    "flags", ["-mcpu=cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=hard", "-mcpu=cortex-m33 -DMASKC_UNPROVED_CORE"]
)
def test_they_assemble_silently_and_need_no_executable_stack(tmp_path, flags):
    assert assemble_for(tmp_path, *flags.split()) == ""
    with (tmp_path / "k.o").open("rb") as file:
        assert ELFFile(file).get_section_by_name(".note.GNU-stack")["sh_flags"] == 0


@CASES
def test_a_reserved_r9_is_never_named(tmp_path, source, flags):
    def names_r9(translation):
        image, found = link_kernels(tmp_path, translation), False
        decoder = Decoder(image)
        for symbol in (each for each in image.symbols.values() if each.is_function):
            address = symbol.address
            while address < symbol.address + symbol.size:
                i = decoder.at(address)
                found |= 9 in (*i.targets, *i.sources, i.operand.register, i.memory.base, i.memory.index)
                address += i.size
        return found

    reserved = translate(tmp_path, source, effort=0, reserve="r9", **flags)
    assert names_r9(translate(tmp_path, source, effort=0, **flags)) and not names_r9(reserved)
    case = {p.name: bytes(range(1, p.shape.size + 1)) for p in reserved.program.signature("f").parameters}
    assert run(tmp_path, reserved, [case]) == [interpret(reserved.program, "f", case)]


@pytest.mark.parametrize(
    ("flags", "message"), [({"reserve": "r8"}, "only r9"), ({"reserve": "R9", "target": "c"}, "-ffixed-r9")]
)
def test_what_cannot_be_reserved(flags, message):
    with pytest.raises(MaskcError, match=message):
        Options(**flags)


@pytest.mark.full
@CASES
@pytest.mark.parametrize("reserve", [None, "r9"])
def test_a_debugger_finds_the_caller_from_fill(tmp_path, source, flags, reserve):
    translation = translate(tmp_path, source, effort=0, reserve=reserve, **flags)
    api = Api(translation)
    elf, export = MPS2_AN386.link_harness(api, api.exports["f"], tmp_path), api.exports["f"]
    with elf.open("rb") as file:
        entries = [each for each in ELFFile(file).get_dwarf_info().CFI_entries() if isinstance(each, FDE)]
        rows = [
            (each.header.initial_location, each.header.address_range, each.get_decoded().table)
            for each in entries
        ]
    machine, found = Machine(Image.load(elf)), set()

    def fill(machine, context, words, count, unused):
        machine.write(words, b"\1" * 4 * count)
        pc, sp = machine.registers[14] & ~1, machine.registers[13]
        while table := next((table for start, size, table in rows if start and 0 <= pc - start < size), None):
            row = [each for each in table if each["pc"] <= pc][-1]
            sp += row["cfa"].offset
            pc = int.from_bytes(machine.read(sp + row[14].arg, 4), "little") & ~1
        found.add((pc, sp))
        return 0

    sources = [machine.host_function(fill), 0]
    rng = machine.allocate(bytes(8 * (1 + len(export.kernel.nonzero_words))))
    for bits, _ in export.kernel.nonzero_words:
        sources += [machine.image.symbol(api.nonzero_sources[bits]).address | 1, rng]
    machine.write(rng, b"".join(word.to_bytes(4, "little") for word in sources))
    call = machine.call(
        export.kernel.symbol, *(machine.allocate(bytes(b.size)) for b in export.kernel.buffers), rng
    )
    assert call.result == 0 and [sp for _, sp in found] == [call.stack_top]


BACKTRACE = backtrace_program("static toy_f_x_t x; static toy_f_result_t y; return toy_f(&y, &x, &rng) != 0;")


@pytest.mark.parametrize("flags", [{"scheme": "multiplicative"}, {"scheme": "shamir", "order": 3}])
def test_firmware_can_unwind_from_fill(tmp_path, flags):
    api = Api(translate(tmp_path, POWER, effort=0, **flags))
    files = c_sources.library(api) | c_sources.test_support() | {"main.c": "int caller(void);" + BACKTRACE}
    elf = MPS2_AN386.link(files, tmp_path, 0, ["-funwind-tables"])
    printed = execute(qemu_command(MPS2_AN386, elf), tmp_path, timeout=60)
    assert printed and printed == "!\n" * (len(printed) // 2)
