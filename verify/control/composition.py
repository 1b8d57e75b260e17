"""Checks that the kernels of a control program are such that its argument joins them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from maskc.core.control import Cell, ControlProgram, Helper, Region
from maskc.core.graph import GadgetGraph, Use
from maskc.core.interface import Buffer, Direction, Purpose, Shape
from maskc.core.netlist import Property
from maskc.core.sharing import Sharing
from maskc.core.task import TaskKind
from maskc.verify.composition.rules import CompositionRule, Pini, Propagation, Tight
from maskc.verify.control.program import calls_in
from maskc.verify.report.model import Remark

_OF_A_REFRESH = {None, TaskKind.REFRESH, TaskKind.CHECK}  # a check only opens what is 0
_FOREIGN_PARAMETER = "it reads a parameter that another scheme may have written, with no refresh"


class Callee(NamedTuple):
    name: str
    buffers: Sequence[Buffer]
    graph: GadgetGraph
    rule: CompositionRule  # its scheme's, whichever it handed the graph to


def composition_findings(
    program: ControlProgram,
    callees: Mapping[str | Helper, Callee],
    bridges: Collection[str],
    library: Sequence[Callee] = (),
) -> Iterator[Remark]:
    """`callees` also has the refresh of each cell that is read. `library` has what may write a parameter."""
    codes: dict[object, tuple[object, str]] = {}
    for key, (name, buffers, graph, rule) in callees.items():
        is_masked = graph.sharing.shares > 1
        if is_masked and not (rule.notions or (graph.order == 1 and rule.has_fresh_results)):
            yield Remark(f"no argument joins the calls of kernels under the {rule.name} rule", function=name)
        refreshes = isinstance(key, Helper) and key.purpose in (Purpose.COPY, Purpose.REFRESH)
        if refreshes and is_masked and not all(_only_refreshes(use, graph, rule) for use in graph.runs()):
            yield Remark("it does more than refresh what it reads", function=name)
        for buffer in (buffer for buffer in buffers if buffer.shares):
            shape, code = buffer.row or buffer.shape, _code(buffer, graph.sharing)
            first, other = codes.setdefault((shape.limb, shape.limb_count), (code, name))
            if first != code:
                yield Remark(f"it keeps a {shape} in other shares than {other} does", function=name)
    yield from _crossings(program, callees, bridges)
    yield from _parameters(program, callees, bridges, library)
    yield from _repeating_masks(program, callees)
    if mixes_pini(callees):
        yield from _beside_pini(program, callees)


def _only_refreshes(use: Use, graph: GadgetGraph, rule: CompositionRule) -> bool:
    """Or zeroes the spare lanes of what has been refreshed, by a gadget that passes no question on."""
    if use.task_kind is not TaskKind.MIX:
        return use.task_kind in _OF_A_REFRESH
    follows = [operand.task_kind for operand in use.shared_operands] == [TaskKind.REFRESH]
    is_strong = use.gadget is not None and use.gadget.has(Property.SNI, graph.order)
    return follows and is_strong and type(rule) is Propagation


def mixes_pini(callees: Mapping[str | Helper, Callee]) -> bool:
    """Then the argument needs each helper to be SNI, which the proof of machine code under PINI omits."""
    return len({isinstance(callee.rule, Pini) for callee in callees.values()}) > 1


def _beside_pini(program: ControlProgram, callees: Mapping[str | Helper, Callee]) -> Iterator[Remark]:
    """A PINI kernel passes probes on from its results to its inputs, so a refresh must stop them."""
    for key, (name, _, graph, rule) in callees.items():
        if type(rule) not in (Pini, Tight, Propagation):
            yield Remark(f"the {rule.name} rule does not go with the pini rule", function=name)
        refreshes = [use.gadget for use in graph.runs() if use.gadget and use.task_kind is TaskKind.REFRESH]
        if isinstance(key, Helper) and not all(each.has(Property.SNI, graph.order) for each in refreshes):
            yield Remark("its refresh is not SNI, so it cannot end what the pini rule covers", function=name)
    for _, call in calls_in(program.routines):
        leaves_cells = any(isinstance(each, Region) and each.store.row for each in call.outputs)
        if leaves_cells and isinstance(call.kernel, str) and isinstance(callees[call.kernel].rule, Pini):
            yield Remark("its result is not fresh, and may go to another rule", call.at, call.kernel)


def _code(buffer: Buffer, sharing: Sharing) -> object:
    """Equal for buffers that hold the same sharings. Boolean shares are the code that sums them all."""
    encoding = sharing.encoding(buffer.shape.limb, buffer.lanes)
    if encoding is None or encoding.lanes + encoding.masks == encoding.length:
        return encoding.decoder if encoding else ((1,) * sharing.length(buffer.shape.limb, buffer.lanes),)
    return encoding.field, encoding.generator


def _crossings(
    program: ControlProgram, callees: Mapping[str | Helper, Callee], bridges: Collection[str]
) -> Iterator[Remark]:
    """A helper refreshes what it reads, and so takes any sharing. What a bridge writes is refreshed."""
    writers, is_mixed = defaultdict[Cell, list[str | Helper]](list), mixes_pini(callees)
    for _, call in calls_in(program.routines):
        for cell in (each for each in call.outputs if isinstance(each, Cell)):
            writers[cell] += [call.kernel] * (call.kernel not in bridges)
    for _, call in calls_in(program.routines):
        reader = callees[call.kernel]
        if isinstance(call.kernel, str) and (reader.graph.order > 1 or is_mixed):
            for cell in (each for each in call.inputs if isinstance(each, Cell)):
                for key in (
                    Helper(Purpose.REFRESH, cell.shape),
                    *writers[cell] * (call.kernel not in bridges),
                ):
                    writer = callees[key]
                    is_strong = isinstance(key, Helper) and isinstance(writer.rule, Pini) and is_mixed
                    if not _may_follow(reader.rule, Propagation() if is_strong else writer.rule):
                        message = (
                            f"it reads `{cell.name}` as {writer.name} leaves it, but the {reader.rule.name} "
                            f"rule asks more of a sharing than the {writer.rule.name} rule gives"
                        )
                        yield Remark(message, call.at, reader.name)


def _parameters(
    program: ControlProgram,
    callees: Mapping[str | Helper, Callee],
    bridges: Collection[str],
    library: Sequence[Callee],
) -> Iterator[Remark]:
    writers = [*library, *(callee for key, callee in callees.items() if key not in bridges)]
    for _, call in calls_in(program.routines):
        reader = callees[call.kernel]
        shapes = [each.store.row for each in call.inputs if isinstance(each, Region) and each.store.row]
        for shape in shapes if isinstance(call.kernel, str) else ():
            if call.kernel in bridges or not _takes_from_all(reader, shape, writers):
                yield Remark(_FOREIGN_PARAMETER, call.at, reader.name)


def fixed_export_findings(export: Callee, is_bridge: bool, writers: Sequence[Callee]) -> Iterator[Remark]:
    """Beside a mode with two schemes. No control code refreshes what it reads or writes."""
    shapes = [each.shape for each in export.buffers if each.shares and each.direction is Direction.IN]
    if is_bridge:
        message = "it crosses between two schemes with no refresh; give all kernels one scheme"
        yield Remark(message, function=export.name)
    elif not all(_takes_from_all(export, shape, writers) for shape in shapes):
        yield Remark(_FOREIGN_PARAMETER, function=export.name)


def _takes_from_all(reader: Callee, shape: Shape, kernels: Sequence[Callee]) -> bool:
    """A parameter is not refreshed, and may come from any kernel that has shares of its type."""
    if reader.graph.order <= 1 and len({isinstance(each.rule, Pini) for each in (reader, *kernels)}) == 1:
        return True
    writers = (each for each in kernels if any(b.shares and b.shape.limb == shape.limb for b in each.buffers))
    return all(_may_follow(reader.rule, writer.rule) for writer in writers)


def _repeating_masks(program: ControlProgram, callees: Mapping[str | Helper, Callee]) -> Iterator[Remark]:
    """A refresh with fixed masks repeats them. Any other kernel may read only words whose masks differ."""
    for _, call in calls_in(program.routines):
        name, buffers, graph, _ = callees[call.kernel]
        for cell, buffer in zip(call.inputs, buffers[len(call.outputs) :], strict=False):
            refresh = callees.get(Helper(Purpose.REFRESH, cell.shape)) if isinstance(cell, Cell) else None
            if refresh is None or graph.sharing.has_fixed_masks:
                continue
            period = refresh.graph.sharing.mask_period(buffer.shape.limb, buffer.values)
            if period < buffer.values:
                values = graph.buffers[buffer.name]
                read = [n % period for n, value in enumerate(values) if graph.readers[value]]
                if len(values) != buffer.values or len(set(read)) < len(read):
                    yield Remark("it takes for independent masks that a refresh repeats", call.at, name)


def _may_follow(reader: CompositionRule, writer: CompositionRule) -> bool:
    """The tight rule needs free SNI, and a rule that extends propagation may ask for more than the shares."""
    if type(reader) is type(writer):
        return True
    asks_more = isinstance(reader, Tight | Propagation) and type(reader) is not Propagation
    return not asks_more and type(writer) in (Tight, Propagation)
