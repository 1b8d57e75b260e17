"""What a toolchain needs of the control code: a backtrace, lines, and r9 left alone."""

import re

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.core.support.toolchain import execute
from maskc.firmware.boards import MPS2_AN386
from maskc.firmware.runners import qemu_command
from maskc.translation import translate
from support.c_programs import backtrace_program
from support.compiling import function, needs_arm
from support.control_comparison import compare
from support.control_machines import Thumb
from support.control_programs import random_program

pytestmark = needs_arm

# It has a refresh, and a kernel with non-zero masks.
LOOP = function(
    "(x: secret F, text: public u8[]) -> secret F", "for i in 0..len(text) { x = x ** 254 + F(text[i]) }", "x"
)
CALL = 'static toy_f_x_t x; static toy_f_result_t y; return toy_f(&y, &x, (const uint8_t *)"abc", 3, &rng);'


def test_firmware_can_unwind_from_fill_through_control_code(tmp_path):
    (tmp_path / "toy.mask").write_text(LOOP)
    options = Options(effort=0, scheme="multiplicative", reserve="r9")
    translation = translate(load(tmp_path / "toy.mask"), ["f"], options, "toy")
    assert len(translation.control.sources) == 2 and not re.search(r"\br9\b", translation.code)
    files = (
        c_sources.library(Api(translation)) | c_sources.test_support() | {"main.c": backtrace_program(CALL)}
    )
    elf = MPS2_AN386.link(files, tmp_path, 0, ["-funwind-tables"])
    printed = execute(qemu_command(MPS2_AN386, elf), tmp_path, timeout=60)
    assert printed and printed == "!\n" * (len(printed) // 2)


class _Debugged(Thumb):
    """At each call out, it follows DWARF's rules back to the entry's caller."""

    def __init__(self, folder, *arguments):
        super().__init__(folder, *arguments)
        with (folder / "t.elf").open("rb") as file:
            entries = [each for each in ELFFile(file).get_dwarf_info().CFI_entries() if isinstance(each, FDE)]
            self._rows = [
                (x.header.initial_location, x.header.address_range, x.get_decoded().table) for x in entries
            ]
        self.ends, self.depths = set(), set()

    def _outside(self, *arguments):
        pc, sp, depth = self._register(14) & ~1, self._register(13), 0
        while table := next((table for start, size, table in self._rows if 0 <= pc - 1 - start < size), None):
            row = [each for each in table if each["pc"] < pc][-1]
            sp, depth = sp + row["cfa"].offset, depth + 1
            pc = int.from_bytes(self.read(sp + row[14].arg, 4), "little") & ~1
        self.ends.add((pc, sp))
        self.depths.add(depth)
        super()._outside(*arguments)


@pytest.mark.full
def test_a_debugger_finds_the_caller_from_every_kernel(tmp_path):
    program, linkage = random_program(14)
    running = _Debugged(tmp_path, program, linkage, True)
    compare(running, program, linkage, 0, 40)
    assert running.ends == {(running.image.symbol("caller").address, Thumb._TOP)} and max(running.depths) >= 4
    assert '.file 2 "called.mask"' in (tmp_path / "t.S").read_text()
