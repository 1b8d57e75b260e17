"""The gadgets of `rpc`: six on three shares, their expansion, and the multiplication in two phases.

After Wang, Ji, Sun and Wang, "Random Probing Security with Precomputation". The brackets are part of each
gadget: the two refreshes differ in nothing else, and they fail differently.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, reduce
from itertools import combinations
from operator import xor

from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.builder import Builder, Value
from maskc.core.nesting import Bundle, Nest, NestBuilder, Part, flatten
from maskc.core.netlist import Netlist, Port

BASE = 3  # the shares of a base gadget


class Base(Enum):
    ADD = "add"
    COPY = "copy"
    LIN = "lin"
    MUL = "mul"
    ADD_FO = "add_fo"  # these two have a part that runs ahead, and one operation a share online
    LIN_FO = "lin_fo"


@dataclass(frozen=True)
class Gate:
    """A base gadget on operands of a type. A `LIN` applies `map`, whose second operand, if any, is public."""

    base: Base
    type: Scalar
    map: Operation | None = None

    @property
    def has_public_operand(self) -> bool:
        return self.map is not None and self.map.kind in (Kind.AND, Kind.MUL)

    @property
    def name(self) -> str:
        return f"{self.base.value}_{self.map.kind.value}" if self.map else self.base.value


def refreshing(type: Scalar) -> Gate:
    return Gate(Base.LIN, type, Operation(Kind.CONVERT, type))


# ---- The base gadgets


def refresh(builder: Builder, a: Shares) -> Shares:
    b = list(a)
    for i, j in combinations(range(BASE), 2):
        r = builder.random(a[0].type)
        b[i] ^= r
        b[j] ^= r
    return b


def refresh_fo(builder: Builder, a: Shares) -> Shares:
    r12, r13, r23 = (builder.random(a[0].type) for _ in range(BASE))
    return [a[0] ^ (r12 ^ r13), a[1] ^ (r12 ^ r23), a[2] ^ (r13 ^ r23)]


def add(builder: Builder, a: Shares, b: Shares) -> Shares:
    return [x ^ y for x, y in zip(refresh(builder, a), refresh(builder, b), strict=True)]


def copy(builder: Builder, a: Shares) -> Shares:
    return [*refresh(builder, a), *refresh(builder, a)]


def lin(builder: Builder, map: Operation, a: Shares, *public: Value) -> Shares:
    return refresh(builder, [builder.apply(map, share, *public) for share in a])


def mul(builder: Builder, a: Shares, b: Shares) -> Shares:
    r: list[Shares] = []
    rows = []
    for share in a:
        fresh = refresh(builder, b)
        r.append([builder.random(share.type) for _ in fresh])
        rows.append(reduce(xor, (share * other ^ mask for other, mask in zip(fresh, r[-1], strict=True))))
    return [row ^ reduce(xor, column) for row, column in zip(rows, zip(*r, strict=True), strict=True)]


def add_fo_ahead(builder: Builder, a: Shares) -> Shares:
    return refresh_fo(builder, refresh_fo(builder, a))


def add_fo_online(s: Shares, b: Shares) -> Shares:
    return [x ^ y for x, y in zip(b, s, strict=True)]


def lin_fo_online(e: Value, s: Shares) -> Shares:
    return [e * share for share in s]


_BODIES: dict[Base, Callable[..., Shares]] = {
    Base.ADD: add,
    Base.COPY: copy,
    Base.MUL: mul,
    Base.ADD_FO: add_fo_ahead,
    Base.LIN_FO: refresh_fo,
}


@dataclass(frozen=True, kw_only=True)
class _Ahead(Netlist):
    """All of a base gadget that runs in the precomputation."""

    gate: Gate

    def __hash__(self) -> int:
        return hash(self.gate)


@cache
def _ahead(gate: Gate) -> _Ahead:
    builder = Builder()
    operands = [builder.input(gate.type, BASE) for _ in range(1 + (gate.base in (Base.ADD, Base.MUL)))]
    if gate.map:
        public = builder.input(gate.type, public=True) if gate.has_public_operand else []
        outputs = lin(builder, gate.map, operands[0], *public)
    else:
        outputs = _BODIES[gate.base](builder, *operands)
    netlist = builder.finish(f"rpc.{gate.name}", outputs, ports=len(outputs) // BASE)
    return _Ahead(netlist.name, netlist.wires, netlist.inputs, netlist.outputs, gate=gate)


@cache
def base_gadget(gate: Gate) -> Netlist:
    """With both its phases."""
    builder, type = Builder(), gate.type
    if gate.base is Base.ADD_FO:
        a, b = builder.input(type, BASE), builder.input(type, BASE)
        outputs = add_fo_online(flatten(_ahead(gate), builder, a), b)
    elif gate.base is Base.LIN_FO:
        (e,), a = builder.input(type, public=True), builder.input(type, BASE)
        outputs = lin_fo_online(e, flatten(_ahead(gate), builder, a))
    else:
        return _ahead(gate)
    return builder.finish(f"rpc.{gate.name}", outputs)


def base_gadgets(type: Scalar) -> dict[str, Netlist]:
    """By name, with the identity as the linear map."""
    return {
        base.value: base_gadget(refreshing(type) if base is Base.LIN else Gate(base, type)) for base in Base
    }


# ---- The expansion


@dataclass(frozen=True, eq=False)
class _Expanded(Nest):
    gate: Gate


@cache
def expanded(gate: Gate, level: int) -> Part:
    """The precomputed part of a gadget on 3^level shares: the base gadget, on sharings of the level below."""
    base = _ahead(gate)
    if level == 1:
        return base
    nest, width = NestBuilder(), BASE ** (level - 1)
    unread = Counter(operand for wire in base.wires for operand in wire.operands)
    values: dict[int, Bundle] = {}

    def read(position: int) -> Bundle:
        value = values[position]
        unread[position] -= 1
        if value.width and unread[position]:
            value, values[position] = nest.use(expanded(Gate(Base.COPY, value.type), level - 1), value)
        return value

    for port in base.inputs:
        whole = nest.input(gate.type, 0 if port.public else BASE * width)
        values.update(zip(port.wires, [whole] if port.public else nest.split(whole, BASE), strict=True))
    for position, wire in enumerate(base.wires):
        if position in values:
            continue
        if wire.operation is None:
            (values[position],) = nest.use(randoms(wire.type, width))
        else:
            operands = [read(operand) for operand in wire.operands]
            part = expanded(_gate_for(wire.operation, operands), level - 1)
            (values[position],) = nest.use(part, *operands)
    outputs = [[values[position] for position in port.wires] for port in base.outputs]
    if gate.base in (Base.ADD_FO, Base.LIN_FO):  # the online gates become gadgets too
        outputs = [[nest.use(expanded(gate, level - 1), third)[0] for third in outputs[0]]]
    done = nest.finish(f"{base.name}_{BASE * width}", [nest.join(thirds) for thirds in outputs])
    return _Expanded(done.name, done.inputs, done.steps, done.outputs, gate)


def gate_of(part: Part | None) -> Gate | None:
    """The gate that a part stands for, at any level."""
    return part.gate if isinstance(part, _Ahead | _Expanded) else None


def _gate_for(operation: Operation, operands: Sequence[Bundle]) -> Gate:
    type = operands[0].type
    if sum(operand.width > 0 for operand in operands) == 1:
        return Gate(Base.LIN, type, operation)
    return Gate(Base.ADD if operation.kind is Kind.XOR else Base.MUL, type)


@cache
def randoms(type: Scalar, count: int) -> Netlist:
    builder = Builder()
    return builder.finish("rpc.randoms", [builder.random(type) for _ in range(count)])


# ---- Across the phases. Each of these takes and gives a precomputed sharing and then its online share.


def _opening(builder: Builder, name: str, total: Value, opened: Shares) -> Netlist:
    """The online share, then the masked terms in it: they are as public as it is."""
    return builder.finish(name, [total, *opened], public=True, ports=1 + len(opened))


@cache
def _online_product(type: Scalar, shares: int) -> Netlist:
    builder = Builder()
    (a,), (b,) = (builder.input(type, public=True) for _ in range(2))
    stored = [builder.input(type, shares) for _ in "EFGH"]
    opened: Shares = []
    sums: Shares = []
    for e, f, g, h in zip(*stored, strict=True):
        opened += add_fo_online([f], lin_fo_online(b, [e])) + add_fo_online([h], lin_fo_online(a, [g]))
        term = opened[-2] ^ opened[-1]
        sums.append(sums[-1] ^ term if sums else term)
    return _opening(builder, "rpc.mul_online", sums[-1] ^ a * b, opened)


def _submult(
    nest: NestBuilder, level: int, a: Bundle, a_online: Bundle, b: Bundle, b_online: Bundle
) -> list[Bundle]:
    """A sharing of a fresh mask; the online share of the product under that mask; its terms."""

    def gadget(base: Base, *operands: Bundle) -> tuple[Bundle, ...]:
        return nest.use(expanded(Gate(base, a.type), level), *operands)

    stored: list[Bundle] = []
    masks = []
    for operand in a, b:
        for_online, mask = gadget(Base.COPY, *nest.use(randoms(a.type, a.width)))
        stored += *gadget(Base.LIN_FO, operand), *gadget(Base.ADD_FO, for_online)
        masks.append(mask)
    online = nest.use(_online_product(a.type, a.width), a_online, b_online, *stored)
    return [*gadget(Base.ADD, *masks), *online]


@cache
def product(type: Scalar, level: int) -> Nest:
    nest = NestBuilder()
    a, a_online, b, b_online = (nest.input(type, width) for width in (BASE**level, 0) * 2)
    (a1, a2), (b1, b2) = (nest.use(expanded(Gate(Base.COPY, type), level), x) for x in (a, b))
    mask, c_online, *_ = _submult(nest, level, a2, a_online, b2, b_online)
    (ahead,) = nest.use(expanded(Gate(Base.MUL, type), level), a1, b1)
    (c,) = nest.use(expanded(Gate(Base.ADD, type), level), mask, ahead)
    return nest.finish("rpc.mul_p", [c, c_online])


def _admit(nest: NestBuilder, level: int, x: Bundle, x_online: Bundle) -> list[Bundle]:
    """A sharing of a fresh mask; the online share of the secret under that mask; its terms."""
    builder, type = Builder(), x.type
    arriving, (online,), stored = (builder.input(type, count, count == 1) for count in (x.width, 1, x.width))
    opened = add_fo_online(stored, arriving)
    tail = _opening(builder, "rpc.admit_online", reduce(xor, opened, online), opened)
    for_online, mask = nest.use(expanded(Gate(Base.COPY, type), level), *nest.use(randoms(type, x.width)))
    (ahead,) = nest.use(expanded(Gate(Base.ADD_FO, type), level), for_online)
    return [mask, *nest.use(tail, x, x_online, ahead)]


@cache
def admission(type: Scalar, level: int) -> Nest:
    """For a sharing that arrives online. It is not in the paper: it is half of `_submult`, with no factor."""
    nest = NestBuilder()
    return nest.finish("rpc.admit", _admit(nest, level, nest.input(type, BASE**level), nest.input(type))[:2])


# ---- The same on three shares, as netlists for the checkers, with each masked term as a public port.


def submult(type: Scalar) -> Netlist:
    """From a, b, a* and b* to the sharing of the mask, and then f[1], h[1], f[2] and so on."""
    nest = NestBuilder()
    a, b, a_online, b_online = (nest.input(type, width) for width in (BASE, BASE, 0, 0))
    mask, _, *opened = _submult(nest, 1, a, a_online, b, b_online)
    return _with_terms(nest.finish("rpc.submult", [mask, *opened]), "fh")


def admit(type: Scalar) -> Netlist:
    """From x and x* to the sharing of the mask, and then each f[j]."""
    nest = NestBuilder()
    mask, _, *opened = _admit(nest, 1, nest.input(type, BASE), nest.input(type))
    return _with_terms(nest.finish("rpc.admit", [mask, *opened]), "f")


def _with_terms(part: Nest, letters: str) -> Netlist:
    builder = Builder()
    inputs = [wire for x in part.inputs for wire in builder.input(x.type, x.width or 1, not x.width)]
    outputs = flatten(part, builder, inputs)
    whole = builder.finish(part.name, outputs[:BASE])
    names = [f"{letter}{index}_" for index in range(BASE) for letter in letters]
    terms = (Port(name, (term.position,), True) for name, term in zip(names, outputs[BASE:], strict=True))
    return replace(whole, outputs=(*whole.outputs, *terms))
