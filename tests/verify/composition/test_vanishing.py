"""A check may open only what is shown to be 0."""

import pytest
from xdsl.rewriter import InsertPoint, Rewriter

from maskc.compiler.dialects.circuit import CallOp, LoopOp, YieldOp, plain_op
from maskc.compiler.dialects.gadget import CheckOp, MulOp
from maskc.compiler.dialects.leaves import is_secret, scalar_of
from maskc.compiler.passes.gadget.satisfy_rule import judged
from maskc.core.algebra.operations import Kind, Operation
from support.compiling import function, mask

SOURCE = "fn g(a: F16, b: F16) -> F16 { return a * a * a * a * a * a * a * b + b * b }\n" + function(
    "(x: secret F16, p: public F16[8]) -> public F16[2]",
    "let q = p[0] * p[1]",
    "for i in 0..8 {",
    "    x = g(x, q) ** 2 + p[i]",
    "    q = q * q + 3",
    "}",
    "[g(x, q), x ** 2]",
)


def doubts(masked):
    return [f for f in judged(masked.module, masked.scheme)[1].findings if "shown to give 0" in f.message]


@pytest.fixture(params=["code:check=1", pytest.param("code:k=2,check=1", marks=pytest.mark.full)])
def masked(request, tmp_path):
    masked = mask(tmp_path, SOURCE, scheme=request.param, optimize="size")
    assert not masked.judgement.findings
    return masked


def doubts_with(masked, op, index, value):
    old, op.operands[index] = op.operands[index], value
    found = doubts(masked)
    op.operands[index] = old
    return found


def test_a_comparison_with_another_value_is_refused(masked):
    checks = [op for op in masked.module.walk() if isinstance(op, CheckOp) and op.terms]
    tried = 0
    for check in checks:
        other = next(value for value in check.parent.args if is_secret(value))
        if other not in check.operands and is_secret(check.operands[-1]):
            tried += 1
            assert doubts_with(masked, check, len(check.operands) - 1, other)
    assert tried >= 3


def test_so_is_a_second_product_of_other_operands(masked):
    again = [op for op in masked.module.walk() if isinstance(op, MulOp)][-1]
    assert doubts_with(masked, again, 0, again.operands[1])


@pytest.mark.parametrize("kind", [CallOp, LoopOp, YieldOp])
def test_so_is_a_twin_that_is_another_value(masked, kind):
    """As an argument, as a carry's first value or a stream's last, and as a carry's next value."""
    op = next(op for op in masked.module.walk() if isinstance(op, kind) and not is_secret(op.operands[-1]))
    indices = [op.carry_count - 1, len(op.operands) - 1] if kind is LoopOp else [len(op.operands) - 1]
    for index in indices:
        twin = op.operands[index]
        square = plain_op(Operation(Kind.POW, scalar_of(twin.type), 2), [twin], False, None)
        Rewriter.insert_op(square, InsertPoint.before(op))
        assert doubts_with(masked, op, index, square.result)
