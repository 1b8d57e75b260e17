"""The areas, pointers and routines of one kernel, which the planner fills."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation as Op
from xdsl.ir import SSAValue

from maskc.backends.plan.steps import Area, Place, Pointer, Port, Routine, Signature
from maskc.backends.wide.splitting import LeafCallOp, WideLeaf
from maskc.backends.wide.words import RESULT_WORDS
from maskc.compiler.dialects.bundle import width_of
from maskc.compiler.dialects.circuit import CallOp, FuncOp, LoopOp, WithBody, kernel_of
from maskc.compiler.dialects.leaves import element_of, location_of, scalar_of
from maskc.compiler.dialects.share import DrawOp, ShareType, Stream
from maskc.compiler.passes.share.draws import ContextCounts, StreamCounts


def domains_of(value: SSAValue) -> int | None:
    """None if it is public."""
    type = element_of(value.type)
    return type.indices.data if isinstance(type, ShareType) else None


def note_share(first: Place, domains: int | None, words: int = 1) -> None:
    """Keeps `Area.domains` up to date."""
    if domains is not None and isinstance(first.base, Area):
        span = range(first.offset, first.offset + 4 * words)
        first.base.domains[span] = first.base.domains.get(span, domains) & domains


class Storage:
    """What all the bodies of one kernel share."""

    def __init__(self, module: ModuleOp, leaves: Mapping[Op, WideLeaf]) -> None:
        self.counts, self.kept = StreamCounts(module), ContextCounts(module)
        self.areas: list[Area] = []
        self.pointers: list[Pointer] = []
        self.routines: dict[str | WideLeaf, Routine] = {}
        self.homes: dict[SSAValue, Place] = {}  # an array's is that of its first element
        self.strides: dict[SSAValue, int] = {}  # of arrays, in bytes
        self.pools = {stream: self.area() for stream in self.counts.of_block(kernel_of(module).body)}
        # By the bits that must not be 0, the caller's own first.
        self.sources = sorted({0, *(stream.nonzero_bits for stream in self.pools)})
        self.workspace = Area()
        self._leaves = leaves
        self._overwritten: dict[str, set[object]] = {}
        self._drawing: set[str] = set()

    @cached_property
    def alarm(self) -> Place:
        return self.area().grow()

    def area(self) -> Area:
        self.areas.append(Area())
        return self.areas[-1]

    def pointer(self, packed: bool = False) -> Pointer:
        self.pointers.append(Pointer(packed))
        return self.pointers[-1]

    def declare(self, function: FuncOp) -> Routine:
        """A routine with no steps yet. It joins `routines` once it has them."""
        given, taken = self.area(), self.area()
        parameters, results = (
            [Place(self.pointer(), 0) if width_of(value) else area.grow() for value in values]
            for area, values in ((given, function.body.args), (taken, function.terminator.operands))
        )
        if self.draws(function):
            self._drawing.add(function.symbol)
        streams = {} if self.draws(function) else self.counts.of_block(function.body)
        routine = Routine(
            function.symbol, parameters, results, {stream: self.pointer() for stream in streams}
        )
        routine.context = self.pointer(packed=True) if self.kept.of_block(function.body) else None
        self._overwritten[function.symbol] = {taken, *self.overwritten_by(function)}
        return routine

    def signature(
        self, owner: WithBody, places: Sequence[Place], randoms: Mapping[Stream, Place]
    ) -> Signature | None:
        """`places` are those of `owner.boundary`."""
        if owner.shares is None:
            return None
        ports = []
        for place, value, share in zip(places, owner.boundary, owner.shares.get_values(), strict=True):
            ports.append(Port(place, scalar_of(value.type), None if share < 0 else share))
            if (domains := domains_of(value)) is not None:
                note_share(place, domains & 1 << share)
        words, count = self.counts.of_block(owner.body), len(owner.body.args)
        lent = {stream: (first, words[stream]) for stream, first in randoms.items()}
        carries = owner.carry_count if isinstance(owner, LoopOp) else 0
        return Signature(ports[:count], ports[count:], lent, carries)

    def callee(self, op: CallOp | LeafCallOp) -> Routine:
        if isinstance(op, CallOp):
            return self.routines[op.symbol]
        leaf = self._leaves[op]
        if leaf not in self.routines:
            words = [Place(self.workspace, 4 * word) for word in range(RESULT_WORDS + len(op.operands))]
            self.workspace.words = max(self.workspace.words, len(words))
            parameters, results = words[RESULT_WORDS:], words[: len(op.results)]
            self.routines[leaf] = Routine(
                f"wide.{leaf.name}", parameters, results, {}, leaf=leaf.program, at=location_of(op)
            )
        return self.routines[leaf]

    def draws(self, op: Op) -> bool:
        return any(
            isinstance(o, DrawOp) or (isinstance(o, CallOp) and o.symbol in self._drawing) for o in op.walk()
        )

    def overwritten_by(self, op: Op) -> set[object]:
        """The areas in which the calls of an op leave their results."""
        areas = {
            area for call in op.walk() if isinstance(call, CallOp) for area in self._overwritten[call.symbol]
        }
        return areas | {self.workspace for call in op.walk() if isinstance(call, LeafCallOp)}
