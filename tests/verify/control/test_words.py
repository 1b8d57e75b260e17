"""Symbolic words, their ranges and the prover's answers, against the concrete core."""

import random

import pytest

from maskc.verify.control.arithmetic import Prover
from maskc.verify.control.path import Path
from maskc.verify.control.words import Algebra
from maskc.verify.machine.armv7m.decoder import Decoder
from maskc.verify.machine.armv7m.instruction import CONDITIONS, WORD
from maskc.verify.machine.armv7m.semantics import execute
from maskc.verify.machine.concrete import Core
from maskc.verify.machine.memory import Memory
from support.thumb import assemble

_EDGES = (0, 1, 2, 3, 4, 12, 31, 32, 255, 0xFFFFFFFC, 0x7FFFFFFF, 0x80000000, WORD - 1, WORD)
_SHIFTS = ("lsl", "lsr", "asr", "ror")
_OTHERS = ("add", "add", "mul", "xor", "and_", "or_", "below", "divide", "mul_high")


def equal(words, word, value):
    return words.is_zero(words.add(word, -value & WORD))


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 600), marks=pytest.mark.full)])
def test_what_is_known_of_a_word_is_true_of_its_value(seeds):
    core = Core(Memory([]))
    for seed in seeds:
        rng, words, prover = random.Random(seed), Algebra(), Prover()
        values = [rng.choice((*_EDGES, rng.getrandbits(32))) for _ in range(3)]
        pairs = [(words.unknown(rng.choice((0, x // 2)), rng.choice((x, x | 1, WORD))), x) for x in values]
        facts = [equal(words, *pair) for pair in pairs]
        for _ in range(8):
            name, (a, x), constant = rng.choice(_SHIFTS + _OTHERS), rng.choice(pairs), rng.choice(_EDGES)
            b, y = rng.choice([*pairs, *[(words.constant(constant), constant)] * len(pairs)])
            if name in _SHIFTS:
                b, y = words.and_(b, 255), y & 255
            word, value = getattr(words, name)(a, b), getattr(core, name)(x, y)
            assert word.low <= value <= word.high, (seed, name)
            assert all(value == other for same, other in pairs if same is word), (seed, name)
            pairs.append((word, value))
        assert not prover.contradict([*facts, *(equal(words, *pair) for pair in pairs)]), seed


def test_the_prover_knows_that_sums_wrap_round():
    words, prover = Algebra(), Prover()
    index, count = words.unknown(), words.unknown(0, (1 << 31) // 12)
    goals = words.lies_within(words.mul(index, 12), words.constant(12), words.mul(count, 12))
    assert prover.follows([words.below(index, count)], goals)
    assert not prover.follows([words.not_above(index, count)], goals)
    assert not prover.follows([words.not_above(words.add(index, 1), count)], goals)
    assert not prover.follows([words.below(words.mul(index, 12), words.mul(count, 12))], goals)


class _NoMemory(Path):
    load = store = None


def test_each_branch_is_taken_as_the_core_takes_it(tmp_path):
    setters = ("cmp r0, r1", "cmn r0, r1", "rsbs r2, r0, r1", "subs r2, r0, r1, lsl #2", "lsls r2, r0, #29")
    bodies = {
        f"f{n}": f"{setter}; b{CONDITIONS[n % 14]} 1f; nop; 1: nop" for n, setter in enumerate(setters * 14)
    }
    image = assemble(tmp_path, bodies)
    decoder, rng = Decoder(image), random.Random(0)
    for name in bodies:
        first = decoder.at(image.symbol(name).address)
        second = decoder.at(first.address + first.size)
        core, path = Core(Memory([])), _NoMemory(first.address)
        core.registers[:2] = rng.choice(_EDGES), rng.choice(_EDGES)
        given = {equal(path, path.registers[n], core.registers[n]) for n in range(2)}
        execute(core, first), execute(core, second)
        (path,) = path.step(first)
        (taken,) = (each for each in path.step(second) if each.pc == core.pc)
        assert not path.prover.contradict(given | taken.facts), bodies[name]
