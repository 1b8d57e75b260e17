"""The boards that firmware is linked for. A board is a folder in runtime/boards/ and an entry here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from maskc.capi import c_sources
from maskc.capi.declarations import Api
from maskc.capi.functions import CFunction
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import ARM_CC, compile_objects, execute

CORTEX_M4 = ("-mcpu=cortex-m4", "-mthumb", "-ffreestanding")
BARE_LINK = ("-nostdlib", "-Wl,--gc-sections", "-Wl,-z,noexecstack")
_COMMON_FILES = ("maskc_board.h", "maskc_startup.c")
_HARNESS_STACK = 1024  # main(), the console and the generator
_KIB, _MIB = 1 << 10, 1 << 20


class MemoryRegion(NamedTuple):
    start: int
    size: int


class Usage(NamedTuple):
    flash_bytes: int
    data_bytes: int
    stack_bytes: int

    @property
    def ram_bytes(self) -> int:
        return self.data_bytes + self.stack_bytes


@dataclass(frozen=True)
class Board:
    name: str
    files: tuple[str, ...]  # a console and an exit
    qemu_machine: str
    flash: MemoryRegion
    ram: MemoryRegion
    default_protocol: str | None = None  # None if it is only emulated, and has no serial port or generator
    defines: tuple[str, ...] = ()

    @property
    def is_real(self) -> bool:
        return self.default_protocol is not None

    def link(
        self, files: Mapping[str, str], folder: Path, stack_bytes: int, flags: Sequence[str] = ()
    ) -> Path:
        """Builds a program that has a main() into an ELF in `folder`, where its objects stay too."""
        elf = self.link_any_size(files, folder, flags)
        self.require_fit(self.usage(elf, stack_bytes))
        return elf

    def link_harness(self, api: Api, function: CFunction, folder: Path) -> Path:
        return self.link(c_sources.harness(api, function), folder, harness_stack(api))

    def link_any_size(self, files: Mapping[str, str], folder: Path, flags: Sequence[str] = ()) -> Path:
        own = c_sources.runtime_files(*(f"boards/{file}" for file in (*_COMMON_FILES, *self.files)))
        own["maskc_layout.ld"] = c_sources.render("boards/maskc_layout.ld.j2", board=self)
        objects = compile_objects(ARM_CC, [*CORTEX_M4, *self.defines, *flags], {**files, **own}, folder)
        link = [*CORTEX_M4, *flags, *BARE_LINK, "-T", "maskc_layout.ld"]
        execute([ARM_CC.find(), *link, *objects, "-lgcc", "-o", "firmware.elf"], folder)
        return folder / "firmware.elf"

    def usage(self, elf: Path, stack_bytes: int) -> Usage:
        with elf.open("rb") as file:
            segments = list(ELFFile(file).iter_segments("PT_LOAD"))
        flash_end = max(each["p_paddr"] + each["p_filesz"] for each in segments if each["p_filesz"])
        ram_end = max(self.ram.start, *(each["p_vaddr"] + each["p_memsz"] for each in segments))
        return Usage(flash_end - self.flash.start, ram_end - self.ram.start, stack_bytes)

    def require_fit(self, usage: Usage) -> None:
        def excess(memory: str, needed: int, size: int, parts: str = "") -> list[str]:
            text = f"{memory} is short by {needed - size:,} bytes ({needed:,} needed{parts}; {size:,} there)"
            return [text] * (needed > size)

        parts = f": {usage.data_bytes:,} of data and {usage.stack_bytes:,} of stack"
        flash = excess("flash", usage.flash_bytes, self.flash.size)
        ram = excess("RAM", usage.ram_bytes, self.ram.size, parts)
        if flash or ram:
            advice = "--optimize size, or a lower order" if flash else "a lower order, or a smaller export"
            raise MaskcError(
                f"the firmware does not fit {self.name}: {', and '.join(flash + ram)}. Try {advice}"
            )


def keeping_kernels(api: Api) -> list[str]:
    """Flags for the linker, since the harness does not call them all."""
    symbols = [kernel.symbol for kernel in api.translation.kernels]
    symbols += [entry.code.symbol for entry in api.entries.values()]
    return [f"-Wl,--undefined={symbol}" for symbol in symbols]


def harness_stack(api: Api) -> int:
    return _HARNESS_STACK + api.stack_bytes


# Of the two blocks of SRAM on QEMU's Cortex-M4 board, the first stands in for flash.
MPS2_AN386 = Board(
    "mps2-an386",
    ("mps2_an386/maskc_semihosting.c",),
    "mps2-an386",
    flash=MemoryRegion(0, 4 * _MIB),
    ram=MemoryRegion(0x20000000, 4 * _MIB),
)
STM32F405 = Board(
    "stm32f405",
    ("maskc_port.h", "stm32f4/maskc_stm32f4.c"),
    "netduinoplus2",
    flash=MemoryRegion(0x08000000, _MIB),
    ram=MemoryRegion(0x20000000, 112 * _KIB),  # SRAM1. A clear in SRAM2 or CCM would not reach its bus
    default_protocol="lines",
)
CW308_STM32F4 = replace(
    STM32F405,
    name="cw308-stm32f4",
    default_protocol="simpleserial-2.1",
    defines=("-DMASKC_EXTERNAL_HZ=7372800",),  # from the scope
)
_BOARDS = {board.name: board for board in (MPS2_AN386, STM32F405, CW308_STM32F4)}
REAL_BOARDS = " or ".join(name for name, board in _BOARDS.items() if board.is_real)


def find_board(name: str) -> Board:
    if name not in _BOARDS:
        raise MaskcError(f"there is no board {name!r}; the boards are: {', '.join(_BOARDS)}")
    return _BOARDS[name]
