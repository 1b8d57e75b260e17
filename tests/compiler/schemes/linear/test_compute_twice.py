"""`code:check=1` against a fault at every site of small programs, and what each of its parts is for."""

import numpy as np
import pytest
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects import gadget
from maskc.compiler.dialects.circuit import plain_op
from maskc.compiler.dialects.gadget import CheckOp, GadgetOp, GuardOp
from maskc.compiler.dialects.leaves import constant_of, is_secret, scalar_of
from maskc.compiler.options import Options
from maskc.compiler.schemes.linear.compute_twice import ComputeTwice
from maskc.core.algebra.operations import Kind, Operation
from maskc.experiments.faults import subject_of
from maskc.lab.faults import FaultSite, sweep
from support.compiling import function
from support.language import load

full = pytest.mark.full

PROGRAMS = {
    "product": function("(x: secret F16, y: secret F16) -> secret F16", "x * y"),
    "related": function("(x: secret F16[2]) -> public F16[2]", "[x[0] ** 3 + x[1], x[1] ** 2 * 5]"),
    # Public values that are computed, carried, streamed and returned, and a function that is called twice.
    "public": "fn g(a: F16, b: F16) -> F16 { return a * a * a * b + 7 }\n"
    + function(
        "(x: secret F16, p: public F16[2]) -> public F16[2]",
        "let q = p[0] * p[1]",
        "for i in 0..6 {",
        "    x = g(x, q) + p[i % 2]",
        "    q = q * q + 3",
        "}",
        "[g(x * p[1], q), q]",
    ),
    "words": function(
        "(x: secret u32, y: secret u16, p: public u32) -> secret u16[2]",
        "let z = (rotl(x, 5) & ~u32(y)) ^ (x & p) ^ 0x1234",
        "[u16(z >> 9), u16(z | p)]",
    ),
    "words and fields": function(
        "(x: secret u16, y: secret F, b: secret u8) -> public u16", "u16(u8(F(u8(x >> 3)) * y) & b) ^ x"
    ),
    "bytes": function("(x: secret u8, p: public u8) -> secret u8[2]", "[~rotl(x, 3) & p, (x >> 1) | 0x21]"),
}


def subject_for(folder, program, keys="", order=1):
    return subject_of(
        load(folder, PROGRAMS[program]), "f", Options(scheme=f"code:{keys}check=1", order=order)
    )


def missed(subject, repeats=12):
    """The kinds of fault of which one leaves a bad result in a call that succeeds."""
    outcomes = {place: sweep(subject, place, repeats, np.random.default_rng(0)) for place in FaultSite}
    return {place for place, each in outcomes.items() if each.undetected or each.deferred}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(
    ("keys", "order"),
    [("", 1), *(pytest.param(*each, marks=full) for each in [("k=2,", 1), ("", 2)])],
)
def test_no_site_lets_a_fault_through(tmp_path, program, keys, order):
    assert not missed(subject_for(tmp_path, program, keys, order))


@full
def test_nor_in_a_wide_field(tmp_path):
    """Here an error may lie in any of the words of an element."""
    source = function("(x: secret W, y: secret W, p: public W) -> public W", "(x + p) * y")
    program = load(tmp_path, source + "field W = GF(2^64, 0x1000000000000001b)")
    assert not missed(subject_of(program, "f", Options(scheme="code:check=1")), repeats=1)


def test_syndromes_alone_miss_faults_inside_gadgets(tmp_path, monkeypatch):
    """Each codeword is tested before it is multiplied or decoded, and nothing is computed twice."""

    def test_operands(self, context, module):
        for op in [op for op in module.walk() if isinstance(op, gadget.MulOp | gadget.DecodeOp)]:
            for value in op.operands:
                check = gadget.check((), [value], scalar_of(value.type), 1, None)
                Rewriter.insert_op([check, GuardOp.create(operands=check.results)], InsertPoint.before(op))

    monkeypatch.setattr(ComputeTwice, "apply", test_operands)
    subject, rng = subject_for(tmp_path, "product"), np.random.default_rng(0)
    counts = {place: sweep(subject, place, 12, rng).undetected for place in FaultSite}
    assert not counts[FaultSite.SHARE]
    assert counts[FaultSite.WIRE] and counts[FaultSite.READ] and counts[FaultSite.HELD]


def checks_of(subject):
    return [op for op in subject.export.walk() if isinstance(op, CheckOp)]


@pytest.mark.parametrize("program", ["product", pytest.param("bytes", marks=full)])
def test_no_check_can_be_left_out(tmp_path, program):
    subject = subject_for(tmp_path, program)
    assert len(checks_of(subject)) >= 4
    for check in checks_of(subject):
        zero = plain_op(Operation(Kind.CONSTANT, scalar_of(check.result.type)), [], False, None)
        Rewriter.insert_op(zero, InsertPoint.before(check))
        check.result.replace_all_uses_with(zero.result)
        assert missed(subject)
        zero.result.replace_all_uses_with(check.result)


def test_operands_that_are_tested_before_their_use_can_change_after_it(tmp_path):
    subject = subject_for(tmp_path, "product")
    first = next(op for op in subject.export.walk() if isinstance(op, GadgetOp))
    for check in checks_of(subject):
        if check.operands[0] in first.operands:
            check.detach()
            Rewriter.insert_op(check, InsertPoint.before(first))
    assert missed(subject) == {FaultSite.HELD}


def test_a_public_value_that_both_runs_read_is_a_hole(tmp_path):
    subject = subject_for(tmp_path, "bytes")
    twin = next(op for op in subject.export.walk() if op.name == "circuit.convert")
    assert not is_secret(twin.result) and constant_of(twin.operands[0]) is None
    twin.result.replace_all_uses_with(twin.operands[0])
    assert FaultSite.HELD in missed(subject)
