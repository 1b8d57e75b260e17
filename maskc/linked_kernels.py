"""Holds the kernels and tables in a user's firmware against those that the source and the flags give.

A proof alone would pass code that hides its secrets and computes something else.
"""

from collections.abc import Iterator
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_ARM as RELOCATIONS
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from maskc.boards import CORTEX_M4, STM32F405
from maskc.c_api import Api
from maskc.compiler.interface import RAM_TABLE
from maskc.toolchain import ARM_CC, compile_objects, scratch_folder
from maskc.verify.machine import Image

# Of "ELF for the Arm Architecture". An instruction is read as one little-endian word.
_WORD, _LOW, _HIGH = (RELOCATIONS[f"R_ARM_{name}"] for name in ("ABS32", "THM_MOVW_ABS_NC", "THM_MOVT_ABS"))
_BRANCHES = (RELOCATIONS["R_ARM_THM_CALL"], RELOCATIONS["R_ARM_THM_JUMP24"])
_FIELDS = {_WORD: 0xFFFFFFFF, _LOW: 0x70FF040F, _HIGH: 0x70FF040F, **dict.fromkeys(_BRANCHES, 0x2FFF07FF)}
_SRAM2_BYTES = 16 << 10


class _Placed(NamedTuple):
    section: int  # of our object
    address: int  # in the firmware


def first_difference(api: Api, image: Image) -> str | None:
    """Where the firmware's kernels, or the routines and tables that they reach, are not ours."""
    with scratch_folder() as folder:
        (name,) = compile_objects(ARM_CC, CORTEX_M4, {"kernels.S": api.translation.code}, folder)
        with (folder / name).open("rb") as file:
            ours = ELFFile(file)
            pending = [
                _Placed(entry["st_shndx"], image.symbol(entry.name).address - (entry["st_value"] & ~1))
                for entry in _symbols(ours).iter_symbols()
                if entry["st_info"]["type"] == "STT_FUNC" and entry["st_info"]["bind"] == "STB_GLOBAL"
                if entry.name in image.symbols
            ]
            for placed in pending:
                expected = bytearray(ours.get_section(placed.section).data())
                found = image.content(placed.address, len(expected))
                pending += [to for to in {*_relocate(ours, placed, expected, found)} if to not in pending]
                if found != expected:
                    at = next(n for n in range(len(expected)) if found[n : n + 1] != expected[n : n + 1])
                    return image.place(placed.address + at & 0xFFFFFFFE)
    return None


def _symbols(ours: ELFFile) -> SymbolTableSection:
    table = ours.get_section_by_name(".symtab")
    assert isinstance(table, SymbolTableSection)
    return table


def _relocate(ours: ELFFile, placed: _Placed, expected: bytearray, found: bytes) -> Iterator[_Placed]:
    """Copies each address that the linker has filled in to `expected`, and gives what must then lie there."""
    table = ours.get_section_by_name(f".rel{ours.get_section(placed.section).name}")
    low = {}
    for relocation in table.iter_relocations() if isinstance(table, RelocationSection) else ():
        at, kind, number = relocation["r_offset"], relocation["r_info_type"], relocation["r_info_sym"]
        target = _symbols(ours).get_symbol(number)
        blank, filled = (int.from_bytes(data[at : at + 4], "little") for data in (expected, found))
        expected[at : at + 4] = (blank & ~_FIELDS[kind] | filled & _FIELDS[kind]).to_bytes(4, "little")
        if kind == _LOW:
            low[number] = _immediate(filled)
            continue
        if kind == _HIGH:
            address = (_immediate(filled) << 16 | low.pop(number)) - _signed(_immediate(blank), 16)
        elif kind == _WORD:
            address = filled - blank
        else:
            address = (placed.address + at + _offset(filled) - _offset(blank)) | target["st_value"] & 1
        yield _Placed(target["st_shndx"], address - target["st_value"])


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _immediate(word: int) -> int:
    """Of MOVW or MOVT."""
    return (word & 15) << 12 | (word >> 10 & 1) << 11 | (word >> 28 & 7) << 8 | word >> 16 & 0xFF


def _offset(word: int) -> int:
    """Of BL or B.W."""
    sign = word >> 10 & 1
    i1, i2 = (word >> bit & 1 ^ sign ^ 1 for bit in (29, 27))
    return _signed(sign << 24 | i1 << 23 | i2 << 22 | (word & 0x3FF) << 12 | (word >> 16 & 0x7FF) << 1, 25)


def misplaced_table(api: Api, image: Image) -> str | None:
    """The proof finds a table in flash. One in another RAM than the stack has a bus that no clear reaches."""
    top = initial_stack(image)
    for name, table in image.symbols.items():
        if top and name.startswith(f"{RAM_TABLE}{api.name}_") and table.address >> 28 != top - 1 >> 28:
            return (
                f"the table {name} lies at {table.address:#010x}, in another memory than the stack, "
                f"which starts at {top:#010x}; link both into one block of RAM"
            )
    return None


def doubtful_stack(image: Image) -> str | None:
    """An ELF does not say which chip it is for."""
    top = initial_stack(image)
    if top and 0 < top - sum(STM32F405.ram) <= _SRAM2_BYTES:
        return (
            f"the stack starts at {top:#010x}. On an STM32F405, 407, 415 or 417 that is SRAM2, "
            "and the proof holds only if the shares lie there too"
        )
    return None


def initial_stack(image: Image) -> int | None:
    """From the vector table, if the firmware begins with one."""
    first = image.segments[0].address
    top, entry = (int.from_bytes(image.content(first + at, 4), "little") for at in (0, 4))
    return top if top % 4 == 0 and top >> 28 in (1, 2) and entry % 2 and image.content(entry, 1) else None
