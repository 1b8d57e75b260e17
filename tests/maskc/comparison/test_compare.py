"""`maskc compare`: its rows against `bench` and `verify`, its front, and its page."""

import re
from base64 import b64decode
from dataclasses import replace

import pytest

import maskc
from maskc.commands.compare import _parse_bytes
from maskc.comparison.page import render_page
from maskc.comparison.ranking import Comparison
from maskc.comparison.rows import LeftOut, Row
from maskc.compiler.schemes.registry import SCHEMES
from maskc.core.verdict import Verdict
from maskc.firmware.cost import Cost
from support.browser import in_browser
from support.small_programs import CUBE, PRODUCT, write

QUICK = ("--effort", 0, "--jobs", 1)


def row(scheme, order=1, verdict=Verdict.SECURE, caveat="", **figures):
    cost = replace(Cost("f", 100, 100, 40, 1000, 50, 8, 8, 0, 0, 0), **figures)
    return Row(scheme, order, order + 1, cost, verdict, "a reason", caveat)


def comparison_of(*rows, rng_cycles=0, source="f.mask", left_out=()):
    return Comparison(source, "f", rng_cycles, False, "value", rows, left_out)


def test_every_scheme_is_a_row_or_left_out_with_its_reason(cli, tmp_path):
    source = write(tmp_path, PRODUCT)
    outcome = cli("compare", source, "--orders", "1-2", *QUICK, "--json", "-o", "pages/x.html")
    rows = {(each["scheme"], each["order"]): each for each in outcome.json["rows"]}
    left_out = {(each["scheme"], each["order"]): each["reason"] for each in outcome.json["left_out"]}
    assert outcome.status == 0 and (tmp_path / "pages/x.html").is_file()
    assert set(rows) == {
        ("none", 0),
        ("rpc", 1),
        ("fixed-masks", 1),
        *((s, d) for s in ("isw", "code", "packed") for d in (1, 2)),
    }
    assert {*rows, *left_out} - {("none", 0)} == {(s, d) for s in SCHEMES if s != "none" for d in (1, 2)}
    assert left_out["ipm", 1].startswith("program.mask:2: ") and "rpc:level" in left_out["rpc", 2]
    assert (rows["none", 0]["verdict"], rows["none", 0]["pareto"]) == ("insecure", False)
    assert rows["rpc", 1]["total_ram_bytes"] > rows["rpc", 1]["ram_bytes"] + rows["rpc", 1]["context_bytes"]
    priced = cli("bench", source, "--order", 2, "--effort", 0, "--json").json
    del priced["function"], priced["model"]
    assert priced.items() <= rows["isw", 2].items()


def test_the_verdicts_are_those_of_verify(cli, tmp_path):
    flags = ("compare", write(tmp_path, PRODUCT), "--scheme", "isw", "--harden", "none", *QUICK, "--json")
    for more, model, verdict in [
        ((), "value", "secure"),
        (("--binary",), "transition", "insecure"),
        (("--timeout", 0), "value", "unproven"),
    ]:
        facts = cli(*flags, *more).json
        found = facts["rows"][1]
        assert (facts["leakage_model"], found["verdict"]) == (model, verdict)
        assert found["pareto"] == (verdict == "secure")


@pytest.mark.full
def test_named_schemes_keep_their_own_order_in_any_number_of_processes(cli, tmp_path):
    flags = ("compare", write(tmp_path, CUBE), "--scheme", "ipm:L=1/7/91", "--scheme", "isw", "--effort", 0)
    alone = cli(*flags, "--jobs", 1)
    assert alone.out == cli(*flags, "--jobs", 2).out
    assert re.findall(r"^ +(\d) +(\S+)", alone.out, re.M) == [
        ("0", "none"),
        ("1", "isw"),
        ("2", "ipm:L=1/7/91"),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--orders", "3-1"), "--orders takes"),
        (("--orders", "1,,2"), "--orders takes"),
        (("--order", "1-999999999"), "from 1 to 31, not 32"),
        (("--scheme", "isw:x=1", "--order", 2), "has no key `x`"),
        (("--scheme", "boolean"), "there is no scheme"),
        (("--scheme", "ipm"), "nothing to compare: program.mask:2"),
        (("--rng-cycles", "nan"), "--rng-cycles is from 0"),
        (("--leak-rate", "2^-16"), "rpc"),
        (("-o", "program.mask"), "overwrite its source"),
        (("-o", "."), "is a folder"),
    ],
)
def test_bad_flags(cli, tmp_path, flags, message):
    outcome = cli("compare", write(tmp_path, PRODUCT), *flags, *QUICK)
    assert outcome.status == 2 and message in outcome.err


def test_an_error_in_the_program_is_located(cli, tmp_path):
    outcome = cli("compare", write(tmp_path, PRODUCT.replace("& y", "& z")).name, *QUICK)
    assert outcome.status == 2 and outcome.err.startswith("program.mask:2:")


def test_the_price_of_randomness_reorders_the_ranking():
    rows = row("hungry", cycles=100, random_bytes=40), row("frugal", cycles=150, random_bytes=8)
    assert [each.scheme for each in comparison_of(*rows).rows] == ["hungry", "frugal"]
    dear = comparison_of(*rows, rng_cycles=20)
    assert [(each.scheme, dear.cycles(each)) for each in dear.rows] == [("frugal", 190), ("hungry", 300)]
    assert [each.scheme for each in dear.front] == ["frugal"]


@pytest.mark.parametrize(
    ("other", "front"),
    [
        (row("other"), {"base", "other"}),
        (row("other", cycles=99), {"other"}),
        (row("other", code_bytes=1001), {"base"}),
        (row("other", cycles=101, ram_bytes=49), {"base", "other"}),
        (row("other", order=2), {"other"}),
        (row("other", order=2, cycles=900), {"base", "other"}),
        (row("other", cycles=900, online_cycles=10), {"base", "other"}),
        (row("other", cycles=1, verdict=Verdict.UNPROVEN), {"base"}),
        (row("other", cycles=1, verdict=Verdict.INSECURE), {"base"}),
        (row("other", cycles=1, caveat="a weaker probe"), {"base", "other"}),
    ],
)
def test_the_pareto_front(other, front):
    assert {each.scheme for each in comparison_of(row("base"), other).front} == front


def test_a_users_text_stays_text_and_the_page_needs_no_other_file():
    text = "<script>$x$"
    page = render_page(comparison_of(row(text), source=text, left_out=(LeftOut(text, 1, text),)))
    drawings = [b64decode(image).decode() for image in re.findall('base64,([^"]*)"', page)]
    assert len(drawings) == page.count("src=") == 8
    assert all("&lt;script&gt;$x$" in each and "<script" not in each for each in (page, *drawings))
    assert not re.search("<link|href=|@import", page)


@pytest.mark.full
def test_the_page_in_a_browser(tmp_path):
    page = tmp_path / "x.html"
    comparison = maskc.compare(write(tmp_path, CUBE), options=maskc.Options(effort=0), html=page)
    measure = """page => ({
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      drawn: [...page.images].filter(image => image.naturalWidth > 0 && image.width > 250).length,
      rows: page.querySelectorAll("tr").length - 1,
      front: page.querySelectorAll("tr.front").length,
    })"""
    expected = {"overflow": 0, "drawn": 8, "rows": len(SCHEMES), "front": len(comparison.front)}
    assert in_browser(page.read_text(), measure, tmp_path) == [expected, expected]


def test_a_row_past_the_budget_is_tried_for_size(cli, tmp_path):
    source = write(tmp_path, PRODUCT)
    fast, small = (
        maskc.bench(source, options=maskc.Options(effort=0, order=3, rng_cycles=0, optimize=aim))
        for aim in ("speed", "size")
    )
    assert small.code_bytes < fast.code_bytes
    flags = "--scheme", "isw", "--orders", "1,3,5", "--flash", small.code_bytes, *QUICK
    facts = cli("compare", source, *flags, "--json", "-o", "x.html").json
    rows = [(each["order"], each["optimize"], each["fits"], each["pareto"]) for each in facts["rows"][1:]]
    assert rows == [(1, "speed", True, True), (3, "size", True, True), (5, "size", False, False)]
    assert (facts["flash_budget"], facts["rows"][2]["cycles"]) == (small.code_bytes, small.cycles)
    assert re.findall("<td>(yes|for size|no)</td>", (tmp_path / "x.html").read_text())[1:] == [
        "yes",
        "for size",
        "no",
    ]


@pytest.mark.parametrize("text", ["16384", "16K", "16k", "16KB", "16 KiB", "0x4000", "16384B"])
def test_the_spellings_of_a_budget(text):
    assert _parse_bytes(text) == 16384


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--flash 16G", "--flash takes a number of bytes"),
        ("--flash 0", "at least 1 byte"),
        ("--message-bytes 16", "needs --mode"),
        ("--mode ctr --fn f", "--fn does not go with"),
        ("--mode ctr", "does not declare"),
    ],
)
def test_bad_budgets_and_modes(cli, tmp_path, flags, message):
    outcome = cli("compare", write(tmp_path, PRODUCT), *flags.split())
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.full
def test_aes_gcm_fits_16_kib_and_is_priced_as_bench_does(cli):
    flags = "--mode", "gcm", "--message-bytes", 32, "--effort", 0, "--rng-cycles", 0, "--json"
    facts = cli("compare", "aes_bitsliced", *flags, "--scheme", "isw", "--flash", "16K", "--jobs", 1).json
    row, cost = facts["rows"][1], cli("bench", "aes_bitsliced", *flags, "--optimize", "size").json
    assert (facts["mode"], row["optimize"], row["fits"], row["verdict"]) == ("gcm", "size", True, "secure")
    assert (row["cycles"], row["code_bytes"]) == (cost["cycles"], cost["code_bytes"])
