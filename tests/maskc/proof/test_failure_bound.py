"""`--leak-rate` and `--security`, as typed."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import maskc
from maskc.compiler.schemes.rpc import base_gadgets, program_bound
from support import gadget_zoo as zoo

SOURCE = """
export fn product(x: secret u32, y: secret u32) -> secret u32 { return x & y }
export fn sum(x: secret u32, y: secret u32) -> secret u32 { return x ^ y }
export fn chain(x: secret u32, y: secret u32) -> secret u32 {
    let s = x
    for i in 0..50 { s = rotl(s, 1) & y }
    return s
}
"""


@pytest.fixture
def run(cli):
    Path("p.mask").write_text(SOURCE)
    return lambda command, flags="", fn="product", scheme="rpc": cli(
        command, "p.mask", "--fn", fn, "--scheme", scheme, "--effort", 0, "--json", *flags.split()
    )


def gadgets(report):
    return report["random_probing"]["functions"][0]["elementary_gadgets"]


def test_without_a_rate_the_verdict_is_about_probing(run):
    report = run("verify").json
    assert report["verdict"] == "secure" and "probing at order 1" in report["reason"]
    assert report["random_probing"]["leak_rate"] == 2**-16 and report["random_probing"]["security"] is None
    assert run("verify", scheme="isw").json["failure_bound"] is None


def test_the_bound_is_that_of_the_paper(run):
    """At so low a rate, f is the root of the 2 p^3 + 108 p^4 with which both inputs of add_fo fail."""
    report, rate = run("verify", "--leak-rate 2^-20").json, 2**-20
    assert gadgets(report) == 11 + 2  # the product, and the refresh of each stored input
    for level in report["random_probing"]["levels"]:
        rate = math.sqrt(2 * rate**3 + 108 * rate**4)
        assert 2 * 13 * rate <= level["failure_bound"] <= 1.01 * 2 * 13 * rate
        assert level["relies_on_lemma_5"] == (level["level"] > 1)


def test_loops_and_fan_out_are_counted(run):
    assert gadgets(run("verify", fn="chain").json) == 2 + 50 * (11 + 1 + 1)  # a rotation and a copy of y


def test_what_is_said_to_do_does(run):
    outcome = run("verify", "--leak-rate 2^-22")
    assert (outcome.status, outcome.json["verdict"]) == (3, "unproven")
    rate, scheme = re.search(r"at most (\S+) would do.*--scheme (\S+)`", outcome.json["reason"]).groups()
    assert run("verify", f"--leak-rate {rate}").json["verdict"] == "secure"
    assert run("verify", f"--leak-rate 2^{float(rate[2:]) + 0.02}").json["verdict"] == "unproven"
    report = run("verify", "--leak-rate 2^-22", scheme=scheme).json
    assert (
        report["verdict"] == "secure" and report["failure_bound"] <= 2**-40 and "Lemma 5" in report["reason"]
    )


def test_a_program_without_products_needs_no_lemma(run):
    report = run("verify", "--leak-rate 2^-20", fn="sum", scheme="rpc:level=2").json
    assert report["verdict"] == "secure" and "Lemma" not in report["reason"]


@pytest.mark.parametrize(
    ("flags", "scheme", "level", "verdict"),
    [
        ("--leak-rate 1e-5 --security 16", "rpc", 1, "secure"),
        ("--leak-rate 0.00001 --security 30", "rpc", 2, "secure"),
        ("--leak-rate 2**-16 --security 40", "rpc:online=y", 3, "secure"),
        ("--leak-rate 0.25 --security 40", "rpc", 3, "unproven"),
        ("--leak-rate 2^-16 --security 40", "rpc:level=1", 1, "unproven"),
        ("--leak-rate 2^-16", "rpc", 1, "unproven"),
    ],
)
def test_the_level_is_picked_given_both_flags(run, flags, scheme, level, verdict):
    report = run("verify", flags, scheme=scheme).json
    assert (report["random_probing"]["level"], report["shares"], report["verdict"]) == (
        level,
        3**level,
        verdict,
    )
    assert ("online=y" in report["scheme"]) == ("online=y" in scheme)


@pytest.mark.full
def test_the_other_commands_pick_it_too(run, caplog):
    flags = "--leak-rate 2^-16 --security 30"
    assert (
        run("compile", f"{flags} --emit share").out
        == run("compile", "--emit share", scheme="rpc:level=2").out
    )
    assert (
        run("compile", f"{flags} -o out").status == 0
        and '"shares": 9' in Path("out/p_report.json").read_text()
    )
    assert run("bench", flags).json["random_bytes"] == run("bench", scheme="rpc:level=2").json["random_bytes"]
    assert "pick level 2" in caplog.text and "not proved" not in caplog.text
    for command, more in ("compile", "-o out"), ("run", "--target c x=0f000000 y=3c000000"):
        caplog.clear()
        assert run(command, f"{flags} {more}", scheme="rpc:level=1").status == 0
        assert caplog.text.count("level 2 would") == 1


def test_a_program_without_secrets_cannot_fail(cli):
    Path("open.mask").write_text("export fn f(x: public u32) -> public u32 { return x & rotl(x, 1) }")
    report = cli(
        "verify", "open.mask", "--scheme", "rpc", "--leak-rate", 0.5, "--html", "x.html", "--json"
    ).json
    assert (report["verdict"], report["failure_bound"]) == ("secure", 0)


def test_a_weaker_base_gadget_gets_no_bound(run, monkeypatch):
    real = base_gadgets.base_gadgets
    monkeypatch.setattr(
        base_gadgets, "base_gadgets", lambda t: real(t) | {"add": zoo.build(zoo.sharewise_sum, 3)}
    )
    report = run("verify", "--leak-rate 2^-60 --security 20", fn="sum").json
    assert (report["verdict"], report["failure_bound"]) == ("unproven", 1)
    assert "no leak rate" in report["reason"]


def test_a_submult_that_breaks_the_lemma_raises_the_bound(run, monkeypatch):
    sound = run("verify", "--leak-rate 2^-40").json
    broken = ("submult", lambda type: zoo.build(zoo.weak_refresh, 3), 7)
    monkeypatch.setitem(program_bound._OPENINGS, program_bound.TaskKind.MUL, broken)
    report = run("verify", "--leak-rate 2^-40").json
    assert (
        sound["verdict"] == "secure" and report["verdict"] == "unproven" and report["failure_bound"] >= 2**-40
    )


def test_the_page_plots_each_level(run):
    run("verify", "--leak-rate 2^-20 --html p.html", scheme="rpc:level=2")
    plot = ElementTree.fromstring(
        re.search(r'<svg class="plot".*?</svg>', Path("p.html").read_text(), re.S)[0]
    )
    lines = [line for line in plot.iter("polyline") if line.get("points").count(",") > 2]
    assert [line.get("class") for line in lines] == ["level1", "level2 chosen", "level3"]
    xs, ys = np.array([point.split(",") for point in lines[1].get("points").split()], float).T
    dot = plot.find("circle")
    assert np.interp(float(dot.get("cx")), xs, ys) == pytest.approx(float(dot.get("cy")), abs=0.5)


def test_a_time_limit_leaves_no_bound(run, monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path / "empty"))
    outcome = run("verify", "--leak-rate 2^-30 --security 20 --timeout 0.3")
    assert (outcome.status, outcome.json["failure_bound"]) == (3, None) and "time limit" in outcome.json[
        "reason"
    ]


@pytest.mark.parametrize(
    ("scheme", "flags", "message"),
    [
        ("isw", "--leak-rate 2^-16", "--leak-rate needs --scheme rpc"),
        ("ipm", "--security 40", "--security needs --scheme rpc"),
        ("rpc", "--security 40", "needs --leak-rate"),
        ("rpc", "--leak-rate 1e-5 --security 0", "from 1 to 256"),
        *(
            ("rpc", f"--leak-rate {rate}", "to below 1")
            for rate in ("0", "1", "-0.1", "nan", "inf", "2^-9999")
        ),
        *(("rpc", f"--leak-rate {rate}", "such as 2^-16") for rate in ("2^16", "2^-1.2.3", "1%", "0,001")),
    ],
)
def test_bad_flags(run, scheme, flags, message):
    outcome = run("verify", flags, scheme=scheme)
    assert outcome.status == 2 and message in outcome.json["error"]


@pytest.mark.full
def test_aes_against_a_separate_calculation():
    """That one has 9,257 gadgets, and its bounds are given to two figures."""
    for rate, bounds in (-12, [-2.2, -9.9, -21]), (-16, [-9.3, -21, -37]), (-20, [-15, -30, -51]):
        options = maskc.Options(scheme="rpc", leak_rate=2**rate, effort=0)
        leaks = maskc.verify_program("aes_bitsliced", function="encrypt", options=options).random_probing
        scale = 9257 / leaks.functions[0].elementary_gadgets
        assert [math.log2(row.failure_bound * scale) for row in leaks.levels] == pytest.approx(
            bounds, abs=0.55
        )
