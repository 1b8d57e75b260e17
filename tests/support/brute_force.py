"""The security definitions, read off literally: every probe set, every input and every random.

It shares nothing with the real checker but the netlist, `Operation.evaluate` and `Encoding`.
"""

from functools import cache, cached_property
from itertools import combinations, product

import numpy as np

from maskc.core.algebra.operations import Kind
from maskc.core.netlist import Property, Role


def subsets(items, most):
    return [chosen for size in range(most + 1) for chosen in combinations(items, size)]


CHUNK_NOTIONS = [Property[side + name] for side in ("", "I", "O") for name in ("CNI", "CSNI")]


@cache
def chunk_size(cells):
    """Of a frozen set of (lane, index), by trying every rectangle."""
    lanes, indices = {lane for lane, _ in cells}, {index for _, index in cells}
    return min(
        len(rows) + len(columns) + len(cells - set(product(rows, columns)))
        for rows in subsets(lanes, len(lanes))
        for columns in subsets(indices, len(indices))
    )


def measures(ports, indices):
    """For these shares of each port: the elements of each packed sharing, and the chunk of each bundle."""
    sizes = [len(held) for port, held in zip(ports, indices, strict=True) if port.encoding]
    for bundle in {port.bundle for port in ports if not port.encoding}:
        lanes = [lane for lane, port in enumerate(ports) if port.bundle == bundle and not port.encoding]
        sizes.append(chunk_size(frozenset((lane, index) for lane in lanes for index in indices[lane])))
    return sizes


class BruteForce:
    def __init__(self, netlist, glitch=False, expose_products=False):
        self.netlist, self.glitch, self.expose_products = netlist, glitch, expose_products
        self.secrets = [port for port in netlist.inputs if not port.public]
        self.inputs = [wire for port in netlist.inputs for wire in port.wires]
        randoms = [i for i, wire in enumerate(netlist.wires) if wire.role is Role.RANDOM]
        sizes = [1 << netlist.wires[wire].type.bits for wire in self.inputs + randoms]
        # A wire's values form an array with an axis for each input wire and a last one for all randoms.
        grids = [grid.reshape(*sizes[: len(self.inputs)], -1) for grid in np.indices(sizes)]
        self.values = dict(zip(self.inputs + randoms, grids, strict=True))
        for position, wire in enumerate(netlist.wires):
            if wire.operation:
                domain = [1 << netlist.wires[operand].type.bits for operand in wire.operands]
                results = [wire.operation.evaluate(*point) for point in product(*map(range, domain))]
                looked_up = np.reshape(results, domain)[tuple(self.values[x] for x in wire.operands)]
                self.values[position] = np.broadcast_to(looked_up, grids[0].shape)

    def glitches(self, position):
        wire = self.netlist.wires[position]
        behind = wire.operands if self.glitch and not wire.registered else ()
        return {position}.union(*map(self.glitches, behind))

    def seen(self, probes):
        wires = set()
        for position in probes:
            wire = self.netlist.wires[position]
            wires |= self.glitches(position)
            if self.expose_products and wire.operation and wire.operation.kind is Kind.MUL:
                wires |= set(wire.operands)
        return wires

    def joint(self, wires):
        """The values of the wires, as one number."""
        code, width = np.zeros_like(self.values[self.inputs[0]]), 0
        for wire in wires:
            bits = self.netlist.wires[wire].type.bits
            code, width = code << bits | self.values[wire], width + bits
        assert width < 64
        return code

    def needed(self, wires):
        """For each secret input, the indices of the shares that change the joint distribution."""
        distribution = np.sort(self.joint(wires))

        def matters(share):
            return (distribution != distribution.take([0], axis=self.inputs.index(share))).any()

        return [{i for i, share in enumerate(port.wires) if matters(share)} for port in self.secrets]

    def decoded(self, port):
        """The port's secrets as one number; -1 where its shares are no codeword."""
        if not (code := port.encoding):
            return np.bitwise_xor.reduce([self.values[wire] for wire in port.wires])
        elements = range(code.field.mask + 1)
        table = np.full([len(elements)] * code.length, -1)
        for number, secrets in enumerate(product(elements, repeat=code.lanes)):
            for masks in product(elements, repeat=code.masks):
                table[tuple(code.encode(secrets, masks))] = number
        return table[tuple(self.values[wire] for wire in port.wires)]

    @cached_property
    def plain(self):
        return [self.decoded(port) for port in self.netlist.inputs]

    @cached_property
    def is_valid(self):
        return np.min(self.plain, axis=0) >= 0

    def reveals_secret(self, wires):
        code, plain = self.joint(wires)[self.is_valid], [values[self.is_valid] for values in self.plain]
        case = np.ravel_multi_index(plain, [values.max() + 1 for values in plain])
        by_case = code[np.lexsort((code, case))].reshape(*(values.max() + 1 for values in plain), -1)
        secret_axes = [axis for axis, port in enumerate(self.netlist.inputs) if not port.public]
        return any((by_case != by_case.take([0], axis=axis)).any() for axis in secret_axes)

    @cached_property
    def by_input_and_results(self):
        """The valid points, a row for each input and decoded results; and those results, by row.

        The rows are equally long only in a linear gadget. Outputs need not be codewords.
        """
        results = np.zeros_like(self.values[self.inputs[0]])
        for port in self.netlist.outputs:
            code, bits = port.encoding, self.netlist.wires[port.wires[0]].type.bits
            for row in code.decoder if code else [[1] * len(port.wires)]:
                results = results << bits
                for factor, wire in zip(row, port.wires, strict=True):
                    times = [code.field.multiply(factor, x) if code else x for x in range(1 << bits)]
                    results = results ^ np.array(times)[self.values[wire]]
        points = np.flatnonzero(self.is_valid)
        case = (results * (self.joint(self.inputs).max() + 1) + self.joint(self.inputs)).ravel()[points]
        rows = points[np.argsort(case)].reshape(len(np.unique(case)), -1)
        return rows, results.ravel()[rows[:, 0]]

    def is_simulated_with_results(self, wires, limit):
        """Whether `limit` shares of each input and the results fix the distribution, outputs included."""
        rows, results = self.by_input_and_results
        outputs = [wire for port in self.netlist.outputs for wire in port.wires]
        distributions = np.sort(self.joint([*wires, *outputs]).ravel()[rows])
        public = [port.wires[0] for port in self.netlist.inputs if port.public]
        for choice in product(*(combinations(port.wires, limit) for port in self.secrets)):
            given = (
                self.joint([*public, *sum(choice, ())]).ravel()[rows[:, 0]] * (results.max() + 1) + results
            )
            _, first, kind = np.unique(given, return_index=True, return_inverse=True)
            if np.array_equal(distributions, distributions[first[kind]]):
                return True
        return False

    def is_uniform_given(self, wires, given):
        """For every input, adding any value to one of `wires` leaves the joint distribution alone."""
        code = self.joint([*given, *wires])
        bits = sum(self.netlist.wires[wire].type.bits for wire in wires)
        return all(np.array_equal(np.sort(code), np.sort(code ^ 1 << bit)) for bit in range(bits))

    def is_free(self, probes):
        output, seen = self.netlist.outputs[0].wires, self.seen(probes)
        indices = range(len(output))
        for common in subsets(indices, len(probes)):
            given = [*seen, *(output[i] for i in common)]
            needed = self.needed(given)
            choices = [[set(c) for c in subsets(indices, len(probes)) if need <= set(c)] for need in needed]
            if any(set.intersection(*sets) == set(common) for sets in product(*choices)):
                others = [output[i] for i in indices if i not in common]
                if all(self.is_uniform_given(part, given) for part in combinations(others, len(others) - 1)):
                    return True
        return False

    def output_probes(self, notion):
        """The probes that count as being on outputs, each as a share index and its wires."""
        ports = self.netlist.outputs
        if notion in (Property.SNI, Property.JOINT_SNI, Property.LANE_NI, *CHUNK_NOTIONS):
            return [(i, [wire]) for port in ports for i, wire in enumerate(port.wires)]
        if notion is Property.PINI:
            return [(i, [port.wires[i] for port in ports]) for i in range(len(ports[0].wires))]
        return []

    def fails(self, notion, order, inner, outer):
        seen = self.seen([*inner, *(wire for _, wires in outer for wire in wires)])
        if notion is Property.PROBING:
            return self.reveals_secret(seen)
        if notion is Property.FREE_SNI:
            return not self.is_free(inner)
        if notion is Property.JOINT_SNI:
            return len(set().union(*self.needed(seen))) > len(inner)
        if notion is Property.NIO:
            return not self.is_simulated_with_results(seen, len(inner))
        if notion is Property.LANE_NI:
            (needed,) = self.needed(seen)
            return not (len(needed) <= len(inner) or len(needed - {i for i, _ in outer}) <= len(inner) - 1)
        if notion in CHUNK_NOTIONS:
            assert order <= 4, "from 5 on, a chunk of outputs may hold more shares than it costs"
            limit = len(inner) + (0 if notion.name.endswith("SNI") else len(outer))
            return max(measures(self.secrets, self.needed(seen))) > limit
        if notion is Property.PINI:
            return len(set().union(*self.needed(seen)) - {index for index, _ in outer}) > len(inner)
        return max(map(len, self.needed(seen))) > (order if notion is Property.NI else len(inner))

    def smallest_failure(self, notion, order, among=None):
        """The size of a smallest failing set, or None. `among` limits the wires that may be probed."""
        wires = range(len(self.netlist.wires)) if among is None else among
        outputs = [probe for probe in self.output_probes(notion) if set(probe[1]) <= set(wires)]
        for size in range(order + 1):
            for outer in subsets(outputs, size):
                if any(
                    self.fails(notion, order, inner, outer)
                    for inner in combinations(wires, size - len(outer))
                ):
                    return size
        return None
