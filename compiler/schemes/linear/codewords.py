"""What all schemes share whose sharings are codewords of a linear code."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar

from maskc.compiler.schemes.linear.fuse_conversions import FuseConversions
from maskc.compiler.schemes.linear.pending_maps import PendingMap, times, total
from maskc.compiler.schemes.scheme import Passes, Scheme, Shares
from maskc.compiler.stages import Stage
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.linear_maps import Columns, identity_map, linear_part
from maskc.core.algebra.matrices import transposed
from maskc.core.algebra.operations import Kind
from maskc.core.algebra.scalars import GF2, Field, Scalar, is_wide
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Claim, Gadget
from maskc.core.netlist import Property
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import MaskcError
from maskc.core.task import MixTerm, Task, TaskKind
from maskc.verify.composition import CompositionRule, Propagation

# By its bits, the field in which a secret word is encoded. Users store shares in these.
_WORD_FIELDS = {8: Field(8, 0x11B), 16: Field(16, 0x1002B), 32: Field(32, 0x10000008D)}
_SHARE_WISE = "each wire depends on one share index only"
_ITERATED = "one of its order + 1 rounds is not probed, and makes the codeword uniform (docs/proofs/codes.md)"


class LinearScheme(Scheme):
    """A subclass gives the code, the product, and the affine maps."""

    lanes = 1
    takes_wide_values: ClassVar[bool] = False  # those of over 8 bits

    @property
    def rule(self) -> CompositionRule:
        return Propagation()

    @abstractmethod
    def code(self, field: Field) -> Encoding:
        """The code over a field, however weak. Raises MaskcError if the options give none."""

    def validate(self, encoding: Encoding) -> None:
        """Raises MaskcError if the code is too weak for the order."""

    @cached_property
    def _encodings(self) -> dict[Scalar, Encoding]:
        return {}

    def encoding(self, type: Scalar, lanes: int = 1) -> Encoding:
        if type not in self._encodings:
            self._encodings[type] = self._new_encoding(type)
        return self._encodings[type]

    def _new_encoding(self, type: Scalar) -> Encoding:
        self.validate(code := self.code(type) if isinstance(type, Field) else self._word_code(type))
        return code

    def _word_code(self, type: Scalar) -> Encoding:
        """Entries that are too long for it are meant for a wide field, which such words carry in and out."""
        field = field_of(type)
        too_long = {key for key in self.numeric_keys if max(self.numbers(key), default=0) > field.mask}
        if not too_long or not is_wide(field):
            return self.code(field)
        options = {key: value for key, value in self.options.items() if key not in too_long}
        return replace(self, options=options).code(field)

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        if is_wide(type) and not self.takes_wide_values:
            return f"`{self.name}` takes fields of at most 8 bits, not {type}"
        is_too_wide = type.bits > 8 and not self.takes_wide_values
        if not isinstance(type, Field) and (is_too_wide or task_kind is TaskKind.MUL):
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

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        """With several lanes, the pass that fills them makes mixes of all affine maps."""
        return [FuseConversions(self, log), *usual] if stage is Stage.SCHEME and self.lanes == 1 else usual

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
        kind = task.operation.kind
        is_product = kind is Kind.MUL or (
            kind is Kind.AND and self.encoding(task.operation.type).field == GF2
        )
        return is_product and shared == [False, True]

    def additive_shares(self, x: Shares, index: int) -> list[PendingMap]:
        """For each lane, what one share adds to its secret."""
        encoding = self.encoding(x[0].type)
        if index >= len(x):  # another operand's codeword is longer
            return [times(encoding.field, 0, x[0])] * encoding.lanes
        return [times(encoding.field, row[index], x[index]) for row in encoding.decoder]

    def share_maps(self, task: Task) -> dict[int, Columns] | None:
        """By operand, if the task is a sum of whole codewords under maps that commute with the code.

        Those are the products with constants of its field, and for a binary code all maps of a word.
        """
        type, terms = task.operation.type, terms_of(task)
        if terms is None:
            return None
        code, maps = self.encoding(type), {}
        for index, operand in enumerate(task.operands):
            if operand.lanes and (
                own := {(t.target, t.lane, t.columns) for t in terms if t.operand == index}
            ):
                columns = min(own)[2]
                if (
                    self.encoding(operand.type) != code
                    or own != {(lane, lane, columns) for lane in range(self.lanes)}
                    or (code.field != GF2 and columns != code.field.scaling(columns[0]))
                ):
                    return None
                maps[index] = columns
        return maps

    def share_wise_sum(
        self, task: Task, maps: dict[int, Columns], builder: Builder, *operands: Shares
    ) -> Shares:
        """The code is linear, so this goes share by share. What is public is encoded with no mask."""
        type, offsets = task.operation.type, offsets_of(task, builder, operands)
        field, generator = self.encoding(type).field, self.encoding(type).generator
        z = []
        for j, column in enumerate(transposed(generator[: self.lanes])):
            terms = [PendingMap(operands[index][j], columns) for index, columns in maps.items()]
            terms += [
                times(field, entry, offset) for entry, offset in zip(column, offsets, strict=True) if offset
            ]
            z.append(total(type, terms))
        return as_shares(builder, type, z)

    def share_wise_claim(self) -> Claim:
        return Claim(Property.NI, self.order, argument=_SHARE_WISE)

    def codeword(
        self,
        builder: Builder,
        type: Scalar,
        message: Sequence[Value | None],
        domain: int | None = None,
        wanted: Sequence[int] = (),
    ) -> list[list[PendingMap]]:
        """The terms of each share of `message` times G, plus fresh masks times H. No message encodes zero.

        If only some shares are `wanted`, no mask is drawn that is in none of them.
        """
        encoding = self.encoding(type)
        masks = [
            builder.random(type, domain) if not wanted or any(row[index] for index in wanted) else None
            for row in encoding.generator[encoding.lanes :]
        ]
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


def field_of(type: Scalar) -> Field:
    return type if isinstance(type, Field) else _WORD_FIELDS[type.bits]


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


def fits_tables(task: Task) -> bool:
    """Whether its values are all so narrow that any linear map of one is a single look-up."""
    return task.operation.type.bits <= 8 and all(operand.type.bits <= 8 for operand in task.operands)


def terms_of(task: Task) -> tuple[MixTerm, ...] | None:
    """An affine task as a mix, if it is a sum or a map of one value; `offsets_of` gives what is left."""
    if task.kind is TaskKind.MIX:
        return task.terms
    operation, bits = task.operation, [operand.type.bits for operand in task.operands]
    if operation.kind is Kind.XOR:
        return tuple(MixTerm(0, index, 0, identity_map(width)) for index, width in enumerate(bits))
    if len(bits) > 1:
        return None
    maps = [linear_part(operation.evaluate, width) for width in bits]
    return tuple(MixTerm(lane, 0, lane, columns) for columns in maps for lane in range(task.lanes))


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
        if not fits_tables(task):
            lanes = [[image.apart() for image in operand] for operand in lanes]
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
