"""The simulated fault campaign, and the same faults on real generated code."""

from pathlib import Path

import numpy as np
import pytest
from xdsl.rewriter import Rewriter

from maskc.capi import c_sources
from maskc.compiler.dialects.gadget import GuardOp
from maskc.compiler.frontend.interpreter import interpret
from maskc.compiler.options import Options
from maskc.experiments.faults import run_campaign, subject_of
from maskc.lab.faults import FaultSite, Outcomes, campaign, sweep
from support.c_programs import run_program, translate
from support.compiling import function, needs_arm
from support.language import load

CHECKED = "code:n=3,check=1"
FAULTS = 2000


def cipher(result="public"):
    """A bijection of the key for each block, so that every fault that goes through shows."""
    return function(
        f"(key: secret F[4], block: public F[4]) -> {result} F[4]",
        "let s = key + block",
        "for r in 0..3 {",
        "    for i in 0..4 { s[i] = s[i] ** 254 + 0x63 }",
        "    s = [s[1], s[2] + s[0], s[3] * 3, s[0]]",
        "}",
        "s",
    )


def simulate(folder, source, scheme, faults=FAULTS, seed=0, **options):
    return run_campaign(load(folder, source), "f", Options(scheme=scheme, **options), faults, seed)


@pytest.mark.parametrize(
    "scheme", [CHECKED, "code:k=2,check=1", pytest.param("code:m=2,n=5,check=1", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("result", ["public", pytest.param("secret", marks=pytest.mark.full)])
def test_a_checked_code_lets_no_fault_through(tmp_path, scheme, result):
    results = simulate(tmp_path, cipher(result), scheme, 500)
    for kind in (results.shares, results.wires, results.public, results.reads, results.held):
        assert kind.detected > 300 and kind.detected + kind.harmless == 500


def test_a_fault_that_no_check_follows_is_caught_on_recombining(tmp_path):
    subject = subject_of(load(tmp_path, cipher("secret")), "f", Options(scheme=CHECKED))
    Rewriter.erase_op([op for op in subject.export.walk() if isinstance(op, GuardOp)][-1])
    assert campaign(subject, FaultSite.SHARE, FAULTS, np.random.default_rng(0)).deferred


@pytest.mark.parametrize("scheme", ["code:n=3", "code", "ipm", "isw"])
def test_without_the_check_faults_go_through(tmp_path, scheme):
    shares = simulate(tmp_path, cipher(), scheme).shares
    assert shares.detected == shares.deferred == 0
    # The decoder does not read a redundant share.
    assert shares.undetected / FAULTS == pytest.approx(2 / 3 if scheme == "code:n=3" else 1, abs=0.05)


def test_the_sites_of_one_product(tmp_path):
    """Three sharings of two shares each. ISW has four products and four sums, two of them results."""
    results = simulate(tmp_path, function("(x: secret u32, y: secret u32) -> secret u32", "x & y"), "isw")
    assert (results.shares.sites, results.wires.sites, results.wires.undetected) == (6, 6, FAULTS)
    assert (results.public.sites, results.reads.sites, results.held.sites) == (0, 16, 16)


def test_a_random_that_changes_before_both_its_reads_is_harmless(tmp_path):
    """That is one of the 16 reads in ISW. A fault on one read alone always shows."""
    source = function("(x: secret u32, y: secret u32) -> secret u32", "x & y")
    subject, rng = subject_of(load(tmp_path, source), "f", Options()), np.random.default_rng(0)
    assert sweep(subject, FaultSite.HELD, 5, rng) == Outcomes(16, 0, 0, 5, 75)
    assert sweep(subject, FaultSite.READ, 5, rng) == Outcomes(16, 0, 0, 0, 80)


def test_each_element_of_a_long_buffer_is_a_site(tmp_path):
    source = function("(p: public u32[N], x: secret u32[N]) -> secret u32[N]", "x ^ p")
    one, many = (simulate(tmp_path, source.replace("[N]", f"[{n}]"), "isw", 20).shares for n in (1, 1024))
    assert (many.sites, many.undetected) == (1024 * one.sites, 20)


def test_a_share_that_nothing_reads_is_harmless(tmp_path):
    shares = simulate(tmp_path, function("(x: secret F, y: secret F) -> public F", "x"), CHECKED).shares
    assert shares.sites == 9 and shares.harmless / FAULTS == pytest.approx(1 / 3, abs=0.05)


def test_the_seed_decides_and_long_campaigns_add_up(tmp_path):
    source = function("(x: secret F, y: secret F) -> public F", "x * y")
    first, again, other = (simulate(tmp_path, source, "code:n=3", 20_001, seed) for seed in (1, 1, 2))
    assert first == again and first.shares != other.shares
    assert first.shares.harmless + first.shares.undetected == 20_001


@pytest.mark.parametrize("target", ["c", pytest.param("armv7m", marks=needs_arm)])
@pytest.mark.parametrize(
    ("scheme", "outcomes", "codewords"),
    [
        (CHECKED, "ddd", 4),
        pytest.param("code:n=3", "uhu", 4, marks=pytest.mark.full),
        pytest.param("code:k=2,check=1", "dddd", 2, marks=pytest.mark.full),
    ],
)
def test_a_corrupted_key_in_generated_code(tmp_path, target, scheme, outcomes, codewords):
    """`outcomes` has the letter that stored_faults.c must print for each share."""
    program = load(tmp_path, cipher())
    arguments = {"key": bytes.fromhex("2b7e1516"), "block": bytes.fromhex("3243f6a8")}
    expected = ",".join(map(str, interpret(program, "f", arguments)))
    api = translate(program.path, scheme=scheme, target=target, effort=0)
    files = {**c_sources.library(api), "main.c": Path(__file__).with_name("stored_faults.c").read_text()}
    lines = run_program(tmp_path, files, target, [f"-DEXPECTED_CIPHERTEXT={expected}"]).split()
    assert lines == [letter * 255 * codewords for letter in outcomes]
