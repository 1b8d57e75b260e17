"""`maskc build` for real boards, and the generators that `maskc compile` adds."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import maskc
from maskc.core.support.toolchain import ARM_CC, execute
from maskc.firmware import boards
from maskc.firmware.boards import STM32F405
from support import toy
from support.c_programs import translate
from support.compiling import needs_arm
from support.serial_targets import link_strictly, on_qemu
from support.stm32_model import RAM, Chip, Usart

pytestmark = needs_arm
BUILD = ("build", "toy.mask", "--fn", "cipher", "--effort", "0")
STM32 = ("--board", "stm32f405")
CASE = f"{toy.KEY.hex()} {toy.BLOCK.hex()}".encode()
ANSWER = toy.cipher(toy.KEY, toy.BLOCK).hex().encode() + b"\r\n"


def bytes_of_intel_hex(text):
    """Its first address, and its data, which must have no gap."""
    records = [bytes.fromhex(line.removeprefix(":")) for line in text.split()]
    assert all(sum(record) % 256 == 0 for record in records) and records[-1][3] == 1
    memory, page = {}, 0
    for _, high, low, kind, *data, _ in records:
        if kind == 4:
            page = int.from_bytes(data) << 16
        elif kind == 0:
            memory.update(enumerate(data, page + 256 * high + low))
    return min(memory), bytes(memory[at] for at in range(min(memory), max(memory) + 1))


@pytest.mark.parametrize(
    ("board", "protocol", "more"),
    [("stm32f405", "lines", {}), ("cw308-stm32f4", "simpleserial-2.1", {"capture": "fw/a.1_capture.py"})],
)
def test_a_real_board_gets_the_same_image_in_three_formats(cli, board, protocol, more):
    outcome = cli(*BUILD, "--board", board, "-o", "fw/a.1.elf", "--json")
    image = Path("fw/a.1.bin").read_bytes()
    files = {kind: f"fw/a.1.{kind}" for kind in ("elf", "hex", "bin")} | more
    choices = {"board": board, "rng": "hardware", "protocol": protocol, "masks_off_command": False}
    sizes = {"flash_bytes": len(image), "ram_bytes": outcome.json["ram_bytes"]}
    assert outcome.json == {**files, **choices, **sizes, "symbol": "toy_cipher"}
    assert bytes_of_intel_hex(Path("fw/a.1.hex").read_text()) == (0x08000000, image)
    assert Chip(Path("fw/a.1.elf")).cpu.mem_read(0x08000000, len(image)) == image
    assert int.from_bytes(image[:4], "little") == 0x2001C000
    cli(*BUILD, "--board", board, "-o", "again")
    assert Path("again.bin").read_bytes() == image


@pytest.mark.full
def test_the_raw_image_runs_on_qemu_with_the_test_generator_and_warns(cli, caplog):
    cli(*BUILD, *STM32, "--rng", "test", "-o", "x.elf")
    assert "Never ship" in caplog.text
    with on_qemu(Path("x.bin")) as port:
        assert b"predictable" in port.read_through(b"ready\r\n")
        port.send(CASE + b"\n\4")
        assert port.read_through(b"\n") == ANSWER and port.process.wait(60) == 0


@pytest.mark.parametrize(("board", "rng"), [("stm32f405", "hardware"), ("cw308-stm32f4", "chacha")])
def test_on_qemu_a_real_generator_is_reported_as_failed(cli, board, rng):
    cli(*BUILD, "--board", board, "--rng", rng, "--protocol", "lines", "-o", "x.elf")
    failure = b"error: the random generator failed: its clock did not start\r\n"
    with on_qemu(Path("x.elf")) as port:
        assert b"ready" not in port.read_through(failure)
        port.send(CASE + b"\n\4")
        assert port.read_through(b"\n") == failure and port.process.wait(60) == 0


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    api = translate(toy.write(folder), functions=["cipher"], effort=0)
    return link_strictly(api, folder, "lines", "hardware", "stm32f405")


def test_lines_as_people_type_them(terminal):
    chip = Chip(terminal)
    assert chip.exchange() == b"ready\r\n"
    assert 16e6 / chip.usart.read(Usart.BRR) == pytest.approx(115200, rel=0.01) and chip.port.mode(12) == 0
    for line in (CASE + b"\r", b"\n \t\n" + CASE.upper() + b" \r\n", CASE.replace(b" ", b"\t") + b"\n"):
        assert chip.exchange(line) == ANSWER
    for line, cause in (CASE[:-1], b"too short"), (CASE * 9, b"too long"), (b"0x" + CASE, b"not hexadecimal"):
        assert chip.exchange(line + b"\r\n" + CASE + b"\r\n") == b"error: the line is %s\r\n" % cause + ANSWER


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("seed", b"its noise source is stuck"),
        ("clock", b"its clock is too slow"),
        ("silence", b"it gives no word"),
        ("zero", b"it gives zeros"),
        ("repeat", b"it repeated a word"),
    ],
)
def test_each_failure_of_the_generator_is_named_in_place_of_a_result(terminal, fault, cause):
    chip = Chip(terminal)
    chip.exchange()
    chip.generator.inject(fault, 5, lasting=True)
    assert chip.exchange(CASE + b"\n") == b"error: the random generator failed: %s\r\n" % cause
    chip.generator.lasting = None
    assert chip.exchange(CASE + b"\n") == ANSWER


@pytest.mark.full
@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_the_stated_ram_is_enough(cli, target):
    flags = ("--rng", "chacha", "--order", "3", "--target", target)
    stated = cli(*BUILD, *STM32, *flags, "-o", "x.elf", "--json").json["ram_bytes"]
    chip = Chip(Path("x.elf"))
    assert chip.exchange(CASE + b"\n").endswith(ANSWER)
    assert stated - 2048 < chip.symbols["maskc_bss_end"] - RAM + chip.stack_used <= stated


def program(flash, ram):
    return {
        "maskc_console.h": "void maskc_console_complain(const char *); int maskc_console_get(void);\n"
        "void maskc_console_put(char);\n",
        "main.c": f"const char table[{flash}] = {{1}}; char buffer[{ram}]; volatile int i;\n"
        "int main(void) { return buffer[i] = table[i]; }\n",
    }


def test_a_program_that_does_not_fit_is_told_exactly_by_how_much(tmp_path):
    with pytest.raises(maskc.MaskcError, match="does not fit stm32f405") as refusal:
        STM32F405.link(program(1 << 20, 120_000), tmp_path, stack_bytes=20_000)
    flash, ram = (int(x.replace(",", "")) for x in re.findall(r"short by ([\d,]+) ", str(refusal.value)))
    fitting = program((1 << 20) - flash, 120_000)
    STM32F405.link(fitting, tmp_path, stack_bytes=20_000 - ram)
    with pytest.raises(maskc.MaskcError, match=r"405: RAM is short by 1 bytes \(114,689 needed"):
        STM32F405.link(fitting, tmp_path, stack_bytes=20_001 - ram)
    with pytest.raises(maskc.MaskcError, match="405: flash is short by 4 bytes"):
        STM32F405.link(program((1 << 20) - flash + 4, 120_000), tmp_path, stack_bytes=0)


@pytest.mark.full
def test_a_build_that_does_not_fit_leaves_the_earlier_one(cli, monkeypatch):
    Path("x.hex").write_text(":00000001FF")
    monkeypatch.setitem(boards._BOARDS, "stm32f405", replace(STM32F405, ram=boards.MemoryRegion(RAM, 1024)))
    outcome = cli(*BUILD, *STM32, "-o", "x.elf")
    assert outcome.status == 2 and "RAM is short by" in outcome.err
    assert Path("x.hex").read_text() == ":00000001FF" and not Path("x.elf").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rng", "hardware"], "needs --board stm32f405 or cw308-stm32f4"),
        (["--protocol", "simpleserial-2.1"], "needs --board"),
        ([*STM32, "--rng", "zero"], "chacha, chacha8, hardware, test"),
        ([*STM32, "--protocol", "2.1"], "simpleserial-1.1, simpleserial-2.1"),
        ([*STM32, "--masks-off-command"], "needs --protocol"),
        ([*STM32, "--mode", "gcm"], "--fn does not go with --mode"),
        ([*STM32, "-o", "x.hex"], "give x.elf"),
        ([*STM32, "-o", "toy.mask"], "overwrite its source"),
        ([*STM32, "-o", "."], "not a regular file"),
        (["--board", "cw308-stm32f4"], "x_capture.py was not written by maskc"),
    ],
)
def test_what_cannot_be_built_is_refused(cli, flags, message):
    Path("x_capture.py").write_text("mine")
    outcome = cli(*BUILD, "-o", "x.elf", *flags)
    assert outcome.status == 2 and message in outcome.err
    assert sorted(path.name for path in Path().iterdir()) == ["toy.mask", "x_capture.py"]


COMPILE = ("compile", "toy.mask", "--fn", "expand", "--effort", "0", "-o", "out")


@pytest.mark.parametrize(
    ("flags", "sources"),
    [
        ([], []),
        pytest.param(STM32, ["stm32f4_rng"], marks=pytest.mark.full),
        pytest.param(["--rng", "chacha"], ["chacha"], marks=pytest.mark.full),
        (["--board", "cw308-stm32f4", "--rng", "chacha"], ["chacha", "stm32f4_rng"]),
        (["--rng", "chacha8"], ["chacha8"]),
        (["--rng", "test"], ["insecure_test_rng"]),
    ],
)
def test_compile_adds_the_generators_that_are_asked_for(cli, tmp_path, flags, sources):
    for _ in range(2):  # the second time comes from the cache, and replaces the files
        written = cli(*COMPILE, *flags, "--json").json["files"]
    own = sorted(path for path in written if re.fullmatch(r"out/maskc_.*\.c", path))
    assert own == [f"out/maskc_{source}.c" for source in sources]
    execute(
        [ARM_CC.find(), "-mcpu=cortex-m4", "-ffreestanding", "-fsyntax-only", "out/toy.c", *own], tmp_path
    )
    options = maskc.Options(effort=0)
    choices = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
    assert (
        list(map(str, maskc.compile("toy.mask", "out", function="expand", options=options, **choices)))
        == written
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rng", "hardware"], "needs --board"),
        (["--board", "mps2-an386"], "has no generator"),
        ([*STM32, "--emit", "share"], "--emit does not go with --board"),
    ],
)
def test_compile_refuses_a_generator_that_there_is_not(cli, flags, message):
    outcome = cli(*COMPILE, *flags)
    assert outcome.status == 2 and message in outcome.err and not Path("out").exists()
