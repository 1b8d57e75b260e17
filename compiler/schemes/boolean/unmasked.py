"""`none`: one share and no protection, as the baseline for costs and for leakage."""

from collections.abc import Iterable, Iterator, Sequence

from maskc.compiler.schemes.boolean.share_wise import WordScheme
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, Slice, Use, UsePair
from maskc.core.task import Task, TaskKind
from maskc.core.verdict import Basis
from maskc.verify.composition import CompositionRule, Finding, Judgement


class NothingMasked(CompositionRule):
    """It lets anything compile, and gives the report its witness."""

    name = "unmasked"
    wording = "Nothing is masked, so there is nothing to compose."

    def judge(self, graph: GadgetGraph, pairs: Sequence[UsePair] = ()) -> Judgement:
        return Judgement(self, [])

    def accepts(self, gadget: Gadget, order: int) -> bool:
        return True

    def findings(self, graph: GadgetGraph) -> Iterable[Finding]:
        return ()

    def exposed_secret(self, graph: GadgetGraph) -> Use | None:
        return next(self._secrets_read(graph), None)

    def _secrets_read(self, graph: GadgetGraph) -> Iterator[Use]:
        parts = (value if isinstance(value, Slice) else value.element for value in graph.readers)
        first = {part.array: part.indices[0] for part in reversed(list(filter(None, parts)))}
        for value in graph.arguments:
            if isinstance(value, Use) and graph.readers[value]:
                yield value
            elif isinstance(value, Slice) and value.array.is_secret and value.array in first:
                yield Use(value.array.type, f"{value.array.name}[{first[value.array]}]", None)

    def basis(self, graph: GadgetGraph) -> Basis:
        return Basis.NONE


class Unmasked(WordScheme):
    name = "none"
    orders = range(32)  # accepted and ignored, so that only the scheme's flag has to change
    native_tasks = frozenset(TaskKind)

    @property
    def shares(self) -> int:
        return 1

    @property
    def rule(self) -> CompositionRule:
        return NothingMasked()

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.REFRESH:
            return self.trace("refresh", task, lambda builder, a: a)
        return super().define(task)
