"""`maskc verify G.sage --property rp|rpc|rpe`, as typed."""

from pathlib import Path

import pytest

from maskc.commands import long_work
from maskc.verify.random_probing import failing_sets

LEAKY = "#SHARES 2\n#IN a\n#RANDOMS r\n#OUT c\n\ns = a0 + a1\nc0 = s + r\nc1 = r\n"


@pytest.fixture
def mul(cli):
    cli("gadget", "mul", "--order", 2, "-o", "mul.sage")
    return lambda *flags: cli("verify", "mul.sage", "--property", *flags)


def test_coefficients_start_at_size_one(mul):
    rp, rpc = (mul(name, "--order", 1, "--max-size", 3, "--json") for name in ("rp", "rpc"))
    assert (rp.status, rp.json["wires"], rp.json["coefficients"]) == (0, 57, [0, 0, 1297])
    assert (rpc.status, rpc.json["coefficients"], rpc.json["amplification_order"]) == (0, [0, 415, 17546], 2)
    assert "rp has no order" in rp.err and rp.json["order"] is None and rpc.json["exact"]
    assert 0 < rpc.json["tolerated_p"]["at_least"] < rpc.json["tolerated_p"]["at_most"] < 0.01


def test_a_product_that_cannot_be_expanded(mul):
    outcome = mul("rpe", "--max-size", 2, "--json")
    assert (outcome.status, outcome.json["verdict"], outcome.json["amplification_order"]) == (
        0,
        "insecure",
        1,
    )
    assert outcome.json["coefficients"]["f12"] == [0, 104] and outcome.json["parts"]["RPE1"]["f12"] == [0, 59]
    assert sum(not leak["is_output"] for leak in outcome.json["witness"]) == 2


def test_a_broken_gadget_is_shown_by_line(cli):
    Path("g.sage").write_text(LEAKY)
    outcome = cli("verify", "g.sage", "--property", "RP")
    assert outcome.status == 0 and outcome.out.startswith("insecure: ")
    assert "g.sage:6: leak of s\n" in outcome.out and "f: 1, 6, 13, 13, 6, 1\n" in outcome.out
    assert "between 0 and 0" in outcome.out


def test_too_small_a_size_proves_nothing(mul):
    outcome = mul("rpe", "--max-size", 1, "--json")
    assert outcome.json["verdict"] == "unproven" and "--max-size" in outcome.json["reason"]


def test_undecided_sets_count_as_failing_and_say_so(cli):
    """No rule says whether r^3 masks a value of 32 bits, and there are too many to enumerate."""
    body = "w = r * r\nm = w * r\nx = a0 + m\ny = x + a1\nc0 = y\nc1 = m\n"
    Path("g.sage").write_text(f"#SHARES 2\n#IN a\n#RANDOMS r\n#OUT c\n{body}")
    found = cli(
        "verify", "g.sage", "--property", "rp", "--field", "0x10000008d", "--max-size", 1, "--json"
    ).json
    assert (found["exact"], found["coefficients"], found["coefficients_at_least"]) == (False, [1], [0])
    assert found["verdict"] == "unproven" and "Not exact" in found["notes"][0]


def test_a_copy_is_bounded_with_shares_of_each_output(cli):
    body = "".join(f"{c}0 = a0 + {r}\n{c}1 = a1 + {r}\n" for c, r in ("cr", "dr"))
    Path("g.sage").write_text(f"#SHARES 2\n#IN a\n#RANDOMS r\n#OUT c d\n{body}")
    found = cli("verify", "g.sage", "--property", "rpc", "--json").json
    assert found["verdict"] == "unproven" and not found["fails_without_leak"]
    assert found["tolerated_p"]["at_least"] == 0 and "each output" in found["notes"][0]


def test_the_time_limit_keeps_the_finished_sizes(cli, monkeypatch):
    monkeypatch.setattr(long_work, "_SECONDS_BETWEEN_NOTES", 0)
    cli("gadget", "mul", "--order", 6, "-o", "big.sage")
    arguments = "verify", "big.sage", "--property", "rp", "--max-size", 8, "--json", "--timeout"
    outcome = cli(*arguments, 1)
    assert (outcome.status, outcome.json["verdict"]) == (3, "unproven") and "wire sets: " in outcome.err
    assert outcome.json["coefficients"] == [0] * outcome.json["max_size"] and outcome.json["max_size"] < 8
    assert cli(*arguments, 0).status == 3


def test_a_second_run_is_read_from_the_cache(mul, monkeypatch):
    first = mul("rpe", "--json", "--max-size", 3)
    monkeypatch.setattr(failing_sets, "count_failures", None)
    assert mul("rpe", "--json", "--max-size", 3).out == first.out
    assert mul("rpe", "--json", "--max-size", 3, "--order", 2).status == 70


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("rp --max-size 0", "mul.sage:1:1: with 57 wires, --max-size is from 1 to 57"),
        ("rpc --order 3", "from 0 to 2, not 3"),
        ("rpe --order -1", "from 0 to 2, not -1"),
        ("rp --glitch", "--glitch does not apply"),
        ("ni --max-size 2", "--max-size needs"),
    ],
)
def test_bad_input(mul, flags, message):
    outcome = mul(*flags.split(), "--json")
    assert outcome.status == 2 and message in outcome.json["error"]
