"""Gadgets for testing the checker: textbook ones, seeded mutants of them, and seeded random ones."""

from dataclasses import replace
from functools import reduce
from itertools import combinations

from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2, Field, Word
from maskc.core.netlist import Netlist, Port, Property, Role, Wire

GF4 = Field(2, 0b111)
GF256 = Field(8, 0x11B)
BOOLEAN_NOTIONS = [Property.PROBING, Property.NI, Property.SNI, Property.PINI, Property.FREE_SNI]


class Builder:
    """Wire i is named wi and stands on line i + 1."""

    def __init__(self, scalar=GF2):
        self.scalar, self.wires, self.inputs = scalar, [], []

    def _wire(self, role, scalar, operation=None, operands=(), registered=False):
        position = len(self.wires)
        self.wires.append(Wire(role, scalar, f"w{position}", operation, operands, position + 1, registered))
        return position

    def input(self, shares, public=False):
        wires = tuple(self._wire(Role.INPUT, self.scalar) for _ in range(shares))
        self.inputs.append(Port("abefgh"[len(self.inputs)], wires, public))
        return list(wires)

    def random(self):
        return self._wire(Role.RANDOM, self.scalar)

    def op(self, kind, *operands, amount=0, table=(), to=None, registered=False):
        scalar = to or self.scalar
        return self._wire(Role.COMPUTED, scalar, Operation(kind, scalar, amount, table), operands, registered)

    def constant(self, value):
        return self.op(Kind.CONSTANT, amount=value)

    def add(self, *terms):
        return reduce(lambda x, y: self.op(Kind.XOR, x, y), terms)

    def mul(self, x, y):
        return self.op(Kind.MUL if isinstance(self.scalar, Field) else Kind.AND, x, y)

    def finish(self, *outputs):
        ports = tuple(Port("cd"[index], tuple(wires)) for index, wires in enumerate(outputs))
        return Netlist("gadget", tuple(self.wires), tuple(self.inputs), ports)


def refresh(g, a):
    c = list(a)
    for i, j in combinations(range(len(a)), 2):
        r = g.random()
        c[i], c[j] = g.add(c[i], r), g.add(c[j], r)
    return c


def weak_refresh(g, a):
    c = list(a)
    for i in range(1, len(a)):
        r = g.random()
        c[0], c[i] = g.add(c[0], r), g.add(c[i], r)
    return c


def isw(g, a, b):
    c = [g.mul(x, y) for x, y in zip(a, b, strict=True)]
    for i, j in combinations(range(len(a)), 2):
        r = g.random()
        c[i] = g.add(c[i], r)
        c[j] = g.add(c[j], g.add(r, g.mul(a[i], b[j]), g.mul(a[j], b[i])))
    return c


def pini1(g, a, b):
    c = [g.mul(x, y) for x, y in zip(a, b, strict=True)]
    is_field = isinstance(g.scalar, Field)
    flipped = [g.add(x, g.constant(1)) if is_field else g.op(Kind.NOT, x) for x in a]
    for pair in combinations(range(len(a)), 2):
        r = g.random()
        for i, j in pair, pair[::-1]:
            c[i] = g.add(c[i], g.add(g.mul(flipped[i], r), g.mul(a[i], g.add(b[j], r))))
    return c


def refreshed_isw(g, a, b):
    return isw(g, refresh(g, a), b)


def sharewise_sum(g, a, b):
    return [g.add(x, y) for x, y in zip(a, b, strict=True)]


def cube(g, a):
    return isw(g, a, refresh(g, [g.mul(x, x) for x in a]))


def triple_product(g, a, b, e):
    return isw(g, isw(g, a, b), e)


def build(body, shares, scalar=GF2):
    g = Builder(scalar)
    inputs = [g.input(shares) for _ in range(body.__code__.co_argcount - 1)]
    return g.finish(body(g, *inputs))


def mutant(netlist, rng):
    """The gadget with one operand rewired, and some wires registered."""
    wires = [
        replace(wire, registered=rng.random() < 0.7) if wire.operation else wire for wire in netlist.wires
    ]
    position = rng.choice([i for i, wire in enumerate(wires) if wire.operands])
    operands = list(wires[position].operands)
    operands[rng.randrange(len(operands))] = rng.randrange(position)
    wires[position] = replace(wires[position], operands=tuple(operands))
    return replace(netlist, wires=tuple(wires))


def random_refresh(rng):
    """Five shares, masked pair by pair: where such a gadget fails, it often takes three or four probes."""
    g = Builder()
    c = g.input(5)
    for step in range(rng.randint(4, 5)):
        r = g.random()
        for i in (step, (step + 1) % 5) if rng.random() < 0.85 else rng.sample(range(5), 2):
            c[i] = g.add(c[i], r)
    return g.finish(c)


def random_gadget(rng, scalar, most_bits=12):
    """Any operations at any depth. Values are often masked, so that not everything fails at once."""
    g, room = Builder(scalar), most_bits // scalar.bits
    shares = rng.randint(2, min(4, room // 2))
    pool = g.input(shares)
    while len(pool) + shares + 2 <= room and rng.random() < 0.4:
        pool += g.input(shares)
    if len(pool) + 1 < room and rng.random() < 0.25:
        pool += g.input(1, public=True)
    randoms = [g.random() for _ in range(rng.randint(1, min(5, room - len(pool))))]
    pool += randoms
    linear_share = rng.choice([0.5, 0.75, 1])
    for _ in range(rng.randint(3, 10)):
        x, y = rng.choice(pool), rng.choice(randoms if rng.random() < 0.6 else pool)
        if rng.random() < linear_share:
            pool.append(g.op(Kind.XOR, x, y, registered=rng.random() < 0.7))
        else:
            pool.append(random_operation(g, rng, x, y))
    outputs = [rng.sample(pool[-shares - 3 :], shares) for _ in range(rng.choice([1, 1, 2]))]
    return g.finish(*outputs)


def mixed_gadget(rng):
    """Values move between a field, a word of its width, and narrower and wider types."""
    g, types = Builder(GF4), [GF4, GF4, GF4, Word(2), Word(2), GF2, Field(3, 0xB)]
    pool = g.input(2)
    for scalar in rng.sample(types, 3):
        g.scalar = scalar
        pool.append(g.random())
    for _ in range(rng.randint(3, 7)):
        g.scalar = rng.choice(types)
        x, y = (g.op(Kind.CONVERT, wire) for wire in (rng.choice(pool), rng.choice(pool[2:])))
        pool.append(g.add(x, y) if rng.random() < 0.6 else random_operation(g, rng, x, y))
    return g.finish(pool[-2:])


def random_operation(g, rng, x, y):
    bits, value = g.scalar.bits, rng.getrandbits(g.scalar.bits)
    kinds = [Kind.NOT, Kind.CONVERT, Kind.LINEAR, Kind.LOOKUP, Kind.OR, Kind.AND]
    if isinstance(g.scalar, Field):
        kinds += [Kind.POW, Kind.POW]
    else:
        kinds += [Kind.ADD, Kind.SUB, Kind.SHL, Kind.SHR, Kind.ROTL, Kind.BITREV]
    if rng.random() < 0.6:
        return rng.choice([g.mul, g.mul, g.add])(x, g.constant(value) if rng.random() < 0.3 else y)
    match kind := rng.choice(kinds):
        case Kind.OR | Kind.AND | Kind.ADD | Kind.SUB:
            return g.op(kind, x, y)
        case Kind.LINEAR | Kind.LOOKUP:
            size = bits if kind is Kind.LINEAR else 1 << bits
            return g.op(kind, x, table=tuple(rng.getrandbits(bits) for _ in range(size)))
    return g.op(kind, x, amount=rng.randrange(6 if kind is Kind.POW else bits))
