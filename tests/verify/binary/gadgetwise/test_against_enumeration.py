"""Holds the argument of docs/higher-orders.md against a checker that tries every pair of probes."""

import random
import re
from collections import Counter

import pytest

from maskc.verify.verdict import Verdict
from support.compiling import function, needs_arm
from support.gadgetwise import Compiled

pytestmark = needs_arm
full = pytest.mark.full

PRODUCT = function("(a: secret u32, b: secret u32) -> secret u32", "a & b")
CHAIN = function("(a: secret u32, b: secret u32, c: secret u32) -> secret u32", "(a & b) & c")
SIDE_BY_SIDE = function("(a: secret u32, b: secret u32, c: secret u32) -> secret u32", "(a & b) ^ (b & c)")
NARROW = function("(a: secret F4, b: secret F4) -> secret F4", "a * b")
UNMASKED = function("(a: secret F4, b: secret F4) -> public F4", "a * b")


@pytest.mark.parametrize(
    ("source", "scheme"),
    [
        (PRODUCT, "isw"),
        pytest.param(CHAIN, "isw", marks=full),
        pytest.param(SIDE_BY_SIDE, "isw", marks=full),
        pytest.param(UNMASKED, "isw", marks=full),
        pytest.param(CHAIN, "isw:mul=pini", marks=full),
        pytest.param(NARROW, "ipm:L=1/2/3", marks=full),
    ],
    ids=["product", "chain", "side by side", "unmasked", "pini", "inner product"],
)
def test_both_prove_compiled_code(tmp_path, source, scheme):
    compiled = Compiled(tmp_path, source, scheme=scheme)
    assert compiled.check().verdict is compiled.enumerate().verdict is Verdict.SECURE


def with_transitions(compiled, rng):
    """An edit that lets two pairs of values, each from anywhere in the code, meet in an FPU register."""
    sites = [n for n in compiled.where("") if re.match(r"\s*(eor|and|ldr)\S* (r\d+|lr),", compiled.lines[n])]
    sites = [n for n in sites if n > compiled.where("blx")[0] and "@ clear" not in compiled.lines[n]]
    edits = {}
    for register in ("s0", "s1"):
        first, second = sorted(rng.sample(sites, 2))
        for site, then in ((first, ""), (second, f"; vmov {register}, s2")):
            written = compiled.lines[site].split()[1].rstrip(",")
            edits[site] = f"{edits.get(site, compiled.lines[site])}; vmov {register}, {written}{then}"
    return edits


@pytest.mark.parametrize(
    ("source", "scheme", "trials"),
    [
        (PRODUCT, "isw", 25),
        *(pytest.param(source, "isw", 300, marks=full) for source in (PRODUCT, CHAIN, SIDE_BY_SIDE)),
        pytest.param(NARROW, "ipm:L=1/2/3", 40, marks=full),
    ],
    ids=["quick", "product", "chain", "side by side", "inner product"],
)
def test_no_extra_transition_is_proved_that_leaks(tmp_path, source, scheme, trials):
    model = tmp_path / "registers.toml"
    model.write_text("format = 1\nregister_overwrite = true\nmemory_overwrite = false\n[latches]\n")
    compiled, rng = Compiled(tmp_path, source, scheme=scheme, model=str(model)), random.Random(trials)
    verdicts = Counter()
    for _ in range(trials):
        edits = with_transitions(compiled, rng)
        verdict = compiled.check(edits).verdict
        verdicts[verdict] += 1
        if verdict is Verdict.SECURE:
            assert compiled.enumerate(edits).verdict is not Verdict.INSECURE, edits
    assert verdicts[Verdict.SECURE]
    assert verdicts[Verdict.INSECURE]
