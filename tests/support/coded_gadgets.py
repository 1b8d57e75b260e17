"""Gadgets over linear codes for testing the checker, written from the papers apart from the schemes.

Each builder returns the netlist and the plain function that it should compute.
"""

from dataclasses import replace
from itertools import combinations, combinations_with_replacement

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import cauchy, identity
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Netlist, Port, Role
from support.gadget_zoo import Builder

GF8, GF16, GF2_128 = Field(3, 0xB), Field(4, 0x13), Field(128, 1 << 128 | 0x87)


class Coded(Builder):
    def port(self, length, encoding=None, bundle=0):
        wires = [self._wire(Role.INPUT, self.scalar) for _ in range(length)]
        self.inputs.append(Port(f"x{len(self.inputs)}", tuple(wires), False, encoding, bundle))
        return wires

    def codeword(self, encoding):
        return self.port(encoding.length, encoding)

    def scale(self, x, factor):
        if factor == 1:
            return x
        if self.scalar.bits > 8:
            return self.mul(x, self.constant(factor))
        return self.op(Kind.LINEAR, x, table=self.scalar.scaling(factor))

    def dot(self, values, factors, start=()):
        terms = [*start, *(self.scale(x, f) for x, f in zip(values, factors, strict=True) if f)]
        return self.add(*terms) if terms else self.constant(0)

    def zero(self, code):
        randoms = [self.random() for _ in range(code.masks)]
        return [self.dot(randoms, column) for column in zip(*code.generator[code.lanes :], strict=True)]

    def done(self, outputs, encoding=None, public=False):
        ports = tuple(Port(f"z{i}", tuple(wires), public, encoding) for i, wires in enumerate(outputs))
        return Netlist("gadget", tuple(self.wires), tuple(self.inputs), ports)


def plain(field, count, body):
    g = Coded(field)
    return g.done([[wire] for wire in body(g, [g.port(1)[0] for _ in range(count)])])


def products(field, lanes):
    return plain(field, 2 * lanes, lambda g, x: list(map(g.mul, x[:lanes], x[lanes:])))


def unchanged(field, lanes):
    return plain(field, lanes, lambda g, x: x)


def linear_code(field, parity, lanes):
    """The generator [I, 0; parity, I]. The packed sharing with a matrix A is the one with parity A."""
    masks, length = len(parity), len(parity) + len(parity[0])
    rows = [(*row, *unit) for row, unit in zip(parity, identity(masks), strict=True)]
    decoder = [(*identity(length - masks)[k], *(row[k] for row in parity)) for k in range(lanes)]
    return Encoding(field, (*identity(length)[:lanes], *rows), tuple(decoder))


def cauchy_code(field, lanes, masks, length=None):
    return linear_code(field, cauchy(field, masks, (length or lanes + masks) - masks), lanes)


def inner_product(field, *weights):
    return linear_code(field, [(weight,) for weight in weights], 1)


def ip_multiplication(code, dependent=None, square=True):
    """IPMult(1); or IPMult(2), "printed" or "repaired", whose second operand may be the first's `square`."""
    field, weights, shares = code.field, code.decoder[0], range(code.length)
    g = Coded(field)
    a = g.codeword(code)
    if dependent and square:
        b = [g.scale(g.op(Kind.POW, x, amount=2), weight) for x, weight in zip(a, weights, strict=True)]
    else:
        b = g.codeword(code)
    r = {frozenset(pair): g.random() for pair in combinations(shares, 2)}
    reused = [g.random() for _ in shares] if dependent == "printed" else None

    def term(i, j):
        if i == j:
            return g.scale(g.mul(a[i], b[i]), weights[i])
        mask = g.scale(r[frozenset((i, j))], field.inverse(weights[i]))
        if not dependent:
            return g.add(g.scale(g.mul(a[i], b[j]), weights[j]), mask)
        u = reused[j] if reused else g.random()
        return g.add(
            g.scale(g.mul(g.add(a[i], u), b[j]), weights[j]), mask, g.scale(g.mul(b[j], u), weights[j])
        )

    cube = plain(field, 1, lambda g, x: [g.op(Kind.POW, x[0], amount=3)])
    netlist = g.done([[g.add(*(term(i, j) for j in shares)) for i in shares]], code)
    return netlist, cube if dependent and square else products(field, 1)


def _refreshed(g, code, word, rounds):
    for _ in range(rounds):
        word = list(map(g.add, word, g.zero(code)))
    return word


def refresh(code, rounds):
    g = Coded(code.field)
    return g.done([_refreshed(g, code, g.codeword(code), rounds)], code), unchanged(code.field, code.lanes)


def syndromes(code, rounds):
    """What `rounds` refreshes leave of the redundant shares, as public results."""
    g = Coded(code.field)
    word, first_mask = _refreshed(g, code, g.codeword(code), rounds), code.length - code.masks
    results = [
        [g.dot(word[first_mask:], [row[j] for row in code.generator[code.lanes :]], [word[j]])]
        for j in range(code.lanes, first_mask)
    ]
    return g.done(results, public=True), plain(
        g.scalar, code.lanes, lambda g, x: [g.constant(0)] * len(results)
    )


def _encoded_sum(g, code, rows):
    words = [g.zero(code) for _ in rows]
    for word, row in zip(words, rows, strict=True):
        word[: code.lanes] = map(g.add, row, word)
    return [g.add(*column) for column in zip(*words, strict=True)]


def code_multiplication(code, transposed=True):
    g, shares = Coded(code.field), range(code.length)
    x, y = g.codeword(code), g.codeword(code)
    zeros, rows = [g.zero(code) for _ in shares], []
    for i in shares:
        masked = [g.add(g.mul(x[i], y[j]), zeros[j][i] if transposed else zeros[i][j]) for j in shares]
        rows.append([g.dot(masked, [g.scalar.multiply(d[i], d[j]) for j in shares]) for d in code.decoder])
    return g.done([_encoded_sum(g, code, rows)], code), products(code.field, code.lanes)


def code_linear(code, count, body):
    """Ls: `body` is a linear map of the lanes of `count` codewords."""
    g, lanes = Coded(code.field), code.lanes
    words = [g.codeword(code) for _ in range(count)]
    rows = [
        body(g, [g.dot([word[i]], [d[i]]) for word in words for d in code.decoder])
        for i in range(code.length)
    ]
    blocks = [[row[start : start + lanes] for row in rows] for start in range(0, len(rows[0]), lanes)]
    return g.done([_encoded_sum(g, code, block) for block in blocks], code), plain(
        g.scalar, count * lanes, body
    )


def _columns(code):
    return [row[code.lanes :] for row in code.decoder]


def _packed(g, code, bundle, bare_share_at=None):
    x = [g.port(code.masks + 1, bundle=bundle) for _ in range(code.lanes)]
    q = [[g.random() for _ in range(code.masks)] for _ in range(code.masks)]
    elements = []
    for (*shares, last), column in zip(x, _columns(code), strict=True):
        masked = [g.add(share, g.dot(row, column)) for share, row in zip(shares, q, strict=True)]
        masked.insert(code.masks if bare_share_at is None else bare_share_at, last)
        elements.append(g.add(*masked))
    return elements + [g.add(*column) for column in zip(*q, strict=True)]


def packing(code, bare_share_at=None):
    """The share that has no mask is added after so many of the others, or else last."""
    g = Coded(code.field)
    return g.done([_packed(g, code, 0, bare_share_at)], code), unchanged(code.field, code.lanes)


def _multiplied(g, code, first, second, sums):
    indices, u, v = range(code.masks), first[code.lanes :], second[code.lanes :]
    r = {frozenset(pair): g.random() for pair in combinations_with_replacement(indices, 2)}
    t = [[g.add(g.mul(u[i], v[j]), r[frozenset((i, j))]) for j in indices] for i in indices]
    outputs = []
    for x, y, a in zip(first, second, _columns(code), strict=False):
        diagonal = g.dot([r[frozenset((j,))] for j in indices], [g.scalar.multiply(f, f) for f in a])
        z = [g.add(g.mul(x, y), diagonal)]
        for i in indices:
            uy, xv = g.mul(u[i], y), g.mul(x, v[i])
            match sums:
                case "masks first":
                    total = g.add(g.dot(t[i], a), uy, xv)
                case "left to right":
                    total = g.add(g.dot(t[i], a, [uy]), xv)
                case "products first":
                    total = g.add(uy, xv, g.dot(t[i], a))
            z.append(g.scale(total, a[i]))
        outputs.append(z)
    return g.done(outputs), products(code.field, code.lanes)


def multiplying(code, sums="masks first"):
    g = Coded(code.field)
    return _multiplied(g, code, g.codeword(code), g.codeword(code), sums)


def packed_multiplication(code):
    g = Coded(code.field)
    return _multiplied(g, code, _packed(g, code, 0), _packed(g, code, 1), "masks first")


def mixing(field, lanes, shares, body, masking="randoms first"):
    """The linear gadget of packed multiplication: each lane is refreshed, and `body` maps each index."""
    g, rows = Coded(field), []
    for *x, last in [g.port(shares) for _ in range(lanes)]:
        r = [g.random() for _ in x] if masking != "none" else []
        match masking:
            case "none":
                rows.append([*x, last])
            case "randoms first":
                rows.append([*map(g.add, x, r), g.add(last, g.add(*r))])
            case "onto the share":
                rows.append([*map(g.add, x, r), g.add(last, *r)])
            case "locality":
                rows.append([*r, g.add(last, *map(g.add, x, r))])
    columns = [body(g, list(column)) for column in zip(*rows, strict=True)]
    return g.done(list(zip(*columns, strict=True))), plain(field, lanes, body)


def random_code(rng, field, most_length):
    """Any code at all: it may be redundant, or weaker than its number of masks."""
    length = rng.randint(2, most_length)
    masks = rng.randint(max(1, length - 3), length - 1)
    entries = [0, *list(range(1, field.mask + 1)) * 3]
    parity = [[rng.choice(entries) for _ in range(length - masks)] for _ in range(masks)]
    return linear_code(field, parity, rng.randint(1, length - masks))


def random_coded(rng, field, inputs, outputs, room, linear=False):
    """Sums of multiples, and now and then a product or a square. Each port is an Encoding, or the number
    of shares and the bundle of a sharing. Inputs and randoms take at most `room` values.
    """
    g = Coded(field)
    shares = [
        x for p in inputs for x in (g.codeword(p) if isinstance(p, Encoding) else g.port(p[0], bundle=p[1]))
    ]
    if room - len(shares) > 1 and rng.random() < 0.15:
        shares += g.input(1, public=True)
    randoms = [g.random() for _ in range(room - len(shares))]
    masks, masked = list(randoms), []

    def scaled(pool):
        return g.scale(rng.choice(pool), rng.randint(1, field.mask) if rng.random() < 0.6 else 1)

    for _ in range(rng.randint(0, 2)):
        masks.append(g.add(scaled(masks), scaled(randoms)))
    for _ in range(rng.randint(2, 5)):
        value, chance = rng.choice(shares), rng.random()
        if chance < 0.1:
            value = g.op(Kind.POW, rng.choice([value, *masked]), amount=2)
        elif chance < 0.3 and not linear:
            value = g.mul(value, rng.choice(shares + masked))
        masked.append(g.add(value, scaled(masks + masked)))
    ports = []
    for index, port in enumerate(outputs):
        length, code, bundle = (
            (port.length, port, 0) if isinstance(port, Encoding) else (port[0], None, port[1])
        )
        wires = tuple(rng.choice(masked + masks) for _ in range(length))
        ports.append(Port(f"z{index}", wires, False, code, bundle))
    return Netlist("gadget", tuple(g.wires), tuple(g.inputs), tuple(ports))


def slip(netlist, rng):
    """The gadget with one operand rewired to a wire nearby, or one constant changed."""
    wires = list(netlist.wires)
    position = rng.choice([i for i, wire in enumerate(wires) if wire.operands])
    wire = wires[position]
    if wire.operation.kind is Kind.LINEAR and rng.random() < 0.5:
        table = wire.type.scaling(rng.getrandbits(wire.type.bits))
        wires[position] = replace(wire, operation=replace(wire.operation, table=table))
    else:
        operands = list(wire.operands)
        side = rng.randrange(len(operands))
        operands[side] = min(position - 1, abs(operands[side] + rng.choice([-4, -3, -2, -1, 1, 2, 3])))
        wires[position] = replace(wire, operands=tuple(operands))
    return replace(netlist, wires=tuple(wires))


def sum_of_lanes(g, x):
    return [g.add(*x)]


def dense_map(rng, bits, inputs, outputs):
    """A seeded map, linear over GF(2) only, in which every output lane depends on every input lane."""
    tables = [
        [tuple(rng.getrandbits(bits) for _ in range(bits)) for _ in range(inputs)] for _ in range(outputs)
    ]

    def body(g, x):
        return [
            g.add(*(g.op(Kind.LINEAR, y, table=t) for y, t in zip(x, row, strict=True))) for row in tables
        ]

    return body
