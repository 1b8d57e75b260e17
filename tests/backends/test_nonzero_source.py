"""The sources of non-zero randoms, fed with chosen words."""

import ctypes
from dataclasses import replace
from itertools import chain, repeat

import pytest

from maskc.backends import nonzero
from maskc.backends.armv7m.clears import WIPE_BELOW
from maskc.backends.nonzero import ASSEMBLY_STACK_BYTES
from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.core.chip.leakage import SOURCE_STACK_BYTES
from maskc.core.chip.model_file import load_model
from maskc.core.interface import most_tries, nonzero_symbol
from maskc.core.support.toolchain import execute
from maskc.firmware.boards import MPS2_AN386
from maskc.verify.binary import parse_argument
from maskc.verify.binary.run import symbolic
from maskc.verify.binary.run.terms import cone
from maskc.verify.machine import Image, Machine
from support.compiling import function, needs_arm, translate
from support.thumb import assemble, link

HIGH = 0xC0DE5A00  # in every word that a test supplies
INVERSE = function("(x: secret F[2]) -> secret F[2]", "[x[0] ** 254, x[1] ** 254]")
FILL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_uint32), ctypes.c_size_t)


def assembly_source(name, bits):
    """Without its exception index, which needs more of the file that it is written to."""
    return [line for line in nonzero.assembly_source(name, bits) if not line.startswith((".fn", ".save"))]


class Script:
    """A source that gives these words, and fails when they run out."""

    def __init__(self, words):
        self._words, self.drawn, self.largest = iter(words), 0, 0

    def take(self, count):
        words = [word for _, word in zip(range(count), self._words, strict=False)]
        self.drawn, self.largest = self.drawn + len(words), max(self.largest, count)
        return b"".join(word.to_bytes(4, "little") for word in words), int(len(words) < count)

    def on(self, machine):
        def fill(machine, context, address, count, unused):
            data, status = self.take(count)
            machine.write(address, data)
            return status

        return machine.allocate(machine.host_function(fill).to_bytes(8, "little"))

    def on_host(self, context, address, count):
        data, status = self.take(count)
        ctypes.memmove(address, data, len(data))
        return status


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    source = tmp_path_factory.mktemp("sources") / "sources.s"
    lines = [line for bits in range(1, 9) for line in assembly_source("t", bits)]
    source.write_text("\n".join([".syntax unified", ".thumb", *lines, ""]))
    return Image.load(link(source, source.with_suffix(".elf")))


def draw(machine, bits, count, words):
    buffer = machine.allocate(bytes(4 * count))
    run = machine.call(nonzero_symbol("t", bits), Script(words).on(machine), buffer, count)
    return run, [int.from_bytes(machine.read(buffer + 4 * n, 4), "little") for n in range(count)]


@pytest.mark.parametrize("bits", range(1, 9))
def test_each_value_but_zero_passes_unchanged_in_the_same_time(image, bits):
    machine, cycles = Machine(image), set()
    for value in range(1, 1 << bits):
        run, words = draw(machine, bits, 1, [HIGH | value])
        assert (run.result, words) == (0, [HIGH | value])
        cycles.add(run.cycles())
    assert len(cycles) == 1
    zero = 0xFFFFFFFF >> bits << bits
    run, words = draw(machine, bits, 3, [zero, HIGH | 1, zero, zero, 0x101, 0x201])
    assert (run.result, words) == (0, [0x101, HIGH | 1, 0x201])


@pytest.mark.parametrize("bits", [2, 3, 8])
def test_the_tries_are_bounded_and_nothing_is_left(image, bits):
    tries = most_tries(bits)
    assert bits * tries >= 128
    for words, status in (
        ([HIGH] * (tries - 1) + [HIGH | 1], 0),
        ([HIGH] * tries + [1], 1),
        ([HIGH], 1),
        ([], 1),
    ):
        machine = Machine(image)
        run, _ = draw(machine, bits, 1, words)
        assert (run.result, run.stack_bytes) == (status, ASSEMBLY_STACK_BYTES - SOURCE_STACK_BYTES)
        stack = machine.read(run.stack_top - 64, 64)
        assert HIGH.to_bytes(4, "little")[1:] not in stack
        assert all(value >> 8 != HIGH >> 8 for value in machine.registers)


@pytest.mark.parametrize(("left_out", "together"), [(None, 1), ("ldr.w r0, [sp]", 2)])
def test_no_two_words_meet(tmp_path, left_out, together):
    """The checker follows no branch on a random, so here every word is accepted."""
    symbol = nonzero_symbol("t", 8)
    lines = [line for line in assembly_source("t", 8) if line != left_out and ".section" not in line]
    code = "\n".join(lines).replace(f"bne .L{symbol}_accepted", f"b .L{symbol}_accepted")
    image = assemble(tmp_path, {"f": f"movs r2, #3; b {symbol}"}, data=code)
    execution = symbolic.run_symbolically(
        image,
        "f",
        [parse_argument("rng"), parse_argument("out:12")],
        replace(load_model("transition"), source_leaks=False),
    )
    assert execution.stop is None
    words = set(execution.fills[0].words)
    most = max(len(words.intersection(cone(event.terms))) for event in execution.events)
    assert (most, execution.leftovers) == (together, ())


def on_the_model(folder, api):
    machine = Machine(Image.load(MPS2_AN386.link_harness(api, export := api.exports["f"], folder)))

    def call(script):
        result, shares = machine.allocate(b"\xff" * 16), machine.allocate(bytes(16))
        run = machine.call(export.name, result, shares, script.on(machine))
        assert run.stack_bytes <= export.stack_bytes
        assert HIGH.to_bytes(4, "little")[1:] not in machine.read(
            run.stack_top - run.stack_bytes, run.stack_bytes
        )
        return run.result, machine.read(result, 16)

    return call


def on_the_host(folder, api):
    files = c_sources.library(api)
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = [name for name in files if name.endswith(".c")]
    execute(["cc", "-O2", "-shared", "-fPIC", *sources, "-o", "toy.so"], folder)
    export = ctypes.CDLL(str(folder / "toy.so")).toy_f

    def call(script):
        fill, result = FILL(script.on_host), (ctypes.c_uint32 * 4)(1, 1, 1, 1)
        rng = (ctypes.c_void_p * 2)(ctypes.cast(fill, ctypes.c_void_p), None)
        return export(result, (ctypes.c_uint32 * 4)(), rng), bytes(result)

    return call


@pytest.mark.parametrize("target", [pytest.param("armv7m", marks=needs_arm), "c"])
def test_a_call_draws_what_its_header_says(tmp_path, target):
    api = Api(translate(tmp_path, INVERSE, scheme="multiplicative", target=target, effort=0))
    call = (on_the_host if target == "c" else on_the_model)(tmp_path, api)
    least, most, largest = (
        api.exports["f"].macros[f"TOY_F_{name}"]
        for name in ("RANDOM_WORDS", "MOST_RANDOM_WORDS", "LARGEST_DRAW")
    )
    assert call(script := Script(repeat(HIGH | 7)))[0] == 0
    assert (script.drawn, script.largest) == (least, largest)

    worst = [*[HIGH] * least, *([HIGH] * (most_tries(8) - 2) + [HIGH | 7]) * 2]
    status, shares = call(script := Script(worst))
    assert (status, script.drawn, shares[:8]) == (0, most, shares[8:])

    for words in repeat(0), repeat(HIGH), worst[:-1], chain(worst[:-1], repeat(HIGH)):
        assert call(script := Script(words)) == (1, bytes(16))
        assert script.drawn <= most


def test_code_with_no_power_has_no_second_source(tmp_path):
    source = function("(x: secret F, y: secret F) -> secret F", "x * y")
    files = c_sources.library(Api(translate(tmp_path, source, scheme="multiplicative", effort=0)))
    assert not any("nonzero" in text or "MOST_RANDOM" in text for text in files.values())


@pytest.mark.parametrize("wipes", [True, False])
def test_it_leaves_no_more_than_a_source_may(tmp_path, wipes):
    """Above order 1 it counts as one call of a source, so its own source's wake must not outlast it.

    Here each word is rejected once.
    """
    symbol = nonzero_symbol("t", 8)
    lines = [line for line in assembly_source("t", 8) if ".section" not in line]
    code = "\n".join(lines).replace("tst r0, #255", f"cmp r7, #{most_tries(8)}")
    code = code if wipes else code.replace("\n".join(WIPE_BELOW), "")
    image = assemble(tmp_path, {"f": f"movs r2, #3; b {symbol}"}, data=code)
    arguments = [parse_argument("rng"), parse_argument("out:12")]
    execution = symbolic.run_symbolically(image, "f", arguments, load_model("transition"))
    assert execution.stop is None
    assert [len(fill.words) for fill in execution.fills] == [3, 1, 1, 1]
    left = [each.place for path in (execution, *execution.failures()) for each in path.leftovers]
    assert any("stack" in place for place in left) != wipes
    assert not wipes or not execution.leftovers
