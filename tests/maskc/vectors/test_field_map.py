"""`maskc test --field` and `--expect`."""

from pathlib import Path

import pytest

import maskc
from maskc.compiler.frontend.library import load
from maskc.vectors.files import read_records
from maskc.vectors.known_answers import Suite
from support import SHARED, needs_shared
from support.acvp import group, save, vector_set

SOURCE = (
    "export fn f(key: secret u8[2], msg: public u8, n: public u8) -> public u8[2] { return key ^ [msg, n] }"
)
CASE = "Count = 0\nKey = 1020\nMsg = 01\nN = 02\nMac = 1122\n"


@pytest.fixture
def read(cli):
    program = load(save("f.mask", SOURCE))
    return lambda text, expect=None, **fields: Suite(program, "f", [save("v.rsp", text)], fields, expect)


def test_the_flags_map_any_names(cli, read):
    case = "K1 = 10\nK2 = 20\nMsg = 01\nIV = 02\nCT = 11\nTag = 22\n\n"
    save(
        "v.rsp", "[A title]\n" + case + case.replace("22", "23") + case.replace("01", "0101") + case + "FAIL"
    )
    flags = ("--field", "key=k1+k2", "--field", "n=IV", "--expect", "CT+Tag", "--target", "c", "--json")
    results = cli("test", "f.mask", "--vectors", "v.rsp", *flags).json
    assert (results["passed"], results["failed"], results["skipped"]) == (1, 1, 2)
    assert (results["failures"][0]["line"], results["failures"][0]["actual"]) == (13, "1122")


@pytest.mark.parametrize(
    "text",
    [
        CASE,
        CASE + "Mlen = 1\nResult = P",
        "Key = 1020\n\n[Alen = 0, Plen = 1]\n\nN = 02\n\nCount = 0\nMsg = 01\nMac = 1122",
        vector_set("MAC", group({"msg": "01", "n": "02", "mac": "1122"}, key="1020", msgLen=8)),
    ],
)
def test_names_that_say_it_need_no_flag(read, text):
    suite = read(text)
    assert suite.calls == [("f", [b"\x10\x20", b"\x01", b"\x02"])]
    assert suite.judge([(b"\x11\x22",)]).passed == 1


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (CASE, {"iv": "N"}, "f has no parameter 'iv'; it has key, msg, n"),
        (CASE, {"n": "IV"}, "there is no field IV for --field n=FIELD; the case has KEY, MSG, N, MAC"),
        (CASE, {"n": ""}, "--field needs the name of a field"),
        (CASE, {"expect": "N"}, "N does not have the 2 bytes of the result"),
        (
            CASE + "Tag = 00",
            {},
            "v.rsp:1:1: error: --expect must say which field is the answer: it may be MAC or",
        ),
        (CASE.replace("N =", "IV ="), {}, "or map the fields with --field and --expect"),
        (CASE + "Result = F (3 - MAC changed)", {}, "the case is one to reject"),
        (CASE + "Len = 7", {}, "LEN is not whole bytes"),
        (CASE.replace("01", "00") + "Len = 0", {}, "MSG does not have the 1 bytes of msg"),
        (CASE + "Len = 16", {}, "v.rsp:3:1: error: MSG has 8 bits, but LEN says 16"),
        ("N = 02\n\n" + CASE.replace("N = 02\n", "") + CASE, {}, "v.rsp:10:1: error: line 1 gives N already"),
    ],
)
def test_what_does_not_map_is_never_run(read, text, flags, message):
    with pytest.raises(maskc.MaskcError) as error:
        read(text, **flags)
    assert message in str(error.value)


def test_a_case_without_its_count_is_no_heading(read):
    assert len(read(CASE.removeprefix("Count = 0\n") + "\n" + CASE).calls) == 2


def test_a_mode_takes_no_map(cli):
    outcome = cli("test", "ascon", "--mode", "ascon", "--vectors", "v.rsp", "--expect", "CT")
    assert outcome.status == 2 and "do not go with --mode" in outcome.err


@needs_shared
@pytest.mark.full
def test_every_public_file_is_read_to_its_last_case():
    paths = [path for path in SHARED.glob("vectors/*/*") if path.suffix != ".md"]
    assert paths
    for name, records in read_records(*paths).items():
        text = Path(name).read_text().lower()
        assert len(records) == (
            text.count("\ncount =") + text.startswith("count")
            or text.count('"tcid"')
            or text.count("\nlen =")
        )
        for record in records:
            for field in {"KEY", "MSG", "ADATA", "PAYLOAD", "EK"} & set(record.entries):
                record[field].to_bytes()
