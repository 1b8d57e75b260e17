"""Routines and loops are proved once, and a contract that the code does not keep is never believed."""

from dataclasses import replace

import pytest

from maskc.core.algebra.scalars import U32
from maskc.core.contract import Contract, FrameAddress, Label, PassedWord
from maskc.core.graph import Slice
from maskc.core.verdict import Verdict
from maskc.verify.binary.by_events.by_contract import _passed_on
from maskc.verify.binary.run.execution import Body
from support.compiling import needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
SECURE, INSECURE, UNPROVEN = Verdict.SECURE, Verdict.INSECURE, Verdict.UNPROVEN

# A loop with carries, a stream, a captured value and a collection, and a routine that is called twice.
SOURCE = """
fn mix(a: u32, b: u32) -> u32 {
    for i in 0..7 { a = rotl(a, i + 1) ^ (rotl(a, 9) & b); b = rotl(b, 2 * i + 3) }
    return a
}
export fn f(k: secret u32[TURNS], s: secret u32[3]) -> secret u32[TURNS] {
    let x = s[0]
    let y = s[1]
    let out: u32[TURNS]
    for i in 0..TURNS {
        let t = (x & k[i]) ^ rotl(y, 3) ^ s[2]
        x = (y & rotl(t, 5)) ^ t
        y = t ^ (rotl(x, 2) & s[2])
        out[i] = x & y
    }
    out[0] = mix(mix(x, s[1]), s[0])
    return out
}
"""


def compiled(folder, turns=8, **options):
    return Compiled(folder, SOURCE.replace("TURNS", str(turns)), effort=0, optimize="size", **options)


@pytest.fixture(scope="module", params=[pytest.param(1, marks=pytest.mark.full), 2])
def kernel(request, tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("contracts"), order=request.param)


def loop_of(kernel):
    return next(each for each in kernel.kernel.contracts.inner if each.closing)


def routine_of(kernel):
    return next(each for each in kernel.kernel.contracts.inner if not each.closing)


def with_contract(kernel, old, **changes):
    contracts, new = kernel.kernel.contracts, replace(old, **changes)
    return replace(contracts, inner=tuple(new if each is old else each for each in contracts.inner))


def line_of(kernel, symbol):
    return kernel.lines.index(f"{symbol}:")


def test_the_kernel_and_its_helpers_are_proved_by_their_contracts(kernel):
    for each in kernel.translation.kernels[:5]:
        outcome = kernel.by_contracts(kernel=each)
        assert outcome.verdict is SECURE, outcome.reason
    assert "proved once" in kernel.by_contracts().argument


def test_more_turns_give_no_more_events_in_the_loop(tmp_path):
    source = """export fn f(k: secret u32[2], b: secret u32) -> secret u32 {
        for i in 0..TURNS { b ^= k[i % 2]; b = rotl(b, 2) ^ (rotl(b, 1) & rotl(b, 8)) }
        return b
    }"""
    kernels = [
        Compiled(tmp_path, source.replace("TURNS", turns), effort=0, order=1, scheme="isw:mul=pini")
        for turns in ("2200", "2600")
    ]
    for check in Compiled.by_contracts, Compiled.events_by_contracts:
        short, long = map(check, kernels)
        assert short.verdict is long.verdict is SECURE, long.reason
        assert short.events == long.events < 2000


def moved(parameters, position, **changes):
    return (*parameters[:position], parameters[position]._replace(**changes), *parameters[position + 1 :])


def swapped(parameters, first, second):
    one, other = parameters[first].location, parameters[second].location
    return moved(moved(parameters, first, location=other), second, location=one)


def relabelled(contracts, relabel):
    return replace(contracts, labels=[(offsets, relabel(label)) for offsets, label in contracts.labels])


def other_domain(label):
    return label if label.domain is None else Label(domain=1 - label.domain if label.domain < 2 else 0)


WRONG_CONTRACTS = {
    "one turn fewer": lambda k: with_contract(k, loop_of(k), trips=loop_of(k).trips - 1),
    "no carries": lambda k: with_contract(k, loop_of(k), carries=0),
    "a stream's shares swapped": lambda k: with_contract(
        k, loop_of(k), inputs=swapped(loop_of(k).inputs, -1, -2)
    ),
    "a collection's shares swapped": lambda k: with_contract(
        k, loop_of(k), outputs=swapped(loop_of(k).outputs, -1, -2)
    ),
    "a collection left out": lambda k: with_contract(
        k, loop_of(k), outputs=loop_of(k).outputs[: loop_of(k).carries]
    ),
    "a stream left out": lambda k: with_contract(
        k, loop_of(k), inputs=loop_of(k).inputs[: loop_of(k).carries]
    ),
    "shares called public": lambda k: with_contract(
        k, routine_of(k), inputs=tuple(each._replace(share=None) for each in routine_of(k).inputs)
    ),
    "results called public": lambda k: with_contract(
        k, routine_of(k), outputs=tuple(each._replace(share=None) for each in routine_of(k).outputs)
    ),
    "a result elsewhere": lambda k: with_contract(
        k, routine_of(k), outputs=moved(routine_of(k).outputs, 0, location=FrameAddress(4))
    ),
    "parameters swapped": lambda k: with_contract(
        k, routine_of(k), inputs=swapped(routine_of(k).inputs, 0, 1)
    ),
    "no loan": lambda k: with_contract(k, routine_of(k), loans=()),
    "a short loan": lambda k: with_contract(
        k, routine_of(k), loans=tuple(each._replace(words=each.words - 1) for each in routine_of(k).loans)
    ),
    "a long loan": lambda k: with_contract(
        k, routine_of(k), loans=tuple(each._replace(words=each.words + 1) for each in routine_of(k).loans)
    ),
    "another entry": lambda k: with_contract(k, loop_of(k), entry=routine_of(k).entry),
    "a closing elsewhere": lambda k: with_contract(k, loop_of(k), closing=f"{k.kernel.symbol}.wipe"),
    "a symbol that is not there": lambda k: with_contract(k, loop_of(k), closing="nowhere"),
    "a public frame": lambda k: relabelled(k.kernel.contracts, lambda label: Label()),
    "other domains": lambda k: relabelled(k.kernel.contracts, other_domain),
    "a short frame": lambda k: replace(
        k.kernel.contracts, frame_bytes=k.kernel.contracts.frame_bytes // 8 * 4
    ),
    "shares left in registers": lambda k: replace(k.kernel.contracts, is_clean=False),
    "the wake otherwise": lambda k: replace(k.kernel.contracts, keeps_wake=not k.kernel.contracts.keeps_wake),
}


@pytest.mark.parametrize("fault", WRONG_CONTRACTS)
def test_a_wrong_contract_is_not_believed(kernel, fault):
    assert kernel.by_contracts(contracts=WRONG_CONTRACTS[fault](kernel)).verdict is UNPROVEN


def before(kernel, symbol, text):
    number = line_of(kernel, symbol)
    return {number: f"{text}\n{kernel.lines[number]}"}


def after(kernel, symbol, text):
    number = line_of(kernel, symbol)
    return {number: f"{kernel.lines[number]}\n{text}"}


def carry(kernel, share):
    return f"[sp, #{loop_of(kernel).inputs[share].location.offset}]"


def cursors_that_stand_still(kernel, pointer):
    loop = loop_of(kernel)
    lines = range(line_of(kernel, loop.entry), line_of(kernel, loop.closing))
    return {
        n: ""
        for n in lines
        if kernel.lines[n].strip().startswith("str") and f"[sp, #{pointer}]" in kernel.lines[n]
    }


def under_the_first_result(kernel):
    """Puts share 1 of a carry where the first turn will store share 0 of what it collects."""
    offset, pointer = loop_of(kernel).outputs[loop_of(kernel).carries].location
    return f"ldr.w r2, [sp, #{pointer}]; ldr.w r1, {carry(kernel, 1)}; str.w r1, [r2, #{offset}]; {CLEAR}"


CLEAR = "ldr.w r1, [sp]; orr.w r2, r1, r1; str sp, [sp]; orr.w r2, r1, r1"
# Each turn by itself is harmless, as far as a look at one turn can tell.
FAULTS_ACROSS_EDGES = {
    "a share in a register at the end of a turn": lambda k: before(
        k, loop_of(k).closing, f"ldr.w r7, {carry(k, 1)}"
    ),
    "a share on the bus on entry": lambda k: before(
        k, loop_of(k).entry, f"ldr.w r7, {carry(k, 1)}; mov.w r7, #0"
    ),
    "a share of another index under the first turn's": lambda k: before(
        k, loop_of(k).entry, under_the_first_result(k)
    ),
    "the count runs on": lambda k: {line_of(k, loop_of(k).closing) - 1: "subs r0, #2"},
    "the branch goes the other way": lambda k: {
        (n := line_of(k, loop_of(k).closing) + 1): k.lines[n].replace("bne", "beq")
    },
    "every turn reads one key word": lambda k: cursors_that_stand_still(
        k, loop_of(k).inputs[-1].location.pointer
    ),
    "every turn writes one result": lambda k: cursors_that_stand_still(
        k, loop_of(k).outputs[-1].location.pointer
    ),
    "a share below the stack pointer": lambda k: after(
        k, loop_of(k).entry, f"ldr.w r1, {carry(k, 0)}; str r1, [sp, #-200]; {CLEAR}"
    ),
    "a routine that returns elsewhere": lambda k: after(k, routine_of(k).entry, "add lr, lr, #2"),
}


@pytest.mark.parametrize("fault", FAULTS_ACROSS_EDGES)
def test_a_fault_across_an_edge_is_caught(kernel, fault):
    edits = FAULTS_ACROSS_EDGES[fault](kernel)
    assert edits
    assert kernel.by_contracts(edits).verdict is UNPROVEN


def test_turns_that_take_the_same_randoms_are_caught(tmp_path):
    source = "export fn f(a: secret u32[9]) -> secret u32[9] { return a }"
    kernel = Compiled(tmp_path, source, effort=0, order=1)
    refresh = next(each for each in kernel.translation.kernels if each.purpose.value == "refresh")
    kernel.kernel = refresh
    edits = cursors_that_stand_still(kernel, loop_of(kernel).loans[0].first.pointer)
    assert kernel.by_contracts().verdict is kernel.events_by_contracts().verdict is SECURE
    for outcome in kernel.by_contracts(edits), kernel.events_by_contracts(edits):
        assert outcome.verdict is UNPROVEN and "the same randoms" in outcome.reason


def test_a_hint_with_other_loops_is_not_believed(tmp_path):
    kernel = compiled(tmp_path, order=2)
    for change in (
        lambda scope: replace(scope, trips=scope.trips - 1),
        lambda scope: replace(scope, operands=(scope.operands[1], scope.operands[0], *scope.operands[2:])),
        lambda scope: replace(scope, operands=(*scope.operands[:-1], scope.operands[0])),
        lambda scope: replace(scope, results=(scope.results[1], scope.results[0], *scope.results[2:])),
    ):
        hint = kernel.peeled_graph()
        loop = next(scope for scope in hint.scopes if scope.trips)
        hint = replace(hint, steps=[change(step) if step is loop else step for step in hint.steps])
        assert kernel.by_contracts(hint=hint).verdict is UNPROVEN


def test_operands_that_are_related_from_the_second_turn_on_are_caught(tmp_path):
    source = """export fn f(s: secret u32[2]) -> secret u32 {
        let sum = s[0] & s[1]
        for i in 0..20 { sum ^= s[0] & s[1]; s[1] = rotl(s[0], 1); s[0] = rotl(s[0], 3) }
        return sum
    }"""
    kernel = Compiled(tmp_path, source, effort=0, order=1, refresh="none")
    assert "do not compose" in kernel.by_contracts().reason
    assert kernel.events_by_contracts().verdict is UNPROVEN
    assert kernel.enumerate().verdict is INSECURE


def test_without_a_graph_a_turn_may_move_a_carry_that_was_fresh(tmp_path):
    source = """export fn f(s: secret u32[2], k: secret u32) -> secret u32[2] {
        for i in 0..30 { s = [s[1] ^ (s[0] & k), s[0]] }
        return s
    }"""
    kernel = Compiled(tmp_path, source, effort=0, order=1, scheme="isw:mul=pini")
    assert loop_of(kernel).carries == 4
    assert kernel.events_by_contracts().verdict is SECURE


@pytest.mark.parametrize(
    ("following", "trips", "count"),
    [("nab", 3, 2), ("nab", 2, 0), ("ban", 50, 0), ("anm", 50, 0), ("naa", 50, 1), ("nmo", 50, 0)],
)
def test_a_moved_carry_counts_as_fresh_only_once_and_if_no_first_one_lasts(following, trips, count):
    words = tuple(PassedWord(FrameAddress(4 * n), U32, n % 2) for n in range(6))
    contract = Contract("", "top", words, words, (), (), 0, "end", trips, len(words))
    inputs, outputs = (
        [f"{name}{share}" for name in names for share in (0, 1)] for names in ("abc", following)
    )
    assert len(_passed_on(Body(contract, None, inputs, outputs, (), ()))) == count


def test_an_array_in_the_frame_is_proved_from_one_loop_to_the_next(tmp_path):
    source = """export fn f(a: secret u32[700], k: secret u32) -> secret u32 {
        let t: u32[700]
        for i in 0..700 { t[i] = a[i] & k }
        for i in 0..700 { k = rotl(k, 1) ^ (k & t[699 - i]) }
        return k
    }"""
    kernel = Compiled(tmp_path, source, effort=0, order=2)
    assert any(
        isinstance(result, Slice) for scope in kernel.peeled_graph().scopes for result in scope.results
    )
    assert kernel.by_contracts().verdict is SECURE
    second = kernel.kernel.contracts.inner[-1]
    shares = [each.location for each in second.inputs[second.carries :]]
    for other, verdict in (0, SECURE), (1, UNPROVEN):  # two loads from the array, just before the loop
        loads = "; ".join(f"ldr.w r1, [r2, #{shares[index].offset}]" for index in (0, other))
        edit = before(kernel, second.entry, f"ldr.w r2, [sp, #{shares[0].pointer}]; {loads}; {CLEAR}")
        assert kernel.by_contracts(edit).verdict is verdict
