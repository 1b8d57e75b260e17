"""The gadgets of `rpc`, and what its passes do to a program."""

from collections import Counter

import pytest

from maskc import MaskcError, Options
from maskc.compiler import pipeline
from maskc.compiler.dialects.bundle import FetchOp, KeepOp
from maskc.compiler.dialects.circuit import LoopOp, kernel_of
from maskc.compiler.dialects.share import DrawOp, RandomOp
from maskc.compiler.dialects.text import parse_module, print_module
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.rpc.base_gadgets import Base, Gate, expanded, product, refreshing
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U16, U32
from maskc.core.builder import Builder
from maskc.core.interface import CONTEXT
from maskc.core.nesting import flatten
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check_function
from support.compiling import function, jobs, mask
from support.language import load

SHARED = TaskOperand(U32, 1)
MUL = Task(TaskKind.MUL, Operation(Kind.AND, U32), (SHARED, SHARED), 1)
ROUNDS = function(
    "(k: secret u32[20], p: public u32) -> public u32",
    "let s = k[0] ^ p",
    "for i in 0..20 { s = (s & rotl(s, 1)) ^ rotl(s, 2) ^ (rotl(s, 3) & rotl(s, 5)) ^ rotl(s, 9) ^ k[i] }",
    "s",
)


@pytest.mark.parametrize(
    ("gate", "randoms"),
    [
        *((Gate(base, U32), (6, 144, 3078)) for base in (Base.ADD, Base.COPY, Base.ADD_FO)),
        *((gate, (3, 72, 1539)) for gate in (refreshing(U32), Gate(Base.LIN_FO, U32))),
        (Gate(Base.MUL, U32), (18, 648, 16362)),
    ],
)
def test_the_randoms_of_each_gadget_are_the_papers(gate, randoms):
    assert tuple(expanded(gate, level).random_count for level in (1, 2, 3)) == randoms


def test_the_precomputed_product_also_draws_its_two_masks():
    in_the_paper = {1: 72, 2: 1944, 3: 44064}
    for level, count in in_the_paper.items():
        assert make_scheme(f"rpc:level={level}").gadget(MUL).random_count == count + 2 * 3**level
    assert make_scheme("rpc").parts(MUL) == Counter(copy=4, add=2, mul=1, lin_fo=2, add_fo=2)


@pytest.mark.full
def test_the_product_on_nine_shares_is_right_when_flattened():
    builder = Builder()
    inputs = builder.input(U32, 10) + builder.input(U32, 10)
    netlist = builder.finish("flat", flatten(product(U32, 2), builder, inputs))
    assert netlist.random_count == 1962
    assert check_function(netlist, MUL.specification()).verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("scheme", "order", "message"),
    [
        ("rpc:level=4", None, "1 or 2 or 3"),
        ("rpc:levels=2", None, "it has level, online"),
        ("rpc:online=", None, "parameters' names"),
        ("rpc:online=a/2", None, "parameters' names"),
        ("rpc", 2, "rpc:level="),
    ],
)
def test_bad_settings(scheme, order, message):
    with pytest.raises(MaskcError, match=message):
        make_scheme(scheme, order)


@pytest.mark.parametrize("name", ["p", "kk"])
def test_only_a_secret_parameter_can_be_named_online(tmp_path, name):
    with pytest.raises(MaskcError, match=rf"`{name}`, which is no secret parameter of an export \(k\)"):
        mask(tmp_path, ROUNDS, scheme=f"rpc:online={name}")


def test_settings_are_spelt_one_way():
    assert str(make_scheme("rpc: online = y / x , level=2")) == "rpc:level=2,online=x/y"
    assert Options(scheme="rpc:level=3").order == 1


def test_constants_and_public_values_go_to_the_public_share_alone(tmp_path):
    masked = mask(tmp_path, function("(k: secret u32, p: public u32) -> secret u32", "~k ^ p"), scheme="rpc")
    randoms = [use.gadget.random_count for use in masked.graph.flat.uses if use.task_kind is TaskKind.AFFINE]
    assert randoms and not any(randoms)


def test_each_further_reader_costs_one_copy_across_loops_and_calls(tmp_path):
    source = function(
        "(k: secret u32, x: secret u32) -> secret u32",
        "for i in 0..30 { x = (rotl(x, 1) & k) ^ (rotl(x, 2) & rotl(x, 7)) ^ rotl(x, 3) }",
        "x",
    )
    masked = mask(tmp_path, source, scheme="rpc")
    assert any(isinstance(op, LoopOp) for op in masked.module.walk())
    assert jobs(masked)["copy"] == 2 + 30 * (3 + 1)  # the stored shares; x four times and k once a turn
    sharings = [use for use in masked.graph.flat.uses if use.task_kind is not TaskKind.COPY]
    assert max(masked.graph.flat.readers[use] for use in sharings) == 1


@pytest.mark.parametrize(("factor", "products"), [("p", 1), ("rotl(p, 3)", 1), ("0x55", 0)])
@pytest.mark.parametrize("operator", ["&", "|"])
def test_a_factor_that_arrives_online_needs_a_product(tmp_path, operator, factor, products):
    source = function("(k: secret u32, p: public u32) -> secret u32", f"k {operator} {factor}")
    assert jobs(mask(tmp_path, source, scheme="rpc"))["mul"] == products


def phases(folder, source, scheme="rpc"):
    return pipeline.expand(mask(folder, source, scheme=scheme))


def context_words(modules):
    return next(buffer.words for buffer in kernel_of(modules[0]).buffers if buffer.name == CONTEXT)


def test_both_phases_keep_the_loop_and_only_one_draws(tmp_path):
    ahead, online = modules = phases(tmp_path, ROUNDS)
    for module, absent in (ahead, FetchOp), (online, KeepOp | RandomOp | DrawOp):
        assert any(isinstance(op, LoopOp) and op.carry_count for op in module.walk())
        assert not any(isinstance(op, absent) for op in module.walk())
        assert print_module(parse_module(print_module(module))) == print_module(module)
    assert context_words(modules) == 40 * 4 * 3 + 3


def test_what_needs_no_online_input_is_finished_ahead(tmp_path):
    source = function(
        "(k: secret u32[2], p: public u32) -> public u32", "((k[0] & k[1]) ^ p) & (k[0] ^ rotl(p, 1))"
    )
    assert (
        context_words(phases(tmp_path, source)) == 1 + 4 * 3 + 3
    )  # one public share, one product, the result


def test_level_three_stays_nested(tmp_path):
    sizes = [sum(1 for _ in phases(tmp_path, ROUNDS, f"rpc:level={level}")[0].walk()) for level in (1, 3)]
    assert sizes[1] < sizes[0] + 2000  # one flat product would have 130,000


def test_a_secret_that_arrives_online_is_masked(tmp_path):
    source = function("(k: secret u32[3], x: secret u32[3]) -> secret u32[3]", "k ^ x")
    assert jobs(mask(tmp_path, source, scheme="rpc:online=x"))["admit"] == 3
    ahead, online = (kernel_of(module).buffers for module in phases(tmp_path, source, "rpc:online=x"))
    assert [buffer.name for buffer in ahead] == [CONTEXT, "k"]
    assert [(buffer.name, buffer.shares) for buffer in online[2:]] == [("x", 3)]


@pytest.mark.parametrize(
    ("result", "type"),
    [
        ("x & 0x55555555", U16),
        ("x & 0xffff0000", U16),
        ("x ^ ((x ^ (k[0] >> 1)) & 0xaaaaaaaa)", U16),  # its odd bits cancel
        ("x & 0x55555557", U32),
        ("x ^ ((rotl(x, 2) ^ k[0]) & 0xaaaaaaaa)", U32),
    ],
)
def test_products_are_folded_only_if_half_their_bits_suffice(tmp_path, result, type):
    source = function("(k: secret u32[2]) -> secret u32", "let x = rotl(k[0] & k[1], 16)", result)
    masked = mask(tmp_path, source, scheme="rpc")
    assert [use.type for use in masked.graph.flat.uses if use.task_kind is TaskKind.MUL] == [type]


def test_the_share_stage_prints_both_kernels(tmp_path):
    text = pipeline.emit(load(tmp_path, ROUNDS), ["f"], Options(scheme="rpc"), "share")
    assert 'sym_name = "f", purpose = "precompute"' in text
    assert 'sym_name = "f.online", purpose = "export"' in text
