"""Checks the machine code of exports with run-time control: their own, and every kernel that it can call."""

from typing import NamedTuple

from maskc.capi.declarations import Api
from maskc.core.interface import Kernel
from maskc.core.support.run import Run
from maskc.proof.machine_code import check_kernel
from maskc.verify.binary import BinaryOutcome
from maskc.verify.control.entry_proof import EntryProof
from maskc.verify.control.functions import Functions
from maskc.verify.machine import Image


class EntryCheck(NamedTuple):
    fault: str  # what was not shown of its control code
    instructions: int | None  # of control code that it can run. None for C, which is not followed
    kernels: dict[str, BinaryOutcome]  # by name


class EntryCode:
    """The entries of `api` as they lie in an image."""

    def __init__(self, api: Api, image: Image, run: Run) -> None:
        assert api.translation.control
        self._api, self._image, self._run, self._code = api, image, run, api.translation.control
        self._promises = api.translation.options.promises
        self._functions = Functions(image, self._code) if self._promises.is_assembly else None
        self._outcomes: dict[str, BinaryOutcome] = {}

    def check(self, export: str) -> EntryCheck:
        """With the kernels that share, recombine, refresh and copy its arguments."""
        fault, instructions, called = self._follow(export)
        types = [argument.type for argument in self._api.entries[export].arguments if argument.type]
        declared = {function.kernel.symbol for type in types for function in type.functions.values()}
        wanted = called | declared if self._promises.checks_helpers else called
        kernels = [
            kernel
            for kernel in self._api.translation.kernels
            if kernel.symbol in wanted and kernel.symbol in self._image.symbols
        ]
        return EntryCheck(fault, instructions, {kernel.name: self._check(kernel) for kernel in kernels})

    def _follow(self, export: str) -> tuple[str, int | None, set[str]]:
        if self._code.entries[export].symbol not in self._image.symbols:
            return "", None, set()
        if self._functions:
            outcome = EntryProof(self._code, self._functions, export, self._run).outcome()
            return outcome.fault, len(outcome.instructions), outcome.kernels
        called, context = (
            set(self._code.entries[export].kernels),
            self._code.program.entries[export].routine.context,
        )
        cells = self._code.contexts[context].cells.values() if context else ()
        lost = sorted(called.difference(self._image.symbols, *(cell.links for cell in cells)))
        return f"the firmware has no function {lost[0]}, so it may be inlined" if lost else "", None, called

    def _check(self, kernel: Kernel) -> BinaryOutcome:
        if kernel.symbol not in self._outcomes:
            self._run.check()
            outcome = check_kernel(self._image, self._api.translation, kernel, self._run, under_control=True)
            self._outcomes[kernel.symbol] = outcome
        return self._outcomes[kernel.symbol]
