"""The harness's protocol, and what happens when firmware goes wrong."""

import pytest

from maskc import MaskcError
from maskc.capi import c_sources
from maskc.core.support.toolchain import execute
from maskc.firmware import runners
from maskc.firmware.boards import MPS2_AN386
from support import toy
from support.c_programs import run_program, translate

CASE = f"{toy.KEY.hex()} {toy.BLOCK.hex()}"
ANSWER = toy.cipher(toy.KEY, toy.BLOCK).hex() + "\n"


@pytest.fixture(scope="module", params=["armv7m", "c"])
def harness(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("harness")
    api = translate(toy.write(folder), target=request.param)
    function = api.exports["cipher"]
    if request.param == "c":
        command = [runners.link_for_host(c_sources.harness(api, function), folder, ["-Werror"])]
    else:
        elf = MPS2_AN386.link(c_sources.harness(api, function), folder, 4096, ["-Werror"])
        command = runners.qemu_command(MPS2_AN386, elf)
    return lambda text: execute(command, folder, text, timeout=30)


def test_one_start_takes_more_cases_than_a_pipe_holds(harness):
    blocks = [number.to_bytes(8, "big") for number in range(5000)]
    answers = harness("".join(f"{toy.KEY.hex()}{block.hex()}\n" for block in blocks))
    assert answers.split() == [toy.cipher(toy.KEY, block).hex() for block in blocks]


def test_cases_may_be_typed_loosely(harness):
    assert harness(f"\n{CASE.upper()}\r\n\r\n\t{CASE}") == 2 * ANSWER


@pytest.mark.parametrize(
    ("text", "complaint"), [(CASE + "0", "too long"), (CASE[:-1], "too short"), ("xy", "not hexadecimal")]
)
def test_a_malformed_case_is_refused(harness, text, complaint):
    with pytest.raises(MaskcError, match=complaint):
        harness(text + "\n")


def test_a_fault_ends_the_run(tmp_path):
    with pytest.raises(MaskcError, match="took a fault"):
        run_program(tmp_path, {"main.c": "int main(void) { __builtin_trap(); }\n"}, "armv7m")


def test_firmware_that_hangs_is_stopped(tmp_path):
    with pytest.raises(MaskcError, match="qemu-system-arm did not finish within 1 seconds"):
        run_program(tmp_path, {"main.c": "int main(void) { for (;;) {} }\n"}, "armv7m", timeout=1)


def test_a_stack_that_does_not_fit_is_refused(tmp_path):
    files = {**c_sources.test_support(), "main.c": "int main(void) { return 0; }\n"}
    with pytest.raises(MaskcError, match="RAM is short by 1,04"):
        MPS2_AN386.link(files, tmp_path, stack_bytes=5 << 20)


def test_the_test_generator_repeats_by_seed_and_not_by_block(tmp_path):
    main = """
        #include <stdio.h>
        #include "maskc_insecure_test_rng.h"
        int main(void) {
            uint32_t a = 5, b = 5, c = 6, words[3][4];
            maskc_insecure_test_fill(&a, words[0], 4);
            maskc_insecure_test_fill(&b, words[1], 1);
            maskc_insecure_test_fill(&b, words[1] + 1, 3);
            maskc_insecure_test_fill(&c, words[2], 4);
            for (int i = 0; i < 12; i++) printf("%lx ", (unsigned long)words[i / 4][i % 4]);
            return 0;
        }
    """
    words = run_program(tmp_path, {"main.c": main}, "c").split()
    assert words[:4] == words[4:8]
    assert len(set(words)) == 8
