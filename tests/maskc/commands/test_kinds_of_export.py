"""The commands on exports with several results, sequences, numbers and errors."""

from pathlib import Path

import numpy as np
import pytest

import maskc
from support.compiling import needs_arm

SOURCE = """\
export fn both(key: secret u8[2], n: public u8) -> (ct: secret u8[2], tag: public u8) {
    return key ^ [n, n], key[0] & key[1]
}
export fn seal(key: secret u8, pt: public u8[], tlen: public int
) -> (ct: public u8[len(pt)], tag: secret u8) {
    require(tlen < 300, ERROR_LENGTH)
    for i in 0..len(pt) { pt[i] ^= key }
    return pt, key ^ u8(tlen)
}
export fn check(key: secret u8, tag: public u8) {
    require(reveal(key == tag), ERROR_TAG)
}
export fn last(words: secret u16[]) -> public u16 { return words[len(words) - 1] }
"""
ON_HOST = ("--target", "c")
WAYS = [("--plain",), ON_HOST, pytest.param(("--effort", "0"), marks=[needs_arm, pytest.mark.full])]


@pytest.fixture
def on(cli):
    Path("f.mask").write_text(SOURCE)
    return lambda command, function, *more: cli(command, "f.mask", "--fn", function, *more)


@pytest.mark.parametrize("way", WAYS)
def test_run_prints_a_line_for_each_of_several_results(on, way):
    assert on("run", "both", "key=0f1e", "n=01", *way).out == "ct=0e1f\ntag=0e\n"
    facts = on("run", "seal", "key=10", "pt=010203", "tlen=17", "--json", *way).json
    assert facts == {"result": "11121301", "results": {"ct": "111213", "tag": "01"}}
    assert on("run", "seal", "key=10", "pt=", "tlen=0", *way).out == "ct=\ntag=10\n"


@pytest.mark.parametrize("way", WAYS)
def test_an_error_is_named_with_its_place(on, way):
    accepted, refused = (on("run", "check", "key=07", f"tag={tag}", *way) for tag in ("07", "08"))
    assert (accepted.status, accepted.out) == (0, "")
    assert (refused.status, refused.out) == (2, "")
    assert "f.mask:11:" in refused.err and "ERROR_TAG" in refused.err


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("seal", "key=10 pt=", "tlen is missing: seal takes key=HEX pt=HEX tlen=NUMBER"),
        *(
            ("seal", f"key=10 pt= tlen={n}", "a decimal number")
            for n in ("", "-1", "0x10", "2147483648", "٣")
        ),
        ("last", "words=010203", "words is a sequence of u16: it takes a multiple of 2 bytes"),
    ],
)
def test_bad_values_are_refused(on, function, arguments, message):
    outcome = on("run", function, *arguments.split())
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.full
def test_python_takes_bytes_and_numbers(on):
    how = {"function": "seal", "options": maskc.Options(target="c")}
    arguments = {"key": b"\x10", "pt": b"\x01", "tlen": 2}
    assert maskc.run_all("f.mask", arguments, **how) == {"ct": b"\x11", "tag": b"\x12"}
    with pytest.raises(maskc.MaskcError, match="seal returned MASKC_ERROR_LENGTH"):
        maskc.run("f.mask", arguments | {"tlen": 300}, **how)
    with pytest.raises(maskc.MaskcError, match="pt is no int"):
        maskc.run("f.mask", arguments | {"pt": 3}, **how)


CASES = """\
[Tlen = 1]

Key = 10
PT = 0102
CT = 1112
Tag = 11

Key = 10
PT =
CT =
Tag = 12

[Tlen = 300]

Key = 10
PT = 01
CT = 11
Tag = 3c

Key = 10
PT = 01
FAIL

[Tlen = 2]

Key = 10
PT = 01
FAIL
"""


def test_results_and_numbers_take_the_fields_of_their_names(on):
    Path("v.rsp").write_text(CASES)
    outcome = on("test", "seal", "v.rsp", "--json", *ON_HOST)
    failures = [(each["line"], each["reason"], each["blame"]) for each in outcome.json["failures"]]
    assert (outcome.status, outcome.json["passed"]) == (1, 2)
    assert failures == [
        (11, "wrong tag", "program"),
        (17, "it returned MASKC_ERROR_LENGTH", "program"),
        (26, "a case to reject is accepted", "program"),
    ]


@pytest.mark.parametrize(
    ("expect", "status", "message"),
    [
        (["ct=A", "tag=B"], 1, "v.rsp:4:1: wrong tag: expected ff, got 0e"),
        (["ct=A"], 0, ""),
        pytest.param(["A+C"], 0, "", marks=pytest.mark.full),
        (["mac=A"], 2, "--expect: both has no result 'mac'; it has ct, tag"),
        (["ct=A", "B"], 2, "--expect takes NAME=FIELD"),
        (["tag=A"], 2, "A does not have the 1 bytes of tag"),
        ([], 2, "there is no field CT for --expect ct=FIELD"),
    ],
)
def test_expect_names_a_field_for_each_result_or_for_all(on, expect, status, message):
    Path("v.rsp").write_text("Key = 0f1e\nN = 01\nA = 0e1f\nB = ff\nC = 0e\n")
    outcome = on("test", "both", "v.rsp", *(f"--expect={each}" for each in expect), *ON_HOST)
    assert outcome.status == status and message in outcome.err


@pytest.mark.parametrize(
    "command", [["leak"], ["traces", "-o", "t"], ["attack", "--intermediate", "key"], ["faults"], ["compare"]]
)
def test_the_lab_and_compare_ask_for_a_fixed_export(on, command):
    outcome = on(command[0], "seal", *command[1:])
    assert outcome.status == 2 and "needs a fixed export; name one with --fn: both" in outcome.err


@needs_arm
@pytest.mark.full
def test_the_lab_takes_several_results(on):
    assert on("leak", "both", "--traces", "2000", "--jobs", "1").status == 0
    assert on("leak", "both", "--traces", "2000", "--jobs", "1", "--scheme", "none").status == 1
    assert on("faults", "both", "--faults", "50", "--skips", "20").status in (0, 1)
    values = ("--input", "key=0f1e", "--input", "n=01")
    assert on("traces", "both", "--traces", "4", "--jobs", "1", "-o", "t", *values).status == 0
    assert np.load("t/result.npy").tobytes() == bytes.fromhex("0e1f0e") * 4
