"""Checks that a control program keeps the rules of core/control.py, on which its proof rests."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from maskc.core import control as c
from maskc.core.control import Call, Cell, ControlProgram, Helper, Home, Operand, Region, Routine, Step, Store
from maskc.core.interface import Buffer, Direction, Purpose, Shape
from maskc.core.support.errors import Location
from maskc.verify.report.model import Remark

_WRITABLE = (Home.FRAME, Home.KEY, Home.MESSAGE, Home.OUTPUT)
_Written = frozenset[Cell | Store] | None  # on every path to a step. None if no path leads there


def is_copy(call: Call) -> bool:
    return isinstance(call.kernel, Helper) and call.kernel.purpose is Purpose.COPY


def calls_in(routines: Iterable[Routine]) -> Iterator[tuple[Routine, Call]]:
    return ((each, step) for each in routines for step in c.within(each.body) if isinstance(step, Call))


def program_findings(
    program: ControlProgram, buffers: Mapping[str | Helper, Sequence[Buffer]], bridges: Collection[str]
) -> list[Remark]:
    """`buffers` has those of each kernel that it calls."""
    findings = list[Remark]()
    for number in range(len(program.routines)):
        findings += _RoutineCheck(program, number, buffers, bridges).findings
    for name, entry in program.entries.items():
        if entry.routine not in program.routines:
            findings.append(Remark("its routine is not among the program's", entry.routine.at, name))
    if findings:  # the rest follows the runs, which must not recurse
        return findings
    for name, entry in program.entries.items():
        findings += _overlaps(entry.routine, {}, set())
        steps = (step for each in c.reached(entry.routine) for step in c.within(each.body))
        for member in (
            _member(to) for step in steps if isinstance(step, Call | c.Run) for to in step.outputs
        ):
            if member.home is Home.KEY and _shape(member) and not entry.sets_key:
                findings.append(
                    Remark(
                        f"an error could leave the key `{member.name}` half written", entry.routine.at, name
                    )
                )
    return list(dict.fromkeys(findings))


class _RoutineCheck:
    def __init__(
        self,
        program: ControlProgram,
        number: int,
        buffers: Mapping[str | Helper, Sequence[Buffer]],
        bridges: Collection[str],
    ) -> None:
        self._routine = routine = program.routines[number]
        self._earlier, self._buffers, self._bridges = program.routines[:number], buffers, bridges
        self._at: Location = routine.at
        self._readers: dict[Store, tuple[str | Helper, int]] = {}
        self._left: dict[c.Block, _Written] = {}
        self.findings: list[Remark] = []
        homes: list[tuple[Sequence[Store | Cell], tuple[Home, ...]]] = [
            (routine.frame, (Home.FRAME,)),
            (routine.outputs, (Home.OUTPUT,)),
            (routine.inputs, (Home.INPUT, Home.VALUE)),
            (routine.context.members if routine.context else [], (Home.KEY, Home.MESSAGE)),
        ]
        self._members = {member for members, allowed in homes for member in members if member.home in allowed}
        runs = (step for each in program.routines for step in c.within(each.body) if isinstance(step, c.Run))
        self._is_run = any(run.routine is routine for run in runs)
        written = self._steps(routine.body, frozenset())
        self._at = routine.at
        if written is not None and any(entry.routine is routine for entry in program.entries.values()):
            for store in (store for store in routine.outputs if store.row and store.count == 1):
                self._need(store in written, f"the secret result `{store.name}` may be no fresh sharing")

    def _need(self, holds: object, message: str) -> None:
        if not holds:
            self.findings.append(Remark(message, self._at, self._routine.name))

    def _steps(self, steps: Iterable[Step], written: _Written) -> _Written:
        for step in steps:
            self._at = step.at if isinstance(step, Call) and step.at else self._routine.at
            written = self._step(step, written)
        return written

    def _step(self, step: Step, written: _Written) -> _Written:
        match step:
            case c.Set(region, value):
                self._plain(region, is_written=True)
                self._need(region.count in (1, 2, 4), "a word is stored in other than 1, 2 or 4 bytes")
                self._word(value)
            case c.Move(to, source):
                self._plain(to, is_written=True)
                self._plain(source)
                self._need(to.count == source.count, "a move has two counts")
            case c.Zero(target):
                self._operand(target, is_written=True)
                return (
                    _with(written, [target])
                    if isinstance(target, Cell)
                    else _without(written, [target.store])
                )
            case Call():
                return self._call(step, written)
            case c.Run():
                self._run(step)
                return _without(written, [each.store for each in step.outputs])
            case c.If(condition, then, otherwise):
                self._word(condition)
                return _both(self._steps(then, written), self._steps(otherwise, written))
            case c.While(condition, body):
                self._word(condition)
                if (always := _both(written, self._steps(body, written))) != written:
                    self._steps(body, written := always)  # a turn has blanked a result
                return None if isinstance(condition, int) and condition else written
            case c.Block(body):
                self._left[step] = None
                return _both(self._steps(body, written), self._left.pop(step))
            case c.Leave(block):
                self._need(block in self._left, "a block is left from outside it")
                if block in self._left:
                    self._left[block] = _both(self._left[block], written)
                return None
            case c.Require(condition, _):
                self._word(condition)
                return None if condition == 0 else written
            case c.Forget():
                self._need(self._routine.context, "there is no context to forget")
        return written

    def _word(self, word: c.Word) -> None:
        match word:
            case c.Count(store):
                self._need(
                    store in self._members and store.count is None, f"`{store.name}` comes with no count"
                )
            case c.Load(region):
                self._plain(region)
                self._need(region.count in (1, 2, 4), "a word is loaded from other than 1, 2 or 4 bytes")
            case c.Binary(_, left, right):
                self._word(left)
                self._word(right)

    def _operand(self, operand: Operand, is_written: bool = False) -> None:
        member = _member(operand)
        is_constant = member.home is Home.CONSTANT and not _shape(member)
        self._need(member in self._members or is_constant, f"`{member.name}` is not this routine's")
        self._need(
            member.home in _WRITABLE or not is_written, f"`{member.name}` is written, but is only to be read"
        )
        if isinstance(operand, Region):
            self._word(operand.start)
            self._word(operand.count)

    def _plain(self, region: Region, is_written: bool = False) -> None:
        self._operand(region, is_written)
        self._need(
            not _shape(_member(region)), f"the shares of `{_member(region).name}` are taken for plain bytes"
        )

    def _run(self, run: c.Run) -> None:
        callee = run.routine
        self._need(callee in self._earlier, f"`{callee.name}` is run before it is defined, so it may recurse")
        self._need(callee.context in (None, self._routine.context), f"`{callee.name}` has another context")
        fits = len(run.outputs) == len(callee.outputs) and len(run.inputs) == len(callee.inputs)
        for store, passed in zip(
            (*callee.outputs, *callee.inputs), (*run.outputs, *run.inputs), strict=False
        ):
            if isinstance(passed, Region):
                self._operand(passed, is_written=store.home is Home.OUTPUT)
                fits &= store.home is not Home.VALUE and _alike(store.row, passed.store.row)
                fits &= store.count in (None, passed.count)
            else:
                self._word(passed)
                fits &= store.home is Home.VALUE
        self._need(fits, f"`{callee.name}` is not given its results and parameters")

    def _call(self, call: Call, written: _Written) -> _Written:
        buffers = self._buffers.get(call.kernel, ())
        directions = [Direction.OUT] * len(call.outputs) + [Direction.IN] * len(call.inputs)
        self._need(
            [b.direction for b in buffers] == directions, "a kernel is not given its results and parameters"
        )
        for buffer, operand in zip(buffers, (*call.outputs, *call.inputs), strict=False):
            self._operand(operand, is_written=buffer.direction is Direction.OUT)
            self._need(
                _fits(operand, buffer), f"`{_member(operand).name}` is not what its kernel takes there"
            )
        for member in map(_member, call.outputs):
            self._need(
                _shape(member) or member.home is not Home.OUTPUT, f"a kernel writes `{member.name}` itself"
            )
        for position, operand in enumerate(call.inputs):
            if isinstance(operand, Cell):
                is_set = operand.home is not Home.FRAME or written is None or operand in written
                self._need(is_set, f"`{operand.name}` may be read before it is written")
            elif operand.store.row and not is_copy(call):
                self._read_directly(operand.store, call, position)
        results = [each.store for each in call.outputs if isinstance(each, Region) and each.store.row]
        written = _with(written, [each for each in call.outputs if isinstance(each, Cell)])
        return (_without if call.kernel in self._bridges else _with)(written, results)

    def _read_directly(self, store: Store, call: Call, position: int) -> None:
        is_parameter = store.home is Home.INPUT and store.count == 1 and not self._is_run
        self._need(is_parameter, f"`{store.name}` goes to a kernel, and may go only to copies")
        self._need(
            call.kernel not in self._bridges, f"`{store.name}` crosses to another scheme with no refresh"
        )
        reader = self._readers.setdefault(store, (call.kernel, position))
        self._need(reader == (call.kernel, position), f"`{store.name}` goes to two kernels or positions")


def _member(operand: Operand) -> Store | Cell:
    return operand if isinstance(operand, Cell) else operand.store


def _shape(member: Store | Cell) -> Shape | None:
    return member.shape if isinstance(member, Cell) else member.row


def _alike(a: Shape | None, b: Shape | None) -> bool:
    """Whether both are plain, or their sharings are stored alike."""
    return (a and (a.limb, a.limb_count)) == (b and (b.limb, b.limb_count))


def _fits(operand: Operand, buffer: Buffer) -> bool:
    shape, count = _shape(_member(operand)), operand.count if isinstance(operand, Region) else 1
    if not buffer.shares:
        return not shape and count == buffer.size
    row = buffer.row or buffer.shape
    return _alike(shape, row) and count == buffer.shape.limb_count // row.limb_count


def _with(written: _Written, members: Iterable[Cell | Store]) -> _Written:
    return None if written is None else written.union(members)


def _without(written: _Written, members: Iterable[Cell | Store]) -> _Written:
    return None if written is None else written.difference(members)


def _both(a: _Written, b: _Written) -> _Written:
    return b if a is None else a if b is None else a & b


def _overlaps(routine: Routine, given: Mapping[Store, Store], seen: set[object]) -> Iterator[Remark]:
    """`given` says in which of the entry's or a caller's stores each parameter lies."""
    if (key := (routine, *given.items())) in seen:
        return
    seen.add(key)
    for step in c.within(routine.body):
        if isinstance(step, c.Run):
            pairs = zip(
                (*step.routine.outputs, *step.routine.inputs), (*step.outputs, *step.inputs), strict=True
            )
            passed = {
                own: given.get(each.store, each.store) for own, each in pairs if isinstance(each, Region)
            }
            yield from _overlaps(step.routine, passed, seen)
        elif isinstance(step, Call):
            places = defaultdict[Store | Cell, list[tuple[bool, Operand]]](list)
            for position, operand in enumerate((*step.outputs, *step.inputs)):
                place = operand if isinstance(operand, Cell) else given.get(operand.store, operand.store)
                places[place].append((position < len(step.outputs), operand))
            for place, uses in places.items():
                if not all(_may_meet(place, *a, *b) for a, b in combinations(uses, 2)):
                    yield Remark(
                        f"one call of a kernel may take the same part of `{place.name}` twice",
                        step.at,
                        routine.name,
                    )


def _may_meet(place: Store | Cell, writes_a: bool, a: Operand, writes_b: bool, b: Operand) -> bool:
    if isinstance(a, Cell) or isinstance(b, Cell):
        return isinstance(place, Cell) and writes_a != writes_b and place.halves == 2
    if not (writes_a or writes_b or _shape(place)):
        return True
    match a, b:
        case Region(store, int(start), int(count)), Region(other, int(other_start), int(other_count)):
            return store is other and (start + count <= other_start or other_start + other_count <= start)
    return False
