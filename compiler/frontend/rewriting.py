"""What the rewritings of a trace share: each routine is rewritten once, and its invocations follow it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler.frontend.trace import Invocation, KeptBody, LoopBody, Node, Recorder, Trace

Parts = list[Node]  # the new nodes for one old node, such as the limbs of a u64


class Rewriter(ABC):
    """The inputs of a routine keep their secrecy, even where a new operand turns out to be public."""

    def __init__(self) -> None:
        self.recorder = Recorder()
        self._routines: dict[KeptBody, KeptBody] = {}

    @abstractmethod
    def width(self, node: Node) -> int:
        """How many parts a node has."""

    @abstractmethod
    def rewrite(self, trace: Trace) -> Trace:
        """With the parts of each input and output in its place. It leaves the open scope as it was."""

    def invoke(self, old: Invocation, operands: list[Parts]) -> list[Parts]:
        """Records the new invocation. Gives the parts of each result of the old one."""
        if old.routine not in self._routines:
            self._routines[old.routine] = self._routine(old.routine)
        routine, new = old.routine, self._routines[old.routine]
        if not isinstance(routine, LoopBody):
            arguments = self._like(routine.inputs, operands)
            return self._grouped(routine.outputs, self.recorder.call(new, arguments, old.at))
        assert isinstance(new, LoopBody)
        trips, first = routine.trips, routine.first_stream
        arguments = self._like(routine.inputs[:first], operands[:first])
        for stream, start in zip(routine.inputs[first:], range(first, len(operands), trips), strict=True):
            for parts in zip(*operands[start : start + trips], strict=True):
                arguments += map(self.recorder.as_secret, parts) if stream.secret else parts
        flat = self.recorder.repeat(new, arguments, old.at)
        results = self._grouped(routine.inputs[: routine.carries], flat)
        start = new.carries
        for output in routine.outputs[routine.carries :]:
            stop = start + self.width(output) * trips
            results += (flat[start + turn : stop : trips] for turn in range(trips))
            start = stop
        return results

    def _routine(self, old: KeptBody) -> KeptBody:
        body = self.rewrite(old)
        new = replace(old, inputs=body.inputs, items=body.items, outputs=body.outputs)
        if isinstance(old, LoopBody) and isinstance(new, LoopBody):
            carries = old.inputs[: old.carries]
            new.carries = sum(map(self.width, carries))
            new.streams = sum(map(self.width, old.inputs[old.first_stream :]))
            with self.recorder.into(new.items):
                new.outputs[: new.carries] = self._like(carries, self._grouped(carries, new.outputs))
        return new

    def _like(self, inputs: Sequence[Node], operands: list[Parts]) -> list[Node]:
        pairs = zip(inputs, operands, strict=True)
        return [
            self.recorder.as_secret(part) if like.secret else part for like, parts in pairs for part in parts
        ]

    def _grouped(self, old: Sequence[Node], new: list[Node]) -> list[Parts]:
        parts = iter(new)
        return [[next(parts) for _ in range(self.width(node))] for node in old]
