"""The checker on real types, the scope of its answers, and how a long check behaves."""

import multiprocessing
import os
import random
import subprocess
import sys
import time

import pytest

from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import GF2, U8, U32, Field
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.support.workers import Processes
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import Probe, check, sweep
from maskc.verify.gadgets.notions.simulation import Notion
from support import ROOT
from support import gadget_zoo as zoo
from support.gadget_zoo import GF4, GF256, Builder

EVERY_TYPE = "The proof holds for every word width and every field of characteristic 2."


@pytest.mark.parametrize("scalar", [U32, GF256])
@pytest.mark.parametrize(
    ("body", "shares", "notion", "order"),
    [
        (zoo.isw, 5, Property.SNI, 4),
        (zoo.isw, 5, Property.FREE_SNI, 3),
        (zoo.isw, 5, Property.PROBING, 4),
        (zoo.refresh, 5, Property.SNI, 4),
        (zoo.refresh, 5, Property.PINI, 4),
        (zoo.refresh, 5, Property.FREE_SNI, 4),
        (zoo.pini1, 5, Property.PINI, 4),
        (zoo.refreshed_isw, 4, Property.PINI, 3),
        (zoo.triple_product, 3, Property.SNI, 2),
        (zoo.cube, 3, Property.SNI, 2),
        (zoo.sharewise_sum, 32, Property.NI, 31),
        (zoo.sharewise_sum, 32, Property.PINI, 31),
    ],
)
def test_published_gadgets_hold_for_every_type(body, shares, notion, order, scalar):
    outcome = check(zoo.build(body, shares, scalar), notion, order, expose_products=True, run=Run(jobs=1))
    assert (outcome.verdict, outcome.scope) == (Verdict.SECURE, EVERY_TYPE)


def test_isw_is_not_free_at_full_order():
    assert check(zoo.build(zoo.isw, 4, U32), Property.FREE_SNI, 3).verdict is Verdict.INSECURE


def test_free_sni_is_unproven_where_randoms_are_multiplied():
    outcome = check(zoo.build(zoo.pini1, 3), Property.FREE_SNI, 1)
    assert outcome.verdict is Verdict.UNPROVEN
    assert "never multiplied" in outcome.reason


def one_probe(scalar, leak):
    """1-NI of a gadget that passes its two shares on and computes `leak` on the side."""
    g = Builder(scalar)
    a = g.input(2)
    leak(g, *a)
    return check(g.finish(a), Property.NI, 1)


def test_a_proof_over_gf2_does_not_carry_to_gf4():
    def leak(g, x, y):
        g.mul(g.add(g.mul(x, x), x), y)

    over_gf2, over_gf4 = one_probe(GF2, leak), one_probe(GF4, leak)
    assert over_gf2.verdict is Verdict.SECURE
    assert "says nothing of other fields" in over_gf2.scope
    assert over_gf4.verdict is Verdict.INSECURE
    assert over_gf4.scope == "The witness holds for GF(2^2, 0x7) only."


def test_a_witness_over_gf4_does_not_carry_to_gf8():
    def leak(g, x, y):  # r^3 permutes GF(8) but not GF(4)
        g.add(g.add(g.op(Kind.POW, g.random(), amount=3), x), y)

    assert one_probe(GF4, leak).verdict is Verdict.INSECURE
    assert one_probe(Field(3, 0b1011), leak).verdict is Verdict.SECURE


@pytest.mark.parametrize(
    ("mask", "verdict"),
    [
        (lambda g, r: g.op(Kind.ROTL, r, amount=5), Verdict.SECURE),
        (lambda g, r: g.add(r, g.op(Kind.SHL, r, amount=1)), Verdict.SECURE),
        (lambda g, r: g.op(Kind.ADD, r, g.constant(77)), Verdict.SECURE),
        (lambda g, r: g.op(Kind.SHL, r, amount=1), Verdict.INSECURE),
        (lambda g, r: g.add(r, g.op(Kind.ROTL, r, amount=1)), Verdict.INSECURE),
        (lambda g, r: g.mul(r, g.constant(0xFFFEFFFF)), Verdict.INSECURE),
        (lambda g, r: g.op(Kind.CONVERT, g.op(Kind.CONVERT, r, to=U8)), Verdict.INSECURE),
    ],
)
def test_a_word_mask_must_cover_every_bit(mask, verdict):
    outcome = one_probe(U32, lambda g, x, y: g.add(mask(g, g.random()), x, y))
    assert outcome.verdict is verdict
    assert outcome.scope.endswith("only.")


def test_randoms_do_not_absorb_a_share_that_they_multiply():
    g = Builder()
    a, r, s = g.input(2), g.random(), g.random()
    # Flipping all three arguments cancels to the first order, yet flips the majority.
    majority = g.add(g.mul(a[0], g.add(r, s)), g.mul(r, s))
    outcome = check(g.finish([majority, g.random()]), Property.SNI, 1)
    assert [probe.wire for probe in outcome.witness] == [majority]


def test_a_modular_sum_of_two_shares_is_a_witness():
    assert one_probe(U32, lambda g, x, y: g.op(Kind.ADD, x, y)).verdict is Verdict.INSECURE


def test_a_set_too_large_to_decide_is_unproven():
    def leak(g, x, y):
        r = g.random()
        g.add(g.op(Kind.ADD, g.op(Kind.ROTL, r, amount=9), r), x, y)

    outcome = one_probe(U32, leak)
    assert outcome.verdict is Verdict.UNPROVEN
    assert "{w6}" in outcome.reason


def test_exposed_products_show_both_operands():
    g = Builder(GF4)
    a = g.input(2)
    # A uniform value times a non-zero one is uniform, and so tells nothing of either share.
    netlist = g.finish([g.mul(g.random(), g.op(Kind.LOOKUP, share, table=(1, 2, 3, 1))) for share in a])
    assert check(netlist, Property.SNI, 1).verdict is Verdict.SECURE
    assert check(netlist, Property.SNI, 1, expose_products=True).verdict is Verdict.INSECURE


def test_a_witness_names_its_wires_and_says_why():
    outcome = check(zoo.build(zoo.weak_refresh, 3), Property.SNI, 2)
    assert outcome.witness == (Probe("w4", 5, False, 4), Probe("w5", 6, True, 5))
    assert outcome.reason == (
        "Simulating 1 internal probe and 1 output share takes 2 shares of a (0, 1), but SNI allows 1."
    )


def test_the_smallest_ni_witness_may_join_unrelated_leaks():
    g = Builder()
    a = g.input(6)
    leaks = [g.add(a[0], a[1]), g.add(a[1], a[2]), g.add(a[2], a[3]), g.add(a[4], a[5])]
    outcome = check(g.finish(a), Property.NI, 5)
    assert [probe.wire for probe in outcome.witness] == [leaks[0], leaks[2], leaks[3]]


@pytest.mark.parametrize(
    "notion",
    [pytest.param(n, marks=[pytest.mark.full] * (n is not Property.NI)) for n in zoo.BOOLEAN_NOTIONS],
)
def test_the_outcome_does_not_depend_on_the_workers(workers_at_once, notion):
    for seed in range(4):
        netlist = zoo.mutant(zoo.build(zoo.isw, 4), random.Random(seed))
        assert check(netlist, notion, 3, run=Run(jobs=3)) == check(netlist, notion, 3, run=Run(jobs=1))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_timeout_ends_in_unproven(workers):
    outcome = check(zoo.build(zoo.isw, 14), Property.SNI, 13, run=Run(0.6, workers))
    assert outcome.verdict is Verdict.UNPROVEN
    assert "time limit of 0.6 s" in outcome.reason
    assert not multiprocessing.active_children()


def test_an_interrupt_leaves_no_worker_behind():
    def interrupt(step, done, total):
        if multiprocessing.active_children():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(zoo.build(zoo.isw, 14), Property.SNI, 13, run=Run(20, 2, interrupt))
    assert not multiprocessing.active_children()


_WITHOUT_A_GUARD = """
import multiprocessing
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.support.workers import Processes
from maskc.verify.gadgets import check, sweep
from support import gadget_zoo as zoo

multiprocessing.set_start_method("spawn")
sweep._SECONDS_ALONE, Processes.is_ready = 0, lambda pool: True
children = set()
run = Run(jobs=2, progress=lambda *call: children.update(multiprocessing.active_children()))
print(check(zoo.build(zoo.isw, 4), Property.SNI, 3, run=run).verdict.value, len(children))
"""


def test_workers_need_no_fork_and_do_not_run_the_script_again(tmp_path):
    (script := tmp_path / "script.py").write_text(_WITHOUT_A_GUARD)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    assert subprocess.check_output([sys.executable, script], env=environment, text=True) == "secure 2\n"


def test_the_check_goes_on_while_workers_start_and_then_leaves_the_rest_to_them(monkeypatch):
    def wait_for_workers(step, done, total):
        while done == 3 and not pools[0].is_ready():
            time.sleep(0.01)

    pools, here, judge, is_ready = [], [], Notion.judge, Processes.is_ready
    monkeypatch.setattr(sweep, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(
        Processes, "is_ready", lambda pool: pools.append(pool) or (is_ready(pool) and len(here) > 3)
    )
    monkeypatch.setattr(Notion, "judge", lambda *given: here.append(1) or judge(*given))
    outcome = check(zoo.build(zoo.isw, 4), Property.SNI, 3, run=Run(jobs=2, progress=wait_for_workers))
    assert outcome.verdict is Verdict.SECURE
    assert len(here) == 4  # the empty set, and three tasks of one probe


def test_progress_rises_to_its_total():
    calls = []
    check(zoo.build(zoo.isw, 4), Property.SNI, 3, run=Run(progress=lambda step, *call: calls.append(call)))
    assert calls == [(done + 1, len(calls)) for done in range(len(calls))]
    assert calls


@pytest.mark.parametrize(("order", "workers"), [(3, 1), (-1, 1), (10**9, 1), (1, 0)])
def test_a_meaningless_question_is_refused(order, workers):
    with pytest.raises(MaskcError):
        check(zoo.build(zoo.isw, 3), Property.NI, order, run=Run(jobs=workers))


def test_as_many_probes_as_shares_reveal_the_secret():
    assert len(check(zoo.build(zoo.refresh, 3), Property.PROBING, 5).witness) == 3
