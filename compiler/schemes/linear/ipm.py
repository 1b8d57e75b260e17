"""`ipm`: inner product masking. The secret is the sum of L[i] * X[i], for a public L that starts with 1.

The gadgets are those of Balasch, Faust, Gierlichs, Paglialonga and Standaert, "Consolidating Inner Product
Masking".
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations

from maskc.compiler.dialects.gadget import MulOp
from maskc.compiler.schemes.linear.codewords import (
    LinearScheme,
    as_shares,
    fits_tables,
    linear_images,
    offsets_of,
)
from maskc.compiler.schemes.linear.mark_related import MarkRelated
from maskc.compiler.schemes.linear.pending_maps import PendingMap, times, total
from maskc.compiler.schemes.scheme import Passes, Shares, numbers_in
from maskc.core.algebra.codes.defaults import default_masks
from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import Field, Scalar, is_wide
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError
from maskc.core.task import Task, TaskKind
from maskc.verify.composition import Finding

_PAPER = 'Balasch et al., "Consolidating Inner Product Masking"'
_Mask = Callable[[], Value]  # makes its wire where it is needed


class InnerProduct(LinearScheme):
    name = "ipm"
    orders = range(1, 9)
    has_code_metrics = chooses_code = takes_wide_values = True
    numeric_keys = ("L",)
    choices = {"mul": ("refresh", "dependent")}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        if given := self.numbers("L"):
            if len(given) != self.shares:
                raise MaskcError(
                    f"`ipm:L` has an entry for each share, "
                    f"so {self.shares} at order {self.order}, not {len(given)}"
                )
            if given[0] != 1 or 0 in given:
                raise MaskcError(
                    "`ipm:L` starts with 1 and has no 0: a share with the factor 0 masks nothing"
                )

    @classmethod
    def implied_order(cls, options: Mapping[str, str]) -> int:
        return max(1, len(numbers_in("L", options.get("L", "1"))) - 1)

    @property
    def shares(self) -> int:
        return self.order + 1

    @property
    def multiplies_related(self) -> bool:
        """Whether it has a gadget for a `related` product, which then claims JOINT_SNI."""
        return self.options["mul"] == "dependent"

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        if task_kind is TaskKind.MUL and not isinstance(type, Field):
            return (
                "AND multiplies in GF(2), where L can only be all ones and `ipm` is Boolean masking, "
                f"so it does not take this operation on secret {type} words"
            )
        return super().objection(type, task_kind)

    def repairs(self, findings: Sequence[Finding]) -> Passes:
        ops = dict.fromkeys(use.op for finding in findings for use, _ in finding.operands)
        products = [op for op in ops if isinstance(op, MulOp) and not op.task.related]
        return [MarkRelated(products)] if products and self.multiplies_related else []

    def code(self, field: Field) -> Encoding:
        column = tuple((entry,) for entry in self.elements("L", field)[1:])
        return systematic(field, 1, column or default_masks(field, 1, self.order, self.shares))

    def keys_of(self, code: Encoding) -> Mapping[str, Sequence[int]]:
        return {"L": code.decoder[0]}

    def define(self, task: Task) -> Gadget:
        if task.kind in (TaskKind.AFFINE, TaskKind.MIX) and not self.is_scaling(task):
            name = task.kind.value if task.terms else task.operation.kind.value
            maps = self.share_maps(task)
            body = partial(self._affine, task) if maps is None else partial(self.share_wise_sum, task, maps)
            return self.trace(name, task, body, self.share_wise_claim())
        if task.kind is not TaskKind.MUL:
            return super().define(task)
        if task.related:  # the repair has no general proof
            claims = [Claim(property, self.order) for property in (Property.SNI, Property.JOINT_SNI)]
            return self.trace("mul_dependent", task, self.multiply_dependent, *claims)
        return self.trace("mul", task, self.multiply, Claim(Property.SNI, self.order, _PAPER))

    def _factors(self, type: Scalar) -> tuple[Field, tuple[int, ...], list[int]]:
        """The field, L, and the inverses of its entries."""
        encoding = self.encoding(type)
        return encoding.field, encoding.decoder[0], [encoding.field.inverse(x) for x in encoding.decoder[0]]

    def multiply(self, builder: Builder, a: Shares, b: Shares) -> Shares:
        """IPMult(1)."""
        return self._sum_of_terms(builder, a, b, lambda i, x, y, mask: x * y ^ mask())

    def multiply_dependent(self, builder: Builder, a: Shares, b: Shares) -> Shares:
        """IPMult(2), in which no product joins two indices bare.

        The paper masks all of a with one u for each j, and two probes then need three shares. Here each
        product has a u of its own.
        """

        def term(i: int, x: Value, y: Value, mask: _Mask) -> Value:
            u = builder.random(x.type, domain=i)  # a draw of it then costs index i, whose share it masks
            return ((x ^ u) * y ^ mask()) ^ y * u

        return self._sum_of_terms(builder, a, b, term)

    def _sum_of_terms(
        self, builder: Builder, a: Shares, b: Shares, term: Callable[[int, Value, Value, _Mask], Value]
    ) -> Shares:
        """C[i] sums A[i] * B[j] * L[j] + r[i][j] / L[i]. Each B[j] is scaled just once.

        In a wide field a short L[i] has a long inverse. There r[i][j] is L[i] * L[j] times the random that is
        drawn, which is just as uniform, and nothing is divided.
        """
        type = a[0].type
        field, factors, inverses = self._factors(type)
        scaled = [times(field, factor, share).wire(type) for factor, share in zip(factors, b, strict=True)]
        c = [x * y for x, y in zip(a, scaled, strict=True)]
        for pair in combinations(range(len(a)), 2):
            r = builder.random(type)
            for i, j in (pair, pair[::-1]):
                mask = times(field, factors[j] if is_wide(field) else inverses[i], r)
                c[i] ^= term(i, a[i], scaled[j], partial(mask.wire, type))
        return c

    def _affine(self, task: Task, builder: Builder, *operands: Shares) -> Shares:
        """Y[i] = f(L[i] * X[i]) / L[i], in bytes one table a share. The paper leaves out the division.

        L[i] * X[i] is a Boolean share, so X and Y may be over different fields.
        """
        operation, type = task.operation, task.operation.type
        field, factors, inverses = self._factors(type)
        if is_wide(field) and operation.kind is Kind.POW and operation.amount:
            powers = zip(factors, (builder.apply(operation, share) for share in operands[0]), strict=True)
            return [times(field, field.power(f, operation.amount - 1), x).wire(type) for f, x in powers]
        sides = list(zip(operands, task.operands, strict=True))
        public = [values[0] for values, operand in sides if not operand.lanes]
        (offset,) = offsets_of(task, builder, operands)
        y: list[Value | None] = []
        for i, inverse in enumerate(inverses):
            lanes = [self.additive_shares(values, i) if operand.lanes else [] for values, operand in sides]
            (images,) = linear_images(task, lanes, public)
            if not fits_tables(task):  # a division is dear there, and so done once
                images = [PendingMap.of(whole)] if (whole := total(type, images)) else []
            y.append(
                total(type, [*(times(field, inverse, image) for image in images), None if i else offset])
            )
        return as_shares(builder, type, y)
