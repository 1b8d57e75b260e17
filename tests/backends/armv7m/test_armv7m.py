"""The Cortex-M4 back end, seen through the assembly that it writes and what that leaves behind."""

import random
import re

import pytest

from maskc.verify.machine import Machine
from support.compiling import effort_for, function, needs_arm, translate
from support.kernels import any_value, laid_out, link_kernels
from support.random_programs import random_program


@pytest.mark.parametrize(
    ("expression", "instruction"),
    [
        ("x ^ rotr(y, 7)", r"eor\S* .*ror #7"),
        ("x & (y << 3)", r"and\S* .*lsl #3"),
        ("x & ~y", r"bic"),
        ("x & ~(y >> 5)", r"bic\S* .*lsr #5"),
        ("p | ~q", r"orn"),
        ("x ^ 0x00ab00ab", r"eor\S* .*#(0xab00ab|11206827)"),
        ("x & 0xffff00ff", r"(bic\S* .*#(0xff00|65280))"),
        ("bitrev(x)", r"rbit"),
    ],
)
def test_selection(tmp_path, expression, instruction):
    signature = "(x: secret u32, y: secret u32, p: public u32, q: public u32) -> secret u32"
    assert re.search(instruction, translate(tmp_path, function(signature, expression), scheme="none").code)


def what_is_left(image, kernel, seed, failing_draw):
    """Registers and dead stack after a call, and registers at each draw. Public inputs ignore the seed."""
    machine, rng, seen = Machine(image), random.Random(seed), []

    def fill(machine, context, words, count, unused):
        seen.append(list(machine.registers))
        machine.write(words, rng.randbytes(4 * count))
        return int(len(seen) == failing_draw)

    def argument(buffer):
        return machine.allocate(
            laid_out(rng, buffer, any_value(rng if buffer.shares else random.Random(0), buffer))
        )

    source = machine.allocate(machine.host_function(fill).to_bytes(8, "little"))
    machine.registers[4:12] = saved = list(range(4, 12))
    call = machine.call(kernel.symbol, *map(argument, kernel.buffers), source)
    assert call.result == (0 < failing_draw <= len(seen))
    assert machine.registers[4:12] == saved and call.stack_bytes <= kernel.stack_bytes
    return seen, list(machine.registers), machine.read(call.stack_top - call.stack_bytes, call.stack_bytes)


@needs_arm
@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.full) for n in range(4, 40))]
)
def test_no_share_is_left_behind(tmp_path, seed):
    source = re.sub("-> public", "-> secret", random_program(seed, 40).source)
    translation = translate(tmp_path, source, order=1 + seed % 3, effort=effort_for(seed))
    image = link_kernels(tmp_path, translation)
    for kernel in translation.kernels:
        if kernel.buffers[0].shares:
            for failing_draw in (0, 1, 2):
                assert what_is_left(image, kernel, 1, failing_draw) == what_is_left(
                    image, kernel, 2, failing_draw
                )


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_code_does_not_grow_with_the_trip_count(tmp_path, target):
    def lines(trips):
        loop = f"for i in 0..{trips} {{ x = (x & k[i]) ^ rotl(x, 3) ^ (rotl(x, 9) & k[{trips - 1} - i]) }}"
        source = function(f"(k: secret u32[{trips}], x: secret u32) -> secret u32", loop, "x")
        return translate(tmp_path, source, target=target, scheme="isw:mul=pini").code.count("\n")

    assert lines(1000) < 1.1 * lines(200)
