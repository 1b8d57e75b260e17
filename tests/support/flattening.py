"""Whole small programs as one netlist, and their probing security by enumeration."""

import random
from itertools import combinations, product

import numpy as np

from maskc.core.builder import Builder, outputs_of, replay
from maskc.core.graph import Part, Use
from maskc.core.netlist import Role
from support.compiling import function


def flatten(*graphs):
    """Each kernel after the first takes the results of the one before it as its arguments."""
    builder = Builder()
    sharing = graphs[0].sharing
    passed = [
        builder.input(value.type, sharing.shares, encoding=sharing.encoding(value.type, 1))
        if isinstance(value, Use)
        else builder.input(value.type, public=True)
        for value in graphs[0].flat.arguments
    ]
    for graph in graphs:
        passed = _spell_out(builder, graph.flat, passed)
    is_public = not isinstance(graphs[-1].flat.results[0], Use)
    return builder.finish("program", [wire for wires in passed for wire in wires], is_public)


def _spell_out(builder, graph, arguments):
    wires = dict(zip(graph.arguments, arguments, strict=True))

    def read(value):
        if value not in wires and value.operation:
            wires[value] = [builder.apply(value.operation, *(read(operand)[0] for operand in value.operands))]
        return wires[value] if value in wires else wires[value.operands[0]]

    def make(position, wire, operands):
        return builder.apply(wire.operation, *operands) if wire.operation else builder.random(wire.type)

    for use in graph.uses:
        if isinstance(use, Part):
            wires[use] = wires[use.operands[0]][use.port * graph.sharing.shares :][: graph.sharing.shares]
        elif use.gadget:
            inputs = [wire for operand in use.operands for wire in read(operand)]
            wires[use] = outputs_of(use.gadget.netlist, replay(use.gadget.netlist, inputs, make))
    return [read(result) for result in graph.results]


def free_bits(netlist):
    return sum(wire.type.bits for wire in netlist.wires if wire.role is not Role.COMPUTED)


def enumerate_wires(netlist):
    """The values of each wire: a row for each value of the plain inputs, a column for each draw."""
    wires = netlist.wires
    plain = [port.wires[0] for port in netlist.inputs]
    masks = [p for p, wire in enumerate(wires) if wire.role is not Role.COMPUTED and p not in plain]
    rows = 1 << sum(wires[position].type.bits for position in plain)
    counter, values = np.arange(1 << free_bits(netlist)).reshape(rows, -1), {}
    for position in [*masks, *plain]:
        values[position] = (counter & wires[position].type.mask).astype(np.uint8)
        counter = counter >> wires[position].type.bits
    for port in netlist.inputs:
        values[port.wires[0]] = np.bitwise_xor.reduce([values[position] for position in port.wires])
    for position, wire in enumerate(wires):
        if wire.operation:
            sizes = [1 << wires[operand].type.bits for operand in wire.operands]
            table = [wire.operation.evaluate(*point) for point in product(*map(range, sizes))]
            looked_up = np.array(table, np.uint8).reshape(sizes)[tuple(values[o] for o in wire.operands)]
            values[position] = np.broadcast_to(looked_up, counter.shape)
    return values


def leaking_probes(netlist, order):
    """Wires that together tell apart two inputs with the same public inputs and results, if there are any."""
    values = enumerate_wires(netlist)
    public = [wire for port in (*netlist.inputs, *netlist.outputs) if port.public for wire in port.wires]
    rows, first_alike = len(values[0]), {}
    peers = [first_alike.setdefault(tuple(values[w][row, 0] for w in public), row) for row in range(rows)]
    distinct = {array.tobytes(): position for position, array in values.items()}
    bits = max(wire.type.bits for wire in netlist.wires)
    for probes in combinations(distinct.values(), order):
        code = np.arange(rows)[:, None]
        for probe in probes:
            code = code << bits | values[probe]
        counts = np.bincount(code.ravel(), minlength=rows << bits * order).reshape(rows, -1)
        if (counts != counts[peers]).any():
            return probes
    return None


def tangled_program(seed, type, inputs, products, results=1, secrecy="secret", public_input=False):
    """Few values, summed and multiplied again and again, so that operands are often linearly related."""
    rng = random.Random(seed)
    maps = ["{}", "{}", "{}"]
    if type == "u8":
        maps += ["rotl({}, 1)", "rotl({}, 4)", "({} << 4)", "({} >> 7)", "({} & 0x0f)", "({} | 0x3c)", "~{}"]
    else:
        maps += ["({} + 1)", *(["({} ** 2)", "({} * 2)", "({} * 3)"] if type != "F2" else [])]
    plus, times = (" ^ ", " & ") if type == "u8" else (" + ", " * ")
    if public_input:
        maps += [f"({{}}{times}p)", f"({{}}{plus}p)"]
    names, lines = [f"x[{index}]" for index in range(inputs)], []

    def combination(pool):
        terms = rng.sample(pool, min(len(pool), rng.choice([1, 1, 2, 2, 3])))
        return "(" + plus.join(rng.choice(maps).format(term) for term in terms) + ")"

    made = []
    for number in range(products):
        if rng.random() < 0.3:
            lines.append(f"let s{number} = {combination(names)}")
            names.append(f"s{number}")
        lines.append(f"let m{number} = {combination(names)}{times}{combination(names)}")
        made.append(f"m{number}")
        names += [f"m{number}"] * (rng.random() < 0.5)
    outputs = [plus.join(made + [combination(names)] * rng.randrange(2))]
    outputs += [combination(list(dict.fromkeys(names + made))) for _ in range(results - 1)]
    parameters = f"x: secret {type}[{inputs}]" + f", p: public {type}" * public_input
    return function(f"({parameters}) -> {secrecy} {type}[{results}]", *lines, f"[{', '.join(outputs)}]")
