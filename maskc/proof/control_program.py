"""Checks the control program of the exports that have one, and sums them up for the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from maskc.backends.control.linking import Linker
from maskc.compiler.dialects.circuit import kernel_of
from maskc.compiler.pipeline import Masked
from maskc.core.control import ControlProgram, reached
from maskc.core.task import TaskKind
from maskc.core.verdict import Basis
from maskc.verify.control.composition import Callee, composition_findings, mixes_pini
from maskc.verify.control.program import calls_in, program_findings
from maskc.verify.report.model import ControlSummary, Remark, Unmasking
from maskc.verify.report.places import Places


def as_callee(unit: Masked) -> Callee:
    kernel = kernel_of(unit.module)
    return Callee(kernel.symbol, kernel.buffers, unit.graph, unit.scheme.rule)


class ControlProof:
    def __init__(self, program: ControlProgram, linker: Linker, places: Places) -> None:
        self._program, self._places, self._bridges = program, places, linker.bridges()
        self._callees = {key: as_callee(unit) for key, unit in linker.called.items()}
        self._is_accepted = False

    def findings(self, is_binary: bool, library: Sequence[Callee]) -> list[Remark]:
        buffers = {key: callee.buffers for key, callee in self._callees.items()}
        found = program_findings(self._program, buffers, self._bridges)
        found = found or list(composition_findings(self._program, self._callees, self._bridges, library))
        if is_binary and mixes_pini(self._callees):
            message = "on machine code the pini rule goes with no other; give all kernels one scheme"
            found.append(Remark(message))
        self._is_accepted = not found
        return [
            replace(
                each, message=f"the control program is not proved: {each.message}", at=self._places(each.at)
            )
            for each in found
        ]

    def summaries(
        self, instructions: Mapping[str, int], stack_bytes: Callable[[str], int | None]
    ) -> Iterator[ControlSummary]:
        """Given what is known of the machine code, by export."""
        for name, entry in self._program.entries.items():
            routines = reached(entry.routine)
            kernels = (call.kernel for _, call in calls_in(routines))
            yield ControlSummary(
                name=name,
                at=self._places(entry.routine.at),
                basis=Basis.ARGUMENT if self._is_accepted else Basis.NONE,
                kernels=tuple(dict.fromkeys(self._callees[kernel].name for kernel in kernels)),
                reveals=tuple(
                    Unmasking(self._places(each.at), str(each.shape))
                    for each in self._program.reveals
                    if each.export == name
                ),
                unmaskings=tuple(dict.fromkeys(self._unmaskings(name))),
                instructions=instructions.get(name),
                stack_bytes=stack_bytes(name),
            )

    def _unmaskings(self, export: str) -> Iterator[Unmasking]:
        """From the kernels themselves, whatever the compiler says of `reveal`."""
        for routine, call in calls_in(reached(self._program.entries[export].routine)):
            callee = self._callees[call.kernel]
            if any(use.task_kind is TaskKind.DECODE for use in callee.graph.runs()):
                shapes = [str(each.shape) for each in callee.buffers[: len(call.outputs)] if not each.shares]
                yield Unmasking(self._places(call.at or routine.at), ", ".join(shapes))
