"""Changes a kernel until its scheme's composition rule accepts it."""

from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from maskc.compiler.gadget_graph import build_graph
from maskc.compiler.passes.gadget.bind import PlaceRefreshes
from maskc.compiler.passes.gadget.refresh_placement import plan_refreshes
from maskc.compiler.schemes.scheme import Scheme
from maskc.compiler.stages import apply_passes
from maskc.core.graph import GadgetGraph
from maskc.verify.composition import Judgement

_MOST_PLANS = 4  # the refreshes of results change the summaries, which may then raise a new doubt


def judged(module: ModuleOp, scheme: Scheme) -> tuple[GadgetGraph, Judgement]:
    graph = build_graph(module, scheme)
    return graph, scheme.rule.judge(graph)


@dataclass(frozen=True)
class SatisfyRule(ModulePass):
    """Makes the scheme's own repairs, and then places the fewest refreshes that its rule accepts.

    For every scheme, unless --refresh is none. No proof rests on it: what it has changed is judged afresh.

        mul(x, x)   ->   mul(x, refresh(x))

    Before and after: tests/compiler/passes/gadget/satisfy_rule.mlir
    """

    name = "satisfy-rule"
    scheme: Scheme
    # The last judgement, which is that of the module as the pass leaves it.
    unchanged: list[tuple[GadgetGraph, Judgement]] = field(default_factory=list)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        graph, judgement = judged(op, self.scheme)
        while repairs := self.scheme.repairs(judgement.findings):
            graph, judgement = judged(apply_passes(op, repairs), self.scheme)
        for _ in range(_MOST_PLANS):
            if not (
                placements := plan_refreshes(graph, judgement, self.scheme) if judgement.findings else []
            ):
                break
            PlaceRefreshes(placements).apply(ctx, op)
            graph, judgement = judged(op, self.scheme)
        self.unchanged[:] = [(graph, judgement)]
