"""Finds the kernels that a control program needs beside its exports, and checks that its calls fit them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from maskc.backends.control.layout import needed_kernels, steps_of
from maskc.backends.control.words import fixed
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.options import Options
from maskc.compiler.pipeline import Masked, helper_kernel
from maskc.compiler.schemes.registry import make_scheme
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.control import Call, Cell, ControlProgram, Helper, Operand, Store
from maskc.core.control_layout import Linkage
from maskc.core.interface import Buffer, Direction, Kernel, Purpose, Shape
from maskc.core.support.errors import MaskcError, SourceError

_DECLARED = (Purpose.SHARE, Purpose.RECOMBINE, Purpose.REFRESH, Purpose.COPY)


def refuse_phases(control: ControlProgram, options: Options) -> None:
    for inner in control.kernels:
        if (scheme := options.scheme_of(inner)).precomputes:
            raise MaskcError(
                f"`{next(iter(control.entries))}` has run-time control, so it cannot use `{scheme}`: it "
                "calls kernels as often as its arguments need, and that scheme must precompute each call"
            )


class Linker:
    def __init__(self, control: ControlProgram, exports: Mapping[str, Masked], options: Options) -> None:
        self._control, self._exports, self._options = control, exports, options
        self._scheme = make_scheme(options.scheme, options.order)
        self._helper = cache(self._make_helper)
        self._calls = [step for step in steps_of(control.routines) if isinstance(step, Call)]
        self.called = {name: self._find(name) for name in needed_kernels(control.routines)}

    def helpers(self) -> list[Masked]:
        """Each kernel of the library that is no export, once."""
        units = (*self._declared_helpers(), *self.called.values())
        named = {_name(unit): unit for unit in units}
        return [unit for name, unit in named.items() if name not in self._exports]

    def inner(self) -> set[str]:
        """The names of the kernels that no header declares."""
        helpers = {_name(unit) for unit in self.helpers()} - set(map(_name, self._declared_helpers()))
        return helpers.union(self._control.kernels)

    def _declared_helpers(self) -> list[Masked]:
        """Those of each secret that a caller holds."""
        fixed_exports = (unit for name, unit in self._exports.items() if name not in self._control.kernels)
        shapes = [
            each.shape for unit in fixed_exports for each in kernel_of(unit.module).buffers if each.shares
        ]
        routines = (entry.routine for entry in self._control.entries.values())
        shapes += [store.row for each in routines for store in (*each.outputs, *each.inputs) if store.row]
        return [self._helper(Helper(purpose, shape)) for shape in shapes for purpose in _DECLARED]

    def linkage(self, kernels: Mapping[str, Kernel]) -> Linkage:
        """Given the compiled kernels by name."""
        called = {name: kernels[_name(unit)] for name, unit in self.called.items()}
        for call in self._calls:
            self._check(call, called[call.kernel])
        shapes = dict.fromkeys(filter(None, map(_shape, self._members())))
        return Linkage(called, {shape: self._stored(shape).size for shape in shapes}, self.bridges())

    def _members(self) -> Iterator[Store | Cell]:
        for routine in self._control.routines:
            yield from (*routine.outputs, *routine.inputs, *routine.frame)
        for context in self._control.contexts:
            yield from context.members

    def _find(self, name: str | Helper) -> Masked:
        try:
            return self._exports[name] if isinstance(name, str) else self._helper(name)
        except MaskcError as error:
            at = next((call.at for call in self._calls if call.kernel == name), None)
            raise SourceError(at, str(error)) if at else error from None

    def _make_helper(self, helper: Helper) -> Masked:
        return helper_kernel(helper, self._options.holders.get(helper.shape.scalar, self._scheme))

    def _refresh(self, shape: Shape) -> Masked:
        """Its buffer and its scheme say how a sharing of that shape is stored."""
        return self._helper(Helper(Purpose.REFRESH, shape))

    def _stored(self, shape: Shape) -> Buffer:
        unit = self._refresh(shape)
        (buffer,) = kernel_of(unit.module).buffers  # its shares are not counted before it is expanded
        return replace(buffer, shares=unit.scheme.sharing.length(shape.limb, buffer.lanes))

    def _check(self, call: Call, kernel: Kernel) -> None:
        """A kernel that took an operand for another size or code would give wrong results, or overrun it."""
        unit, operands = self.called[call.kernel], (*call.outputs, *call.inputs)
        directions = [Direction.OUT] * len(call.outputs) + [Direction.IN] * len(call.inputs)
        if [buffer.direction for buffer in kernel.buffers] != directions:
            raise ValueError(f"a call of {kernel.name} does not have its results and parameters")
        for buffer, operand in zip(kernel.buffers, operands, strict=True):
            shape, count = _extent(operand)
            if not shape:
                if buffer.shares or buffer.size != count:
                    raise ValueError(f"`{buffer.name}` of {kernel.name} is not {count} plain bytes")
                continue
            stored, holder = self._stored(shape), self._refresh(shape).scheme
            theirs = buffer.size, buffer.shares, _code(unit.scheme, buffer)
            if theirs != (count * stored.size, stored.shares, _code(holder, stored)):
                raise MaskcError(
                    f"the kernel `{kernel.name}` takes a {buffer.shape} in other shares than `{holder}` "
                    "keeps it in between kernels; give all kernels one scheme"
                )

    def bridges(self) -> frozenset[str]:
        """Those that cross by design, and any other that reads what another scheme has left unrefreshed."""
        inner = [(call, call.kernel) for call in self._calls if isinstance(call.kernel, str)]
        declared = {name for _, name in inner if self._options.is_bridge(name)}
        written = {
            (cell, str(self.called[name].scheme))
            for call, name in inner
            for cell in call.outputs
            if isinstance(cell, Cell) and name not in declared
        }
        return frozenset(declared) | {
            name
            for call, name in inner
            for cell, scheme in written
            if cell in call.inputs and scheme != str(self.called[name].scheme)
        }


def _code(scheme: Scheme, buffer: Buffer) -> object:
    """What decides the meaning of its shares. None if they are summed, whatever a scheme calls that."""
    code = scheme.encoding(buffer.shape.limb, buffer.lanes)
    if code is None or code.length > code.lanes + code.masks:
        return code
    return None if code.decoder == ((1,) * code.length,) else (code.field, code.decoder)


def _name(unit: Masked) -> str:
    return kernel_of(unit.module).symbol


def _shape(member: Store | Cell) -> Shape | None:
    return member.shape if isinstance(member, Cell) else member.row


def _extent(operand: Operand) -> tuple[Shape | None, int]:
    """So many sharings of a shape, or so many bytes."""
    return (operand.shape, 1) if isinstance(operand, Cell) else (operand.store.row, fixed(operand.count))
