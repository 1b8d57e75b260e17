"""`fixed-masks`. Buffers hold two Boolean shares, and a kernel computes on the first alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from xdsl.dialects.builtin import ModuleOp

from maskc.compiler.passes.circuit.inline import InlineCalls
from maskc.compiler.passes.gadget.peel import PeelFunctions
from maskc.compiler.schemes.boolean.isw import refresh
from maskc.compiler.schemes.boolean.share_wise import WordScheme
from maskc.compiler.schemes.fixed_masks.assign import AssignMasks
from maskc.compiler.schemes.fixed_masks.gadgets import multiply
from maskc.compiler.schemes.scheme import Passes
from maskc.compiler.stages import Stage
from maskc.core.algebra.scalars import Scalar, is_wide
from maskc.core.gadget import Gadget
from maskc.core.graph import GadgetGraph, Use
from maskc.core.rewrites import RewriteLog
from maskc.core.sharing import Sharing
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind
from maskc.verify.composition import CompositionRule, Finding

# A call must pass the constants too, and its results have masks that no product takes.
_INLINING_BUDGET = 2000


class EachValue(CompositionRule):
    """It asks nothing of the graph, since the masks are assigned later: see `findings_in_shares`."""

    name = "fixed-masks"
    wording = (
        "Each value of the finished code was written as a polynomial in the call's masks, and shown to have "
        "a distribution that no secret changes. Each loop and function was checked once, on any secrets "
        "under the masks of its arguments. The argument is maskc's own (docs/proofs/fixed-masks.md)."
    )
    has_fresh_results = True

    def accepts(self, gadget: Gadget, order: int) -> bool:
        return order == 1

    def may_be_unmasked(self, body: GadgetGraph, source: Use) -> bool:
        return True

    def findings(self, graph: GadgetGraph) -> Iterable[Finding]:
        return ()


class _OnSpares(Gadget):
    """Its random is a mask that the kernel has already."""

    random_count = random_words = 0


class FixedMasks(WordScheme):
    name = "fixed-masks"
    orders = range(1, 2)

    @property
    def shares(self) -> int:
        return 2

    @property
    def has_domains(self) -> bool:
        return False

    @cached_property
    def sharing(self) -> Sharing:
        return Sharing(self.shares, has_domains=False, has_fixed_masks=True)

    @property
    def pools_randoms(self) -> bool:
        return True

    @property
    def rule(self) -> CompositionRule:
        return EachValue()

    @property
    def caveat(self) -> str:
        return (
            "A few masks hide all values of a call, so an attack at second order needs fewer traces than "
            "under `isw`."
        )

    @property
    def assumptions(self) -> Sequence[str]:
        return (
            "Shares go to a build of another scheme only by this build's copy function, since its refresh "
            "leaves masks related.",
        )

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        return f"`{self.name}` takes fields of at most 8 bits, not {type}" if is_wide(type) else None

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.REFRESH:
            return self.trace("refresh", task, refresh)
        if task.kind is TaskKind.MUL:
            gadget = self.trace("mul", task, multiply)
            return _OnSpares(gadget.name, task, gadget.netlist, ())
        return replace(super().define(task), claims=())

    def findings_in_shares(self, expanded: Callable[[], list[ModuleOp]], run: Run) -> Iterable[Finding]:
        from maskc.compiler.schemes.fixed_masks.values import findings_in_values  # it loads the checker

        return [finding for module in expanded() for finding in findings_in_values(module, self.sharing, run)]

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        if stage is not Stage.SHARE:
            return usual
        is_for_speed = any(isinstance(each, PeelFunctions) for each in usual)
        return [InlineCalls(_INLINING_BUDGET * is_for_speed), AssignMasks(self.sharing)]
