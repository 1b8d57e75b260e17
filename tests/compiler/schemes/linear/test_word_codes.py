"""`code` on words: its gadgets with their binary matrices, and programs that mix words and fields."""

import pytest

import maskc
from maskc.compiler.schemes.linear import code
from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.linear_maps import identity_map, linear_part
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2, U8, U16, U32
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.task import MixTerm, Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_function
from support.compiling import function, mask, needs_arm, run, translate
from support.language import load
from support.random_programs import FIELDS, WORDS, random_program
from support.tasks import GF256, is_proved, kinds, refresh_task

full = pytest.mark.full


def and_task(lanes, type=U32):
    return Task(TaskKind.MUL, Operation(Kind.AND, type), (TaskOperand(type, lanes),) * 2, lanes)


def mix_task(lanes, terms, operands=1, type=U32):
    return Task(
        TaskKind.MIX,
        Operation(Kind.CONVERT, type),
        (TaskOperand(type, lanes),) * operands,
        lanes,
        terms=tuple(terms),
    )


def rotation(amount):
    return linear_part(Operation(Kind.ROTL, U32, amount).evaluate, 32)


@pytest.mark.parametrize(
    ("keys", "order", "k"),
    [
        ("k=2", 1, 2),
        ("k=2", 2, 2),
        *(
            pytest.param(*each, marks=full)
            for each in [("k=2,check=1", 2, 2), ("k=3", 2, 3), ("check=1", 3, 1), ("k=2", 3, 2)]
        ),
    ],
)
def test_every_set_of_probes_on_the_gadgets(keys, order, k):
    scheme = make_scheme(f"code:{keys}", order)
    swap = mix_task(k, [MixTerm(lane, 0, (lane + 1) % k, rotation(lane)) for lane in range(k)])
    tasks = [and_task(k), refresh_task(k, U32), *[swap] * (k > 1)]
    for gadget in map(scheme.gadget, tasks):
        assert check_function(gadget.netlist, gadget.task.specification()).verdict is Verdict.SECURE
        for claim in gadget.claims:
            outcome = check(gadget.netlist, claim.property, order, expose_products=True, run=Run(jobs=1))
            assert outcome.verdict is Verdict.SECURE, (gadget.name, claim.property)


def test_a_code_with_as_many_masks_as_its_order_is_refuted(monkeypatch):
    """Over GF(2), two of its four columns must be equal."""
    monkeypatch.setattr(code, "binary_code", lambda *_: systematic(GF2, 2, ((1, 1), (1, 0))))
    netlist = make_scheme("code:k=2", 2).gadget(and_task(2)).netlist
    assert check(netlist, Property.SNI, 2, run=Run(jobs=1)).verdict is Verdict.INSECURE


@pytest.mark.parametrize("order", [1, 2, pytest.param(3, marks=full)])
def test_the_checks_of_a_binary_code(order):
    scheme, same = make_scheme("code:k=2,check=1", order), identity_map(16)
    operand, identity = TaskOperand(U16, 2), Operation(Kind.CONVERT, U16)
    sums = tuple(MixTerm(lane, index, lane, same) for lane in range(2) for index in range(2))
    assert is_proved(scheme.gadget(Task(TaskKind.CHECK, identity, (operand,), 0)))
    assert is_proved(scheme.gadget(Task(TaskKind.CHECK, identity, (operand, operand), 0, 2, sums)))


def test_one_map_in_all_lanes_goes_share_by_share():
    scheme = make_scheme("code:k=2", 2)
    netlist = scheme.gadget(mix_task(2, [MixTerm(lane, 0, lane, rotation(7)) for lane in range(2)])).netlist
    assert (kinds(netlist), netlist.random_count) == ({Kind.ROTL: 5}, 0)


def test_more_lanes_take_less_randomness_for_each():
    words = [make_scheme(f"code:k={k}", 2).gadget(and_task(k)).random_count / k for k in (1, 11)]
    assert words[1] < words[0]


def test_bytes_and_fields_keep_their_code():
    scheme = make_scheme("code:k=2,check=1", 2)
    assert scheme.encoding(U8) == scheme.encoding(GF256) and scheme.encoding(U8).length == 5
    assert scheme.encoding(U16) == scheme.encoding(U32) and scheme.encoding(U32).length == 7


def test_each_buffer_has_the_shares_of_its_own_code(tmp_path):
    source = function("(x: secret u32, y: secret F) -> secret F", "F(u8(x)) * y")
    translation = translate(tmp_path, source, scheme="code:k=2", order=2, target="c")
    assert [buffer.shares for buffer in translation.kernels[0].buffers] == [4, 5, 4]
    assert translation.shares == 5


def test_a_bit_of_gf2_is_converted_although_both_codes_are_binary(tmp_path):
    source = function("(x: secret F2, y: secret u32) -> secret u32", "u32(x) ^ y")
    graph = mask(tmp_path, source, scheme="code:n=3").graph
    assert all(is_proved(use.gadget) for use in graph.runs() if use.gadget)


SCHEMES = [("code", 2), ("code:k=2,check=1", 1), ("code:k=2", 2), ("code:check=1", 2), ("code:k=3", 1)]


@pytest.mark.parametrize("target", ["c", pytest.param("armv7m", marks=[needs_arm, full])])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=full) for seed in range(1, 15))])
def test_random_programs(tmp_path, seed, target):
    scheme, order = SCHEMES[seed % len(SCHEMES)]
    types = [*WORDS, *[field for field in FIELDS if 3 <= field.bits <= 8][: seed % 3 * 2]]
    source, cases = random_program(seed + 100 * (target != "c"), 24 // order, types=types)
    translation = translate(tmp_path, source, scheme=scheme, order=order, target=target, effort=0)
    results = run(tmp_path, translation, [case.arguments for case in cases], ("cc", "-O0"))
    assert results == [case.expected for case in cases]


MIXED = function(
    "(x: secret u16[2], y: secret F, b: secret u8, p: public u16) -> public u16[2]",
    "let z = u16(u8(F(u8(x[0] >> 3)) * y) & b)",
    "[(z & x[1]) ^ p, rotl(x[0], 3) & p]",
)


@needs_arm
@full
@pytest.mark.parametrize("scheme", ["code", "code:k=2", "code:check=1"])
def test_the_machine_code_of_a_mixed_program(tmp_path, scheme):
    options = maskc.Options(scheme=scheme, effort=0)
    report = maskc.verify_program(load(tmp_path, MIXED).path, options=options, binary=True, jobs=1)
    assert report.verdict is Verdict.SECURE, report.reason


@needs_arm
@full
@pytest.mark.parametrize("scheme", ["code:k=2", "code:check=1"])
def test_the_machine_code_at_order_2(tmp_path, scheme):
    """Under `check=1`, its alarm is made of more checks than any one event may have wires."""
    source = function(
        "(x: secret u32[4], y: secret u32) -> secret u32[2]", "[x[0] & x[1] & y, x[2] & x[3] & y]"
    )
    options = maskc.Options(scheme=scheme, order=2, effort=0)
    report = maskc.verify_program(load(tmp_path, source).path, options=options, binary=True, jobs=1)
    assert report.verdict is Verdict.SECURE, report.reason
