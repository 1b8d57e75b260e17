"""A multiplication or a refresh as linear algebra: each wire is a sum of randoms and of products of shares.

A *vector* is such a sum as a bit set, with the randoms in the lowest bits. A set of share indices is a bit
set too. The *cell* of a random is the set of the outputs that hold it.
"""

from collections.abc import Iterable
from functools import reduce
from operator import xor

from maskc.core.algebra.gf2 import Span, set_bits, union
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field
from maskc.core.domains import find_domains
from maskc.core.netlist import Netlist, Role
from maskc.verify.binary.by_gadgets.doubt import Doubt
from maskc.verify.binary.by_gadgets.scales import find_scales

_Polynomial = frozenset[tuple[int, ...]]  # each monomial lists the positions of inputs and randoms
_ONE: _Polynomial = frozenset({()})


class LinearGadget:
    """Raises `Doubt` unless the outputs add up to the product of the operands, or to the only one."""

    def __init__(self, netlist: Netlist) -> None:
        self.name = netlist.name
        self.shares = len(netlist.outputs[0].wires)
        self.scales = find_scales(netlist)  # from here on, each wire is taken without its scale
        polynomials = _expand(netlist)
        sums = [
            reduce(xor, (polynomials[w] for w in port.wires)) for port in (*netlist.inputs, *netlist.outputs)
        ]
        if reduce(_product, sums[:-1]) != sums[-1]:
            raise Doubt(f"the outputs of `{self.name}` are no sharing of its result")

        randoms = {position for position, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM}
        self.randoms = (1 << len(randoms)) - 1
        bits: dict[tuple[int, ...], int] = {(position,): bit for bit, position in enumerate(sorted(randoms))}
        # A wire that multiplies a random has no vector. A probe on it is given its operands.
        self.vectors: list[int | None] = []
        self.shown: list[frozenset[int]] = []
        for wire, polynomial in zip(netlist.wires, polynomials, strict=True):
            if any(len(monomial) > 1 and randoms.intersection(monomial) for monomial in polynomial):
                self.vectors.append(None)
                self.shown.append(frozenset().union(*(self.shown[operand] for operand in wire.operands)))
            else:
                vector = sum(1 << bits.setdefault(monomial, len(bits)) for monomial in sorted(polynomial))
                self.vectors.append(vector)
                self.shown.append(frozenset({vector}))
        self.width = len(bits)
        self._holding = [  # for each share of each operand, the bits of the monomials that hold it
            [sum(1 << bit for monomial, bit in bits.items() if share in monomial) for share in port.wires]
            for port in netlist.inputs
        ]

        self.outputs = [self.vectors[position] or 0 for position in netlist.outputs[0].wires]
        if not all(self.outputs):
            raise Doubt(f"an output of `{self.name}` is not linear in the randoms")
        self.cells = {
            1 << bit: sum(1 << index for index, output in enumerate(self.outputs) if output >> bit & 1)
            for bit in range(len(randoms))
        }

        proposal = find_domains(netlist)
        self.groups = proposal.groups
        self.domains = [indices or 0 for indices in proposal.indices]
        for port in (*netlist.inputs, *netlist.outputs):
            for index, position in enumerate(port.wires):
                self.domains[position] |= 1 << index
        self._views: dict[int, Span] = {}

    @property
    def fingerprint(self) -> str:
        """All that its property depends on."""
        return repr((self.randoms, self._holding, self.outputs, self.domains, list(map(sorted, self.shown))))

    def view(self, indices: int) -> Span:
        """All that index probes on these indices see of the gadget.

        Pivots are the lowest bits, so the rows without a random span all the sums without one.
        """
        if indices not in self._views:
            seen = (shown for shown, held in zip(self.shown, self.domains, strict=True) if held & indices)
            self._views[indices] = Span((vector for shown in seen for vector in shown), lowest=True)
        return self._views[indices]

    def reads(self, vector: int) -> list[int]:
        """For each operand, the indices of its shares that occur in the vector."""
        return [sum(1 << i for i, held in enumerate(port) if vector & held) for port in self._holding]

    def indices_in(self, vector: int) -> int:
        return union(self.reads(vector))

    def determines(self, indices: int, vectors: Iterable[int]) -> bool:
        rests = map(self.view(indices).reduce, vectors)
        return not any(rest & self.randoms or self.indices_in(rest) & ~indices for rest in rests)

    def span(self, vectors: frozenset[int]) -> int | None:
        """The indices of the shares and the cells in these vectors, if their domains determine them."""
        held = union(vectors)
        cells = (self.cells[1 << bit] for bit in set_bits(held & self.randoms))
        indices = union(cells) | self.indices_in(held)
        return indices if indices.bit_count() <= 2 and self.determines(indices, vectors) else None


def _product(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    return reduce(xor, (frozenset({tuple(sorted(x + y))}) for x in a for y in b), frozenset())


def _expand(netlist: Netlist) -> list[_Polynomial]:
    """Over words with AND, or over a field: either is a commutative ring in which x + x = 0."""
    scalar = netlist.wires[0].type
    times, one = (Kind.MUL, 1) if isinstance(scalar, Field) else (Kind.AND, scalar.mask)
    polynomials: list[_Polynomial] = []
    for position, wire in enumerate(netlist.wires):
        operation, operands = wire.operation, [polynomials[operand] for operand in wire.operands]
        if wire.type != scalar or (operation and operation.type != scalar):
            raise Doubt(f"`{netlist.name}` mixes types")
        if wire.role is not Role.COMPUTED or operation is None:
            polynomials.append(frozenset({(position,)}))
        elif operation.kind is Kind.XOR:
            polynomials.append(operands[0] ^ operands[1])
        elif operation.kind is Kind.LINEAR:
            polynomials.append(operands[0])
        elif operation.kind is times:
            polynomials.append(_product(*operands))
        elif operation.kind is Kind.NOT and one == scalar.mask:
            polynomials.append(operands[0] ^ _ONE)
        elif operation.kind is Kind.CONSTANT and operation.amount == one:
            polynomials.append(_ONE)
        else:
            raise Doubt(f"`{netlist.name}` uses `{operation.kind.value}`, which is no sum and no product")
    return polynomials
