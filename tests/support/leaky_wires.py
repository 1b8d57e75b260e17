"""Random probing read off literally: each wire is a thing of its own, and every set of them is tried."""

from functools import cache
from itertools import chain, combinations, product

from maskc.core.netlist import Role
from support.brute_force import BruteForce


class LeakyWires:
    def __init__(self, netlist):
        self.netlist = netlist
        self.outputs = [port.wires for port in netlist.outputs if not port.public]
        self.seen = [wire for port in netlist.outputs if port.public for wire in port.wires]
        self.needed = cache(BruteForce(netlist).needed)
        self.wires = []
        for position, wire in enumerate(netlist.wires):
            is_output = wire.operation and any(position in wires for wires in self.outputs)
            if not is_output and not self.is_public(position):
                reads = sum(other.operands.count(position) for other in netlist.wires)
                copies = max(0, reads - 1)
                self.wires += [position] * (1 + 2 * copies)

    def is_public(self, position):
        wire, ports = self.netlist.wires[position], self.netlist.inputs + self.netlist.outputs
        if any(port.public and position in port.wires for port in ports):
            return True
        return wire.role is Role.COMPUTED and all(map(self.is_public, wire.operands))

    def failing(self, leaking, outputs, allowed):
        needs = self.needed(frozenset([*leaking, *outputs, *self.seen]))
        return {index for index, shares in enumerate(needs) if len(shares) > allowed}

    def count(self, size, fails):
        return [sum(bool(fails(chosen)) for chosen in combinations(self.wires, i)) for i in range(size + 1)]

    def rp(self, size):
        most = len(self.netlist.inputs[0].wires) - 1
        return self.count(size, lambda leaking: self.failing(leaking, (), most))

    def rpc(self, order, size):
        return worst(
            self.count(size, lambda leaking, shares=shares: self.failing(leaking, shares, order))
            for shares in combinations(chain(*self.outputs), order)
        )

    def rpe(self, order, size, event):
        """The worst over which outputs are wholly lost, and over the shares seen of the others."""
        lists = []
        for lost in product([False, True], repeat=len(self.outputs)):
            pairs = list(zip(self.outputs, lost, strict=True))
            free = list(product(*(combinations(wires, len(wires) - 1) for wires, gone in pairs if gone)))
            for fixed in product(*(combinations(wires, order) for wires, gone in pairs if not gone)):

                def fails(leaking, fixed=fixed, free=free):
                    inputs = set.intersection(
                        *(self.failing(leaking, chain(*fixed, *f), order) for f in free)
                    )
                    return {"f": inputs, "f1": 0 in inputs, "f2": 1 in inputs, "f12": len(inputs) == 2}[event]

                lists.append(self.count(size, fails))
        return worst(lists)


def worst(lists):
    return [max(column) for column in zip(*lists, strict=True)]
