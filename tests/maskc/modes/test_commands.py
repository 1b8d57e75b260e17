"""`--mode` in each command, on a cipher of a user's own."""

import hashlib
import json
import random
from pathlib import Path

import pytest

import maskc
from maskc.core.support.toolchain import HOST_CC, execute
from support.mode_library import TOY_CIPHER, plainly_sealed

QUICK = ("own.mask", "--mode", "gcm", "--target", "c")


@pytest.fixture(autouse=True)
def own(cli):
    Path("own.mask").write_text(TOY_CIPHER)


def test_compile_writes_all_that_a_program_needs(cli):
    outcome = cli("compile", *QUICK, "--hash-scheme", "isw:mul=pini", "-o", "out", "--json")
    code = ["own_gcm.h", "own_gcm.c", "own_gcm_core.h", "own_gcm_core.c", "own_gcm_core-kernels.c"]
    assert outcome.json["files"] == [
        f"out/{name}" for name in (*code, "own_gcm_report.html", "own_gcm_report.json")
    ]
    assert '"isw" and "isw:mul=pini"' in Path("out/own_gcm.h").read_text()

    report = json.loads(Path("out/own_gcm_report.json").read_text())
    assert (report["verdict"], report["scheme"]) == ("secure", "isw (its hash under isw:mul=pini)")
    assert report["outputs"] == {
        name: hashlib.sha256(Path("out", name).read_bytes()).hexdigest() for name in code
    }
    rules = {function["name"]: function["rule"] for function in report["functions"]}
    assert {name.rpartition("_")[0] for name, rule in rules.items() if rule == "pini"} == {
        "derive_from_key",
        "hash_block",
        "hash_group",
    }
    products = {each["name"] for each in report["gadgets"] if "mul" in each["name"] or "pini" in each["name"]}
    assert len(products) == 2

    manual = Path(__file__).parents[3] / "docs/reference/modes.md"
    example = manual.read_text().split("```c\n")[1].split("```")[0]
    Path("out/example.c").write_text(
        example.replace("aes_gcm", "own_gcm").replace("128", "192").replace("key[16]", "key[24]")
    )
    execute([HOST_CC.find(), "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "example.c"], Path("out"))

    cli("compile", *QUICK[:2], "ctr", *QUICK[3:], "-o", "out")
    assert "own_ctr_crypt" in Path("out/own_ctr.h").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mode_", "my_", "own.mask does not declare `mode_expand_key128`: --mode gcm needs"),
        ("mode_encrypt192", "encrypt", "does not declare `mode_encrypt192`"),
        ("const MODE_BLOCKS = 3", "", "does not declare `MODE_BLOCKS`"),
        ("MODE_BLOCKS = 3", "MODE_BLOCKS = 0", "own.mask:2:7: error: MODE_BLOCKS is from 1 to 32, not 0"),
        ("MODE_BLOCKS = 3", "MODE_BLOCKS = [3]", "`MODE_BLOCKS` must be a constant integer"),
        ("MODE_BLOCKS = 3", "MODE_BLOCKS = 2", "`mode_encrypt192` must take the u32[6] that"),
        ("k: u64[3]", "k: u64[2]", "`mode_expand_key192` must take one key, in 24 whole bytes"),
        ("fn mode_encrypt192", "const mode_encrypt192 = 1\nfn other", "`mode_encrypt192` must be a function"),
    ],
)
def test_a_cipher_that_breaks_the_contract(cli, old, new, message):
    Path("own.mask").write_text(TOY_CIPHER.replace(old, new))
    outcome = cli("compile", *QUICK, "-o", "out")
    assert outcome.status == 2 and message in outcome.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("verify --mode ocb", "there is no mode `ocb`; choose from ascon, cbc, ccm,"),
        ("verify --mode ascon", "own.mask does not declare `mode_permute`: --mode ascon needs"),
        ("verify --mode ascon --hash-scheme isw", "--mode ascon, which has no hash"),
        ("verify --mode gcm --fn f", "exports no function `f`"),
        ("verify --mode none.mask", "there is no file none.mask for --mode"),
        ("bench --mode gcm --mode ctr", "bench takes one --mode"),
        ("bench --mode gcm --fn f", "--fn does not go with --mode"),
        ("verify --mode gcm --key-bits 128", "--key-bits is 192 for own.mask, not 128"),
        ("verify --key-bits 192", "--key-bits needs --mode"),
        ("verify --hash-scheme isw", "--hash-scheme needs --mode"),
        ("verify --mode ctr --hash-scheme isw", "--mode ctr, which has no hash"),
        ("verify --mode gcm --hash-scheme none", "`isw` has 2 and `none` has 1"),
        ("verify --mode gcm --scheme ipm", "`ipm` is Boolean masking"),
        ("verify --mode gcm --hash-scheme shamir:mul=open", "takes fields of at most 8 bits"),
        ("verify --mode gcm --scheme code:n=3 --hash-scheme code:k=2", "cannot be converted to those of"),
        ("verify --mode ctr --scheme rpc", "--mode ctr cannot use `rpc`"),
        ("compile --mode gcm --emit share", "--emit does not go with --mode"),
        ("bench --mode gcm --profile", "--profile does not go with --mode"),
        ("bench --mode gcm --message-bytes 0", "--message-bytes is from 1 to"),
    ],
)
def test_flags_that_do_not_fit(cli, arguments, message):
    outcome = cli(*arguments.split(), "own.mask")
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.full
def test_verify_finds_a_missing_refresh_in_a_kernel_of_the_mode(cli):
    outcome = cli("verify", *QUICK, "--refresh", "none", "--json")
    assert outcome.json["verdict"] != "secure"
    assert any(finding["function"].startswith("check_tag") for finding in outcome.json["findings"])


def record(count, *, forged=False, plaintext=None, tag=None):
    """From the interpreter, since no library knows this cipher."""
    key, iv, text = map(random.Random(count).randbytes, (24, 12, 70))
    sealed = plainly_sealed("own.mask", "gcm", key, iv, text)
    fields = {"Key": key, "IV": iv, "AAD": b"", "CT": sealed[:-16], "Tag": tag or sealed[-16:]}
    lines = [f"Count = {count}", *(f"{name} = {value.hex()}" for name, value in fields.items())]
    return "\n".join([*lines, "FAIL" if forged else f"PT = {(plaintext or text).hex()}", "", ""])


def test_each_way_of_failing_a_known_answer(cli):
    wrong = bytes(16)
    records = [record(0), record(1, forged=True, tag=wrong), record(2, forged=True), record(3, tag=wrong)]
    records += [
        record(4, plaintext=bytes(70)),
        record(5, tag=bytes(5)),
        record(6).replace("Key = ", "Key = 00"),
    ]
    Path("v.rsp").write_text("".join(records))
    outcome = cli("test", *QUICK, "--vectors", "v.rsp", "--json")
    assert (outcome.status, outcome.json["passed"]) == (1, 2)
    failures = [(failure["line"], failure["reason"]) for failure in outcome.json["failures"]]
    assert failures == [(23, "a forgery is accepted"), (29, "wrong answer"), (37, "wrong answer")]
    assert {failure["blame"] for failure in outcome.json["failures"]} == {"program"}
    assert outcome.json["skip_reasons"] == {"GCM allows no tag of 5 bytes": 1, "KEY has 200 bits, not 192": 1}


CASE = f"Count = 0\nKey = {'00' * 24}\nIV = 00\nPT = 00\nAAD = \nCT = 00\nTag = {'00' * 12}\n"


@pytest.mark.parametrize(
    ("mode", "text", "message"),
    [
        (
            "gcm",
            "[Taglen = 128]\n" + CASE,
            "v.rsp:8:1: error: TAG has 96 bits, but TAGLEN says 128",
        ),
        ("gcm", CASE + "FAIL\n", "v.rsp:8:1: error: this case has both PT and FAIL"),
        ("gcm", CASE.replace("PT = 00\n", ""), "v.rsp:1:1: error: this case has no PT"),
        ("gcm", CASE.replace("PT = 00", "PT ="), "the ciphertext has 1 bytes, the plaintext 0"),
        (
            "gcm",
            CASE.replace("IV = 00", "IV ="),
            "no usable case for --mode gcm: GCM allows no iv of 0 bytes",
        ),
        ("gcm", CASE.replace("AAD = ", "AAD = " + "00" * 2**20), "past the limit of 1,048,576 bytes"),
        ("gcm", CASE.replace("PT", "PLAINTEXT"), "the field PLAINTEXT does not belong to GCM"),
        ("ctr", CASE, "the field PT does not belong to CTR"),
        ("ctr", f"KEY = {'00' * 24}\nIV = 00\nPLAINTEXT =\nCIPHERTEXT =\n", "IV has 1 bytes, not 16"),
    ],
    ids=lambda value: value[:24],
)
def test_files_that_cannot_be_run(cli, mode, text, message):
    Path("v.rsp").write_text(text)
    outcome = cli("test", "own.mask", "--mode", mode, "--vectors", "v.rsp")
    assert outcome.status == 2 and message in outcome.err


def test_bench_counts_a_message_with_its_refresh(cli):
    cost = cli("bench", "own.mask", "--mode", "ctr", "--effort", 0, "--message-bytes", 96, "--json").json
    assert cost["cycles_per_byte"] == round(cost["cycles"] / 96, 1) and cost["setup_cycles"] < cost["cycles"]
    verified = maskc.verify_program("own.mask", mode="ctr")
    words = {function.name: function.costs.random_words for function in verified.functions}
    round_keys, counters = 6, 12
    assert cost["random_bytes"] == 4 * (
        round_keys + 2 * (counters + words["encrypt_batch_1"] + words["add_stream_1"])
    )
