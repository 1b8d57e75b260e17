"""A kernel as a graph with one node for each use of a gadget, its loops and calls unrolled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import networkx as nx
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op
from xdsl.ir import SSAValue

from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.gadget import GadgetOp, GuardOp
from maskc.compiler.dialects.leaves import Leaf, is_secret, location_of, scalar_of
from maskc.compiler.dialects.sites import Site, result_sites
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra.operations import Operation
from maskc.core.algebra.scalars import Scalar
from maskc.core.gadget import Gadget
from maskc.core.interface import Direction
from maskc.core.support.errors import Location
from maskc.core.task import Job


@dataclass(eq=False)
class Public:
    """A public value: an input, or computed from others, or the result of a decoding `Use`."""

    type: Scalar
    constant: int | None = None
    operation: Operation | None = None
    operands: tuple[Use | Public, ...] = field(default=(), repr=False)


@dataclass(eq=False)
class Use:
    """One use of a gadget, and the sharing that it gives. With no gadget, the sharing of an input."""

    type: Scalar
    name: str
    at: Location | None
    gadget: Gadget | None = field(default=None, repr=False)
    operands: tuple[Use | Public, ...] = field(default=(), repr=False)
    op: GadgetOp | None = field(default=None, repr=False)
    turn: int = 0  # how many times the op has run before

    @property
    def job(self) -> Job | None:
        return self.gadget.task.job if self.gadget else None

    @property
    def shared_operands(self) -> list[Use]:
        return [operand for operand in self.operands if isinstance(operand, Use)]


@dataclass(eq=False)
class Part(Use):
    """One of the sharings of a gadget that gives several. Its operand is the use of that gadget."""

    port: int = 0


@dataclass
class GadgetGraph:
    scheme: Scheme
    arguments: list[Use | Public]  # as the kernel takes them
    uses: list[Use]  # the inputs first, then in the order they run, which is that of their randoms
    results: list[Use | Public]
    result_sites: list[Site]
    buffers: dict[str, dict[SSAValue, Use | Public]] = field(
        default_factory=dict
    )  # the arguments again, by name

    @cached_property
    def digraph(self) -> nx.MultiDiGraph[Use]:
        """An edge leads from each sharing to each gadget that reads it."""
        graph: nx.MultiDiGraph[Use] = nx.MultiDiGraph()
        graph.add_nodes_from(self.uses)
        graph.add_edges_from((operand, use) for use in self.uses for operand in use.shared_operands)
        return graph

    @cached_property
    def readers(self) -> Counter[Use | Public]:
        """How often each sharing is read, by gadgets or as a result."""
        return Counter([*(operand for use in self.uses for operand in use.operands), *self.results])


@dataclass(frozen=True)
class Finding:
    """Why a rule does not accept a graph."""

    message: str
    at: Location | None
    operands: tuple[tuple[Use, int], ...] = ()  # a refresh of any one of these would remove this finding
    result: int | None = None  # or a refresh of this result; the kernel itself is secure without it


def stale_result(index: int, result: Use) -> Finding:
    message = "a secret result must be a sharing of its own, which the next function can take as fresh"
    return Finding(message, result.at, result=index)


def build_graph(module: ModuleOp, scheme: Scheme) -> GadgetGraph:
    kernel = kernel_of(module)
    inputs = [buffer for buffer in kernel.buffers if buffer.direction is not Direction.OUT]
    names = [
        f"{buffer.name}[{index}]" if buffer.values > 1 else buffer.name
        for buffer in inputs
        for index in range(buffer.values)
    ]
    arguments = [
        Use(scalar_of(value.type), name, location_of(kernel))
        if is_secret(value)
        else Public(scalar_of(value.type))
        for name, value in zip(names, kernel.body.args, strict=True)
    ]
    uses = [argument for argument in arguments if isinstance(argument, Use)]
    latest: dict[Op, Use] = {}

    def step(op: Op, operands: list[Use | Public]) -> Sequence[Use | Public]:
        if isinstance(op, GuardOp):
            return []
        assert isinstance(op, Leaf)
        if not isinstance(op, GadgetOp):
            operation = op.operation
            known = [o.constant for o in operands if isinstance(o, Public) and o.constant is not None]
            constant = operation.evaluate(*known) if len(known) == len(operands) else None
            return [Public(operation.type, constant, operation, tuple(operands))]
        earlier = latest.get(op)
        gadget = earlier.gadget if earlier and earlier.gadget else scheme.gadget(op.task)
        type, turn = gadget.task.operation.type, earlier.turn + 1 if earlier else 0
        use = latest[op] = Use(type, gadget.name, location_of(op), gadget, tuple(operands), op, turn)
        uses.append(use)
        if not gadget.task.lanes:
            return [Public(type, operands=(use,)) for _ in op.results]
        if len(op.results) == 1:
            return [use]
        parts = [Part(type, use.name, use.at, operands=(use,), port=port) for port in range(len(op.results))]
        uses.extend(parts)
        return parts

    results = run_kernel(module, arguments, step)
    given = zip(kernel.body.args, arguments, strict=True)
    buffers: dict[str, dict[SSAValue, Use | Public]] = {
        buffer.name: dict(islice(given, buffer.values)) for buffer in inputs
    }
    return GadgetGraph(scheme, arguments, uses, results, result_sites(kernel), buffers)


def is_share_wise(gadget: Gadget) -> bool:
    """Whether each wire, and output i above all, depends on the shares of one index and on no random."""
    netlist = gadget.netlist
    indices = {w: 1 << i for port in netlist.inputs if not port.public for i, w in enumerate(port.wires)}
    for position, wire in enumerate(netlist.wires):
        for operand in wire.operands:
            indices[position] = indices.get(position, 0) | indices.get(operand, 0)
    return (
        not netlist.random_count
        and all(mask.bit_count() <= 1 for mask in indices.values())
        and all(
            indices.get(w, 0) in (0, 1 << i) for port in netlist.outputs for i, w in enumerate(port.wires)
        )
    )


def failing_paths(graph: GadgetGraph, finding: Finding) -> list[list[Use]]:
    """For each operand in a finding, a way from a sharing that another of them also depends on."""
    carriers = nx.subgraph_view(
        graph.digraph, filter_edge=lambda source, reader, key: reader.job is Job.AFFINE
    )
    ways = [nx.single_target_shortest_path(carriers, use.operands[index]) for use, index in finding.operands]
    reached = Counter(source for way in ways for source in way)
    return [
        [*min((path for source, path in way.items() if reached[source] > 1), key=len, default=[]), use]
        for way, (use, _) in zip(ways, finding.operands, strict=True)
    ]
