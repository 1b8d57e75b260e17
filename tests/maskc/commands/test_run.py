"""`maskc run` and `maskc build`."""

import os
import random
from pathlib import Path

import pytest

import maskc
from maskc.core.support.toolchain import execute
from support import toy

KEY, BLOCK = f"key={toy.KEY.hex()}", f"block={toy.BLOCK.hex()}"
CIPHER = ("toy.mask", "--fn", "cipher")
ANSWER = toy.cipher(toy.KEY, toy.BLOCK).hex()

both_targets = pytest.mark.parametrize("target", ["armv7m", "c"])


@both_targets
@pytest.mark.parametrize("flags", [["--order", "3"], ["--scheme", "none"]])
def test_the_result_is_printed_in_hex(cli, target, flags):
    outcome = cli("run", *CIPHER, BLOCK, f"key={toy.KEY.hex(' ').upper()}", "--target", target, *flags)
    assert (outcome.status, outcome.out) == (0, ANSWER + "\n")


@both_targets
def test_a_secret_result_is_recombined(cli, target):
    outcome = cli("run", "toy.mask", "--fn", "expand", KEY, "--target", target, "--json")
    assert outcome.json == {"result": toy.expand(toy.KEY).hex()}


@both_targets
def test_a_function_may_have_no_parameter(cli, target):
    Path("one.mask").write_text("export fn one() -> secret u16 { return 0x1234 }")
    assert cli("run", "one.mask", "--target", target).out == "3412\n"


@pytest.mark.parametrize("target", [pytest.param("armv7m", marks=pytest.mark.full), "c"])
def test_order_31_with_a_long_key(tmp_path, target):
    source = tmp_path / "long.mask"
    source.write_text("export fn f(key: secret u32[88]) -> public u32 { return key[0] & key[87] }")
    key = random.Random(1).randbytes(4 * 88)
    result = maskc.run(source, {"key": key}, options=maskc.Options(order=31, target=target))
    assert result == bytes(a & b for a, b in zip(key[:4], key[-4:], strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([KEY], "block is missing: cipher takes key=HEX block=HEX"),
        ([KEY, BLOCK, "iv=00"], "no parameter 'iv'"),
        ([KEY, BLOCK, KEY], "key is given twice"),
        ([toy.KEY.hex(), BLOCK], "argument 1 is not of the form name=HEX"),
        ([KEY + "00", BLOCK], "takes 8 bytes (16 hex digits), not 9"),
        ([KEY + "0", BLOCK], "odd number of hex digits"),
        ([KEY.replace("f", "g"), BLOCK], "key is not hexadecimal"),
        ([KEY.replace("=", "=0x0x"), BLOCK], "key is not hexadecimal"),
    ],
)
def test_bad_arguments_are_refused_without_repeating_the_key(cli, arguments, message):
    outcome = cli("run", *CIPHER, *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert toy.KEY.hex()[:8] not in outcome.err


def test_an_argument_must_lie_in_its_field(cli):
    Path("f.mask").write_text(
        "field F = GF(2^4, 0x13)\nexport fn f(x: secret F[2]) -> secret F { return x[0] * x[1] }"
    )
    assert cli("run", "f.mask", "x=0802", "--target", "c").out == "03\n"
    assert "more than 4 bits" in cli("run", "f.mask", "x=0812").err


@both_targets
def test_firmware_runs_as_the_manual_says(cli, tmp_path, target):
    outcome = cli("build", *CIPHER, "--board", "mps2-an386", "-o", "fw/toy.elf", "--target", target, "--json")
    assert outcome.json == {"elf": "fw/toy.elf", "board": "mps2-an386", "symbol": "toy_cipher"}
    command = "qemu-system-arm -M mps2-an386 -display none -semihosting -kernel fw/toy.elf"
    assert execute(command.split(), tmp_path, f"{toy.KEY.hex()} {toy.BLOCK.hex()}\n", 30) == ANSWER + "\n"


def test_firmware_is_reproducible(cli):
    cli("build", *CIPHER, "-o", "first.elf")
    cli("build", *CIPHER, "-o", "second.elf")
    assert Path("first.elf").read_bytes() == Path("second.elf").read_bytes()


def test_firmware_replaces_neither_its_source_nor_a_special_file(cli):
    os.mkfifo("pipe")
    assert "overwrite its source" in cli("build", *CIPHER, "-o", "toy.mask").err
    assert "not a regular file" in cli("build", *CIPHER, "-o", "pipe").err
    assert Path("toy.mask").read_text() == toy.SOURCE
    assert Path("pipe").is_fifo()
