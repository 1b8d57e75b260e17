"""`maskc codes` and `maskc faults`, and the encodings in a report."""

import json
from pathlib import Path

import pytest

import maskc
from maskc.core.algebra.codes import light_words
from support import SHARED, needs_shared
from support.compiling import function

FIGURES = (
    "dual_distance",
    "kissing_number",
    "secret_distance",
    "adjusted_kissing_number",
    "bit_probing_order",
)


@pytest.mark.parametrize(
    ("flags", "spelt", "order", "distance", "kissing"),
    [
        (["--scheme", "ipm"], "ipm:L=1/23", 1, 4, 4),
        (["--scheme", "ipm", "--order", 2], "ipm:L=1/27/196", 2, 8, 6),
        (["--scheme", "ipm:L=1/0x02,mul=dependent"], "ipm:L=1/2,mul=dependent", 1, 2, 5),
        (["--scheme", "code"], "code:k=1,m=1,n=2,H=23/1", 1, 4, 4),
        (["--scheme", "code:k=2,H=1/1/1"], "code:k=2,m=1,n=3,H=1/1/1", 1, 2, 24),
        (["--order", 31], "isw", 31, 32, 8),
        (["--scheme", "ipm", "--field", "0X7"], "ipm:L=1/2", 1, 2, 1),
    ],
)
def test_figures(cli, flags, spelt, order, distance, kissing):
    outcome = cli("codes", *flags, "--json")
    keys = ("scheme", "word_probing_order", "dual_distance", "kissing_number")
    assert (outcome.status, *map(outcome.json.get, keys)) == (0, spelt, order, distance, kissing)
    assert f"--scheme {spelt}\n" in cli("codes", *flags).out


@needs_shared
def test_every_published_row(cli):
    for row in json.loads((SHARED / "notes/code-metrics.json").read_text())["rows"]:
        entries = "/".join(str(entry) for line in row["H"] for entry in line)
        schemes = [f"code:k={row['k']},n={row['n']},H={entries}"]
        schemes += [f"ipm:L={'/'.join(map(str, row['L']))}"] if "L" in row else []
        for scheme in schemes:
            found = cli("codes", "--scheme", scheme, "--field", row["polynomial"], "--json").json
            assert [found[key] for key in (*FIGURES, "H")] == [row[key] for key in (*FIGURES, "H")], scheme


def test_a_weak_code_is_measured_and_called_weak(cli):
    outcome = cli("codes", "--scheme", "code:k=2,n=4,H=1/1/1/0/1/1/0/1")
    assert "1  word-probing order" in outcome.out and "falls short of order 2" in outcome.out


@pytest.mark.parametrize(
    ("scheme", "field"),
    [("ipm:L=1/1/1", 0x11B), ("code:k=2,n=4,H=1/1/1/0/1/1/0/1", 0xB), ("code:check=1,H=1/1/1", 0x13)],
)
def test_what_a_search_prints_is_a_scheme_with_those_figures(scheme, field):
    found = maskc.analyze_code(scheme, field=field, search=True)
    assert found.search.exhaustive and found.search.improved and found.word_probing_order == found.m
    again = maskc.analyze_code(found.scheme, field=field)
    assert [getattr(again, key) for key in (*FIGURES, "G")] == [
        getattr(found, key) for key in (*FIGURES, "G")
    ]
    assert found.dual_distance > maskc.analyze_code(scheme, field=field).dual_distance


@pytest.mark.full
def test_a_bounded_search_says_so(cli):
    assert "a better code may exist" in cli("codes", "--scheme", "ipm", "--order", 5, "--search").out


def test_a_figure_past_the_limit_is_left_out(cli, monkeypatch):
    monkeypatch.setattr(light_words, "LISTED_SUMS", 20)
    outcome = cli("codes", "--scheme", "ipm", "--order", 2, "--json")
    assert (outcome.status, outcome.json["dual_distance"], outcome.json["word_probing_order"]) == (3, None, 2)
    assert "at least 4" in outcome.json["limits"][0]
    assert "?  dual distance" in cli("codes", "--scheme", "ipm", "--order", 2).out
    encodings = maskc.verify_program(product(), options=maskc.Options(scheme="ipm", order=2)).encodings
    encoding = next(each for each in encodings if each.H[0][0] == 27)
    assert (encoding.bit_probing_order, encoding.exact) == (4, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["codes", "--field", "11b"], "a number such as 0x11b"),
        (["codes", "--field", "0x101"], "irreducible"),
        (["codes", "--field", "0x211"], "degree 1 to 8"),
        (["codes", "--field", "-7"], "degree 1 to 8"),
        (["codes", "--field", "0"], "degree 1 to 8"),
        (["codes", "--scheme", "none"], "no code to measure"),
        (["codes", "--search"], "takes `ipm` or `code`"),
        (["codes", "--scheme", "ipm:L=1/23", "--field", "0x13"], "not in GF(2^4"),
        (["codes", "--scheme", "code:k=4,m=2", "--field", "7"], "the limit there is 5 shares"),
        (["faults", "aes", "--fn", "subbytes", "--faults", 0], "--faults is from 1"),
        (["faults", "aes", "--fn", "subbytes", "--seed", -1], "cannot be negative"),
    ],
)
def test_bad_input(cli, arguments, message):
    outcome = cli(*arguments)
    assert outcome.status == 2 and message in outcome.err


def product():
    path = Path("product.mask")
    path.write_text(function("(x: secret F, y: secret F, z: secret F16) -> public F", "x * y + F(z * z)"))
    return path


def test_a_report_gives_each_encoding_and_a_warning(cli):
    flags = "verify", product(), "--scheme", "ipm:L=1/7"
    report = cli(*flags, "--json", "--html", "page.html").json
    orders = {e["field"]: (e["G"], e["H"], e["bit_probing_order"], e["exact"]) for e in report["encodings"]}
    assert orders.keys() == {"GF(2^8, 0x11b)", "GF(2^4, 0x13)"}
    assert orders["GF(2^8, 0x11b)"] == ([[1, 0]], [[7, 1]], 3, True)
    for text in (cli(*flags).out, Path("page.html").read_text()):
        assert "bit-probing order 3" in text and "H = [7 1]" in text and "inner values do not keep it" in text
    assert "do not keep it" in report["warnings"][0]["message"]
    plain = cli("verify", product(), "--json").json
    assert plain["encodings"] == plain["warnings"] == []


def test_faults_that_go_through_are_a_finding(cli):
    checked = cli("faults", product(), "--scheme", "code:n=3,check=1", "--faults", 500, "--json")
    assert (checked.status, checked.json["shares"]["undetected"]) == (0, 0)
    assert checked.json["shares"]["detected"] > 400 and checked.json["skips"] is None
    assert not any(checked.json[kind]["undetected"] for kind in ("wires", "public", "reads", "held"))
    unchecked = cli("faults", product(), "--scheme", "code:n=3", "--faults", 500)
    assert unchecked.status == 1 and "500 simulated runs" in unchecked.out


def test_faults_need_a_secret(cli):
    Path("plain.mask").write_text(function("(x: public F) -> public F", "x * x"))
    assert "no share to corrupt" in cli("faults", "plain.mask").err
