"""`packed-shamir`: parallel products work on one polynomial that holds all their secrets.

Everything else works on single sharings, as under `shamir:mul=open`. The switches between the two stand
for Algorithms 3 and 4 of Grosso, Standaert and Faust, and are repaired where a comment says so.
"""

from functools import cached_property, partial
from operator import xor

from maskc.compiler.passes.gadget.widen import WidenToLanes
from maskc.compiler.schemes.linear.pack_around_products import SwitchPackings
from maskc.compiler.schemes.linear.pending_maps import times, total
from maskc.compiler.schemes.linear.shamir import Shamir, expand, random_zero, weighted_sum
from maskc.compiler.schemes.scheme import Passes, Shares
from maskc.compiler.stages import Stage
from maskc.core.algebra.chains import AdditionChain, addition_chain
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.interpolation import lagrange
from maskc.core.algebra.scalars import Field, Scalar
from maskc.core.builder import Builder
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import MaskcError
from maskc.core.task import Task, TaskKind

_DEFAULT_WIDTH, _MOST_WIDTH = 4, 16


class _Lanes(Shamir):
    """Sharings of one number of secrets."""

    name = "packed-shamir"
    takes_arrays = False
    numeric_keys = ("width", "points")
    choices = {}  # noqa: RUF012

    @property
    def method(self) -> str:
        return "open"


class PackedShamir(_Lanes):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._width = self.number("width", _DEFAULT_WIDTH, range(1, _MOST_WIDTH + 1))

    @cached_property
    def _by_lanes(self) -> list[_Lanes]:
        schemes = [_Lanes(self.order, self.options) for _ in range(self._width + 1)]
        for lanes, scheme in enumerate(schemes):
            scheme.lanes = lanes
        return schemes

    def width(self, field: Field) -> int:
        """A product of t secrets takes 2(d + t) - 1 points, and the secrets t more."""
        return max(1, min(self._width, (field.mask + 2 - 2 * self.order) // 3))

    def encoding(self, type: Scalar, lanes: int = 1) -> Encoding:
        return self._by_lanes[lanes].encoding(type)

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        if objection := super().objection(type, task_kind):  # first, since points are sought in all the field
            return objection
        if "width" in self.options and isinstance(type, Field) and task_kind in (TaskKind.MUL, TaskKind.POW):
            try:
                self._by_lanes[self._width].points(type)
            except MaskcError as error:
                return f"{error}; the width can be at most {self.width(type)}"
        return None

    def chain(self, field: Field, exponent: int) -> AdditionChain:
        """Squaring would move packed secrets to other points, so a square is a product."""
        return addition_chain(exponent) if self.width(field) > 1 else super().chain(field, exponent)

    def widest_code(self, field: Field) -> Encoding:
        if objection := self.objection(field, TaskKind.MUL):
            raise MaskcError(objection)
        return self.encoding(field, self.width(field))

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        if stage is Stage.SCHEME and self._width > 1:
            return [WidenToLanes(self._width, products_only=True), SwitchPackings(self.width), *usual]
        return usual

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.PACK:
            return self.trace("pack", task, self.pack, self.resharing_claim())
        if task.kind is TaskKind.MIX:
            unpack = partial(self.unpack, task.terms[0].lane)
            return self.trace("unpack", task, unpack, Claim(Property.LONG_SNI, self.order))
        return self._by_lanes[task.lanes or 1].define(task)

    def pack(self, builder: Builder, *singles: Shares) -> Shares:
        """Row i holds what share i adds to each secret, and is encoded afresh.

        Algorithm 3 expands each sharing with its secret moved to its lane's point. If one sharing is moved to
        two points, their values at one new point give the secret away.
        """
        scheme, type = self._by_lanes[len(singles)], singles[0][0].type
        rows = [[total(type, self.additive_shares(y, i)) for y in singles] for i in range(self.shares)]
        return scheme.encode_rows(builder, type, rows)

    def unpack(self, lane: int, builder: Builder, packed: Shares) -> Shares:
        """One turn of Algorithm 4. The secret moves to 0, is opened under a random, and is shared again."""
        field = self.encoding(packed[0].type).field
        points, secrets = self._by_lanes[len(packed) - self.order].points(field)
        points = points[: len(packed)]
        r = [builder.random(field) for _ in range(self.shares)]  # the paper draws one too few
        # Not in the paper: without a mask of the full degree, some points leak to one probe.
        masks = map(xor, expand(builder, r, points), random_zero(builder, field, points, (0,)))
        masked = list(map(xor, _moved(field, packed, points, secrets[lane], 0), masks))
        opened = weighted_sum(field, lagrange(field, points, 0), masked)
        zero = random_zero(builder, field, points[: self.shares], (0,))
        return [(share ^ opened) ^ mask for share, mask in zip(r, zero, strict=True)]


def _moved(field: Field, y: Shares, points: tuple[int, ...], source: int, target: int) -> Shares:
    """Shares of a polynomial that has at `target` the value that theirs has at `source`."""
    old, new = (lagrange(field, points[: len(y)], at) for at in (source, target))
    factors = (field.multiply(a, field.inverse(b)) for a, b in zip(old, new, strict=True))
    return [times(field, factor, share).wire(field) for factor, share in zip(factors, y, strict=True)]
