"""Establishes what the expansion rule needs of a nested gadget, one layer at a time.

The base gadgets are checked whole. In each layer above them, a part is replaced by an ideal one, which
gives a fresh sharing of what that part is proved to compute. So no large gadget is ever flattened.
docs/proofs/rpc.md shows how these facts add up to security against one probe.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import xor

from maskc.compiler.schemes.rpc.precomputing import NestedGadget
from maskc.core.algebra.gf2 import Span, union
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.builder import Builder, Value
from maskc.core.columns import find_columns
from maskc.core.nesting import Nest, Part, bundles_of, flatten, parts_of
from maskc.core.netlist import Netlist, Role
from maskc.core.support.run import Run
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis, Proof, Verdict
from maskc.verify.gadgets import check_function
from maskc.verify.gadgets.claims import prove_gadget


def prove_nested(gadget: NestedGadget, run: Run) -> tuple[Proof, ...]:
    """Its function, its wiring, then what each of its base gadgets claims. Raises `OutOfTime`."""
    whole, opened = _outermost_layer(gadget)
    proofs = [_prove_function(gadget, whole, run), _prove_wiring(gadget)]
    if opened and gadget.task.kind is not TaskKind.DECODE:
        is_uniform = _are_uniform(whole, opened)
        detail = (
            f"The {len(opened)} terms that it lays open are {'' if is_uniform else 'not '}jointly uniform."
        )
        proofs.append(Proof("online share", None, Basis.ALGEBRA if is_uniform else Basis.NONE, detail))
    for base in gadget.bases.values():
        proofs += (replace(p, property=f"{base.name} {p.property}") for p in prove_gadget(base, run))
    return tuple(proofs)


def _prove_function(gadget: NestedGadget, whole: Netlist, run: Run) -> Proof:
    inner = [part for part in parts_of(gadget.nest) if part in gadget.meanings]
    for name, netlist, spec in [
        *((part.name, _layer(part, gadget), gadget.meanings[part]) for part in inner),
        (gadget.name, whole, gadget.task.specification()),
    ]:
        run.check()
        if (outcome := check_function(netlist, spec)).verdict is not Verdict.SECURE:
            return Proof("function", None, Basis.NONE, f"In `{name}`: {outcome.reason}")
    detail = f"Each layer is proved, given what its parts are proved to compute. {outcome.scope}"
    return Proof("function", None, Basis.ALGEBRA, detail)


def _prove_wiring(gadget: NestedGadget) -> Proof:
    if fault := next(_wiring_faults(gadget), None):
        return Proof("wiring", None, Basis.NONE, f"{fault}, which is a bug in maskc.")
    detail = "At every layer each sharing has one reader, and only base gadgets join its shares."
    return Proof("wiring", None, Basis.SHARE_WISE, detail)


def _wiring_faults(gadget: NestedGadget) -> Iterator[str]:
    for part in (*parts_of(gadget.nest), gadget.nest):
        if isinstance(part, Nest):
            reads = Counter([*part.outputs, *(bundle for step in part.steps for bundle in step.operands)])
            if any(bundle.width and count > 1 for bundle, count in reads.items()):
                yield f"`{part.name}` reads a sharing twice"
        elif part not in gadget.bases:
            # Any other netlist only makes a sharing of nothing, or ends in public values.
            reads_shares = not all(port.public for port in part.inputs)
            if reads_shares and not all(port.public for port in part.outputs):
                yield f"`{part.name}` works on shares and is no base gadget"


def _layer(part: Part, gadget: NestedGadget) -> Netlist:
    if isinstance(part, Netlist):
        return part
    builder = Builder()
    inputs = [wire for x in part.inputs for wire in builder.input(x.type, x.width or 1, not x.width)]
    return builder.finish(
        part.name, _with_ideal_parts(part, gadget, builder, inputs, []), ports=len(part.outputs)
    )


def _outermost_layer(gadget: NestedGadget) -> tuple[Netlist, list[int]]:
    """With each public share in the port of its sharing. Also gives the wires that are laid open."""
    builder, task, opened = Builder(), gadget.task, list[int]()
    width = max(bundle.width for bundle in (*gadget.nest.inputs, *gadget.nest.outputs))
    inputs = [
        w for o in task.operands for w in builder.input(o.type, width + 1 if o.lanes else 1, not o.lanes)
    ]
    outputs = _with_ideal_parts(gadget.nest, gadget, builder, inputs, opened)
    return builder.finish(gadget.name, outputs, not task.lanes, task.results), opened


def _with_ideal_parts(
    nest: Nest, gadget: NestedGadget, builder: Builder, inputs: Sequence[Value], opened: list[int]
) -> list[Value]:
    def spell(part: Part, builder: Builder, operands: Sequence[Value]) -> list[Value]:
        if part in gadget.meanings:
            return _ideal(part, gadget.meanings[part], builder, operands)
        assert isinstance(part, Netlist)
        outputs = flatten(part, builder, operands)
        # The wires of a part follow one another, so its last output tells where they all are.
        offset = outputs[-1].position - part.outputs[-1].wires[-1]
        indices = find_columns(part).indices
        opened.extend(
            position + offset
            for position, wire in enumerate(part.wires)
            if indices[position] is None and any(indices[operand] is not None for operand in wire.operands)
        )
        return outputs

    return flatten(nest, builder, inputs, spell)


def _ideal(part: Part, meaning: Netlist, builder: Builder, operands: Sequence[Value]) -> list[Value]:
    inputs, outputs = bundles_of(part)
    wires = iter(operands)
    sums = [reduce(xor, [next(wires) for _ in range(bundle.width or 1)]) for bundle in inputs]
    shares = []
    for bundle, value in zip(outputs, flatten(meaning, builder, sums), strict=True):
        masks = [builder.random(bundle.type) for _ in range(bundle.width - 1)]
        shares += [reduce(xor, masks, value), *masks]
    return shares


def _are_uniform(netlist: Netlist, opened: Sequence[int]) -> bool:
    """Whether randoms that are only ever added to them give the wires full rank."""
    added: list[int] = []  # by wire, as sets of randoms
    mixed: list[int] = []
    for position, wire in enumerate(netlist.wires):
        added.append(1 << position if wire.role is Role.RANDOM else 0)
        mixed.append(0)
        for operand in wire.operands:
            alias = Operation(Kind.CONVERT, netlist.wires[operand].type)
            is_sum = wire.operation in (Operation(Kind.XOR, wire.type), alias)
            added[position] ^= added[operand] if is_sum else 0
            mixed[position] |= mixed[operand] | (0 if is_sum else added[operand])
    spoilt, span = union(mixed[position] for position in opened), Span()
    return all(span.add(added[position] & ~spoilt) for position in opened)
