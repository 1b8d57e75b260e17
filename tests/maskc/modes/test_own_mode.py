"""A mode of a user's own: the manual's, and faults in its table."""

import random
import re
from functools import partial
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from maskc.core.support.errors import MaskcError, SourceError
from maskc.firmware.interpreted import interpret_calls
from maskc.modes.cost import sample
from maskc.modes.vectors import runs_of
from maskc.vectors.files import read_cases
from support.mode_library import TOY_CIPHER, request_for

MANUAL = (Path(__file__).parents[3] / "docs/reference/modes.md").read_text().partition("## Your own mode")[2]
MODE, TABLE = re.findall(r"```\w*\n(.*?)```", MANUAL, re.DOTALL)


def case(count, key_size):
    key, iv, text = map(random.Random(count).randbytes, (key_size, 16, 16 * count))
    cipher, block, stream = Cipher(algorithms.AES(key), modes.ECB()).encryptor(), iv, b""
    while len(stream) < len(text):
        stream += (block := cipher.update(block))
    fields = {"KEY": key, "IV": iv, "PLAINTEXT": text, "CIPHERTEXT": bytes(map(int.__xor__, text, stream))}
    return f"COUNT = {count}\n" + "".join(f"{name} = {value.hex()}\n" for name, value in fields.items())


@pytest.fixture(autouse=True)
def files(cli):
    Path("ofb.mask").write_text(MODE)
    Path("ofb.toml").write_text(TABLE)
    Path("own.mask").write_text(TOY_CIPHER)
    Path("v.rsp").write_text(case(0, 16) + case(2, 24))


def interpreted():
    request = request_for("aes_bitsliced", "ofb.mask")
    cases, _ = read_cases([Path("v.rsp")], "ofb", partial(runs_of, request))
    runs = [run for each in cases for run in each]
    return [run.outcome(interpret_calls(request.program, run.calls)) == run.expected for run in runs]


def test_the_manuals_mode_is_ofb():
    assert interpreted() == [True] * 4


@pytest.mark.full
def test_it_passes_on_qemu_is_secure_and_has_a_price(cli):
    flags = ("--mode", "ofb.mask", "--effort", 0, "--json")
    assert cli("test", "aes_bitsliced", *flags, "--vectors", "v.rsp").json["passed"] == 2
    assert cli("verify", "own.mask", *flags, "--binary").json["verdict"] == "secure"
    assert cli("bench", "own.mask", *flags, "--message-bytes", 32).json["mode"] == "ofb"


def test_an_edit_of_any_of_its_files_is_compiled(cli):
    Path("ofb.mask").write_text('use "part.mask"\nexport fn f(x: secret u32) -> secret u32 { return ~x }')
    for name, macro in ("first", "A"), ("second", "A"), ("second", "B"):
        Path("part.mask").write_text(f"export fn {name}(x: secret u32) -> secret u32 {{ return x }}")
        Path("ofb.toml").write_text(f'macros.{macro} = "1"')
        assert cli("compile", "own.mask", "--mode", "ofb.mask", "--target", "c", "-o", "out").status == 0
        header = Path("out/own_ofb.h").read_text()
        assert f"own_ofb_{name}(" in header and f"OWN_OFB_{macro} 1" in header


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("like =", "like", "1:6: error: not TOML"),
        ("algorithms", "algorithm", "2:1: error: `algorithm` is no part of"),
        ('"block_cipher"', '"stream"', "`like` takes aead, block_cipher"),
        ('["OFB"]', '"OFB"', "`algorithms` must be a list"),
        ('["KEY"]', "[]", "`key` needs the name of a field"),
        ("iv = 16", "nonce = 16", "`nonce` is not in [fields]"),
        ("iv = 16", "iv = -1", "`iv` takes a number of bytes"),
        ("[bench]", '[sizes]\niv = ["many"]\n[bench]', "sizes are written"),
        ("[bench]", '[functions]\nf = "("\n[bench]', "no regular expression"),
        ("[bench]", '[macros]\nM = "*/"\n[bench]', "no C comment"),
        ("[bench]", "[joined]\niv = { bytes = 1 }\n[bench]", "`iv` takes names"),
        ("crypt(iv, plaintext)", "crypt iv", "11:34: error: a call is written"),
        ("crypt(iv, plaintext)", "crypt(iv, text)", "`text` is not in [fields]"),
        ("crypt(iv, plaintext)", "crypt(iv, 1 + 1)", "an argument is a value"),
        ("crypt(iv, plaintext)", "crypt(iv..., plaintext...)", "one value in pieces"),
        ("crypt(iv, plaintext)", "crypt(iv..., plaintext)", "`iv` takes no such pieces"),
        ("crypt(iv, plaintext)", "crypt(plaintext)", "`crypt` has 2 arguments, not 1"),
        ("crypt(iv, plaintext)", "crypt(iv, len(plaintext))", "`text` of `crypt` takes a value"),
        ("crypt(iv, plaintext)", "encrypt(iv, plaintext)", "the mode exports no `encrypt`"),
    ],
)
def test_a_faulty_table(old, new, message):
    Path("ofb.toml").write_text(TABLE.replace(old, new))
    with pytest.raises(SourceError, match=rf"(?s)^ofb.toml:(?=\d).*{re.escape(message)}"):
        sample(request_for("own.mask", "ofb.mask"), 16)


def test_a_script_that_checks_nothing_is_refused():
    Path("ofb.toml").write_text(TABLE.replace("ciphertext = crypt", "_ = crypt"))
    with pytest.raises(SourceError, match="`encrypt` checks no result"):
        interpreted()


def test_without_a_table_there_is_no_test_or_bench(cli):
    Path("ofb.toml").unlink()
    for command in ("test", "--vectors", "v.rsp"), ("bench",):
        outcome = cli(*command, "own.mask", "--mode", "ofb.mask")
        assert outcome.status == 2 and "ofb.toml must say" in outcome.err


def test_a_size_that_the_mode_refuses_has_no_price():
    with pytest.raises(MaskcError, match="no message of 17 bytes: crypt gives MASKC_ERROR_LENGTH"):
        sample(request_for("own.mask", "ofb.mask"), 17)
