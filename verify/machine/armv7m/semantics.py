"""What each instruction means, said once for every reading of the machine.

A description uses nothing but the methods of `State`. `MEANINGS`, at the end, is the instruction set.
The sticky saturation flag Q is left out, as is every instruction that could read it.
"""

from collections.abc import Callable
from typing import Any

from maskc.verify.machine.armv7m.instruction import ALWAYS, LR, PC, WORD, Address, Instruction, Operand
from maskc.verify.machine.state import Fault, State, V

Meaning = Callable[[State[Any], Instruction], None]
_Formula = Callable[..., Any]  # of the state and the instruction's words


def execute(s: State[V], i: Instruction) -> bool:
    """Carry out the instruction at `s.pc`. False if its IT block skipped it."""
    s.pc = i.address + i.size
    s.it_state = i.next_it_state
    if not passes(s, i):
        return not i.in_it_block
    MEANINGS[i.name](s, i)
    return True


def passes(s: State[V], i: Instruction) -> bool:
    """Whether its condition holds, if it has one."""
    return i.condition == ALWAYS or s.decide(_CONDITIONS[i.condition >> 1](s)) != i.condition & 1


_CONDITIONS: tuple[_Formula, ...] = (
    lambda s: s.z,  # eq
    lambda s: s.c,  # hs
    lambda s: s.n,  # mi
    lambda s: s.v,  # vs
    lambda s: s.and_(s.c, s.xor(s.z, 1)),  # hi
    lambda s: s.xor(s.xor(s.n, s.v), 1),  # ge
    lambda s: s.xor(s.or_(s.z, s.xor(s.n, s.v)), 1),  # gt
)


# Arithmetic that follows from the state's own


def _not(s: State[V], a: V) -> V:
    return s.xor(a, WORD)


def _subtract(s: State[V], a: V, b: V) -> V:
    return _not(s, s.add(_not(s, a), b))


def _merge(s: State[V], mask: V | int, ones: V, zeros: V) -> V:
    """The bits of `ones` where the mask is set, and of `zeros` elsewhere."""
    inverse = mask ^ WORD if isinstance(mask, int) else _not(s, mask)
    return s.or_(s.and_(ones, mask), s.and_(zeros, inverse))


def _choose(s: State[V], bit: V, one: V, zero: V) -> V:
    return _merge(s, s.mul(bit, WORD), one, zero)


def _unsigned(s: State[V], a: V, lsb: int, width: int) -> V:
    return s.and_(s.lsr(a, lsb), (1 << width) - 1)


def _signed(s: State[V], a: V, lsb: int, width: int) -> V:
    return s.asr(s.lsl(a, 32 - lsb - width), 32 - width)


def _half(s: State[V], a: V, which: str) -> V:
    return _signed(s, a, 16 if which == "t" else 0, 16)


def _carries(s: State[V], a: V, b: V, total: V) -> V:
    """The carry out of each bit of a sum."""
    return s.or_(s.and_(a, b), s.and_(s.or_(a, b), _not(s, total)))


def _swap(s: State[V], a: V, *widths: int) -> V:
    """Exchange neighbouring groups of bits, for each width of group."""
    for width in widths:
        lower_groups = WORD // ((1 << width) + 1)
        a = _merge(s, lower_groups, s.lsr(a, width), s.lsl(a, width))
    return a


def _negate_if(s: State[V], a: V, sign: V) -> V:
    return s.add(s.xor(a, s.asr(sign, 31)), s.lsr(sign, 31))


def _signed_quotient(s: State[V], a: V, b: V) -> V:
    return _negate_if(s, s.divide(_negate_if(s, a, a), _negate_if(s, b, b)), s.xor(a, b))


def _clamp(s: State[V], a: V, lowest: int, highest: int) -> V:
    outside = s.below(s.constant(highest - lowest), s.add(a, -lowest & WORD))
    nearest = _merge(s, s.asr(a, 31), s.constant(lowest & WORD), s.constant(highest))
    return _choose(s, outside, nearest, a)


# The shifter and the ALU

_SHIFTS: dict[str, _Formula] = {
    "lsl": lambda s, a, amount: s.lsl(a, amount),
    "lsr": lambda s, a, amount: s.lsr(a, amount),
    "asr": lambda s, a, amount: s.asr(a, amount),
    "ror": lambda s, a, amount: s.ror(a, amount),
    "rrx": lambda s, a, amount: s.or_(s.lsr(a, 1), s.lsl(s.c, 31)),
}


def _shifted_out(s: State[V], shift: str, a: V, amount_less_one: V | int) -> V:
    """The last bit that a shift drops."""
    if shift == "rrx":
        return s.and_(a, 1)
    nearly = _SHIFTS[shift](s, a, amount_less_one)
    return s.lsr(nearly, 31) if shift == "lsl" else s.and_(nearly, 1)


def _second(s: State[V], operand: Operand) -> V:
    return s.constant(operand.constant) if operand.register is None else s.read(operand.register)


def _fetch(s: State[V], i: Instruction) -> tuple[Any, V, V]:
    """Operand A or None, operand B, and operand B after the shifter."""
    operand = i.operand
    a = s.read(i.sources[0]) if i.sources else None
    b = _second(s, operand)
    return a, b, s.shifted(_SHIFTS[operand.shift](s, b, operand.amount)) if operand.shift else b


def _deliver(s: State[V], i: Instruction, result: V) -> None:
    s.result(result)
    if i.targets:
        s.write(i.targets[0], result)
    if i.sets_flags:
        s.n, s.z = s.lsr(result, 31), s.below(result, 1)


def _logical(formula: _Formula) -> Meaning:
    """`formula(s, a, b)`. The carry flag is the shifter's."""

    def meaning(s: State[V], i: Instruction) -> None:
        a, b, shifted = _fetch(s, i)
        _deliver(s, i, formula(s, a, shifted))
        if i.sets_flags and i.operand.shift:
            s.c = _shifted_out(s, i.operand.shift, b, i.operand.amount - 1)
        elif i.sets_flags and i.operand.rotated:
            s.c = s.lsr(b, 31)

    return meaning


def _sum(terms: _Formula) -> Meaning:
    """`terms(s, a, b)` gives two words and a carry to add up."""

    def meaning(s: State[V], i: Instruction) -> None:
        a, _, shifted = _fetch(s, i)
        x, y, carry = terms(s, a, shifted)
        total = s.add(s.add(x, y), carry)
        _deliver(s, i, total)
        if i.sets_flags:
            s.c = s.lsr(_carries(s, x, y, total), 31)
            s.v = s.lsr(s.and_(s.xor(x, total), s.xor(y, total)), 31)

    return meaning


def _shift_by_register(s: State[V], i: Instruction) -> None:
    a, b, _ = _fetch(s, i)
    amount = s.and_(b, 0xFF)
    _deliver(s, i, _SHIFTS[i.name](s, a, amount))
    if i.sets_flags:
        dropped = _shifted_out(s, i.name, a, s.and_(s.add(amount, WORD), 0xFF))
        s.c = _choose(s, s.below(amount, 1), s.c, dropped)


def _plain(formula: _Formula) -> Meaning:
    """`formula(s, a, b, i)`. The carry and overflow flags stay."""

    def meaning(s: State[V], i: Instruction) -> None:
        a, _, shifted = _fetch(s, i)
        _deliver(s, i, formula(s, a, shifted, i))

    return meaning


def _add_bytes(s: State[V], i: Instruction) -> None:
    a, b, _ = _fetch(s, i)
    tops = 0x80808080
    total = s.xor(s.add(s.and_(a, tops ^ WORD), s.and_(b, tops ^ WORD)), s.and_(s.xor(a, b), tops))
    s.ge = s.mul(s.lsr(s.and_(_carries(s, a, b, total), tops), 7), 0xFF)
    _deliver(s, i, total)


# Products of two words' width, as (low, high)


def _unsigned_product(s: State[V], a: V, b: V) -> tuple[V, V]:
    return s.mul(a, b), s.mul_high(a, b)


def _signed_product(s: State[V], a: V, b: V) -> tuple[V, V]:
    excess = s.add(s.and_(a, s.asr(b, 31)), s.and_(b, s.asr(a, 31)))
    return s.mul(a, b), _subtract(s, s.mul_high(a, b), excess)


def _long(product: _Formula, addends: _Formula = lambda s, *accumulator: ()) -> Meaning:
    """`product(s, a, b)`, plus each (low, high) of `addends(s, old low, old high)`."""

    def meaning(s: State[V], i: Instruction) -> None:
        a, b, _ = _fetch(s, i)
        low, high = product(s, a, b)
        for more_low, more_high in addends(s, *map(s.read, i.sources[1:])):
            low = s.add(low, more_low)
            high = s.add(s.add(high, more_high), s.below(low, more_low))
        for target, word in zip(i.targets, (low, high), strict=True):
            s.result(word)
            s.write(target, word)

    return meaning


def _accumulator(s: State[V], low: V, high: V) -> list[tuple[V, V]]:
    return [(low, high)]


def _half_products(x: str, y: str) -> dict[str, Meaning]:
    """Signed products of the bottom or top half of each operand."""

    def product(s: State[V], a: V, b: V) -> V:
        return s.mul(_half(s, a, x), _half(s, b, y))

    return {
        f"smul{x}{y}": _plain(lambda s, a, b, i: product(s, a, b)),
        f"smla{x}{y}": _plain(lambda s, a, b, i: s.add(s.read(i.sources[1]), product(s, a, b))),
        f"smlal{x}{y}": _long(
            lambda s, a, b: _signed_product(s, _half(s, a, x), _half(s, b, y)), _accumulator
        ),
    }


# Memory and control


def _address(s: State[V], memory: Address) -> V:
    offset = memory.offset & WORD
    address = s.constant(offset) if memory.base is None else s.add(s.read(memory.base), offset)
    if memory.index is None:
        return address
    index = s.read(memory.index)
    return s.add(address, s.shifted(s.lsl(index, memory.scale)) if memory.scale else index)


def _write_back(s: State[V], memory: Address) -> None:
    if memory.advance is not None and memory.base is not None:
        s.write(memory.base, s.add(s.read(memory.base), memory.advance & WORD))


def _load(size: int, alignment: int = 1, signed: bool = False) -> Meaning:
    def meaning(s: State[V], i: Instruction) -> None:
        address = _address(s, i.memory)
        for number, target in enumerate(i.targets):
            value = s.load(s.add(address, 4 * number) if number else address, size, alignment)
            if target == PC:
                _jump(s, value)
            else:
                s.write(target, _signed(s, value, 0, 8 * size) if signed else value)
        _write_back(s, i.memory)

    return meaning


def _store(size: int, alignment: int = 1) -> Meaning:
    def meaning(s: State[V], i: Instruction) -> None:
        address = _address(s, i.memory)
        for number, source in enumerate(i.sources):
            s.store(s.add(address, 4 * number) if number else address, size, alignment, s.read(source))
        _write_back(s, i.memory)

    return meaning


def _move_fpu(s: State[V], i: Instruction) -> None:
    for target, source in zip(i.targets, i.sources, strict=True):
        s.write(target, s.read(source))


def _jump(s: State[V], target: V) -> None:
    address = s.decide(target)
    if address % 2 == 0:
        raise Fault(f"branch to {address:#010x}, which lacks the Thumb bit")
    s.pc = address - 1


def _branch(link: bool = False, needs_thumb_bit: bool = False) -> Meaning:
    def meaning(s: State[V], i: Instruction) -> None:
        target = _second(s, i.operand)
        if link:
            s.write(LR, s.constant(s.pc | 1))
        _jump(s, target if needs_thumb_bit else s.or_(target, 1))

    return meaning


def _compare_and_branch(if_zero: bool) -> Meaning:
    def meaning(s: State[V], i: Instruction) -> None:
        if s.decide(s.below(s.read(i.sources[0]), 1)) == if_zero:
            s.pc = i.operand.constant

    return meaning


def _table_branch(size: int) -> Meaning:
    def meaning(s: State[V], i: Instruction) -> None:
        s.pc += 2 * s.decide(s.load(_address(s, i.memory), size, 1))

    return meaning


# Those whose time depends on their operands, by Arm's Technical Reference Manual for the Cortex-M4.
VARIABLE_TIME = frozenset({"udiv", "sdiv"})


def _read_primask(s: State[V], i: Instruction) -> None:
    s.write(i.targets[0], s.or_(s.constant(0), s.primask))


def _write_primask(s: State[V], i: Instruction) -> None:
    s.primask = s.and_(_second(s, i.operand), 1)


def _field(i: Instruction) -> int:
    return (1 << i.width) - 1 << i.lsb


MEANINGS: dict[str, Meaning] = {
    "mov": _logical(lambda s, a, b: b),
    "mvn": _logical(lambda s, a, b: _not(s, b)),
    "and": _logical(lambda s, a, b: s.and_(a, b)),
    "orr": _logical(lambda s, a, b: s.or_(a, b)),
    "eor": _logical(lambda s, a, b: s.xor(a, b)),
    "bic": _logical(lambda s, a, b: s.and_(a, _not(s, b))),
    "orn": _logical(lambda s, a, b: s.or_(a, _not(s, b))),
    "add": _sum(lambda s, a, b: (a, b, 0)),
    "adc": _sum(lambda s, a, b: (a, b, s.c)),
    "sub": _sum(lambda s, a, b: (a, _not(s, b), 1)),
    "sbc": _sum(lambda s, a, b: (a, _not(s, b), s.c)),
    "rsb": _sum(lambda s, a, b: (_not(s, a), b, 1)),
    **dict.fromkeys(("lsl", "lsr", "asr", "ror"), _shift_by_register),
    "movt": _plain(lambda s, a, b, i: s.or_(s.and_(a, 0xFFFF), s.lsl(b, 16))),
    "bfc": _plain(lambda s, a, b, i: s.and_(b, _field(i) ^ WORD)),
    "bfi": _plain(lambda s, a, b, i: _merge(s, _field(i), s.lsl(b, i.lsb), a)),
    "ubfx": _plain(lambda s, a, b, i: _unsigned(s, b, i.lsb, i.width)),
    "sbfx": _plain(lambda s, a, b, i: _signed(s, b, i.lsb, i.width)),
    "uxtb": _plain(lambda s, a, b, i: s.and_(b, 0xFF)),
    "uxth": _plain(lambda s, a, b, i: s.and_(b, 0xFFFF)),
    "uxtb16": _plain(lambda s, a, b, i: s.and_(b, 0x00FF00FF)),
    "sxtb": _plain(lambda s, a, b, i: _signed(s, b, 0, 8)),
    "sxth": _plain(lambda s, a, b, i: _signed(s, b, 0, 16)),
    "uxtab": _plain(lambda s, a, b, i: s.add(a, s.and_(b, 0xFF))),
    "uxtah": _plain(lambda s, a, b, i: s.add(a, s.and_(b, 0xFFFF))),
    "sxtab": _plain(lambda s, a, b, i: s.add(a, _signed(s, b, 0, 8))),
    "sxtah": _plain(lambda s, a, b, i: s.add(a, _signed(s, b, 0, 16))),
    "pkhbt": _plain(lambda s, a, b, i: _merge(s, 0xFFFF, a, b)),
    "pkhtb": _plain(lambda s, a, b, i: _merge(s, 0xFFFF, b, a)),
    "rev": _plain(lambda s, a, b, i: _swap(s, b, 8, 16)),
    "rev16": _plain(lambda s, a, b, i: _swap(s, b, 8)),
    "revsh": _plain(lambda s, a, b, i: _signed(s, _swap(s, b, 8), 0, 16)),
    "rbit": _plain(lambda s, a, b, i: _swap(s, b, 1, 2, 4, 8, 16)),
    "clz": _plain(lambda s, a, b, i: s.leading_zeros(b)),
    "usat": _plain(lambda s, a, b, i: _clamp(s, b, 0, (1 << i.width) - 1)),
    "ssat": _plain(lambda s, a, b, i: _clamp(s, b, -1 << i.width - 1, (1 << i.width - 1) - 1)),
    "uadd8": _add_bytes,
    "sel": _plain(lambda s, a, b, i: _merge(s, s.ge, a, b)),
    "mul": _plain(lambda s, a, b, i: s.mul(a, b)),
    "mla": _plain(lambda s, a, b, i: s.add(s.read(i.sources[1]), s.mul(a, b))),
    "mls": _plain(lambda s, a, b, i: _subtract(s, s.read(i.sources[1]), s.mul(a, b))),
    "umull": _long(_unsigned_product),
    "smull": _long(_signed_product),
    "umlal": _long(_unsigned_product, _accumulator),
    "smlal": _long(_signed_product, _accumulator),
    "umaal": _long(_unsigned_product, lambda s, low, high: [(low, 0), (high, 0)]),
    **{name: meaning for x in "bt" for y in "bt" for name, meaning in _half_products(x, y).items()},
    "udiv": _plain(lambda s, a, b, i: s.divide(a, b)),
    "sdiv": _plain(lambda s, a, b, i: _signed_quotient(s, a, b)),
    "ldr": _load(4),
    "ldrh": _load(2),
    "ldrb": _load(1),
    "ldrsh": _load(2, signed=True),
    "ldrsb": _load(1, signed=True),
    "str": _store(4),
    "strh": _store(2),
    "strb": _store(1),
    **dict.fromkeys(("ldrd", "ldm", "pop", "vldr", "vldm", "vpop"), _load(4, alignment=4)),
    **dict.fromkeys(("strd", "stm", "push", "vstr", "vstm", "vpush"), _store(4, alignment=4)),
    "vmov": _move_fpu,
    "b": _branch(),
    "mov_pc": _branch(),
    "bl": _branch(link=True),
    "bx": _branch(needs_thumb_bit=True),
    "blx": _branch(link=True, needs_thumb_bit=True),
    "cbz": _compare_and_branch(if_zero=True),
    "cbnz": _compare_and_branch(if_zero=False),
    "tbb": _table_branch(1),
    "tbh": _table_branch(2),
    "mrs": _read_primask,
    "msr": _write_primask,
    **dict.fromkeys(("it", "nop"), lambda s, i: None),
}
