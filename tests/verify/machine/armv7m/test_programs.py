"""Whole C programs at every level of optimisation: results against unicorn, cycles against m4cycles.py."""

import random
import runpy
from pathlib import Path

import pytest
from unicorn import UC_HOOK_CODE, arm_const

from maskc.core.chip.timing import M4_TIMING
from maskc.verify.machine import Image, Machine, Segment
from support import SHARED, needs_shared
from support.thumb import link, load_unicorn

FUNCTIONS = ["mix", "substitute", "sort", "wide", "interpret", "recurse"]
DATA = random.Random(1).randbytes(256)


@pytest.fixture(scope="module", params=["-O0", "-O1", "-O2", "-O3", "-Os"])
def image(request, tmp_path_factory):
    source = Path(__file__).with_name("programs.c")
    return Image.load(link(source, tmp_path_factory.mktemp("programs") / "programs.elf", request.param))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_programs_agree_with_unicorn(image, function):
    machine = Machine(image)
    words = machine.allocate(DATA)
    run = machine.call(function, words)

    stack, caller, depths = Segment(run.stack_top - 4096, bytes(4096), True), 0x100, []
    oracle = load_unicorn([*image.segments, Segment(words, DATA, True), stack])
    oracle.hook_add(
        UC_HOOK_CODE, lambda *_: depths.append(stack.end - oracle.reg_read(arm_const.UC_ARM_REG_SP))
    )
    oracle.reg_write(arm_const.UC_ARM_REG_R0, words)
    oracle.reg_write(arm_const.UC_ARM_REG_SP, stack.end)
    oracle.reg_write(arm_const.UC_ARM_REG_LR, caller | 1)
    oracle.emu_start(image.symbol(function).address | 1, caller)

    assert run.result == oracle.reg_read(arm_const.UC_ARM_REG_R0)
    assert (run.instructions, run.stack_bytes) == (len(depths), max(depths))
    assert machine.read(words, len(DATA)) == oracle.mem_read(words, len(DATA)) != DATA
    for segment in image.segments:
        size = len(segment.data)
        assert machine.read(segment.address, size) == oracle.mem_read(segment.address, size)


@needs_shared
def test_cycles_equal_those_of_m4cycles(image):
    yardstick = runpy.run_path(SHARED / "tools" / "m4cycles.py")
    ours, theirs = Machine(image), yardstick["Machine"](image.path)
    for function in FUNCTIONS:
        run, expected = ours.call(function, ours.allocate(DATA)), theirs.call(function, theirs.alloc(DATA))
        assert run.cycles() == expected.cycles, function
        assert run.cycles(M4_TIMING.pessimistic) == expected.recost(
            yardstick["Rules"](str_after_ldr=False)
        ), function
