"""What each instruction puts in the latches of two published Cortex-M3 pipelines.

The rules are read from the simulators' sources, and on purpose not from our own leakage model:
- MAPS, by Le Corre, Großschädl and Dinu: cryptolu/maps, libsim/src/cpu.cpp and memory.cpp.
- µELMO, by Gao, Oswald and Page: sca-research/uELMO, src/Decode.c, Execute.c and Memory.c.

A rule takes a `Step` and yields (row, word). A word is an integer, or an array with one for each trace.
"""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import capstone
from capstone import arm_const as arm

SP, LR, PC, FLAGS = 13, 14, 15, 16
_WORD = 0xFFFFFFFF
_NUMBERS = {arm.ARM_REG_R0 + n: n for n in range(13)}
_NUMBERS |= {arm.ARM_REG_SP: SP, arm.ARM_REG_LR: LR, arm.ARM_REG_PC: PC}
_DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
_DISASSEMBLER.detail = True


class NoRuleError(Exception):
    """An instruction that neither source has, nor anything near it."""


@dataclass
class Instruction:
    address: int
    code: bytes
    name: str
    form: str = ""  # its key in the tables of feeds
    results: tuple = ()  # the registers that it computes
    n: int | None = None  # the first source, or the base
    m: int | None = None  # the second or only source, or the index
    constant: int = 0
    moved: tuple = ()  # the registers that it loads or stores, in order of address
    size: int = 4  # of each access
    stores: bool = False
    written: tuple = ()

    @property
    def wide(self):
        return len(self.code) == 4


class Step(NamedTuple):
    instruction: Instruction
    earlier: dict  # the registers by number, before the previous instruction
    before: dict
    after: dict
    accesses: list  # each an address, and the aligned word that was there before


_COMPARISONS = {"cmp": operator.sub, "cmn": operator.add, "tst": operator.and_, "teq": operator.xor}
_FORMS = {  # with a register as the last operand, and with an immediate
    name: forms
    for names, forms in {
        "and bic orr orn eor add addw adc sub subw sbc rsb cmp cmn tst teq": ("binary", "immediate"),
        "mul mla mls umull umlal smull smlal": ("binary", None),
        "lsl lsr asr ror": ("shift by register", "shift"),
        "mov movs": ("move", "constant"),
        "mvn": ("complement", "constant"),
        "movw movt": (None, "halfword"),
        "uxtb uxth sxtb sxth": ("extend", None),
        "rev rev16 revsh rbit clz": ("reverse", None),
        "ubfx sbfx": (None, "extract"),
        "bfi": (None, "insert"),
        "bfc": (None, "clear"),
        "adr": (None, "address"),
        "b bl": (None, "branch"),
        "cbz cbnz": (None, "branch on zero"),
        "bx blx": ("jump", None),
        "nop": ("nop", None),
    }.items()
    for name in names.split()
}
_SIZES = {"": 4, "d": 4, "b": 1, "sb": 1, "h": 2, "sh": 2}
_SINGLES = {verb + suffix for verb in ("ldr", "str") for suffix in _SIZES}
_MULTIPLES = {"ldm", "ldmdb", "stm", "stmdb", "push", "pop"}


def decode(code, address):
    found = next(_DISASSEMBLER.disasm(code, address))
    i = Instruction(address, code, "nop" if found.mnemonic in ("nop", "nop.w") else found.insn_name())
    registers = [_NUMBERS.get(operand.reg) for operand in found.operands if operand.type == arm.ARM_OP_REG]
    if i.name in _SINGLES:
        _decode_single(i, found, registers)
    elif i.name in _MULTIPLES:
        _decode_multiple(i, found, registers)
    elif i.name in _FORMS:
        _decode_other(i, found, registers)
    if not i.form:
        raise NoRuleError(f"{address:#x}: {found.mnemonic} {found.op_str}")
    i.written = tuple(n for n in (*i.written, *i.results, *(() if i.stores else i.moved)) if n != PC)
    return i


def _decode_single(i, found, registers):
    memory = found.operands[len(registers)].mem
    i.n, i.m = _NUMBERS[memory.base], _NUMBERS.get(memory.index)
    i.moved, i.size, i.stores = tuple(registers), _SIZES[i.name[3:]], i.name.startswith("str")
    i.written = () if found.op_str.endswith("]") else (i.n,)
    verb = "store" if i.stores else "load"
    if len(registers) == 2:
        i.form = f"{verb} pair"
    else:
        i.form = "literal" if i.n == PC else verb if i.m is None else f"indexed {verb}"


def _decode_multiple(i, found, registers):
    on_stack = i.name in ("push", "pop")
    i.n, i.moved = (SP, tuple(registers)) if on_stack else (registers[0], tuple(registers[1:]))
    i.form, i.stores = i.name if on_stack else i.name[:3], i.name.startswith(("stm", "push"))
    i.written = (i.n,) if on_stack or "!" in found.op_str else ()


def _decode_other(i, found, registers):
    last = found.operands[-1] if found.operands else None
    has_constant = last is not None and last.type == arm.ARM_OP_IMM
    i.form, i.constant = _FORMS[i.name][has_constant], last.imm & _WORD if has_constant else 0
    sets_flags = found.mnemonic.removesuffix(".w") in (i.name + "s", "movs", *_COMPARISONS)
    i.written = (FLAGS,) * sets_flags + (LR,) * (i.name in ("bl", "blx"))
    if i.name in _COMPARISONS and last.shift.type:
        i.form = None  # its result is computed here, and with no shifter
    if i.name in _COMPARISONS or i.form in ("branch", "branch on zero", "jump", "nop"):
        sources = registers
    else:
        count = 2 if i.name.endswith(("mull", "mlal")) else 1
        i.results, sources = tuple(registers[:count]), registers[count:]
    if i.form in ("binary", "shift by register"):
        i.n, i.m = sources[:2] if len(sources) > 1 else registers  # `eors r0, r1` reads both
    elif i.form in ("immediate", "branch on zero"):
        i.n = registers[-1]
    elif sources:
        i.m = sources[0]
    if i.wide:
        if i.form == "constant" and i.code[1] & 2:  # capstone may spell movw as mov
            i.form = "halfword"
    elif i.form == "move" and sets_flags:  # encoded as a shift by 0
        i.form = "shift"
    elif i.name == "rsb":
        i.form, i.n, i.m = "negate", None, i.n
    elif i.name == "mul":  # the destination is written last, but is the first operand
        i.n, i.m = i.m, i.n


def _words(step, role):
    """The words that a feed names: none, one, or one for each register that is moved or computed."""
    i, _, before, after, accesses = step
    match role:
        case "n" | "m":
            return [before[getattr(i, role)]]
        case "old":
            return [before[(i.results or i.moved)[0]]]
        case "data":
            return [before[number] for number in i.moved]
        case "result" if i.name in _COMPARISONS:
            return [_COMPARISONS[i.name](before[i.n], i.constant if i.m is None else before[i.m]) & _WORD]
        case "result":
            return [after[number] for number in i.results]
        case "address":
            return [address for address, _ in accesses]
        case "pc":
            return [before[PC]]
        case "taken":
            return [before[PC]] * (after[PC] != i.address + len(i.code))
        case "target":
            return [after[PC]]
    raise ValueError(role)


def _feeds(table, prefix, step):
    feeds = table[step.instruction.form]
    for feed in (feeds if isinstance(feeds, str) else feeds[step.instruction.wide]).split():
        latch, role = feed.split("=")
        for word in _words(step, role):
            yield f"{prefix} {latch}", word


# In order of time; a pair is for 16 and for 32 bits. `old` is what the destination held. A latch that is not
# named keeps its word. Where MAPS has only the byte or the word access, the other sizes follow it.
_MAPS = {
    "binary": "A=n B=m",  # B before the shifter. 16-bit logic, and multiplications: as ADD
    "immediate": "A=n",
    "constant": ("", "A=pc"),  # 32-bit moves are ORR and ORN, and it reads their register 15
    "halfword": "B=old",
    "move": ("B=m", "A=pc B=m"),
    "complement": ("B=m", "A=pc B=m"),  # 16 bits: as MOV
    "negate": "A=m",  # as the 32-bit RSB
    "shift": ("B=m", "A=pc B=m"),
    "shift by register": "A=m B=n",  # 16 bits: as 32
    "extend": ("B=m", "A=pc B=m"),
    "reverse": "B=m",
    "extract": "A=old B=m",
    "insert": "A=old B=m",
    "clear": "A=old B=pc",
    "address": "A=pc",  # 16 bits: as 32
    "load": ("A=n", "A=n B=old"),  # LDR with a 12-bit offset: as LDRB with one, and as LDR with 8 bits
    "indexed load": "A=n B=m",
    "literal": ("", "A=pc"),
    "load pair": "A=n",
    "store": "A=n B=data",
    "indexed store": ("A=n A=data", "A=n B=m A=data"),
    "store pair": "A=n B=data",  # as two STRs
    "ldm": "A=n",
    "stm": "A=n A=data",  # 16 bits: as 32
    "pop": "A=n",
    "push": "A=n A=data",
    "branch": "A=taken",  # B and BL: as a conditional branch
    "branch on zero": "A=n A=taken",  # as CMP and a branch
    "jump": "B=m",
    "nop": "",
}

# A and B are its pipeline registers 1 and 2. It has no 32-bit encodings: each follows the 16-bit one of the
# same name, or the one in the comment.
_UELMO = {
    "binary": "A=n B=m ALU=result",  # longer multiplications: as MUL
    "immediate": "A=n ALU=result",
    "constant": "A=old ALU=result",
    "halfword": "A=old ALU=result",  # as MOVS
    "move": "B=m ALU=result",
    "complement": "B=m ALU=result",
    "negate": "B=m ALU=result",
    "shift": "A=m ALU=result",
    "shift by register": "A=n B=m ALU=result",
    "extend": "B=m ALU=result",
    "reverse": "B=m ALU=result",
    "extract": "B=m ALU=result",  # as UXTB
    "insert": "A=old B=m ALU=result",  # as ORRS
    "clear": "A=old ALU=result",  # as SUBS of an immediate
    "address": "A=pc ALU=result",
    "load": "A=n ALU=address",
    "indexed load": "A=n B=m ALU=address",
    "literal": "A=pc ALU=address",
    "load pair": "A=n ALU=address",  # as two LDRs
    "store": "A=n B=data ALU=data",
    "indexed store": "A=n B=m ALU=address A=data ALU=data",
    "store pair": "A=n B=data ALU=data",  # as two STRs
    "ldm": "A=address ALU=address",
    "stm": "A=n",
    "pop": "",
    "push": "",
    "branch": "ALU=target",
    "branch on zero": "A=n ALU=n ALU=target",  # as CMP and a branch
    "jump": "A=m ALU=target",
    "nop": "",  # it lacks the hint, so as in MAPS
}


def _transfers(step):
    """For each access: its address, the word there before and after, and the bytes moved."""
    i, mask = step.instruction, (1 << 8 * step.instruction.size) - 1
    for number, (address, old) in zip(i.moved, step.accesses, strict=True):
        shift = 8 * (address & 3)
        data = (step.before[number] if i.stores else old >> shift) & mask
        yield address, old, (old & ~(mask << shift) | data << shift) & _WORD, data


def cells(step):
    """Values and overwrites. Both sources have those of registers, and MAPS has the values of accesses."""
    for number in step.instruction.written:
        if number != FLAGS:
            yield "value", step.after[number]
            yield "register overwrite", step.before[number] ^ step.after[number]
    for address, old, new, data in _transfers(step):
        yield from (("value", word) for word in (address, new, data))
        if step.instruction.stores:
            yield "memory overwrite", old ^ new


def maps(step):
    return _feeds(_MAPS, "MAPS", step)


def uelmo(step):
    i = step.instruction
    yield from _feeds(_UELMO, "uELMO", step)
    transfers = list(zip(i.moved, _transfers(step), strict=True))
    for number, (address, word, _, data) in reversed(transfers) if i.form == "push" else transfers:
        yield "uELMO address bus", address
        if i.stores:  # the whole register, whatever the size
            yield "uELMO data bus", step.before[number]
            yield "uELMO write buffer", step.before[number]
        else:
            yield "uELMO data bus", word
            yield "uELMO read buffer", data


def _ports(i):
    """The register that each of the decoder's ports reads. One that reads none goes to 0."""
    if i.wide:  # reading a destination comes of the 16-bit layout, so these read their sources alone
        if i.form in ("ldm", "stm", "push", "pop"):
            return (None, None, i.n) if i.form in ("ldm", "stm") else ()
        return (i.moved[0] if i.stores else None, i.n, i.m) if i.moved else (i.n, i.m)
    code = int.from_bytes(i.code, "little")
    low, middle, third, high = (code >> shift & 7 for shift in (0, 3, 6, 8))
    if i.form in ("extend", "reverse"):
        return low, middle
    if i.form == "branch on zero":
        return (low,)
    by_opcode = {  # by the first code that is past the group
        0x1800: (low, middle),
        0x1C00: (low, third, middle),
        0x2000: (low, middle),
        0x4000: (high,),
        0x4400: (low, middle),
        0x4700: (low | code >> 4 & 8, code >> 3 & 15),
        0x4800: (code >> 3 & 15,),
        0x5000: (high,),
        0x6000: (low, middle, third),
        0x9000: (low, middle),
        0x9800: (None, None, high),
        0xB000: (high,),
        0xB100: (SP,),
        0xC000: (),
        0xD000: (None, None, high),
        0x10000: (),
    }
    return next(ports for end, ports in by_opcode.items() if code < end)


def uelmo_decoder(step):
    """The weaker effects: the decoder's ports, and the flags."""
    if step.instruction.form != "nop":
        for port, number in enumerate((*_ports(step.instruction), None, None, None)[:3]):
            # Nothing is forwarded to a port, so it misses what the last instruction wrote.
            yield f"uELMO port {port}", 0 if number is None else step.earlier[number]
    if FLAGS in step.instruction.written:
        yield "uELMO flags", step.after[FLAGS] >> 28


PUBLISHED = (cells, maps, uelmo)
STRICT = (*PUBLISHED, uelmo_decoder)


def events(steps, rules):
    """Each (row, address of the instruction, word). A latch shows the bits of it that change."""
    latches = {}
    for step in steps:
        for rule in rules:
            for row, word in rule(step):
                if rule is cells:
                    yield row, step.instruction.address, word
                else:
                    yield row, step.instruction.address, word ^ latches.get(row, 0)
                    latches[row] = word
