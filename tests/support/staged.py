"""Runs a staged program with nothing masked: a sharing is its plain bytes, and a kernel is interpreted."""

from collections import defaultdict
from types import SimpleNamespace

from maskc.compiler.control.staging import stage
from maskc.compiler.frontend.interpreter import Failed, interpret_all
from maskc.core import control as c
from maskc.core.control import Home, Status
from maskc.core.interface import Purpose
from support.control_model import Failure, Model, Trace


class _Sizes(defaultdict):
    def __missing__(self, shape):
        return shape.size


class StagedRun(Model):
    """Has the program's one context, from call to call."""

    def __init__(self, program):
        self.staged = stage(program, list(program.exports))
        contexts = self.staged.control.contexts if self.staged.control else []
        super().__init__(
            next(iter(contexts), c.Context("")), SimpleNamespace(sharing_bytes=_Sizes(), bridges=())
        )
        self.kernels_run = []
        self.unmasked = []  # each plain result of a kernel

    def _kernel(self, name, inputs):
        self.kernels_run.append(name)
        if isinstance(name, c.Helper):
            self.unmasked += map(bytes, inputs if name.purpose is Purpose.RECOMBINE else ())
            return inputs
        program = self.staged.program
        signature = program.exports[name]
        names = [each.name for each in signature.parameters]
        results = interpret_all(program, name, dict(zip(names, inputs, strict=True)))
        self.unmasked += [
            value for value, each in zip(results, signature.results, strict=True) if not each.secret
        ]
        return results

    def results(self, export, arguments, in_place=False):
        """Or a status. With `in_place`, each input that may be its result's buffer is."""
        if not self.staged.control or export not in self.staged.control.entries:
            return interpret_all(self.staged.program, export, arguments)
        entry = self.staged.control.entries[export]
        routine = entry.routine
        self._own = passed = {each: bytearray(arguments[each.name]) for each in routine.inputs}
        try:
            counts = {each: self._word(word) for each, word in entry.counts.items()}
        except Failure:
            return Status.LENGTH
        if any(count >> 31 for count in counts.values()):
            return Status.LENGTH
        for each in routine.outputs:
            passed[each] = bytearray(b"\xa5" * counts.get(each, each.count) * self._unit(each))
        for output, input in entry.in_place if in_place else ():
            if len(passed[output]) == len(passed[input]):
                passed[output] = passed[input]
        if status := self.call(routine, passed, Trace()):
            self.forget(Home.KEY if entry.sets_key else Home.MESSAGE)
            return status
        return [bytes(passed[each]) for each in routine.outputs if each is not entry.has_begun]

    def _empty(self, member):
        """Nothing may rely on what a frame holds at first."""
        empty = super()._empty(member)
        is_junk = member.home is Home.FRAME and isinstance(member, c.Store)
        return bytearray(b"\x5a" * len(empty)) if is_junk else empty


def interpreted(program, export, arguments, context=None):
    """The results, or a status."""
    try:
        return interpret_all(program, export, arguments, context)
    except Failed as failure:
        return failure.status
