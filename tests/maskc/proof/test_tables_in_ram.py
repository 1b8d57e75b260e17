"""Where tables lie, on both targets, and where our linker scripts put the stack."""

import re
from pathlib import Path

import pytest

from maskc.verify.machine import Image
from support import ROOT
from support.compiling import function, needs_arm

pytestmark = needs_arm

SOURCE = "const T: u8[4] = [7, 1, 200, 9]\n" + function(
    "(x: secret F, y: secret F, p: public u8) -> secret F", "x * y ** 2 + F(T[p & 3])"
)
SRAM1 = range(0x20000000, 0x20000000 + (112 << 10) + 1)  # RM0090, section 2.3.1


@pytest.fixture(autouse=True)
def program(cli):
    Path("t.mask").write_text(SOURCE)


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_only_the_tables_that_shares_index_are_in_ram_with_the_stack(cli, target):
    def places(*flags):
        cli("build", "t.mask", "--target", target, "--board", "stm32f405", "-o", "t.elf", *flags)
        image = Image.load("t.elf")
        assert image.symbol("maskc_stack_top").address in SRAM1
        return sorted(symbol.address in SRAM1 for name, symbol in image.symbols.items() if "table_" in name)

    assert places() == [False, True, True]
    assert places("--tables", "flash") == [False] * 3


@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_bench_counts_their_ram(cli, target):
    in_ram, in_flash = (
        cli("bench", "t.mask", "--target", target, "--tables", place, "--json").json
        for place in ("ram", "flash")
    )
    assert (in_ram["table_ram_bytes"], in_flash["table_ram_bytes"]) == (256 + 1536, 0)
    assert in_ram["ram_bytes"] - in_flash["ram_bytes"] == pytest.approx(256 + 1536, abs=32)
    assert in_ram["code_bytes"] > 256 + 1536


def test_the_header_says_where_they_lie(cli):
    def header(*flags):
        cli("compile", "t.mask", "-o", "out", *flags)
        return " ".join(Path("out/t.h").read_text().replace("\n *", "").split())

    assert "1,792 bytes" in header() and "the stack and those tables into one block of RAM" in header()
    assert "only on a part with no data cache" in header("--tables", "flash")


def test_the_proof_covers_them_where_they_lie(cli):
    for flags in (), ("--tables", "flash"):
        report = cli("verify", "t.mask", "--binary", "--json", *flags).json
        assert report["verdict"] == "secure"
        assert ("Flash is taken to have no cache." in report["coverage"]) == bool(flags)


def test_an_elf_with_its_tables_in_flash_is_proved_only_for_a_part_without_cache(cli):
    arguments = [word for each in ("out:8", "secret:4x2", "rng") for word in ("--arg", each)]
    Path("s.mask").write_text(function("(x: secret F) -> secret F", "x ** 2"))

    def verdict(built, *flags):
        cli("build", "s.mask", "--tables", built, "-o", "s.elf")
        return cli("verify", "s.elf", "--fn", "s_f_kernel", *arguments, *flags, "--json").json["verdict"]

    assert [verdict("ram"), verdict("flash"), verdict("flash", "--tables", "flash")] == [
        "secure",
        "unproven",
        "secure",
    ]


def test_the_example_keeps_to_one_block():
    script = (ROOT / "examples/firmware/stm32f405.ld").read_text()
    origin, length = re.search(r"RAM .*ORIGIN = (\w+), LENGTH = (\d+)K", script).groups()
    assert int(origin, 0) in SRAM1 and int(origin, 0) + (int(length) << 10) in SRAM1
