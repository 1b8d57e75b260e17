"""Runs a kernel's gadgets on many inputs at once, with one fault in each run, and counts what comes of it.

It works on the `scheme` stage: the netlists that are proved and expanded, and the guards on their checks.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.gadget import GadgetOp, GuardOp
from maskc.compiler.dialects.leaves import Leaf
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra import on_arrays
from maskc.core.algebra.operations import Operation
from maskc.core.builder import replay
from maskc.core.interface import Direction, Shape
from maskc.core.netlist import Netlist, Role, Wire

_INPUTS = 64  # the runs of a batch go round this many random inputs, each also run with no fault
_BATCH = 10_240

_Column = NDArray[Any]  # one wire, in every run: `uint32`, or Python's integers if it is wider


@dataclass
class _Cell:
    """Where one value waits between its reads."""

    column: _Column
    bits: int
    is_settled: bool = True  # not a public input before its first read, when a change just makes it another


_Value = list[_Cell]  # its shares; one if it is public


class FaultSite(Enum):
    """Where a fault may fall."""

    SHARE = "share"  # a share of a secret input or of a gadget's result, before anything reads it
    WIRE = "wire"  # any other value that a gadget computes
    PUBLIC = "public"  # a constant, or the result of an operation on public values
    READ = "read"  # any value, a random too, as one operation reads it
    HELD = "held"  # the same, and as all later ones do


@dataclass(frozen=True)
class Outcomes:
    sites: int  # the places in one call, among which each fault falls uniformly
    detected: int  # the call fails
    deferred: int  # it gives a secret result that the recombine function refuses
    harmless: int
    undetected: int  # it gives a wrong result, and nothing objects


@dataclass(frozen=True)
class Subject:
    """An export at the `scheme` stage, and the kernels that share and recombine its secrets."""

    scheme: Scheme
    export: ModuleOp
    share: dict[Shape, ModuleOp]
    recombine: dict[Shape, ModuleOp]


def campaign(subject: Subject, place: FaultSite, faults: int, rng: np.random.Generator) -> Outcomes:
    """Each fault adds a uniform nonzero value to one site."""
    sites = _count_sites(subject, place, rng)
    return _outcomes(subject, place, sites, rng.integers(sites or 1, size=faults if sites else 0), rng)


def sweep(subject: Subject, place: FaultSite, repeats: int, rng: np.random.Generator) -> Outcomes:
    """The same, with `repeats` faults at every site."""
    sites = _count_sites(subject, place, rng)
    return _outcomes(subject, place, sites, np.repeat(np.arange(sites), repeats), rng)


def _count_sites(subject: Subject, place: FaultSite, rng: np.random.Generator) -> int:
    survey = _Runs(subject, 1, rng, place)
    survey.call()
    return survey.sites


def _outcomes(
    subject: Subject, place: FaultSite, sites: int, targets: NDArray[np.int64], rng: np.random.Generator
) -> Outcomes:
    counts = np.zeros(4, np.int64)
    for done in range(0, len(targets), _BATCH):
        batch = targets[done : done + _BATCH]
        failed, refused, results = _Runs(subject, _INPUTS + len(batch), rng, place, batch).call()
        assert not (failed | refused)[:_INPUTS].any(), "a run with no fault failed its check"
        wrong = np.any([result != np.resize(result[:_INPUTS], len(result)) for result in results], axis=0)
        outcomes = np.select([failed, refused, ~wrong], [0, 1, 2], 3)
        counts += np.bincount(outcomes[_INPUTS:], minlength=4)
    return Outcomes(sites, *map(int, counts))


class _Runs:
    """Run `_INPUTS + i` gets its fault at the site numbered `targets[i]`, in the order of execution."""

    def __init__(
        self, subject: Subject, count: int, rng: np.random.Generator, place: FaultSite, targets: Any = ()
    ) -> None:
        self._subject, self._count, self._rng, self._place = subject, count, rng, place
        self._runs: dict[int, list[int]] = {}  # by site
        for run, site in enumerate(targets, _INPUTS):
            self._runs.setdefault(int(site), []).append(run)
        self._netlists: dict[Op, Netlist] = {}
        self._open: FaultSite | None = None  # no fault falls in the kernels around the export
        self.sites = 0

    def call(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_], list[_Column]]:
        """Whether the export failed, whether its result was then refused, and the plain result."""
        subject = self._subject
        buffers = kernel_of(subject.export).buffers
        outputs = [buffer for buffer in buffers if buffer.direction is Direction.OUT]
        arguments: list[_Value] = []
        shares: list[_Cell] = []
        for buffer in buffers[len(outputs) :]:
            bits = buffer.shape.limb.bits
            limbs = (self._uniform(bits, _INPUTS) for _ in range(buffer.shape.limb_count))
            values = [[_Cell(np.resize(limb, self._count), bits, is_settled=False)] for limb in limbs]
            if buffer.shares:
                shared = self._run(subject.share[buffer.shape], values)[1]
                values = [[_Cell(share.column, bits) for share in value] for value in shared]
                shares += [share for value in values for share in value]
            arguments += values
        self._open = self._place
        for share in shares:
            self._pass(share, FaultSite.SHARE)
        failed, results = self._run(subject.export, arguments)
        self._open, refused = None, np.zeros_like(failed)
        remaining, columns = iter(results), list[_Column]()
        for output in outputs:
            own = list(islice(remaining, output.values))
            if output.shares:
                is_refused, own = self._run(subject.recombine[output.shape], own)
                refused |= is_refused
            columns += [plain.column for (plain,) in own]
        return failed, refused, columns

    def _run(self, module: ModuleOp, arguments: Sequence[_Value]) -> tuple[NDArray[np.bool_], list[_Value]]:
        failed = np.zeros(self._count, np.bool_)

        def step(op: Op, operands: list[_Value]) -> Sequence[_Value]:
            cells = [cell for operand in operands for cell in operand]
            if isinstance(op, GuardOp):
                failed[self._read(cells[0]) != 0] = True
                return []
            if isinstance(op, GadgetOp):
                if op not in self._netlists:
                    self._netlists[op] = self._subject.scheme.gadget(op.task).netlist
                return self._gadget(self._netlists[op], cells)
            assert isinstance(op, Leaf)
            return [[self._pass(self._apply(op.operation, cells), FaultSite.PUBLIC)]]

        return failed, run_kernel(module, arguments, step)

    def _gadget(self, netlist: Netlist, inputs: list[_Cell]) -> list[_Value]:
        shares = {wire for port in netlist.outputs if not port.public for wire in port.wires}

        def make(position: int, wire: Wire, operands: list[_Cell]) -> _Cell:
            if wire.role.is_drawn:
                bits = wire.type.bits
                return _Cell(self._uniform(bits, self._count, int(wire.role is Role.NONZERO)), bits)
            assert wire.operation is not None
            place = (
                FaultSite.SHARE if position in shares else FaultSite.WIRE if operands else FaultSite.PUBLIC
            )
            return self._pass(self._apply(wire.operation, operands), place)

        cells = replay(netlist, inputs, make)
        # An input that is also a result gets a place of its own there.
        own = {w: _Cell(cells[w].column, cells[w].bits) for w in shares if not netlist.wires[w].operation}
        for cell in own.values():
            self._pass(cell, FaultSite.SHARE)
        return [[own.get(wire, cells[wire]) for wire in port.wires] for port in netlist.outputs]

    def _pass(self, cell: _Cell, place: FaultSite) -> _Cell:
        """Counts one site of a kind, and corrupts it in the runs whose fault falls there."""
        if place is not self._open:
            return cell
        if runs := self._runs.get(self.sites):
            cell.column = cell.column.copy()
            cell.column[runs] ^= self._uniform(cell.bits, len(runs), least=1)
        self.sites += 1
        return cell

    def _uniform(self, bits: int, count: int, least: int = 0) -> _Column:
        if bits <= 32:
            return self._rng.integers(least, 1 << bits, size=count, dtype=np.uint32)
        source = random.Random(self._rng.bytes(16))
        return np.array([source.randrange(least, 1 << bits) for _ in range(count)], object)

    def _read(self, cell: _Cell) -> _Column:
        if cell.is_settled:
            self._pass(cell, FaultSite.HELD)
        cell.is_settled = True
        return self._pass(_Cell(cell.column, cell.bits), FaultSite.READ).column

    def _apply(self, operation: Operation, operands: Sequence[_Cell]) -> _Cell:
        columns, widths = list(map(self._read, operands)), [cell.bits for cell in operands]
        bits = operation.type.bits
        dtype = np.uint32 if bits <= 32 else object
        if not operands:
            return _Cell(np.full(self._count, operation.evaluate(), dtype), bits)
        if max(bits, *widths) <= 32:
            return _Cell(on_arrays.evaluate(operation, columns, widths, np.uint32), bits)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return _Cell(np.array([operation.evaluate(*row) for row in rows], dtype), bits)
