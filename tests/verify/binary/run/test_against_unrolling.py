"""The proofs by contracts, against those that run through every call and turn."""

import random
import re

import pytest

from maskc.core.verdict import Verdict
from support.compiling import needs_arm
from support.gadgetwise import Compiled
from support.random_programs import random_program

pytestmark = needs_arm
SECURE = Verdict.SECURE
_REGISTER = re.compile(r"\br[0-7]\b")


def with_contracts(folder, seed):
    """The first random program from this seed on that has a routine or a loop, and a secret."""
    for number in range(100 * seed, 100 * seed + 100):
        source = random_program(number, size=40, secret_sums=seed % 3 == 0).source
        scheme = "isw:mul=pini" if seed % 4 == 3 else "isw"
        compiled = Compiled(folder, source, order=1 + seed % 2, scheme=scheme, effort=0, optimize="size")
        kernel = compiled.kernel
        fits_words = all(buffer.shape.limb.bits <= 32 for buffer in kernel.buffers)
        if (
            fits_words
            and kernel.random_words
            and kernel.contracts.inner
            and kernel.contracts.instructions < 4500
        ):
            return compiled
    raise AssertionError("no random program has a loop")


def mutant(compiled, generator):
    """Drops a clear or a store, or changes a register or an offset, in the kernel or its routines."""
    start = compiled.lines.index(f"{compiled.kernel.symbol}:")
    end = next(n for n in range(start, len(compiled.lines)) if ".fnend" in compiled.lines[n])
    while True:
        number = generator.randrange(start, end)
        line, kind = compiled.lines[number], generator.randrange(3)
        if kind == 0 and ("@ clear" in line or line.lstrip().startswith("str")) and "stm" not in line:
            return {number: ""}
        if kind == 1 and re.match(r"\s+(ldr|eor|and|str|orr)(\.w)? ", line) and _REGISTER.search(line):
            return {number: _REGISTER.sub(f"r{generator.randrange(8)}", line, count=1)}
        if kind == 2 and (found := re.search(r"\[sp, #(\d+)\]", line)) and int(found[1]) >= 4:
            return {number: line.replace(found[0], f"[sp, #{int(found[1]) - 4}]")}


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed != 1)) for seed in range(40)]
)
def test_they_prove_what_the_unrolled_proof_does_and_no_more(tmp_path, seed):
    compiled, generator = with_contracts(tmp_path, seed), random.Random(seed)
    unrolled = compiled.check()
    assert compiled.by_contracts().verdict is unrolled.verdict, unrolled.reason
    is_first_order = compiled.translation.options.order == 1
    for edits in [{}, *(mutant(compiled, generator) for _ in range(2 if seed == 1 else 6))]:
        if compiled.by_contracts(edits).verdict is SECURE:
            assert compiled.check(edits).verdict is SECURE, edits
        if is_first_order and compiled.events_by_contracts(edits).verdict is SECURE:
            assert compiled.enumerate(edits).verdict is not Verdict.INSECURE, edits
