"""Machine code with non-zero randoms above order 1: proved as compiled, and not proved with a slip."""

import random
from collections import Counter
from dataclasses import replace

import pytest

import maskc
from maskc.compiler.schemes.multiplicative import dirac, multiplicative
from maskc.core.builder import Builder
from maskc.core.verdict import Verdict
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
full = pytest.mark.full

CUBE = function("(a: secret F4) -> secret F4", "a ** 3")
TWO = function("(a: secret F4[2]) -> secret F4[2]", "[a[0] ** 3, a[1] ** 3]")
THREE_FIELDS = function(
    "(a: secret F, b: secret F16, c: secret F4) -> secret u8[3]", "[u8(a ** 254), u8(b ** 7), u8(c ** 3)]"
)
LOOP = function("(a: secret F4) -> secret F4", "for i in 0..40 { a = (a + 1) ** 3 + a }", "a")


def compiled(folder, source, **options):
    return Compiled(folder, source, scheme="multiplicative", effort=0, **options)


@pytest.mark.parametrize(
    ("source", "order"),
    [(TWO, 2), *(pytest.param(THREE_FIELDS, order, marks=full) for order in (1, 2, 3))],
    ids=["quick", "1", "2", "3"],
)
def test_powers_are_proved(tmp_path, source, order):
    outcome = compiled(tmp_path, source, order=order).check()
    assert outcome.verdict is Verdict.SECURE, outcome.reason


@full
@pytest.mark.parametrize(("name", "order"), [("subbytes", 2), ("subbytes", 3), ("encrypt", 2)])
def test_aes_is_proved(name, order):
    options = maskc.Options("multiplicative", order, effort=0)
    report = maskc.verify_program("aes", function=name, options=options, binary=True)
    assert report.verdict is Verdict.SECURE, report.reason


@full
def test_a_loan_must_name_its_source(tmp_path):
    kernel = compiled(tmp_path, LOOP)
    contracts = kernel.kernel.contracts
    (loop,) = contracts.inner
    assert {loan.nonzero_bits for loan in loop.loans} == {0, 2}
    assert kernel.by_contracts().verdict is Verdict.SECURE
    for bits in 0, 2:
        lying = replace(loop, loans=tuple(loan._replace(nonzero_bits=bits) for loan in loop.loans))
        assert "another source" in kernel.by_contracts(contracts=replace(contracts, inner=(lying,))).reason


def test_a_mask_of_a_share_may_not_be_drawn_outside_its_domain(tmp_path, monkeypatch):
    """That draw shows u in both powers, and then z x0 + z x1 + u takes two shares in either."""
    plain = Builder.random
    monkeypatch.setattr(Builder, "random", lambda self, type, **wishes: plain(self, type))
    outcome = compiled(tmp_path, TWO).check()
    assert outcome.verdict is Verdict.UNPROVEN
    assert "`multiplicative.pow` is not sni" in outcome.reason


@full
def test_a_mask_that_may_be_zero_is_not_taken_for_the_graphs(tmp_path, monkeypatch):
    hint = compiled(tmp_path, CUBE).graph
    monkeypatch.setattr(Builder, "nonzero_random", Builder.random)
    assert "the graph's result" in compiled(tmp_path, CUBE).check(hint=hint).reason


@full
def test_a_wrong_dirac_function_costs_the_proof(tmp_path, monkeypatch):
    right = dirac._slice_and_compare
    monkeypatch.setattr(dirac, "_slice_and_compare", lambda *arguments: right(*arguments)[::-1])
    monkeypatch.setattr(dirac, "_sliced_dirac", dirac._sliced_dirac.__wrapped__)
    assert "must not be given 0" in compiled(tmp_path, TWO).check().reason


def slipping(slip):
    def to_multiplicative(builder, x):
        z, u = builder.nonzero_random(x[0].type), builder.random(x[0].type, domain=1)
        a, b, c = (z * share for share in x)
        product = (a ^ b ^ u if slip == "swapped sum" else b ^ u ^ a) ^ c
        w = z if slip == "reused random" else builder.nonzero_random(z.type)
        return w * product ^ w * u, [z, w]

    return to_multiplicative


@full
@pytest.mark.parametrize("slip", [None, "swapped sum", "reused random"])
def test_a_slip_in_the_gadget_is_caught(tmp_path, monkeypatch, slip):
    monkeypatch.setattr(multiplicative, "to_multiplicative", slipping(slip))
    source = function("(a: secret F16) -> secret F16", "a ** 14")
    assert (compiled(tmp_path, source).check().verdict is Verdict.SECURE) == (slip is None)


@full
def test_no_deleted_clear_is_proved_that_leaks(tmp_path):
    kernel, verdicts = compiled(tmp_path, CUBE), Counter()
    for line in random.Random(0).sample(kernel.where("@ clear"), 20):
        if len(verdicts) > 1:  # an enumeration takes long
            break
        verdict = kernel.check({line: ""}).verdict
        verdicts[kernel.enumerate({line: ""}).verdict if verdict is Verdict.SECURE else "refused"] += 1
    assert set(verdicts) == {"refused", Verdict.SECURE}, verdicts
