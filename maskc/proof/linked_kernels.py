"""Holds the kernels in a user's firmware against those that the source and the flags give.

A proof alone would pass code that hides its secrets and computes something else.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_ARM as RELOCATIONS
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection
from numpy.typing import NDArray

from maskc.capi.declarations import Api
from maskc.core.chip.leakage import VALUE
from maskc.core.interface import Purpose
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import ARM_CC, compile_objects, scratch_folder
from maskc.firmware.boards import CORTEX_M4
from maskc.firmware.export_target import export_target
from maskc.lab.traces.recording import MOST_STEPS, Recording
from maskc.lab.traces.source import InputPlan
from maskc.lab.traces.stimuli import Stimuli
from maskc.lab.traces.tape import Player, Tape
from maskc.lab.traces.target import TracedCode
from maskc.proof.machine_code import linked
from maskc.verify.machine import Image

# Of "ELF for the Arm Architecture". An instruction is read as one little-endian word.
_WORD, _LOW, _HIGH = (RELOCATIONS[f"R_ARM_{name}"] for name in ("ABS32", "THM_MOVW_ABS_NC", "THM_MOVT_ABS"))
_BRANCHES = (RELOCATIONS["R_ARM_THM_CALL"], RELOCATIONS["R_ARM_THM_JUMP24"])
_FIELDS = {_WORD: 0xFFFFFFFF, _LOW: 0x70FF040F, _HIGH: 0x70FF040F, **dict.fromkeys(_BRANCHES, 0x2FFF07FF)}
_CONDITIONAL = RELOCATIONS["R_ARM_THM_JUMP19"]
_FIELDS[_CONDITIONAL] = 0x2FFF043F
_RUNS = 128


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


def computes_otherwise(api: Api, image: Image) -> str | None:
    """For the C target, whose bytes are the user's compiler's: a kernel that gives other shares than ours."""
    with linked(api) as ours:
        for kernel in api.translation.kernels:
            if kernel.purpose is Purpose.EXPORT and kernel.symbol in image.symbols:
                try:
                    expected, found = (
                        _results(export_target(api, kernel.name, each, VALUE)) for each in (ours, image)
                    )
                except MaskcError as error:
                    return f"{kernel.symbol} ({error})"
                if not np.array_equal(expected, found):
                    return kernel.symbol
    return None


def _results(target: TracedCode) -> NDArray[np.uint32]:
    """The words of the result, share by share, for seeded inputs and masks."""
    stimuli = Stimuli(
        target, InputPlan(random=frozenset(port.name for port in target.inputs.values())), "uniform", 0
    )
    recording = Recording(target, stimuli)
    recording.advance(MOST_STEPS + 1)
    words = [word for output in target.outputs for word in recording.output(output.position)]
    player = Player(Tape(words, stimuli.row_of), [np.array([word.number for word in words], np.int32)])
    return next(values[rows] for values, rows in player.play(stimuli.make(_RUNS, recording.draws, [0]).words))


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
            offset = _conditional_offset if kind == _CONDITIONAL else _offset
            address = (placed.address + at + offset(filled) - offset(blank)) | target["st_value"] & 1
        yield _Placed(target["st_shndx"], address - target["st_value"])


def _signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def _immediate(word: int) -> int:
    """Of MOVW or MOVT."""
    return (word & 15) << 12 | (word >> 10 & 1) << 11 | (word >> 28 & 7) << 8 | word >> 16 & 0xFF


def _conditional_offset(word: int) -> int:
    """Of B<cond>.W."""
    high = (word >> 10 & 1) << 2 | (word >> 27 & 1) << 1 | word >> 29 & 1
    return _signed(high << 18 | (word & 0x3F) << 12 | (word >> 16 & 0x7FF) << 1, 21)


def _offset(word: int) -> int:
    """Of BL or B.W."""
    sign = word >> 10 & 1
    i1, i2 = (word >> bit & 1 ^ sign ^ 1 for bit in (29, 27))
    return _signed(sign << 24 | i1 << 23 | i2 << 22 | (word & 0x3FF) << 12 | (word >> 16 & 0x7FF) << 1, 25)
