"""The boards that firmware is linked for. A board is a folder in runtime/boards/ and an entry here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from maskc import c_sources
from maskc.c_api import Api, Function
from maskc.compiler.errors import MaskcError
from maskc.toolchain import ARM_CC, compile_objects, execute

CORTEX_M4 = ("-mcpu=cortex-m4", "-mthumb", "-ffreestanding")
BARE_LINK = ("-nostdlib", "-Wl,--gc-sections", "-Wl,-z,noexecstack")
_COMMON_FILES = ("maskc_board.h", "maskc_startup.c", "maskc_sections.ld")
_HARNESS_STACK = 1024  # main(), the console and the test generator


@dataclass(frozen=True)
class Board:
    files: tuple[str, ...]  # a console, an exit, and maskc_memory.ld
    qemu_machine: str

    def link(
        self, files: Mapping[str, str], folder: Path, stack_bytes: int, flags: Sequence[str] = ()
    ) -> Path:
        """Builds a program that has a main() into an ELF in `folder`, where its objects stay too."""
        own = c_sources.runtime_files(*(f"boards/{file}" for file in (*_COMMON_FILES, *self.files)))
        objects = compile_objects(ARM_CC, [*CORTEX_M4, *flags], {**files, **own}, folder)
        layout = [f"-Wl,--defsym=maskc_stack_bytes={stack_bytes}", "-T", "maskc_memory.ld"]
        elf = "firmware.elf"
        execute(
            [ARM_CC.find(), *CORTEX_M4, *flags, *BARE_LINK, *layout, *objects, "-lgcc", "-o", elf], folder
        )
        return folder / elf

    def link_harness(self, api: Api, function: Function, folder: Path) -> Path:
        return self.link(c_sources.harness(api, function), folder, harness_stack(api))


def harness_stack(api: Api) -> int:
    return _HARNESS_STACK + max(each.stack_bytes for each in api.functions)


MPS2_AN386 = Board(("mps2_an386/maskc_semihosting.c", "mps2_an386/maskc_memory.ld"), "mps2-an386")
_BOARDS = {"mps2-an386": MPS2_AN386}


def find_board(name: str) -> Board:
    if name not in _BOARDS:
        raise MaskcError(f"there is no board {name!r}; the boards are: {', '.join(_BOARDS)}")
    return _BOARDS[name]
