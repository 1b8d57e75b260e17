"""Chooses instructions for straight-line code.

Shifts and rotations fold into the second operand, a NOT into BIC or ORN, and constants into immediates.
For size, the operations of a byte swap fold into REV.
Each of these only hides an intermediate value; no two operations on shares change places.
Narrow values are kept zero-extended.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from maskc.backends.armv7m.byte_swaps import byte_swaps
from maskc.backends.armv7m.instructions import (
    SIZE_SUFFIX,
    Instruction,
    InstructionForm,
    PointerSlot,
    Value,
    immediate_parts,
    is_immediate,
)
from maskc.backends.plan.exposure import PUBLIC, Exposure
from maskc.backends.plan.steps import ConstantTable, Node, Place, Pointer, Straight
from maskc.backends.tables import BY_TABLE, function_table, product_table
from maskc.core.algebra.operations import Kind, Operation

_WORD = 0xFFFFFFFF
_MNEMONICS = {Kind.XOR: "eor", Kind.AND: "and", Kind.OR: "orr", Kind.ADD: "add", Kind.SUB: "sub"}
_WITH_COMPLEMENT = {"and": "bic", "orr": "orn"}


@dataclass(frozen=True)
class _Second:
    """A value as a second operand could give it, at no cost."""

    value: Value
    shift: str = ""
    amount: int = 0
    inverted: bool = False

    @property
    def suffix(self) -> str:
        return f"{self.shift} #{self.amount}" if self.shift else ""


@dataclass
class Selected:
    """Instructions in units: those of one unit pass private values along, and stay together."""

    units: list[list[Instruction]]
    last: list[Instruction]  # the updates of pointers, which come after every access through them
    arrivals: list[Instruction] = field(default_factory=list)


def select(straight: Straight, hardened: bool, for_size: bool = False) -> Selected:
    return _Selector(hardened, byte_swaps(straight.nodes) if for_size else {}).run(straight)


class _Selector:
    def __init__(self, hardened: bool, swaps: Mapping[Node, Node]) -> None:
        self._hardened, self._swaps = hardened, swaps
        self._code: list[Instruction] = []
        self._values: dict[Node, Value] = {}
        self._seconds: dict[Node, _Second] = {}
        self._literals: dict[int | Place, Value] = {}
        self._pointers: dict[Pointer, Value] = {}
        self._logarithms: dict[tuple[Value, ConstantTable], Value] = {}
        self._node: Node | None = None

    def run(self, straight: Straight) -> Selected:
        self._overwritten: dict[Place, Value | None] = dict.fromkeys(straight.writes)
        for node in straight.nodes:
            self._node, start = node, len(self._code)
            self._values[node] = self._read(node, node.place) if node.place else self._compute(node)
            for instruction in self._code[start:]:
                instruction.gadget = node.gadget
            if node.exposure.cover:
                self._uncover_helpers(node, self._code[start:-1])
        for place, node in straight.writes.items():
            base, value = self._base(place), self._values[node]
            if node.exposure.cover:  # a mask alone that is converted may replace a secret
                value.exposure = value.exposure.within(node.exposure.domains)
            size = place.size_of(node.type)
            old = self._overwritten[place]
            self._code.append(
                Instruction(
                    InstructionForm.STORE,
                    a=base,
                    b=value,
                    memory=place,
                    size=size,
                    at=node.at,
                    overwrites=old,
                )
            )
        code, self._code, self._node = self._code, [], None
        for pointer, place in straight.pointers.items():
            address = self._address(place)
            self._code.append(Instruction(InstructionForm.STORE, b=address, memory=PointerSlot(pointer)))
        named = {self._values[node] for node in straight.nodes}
        return Selected(_units(_needed(code), named), self._code)

    def _uncover_helpers(self, node: Node, code: list[Instruction]) -> None:
        """What leads to a node's value is some function of its operands, even of secrets that it drops."""
        exposure = reduce(Exposure.joined, (operand.exposure for operand in node.operands or [node]), PUBLIC)
        for value in (i.result for i in code if i.result and i.form is InstructionForm.ALU):
            value.exposure = replace(value.exposure.within(exposure.domains), cover=exposure.cover)

    def _alu(self, mnemonic: str, a: Value | None, b: Value | None, suffix: str = "") -> Value:
        node = self._node
        result = Value(node.exposure if node else PUBLIC)
        self._code.append(
            Instruction(InstructionForm.ALU, mnemonic, result, a, b, suffix, at=node.at if node else None)
        )
        return result

    def _literal(self, literal: int | Place) -> Value:
        return self._literals.setdefault(literal, Value(literal=literal))

    def _base(self, place: Place) -> Value | None:
        if not isinstance(place.base, Pointer):
            return None
        return self._pointers.setdefault(place.base, Value(home=PointerSlot(place.base)))

    def _address(self, place: Place) -> Value:
        address = self._base(place)
        if address is None:
            return self._literal(place)
        for part in filter(None, immediate_parts(abs(place.offset))):
            address = self._alu("add" if place.offset > 0 else "sub", address, None, f"#{part}")
        return address

    def _read(self, node: Node, place: Place) -> Value:
        base, size = self._base(place), node.type.size if place.foreign else 4
        value = Value(node.exposure, place, base, size)
        if place in self._overwritten:  # it cannot be fetched from there again later
            value = self._overwritten[place] = Value(node.exposure)
            self._code.append(
                Instruction(InstructionForm.LOAD, result=value, a=base, memory=place, size=size)
            )
        return self._narrowed(value, node.type.bits) if place.foreign and node.type.bits % 8 else value

    def _narrowed(self, value: Value, bits: int) -> Value:
        return value if bits == 32 else self._alu("ubfx", None, value, f"#0, #{bits}")

    def _look_up(self, table: ConstantTable, index: Value, size: int, exposure: Exposure) -> Value:
        assert self._node is not None
        index.exposure = index.exposure.mapped()  # it stands for the address and the table's word too
        result, base = Value(exposure), self._literal(Place(table, 0))
        scale = f"lsl #{size // 2}" if size > 1 else ""
        mnemonic = "ldr" + SIZE_SUFFIX[size]
        self._code.append(
            Instruction(InstructionForm.LOOKUP, mnemonic, result, base, index, scale, at=self._node.at)
        )
        return result

    def _compute(self, node: Node) -> Value:
        operation = node.operation
        assert operation is not None
        kind, bits = operation.kind, node.type.bits
        if kind is Kind.CONSTANT:
            return self._literal(operation.amount)
        if node in self._swaps:
            return self._alu("rev", None, self._values[self._swaps[node]])
        if kind is Kind.MUL:
            return self._binary("and", *node.operands) if bits == 1 else self._product(node, operation)
        if kind in _MNEMONICS:
            result = self._binary(_MNEMONICS[kind], *node.operands)
            return self._narrowed(result, bits) if kind in (Kind.ADD, Kind.SUB) else result
        (operand,) = node.operands
        x, second = self._values[operand], self._seconds.get(operand)
        if kind in BY_TABLE:
            table = function_table(operation, operand.type)
            return self._look_up(table, x, table.entry_size, node.exposure)
        if kind is Kind.CONVERT:
            if bits < operand.type.bits:
                return self._binary_constant("and", operand, node.type.mask)
            x.exposure = x.exposure.with_groups(node.exposure.groups)
            return x
        if kind is Kind.BITREV:
            reverse = self._alu("rbit", None, x)
            return reverse if bits == 32 else self._alu("mov", None, reverse, f"lsr #{32 - bits}")
        if kind is Kind.NOT:
            second = second if second and not second.inverted else _Second(x)
            self._offer(node, _Second(second.value, second.shift, second.amount, inverted=True))
            if bits < 32:
                return self._binary_constant("eor", operand, node.type.mask)
            return self._alu("mvn", None, second.value, second.suffix)
        return self._shift(node, operation, x)

    def _offer(self, node: Node, second: _Second) -> None:
        """The operand latch sees a value before the shifter, which may be in none of the node's groups."""
        if not self._hardened or node.exposure.groups <= second.value.exposure.groups:
            self._seconds[node] = second

    def _shift(self, node: Node, operation: Operation, x: Value) -> Value:
        kind, amount, bits = operation.kind, operation.amount, node.type.bits
        if kind is Kind.SHR or bits == 32:
            shift = {Kind.SHL: "lsl", Kind.SHR: "lsr", Kind.ROTL: "ror"}[kind]
            second = _Second(x, shift, 32 - amount if kind is Kind.ROTL else amount)
            self._offer(node, second)
            return self._alu("mov", None, x, second.suffix)
        wide = self._alu("mov", None, x, f"lsl #{amount}")
        wide.exposure = replace(
            node.exposure, groups=frozenset()
        )  # it still has the bits that the node drops
        if kind is Kind.ROTL:
            wide = self._alu("eor", wide, x, f"lsr #{bits - amount}")
        return self._narrowed(wide, bits)

    def _binary(self, mnemonic: str, left: Node, right: Node) -> Value:
        if mnemonic != "sub" and self._preference(mnemonic, left) > self._preference(mnemonic, right):
            left, right = right, left
        constant = self._values[right].literal
        if isinstance(constant, int):
            return self._binary_constant(mnemonic, left, constant)
        return self._with_second(mnemonic, self._values[left], right)

    def _preference(self, mnemonic: str, node: Node) -> int:
        """How much is gained by making a node the second operand."""
        return 2 if self._values[node].literal is not None else int(self._second(mnemonic, node) is not None)

    def _second(self, mnemonic: str, node: Node) -> _Second | None:
        second = self._seconds.get(node)
        if second and second.inverted and mnemonic != "and" and (mnemonic != "orr" or node.type.bits < 32):
            return None
        return second

    def _with_second(self, mnemonic: str, a: Value, right: Node) -> Value:
        second = self._second(mnemonic, right) or _Second(self._values[right])
        return self._alu(
            _WITH_COMPLEMENT[mnemonic] if second.inverted else mnemonic, a, second.value, second.suffix
        )

    def _binary_constant(self, mnemonic: str, node: Node, constant: int) -> Value:
        x, second = self._values[node], self._second(mnemonic, node)
        is_low_bits = mnemonic == "and" and 0 < constant < _WORD and not constant & (constant + 1)
        if is_low_bits and second and second.shift == "lsr" and not second.inverted:
            width = min(constant.bit_length(), 32 - second.amount)
            return self._alu("ubfx", None, second.value, f"#{second.amount}, #{width}")
        if is_immediate(constant):
            return self._alu(mnemonic, x, None, f"#{constant:#x}")
        if mnemonic in _WITH_COMPLEMENT and is_immediate(constant ^ _WORD):
            return self._alu(_WITH_COMPLEMENT[mnemonic], x, None, f"#{constant ^ _WORD:#x}")
        if is_low_bits:
            return self._narrowed(x, constant.bit_length())
        if mnemonic == "sub":
            return self._alu(mnemonic, x, self._literal(constant))
        return self._with_second(mnemonic, self._literal(constant), node)

    def _product(self, node: Node, operation: Operation) -> Value:
        """Each share's logarithm is taken once for all its products."""
        table = product_table(operation.field)
        logarithms = []
        for x in (self._values[operand] for operand in node.operands):
            if (x, table) not in self._logarithms:
                self._logarithms[x, table] = self._look_up(table, x, 2, x.exposure.mapped())
            logarithms.append(self._logarithms[x, table])
        total = self._alu("add", logarithms[0], logarithms[1])
        total.exposure = logarithms[0].exposure.joined(logarithms[1].exposure)
        return self._look_up(table, total, 1, node.exposure)


def _needed(code: list[Instruction]) -> list[Instruction]:
    """Without the shifts and complements that every user has folded in."""
    used: set[Value] = set()
    kept = []
    for instruction in reversed(code):
        if instruction.result is None or instruction.result in used:
            used.update(instruction.operands, filter(None, [instruction.overwrites]))
            kept.append(instruction)
    return kept[::-1]


def _units(code: list[Instruction], named: set[Value]) -> list[list[Instruction]]:
    """Glues to its one user each value that is part of a leaf operation, or is in no domain."""
    users: dict[Value, list[Instruction]] = {}
    for instruction in code:
        for operand in filter(None, (*instruction.operands, instruction.overwrites)):
            users.setdefault(operand, []).append(instruction)
    leader: dict[Instruction, Instruction] = {}
    for instruction in reversed(code):
        result = instruction.result
        private = result and len(users[result]) == 1 and (result not in named or not result.exposure.domains)
        leader[instruction] = leader[users[result][0]] if result and private else instruction
    units: dict[Instruction, list[Instruction]] = {i: [] for i in code if leader[i] is i}
    for instruction in code:
        units[leader[instruction]].append(instruction)
    return list(units.values())
