"""`maskc bench` and `maskc build` of exports with run-time control, and `build --mode`."""

import hmac
import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from maskc.core.support.toolchain import execute
from maskc.firmware.boards import MPS2_AN386
from maskc.firmware.runners import qemu_command
from support import packets
from support.compiling import needs_arm
from support.serial_targets import V1, V2, connect, on_qemu
from support.stm32_model import Chip

pytestmark = needs_arm
full = pytest.mark.full
SEAL = ("packets.mask", "--effort", "0", "--fn", "seal", "--setup", "set_key", "tag_size=3")


@pytest.fixture(autouse=True)
def _source(cli):
    packets.write(".")


def lines(elf, *cases):
    text = "".join(f"{case.hex()}\n" for case in cases)
    return list(map(bytes.fromhex, execute(qemu_command(MPS2_AN386, Path(elf)), Path(), text, 60).split()))


def test_bench_prices_the_export_after_its_set_up(cli):
    cost = cli("bench", *SEAL, "aad=", "--message-bytes", 40, "--profile", "--json").json
    assert [cost[key] for key in ("message_bytes", "input_bytes", "output_bytes")] == [40, 40, 43]
    kinds = cost["profile"]["kinds"]
    assert sum(kinds.values()) == cost["cycles"] and kinds["control"] > 40 * 5 and kinds["arithmetic"]
    assert cost["setup_cycles"] and cost["context_bytes"] < cost["ram_bytes"]


@full
def test_bench_takes_a_fixed_export_with_several_results(cli):
    assert cli("bench", "packets.mask", "--fn", "split", "--effort", 0, "--json").json["output_bytes"] == 16


@full
def test_bench_counts_the_refresh_of_each_secret_element(cli):
    flags = ("packets.mask", "--effort", "0", "--fn", "pick", "at=1", "--rng", "test")
    short, long = (cli("bench", *flags, "--message-bytes", size, "--json").json for size in (8, 24))
    assert long["refresh_random_bytes"] == 3 * short["refresh_random_bytes"] > 0
    assert long["total_cycles"] > long["cycles"] == short["cycles"] and "setup_cycles" not in long
    assert "One call of pick on 1,024 bytes" in cli("bench", *flags).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("bench --fn seal", "give tag_size=NUMBER"),
        ("bench --fn seal tag_size=3", "seal fails with MASKC_ERROR_ORDER; --setup"),
        ("bench --fn seal --setup set_key tag_size=9", "seal fails with MASKC_ERROR_LENGTH; NAME=VALUE"),
        ("bench --fn seal --setup nothing tag_size=3", "nothing"),
        ("bench --fn seal tag_size=x", "tag_size is an int"),
        ("bench --fn seal size=3", "there is no parameter 'size'; there are: tag_size, aad, text"),
        ("bench --fn spread", "give more=HEX"),
        ("bench --fn pick at=0 --message-bytes 6", "has 4 bytes: give --message-bytes a multiple"),
        ("bench --fn pick at=0 --message-bytes 0", "--message-bytes is from 1 to"),
        ("bench --fn begin size=0 --message-bytes 4", "--message-bytes needs --mode, or"),
        ("bench --fn split y=00000000", "split has no run-time control"),
        ("bench --mode gcm at=0", "name=VALUE does not go with --mode"),
        ("build -o x.elf --mode gcm --setup begin", "--setup does not go with --mode"),
        ("build -o x.elf --fn spread --effort 0", "`more` decides a result's length"),
    ],
)
def test_what_lacks_a_value_or_cannot_run_is_refused(cli, flags, message):
    command, *rest = flags.split()
    outcome = cli(command, "packets.mask", *rest)
    assert outcome.status == 2 and message in outcome.err


def test_a_build_sets_up_before_each_call(cli):
    outcome = cli("build", *SEAL, "aad=0000", "--message-bytes", 5, "-o", "x.elf", "--json")
    assert (outcome.json["parameters"], outcome.json["result_bytes"]) == ({"key": 4, "aad": 2, "text": 5}, 8)
    answers = lines("x.elf", packets.KEY + b"ab" + b"hello", bytes(4) + b"\1\2" + b"hello")
    assert answers == [b"".join(packets.sealed(3, b"ab", b"hello")), b"hello\3\0\0"]


@full
@pytest.mark.parametrize(
    ("flags", "request_", "answer"),
    [
        ("--fn pick at=2", b"abcdefghijklmnop", b"ijkl"),
        ("--fn spread more=02 --message-bytes 8", b"abcdefgh", b"abef\0\0"),
        ("--fn split --target c", b"abcd    ", b"ABCDabcd    "),
    ],
)
def test_each_kind_of_export_runs_on_a_board(cli, flags, request_, answer):
    cli("build", "packets.mask", "--effort", 0, *flags.split(), "--board", "stm32f405", "-o", "x.elf")
    assert Chip(Path("x.elf")).exchange(request_.hex().encode() + b"\n").split()[-1].decode() == answer.hex()


@full
def test_a_build_that_would_always_fail_says_so(cli, caplog):
    cli("build", *SEAL[:5], "tag_size=3", "--message-bytes", 1, "--board", "stm32f405", "-o", "x.elf")
    assert "seal fails with MASKC_ERROR_ORDER" in caplog.text
    assert Chip(Path("x.elf")).exchange(b"0000\n").endswith(b"error: the function returned status 6\r\n")


@full
def test_the_report_proves_the_firmware_and_has_no_secret_of_the_command(cli):
    outcome = cli("build", *SEAL, "key=c0ffee00", "--require-proof", "-o", "x.elf")
    report = json.loads(Path("x.report.json").read_text())
    assert (outcome.status, report["verdict"]) == (0, "secure") and report["build"]["elf_sha256"]
    assert "--setup set_key" in report["build"]["command"]
    assert report["build"]["command"].endswith(" key=00000000 tag_size=3")


@full
@pytest.mark.parametrize("protocol", [V1, V2])
def test_a_mode_encrypts_for_chipwhisperer_inside_the_trigger(cli, protocol):
    board = ("--board", "cw308-stm32f4", "--rng", "test", "--protocol", protocol)
    cli(
        "build", "aes_bitsliced", "--mode", "gcm", "--effort", 0, "--message-bytes", 20, *board, "-o", "x.elf"
    )
    assert '"iv"' in Path("x_capture.py").read_text().replace("'", '"')
    with on_qemu(Path("x.elf"), protocol) as port:
        target = connect(port, protocol)
        for key in bytes(range(16)), bytes(range(50, 66)):
            iv, text = key[4:], bytes(range(20))
            target.set_key(bytearray(key))
            target.simpleserial_write("p", bytearray(iv + text))
            assert bytes(target.simpleserial_read("r", 36)) == AESGCM(key).encrypt(iv, text, None)
        assert port.pulses >= 2


@full
def test_a_mac_with_a_secret_sequence_for_its_key(cli):
    sizes = cli("build", "sha256", "--mode", "hmac", "--effort", 0, "-o", "x.elf", "--json").json[
        "parameters"
    ]
    key, message = bytes(range(sizes["key"])), b"sixteen bytes..."
    assert lines("x.elf", key + message) == [hmac.digest(key, message, "sha256")]


@full
def test_a_mode_is_proved_in_its_firmware(cli):
    flags = ("--mode", "ctr", "--effort", 0, "--board", "stm32f405", "--require-proof")
    assert cli("build", "aes_bitsliced", *flags, "-o", "x.elf").status == 0
    report = json.loads(Path("x.report.json").read_text())
    assert report["verdict"] == "secure" and "--mode ctr" in report["build"]["command"]
    key, counter, text = (bytes(range(start, start + 16)) for start in (0, 30, 60))
    answer = Chip(Path("x.elf")).exchange((key + counter + text).hex().encode() + b"\n").split()[-1]
    assert answer.decode() == Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(text).hex()
