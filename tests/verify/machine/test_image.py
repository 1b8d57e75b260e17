"""Loading ELF files, good and bad."""

import random
import struct

import pytest

from maskc.core.support.errors import MaskcError
from maskc.verify.machine import Fault, Image, Machine
from support.thumb import assemble, link

FUNCTIONS = {"f": "movs r0, #1; bx lr"}
DATA = ".section .rodata; table: .word 7; .data; variable: .word 8; .size variable, 4; .bss; zeros: .space 64"
SCRIPT = """SECTIONS {
    .text 0x1000 : { *(.text .rodata) }
    .data 0x20000000 : AT(0x2000) { *(.data) }
    .bss : { *(.bss) }
}"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    (folder / "flash.ld").write_text(SCRIPT)
    return assemble(folder, FUNCTIONS, f"-T{folder / 'flash.ld'}", data=DATA)


def test_segments_are_at_their_run_addresses(image):
    assert [(s.address, s.data[-4:], len(s.data), s.writable) for s in image.segments] == [
        (0x1000, b"\7\0\0\0", 8, False),
        (0x20000000, bytes(4), 68, True),
    ]
    assert Machine(image).read(image.symbol("variable").address, 4) == b"\x08\0\0\0"


def test_symbols(image):
    found = {name: (s.address, s.size, s.is_function) for name, s in image.symbols.items()}
    assert found["f"] == (0x1000, 4, True)
    assert found["variable"] == (0x20000000, 4, False)
    assert set(found) == {"f", "table", "variable", "zeros"}


def test_a_name_that_two_files_use(tmp_path):
    other = tmp_path / "other.s"
    other.write_text(".thumb; f: nop; .global g; g: nop; nop\n")
    image = assemble(tmp_path, {"f": "bx lr", "g": "bx lr"}, other)
    assert not image.symbol("g").is_function  # the global one
    with pytest.raises(MaskcError, match="several local symbols are named 'f'"):
        image.symbol("f")


def test_code_stays_read_only_in_a_segment_shared_with_data(tmp_path):
    script = tmp_path / "ram.ld"
    script.write_text("PHDRS { all PT_LOAD; } SECTIONS { .text : { *(.text .rodata) } :all }")
    image = assemble(tmp_path, FUNCTIONS, f"-T{script}", data=DATA)
    machine = Machine(image)
    machine.write(image.symbol("variable").address, b"x")
    assert machine.call("f").result == 1
    with pytest.raises(Fault, match="read-only"):
        machine.write(image.symbol("table").address, b"x")


def patched(content, offset, form, value):
    content = bytearray(content)
    struct.pack_into(form, content, offset, value)
    return content


FIRST_SEGMENT = 52


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda elf: b"", "not an ELF file"),
        (lambda elf: b":020000040800F2\r\n", "not an ELF file"),
        (lambda elf: elf[:30], "truncated"),
        (lambda elf: elf[: len(elf) // 2], "truncated"),
        (lambda elf: elf[:-1], "truncated"),
        (lambda elf: patched(elf, 18, "<H", 243), "not built for 32-bit little-endian ARM"),
        (lambda elf: patched(elf, 16, "<H", 1), "link it first"),
        (lambda elf: patched(elf, FIRST_SEGMENT + 8, "<I", 0x20000004), "overlap"),
        (lambda elf: patched(elf, FIRST_SEGMENT + 20, "<I", 0xF0000000), "more than 256 MiB"),
    ],
)
def test_a_bad_file_is_refused(image, tmp_path, spoil, message):
    (tmp_path / "bad.elf").write_bytes(spoil(image.path.read_bytes()))
    with pytest.raises(MaskcError, match=rf"bad\.elf: .*{message}"):
        Image.load(tmp_path / "bad.elf")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(MaskcError, match="No such file"):
        Image.load(tmp_path / "absent.elf")


def test_code_for_the_arm_instruction_set_is_refused(tmp_path):
    (tmp_path / "f.c").write_text("int f(void) { return 1; }")
    with pytest.raises(MaskcError, match="'f' is ARM code"):
        Image.load(link(tmp_path / "f.c", tmp_path / "f.elf", "-mcpu=cortex-a7", "-marm"))


@pytest.mark.parametrize("count", [150, pytest.param(5000, marks=pytest.mark.full)])
def test_random_damage_gives_no_other_exception(image, tmp_path, count):
    rng, content, refused = random.Random(1), image.path.read_bytes(), 0
    for _ in range(count):
        damaged = bytearray(content)
        for _ in range(4):
            damaged[rng.randrange(-600, 120)] = rng.getrandbits(8)  # where the headers and tables are
        (tmp_path / "damaged.elf").write_bytes(damaged)
        try:
            Image.load(tmp_path / "damaged.elf")
        except MaskcError:
            refused += 1
    assert refused > count // 10
