"""Notes each call of straight-line code that multiplies, such as the leaf of a wide field's product.

The run goes through such a call as through any code. The note only lets a prover work out once what the
code computes, instead of reading it from the terms of each call.
"""

from dataclasses import dataclass, field

from maskc.verify.binary.run.terms import Op, Term
from maskc.verify.machine.armv7m.instruction import ALWAYS, PC, Instruction

LONG_PRODUCTS = ("umull", "umlal")


@dataclass(eq=False)
class LeafCall:
    """`code` ran from its first instruction to its last, and nothing else ran in between."""

    stack: int  # the stack pointer on entry
    first_term: int  # the terms that the call made have this number or a higher one
    code: list[Instruction] = field(default_factory=list)  # without the branch that ends it
    # By address, whole words: what it loaded before it stored there, and what it left where it stored.
    inputs: dict[int, Term] = field(default_factory=dict)
    outputs: dict[int, Term] = field(default_factory=dict)


class LeafCalls:
    """Follows one run. A call ends at the first branch, which need not be its return."""

    def __init__(self) -> None:
        self.finished: list[LeafCall] = []
        self._open: LeafCall | None = None

    def begin(self, stack: Term, first_term: int) -> None:
        self._open = LeafCall(stack.low, first_term) if stack.op is Op.CONSTANT else None

    def abandon(self) -> None:
        """The state changes by something other than an instruction."""
        self._open = None

    def before(self, instruction: Instruction) -> None:
        if (call := self._open) is None:
            return
        if instruction.condition != ALWAYS or instruction.in_it_block:
            self._open = None
        elif PC not in instruction.targets:
            call.code.append(instruction)
        else:
            if any(each.name in LONG_PRODUCTS for each in call.code):
                self.finished.append(call)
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
