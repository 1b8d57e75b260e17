"""The leaves of wide fields, alone: each degree against `galois`, on the inputs that fill the holes most."""

import itertools
import random
import shutil
import subprocess

import pytest

from maskc.backends.armv7m.clears import Clears
from maskc.backends.armv7m.instructions import REGISTERS
from maskc.backends.armv7m.wide_leaf import leaf_code
from maskc.backends.c.wide_leaf import leaf_statements
from maskc.backends.wide import arithmetic
from maskc.backends.wide.arithmetic import words_of
from maskc.backends.wide.words import FULL, RESULT_WORDS
from maskc.core.algebra.operations import apply_linear
from maskc.core.chip.model_file import load_model
from maskc.verify.machine import Machine
from support.thumb import assemble
from support.wide_fields import field_of, raised, times

QUICK = (9, 31, 64, 77, 128)
BATCHES = [QUICK, *(pytest.param(range(start, 129, 4), marks=pytest.mark.full) for start in range(9, 13))]


def elements(field, rng):
    """Words of all ones give the most terms, and next to words of zeros they do so in Karatsuba's sums."""
    patterns = itertools.product((0, FULL), repeat=field.words)
    extremes = [sum(word << 32 * i for i, word in enumerate(words)) & field.mask for words in patterns]
    return [*extremes, *(rng.getrandbits(field.bits) for _ in range(4))]


def leaves(degrees):
    """Each program with its cases: the words that go in, and those that must come out."""
    for bits, dense in itertools.product(degrees, (False, True)):
        field, rng = field_of(bits, dense), random.Random(bits)
        values, squarings, factor = elements(field, rng), rng.randrange(1, bits), rng.getrandbits(bits)
        few = values[-5:]
        pairs = [*zip(values, values, strict=True), *zip(few, reversed(few), strict=True)]
        programs = {arithmetic.product(field): [((a, b), times(field, a, b)) for a, b in pairs]}
        programs[arithmetic.frobenius(field, 1)] = [((a,), times(field, a, a)) for a in few]
        if degrees is QUICK:
            columns = tuple(rng.getrandbits(bits) for _ in range(bits))
            programs[arithmetic.linear(columns, field.words)] = [
                ((a,), apply_linear(columns, a)) for a in few
            ]
            programs[arithmetic.scaling(field, factor)] = [((a,), times(field, a, factor)) for a in few]
            programs[arithmetic.frobenius(field, squarings)] = [
                ((a,), raised(field, a, 1 << squarings)) for a in few
            ]
        for program, cases in programs.items():
            yield (
                program,
                [
                    (
                        [word for x in operands for word in words_of(x, field.words)],
                        words_of(result, field.words),
                    )
                    for operands, result in cases
                ],
            )


def packed(words):
    return b"".join(word.to_bytes(4, "little") for word in words)


@pytest.mark.parametrize("degrees", BATCHES)
def test_on_the_machine_model(tmp_path, degrees):
    """The leaf runs on a stack that lies in the buffer, whose first word keeps the real stack pointer."""
    programs = list(leaves(degrees))
    codes = [leaf_code(program, REGISTERS) for program, _ in programs]
    for program, cases in [each for each in programs if each[0].smaller]:
        for registers in (REGISTERS, tuple(name for name in REGISTERS if name != "r9")):
            programs.append((program.smaller, cases))
            codes.append(leaf_code(program.smaller, registers))
    clears = Clears(load_model("transition"))
    enter, leave = "push {r4-r11, lr}; str sp, [r0]; mov sp, r0", "ldr sp, [sp]; pop {r4-r11, pc}"
    image = assemble(
        tmp_path, {f"f{n}": "\n".join([enter, *code.lines(4, clears), leave]) for n, code in enumerate(codes)}
    )
    machine = Machine(image)
    buffer = machine.allocate(bytes(1024))
    for number, (code, (_, cases)) in enumerate(zip(codes, programs, strict=True)):
        left = set()
        for operands, result in cases:
            machine.write(buffer + 4 + 4 * RESULT_WORDS, packed(operands))
            machine.call(f"f{number}", buffer)
            assert machine.read(buffer + 4, 4 * len(result)) == packed(result)
            rest = machine.read(buffer + 4 + 4 * len(result), 4 * (code.words - len(result)))
            left.add((rest, *machine.registers[:4], machine.registers[12]))
        assert len(left) == 1


@pytest.mark.parametrize("degrees", BATCHES)
def test_as_c(tmp_path, degrees):
    if not shutil.which("cc"):
        pytest.skip("cc is not installed")
    functions, calls, expected = ["#include <stdint.h>", "#include <stdio.h>"], [], []
    for number, (program, cases) in enumerate(leaves(degrees)):
        operands = [f"a[{i}]" for i in range(program.inputs)]
        statements, count = leaf_statements(
            program, operands, [f"z[{i}]" for i in range(len(program.outputs))]
        )
        variables = "".join(f", t{i}" for i in range(count))
        show = f"fwrite(z, 4, {len(program.outputs)}, stdout); }}"
        functions += [
            f"static void f{number}(const uint32_t *a) {{ uint32_t z[4]{variables};",
            *statements,
            show,
        ]
        calls += [f"f{number}((uint32_t[]){{{', '.join(map(hex, words))}}});" for words, _ in cases]
        expected += [word for _, result in cases for word in result]
    (tmp_path / "leaves.c").write_text("\n".join([*functions, "int main(void) {", *calls, "}"]))
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "leaves.c"], cwd=tmp_path, check=True)
    assert subprocess.run(tmp_path / "a.out", capture_output=True, check=True).stdout == packed(expected)
