"""The classes of event, on one product written by hand, in a model where only stored words meet."""

from itertools import combinations

import pytest

from maskc.core.chip.leakage import OPCODES, STORES, Feed, Latch, LeakageModel, Tap
from maskc.core.verdict import Verdict
from maskc.verify.binary.by_gadgets import check_gadgetwise
from support.compiling import function, needs_arm, translate
from support.thumb import assemble

pytestmark = needs_arm

SOURCE = function("(a: secret u32[3]) -> secret u32", "(a[0] & a[1]) ^ a[2]")
STORED_WORD = Feed(Tap.WORD, frozenset(opcode for opcode in OPCODES if opcode.group in STORES))
STORE_BUS = LeakageModel("stores", latches=(Latch("store bus", (STORED_WORD,)),))


def kernel(meetings, swapped=None):
    """y = (a & b) ^ x. Each value has a name and a slot, and each meeting stores two in a row."""
    places = {
        f"{name}{i}": f"[r5, #{12 * i + 4 * limb}]" for limb, name in enumerate("abx") for i in range(3)
    }
    places |= {f"r{i}{j}": f"[sp, #{4 * n}]" for n, (i, j) in enumerate(combinations(range(3), 2))}
    lines = ["push {r4, r5, r6, lr}; sub sp, #256; mov r4, r0; mov r5, r1"]
    lines += ["ldr r0, [r2, #4]; ldr r3, [r2]; mov r1, sp; mov r2, #3; blx r3; cmp r0, #0; bne 1f"]
    clear = "str sp, [sp, #252]"

    def compute(name, mnemonic, left, right, place=None):
        lines.append(f"ldr r0, {places[left]}; ldr r1, {places[right]}; {mnemonic} r0, r1")
        places[name] = place or f"[sp, #{4 * len(lines) + 12}]"
        lines[-1] += f"; str r0, {places[name]}; {clear}"

    for i in range(3):
        for j in range(3):
            compute(f"a{i}b{j}", "and", f"a{i}", f"b{j}")
        places[f"c{i}"] = places[f"a{i}b{i}"]
    for i, j in combinations(range(3), 2):
        first, last = (f"a{j}b{i}", f"r{i}{j}") if swapped == (i, j) else (f"r{i}{j}", f"a{j}b{i}")
        compute(f"t{i}{j}", "eor", first, f"a{i}b{j}")
        compute(f"z{i}{j}", "eor", f"t{i}{j}", last)
        compute(f"c{i}", "eor", f"c{i}", f"r{i}{j}")
        compute(f"c{j}", "eor", f"c{j}", f"z{i}{j}")
    for i in range(3):
        compute(f"y{i}", "eor", f"c{i}", f"x{i}", f"[r4, #{4 * i}]")
    for meeting in meetings:
        lines += [*(f"ldr r0, {places[name]}; str r0, [sp, #248]" for name in meeting.split()), clear]
    return "; ".join([*lines, "1: add sp, #256; pop {r4, r5, r6, pc}"])


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    translation = translate(folder, SOURCE, order=2)
    export = translation.kernels[0]
    graph = translation.masked[export.symbol].graph.flat
    return lambda body: check_gadgetwise(
        assemble(folder, {export.symbol: body}),
        export,
        graph,
        translation.masked[export.symbol].scheme.rule,
        2,
        STORE_BUS,
        require_clean=False,
    )


@pytest.mark.parametrize(
    ("meetings", "verdict"),
    [
        ([], "secure"),
        (["y1 z01", "r01 x0"], "secure"),  # index probes
        (["a0 b1", "r01 a0b1", "t12 a2b1"], "secure"),  # groups
        (["t01 x0", "r01 x1", "z01 a0b1"], "secure"),  # veiled
        (["t01 x2"], "unproven"),  # not of that cell
        (["t01 y0"], "unproven"),  # not older
        (["x0 a1"], "secure"),  # a pair
        (["x0 a1", "a0 x2"], "secure"),
        (["x0 x1"], "insecure"),
        (["y0 y2"], "insecure"),
        (["a0b1 a2b1"], "insecure"),
        (["r01 z01"], "insecure"),
        (["c0 c1"], "insecure"),
    ],
    ids=str,
)
def test_transitions(check, meetings, verdict):
    assert check(kernel(meetings)).verdict is Verdict(verdict)


@pytest.mark.parametrize("cell", [(0, 1), (0, 2), (1, 2)])
def test_swapping_two_sums_is_caught(check, cell):
    assert check(kernel([], swapped=cell)).verdict is Verdict.INSECURE
