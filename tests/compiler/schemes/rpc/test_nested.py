"""The proofs of nested gadgets, and the expansion rule, on what is right and on what is broken."""

from dataclasses import replace

import pytest

import maskc
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.rpc import base_gadgets, rpc
from maskc.compiler.schemes.rpc.fan_out import CopyFanOut
from maskc.compiler.schemes.rpc.nested_proof import prove_nested
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import U32
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Basis
from support.compiling import function, mask

MUL = Task(TaskKind.MUL, Operation(Kind.AND, U32), (TaskOperand(U32, 1),) * 2, 1)
SQUARE = function("(k: secret u32, p: public u32) -> public u32", "(k ^ p) & rotl(k, 1)")


@pytest.fixture(autouse=True)
def gadgets_made_anew():
    def forget():
        for value in (*vars(rpc).values(), *vars(base_gadgets).values()):
            getattr(value, "cache_clear", lambda: None)()

    forget()
    yield
    forget()


def failures(gadget):
    return {proof.property for proof in prove_nested(gadget, Run(jobs=1)) if proof.basis is Basis.NONE}


def product(level):
    return make_scheme(f"rpc:level={level}").gadget(MUL)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_the_product_is_proved(level):
    proofs = prove_nested(product(level), Run(jobs=1))
    assert {"function", "wiring", "online share", "rpc.mul sni", "rpc.add_fo nio"} <= {
        p.property for p in proofs
    }
    assert {proof.basis for proof in proofs} <= {Basis.ALGEBRA, Basis.ENUMERATION, Basis.SHARE_WISE}


@pytest.mark.parametrize("level", [1, 3])
def test_base_gadgets_that_do_not_refresh(monkeypatch, level):
    monkeypatch.setattr(
        base_gadgets, "refresh", lambda builder, a: [share.apply(Kind.CONVERT) for share in a]
    )
    assert failures(product(level)) >= {"rpc.add sni", "rpc.copy sni"}


def test_a_wrong_gate_in_the_expansion(monkeypatch):
    right = base_gadgets._gate_for

    def wrong(operation, operands):
        gate = right(operation, operands)
        return replace(gate, base=base_gadgets.Base.ADD) if gate.base is base_gadgets.Base.MUL else gate

    monkeypatch.setattr(base_gadgets, "_gate_for", wrong)
    assert (failures(product(1)), failures(product(2))) == (set(), {"function"})


@pytest.mark.parametrize("level", [1, 2])
def test_an_online_share_with_no_mask(monkeypatch, level):
    def zeros(type, count):
        builder = base_gadgets.Builder()
        return builder.finish("zeros", [builder.constant(type, 0) for _ in range(count)])

    monkeypatch.setattr(base_gadgets, "randoms", zeros)
    assert "online share" in failures(product(level))


def test_a_sharing_that_a_nest_reads_twice():
    gadget = product(1)
    copy, *steps = gadget.nest.steps
    same = dict.fromkeys(copy.results, copy.operands[0])
    steps = [replace(step, operands=tuple(same.get(x, x) for x in step.operands)) for step in steps]
    assert failures(replace(gadget, nest=replace(gadget.nest, steps=tuple(steps)))) == {"wiring"}


def test_the_rule_wants_a_copy_for_each_reader(tmp_path, monkeypatch):
    assert not mask(tmp_path, SQUARE, scheme="rpc").judgement.findings
    monkeypatch.setattr(CopyFanOut, "apply", lambda *arguments: None)
    (finding,) = mask(tmp_path, SQUARE, scheme="rpc", refresh="none").judgement.findings
    assert "read twice" in finding.message


@pytest.mark.full
@pytest.mark.parametrize(("level", "randoms"), [(1, 78), (3, 44118)])
def test_the_report_counts_the_level_that_was_asked_for(tmp_path, level, randoms):
    (tmp_path / "f.mask").write_text(SQUARE)
    report = maskc.verify_program(tmp_path / "f.mask", options=maskc.Options(scheme=f"rpc:level={level}"))
    assert report.verdict.value == "secure"
    assert (report.gadgets[0].name, report.gadgets[0].randoms) == ("rpc.mul_p", randoms)
    assert report.functions[0].costs.random_words == sum(g.uses * g.randoms for g in report.gadgets)
