"""Whatever the run on polynomials claims to know is what the machine computes."""

import random

import pytest

from maskc.core.algebra.gf2 import from_bits, set_bits
from maskc.verify.binary.by_gadgets.quadratic import MOST_WORDS, run_on_polynomials, times, variable
from maskc.verify.machine import Fault, Machine
from support.thumb import assemble, straight_code

FULL = 0xFFFFFFFF
ENTER, LEAVE = "push {r4-r11, lr}; str sp, [r0]; mov sp, r0", "ldr sp, [sp]; pop {r4-r11, pc}"


def value_of(polynomial, words):
    bits = [1, *(word >> k & 1 for word in [*words, *[0] * (MOST_WORDS - len(words))] for k in range(32))]
    monomials = (divmod(monomial, len(bits)) for monomial in set_bits(polynomial))
    return sum(bits[i] & bits[j] for i, j in monomials) % 2


def known(folder, body, *masks):
    """By the number of the word above the stack pointer. The variables are those from 1 on."""
    code = straight_code(assemble(folder, {"f": f"{body}; bx lr"}), "f")
    words = run_on_polynomials(code, 0x1000, {0x1004 + 4 * n: mask for n, mask in enumerate(masks)})
    return {(address - 0x1000) // 4: word for address, word in words.items()}


def random_body(rng):
    """Products of sparse words, whose counts may just reach the next column. Each bit of them is stored."""
    spacing = rng.choice([2, 3, 4, 4, 5])

    def sparse(register, source):
        first = rng.randrange(spacing) * (rng.random() < 0.3)
        mask = sum(1 << k for k in range(first, 32, spacing) if rng.random() < 0.8)
        return f"movw r6, #{mask & 0xFFFF}; movt r6, #{mask >> 16}; and {register}, {source}, r6"

    lines = ["ldr r7, [sp, #4]; ldr r8, [sp, #8]; mov r0, #0; mov r1, #0"]
    for _ in range(rng.randint(1, 4)):
        lines += [sparse("r2", "r7"), sparse("r3", "r8"), "umlal r0, r1, r2, r3"]
        half, shift = (
            rng.choice(["r0", "r1"]),
            f"{rng.choice(['lsl', 'lsr', 'asr', 'ror'])} #{rng.randint(1, 5)}",
        )
        others = [f"{name} {half}, {half}, r2, {shift}" for name in ("eor", "orr", "add", "bic")]
        others += [f"mov {half}, {half}, {shift}", f"mla {half}, r2, r3, {half}", "umaal r0, r1, r2, r3"]
        lines.append(rng.choice(["nop", sparse(half, half), rng.choice(others)]))
    lines += [f"ubfx r2, r{k // 32}, #{k % 32}, #1; str r2, [sp, #{12 + 4 * k}]" for k in range(64)]
    return "; ".join(lines)


@pytest.mark.parametrize("count", [5, pytest.param(120, marks=pytest.mark.full)])
def test_each_known_bit_is_right(tmp_path, count):
    rng = random.Random(count)
    bodies = [random_body(rng) for _ in range(count)]
    functions = {f"f{n}": f"{body}; bx lr" for n, body in enumerate(bodies)}
    image = assemble(tmp_path, functions | {f"g{n}": f"{ENTER}; {b}; {LEAVE}" for n, b in enumerate(bodies)})
    machine = Machine(image)
    stack, claimed = machine.allocate(bytes(512)), 0
    for number in range(count):
        words = run_on_polynomials(
            straight_code(image, f"f{number}"), stack, {stack + 4: FULL, stack + 8: FULL}
        )
        claimed += sum(word[0].bit_count() > 1 for word in words.values())
        for inputs in [(FULL, FULL), *((rng.getrandbits(32) | rng.getrandbits(32), FULL) for _ in range(3))]:
            machine.write(stack + 4, b"".join(word.to_bytes(4, "little") for word in inputs))
            machine.call(f"g{number}", stack)
            for address, word in words.items():
                expected = from_bits(value_of(bit, inputs) for bit in word)
                assert machine.read(address, 4) == expected.to_bytes(4, "little"), bodies[number]
    assert claimed > 2 * count


@pytest.mark.parametrize(("mask", "is_known"), [(0x15, True), (0x55, False)])
def test_a_count_of_four_reaches_the_second_bit_above_it(tmp_path, mask, is_known):
    body = "ldrd r0, r1, [sp, #4]; umull r0, r1, r0, r1; and r0, r0, #0x55555555; str r0, [sp, #12]"
    assert (3 in known(tmp_path, body, mask, mask)) == is_known


def test_a_product_of_three_is_unknown_and_a_square_is_linear():
    x, y, z = map(variable, range(3))
    assert times(times(x, y), z) is None
    assert times(x ^ y ^ 1, x ^ y) == 0


def test_nothing_is_known_of_other_words_and_registers(tmp_path):
    assert set(known(tmp_path, "ldr r1, [sp, #8]; str r1, [sp, #12]; str r2, [sp, #4]", FULL)) == set()


@pytest.mark.parametrize(
    "body", ["str r1, [r0]", "strb r1, [sp, #4]", "str r1, [sp, #2]", "cmp r0, r0; it eq; moveq r1, #0"]
)
def test_what_may_change_any_word_is_refused(tmp_path, body):
    with pytest.raises(Fault):
        known(tmp_path, body, FULL)
