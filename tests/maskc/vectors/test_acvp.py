"""How `maskc test` reads ACVP's JSON."""

import json
from functools import partial
from pathlib import Path

import pytest

import maskc
from maskc.compiler.frontend.library import load
from maskc.firmware.interpreted import interpret_calls
from maskc.modes import vectors
from maskc.vectors.files import read_cases
from maskc.vectors.known_answers import Suite
from support import ascon, toy
from support.acvp import group, save, split, toy_set, vector_set
from support.mode_library import request_for

SET = toy_set()
TEXT = json.dumps(SET, indent=1)
PROMPT, RESULTS = split(SET, "ct")
CALLS = [("cipher", [toy.KEY, toy.BLOCK]), ("cipher", [toy.BLOCK, toy.KEY])]
RIGHT = [(toy.cipher(toy.KEY, toy.BLOCK),), (toy.cipher(toy.BLOCK, toy.KEY),)]


@pytest.fixture
def read(cli):
    program = load("toy.mask")
    return lambda *contents: Suite(program, "cipher", [save(f"{n}.json", c) for n, c in enumerate(contents)])


def wired(content):
    return [{"acvVersion": "1.0"}, content]


@pytest.mark.parametrize(
    "contents",
    [
        ["\ufeff" + TEXT.replace("\n", "\r\n")],
        [json.dumps(SET, separators=(",", ":"))],
        [json.dumps(SET, indent="\t", sort_keys=True)],
        [TEXT.lower()],
        [TEXT.replace('"pt"', '"plainText"').replace('"ct"', '"iv": null, "reason": "\\"{", "cipherText"')],
        [wired(SET)],
        [PROMPT, RESULTS],
        [wired(RESULTS), wired(PROMPT)],
        [SET, RESULTS],
    ],
)
def test_each_form_reads_as_the_clean_one(read, contents):
    suite = read(*contents)
    assert suite.calls == CALLS
    assert (suite.judge(RIGHT).passed, suite.judge(RIGHT[::-1]).failed) == (2, 2)


def test_a_wrong_answer_has_its_place_among_the_results(cli):
    text = json.dumps(RESULTS).replace(RIGHT[0][0].hex().upper(), "00" * 8)
    paths = save("prompt.json", PROMPT), save("results.txt", text)
    (failure,) = Suite(load("toy.mask"), "cipher", paths).judge(RIGHT).failures
    assert (failure.file, failure.line, failure.column) == ("results.txt", 1, text.rindex("ct"))


def test_samples_of_one_number_pair_up_by_folder(cli):
    other = split(vector_set("ACVP-TOY-ECB", group({"key": toy.KEY, "pt": toy.KEY, "ct": bytes(8)})), "ct")
    paths = list(map(save, ("a/p.json", "b/r.json", "b/p.json", "a/r.json"), (PROMPT, *other[::-1], RESULTS)))
    assert Suite(load("toy.mask"), "cipher", paths).judge([*RIGHT, (bytes(8),)]).passed == 3


def test_what_is_not_run_is_skipped_with_its_reason(read):
    case = {"key": toy.KEY, "pt": toy.BLOCK, "ct": RIGHT[0][0]}
    whole = vector_set(
        "ACVP-TOY-ECB",
        group(case, case | {"payloadLen": 63}, case | {"testPassed": False}, case),
        group(case | {"resultsArray": [{"key": "00"}]}, testType="MCT"),
        group(case, testType="CTR"),
        group(case, direction="decrypt"),
    )
    prompt, results = split(whole, "ct", "resultsArray", "testPassed")
    del results["testGroups"][0]["tests"][0]
    outcome = read(prompt, results).judge(RIGHT[:1])
    assert (outcome.passed, outcome.skipped) == (1, 6)
    assert list(outcome.skip_reasons) == [
        "payloadLen is not whole bytes",
        "the field FAIL belongs to a mode other than ECB, or needs --field",
        "it has no expected result",
        "a Monte Carlo test",
        "a counter test, which has no single right answer",
        "decryption",
    ]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([""], "0.json:1:1: error: this is not JSON: it ends too soon"),
        ([TEXT[:-2]], "0.json:26:3: error: this is not JSON: it ends too soon"),
        ([TEXT.replace('"AFT",', '"AFT"')], "0.json:9:4: error: this is not JSON: expecting ','"),
        (["[" * 200_000], "0.json:1:1: error: this JSON nests too deep"),
        ([{"algorithm": "ACVP-AES-ECB"}], "0.json:1:1: error: this is no ACVP vector set"),
        ([{"testGroups": {}}], "0.json:2:2: error: testGroups must be an array"),
        ([{"testGroups": [1]}], "0.json:3:3: error: a group must be an object"),
        ([{"testGroups": []}], "0.json has no usable case for cipher: it is empty"),
        ([TEXT.replace('"tests"', '"test"')], "0.json:6:3: error: this object has no tests"),
        ([TEXT.replace('"tcId": 2', '"tcId": 1')], "0.json:19:6: error: the test on line 12 has this tcId"),
        ([TEXT.replace('"pt"', '"key"')], '0.json:15:6: error: this object gives "key" twice'),
        ([TEXT.replace(": 64", ': "64"')], "0.json:10:4: error: keyLen must be a whole number"),
        ([TEXT.replace(": 64", ": 128")], "0.json:14:6: error: KEY has 64 bits, but keyLen says 128"),
        ([TEXT.replace('"0123456789ABCDEF"', "1")], "0.json:14:6: error: KEY is not a string of hex digits"),
        ([TEXT.replace("0123", "O123")], "0.json:14:6: error: KEY is not hexadecimal"),
        ([TEXT.replace("-ECB", "-KW")], "the algorithm is ACVP-TOY-KW, not ECB (2 skipped)"),
        ([PROMPT], "0.json:12:5: error: this case has no CT; if this is a prompt, give its expected results"),
        ([RESULTS], "0.json:1:1: error: with no testType these are expected results"),
        ([PROMPT, RESULTS | {"vsId": 8}], "1.json:1:1: error: with no testType"),
        ([PROMPT, PROMPT, RESULTS], "2.json:1:1: error: these results fit 0.json and 1.json"),
        ([PROMPT, RESULTS, RESULTS], "2.json:1:1: error: 1.json has the results of this prompt too"),
        ([PROMPT, json.dumps(RESULTS).replace('"tcId": 2', '"tcId": 3')], "0.json has no test with tcId 3"),
        ([SET, json.dumps(RESULTS).replace('"ct": "', '"ct": "00')], "CT differs from that at 0.json:16:6"),
    ],
)
def test_a_malformed_file_gets_a_located_message(read, contents, message):
    with pytest.raises(maskc.MaskcError) as error:
        read(*contents)
    assert message in str(error.value)


# From the samples of NIST's ACVP-Server: tests 34, 46 and 55 of AES-GCM, and 1 and 5 of AES-CTR.
GCM = vector_set(
    "ACVP-AES-GCM",
    group(
        {
            "testPassed": False,
            "pt": "",
            "key": "B9FE8D09EA9134A78B322549D5EB745B",
            "aad": "691976B54901EEF05C65E47EAD5043",
            "iv": "BE89ACBAF1D70574F649D6483EFF7E",
            "ct": "",
            "tag": "C5A6C8ED",
        },
        **{"direction": "decrypt", "keyLen": 128, "ivLen": 120, "payloadLen": 0, "aadLen": 120, "tagLen": 32},
    ),
    group(
        {
            "testPassed": True,
            "deferred": False,
            "pt": "CFE12C243F4A575C0038D41DCC46A0",
            "key": "3B2638FEF68C2D6B7E7DC6F8E858E1B6",
            "aad": "",
            "iv": "95F75266B09719FE5D32ABB1",
            "ct": "D51B1FE2555145EA004F2A6C73B5C0",
            "tag": "EB7834DCDA57C7CBA205E320CE24C530",
        },
        {
            "testPassed": False,
            "pt": "4D761EDE783371CF777D12EACEE520",
            "key": "04BB9B5A80938C47500E2153190E5B99",
            "aad": "",
            "iv": "7E8DEE666CC3815D9DC306F1",
            "ct": "9EBB4B4C9831050A5AE47245F072B4",
            "tag": "7E5D879511A452AEDFC0D0CBFF976B89",
        },
        **{"direction": "decrypt", "ivGen": "external", "payloadLen": 120, "aadLen": 0, "tagLen": 128},
    ),
)
CTR = vector_set(
    "ACVP-AES-CTR",
    group(
        {
            "pt": "16D5C0",
            "payloadLen": 18,
            "ct": "055C80",
            "iv": "DEA30999FAA440D42A8E38F800000001",
            "key": "874B3542BC586EBC6AD8E2C9D0759FC8",
        },
        {
            "deferred": True,
            "pt": "2EB16DCC40CC913097",
            "payloadLen": 72,
            "ct": "7A60E3F3B82B6970E3",
            "iv": "206061EDD7C01043C2DEA8B000000001",
            "key": "ABD89AF48FC4B6841B7E4907F627930A",
        },
    ),
    mode="",
)


def ascon_set():
    key, nonce = bytes(range(16)), bytes(range(16, 32))
    text, tag = ascon.seal(key, nonce, b"ad", b"plain")
    case = {"key": key, "nonce": nonce, "ad": b"ad", "pt": b"plain", "ct": text, "tag": tag[:8], "tagLen": 64}
    forged = case | {"tag": tag[8:], "testPassed": False}
    return vector_set("Ascon", group(case, forged, case | {"secondKey": key}), mode="AEAD128")


MODES = [
    ("aes_bitsliced", "gcm", GCM, 3, {}),
    ("aes_bitsliced", "ctr", CTR, 1, {"payloadLen is not whole bytes": 1}),
    ("ascon", "ascon", ascon_set(), 2, {"the field SECONDKEY does not belong to Ascon": 1}),
]


@pytest.mark.parametrize(("source", "mode", "content", "count", "skips"), MODES)
def test_the_modes_read_cases_that_the_interpreter_passes(cli, source, mode, content, count, skips):
    request = request_for(source, mode)
    cases, skipped = read_cases([save("v.json", content)], mode, partial(vectors.runs_of, request))
    assert (len(cases), skipped) == (count, skips)
    for run in (run for runs in cases for run in runs):
        assert run.outcome(interpret_calls(request.program, run.calls)) == run.expected


@pytest.mark.full
@pytest.mark.parametrize(("source", "mode", "content", "count", "skips"), MODES)
def test_the_modes_pass_them_on_qemu(cli, source, mode, content, count, skips):
    paths = map(save, ("p.json", "r.json"), split(content, "pt", "testPassed"))
    results = maskc.run_vectors(source, *paths, mode=mode, options=maskc.Options(effort=0))
    assert (results.passed, results.failed, results.skip_reasons) == (count, 0, skips)


def test_cbc_is_not_taken_for_ctr(cli):
    Path("v.json").write_text(json.dumps(CTR | {"algorithm": "ACVP-AES-CBC"}))
    outcome = cli("test", "aes", "--mode", "ctr", "--vectors", "v.json")
    assert outcome.status == 2 and "the algorithm is ACVP-AES-CBC, not CTR" in outcome.err
