"""`shamir`: polynomial masking. The secret is f(0), and the shares are f at non-zero points, for a random f.

The products are those that Grosso, Standaert and Faust compare in "Masking vs. Multiparty Computation: How
Large is the Gap for AES?". Their algorithms are repaired here where a comment says so.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import xor
from typing import ClassVar, TypeVar

from maskc.compiler.schemes.linear.codewords import as_shares
from maskc.compiler.schemes.linear.long_rule import LongPropagation
from maskc.compiler.schemes.linear.pending_maps import PendingMap, times, total
from maskc.compiler.schemes.linear.resharing import ResharingScheme
from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.interpolation import closed_points, is_closed_under_squaring, lagrange, vanishing
from maskc.core.algebra.linear_maps import linear_part
from maskc.core.algebra.matrices import transposed
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError
from maskc.core.task import Task, TaskKind
from maskc.verify.composition import CompositionRule, Propagation

T = TypeVar("T")

_PERMUTED = "each wire depends on one input share only"
_RESHARED = (
    "a sharing that is not probed is added, and seen at `order` points at most (docs/proofs/shamir.md)"
)
_MOST_ENUMERATED_ORDER = 4  # up to which no claim on long codewords rests on that argument


def weighted_sum(field: Field, factors: Sequence[int], values: Sequence[Value]) -> Value:
    result = total(field, map(partial(times, field), factors, values))
    assert result is not None
    return result


def expand(builder: Builder, y: Shares, points: tuple[int, ...]) -> Shares:
    """Algorithm 1: from the values at the first of `points` to those at all of them. It is not NI."""
    field, known = y[0].type, points[: len(y)]  # the paper's Lagrange products are off by one
    assert isinstance(field, Field)
    expanded = list(y)
    for point in points[len(y) :]:
        masks = [builder.random(field) for _ in y]
        *terms, last = map(partial(times, field), lagrange(field, known, point), y)
        # The last term's mask goes first, or two draws would unmask the sum of the first two terms.
        masked = (term.wire(field) ^ mask for term, mask in zip(terms, masks[1:], strict=True))
        whole = reduce(xor, masked, masks[0]) ^ last.wire(field)
        # Taken off in the paper's order, the masks let three probes see any partial sum bare.
        expanded.append(reduce(xor, interleaved(masks), whole))
    return expanded


def interleaved(terms: Sequence[T]) -> list[T]:
    """In an order whose partial sums have little to do with those of the given one."""
    return [*terms[::2], *terms[1::2]]


def random_zero(builder: Builder, field: Field, points: tuple[int, ...], roots: tuple[int, ...]) -> Shares:
    """At `points`, a uniform polynomial of the degree that they determine and with these roots."""
    free = len(points) - len(roots)
    values = [builder.random(field) for _ in range(free)]
    factors = (lagrange(field, points[:free] + roots, x)[:free] for x in points[free:])
    return values + [weighted_sum(field, interleaved(row), interleaved(values)) for row in factors]


def _monomials(field: Field, roots: Sequence[int], at: int, count: int) -> tuple[int, ...]:
    return tuple(field.multiply(field.power(at, a), vanishing(field, roots, at)) for a in range(count))


class Shamir(ResharingScheme):
    name = "shamir"
    orders = range(1, 11)
    numeric_keys: ClassVar[Sequence[str]] = ("points",)
    choices = {"mul": ("bgw", "expand", "open")}  # noqa: RUF012

    @property
    def method(self) -> str:
        return self.options["mul"]

    @property
    def shares(self) -> int:
        return 2 * self.order + 1 if self.method == "bgw" else self.order + self.lanes

    @property
    def rule(self) -> CompositionRule:
        return Propagation() if self.method == "bgw" else LongPropagation()

    @property
    def has_domains(self) -> bool:
        """Squaring moves a share to another index."""
        return False

    def points(self, field: Field) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Those of the shares, as many as a product needs; and those of the secrets, from 0."""
        needed, single = 2 * (self.order + self.lanes) - 1, self.shares - self.lanes + 1
        if needed + self.lanes - 1 > field.mask:
            raise MaskcError(
                f"`{self}` at order {self.order} needs {needed + self.lanes - 1} non-zero points, "
                f"but {field} has {field.mask}"
            )
        first = self.elements("points", field) or closed_points(field, single) or ()
        if first and (len(set(first) - {0}) != len(first) or len(first) != single):
            raise MaskcError(f"`{self.name}:points` lists {single} different non-zero elements at this order")
        ordered = (*first, *(element for element in range(1, field.mask + 1) if element not in first))
        return ordered[:needed], (0, *ordered[::-1][: self.lanes - 1])

    def code(self, field: Field) -> Encoding:
        points, secrets = self.points(field)
        stored, enough = points[: self.shares], points[: self.order + self.lanes]
        columns = [(*lagrange(field, secrets, x), *_monomials(field, secrets, x, self.order)) for x in stored]
        unread = (0,) * (len(stored) - len(enough))
        decoder = tuple(lagrange(field, enough, v) + unread for v in secrets)
        extension = tuple(lagrange(field, stored, x) for x in self._unstored_points(field))
        return Encoding(field, transposed(columns), decoder, extension)

    def _unstored_points(self, field: Field) -> Sequence[int]:
        """Those that a product expands to, and all that squares can move there."""
        points = self.points(field)[0]
        stored, further = points[: self.shares], points[self.shares :]
        if self.lanes == 1 and is_closed_under_squaring(field, stored):
            further += tuple(field.power(x, 1 << k) for x in further for k in range(field.bits))
        return list(dict.fromkeys(further))

    def resharing_claim(self) -> Claim:
        if self.method == "bgw":
            return super().resharing_claim()
        return Claim(
            Property.LONG_SNI, self.order, argument=_RESHARED * (self.order > _MOST_ENUMERATED_ORDER)
        )

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.MUL and self.method == "bgw":
            return self.trace("mul", task, self.multiply, self.resharing_claim())
        if task.kind is TaskKind.MUL:
            body = self.multiply_expanded if self.method == "expand" else self.multiply_opened
            return self.trace(f"mul_{self.method}", task, body, Claim(Property.LONG_SNI, self.order))
        if sources := self._permutation(task):
            square = partial(self._square, task.operation, sources)
            return self.trace("square", task, square, Claim(Property.NI, self.order, argument=_PERMUTED))
        gadget = super().define(task)
        if task.kind is TaskKind.REFRESH and self.method != "bgw":
            claims = (self.resharing_claim() if c.property is Property.SNI else c for c in gadget.claims)
            return replace(gadget, claims=tuple(claims))
        return gadget

    def multiply(self, builder: Builder, a: Shares, b: Shares) -> Shares:
        """Ben-Or, Goldwasser and Wigderson's, as in Prouff and Roche: each product is shared again."""
        field = self.encoding(a[0].type).field
        factors = lagrange(field, self.points(field)[0], 0)
        products = [times(field, f, x * y).wire(field) for f, x, y in zip(factors, a, b, strict=True)]
        return self.encode_rows(builder, field, [[product] for product in products])

    def multiply_expanded(self, builder: Builder, a: Shares, b: Shares) -> Shares:
        points = self.points(self.encoding(a[0].type).field)[0]
        return self.multiply(builder, expand(builder, a, points), expand(builder, b, points))

    def multiply_opened(self, builder: Builder, a: Shares, b: Shares) -> Shares:
        """Algorithm 2, after Damgård, Ishai and Krøigaard: the product plus a random is opened."""
        field = self.encoding(a[0].type).field
        points, secrets = self.points(field)
        r = [builder.random(field) for _ in a]
        masks, y, z = (expand(builder, shares, points) for shares in (r, a, b))
        # Not in the paper: a mask of half the product's degree cannot hide it, and some points then leak.
        masks = list(map(xor, masks, random_zero(builder, field, points, secrets)))
        masked = [p * q ^ mask for p, q, mask in zip(y, z, masks, strict=True)]
        opened = [weighted_sum(field, lagrange(field, points, v), masked) for v in secrets]
        shared = as_shares(builder, field, [total(field, t) for t in self.codeword(builder, field, opened)])
        return list(map(xor, shared, r))

    def _permutation(self, task: Task) -> list[int] | None:
        """If the task is x^(2^k) and squaring permutes the points: the share that goes to each index."""
        operation = task.operation
        if task.kind is not TaskKind.AFFINE or operation.kind is not Kind.POW or not task.operands[0].lanes:
            return None
        points = self.points(operation.field)[0][: self.shares]
        if operation.amount < 2 or not is_closed_under_squaring(operation.field, points):
            return None
        return [list(map(operation.evaluate, points)).index(point) for point in points]

    def _square(self, operation: Operation, sources: list[int], builder: Builder, x: Shares) -> Shares:
        columns = linear_part(operation.evaluate, operation.type.bits)
        return [PendingMap(x[source], columns).wire(operation.type) for source in sources]
