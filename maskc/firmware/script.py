"""A script of calls on plain values, and the steps on memory that carry it out.

runtime/testing/maskc_script.c takes the steps on QEMU or the host, and cost.py on the machine model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from maskc.capi.declarations import Api, CExport
from maskc.capi.entries import CEntry
from maskc.capi.functions import CArgument
from maskc.capi.operands import BoundCall, Operand, Value, bind
from maskc.core.control import Status
from maskc.core.control_layout import PRIVILEGE, RANDOM
from maskc.core.interface import FAULT, Direction
from maskc.core.support.errors import MaskcError

UNWRITTEN = 0xA5
MOST_BYTES = 3 << 20  # of one call's buffers, in the 4 MiB of QEMU's board
_GUARD = bytes([0x5A]) * 8
_ERRORS = {RANDOM: "RANDOM", FAULT: "FAULT", PRIVILEGE: "PRIVILEGE"} | {each: each.name for each in Status}


@dataclass(frozen=True)
class Call:
    export: str  # or a context's `wipe` or `refresh_every`, with that context's name in front
    arguments: Sequence[Value] = ()
    fresh: bool = False  # wipes all contexts first
    in_place: bool = False  # lays each public result on an input that it may lie on
    failing_draw: int | None = None  # from 1


class Answer(NamedTuple):
    status: int
    results: tuple[bytes, ...]  # plain, and UNWRITTEN where an export with control wrote nothing


def status_name(status: int) -> str:
    if status in _ERRORS:
        return f"MASKC_ERROR_{_ERRORS[status]}"
    return f"status {status}" if status else "MASKC_OK"


class Write(NamedTuple):
    offset: int
    data: bytes


class Fill(NamedTuple):
    offset: int
    size: int
    byte: int


class Read(NamedTuple):
    offset: int
    size: int
    is_guard: bool = False


class Pointer(NamedTuple):
    offset: int
    stride: int = 0  # from one time to the next


class Role(Enum):
    SHARE = "share"
    REFRESH = "refresh"
    CALL = "call"
    RECOMBINE = "recombine"


class Invoke(NamedTuple):
    role: Role
    function: str
    arguments: tuple[Pointer | int, ...]
    times: int = 1
    failing_draw: int = 0


Step = Write | Fill | Read | Invoke


class Steps:
    """Those of one call. Each `Read` gives its bytes, and each `Invoke` a byte of status."""

    def __init__(self, api: Api, call: Call) -> None:
        self._call, self._api = call, api
        self._contexts, self.memory_bytes = {}, 0
        for context in api.contexts:
            self._contexts[context.alias] = self.memory_bytes
            self.memory_bytes += _aligned(context.size) + len(_GUARD)
        self.all: list[Step] = [Fill(0, self.memory_bytes, 0)] * call.fresh
        self._guards: list[int] = []
        self.bound: BoundCall | None = None
        if call.export in api.exports or call.export in api.entries:
            self.bound = bind(api[call.export], call.arguments)
            self._of_export(self.bound)
        else:
            self._of_context()
        guards = dict.fromkeys(self._guards)
        self.all[call.fresh : call.fresh] = [Write(offset, _GUARD) for offset in guards]
        self.all += [Read(offset, len(_GUARD), is_guard=True) for offset in guards]

    def answer(self, output: bytes) -> Answer:
        status, results, at = 0, [], 0
        for step in self.all:
            if isinstance(step, Invoke):
                status, at = status or output[at], at + 1
            elif isinstance(step, Read):
                data, at = output[at : at + step.size], at + step.size
                if not step.is_guard:
                    results.append(data)
                elif data != _GUARD:
                    raise RuntimeError(f"{self._call.export} wrote outside its buffers")
        return Answer(status, tuple(results))

    def _of_context(self) -> None:
        function = self._api.c_name(self._call.export)
        for context in self._api.contexts:
            if function in (f"{context.prefix}_wipe", f"{context.prefix}_refresh_every"):
                pointer = self._context(context.alias, context.size)
                self.all.append(Invoke(Role.CALL, function, (pointer, *map(int, self._call.arguments))))
                return
        raise ValueError(f"there is no export {self._call.export}")

    def _of_export(self, bound: BoundCall) -> None:
        export = bound.export
        if (
            size := sum(each.size + each.plain_size for each in (*bound.results, *bound.inputs))
        ) > MOST_BYTES:
            raise MaskcError(
                f"this call of {self._call.export} needs {size:,} bytes, and the harness has {MOST_BYTES:,}"
            )
        places: dict[str, Pointer | int] = dict(bound.numbers)
        hosts = self._hosts(bound)
        room = {
            host: max(each.size, host.size) for each in bound.results if (host := hosts.get(each.argument))
        }
        for operand in bound.inputs:
            if not operand.argument.is_number:
                places[operand.argument.name] = self._input(operand, room.get(operand, 0))
        for operand in bound.results:
            host = hosts.get(operand.argument)
            places[operand.argument.name] = (
                places[host.argument.name] if host else self._output(operand, export)
            )
        first: tuple[Pointer, ...] = ()
        if isinstance(export, CEntry):
            first = (self._context(export.context.alias, export.context.size),) if export.context else ()
        elif export.context:
            places[export.context.name] = self._room(export.context.size)
        calls: Sequence[CExport] = export.phases or [export]
        for function in calls:
            arguments = (*first, *(places[each.name] for each in function.arguments))
            self.all.append(Invoke(Role.CALL, function.name, arguments, 1, self._call.failing_draw or 0))
        for operand in bound.results:
            place = places[operand.argument.name]
            assert isinstance(place, Pointer)
            if operand.argument.type:
                shares, place = place, self._room(operand.plain_size)
                self._for_each(Role.RECOMBINE, operand, shares, place)
            self.all.append(Read(place.offset, operand.plain_size))

    def _hosts(self, bound: BoundCall) -> dict[CArgument, Operand]:
        """By result, the input that it lies on."""
        hosts: dict[CArgument, Operand] = {}
        inputs = {each.argument: each for each in bound.inputs}
        for result, input in _may_share_a_place(bound.export) if self._call.in_place else ():
            if result not in hosts and inputs[input] not in hosts.values():
                hosts[result] = inputs[input]
        return hosts

    def _input(self, operand: Operand, room: int) -> Pointer:
        plain = self._room(max(operand.plain_size, room))
        self.all.append(Write(plain.offset, operand.plain.ljust(room, bytes([UNWRITTEN]))))
        if not operand.argument.type:
            return plain
        shares = self._room(operand.size)
        self._for_each(Role.SHARE, operand, shares, plain)
        if operand.argument.buffer.direction is Direction.IN:  # or else the call refreshes it
            self._for_each(Role.REFRESH, operand, shares)
        return shares

    def _output(self, operand: Operand, export: CExport) -> Pointer:
        if operand.argument.type and isinstance(export, CEntry):  # other bytes might be no sharing at all
            scalar = operand.argument.buffer.shape.scalar
            element = int.from_bytes(bytes([UNWRITTEN]) * scalar.size, "little") & scalar.mask
            plain, shares = self._room(operand.plain_size), self._room(operand.size)
            pattern = element.to_bytes(scalar.size, "little") * (operand.plain_size // scalar.size)
            self.all.append(Write(plain.offset, pattern))
            self._for_each(Role.SHARE, operand, shares, plain)
            return shares
        place = self._room(operand.size)
        self.all.append(Fill(place.offset, operand.size, 0 if operand.argument.type else UNWRITTEN))
        return place

    def _for_each(self, role: Role, operand: Operand, shares: Pointer, plain: Pointer | None = None) -> None:
        argument = operand.argument
        assert argument.type
        pointers = [shares._replace(stride=argument.size)]
        pointers += [plain._replace(stride=argument.buffer.shape.size)] if plain else []
        in_order = pointers[::-1] if role is Role.RECOMBINE else pointers
        self.all.append(
            Invoke(role, argument.type.functions[role.value].name, (*in_order,), operand.elements)
        )

    def _context(self, alias: str, size: int) -> Pointer:
        self._guards.append(self._contexts[alias] + size)
        return Pointer(self._contexts[alias])

    def _room(self, size: int) -> Pointer:
        start = self.memory_bytes + len(_GUARD)
        self._guards += [start - len(_GUARD), start + size]
        self.memory_bytes = start + _aligned(size) + len(_GUARD)
        return Pointer(start)


def _may_share_a_place(export: CExport) -> Iterator[tuple[CArgument, CArgument]]:
    if isinstance(export, CEntry):
        return ((export.stores[result], export.stores[input]) for result, input in export.entry.in_place)
    return ((result, input) for result in export.plain_results for input in export.plain_inputs)


def _aligned(size: int) -> int:
    return size + -size % 8
