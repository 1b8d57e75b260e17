"""What all schemes share whose sharings are codewords of a linear code over a field of at most 8 bits."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial

from maskc.compiler.schemes.linear.pending_maps import PendingMap, times, total
from maskc.compiler.schemes.scheme import Scheme, Shares
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.linear_maps import identity_map, linear_part
from maskc.core.algebra.matrices import transposed
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import U8, Field, Scalar
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.support.errors import MaskcError
from maskc.core.task import MixTerm, Task, TaskKind
from maskc.verify.composition import CompositionRule, Propagation

_WIDEST_FIELD = 8
_BYTE_FIELD = Field(8, 0x11B)  # in which a secret `u8` is encoded
_SHARE_WISE = "each wire depends on one share index only"
_ITERATED = "one of its order + 1 rounds is not probed, and makes the codeword uniform (docs/proofs/codes.md)"


class LinearScheme(Scheme):
    """A subclass gives the code, the product, and the affine maps."""

    @property
    def rule(self) -> CompositionRule:
        return Propagation()

    @abstractmethod
    def code(self, field: Field) -> Encoding:
        """The code over a field, however weak. Raises MaskcError if the options give none."""

    def validate(self, encoding: Encoding) -> None:
        """Raises MaskcError if the code is too weak for the order."""

    @cached_property
    def _encodings(self) -> dict[Field, Encoding]:
        return {}

    def encoding(self, type: Scalar, lanes: int = 1) -> Encoding:
        field = type if isinstance(type, Field) else _BYTE_FIELD
        if field not in self._encodings:
            self.validate(code := self.code(field))
            self._encodings[field] = code
        return self._encodings[field]

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        if isinstance(type, Field) and type.bits > _WIDEST_FIELD:
            return f"`{self.name}` takes fields of at most {_WIDEST_FIELD} bits, not {type}"
        if not isinstance(type, Field) and (type != U8 or task_kind is TaskKind.MUL):
            return (
                f"`{self.name}` masks field elements, and cannot take this operation on secret {type} words"
            )
        try:
            self.encoding(type)
        except MaskcError as error:
            return str(error)
        return None

    def elements(self, key: str, field: Field) -> tuple[int, ...]:
        """The numbers of a key, which must all be in the field."""
        for number in (numbers := self.numbers(key)):
            if number > field.mask:
                raise MaskcError(f"`{self.name}:{key}` has the entry {number}, which is not in {field}")
        return numbers

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.DECODE:
            return self.trace("decode", task, self._decode)
        if self.is_scaling(task):
            return self.trace("scale", task, _scale, self.share_wise_claim())
        assert task.kind is TaskKind.REFRESH
        claims = [
            Claim(property, self.order, argument=_ITERATED) for property in (Property.SNI, Property.NIO)
        ]
        return self.trace("refresh", task, self.refresh, *claims)

    def is_scaling(self, task: Task) -> bool:
        """Whether it multiplies a whole codeword by one public element."""
        shared = sorted(bool(operand.lanes) for operand in task.operands)
        return task.operation.kind is Kind.MUL and shared == [False, True]

    def additive_shares(self, x: Shares, index: int) -> list[PendingMap]:
        """For each lane, what one share adds to its secret."""
        encoding = self.encoding(x[0].type)
        return [times(encoding.field, row[index], x[index]) for row in encoding.decoder]

    def share_wise_claim(self) -> Claim:
        return Claim(Property.NI, self.order, argument=_SHARE_WISE)

    def codeword(
        self, builder: Builder, type: Scalar, message: Sequence[Value | None]
    ) -> list[list[PendingMap]]:
        """The terms of each share of `message` times G, plus fresh masks times H. No message encodes zero."""
        encoding = self.encoding(type)
        masks = [builder.random(type) for _ in range(encoding.masks)]
        # The masks come first, so that no partial sum holds a part of the message bare.
        values = [*masks, *(message or [None] * encoding.lanes)]
        rows = encoding.generator[encoding.lanes :] + encoding.generator[: encoding.lanes]
        return [
            [
                times(encoding.field, entry, value)
                for entry, value in zip(column, values, strict=True)
                if value
            ]
            for column in transposed(rows)
        ]

    def _decode(self, builder: Builder, x: Shares) -> Shares:
        type = x[0].type
        encoding = self.encoding(type)
        lanes = [total(type, map(partial(times, encoding.field), row, x)) for row in encoding.decoder]
        return as_shares(builder, type, lanes)

    def refresh(self, builder: Builder, x: Shares) -> Shares:
        """Adds order + 1 encodings of zero: for inner products, SecIPRefresh of Balasch et al."""
        for _ in range(self.order + 1):
            x = self.add_zero(builder, x)
        return x

    def add_zero(self, builder: Builder, x: Shares) -> Shares:
        """For inner products, IPRefresh. Alone it is NI, but from four shares on not SNI."""
        zero = [total(x[0].type, terms) for terms in self.codeword(builder, x[0].type, ())]
        return [share ^ mask if mask else share for share, mask in zip(x, zero, strict=True)]


def _scale(builder: Builder, *operands: Shares) -> Shares:
    (factor,), x = sorted(operands, key=len)
    return [share * factor for share in x]


def as_shares(builder: Builder, type: Scalar, values: Sequence[Value | None]) -> Shares:
    """A wire of its own for each, since each belongs to its own share index. None stands for 0."""
    shares: Shares = []
    for value in values:
        wire = value or builder.constant(type, 0)
        shares.append(wire.apply(Kind.CONVERT) if wire in shares or builder.is_public_input(wire) else wire)
    return shares


def terms_of(task: Task) -> tuple[MixTerm, ...] | None:
    """An affine task as a mix, if it is a sum or a map of one value; `offsets_of` gives what is left."""
    if task.kind is TaskKind.MIX:
        return task.terms
    operation, bits = task.operation, [operand.type.bits for operand in task.operands]
    if operation.kind is Kind.XOR:
        return tuple(MixTerm(0, index, 0, identity_map(width)) for index, width in enumerate(bits))
    if len(bits) > 1:
        return None
    return tuple(MixTerm(0, 0, 0, linear_part(operation.evaluate, width)) for width in bits)


def offsets_of(task: Task, builder: Builder, operands: Sequence[Shares]) -> list[Value | None]:
    """For each lane of an affine task, its public result where all secrets are 0."""
    operation, type = task.operation, task.operation.type
    public = [values[0] for values, operand in zip(operands, task.operands, strict=True) if not operand.lanes]
    if len(public) == len(operands) and task.kind is TaskKind.AFFINE:
        return [builder.apply(operation, *public)]
    terms = terms_of(task)
    if terms is None:
        return list(public) if operation.kind is Kind.OR else [None] * task.lanes
    if offset := operation.evaluate(0, 0):
        return [builder.constant(type, offset)]
    plain = [term for term in terms if not task.operands[term.operand].lanes]
    return [
        total(type, (PendingMap(operands[t.operand][0], t.columns) for t in plain if t.target == lane))
        for lane in range(task.lanes)
    ]


def linear_images(
    task: Task, lanes: Sequence[Sequence[PendingMap]], public: Shares
) -> list[list[PendingMap]]:
    """The terms of each result lane of an affine task, without its offset.

    `lanes` holds, for each operand, one additive share of each of its lanes: none if it is public.
    """
    operation, terms = task.operation, terms_of(task)
    if terms is not None:
        shared = [term for term in terms if lanes[term.operand]]
        return [
            [lanes[term.operand][term.lane].then(term.columns) for term in shared if term.target == lane]
            for lane in range(task.lanes)
        ]
    images: list[list[PendingMap]] = [[] for _ in range(task.lanes)]
    for lane, image in enumerate(image for operand in lanes for image in operand):
        if value := total(operation.type, [image]):
            factor = ~public[lane] if operation.kind is Kind.OR else public[lane]
            images[lane].append(PendingMap.of(value * factor))
    return images
