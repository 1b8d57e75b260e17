"""Notes what each run of a wide field's leaf loads and stores.

The run goes through a leaf as through any code. The note only lets a prover work out once what that code
computes, instead of reading it from the terms of each call. The symbols that mark a leaf are hints.
"""

from dataclasses import dataclass, field

from maskc.core.contract import LEAF_MARK
from maskc.verify.binary.run.terms import Op, Term
from maskc.verify.machine import Image
from maskc.verify.machine.armv7m.instruction import ALWAYS, PC, Instruction

PLAIN_JUMPS = ("b", "bl", "bx")  # they change nothing but the place, and perhaps lr


@dataclass(eq=False)
class LeafCall:
    """`code` is all that ran from the leaf's start to its end."""

    stack: int  # the stack pointer before it
    first_term: int  # the terms that it made have this number or a higher one
    code: list[Instruction] = field(default_factory=list)  # in the order in which it ran, with no condition
    # By address, whole words: what it loaded before it stored there, and what it left where it stored.
    inputs: dict[int, Term] = field(default_factory=dict)
    outputs: dict[int, Term] = field(default_factory=dict)


class LeafCalls:
    """Follows one run."""

    def __init__(self, image: Image) -> None:
        self.finished: list[LeafCall] = []
        self._ends = {
            symbol.address: end.address
            for name, symbol in image.symbols.items()
            if LEAF_MARK in name and (end := image.symbols.get(f"{name}.end"))
        }
        self._open: LeafCall | None = None

    def abandon(self) -> None:
        """The state changes by something other than an instruction."""
        self._open = None

    def before(self, instruction: Instruction, stack: Term, terms: int) -> None:
        if instruction.address in self._ends and stack.op is Op.CONSTANT:
            self._open = LeafCall(stack.low, terms)
        if self._open:
            self._open.code.append(instruction)
            is_other_jump = PC in instruction.targets and instruction.name not in PLAIN_JUMPS
            if instruction.condition != ALWAYS or instruction.in_it_block or is_other_jump:
                self._open = None

    def after(self, following: int) -> None:
        if self._open and following == self._ends[self._open.code[0].address]:
            self.finished.append(self._open)
            self._open = None

    def loaded(self, address: Term, size: int, value: Term) -> None:
        if (call := self._accessed(address, size)) and address.low not in call.outputs:
            call.inputs[address.low] = value

    def stored(self, address: Term, size: int, value: Term) -> None:
        if call := self._accessed(address, size):
            call.outputs[address.low] = value

    def _accessed(self, address: Term, size: int) -> LeafCall | None:
        if address.op is not Op.CONSTANT or size != 4 or address.low % 4:
            self._open = None
        return self._open
