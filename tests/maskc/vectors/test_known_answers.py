"""`maskc test`, and how it reads response files."""

from pathlib import Path

import pytest

from maskc import MaskcError
from maskc.compiler.frontend.library import load
from maskc.vectors.known_answers import Suite
from support import toy

FIRST = toy.case(0, toy.KEY, toy.BLOCK)
GOOD = "# Known answers\n\n[ENCRYPT]\n\n" + FIRST + toy.case(1, toy.BLOCK, toy.KEY + toy.BLOCK + toy.KEY)
CALLS = [toy.KEY + toy.BLOCK, toy.BLOCK + toy.KEY, toy.BLOCK + toy.BLOCK, toy.BLOCK + toy.KEY]
TEST = ("test", "toy.mask", "--fn", "cipher", "--vectors", "v.rsp")


@pytest.fixture
def read(tmp_path):
    def suite(text, parameters="key: secret u32[2], block: public u32[2]", result="u32[2]"):
        source, vectors = tmp_path / "f.mask", tmp_path / "v.rsp"
        source.write_text(f"export fn f({parameters}) -> public {result} {{ let y: {result}; return y }}")
        vectors.write_text(text, encoding="utf-8")
        return Suite(load(source), "f", [vectors])

    return suite


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_passes_and_skips_are_counted(cli, target):
    longer_key = FIRST.replace("KEY = ", "KEY = 00")
    Path("v.rsp").write_text(GOOD + longer_key + "[DECRYPT]\n" + FIRST + FIRST)
    outcome = cli(*TEST, "--target", target, "--json")
    assert outcome.status == 0
    assert outcome.json == {
        "passed": 2,
        "failed": 0,
        "skipped": 3,
        "failures": [],
        "skip_reasons": {"KEY has 9 bytes, but key takes 8": 1, "decryption": 2},
    }


def test_a_wrong_last_block_is_a_finding_with_its_line(cli):
    Path("v.rsp").write_text(GOOD.rstrip()[:-4] + "0000\n")
    Path("w.rsp").write_text(GOOD)
    outcome = cli(*TEST, "--vectors", "w.rsp", "--target", "c")
    assert (outcome.status, outcome.out) == (1, "3 passed, 1 failed, 0 skipped\n")
    assert "v.rsp:13:1: wrong answer" in outcome.err


INVERSE = """
export fn cipher_decrypt(block: public u32[2], key: secret u32[2]) -> public u32[2] {
    let s = block
    for i in 0..3 {
        s = [s[1], s[0] ^ (rotl(s[1], 1) & rotl(s[1], 8)) ^ schedule(key)[2 - i]]
    }
    return s
}
"""


@pytest.mark.parametrize(
    ("function", "inverse", "failed_lines"),
    [
        ("cipher", INVERSE, []),
        ("cipher", INVERSE.replace("2 - i", "i"), [9]),
        ("cipher_decrypt", INVERSE, []),
        ("cipher_decrypt", INVERSE.replace("2 - i", "i"), [3, 9]),
    ],
)
def test_decryption_cases_go_to_the_inverse(cli, function, inverse, failed_lines):
    Path("toy.mask").write_text(toy.SOURCE + inverse)
    Path("v.rsp").write_text(FIRST + "[DECRYPT]\n" + FIRST)
    outcome = cli("test", "toy.mask", "--fn", function, "--vectors", "v.rsp", "--target", "c", "--json")
    assert [failure["line"] for failure in outcome.json["failures"]] == failed_lines
    assert (outcome.json["passed"], outcome.json["skipped"]) == (2 - len(failed_lines), 0)


def test_an_inverse_of_other_sizes_is_refused(cli):
    Path("toy.mask").write_text(toy.SOURCE + INVERSE.replace("key: secret u32[2]", "key: secret u32[4]"))
    Path("v.rsp").write_text("[DECRYPT]\n" + FIRST)
    assert "to undo cipher, this needs a key, a block and a result of the same sizes" in cli(*TEST).err


def test_every_file_needs_a_usable_case(cli):
    Path("v.rsp").write_text(GOOD)
    Path("w.rsp").write_text("[DECRYPT]\n" + FIRST)
    outcome = cli(*TEST, "--vectors", "w.rsp")
    assert outcome.status == 2
    assert "w.rsp has no usable case for cipher: decryption (1 skipped)" in outcome.err


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.upper(),
        GOOD.lower().rstrip(),
        GOOD.replace(" = ", "\t=\t").replace("\n", "  \n  "),
        GOOD.replace("\n", "\n\n"),
        GOOD.replace("\n\n", "\n"),
        GOOD.replace("[ENCRYPT]", "[Keylen = 64]"),
        GOOD.replace("COUNT", "# COUNT"),
        GOOD.replace("\nPLAIN", " # a remark\nPLAIN"),
    ],
)
def test_files_as_people_save_them(read, text):
    assert [(name, b"".join(values)) for name, values in read(text).calls] == [("f", call) for call in CALLS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no usable case for f: it is empty"),
        (FIRST.replace("PLAIN", "IV = 00\nPLAIN"), "IV belongs to a mode other than ECB"),
        ("# AESVS MCT test data for ECB\n" + GOOD, "v.rsp:1:1: error: this is a Monte Carlo file"),
        (FIRST.replace("PLAINTEXT = ", "PLAINTEXT = 00"), "not whole blocks of 8 bytes"),
        (GOOD.rstrip()[:-2], "v.rsp:13:1: error: CIPHERTEXT has 23 bytes, PLAINTEXT 24"),
        (GOOD.rstrip()[:-1], "v.rsp:13:1: error: CIPHERTEXT has an odd number"),
        (GOOD[: GOOD.rindex("CIPHER")], "v.rsp:10:1: error: this case has no CIPHERTEXT"),
        (GOOD.replace("KEY = 0", "KEY = O"), "v.rsp:6:1: error: KEY is not hexadecimal"),
        (GOOD.replace("KEY = ", "KEY: "), "v.rsp:6:1: error: expected NAME = VALUE"),
        (GOOD.replace("PLAINTEXT", "KEY"), "v.rsp:7:1: error: this case gives KEY twice"),
        (GOOD.replace("ENCRYPT", "ENCRPT"), "v.rsp:3:1: error: expected the section"),
    ],
)
def test_what_cannot_be_run_is_an_error(read, text, message):
    with pytest.raises(MaskcError) as error:
        read(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("parameters", "key", "key_is_first"),
    [
        ("text: public u64, k: secret u64", toy.KEY, False),
        ("key: public u64, k: secret u64", toy.KEY, False),
        ("text: secret u64, k: secret u32", toy.KEY[:4], False),
        ("text: secret u64, key: secret u64", toy.KEY, False),
        ("key: secret u64, text: secret u64", toy.KEY, True),
    ],
)
def test_the_key_is_found_by_role_then_size_then_name(read, parameters, key, key_is_first):
    calls = read(FIRST.replace(toy.KEY.hex(), key.hex()), parameters).calls
    assert calls == [("f", [key, toy.BLOCK] if key_is_first else [toy.BLOCK, key])]


@pytest.mark.parametrize(
    ("parameters", "result", "message"),
    [
        ("a: secret u64, b: secret u64", "u64", "cannot tell whether a or b is the key"),
        ("a: secret u64", "u64", "a function of a key and a block"),
        ("a: secret u64, b: public u64", "u32", "CIPHERTEXT does not have 4 bytes a block"),
    ],
)
def test_a_function_of_another_form_is_refused(read, parameters, result, message):
    with pytest.raises(MaskcError, match=message):
        read(GOOD, parameters, result)


def test_without_a_name_the_size_of_the_key_picks_the_export(tmp_path):
    def suite(**key_words):
        (tmp_path / "f.mask").write_text(
            "export fn other(x: secret u32) -> secret u32 { return x }\n"
            + "".join(
                f"export fn {name}(key: secret u32[{words}], x: public u32) -> public u32 {{ return x }}\n"
                for name, words in key_words.items()
            )
        )
        return Suite(load(tmp_path / "f.mask"), None, [tmp_path / "v.rsp"])

    cases = "".join(f"COUNT=0\nKEY={'00' * n}\nPLAINTEXT=00000000\nCIPHERTEXT=00000000\n" for n in (8, 4, 12))
    (tmp_path / "v.rsp").write_text(f"{cases}[DECRYPT]\n{cases}")
    picked = suite(short=1, long=2, long_decrypt=2)
    assert [name for name, _ in picked.calls] == ["long", "short", "long_decrypt"]
    assert picked.judge([(bytes(4),)] * 3).skip_reasons == {
        "no export takes a KEY of 12 bytes and a block": 2,
        "decryption": 1,
    }
    with pytest.raises(MaskcError, match="a key of 8 bytes; choose one with --fn: one, two"):
        suite(one=2, two=2)
