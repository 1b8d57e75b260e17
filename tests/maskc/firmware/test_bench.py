"""`maskc bench`, against the header's figures and an independent cycle model."""

import re
import runpy
from pathlib import Path

import pytest

import maskc
from maskc.firmware.cost import measure
from support import SHARED, needs_shared, toy
from support.c_programs import translate


def test_the_figures_agree_with_the_header(cli):
    cost = cli("bench", "toy.mask", "--fn", "encrypt", "--order", "2", "--json").json
    cli("compile", "toy.mask", "--fn", "encrypt", "--order", "2", "-o", ".")
    macros = {
        name: int(value) for name, value in re.findall(r"#define TOY_(\w+) (\d+)", Path("toy.h").read_text())
    }
    assert cost["random_bytes"] == 4 * macros["ENCRYPT_RANDOM_WORDS"]
    assert cost["refresh_random_bytes"] == 4 * macros["REFRESH_U32X3_RANDOM_WORDS"]
    assert 0 < cost["ram_bytes"] <= macros["ENCRYPT_STACK_BYTES"]
    assert (cost["input_bytes"], cost["output_bytes"]) == (3 * 12 + 8, 8)
    assert 0 < cost["refresh_cycles"] < cost["cycles"] <= cost["cycles_pessimistic"]


def test_the_text_says_that_it_is_a_model(cli):
    outcome = cli("bench", "toy.mask", "--fn", "expand", "--target", "c")
    assert outcome.status == 0
    assert "model" in outcome.out.splitlines()[0]
    assert re.search(r"\b24  bytes of output", outcome.out)


def test_code_bytes_leave_out_sharing_and_the_harness(tmp_path):
    source = tmp_path / "f.mask"
    sizes = []
    for words in 4, 40:  # only the kernels that share and refresh grow with it
        source.write_text(f"export fn f(x: secret u32[{words}]) -> secret u32 {{ return x[0] }}")
        sizes.append(maskc.bench(source).code_bytes)
    assert 16 < sizes[1] <= sizes[0] + 8 < 400


def test_wrong_code_gets_no_price(tmp_path, monkeypatch):
    monkeypatch.setattr("maskc.firmware.interpreted.interpret_all", lambda *_: [bytes(8)])
    with pytest.raises(RuntimeError, match="disagrees with the interpreter"):
        maskc.bench(toy.write(tmp_path), function="cipher")


@needs_shared
@pytest.mark.parametrize(
    ("source", "function"),
    [
        ("toy.mask", "cipher"),
        ("aes_bitsliced", "encrypt2"),
        pytest.param("aes", "encrypt", marks=pytest.mark.full),
    ],
)
def test_cycles_agree_with_the_yardstick(cli, source, function):
    cycles = cli("bench", source, "--fn", function, "--json").json["cycles"]
    symbol = cli("build", source, "--fn", function, "-o", "x.elf", "--json").json["symbol"]
    yardstick = runpy.run_path(str(SHARED / "tools" / "m4cycles.py"))["Machine"]("x.elf")
    buffers = [yardstick.alloc(4096) for _ in range(3)]
    run = yardstick.call(symbol, *buffers, yardstick.symbols["maskc_insecure_test_rng"])
    assert run.r0 == 0
    assert cycles == pytest.approx(run.cycles - run.by_function["maskc_insecure_test_fill"], rel=0.01)


def test_only_with_a_generator_is_there_a_total(cli):
    bench = ("bench", "toy.mask", "--fn", "encrypt", "--effort", "0")
    alone, whole = cli(*bench, "--json").json, cli(*bench, "--rng", "chacha8", "--json").json
    totals = {"total_cycles", "total_cycles_pessimistic", "refresh_total_cycles"}
    assert whole.keys() - alone.keys() == {"rng", *totals} and alone.items() <= whole.items()
    assert whole["cycles"] + 23 * whole["random_bytes"] // 4 < whole["total_cycles"]
    assert (
        whole["total_cycles"] - whole["cycles"]
        < whole["total_cycles_pessimistic"] - whole["cycles_pessimistic"]
    )
    assert whole["refresh_cycles"] + 23 * whole["refresh_random_bytes"] // 4 < whole["refresh_total_cycles"]
    text = cli(*bench, "--rng", "hardware").out
    assert "cycles in all" in text and "never makes it wait" in text


@pytest.mark.parametrize("subject", [("toy.mask", "--fn", "encrypt"), ("ascon", "--mode", "ascon")])
def test_there_is_no_total_for_a_generator_of_the_lab(cli, subject):
    outcome = cli("bench", *subject, "--rng", "zero")
    assert outcome.status == 2 and "chacha, chacha8, hardware, test" in outcome.err


@pytest.mark.full
def test_a_mode_has_a_total_too(cli):
    flags = ("--message-bytes", "32", "--effort", "0", "--rng", "chacha8", "--json")
    priced = cli("bench", "ascon", "--mode", "ascon", *flags).json
    assert 24 < (priced["total_cycles"] - priced["cycles"]) / (priced["random_bytes"] / 4) < 45
    assert priced["total_cycles_per_byte"] == round(priced["total_cycles"] / 32, 1)


@pytest.mark.full
def test_skimming_finds_the_same_total(tmp_path):
    api = translate(toy.write(tmp_path), functions=["cipher"], scheme="rpc:level=2", effort=0)
    skimmed, stepped = (measure(api, api.exports["cipher"], skim=s, rng="chacha8") for s in (True, False))
    assert skimmed.total_cycles == stepped.total_cycles > 2 * stepped.cycles


@needs_shared
@pytest.mark.parametrize(
    ("rng", "order"),
    [
        ("chacha8", 1),
        *(
            pytest.param(*each, marks=pytest.mark.full)
            for each in (("chacha8", 3), ("chacha", 1), ("hardware", 2), ("test", 1))
        ),
    ],
)
def test_the_total_is_the_mean_of_many_calls_of_the_firmware_on_the_yardstick(cli, rng, order):
    flags = ("toy.mask", "--fn", "cipher", "--order", order, "--effort", "0", "--rng", rng, "--json")
    total = cli("bench", *flags).json["total_cycles"]
    symbol = cli("build", *flags, "--board", "stm32f405", "-o", "x.elf").json["symbol"]
    yardstick = runpy.run_path(str(SHARED / "tools" / "m4cycles.py"))["Machine"]("x.elf")
    yardstick.uc.mem_map(0x40023000, 0x1000)
    yardstick.uc.mem_write(0x40023800, (3 << 24).to_bytes(4, "little"))  # the PLL is locked
    assert yardstick.call("maskc_generator_start").r0 == 0
    arguments = [*(yardstick.alloc(256) for _ in range(3)), yardstick.symbols["maskc_generator"]]
    # The start has paid for the first key, so the first calls would lower the mean.
    runs = [yardstick.call(symbol, *arguments) for _ in range(256)][128:]
    assert not any(run.r0 for run in runs)
    assert total == pytest.approx(sum(run.cycles for run in runs) / len(runs), rel=0.01)
