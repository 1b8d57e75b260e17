"""`packed`: Boolean shares whose parallel multiplications share their randomness."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from maskc.compiler.passes.gadget.widen import WidenToLanes
from maskc.compiler.schemes.boolean.isw import Isw
from maskc.compiler.schemes.boolean.share_wise import BooleanScheme
from maskc.compiler.schemes.packed.chunk_rule import Chunks, packing_repairs
from maskc.compiler.schemes.packed.gadgets import multiply, pack, separate
from maskc.compiler.schemes.packed.packings import BatchProducts
from maskc.compiler.schemes.packed.pool_randoms import PoolRandoms
from maskc.compiler.schemes.packed.rows import Apart, MostlyApart, Rows, Together
from maskc.compiler.schemes.scheme import Passes, Shares
from maskc.compiler.stages import Stage
from maskc.core.algebra.codes.mds import is_cauchy, mds_matrix, most_columns, singular_minor
from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.scalars import Field, Scalar, is_wide
from maskc.core.builder import Builder
from maskc.core.domains import in_own_lots
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import MaskcError
from maskc.core.task import Task, TaskKind
from maskc.verify.composition import CompositionRule, Finding

_DEFAULT_WIDTH, _MOST_WIDTH = 8, 16


@cache
def _packing(field: Field, order: int, lanes: int) -> Encoding:
    matrix = mds_matrix(field, order, lanes)
    if not is_cauchy(field, matrix) and (minor := singular_minor(field, matrix)):
        raise MaskcError(
            f"the packing matrix over {field} is not MDS: its rows and columns {minor} are singular"
        )
    return systematic(field, lanes, matrix)


class Packed(BooleanScheme):
    name = "packed"
    takes_arrays = False
    orders = range(1, 9)
    numeric_keys = ("width",)
    choices = {"probe": ("word", "element")}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        self._width = self.number("width", _DEFAULT_WIDTH, range(2, _MOST_WIDTH + 1))

    @property
    def shares(self) -> int:
        return self.order + 1

    @property
    def rule(self) -> CompositionRule:
        return Chunks()

    @property
    def _probes_see_elements(self) -> bool:
        """And not whole words, so that a word may hold several shares or randoms."""
        return self.options["probe"] == "element"

    @property
    def suits_words(self) -> bool:
        return False

    @property
    def pools_randoms(self) -> bool:
        return self._probes_see_elements

    @property
    def has_domains(self) -> bool:
        """The lanes of one product have their masks in common, so not even shares of one index may meet."""
        return self._probes_see_elements

    @property
    def caveat(self) -> str:
        if not self._probes_see_elements:
            return ""
        return (
            "This assumes that a probe sees one field element, though a word holds several of one packing. "
            "A probe on a whole word can break it."
        )

    @property
    def assumptions(self) -> Sequence[str]:
        return [
            "A secret result that is an array of field elements is CSNI: its elements may have masks in "
            "common. Only functions of a `packed` build may take it as it is, and only as one array of field "
            "elements. Refresh it before its elements go anywhere else."
        ]

    def width(self, field: Field) -> int:
        return min(self._width, most_columns(field, self.order))

    def encoding(self, type: Scalar, lanes: int) -> Encoding | None:
        return _packing(type, self.order, lanes) if lanes > 1 and isinstance(type, Field) else None

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        if task_kind not in (TaskKind.MUL, TaskKind.POW) or not isinstance(type, Field):
            return None
        if "width" in self.options and self.width(type) < self._width:
            return (
                f"at order {self.order}, {type} carries a `packed:width` of at most {self.width(type)}, "
                f"not {self._width}"
            )
        return None

    def note(self, task: Task) -> str | None:
        if task.kind is not TaskKind.MUL or isinstance(task.operation.type, Field):
            return None
        return "`packed` packs field elements only, and takes products of words by ISW; `isw` is faster"

    def widest_code(self, field: Field) -> Encoding:
        if objection := self.objection(field, TaskKind.MUL):
            raise MaskcError(objection)
        return self.encoding(field, self.width(field)) or super().widest_code(field)

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        if stage is Stage.SCHEME:
            return [WidenToLanes(self._width, products_only=True), BatchProducts(self.width), *usual]
        if stage is Stage.SHARE and self.pools_randoms:
            return [*usual, PoolRandoms()]
        return usual

    def repairs(self, findings: Sequence[Finding]) -> Passes:
        return packing_repairs(findings)

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.SEPARATE:
            return self.trace("separate", task, separate, Claim(Property.LANE_NI, self.order))
        if task.kind is TaskKind.PACK:
            return self._on_rows("pack", task, task.lanes, pack, Property.ICSNI)
        if task.kind is TaskKind.MUL and task.results > 1:
            return self._on_rows("mul", task, task.results, multiply, Property.OCNI)
        if task.kind not in (TaskKind.MUL, TaskKind.REFRESH):
            return super().define(task)
        isw = Isw(self.order).define(task)
        # Only a domain could absorb a probe on the same random of several uses.
        return isw if self.has_domains else replace(isw, netlist=in_own_lots(isw.netlist))

    def sage_gadget(self, task: Task) -> None:
        """Its own gadgets multiply by constants."""

    def _on_rows(
        self, name: str, task: Task, lanes: int, body: Callable[..., Shares], claim: Property
    ) -> Gadget:
        field = task.operation.field
        matrix = tuple(row[:lanes] for row in _packing(field, self.order, lanes).generator[lanes:])

        whole: dict[tuple[int, ...], None] = {}

        def traced(layout: type[Rows]) -> Gadget:
            def run(builder: Builder, *operands: Shares) -> Shares:
                shares = body(rows := layout(builder, field, lanes), matrix, *operands)
                whole.update(dict.fromkeys(rows.whole))
                return shares

            # No theorem is cited: the paper's are about sums in an order that it does not fix.
            return self.trace(name, task, run, Claim(claim, self.order))

        gadget, in_words = traced(Apart), tuple(whole)
        if self._probes_see_elements and not is_wide(field):
            return replace(gadget, layout=traced(Together).netlist)
        if field.bits <= MostlyApart.MOST_BITS and self.order > 1:
            return replace(gadget, layout=traced(MostlyApart).netlist, in_words=in_words)
        return gadget
