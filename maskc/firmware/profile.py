"""Where the cycles of a call go, by kind of work and by source line, as the linked ELF tells it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from maskc.backends.code import COMMON_EXIT, common_prefix, wipe_symbol
from maskc.verify.binary.source_lines import source_lines
from maskc.verify.machine import CallRecord, Image
from maskc.verify.machine.armv7m.decoder import Decoder
from maskc.verify.machine.armv7m.instruction import SP, Address, Instruction, Operand
from maskc.verify.machine.image import Symbol

KINDS = ("arithmetic", "memory", "clearing", "control", "wiping", "wrapper")


@dataclass(frozen=True)
class LineCost:
    """Without a file and a line, it stands for all the code that belongs to none."""

    file: str | None
    line: int | None
    text: str
    cycles: int
    kinds: dict[str, int]


@dataclass(frozen=True)
class Profile:
    """The kinds add up to the cycles of the call, and so do the lines. See docs/reference/commands.md."""

    kinds: dict[str, int]
    lines: list[LineCost]  # the dearest first


def profile_of(
    runs: Sequence[CallRecord],
    kernels: Sequence[str],
    control: Sequence[str],
    image: Image,
    sources: Mapping[str, str],
) -> Profile:
    """`kernels` and `control` are symbols that may have run. `sources` holds each file's text by its path."""
    layout = _Layout(image, kernels, control)
    decoder, files = Decoder(image), _by_bare_name(sources)
    spent: defaultdict[tuple[str, int] | None, dict[str, int]] = defaultdict(lambda: dict.fromkeys(KINDS, 0))
    for run in runs:
        cycles = run.cycles_by_address()
        places = source_lines(image.path, cycles)
        for address, count in cycles.items():
            file, _, number = places.get(address, "").rpartition(":")
            place = (file, int(number)) if file in files else None
            spent[place][layout.kind(decoder.at(address, 0), has_line=place is not None)] += count

    lines = []
    for place, kinds in spent.items():
        name, line = place or (None, None)
        text = _text(files[place[0]], place[1]) if place else ""
        lines.append(LineCost(name, line, text, sum(kinds.values()), kinds))
    lines.sort(key=lambda each: (-each.cycles, each.file or "", each.line))
    return Profile({kind: sum(each.kinds[kind] for each in lines) for kind in KINDS}, lines)


def is_clearing(i: Instruction) -> bool:
    """Whether a kernel's instruction has one of the forms that the back end keeps for clearing."""
    if i.name == "add":
        return i.sources == (SP,) and i.operand == Operand()
    if i.name == "mov":
        return i.operand == Operand(SP)
    if i.name in ("orr", "mul", "umull"):
        return i.sources == (i.operand.register,)
    if i.name == "ldr":
        return i.memory == Address(SP) or i.memory.base is None
    if i.name == "stm":
        return i.memory.offset < 0
    if i.name == "sub":
        return (i.targets, i.sources) == ((12,), (SP,))
    return i.name == "nop" or (i.name == "str" and i.sources == (SP,))


def routines_of(kernel: str, image: Image) -> dict[str, Symbol]:
    """Its own, and all that the kernels of its output have in common."""
    outputs = (kernel[:end] for end, letter in enumerate(kernel) if letter == "_")  # its name is one of these
    prefixes = "|".join(map(re.escape, [kernel, *map(common_prefix, outputs)]))
    pattern = re.compile(rf"({prefixes})_\d+_\w*")
    return {
        name: each for name, each in image.symbols.items() if pattern.fullmatch(name) and each.is_function
    }


class _Layout:
    def __init__(self, image: Image, kernels: Sequence[str], control: Sequence[str]) -> None:
        def addresses(symbols: Iterable[Symbol]) -> set[int]:
            return {at for each in symbols for at in range(each.address, each.address + each.size, 2)}

        mains = {kernel: image.symbols[kernel] for kernel in kernels if kernel in image.symbols}
        routines = {name: each for kernel in mains for name, each in routines_of(kernel, image).items()}
        self._code = addresses([*mains.values(), *routines.values()])
        self._control = addresses(image.symbols[name] for name in control if name in image.symbols)
        self._wiping = {
            address
            for kernel, main in mains.items()
            for address in range(image.symbol(wipe_symbol(kernel)).address, main.address + main.size, 2)
        }
        self._wiping |= addresses(each for name, each in routines.items() if name.endswith(COMMON_EXIT))

    def kind(self, instruction: Instruction, has_line: bool) -> str:
        if instruction.address in self._control:
            return "control"
        if instruction.address not in self._code:
            return "wrapper"
        if instruction.address in self._wiping:
            # What the return costs depends on how the C compiler has aligned its target.
            return "wrapper" if instruction.name == "pop" else "wiping"
        if is_clearing(instruction):
            return "clearing"
        if not has_line:
            return "control"
        return "arithmetic" if instruction.memory.base is None else "memory"


def _by_bare_name(sources: Mapping[str, str]) -> dict[str, list[list[str]]]:
    """The lines of the files that go by each name in the line table, which holds no folders."""
    files = defaultdict(list)
    for path, text in sources.items():
        name = PurePath(path).name.encode(errors="surrogateescape").decode(errors="replace")
        files[name].append(text.split("\n"))
    return dict(files)


def _text(namesakes: list[list[str]], line: int) -> str:
    texts = {lines[line - 1].strip() for lines in namesakes if line <= len(lines)} - {""}
    return texts.pop() if len(texts) == 1 else ""
