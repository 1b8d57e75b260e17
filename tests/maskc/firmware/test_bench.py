"""`maskc bench`, against the header's figures and an independent cycle model."""

import re
import runpy
from pathlib import Path

import pytest

import maskc
from support import SHARED, needs_shared, toy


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
    monkeypatch.setattr("maskc.firmware.cost.interpret", lambda *_: bytes(8))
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
