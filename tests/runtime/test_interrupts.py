"""Interrupts stay out of a kernel but may come inside `fill`: with a real one on QEMU, and in `bench`."""

from pathlib import Path

import pytest

from maskc import MaskcError
from maskc.capi import c_sources
from maskc.firmware import cost
from maskc.firmware.boards import MPS2_AN386
from maskc.verify.machine import Image
from support import toy
from support.c_programs import run_program, translate

MAIN = Path(__file__).with_name("interrupts.c").read_text()
WRAP = "-Wl,--wrap=toy_u32x2_kernel_refresh"
# The status; whether an interrupt came as the kernel began, in `fill`, as the kernel ended; the masks after.
IN_FILL, FAILED_IN_FILL, ANYWHERE, FAILED_ANYWHERE, STILL_MASKED = "00100", "10100", "01110", "11110", "00001"


@pytest.fixture(scope="module")
def apis(tmp_path_factory):
    source = toy.write(tmp_path_factory.mktemp("toy"))
    return {target: translate(source, effort=0, target=target) for target in ("armv7m", "c")}


@pytest.fixture
def seen(apis, tmp_path):
    def seen(*flags, target="armv7m"):
        files = {**c_sources.library(apis[target]), "main.c": MAIN}
        return run_program(tmp_path, files, "armv7m", [WRAP, *flags]).split()

    return seen


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("flags", [[], ["-DMASKC_INTERRUPT_HOOKS"]], ids=["default", "hooks"])
def test_an_interrupt_comes_only_inside_fill_and_only_if_the_caller_allows_it(seen, flags, level):
    assert seen(level, *flags) == [IN_FILL, FAILED_IN_FILL, STILL_MASKED]


def test_kernels_in_c_are_covered_too(seen):
    assert seen(target="c") == [IN_FILL, FAILED_IN_FILL, STILL_MASKED]


def test_they_can_be_allowed(seen):
    assert seen("-DMASKC_ALLOW_INTERRUPTS") == [ANYWHERE, FAILED_ANYWHERE, STILL_MASKED]


def test_unprivileged_code_gets_an_error_and_keeps_its_key(seen):
    assert seen("-DUNPRIVILEGED") == ["80000", "80000"]


def test_the_two_macros_exclude_each_other(seen):
    with pytest.raises(MaskcError, match="not both"):
        seen("-DMASKC_ALLOW_INTERRUPTS", "-DMASKC_INTERRUPT_HOOKS")


def test_bench_gives_the_longer_side_of_the_one_draw(apis, tmp_path):
    api = apis["armv7m"]
    function = api.exports["wide"]
    caller = cost.Caller(Image.load(MPS2_AN386.link_harness(api, function, tmp_path)))
    run = caller.call(function, *(caller.machine.allocate(bytes(each.size)) for each in function.arguments))
    assert function.kernel.random_words == function.kernel.largest_draw
    assert run.cycles() / 3 < run.interrupts_off_cycles < run.cycles()
    assert cost.measure(api, function).interrupts_off_cycles == run.interrupts_off_cycles
