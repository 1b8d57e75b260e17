"""`rpc`: random-probing security with precomputation, on 3, 9 or 27 shares and one public share."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import cache, reduce
from operator import xor

from xdsl.dialects.builtin import ModuleOp

from maskc.compiler.schemes.rpc.admit_inputs import AdmitParameters, MultiplyOnlineFactors
from maskc.compiler.schemes.rpc.base_gadgets import (
    BASE,
    Base,
    Gate,
    admission,
    base_gadget,
    expanded,
    gate_of,
    product,
    refreshing,
)
from maskc.compiler.schemes.rpc.expansion_rule import ExpansionRule
from maskc.compiler.schemes.rpc.fan_out import CopyFanOut
from maskc.compiler.schemes.rpc.fold_words import FoldWords
from maskc.compiler.schemes.rpc.nests import ExpandNests
from maskc.compiler.schemes.rpc.phases import split_phases
from maskc.compiler.schemes.rpc.precomputing import NestedGadget, PrecomputingScheme
from maskc.compiler.schemes.rpc.program_bound import ProgramBound
from maskc.compiler.schemes.scheme import Passes
from maskc.compiler.stages import Stage
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field, Scalar
from maskc.core.builder import Builder
from maskc.core.gadget import Claim, Gadget
from maskc.core.graph import GadgetGraph
from maskc.core.nesting import Bundle, Nest, NestBuilder, Part, flatten, parts_of
from maskc.core.netlist import Netlist, Property
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.verify.composition import CompositionRule

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Rpc(PrecomputingScheme):
    name = "rpc"
    takes_arrays = takes_several_results = False
    orders = range(1, 2)
    level_key = "level"
    choices = {"level": ("1", "2", "3")}  # noqa: RUF012

    def __post_init__(self) -> None:
        if self.order != 1:
            raise MaskcError(f"`rpc` takes no --order but 1, not {self.order}: its strength is `rpc:level=`")
        if unknown := sorted(set(self.options) - {"level", "online"}):
            raise MaskcError(f"`rpc` has no key `{unknown[0]}`; it has level, online")
        online = self.options.get("online")
        self.options = {key: value for key, value in self.options.items() if key != "online"}
        super().__post_init__()
        if online is not None:
            names = sorted({name.strip() for name in online.split("/")})
            if not all(map(_NAME.fullmatch, names)):
                raise MaskcError(
                    f"`rpc:online` takes parameters' names, with / between several, not `{online}`"
                )
            self.options["online"] = "/".join(names)

    @property
    def level(self) -> int:
        return int(self.options["level"])

    @property
    def shares(self) -> int:
        return int(BASE**self.level)

    @property
    def online_secrets(self) -> frozenset[str]:
        """The names of the secret parameters that arrive online. Public parameters always do."""
        return frozenset(self.options["online"].split("/") if "online" in self.options else ())

    @property
    def rule(self) -> CompositionRule:
        return ExpansionRule(self.level, self.parts)

    @property
    def assumptions(self) -> Sequence[str]:
        return (
            "A context is as sensitive as the key. It serves one online call, and is never copied.",
            "Online inputs are chosen without sight of the context.",
        )

    def check_parameters(self, secrets: Set[str]) -> None:
        if unknown := sorted(self.online_secrets.difference(secrets)):
            raise MaskcError(
                f"`online` names `{unknown[0]}`, which is no secret parameter of an export "
                f"({', '.join(sorted(secrets)) or 'there is none'}); public ones always arrive online"
            )

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        match stage:
            case Stage.GADGET:  # products are stored, so narrower ones take less room
                return [*usual, FoldWords(log)]
            case Stage.SCHEME:
                return [MultiplyOnlineFactors(), AdmitParameters(self.online_secrets), CopyFanOut(), *usual]
            case Stage.SHARE:
                return [ExpandNests(self)]
        return usual

    def phases(self, module: ModuleOp) -> list[ModuleOp]:
        return split_phases(module)

    def level_for(self, exports: Mapping[str, GadgetGraph], rate: float, bits: int, run: Run) -> int:
        return ProgramBound(exports, self.parts, run).level_for(math.log2(rate), bits)

    def parts(self, task: Task) -> Counter[str]:
        """The elementary gadgets, each on all the shares, that make up the gadget for a task."""
        return Counter(gate.base.value for step in _nest(task, 1).steps if (gate := gate_of(step.part)))

    def sage_gadget(self, task: Task) -> Gadget:
        """The base gadget that every level expands."""
        wanted = replace(task, kind=TaskKind.AFFINE) if task.kind is TaskKind.REFRESH else task
        return next(base for base in self.define(task).bases.values() if base.task == wanted)

    def define(self, task: Task) -> NestedGadget:
        smallest, nest, builder = _nest(task, 1), _nest(task, self.level), Builder()
        ports = [builder.input(o.type, BASE + 1 if o.lanes else 1, not o.lanes) for o in task.operands]
        outputs = flatten(smallest, builder, [wire for port in ports for wire in port])
        netlist = builder.finish(nest.name, outputs, not task.lanes, task.results)
        gates = {part: gate for part in parts_of(nest) if (gate := gate_of(part))}
        bases: dict[Part, Gadget] = {p: _with_claims(g) for p, g in gates.items() if isinstance(p, Netlist)}
        meanings = {part: _meaning(gate) for part, gate in gates.items()}
        return NestedGadget(nest.name, task, netlist, (), nest=nest, bases=bases, meanings=meanings)


@cache
def _meaning(gate: Gate) -> Netlist:
    """Of its precomputed part. Where a gadget has an online part too, the other only refreshes."""
    ahead = refreshing(gate.type) if gate.base in (Base.ADD_FO, Base.LIN_FO) else gate
    return _with_claims(ahead).task.specification()


@cache
def _with_claims(gate: Gate) -> Gadget:
    """What the composition rule needs of a base gadget; docs/proofs/rpc.md gives the argument."""
    type, shared = gate.type, TaskOperand(gate.type, 1)
    total, times = (
        Operation(Kind.XOR, type),
        Operation(Kind.MUL if isinstance(type, Field) else Kind.AND, type),
    )
    sni, nio = Claim(Property.SNI, 1), Claim(Property.NIO, 1)
    claims: tuple[Claim, ...] = (sni,)
    match gate.base:
        case Base.ADD:
            task, claims = Task(TaskKind.AFFINE, total, (shared, shared), 1), (sni, nio)
        case Base.ADD_FO:
            task, claims = Task(TaskKind.AFFINE, total, (shared, shared), 1), (nio,)
        case Base.COPY:  # one probe further on may ask for a share of each result
            task = Task(TaskKind.COPY, Operation(Kind.CONVERT, type), (shared,), 1, 2)
            claims = (Claim(Property.SNI, 2),)
        case Base.MUL:
            task = Task(TaskKind.MUL, times, (shared, shared), 1)
        case Base.LIN_FO:
            task = Task(TaskKind.AFFINE, times, (TaskOperand(type, 0), shared), 1)
        case Base.LIN:
            assert gate.map is not None
            task = Task(
                TaskKind.AFFINE, gate.map, (shared, *[TaskOperand(type, 0)] * gate.has_public_operand), 1
            )
            claims = (sni, nio) if gate == refreshing(type) else claims
    netlist = base_gadget(gate)
    return Gadget(netlist.name, task, netlist, claims)


@cache
def _nest(task: Task, level: int) -> Nest:
    type = task.operation.type
    if task.kind is TaskKind.MUL:
        return product(type, level)
    if task.kind is TaskKind.ADMIT:
        return admission(type, level)
    nest, width = NestBuilder(), BASE**level
    ahead: list[Bundle] = []
    online: list[Bundle] = []
    for operand in task.operands:
        ahead += [nest.input(operand.type, width)] if operand.lanes else []
        online.append(nest.input(operand.type))
    if task.kind is TaskKind.DECODE:
        return nest.finish("rpc.decode", nest.use(_decoding(type, width), *online, *ahead))
    if task.kind is TaskKind.COPY:
        first, second = nest.use(expanded(Gate(Base.COPY, type), level), *ahead)
        return nest.finish("rpc.copy_p", [first, *online, second, *online])
    public = [value for value, operand in zip(online, task.operands, strict=True) if not operand.lanes]
    sharing = _linear_part(nest, level, task.operation, ahead, public)
    if task.kind is TaskKind.REFRESH:
        return nest.finish("rpc.refresh_p", [sharing, *online])
    return nest.finish(f"rpc.{task.operation.kind.value}_p", [sharing, _plain(nest, task.operation, *online)])


def _linear_part(
    nest: NestBuilder, level: int, operation: Operation, ahead: list[Bundle], public: list[Bundle]
) -> Bundle:
    """What an affine map does to the precomputed shares. Its constant goes to the public share alone."""
    kind, type = operation.kind, operation.type
    if not ahead:
        gate, ahead, public = refreshing(type), [*_zero(nest, type, BASE**level)], []
    elif kind is Kind.NOT or (kind is Kind.XOR and public):
        return ahead[0]
    elif kind is Kind.XOR:
        gate = Gate(Base.ADD, type)
    elif kind is Kind.OR:
        gate = Gate(Base.LIN, type, Operation(Kind.AND, type))
        public = [_plain(nest, Operation(Kind.NOT, type), *public)]
    else:
        gate = Gate(Base.LIN, ahead[0].type, operation)
    return nest.use(expanded(gate, level), *ahead, *public)[0]


def _plain(nest: NestBuilder, operation: Operation, *operands: Bundle) -> Bundle:
    builder = Builder()
    result = builder.apply(operation, *(builder.input(o.type, public=True)[0] for o in operands))
    return nest.use(builder.finish("rpc.online", [result], public=True), *operands)[0]


def _zero(nest: NestBuilder, type: Scalar, width: int) -> tuple[Bundle, ...]:
    builder = Builder()
    zeros = [builder.constant(type, 0) for _ in range(width)]
    return nest.use(builder.finish("rpc.zero", zeros))


def _decoding(type: Scalar, width: int) -> Netlist:
    """From the public share on, so that no sum of the others is made before the online phase."""
    builder = Builder()
    shares = builder.input(type, public=True) + builder.input(type, width)
    return builder.finish("rpc.decode", [reduce(xor, shares)], public=True)
