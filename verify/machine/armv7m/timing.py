"""What instructions cost on a Cortex-M4 with memory of zero wait states. A model, not a measurement.

The rules for loads and stores come from the load/store timings in Arm's Technical Reference Manual for
the Cortex-M3 (DDI 0337I, page 3-9), whose integer pipeline the M4 shares. Two figures are below the
manual's. It prices a load and then `STR Rx, [Ry, #imm]` at three cycles, where published cycle counts of
whole ciphers fit two: `DEFAULT` says two and `PESSIMISTIC` three. And the refill is two cycles after any
branch, where it gives a load to PC five cycles and a table branch six, against four here.

Left out: flash wait states, bus contention, unaligned accesses and interrupts. The cost of VMOV is not
validated. A branch to the very next instruction is priced as not taken.

A cost depends on an instruction and its two neighbours in the run, but never on both at once. So the
number of times that each pair followed one another is enough to price a run under any rules.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from maskc.verify.machine.armv7m.instruction import PC, Instruction

# Two instructions executed in a row. None stands for the caller, or for a host function.
Pair = tuple[Instruction | None, Instruction | None]


@dataclass(frozen=True)
class TimingRules:
    loads_pipeline: bool = True  # a load that follows one, and does not need it for its address, takes 1
    store_after_load_is_free: bool = True  # a store in that same place takes one cycle less
    it_folds: bool = True  # IT after a 16-bit instruction takes none
    address_stall: int = 1  # when the ALU has only just computed a register of the address
    refill: int = 2  # of the pipeline, after a taken branch
    straddling_target: int = 1  # more, if the target is a 32-bit instruction across two words
    skipped_word: int = 1  # for each word, or part of one, of the code that an IT block skips
    divide: int = 7  # 2 to 12 on silicon, by the operands


DEFAULT = TimingRules()
PESSIMISTIC = TimingRules(store_after_load_is_free=False)

_LOADS = frozenset(("ldr", "ldrh", "ldrb", "ldrsh", "ldrsb"))
_STORES = frozenset(("str", "strh", "strb"))
_STACK = frozenset(("push", "pop", "vpush", "vpop"))
_MULTIPLE = _STACK | {"ldrd", "strd", "ldm", "stm", "vldr", "vstr", "vldm", "vstm"}
_NOT_ALU = _LOADS | _STORES | _MULTIPLE | {"vmov"}


def cycles_by_address(pairs: Mapping[Pair, int], rules: TimingRules) -> dict[int, int]:
    """The cycles spent on each instruction of a run, given how often each pair occurred in it."""
    cycles: Counter[int] = Counter()
    for pair, count in pairs.items():
        for instruction, cost in zip(pair, cycles_of_pair(*pair, rules), strict=True):
            if instruction:
                cycles[instruction.address] += count * cost
    return dict(sorted(cycles.items()))


def cycles_of_pair(
    first: Instruction | None, second: Instruction | None, rules: TimingRules
) -> tuple[int, int]:
    """What it costs to leave the first instruction, and then to carry out the second."""
    overlap = _overlap(first, second, rules) if first and second else 0
    return _leaving(first, second, rules) if first else 0, _alone(second, rules) + overlap if second else 0


def _alone(i: Instruction, rules: TimingRules) -> int:
    if i.name in _LOADS or i.name in ("tbb", "tbh"):
        return 2
    if i.name in _STORES:
        return 1 if i.memory.index is None else 2
    if i.name in _MULTIPLE:
        return 1 + len(i.targets) + len(i.sources)
    if i.name == "vmov":
        return len(i.targets)
    if i.name in ("udiv", "sdiv"):
        return rules.divide
    return 1


def _overlap(previous: Instruction, i: Instruction, rules: TimingRules) -> int:
    """What `i` gains (negative) or loses by following `previous`."""
    if i.name == "it":
        return -1 if rules.it_folds and previous.size == 2 else 0
    if i.memory.base in previous.targets or i.memory.index in previous.targets:
        return 0 if previous.name in _NOT_ALU or i.name in _STACK else rules.address_stall
    hidden = (i.name in _LOADS and rules.loads_pipeline) or (
        i.name in _STORES and rules.store_after_load_is_free
    )
    return -1 if hidden and previous.name in _LOADS else 0


def _leaving(i: Instruction, following: Instruction | None, rules: TimingRules) -> int:
    """What it costs to get from `i` to the next instruction executed."""
    if following is None:
        return rules.refill
    gap = following.address - i.address - i.size
    if gap and PC in i.targets:
        straddles = following.size == 4 and following.address % 4 != 0
        return rules.refill + (rules.straddling_target if straddles else 0)
    return rules.skipped_word * ((gap + 3) // 4)
