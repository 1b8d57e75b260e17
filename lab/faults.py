"""Runs a kernel's gadgets on many inputs at once, with one fault in each run, and counts what comes of it.

It works on the `scheme` stage: the netlists that are proved and expanded, and the guards on their checks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op

from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.dialects.gadget import GadgetOp, GuardOp
from maskc.compiler.dialects.leaves import Leaf, is_secret, length_of, scalar_of
from maskc.compiler.dialects.unrolling import run_kernel
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.algebra import on_arrays
from maskc.core.algebra.operations import Operation
from maskc.core.builder import replay
from maskc.core.interface import Shape
from maskc.core.netlist import Netlist, Role, Wire

_INPUTS = 64  # the runs of a batch go round this many random inputs, each also run with no fault
_BATCH = 8192

_Column = NDArray[np.uint32]  # one wire, in every run
_Value = list[_Column]  # its shares; one if it is public


class FaultSite(Enum):
    """Where a fault may fall."""

    SHARE = "share"  # a share of a secret input or of a gadget's result, before anything reads it
    WIRE = "wire"  # any other value that a gadget computes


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
    survey = _Runs(subject, 1, rng, place)
    survey.call()
    counts = np.zeros(4, np.int64)
    for done in range(0, faults if survey.sites else 0, _BATCH):
        targets = np.sort(rng.integers(survey.sites, size=min(_BATCH, faults - done)))
        runs = _Runs(subject, _INPUTS + len(targets), rng, place, targets)
        failed, refused, results = runs.call()
        assert not (failed | refused)[:_INPUTS].any(), "a run with no fault failed its check"
        wrong = np.any([result != np.resize(result[:_INPUTS], len(result)) for result in results], axis=0)
        outcomes = np.select([failed, refused, ~wrong], [0, 1, 2], 3)
        counts += np.bincount(outcomes[_INPUTS:], minlength=4)
    return Outcomes(survey.sites, *map(int, counts))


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
        self.sites = 0

    def call(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_], list[_Column]]:
        """Whether the export failed, whether its result was then refused, and the plain result."""
        subject = self._subject
        kernel = kernel_of(subject.export)
        output, *inputs = kernel.buffers
        arguments: list[_Value] = []
        for buffer in inputs:
            limbs = self._rng.integers(1 << buffer.shape.limb.bits, size=(buffer.shape.limb_count, _INPUTS))
            plain = [[np.resize(limb.astype(np.uint32), self._count)] for limb in limbs]
            arguments += self._run(subject.share[buffer.shape], plain, None)[1] if buffer.shares else plain
        if self._place is FaultSite.SHARE:
            declarations = [each for each in kernel.body.args for _ in range(length_of(each) or 1)]
            arguments = [
                [self._pass(share, scalar_of(declared.type).bits) for share in value]
                if is_secret(declared)
                else value
                for declared, value in zip(declarations, arguments, strict=True)
            ]
        failed, results = self._run(subject.export, arguments, self._place)
        refused = np.zeros_like(failed)
        if output.shares:
            refused, results = self._run(subject.recombine[output.shape], results, None)
        return failed, refused, [plain for (plain,) in results]

    def _run(
        self, module: ModuleOp, arguments: Sequence[_Value], place: FaultSite | None
    ) -> tuple[NDArray[np.bool_], list[_Value]]:
        failed = np.zeros(self._count, np.bool_)

        def step(op: Op, operands: list[_Value]) -> Sequence[_Value]:
            columns = [column for operand in operands for column in operand]
            if isinstance(op, GuardOp):
                failed[columns[0] != 0] = True
                return []
            if isinstance(op, GadgetOp):
                if op not in self._netlists:
                    self._netlists[op] = self._subject.scheme.gadget(op.task).netlist
                return self._gadget(self._netlists[op], columns, place)
            assert isinstance(op, Leaf)
            return [[self._apply(op.operation, columns, [scalar_of(o.type).bits for o in op.operands])]]

        return failed, run_kernel(module, arguments, step)

    def _gadget(self, netlist: Netlist, inputs: list[_Column], place: FaultSite | None) -> list[_Value]:
        shares = {wire for port in netlist.outputs if not port.public for wire in port.wires}

        def make(position: int, wire: Wire, operands: list[_Column]) -> _Column:
            if wire.role.is_drawn:
                least = int(wire.role is Role.NONZERO)
                return self._rng.integers(least, 1 << wire.type.bits, size=self._count, dtype=np.uint32)
            assert wire.operation is not None
            column = self._apply(
                wire.operation, operands, [netlist.wires[o].type.bits for o in wire.operands]
            )
            is_site = place is FaultSite.WIRE and operands and position not in shares
            return self._pass(column, wire.type.bits) if is_site else column

        columns = replay(netlist, inputs, make)
        return [
            [
                self._pass(columns[wire], netlist.wires[wire].type.bits)
                if place is FaultSite.SHARE and not port.public
                else columns[wire]
                for wire in port.wires
            ]
            for port in netlist.outputs
        ]

    def _pass(self, column: _Column, bits: int) -> _Column:
        """Counts one site, and corrupts it in the runs whose fault falls there."""
        if runs := self._runs.get(self.sites):
            column = column.copy()
            column[runs] ^= self._rng.integers(1, 1 << bits, size=len(runs), dtype=np.uint32)
        self.sites += 1
        return column

    def _apply(self, operation: Operation, operands: Sequence[_Column], widths: list[int]) -> _Column:
        result = on_arrays.evaluate(operation, operands, widths, np.uint32)
        return result if operands else np.full(self._count, result)
