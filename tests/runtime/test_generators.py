"""The driver of the hardware generator and ChaCha, compiled for the Cortex-M4 and run on a register model."""

import random
import struct
from functools import cache
from itertools import accumulate

import pytest
import unicorn
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from unicorn import arm_const

from maskc.capi import c_sources
from maskc.core.support.toolchain import execute
from maskc.firmware.boards import STM32F405
from maskc.firmware.generators import files_for_a_project
from support.c_programs import STRICT
from support.compiling import needs_arm
from support.stm32_model import PLLON, RAM, RAM_END, Chip, Clocks

pytestmark = needs_arm

OK, ERROR_RANDOM = 0, 1
NOT_STARTED, RUNNING, NO_CLOCK, CLOCK_ERROR, SEED_ERROR, TIMEOUT, ZERO, REPEAT = range(8)
DEVICE, SEED, CHACHA, WORDS = RAM + 0x100, RAM + 0x200, RAM + 0x300, RAM + 0x1000
HARD_FLOAT = ("-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")
PORTABLE = "-U__ARM_ARCH_7EM__"  # as for another processor
ENTRIES = [f"maskc_{source}_{verb}" for source in ("stm32f4_rng", "chacha") for verb in ("start", "fill")]


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    @cache
    def link(*flags):
        files = files_for_a_project("stm32f405", "chacha") | c_sources.runtime_files(
            "testing/maskc_console.h"
        )
        files["main.c"] = "int main(void) { return 0; }\n"
        kept = [f"-Wl,--undefined={symbol}" for symbol in ENTRIES]
        return STM32F405.link(files, tmp_path_factory.mktemp("generators"), 0, [*STRICT, *kept, *flags])

    return link


class Driver(Chip):
    def __init__(self, elf, seed=0):
        super().__init__(elf, seed)
        self.cpu.mem_write(RAM, bytes(WORDS - RAM))
        self.cpu.mem_write(SEED, struct.pack("<2I", self.symbols["maskc_stm32f4_rng_fill"], DEVICE))

    @property
    def state(self):
        return self.words(DEVICE, 1)[0]

    def start(self):
        return self.call("maskc_stm32f4_rng_start", DEVICE)

    def start_chacha(self, seed=SEED):
        return self.call("maskc_chacha_start", CHACHA, seed)

    def draw(self, count, source="stm32f4_rng"):
        """The words, or None if it fails."""
        self.cpu.mem_write(WORDS + 4 * count, b"stop")
        status = self.call(f"maskc_{source}_fill", CHACHA if source == "chacha" else DEVICE, WORDS, count)
        assert status in (OK, ERROR_RANDOM) and self.cpu.mem_read(WORDS + 4 * count, 4) == b"stop"
        return self.words(WORDS, count) if status == OK else None


def started(elf, seed=0):
    chip = Driver(elf, seed)
    assert (chip.start(), chip.state) == (OK, RUNNING)
    return chip


@pytest.fixture
def chip(link):
    return started(link())


@pytest.mark.parametrize("polls", [1, 2, 200])  # the slowest lawful clock takes 160 polls for a word
def test_a_sound_device_gives_its_words_in_order(chip, polls):
    chip.generator.polls_a_word = polls
    before = len(chip.generator.sound)
    given, made = [chip.draw(count) for count in (0, 1, 9)], chip.generator.sound[before:]
    assert given == [[], made[1:2], made[3:12]] and len(made) == 13  # each call keeps one more to itself
    assert chip.generator.restarts == 1


def test_it_starts_an_idle_pll_and_leaves_the_core_clock(chip):
    assert (chip.clocks.generator_hertz, chip.clocks.core_hertz) == (48e6, 16e6)
    assert chip.clocks.read(Clocks.PLLCFGR) >> 28 == 2  # a reserved bit that is set at reset


def test_it_leaves_a_running_pll_alone(link):
    chip, setting = Driver(link()), 0x24003010
    chip.clocks.write(Clocks.CR, 0x83 | PLLON)
    assert chip.start() == OK and chip.clocks.read(Clocks.PLLCFGR) == setting


def test_nothing_comes_before_a_start(link):
    chip = Driver(link())
    assert (chip.draw(4), chip.draw(4, "chacha"), chip.state) == (None, None, NOT_STARTED)


def test_a_pll_that_never_locks_is_reported(link):
    chip = Driver(link())
    chip.clocks.pll_locks = False
    assert (chip.start(), chip.state, chip.draw(1)) == (ERROR_RANDOM, NO_CLOCK, None)


@pytest.mark.parametrize("after", [0, 3, 7])
@pytest.mark.parametrize("fault", ["seed", "late seed", "withdrawn", "zero", "clock", "latched clock"])
def test_a_passing_fault_costs_a_restart_and_no_doubtful_word_is_used(chip, fault, after):
    chip.generator.inject(fault, after)
    assert chip.draw(8) == chip.generator.sound[-9:-1]
    assert chip.generator.restarts == 2 and chip.generator.made == 2 + after + 1 + 1 + 9


LASTING = {
    "seed": SEED_ERROR,
    "late seed": SEED_ERROR,
    "withdrawn": ZERO,
    "zero": ZERO,
    "clock": CLOCK_ERROR,
    "latched clock": CLOCK_ERROR,
    "silence": TIMEOUT,
    "repeat": REPEAT,
}


@pytest.mark.parametrize("after", [0, 7])
@pytest.mark.parametrize("fault", LASTING)
def test_a_lasting_fault_fails_closed_until_a_new_start(chip, fault, after):
    chip.generator.inject(fault, after, lasting=True)
    assert (chip.draw(8), chip.state) == (None, LASTING[fault])
    assert chip.start() == ERROR_RANDOM
    chip.generator.lasting = None
    assert chip.draw(1) is None
    assert chip.start() == OK and chip.draw(8) == chip.generator.sound[-9:-1]


@pytest.mark.parametrize("after", [0, 1, 3])  # with 0, the word before it was another call's
def test_one_repeat_is_a_failure(chip, after):
    assert chip.draw(2)
    chip.generator.inject("repeat", after)
    assert (chip.draw(4), chip.state) == (None, REPEAT)


def test_a_clock_that_stops_is_a_time_out(chip):
    chip.clocks.pll_locks = False
    assert (chip.draw(4), chip.state) == (None, TIMEOUT)


@pytest.mark.parametrize("flags", [(), pytest.param(("-O0",), marks=pytest.mark.full)])
def test_under_random_faults_only_sound_words_come_out_and_each_once(link, flags):
    chance, chip, seen, failures = random.Random(1), started(link(*flags)), [], 0
    for _ in range(300):
        for _ in range(chance.randrange(5)):
            chip.generator.inject(chance.choice(list(LASTING)), chance.randrange(12))
        if (words := chip.draw(chance.randrange(1, 9))) is None:
            failures += 1
            chip.start()
        seen += words or []
    assert len(seen) == len(set(seen)) > 300 and failures > 30
    assert set(seen) <= set(chip.generator.sound)


def chacha20(key):
    stream = Cipher(algorithms.ChaCha20(struct.pack("<8I", *key), bytes(16)), None).encryptor()
    return list(struct.unpack("<272I", stream.update(bytes(4 * 272))))


def chacha(key, rounds):
    """`cryptography` has no other number of rounds. A test checks this against it at 20."""
    stream = []
    for counter in range(17):
        start = [*struct.unpack("<4I", b"expand 32-byte k"), *key, counter, 0, 0, 0]
        x = list(start)
        for round_ in range(rounds):
            for column in range(4):
                a, b, c, d = (4 * row + (column + row * (round_ % 2)) % 4 for row in range(4))
                for p, q, r, amount in (a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7):
                    x[p] = (x[p] + x[q]) % 2**32
                    x[r] = ((x[r] ^ x[p]) << amount | (x[r] ^ x[p]) >> 32 - amount) % 2**32
        stream += [(first + last) % 2**32 for first, last in zip(start, x, strict=True)]
    return stream


def expected_stream(fresh, key_stream):
    carried, words = [0] * 8, []
    for at in range(0, len(fresh), 9):
        stream = key_stream([a ^ b for a, b in zip(carried, fresh[at : at + 8], strict=True)])
        words, carried = words + stream[:256], stream[256:264]
    return words


@pytest.mark.parametrize(
    ("rounds", "flags"),
    [(20, []), (20, [PORTABLE]), (12, ["-DMASKC_CHACHA_ROUNDS=12"]), (8, ["-DMASKC_CHACHA_ROUNDS=8"])],
)
def test_chacha_gives_the_key_stream_and_reseeds_however_it_is_drawn(link, rounds, flags):
    assert chacha(range(8), 20) == chacha20(range(8))
    chip = started(link(*flags))
    before = len(chip.generator.sound)
    assert chip.start_chacha() == OK
    counts = [0, 1, 15, 16, 17, 3, 204, 1, 600, 32, 5, 200]
    words = [word for count in counts for word in chip.draw(count, "chacha")]
    fresh = chip.generator.sound[before:]
    starts = list(accumulate((-(-count // 16) * 16 for count in counts), initial=0))  # of whole blocks
    assert len(fresh) == 9 * -(-starts[-1] // 256)
    stream = expected_stream(fresh, chacha20 if rounds == 20 else lambda key: chacha(key, rounds))
    assert words == [
        word for start, count in zip(starts, counts, strict=False) for word in stream[start:][:count]
    ]


def test_neither_keeps_a_word_that_it_gave_or_will_give(chip):
    chip.start_chacha()
    for source in ("chacha", "stm32f4_rng"):
        given = chip.draw(21, source)
        kept = {*chip.words(CHACHA, 27), *chip.words(DEVICE, 2)}
        assert kept.isdisjoint(given + chip.draw(5, source))


def test_chacha_is_wiped_and_stays_failed_when_a_reseeding_fails(chip):
    assert chip.start_chacha() == OK and chip.draw(250, "chacha")
    chip.generator.inject("repeat", 5)
    assert chip.draw(7, "chacha") is None and not any(chip.words(CHACHA, 27))
    assert chip.start() == OK and chip.draw(1, "chacha") is None
    assert chip.start_chacha() == OK and chip.draw(1, "chacha")


def test_chacha_does_not_start_without_a_seed(link):
    chip = Driver(link())
    for seed in (SEED, 0, WORDS - 8):  # a device that is not started, no source, and one with no `fill`
        assert (chip.start_chacha(seed), chip.draw(1, "chacha")) == (ERROR_RANDOM, None)


def leftovers(elf, source, seed):
    """What a draw leaves in the registers, on the buses and in the dead stack."""
    chip, buses = started(elf, seed), {}
    chip.start_chacha()
    chip.cpu.mem_write(RAM_END - 1024, bytes(1024))

    def on_access(cpu, access, address, size, value, _):
        is_from_ram = access == unicorn.UC_MEM_READ and RAM <= address < RAM_END
        buses[access] = bytes(cpu.mem_read(address, size)) if is_from_ram else (address, value)

    chip.cpu.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, on_access)
    chip.cpu.ctl_flush_tb()
    assert chip.draw(300, source) and len(buses) == 2
    registers = [*range(arm_const.UC_ARM_REG_R0, arm_const.UC_ARM_REG_R12 + 1), arm_const.UC_ARM_REG_LR]
    registers += range(arm_const.UC_ARM_REG_S0, arm_const.UC_ARM_REG_S31 + 1)
    return [chip.cpu.reg_read(each) for each in registers], buses, chip.words(RAM_END - 1024, 256)


@pytest.mark.parametrize("source", ["stm32f4_rng", "chacha"])
@pytest.mark.parametrize(
    "flags",
    [
        (),
        HARD_FLOAT,
        *(pytest.param((f"-O{level}", *HARD_FLOAT), marks=pytest.mark.full) for level in "0g1s3"),
    ],
)
def test_a_draw_leaves_nothing_behind_that_depends_on_the_masks(link, source, flags):
    assert leftovers(link(*flags), source, 1) == leftovers(link(*flags), source, 2)


def test_without_the_clean_return_it_would(link):
    elf = link(PORTABLE)
    assert leftovers(elf, "chacha", 1) != leftovers(elf, "chacha", 2)


@pytest.mark.full
def test_the_generators_build_on_the_host_and_from_cpp(tmp_path):
    for name, text in files_for_a_project("stm32f405", "chacha").items():
        (tmp_path / name).write_text(text)
    (tmp_path / "main.cpp").write_text(
        '#include "maskc_chacha.h"\n#include "maskc_stm32f4_rng.h"\n'
        "int main() { maskc_chacha c; return maskc_chacha_start(&c, nullptr) != MASKC_ERROR_RANDOM; }\n"
    )
    execute(["cc", "-std=c99", "-Wall", "-Wextra", *STRICT, "-c", "maskc_chacha.c"], tmp_path)
    execute(["c++", "-Wall", "-Wextra", *STRICT, "main.cpp", "maskc_chacha.o", "-o", "main"], tmp_path)
    execute([tmp_path / "main"], tmp_path)
