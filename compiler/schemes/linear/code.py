"""`code`: code-based masking. A codeword of n shares is x G + r H, for k secrets x and m = order masks r.

The gadgets are those of Wu, Cheng, Guilley, Zhang and Fu, "On Efficient and Secure Code-based Masking: A
Pragmatic Evaluation". D is the matrix that decodes. Words have a binary code, with more masks than its order.
"""

from collections.abc import Mapping, Sequence
from math import comb

from maskc.compiler.passes.gadget.widen import WidenToLanes
from maskc.compiler.schemes.linear.checks import check_gadget
from maskc.compiler.schemes.linear.compute_twice import ComputeTwice
from maskc.compiler.schemes.linear.lanes import GroupLanes
from maskc.compiler.schemes.linear.pending_maps import times, total
from maskc.compiler.schemes.linear.resharing import ResharingScheme
from maskc.compiler.schemes.linear.widen_byte_products import WidenByteProducts
from maskc.compiler.schemes.scheme import Passes, Shares, numbers_in
from maskc.compiler.stages import Stage
from maskc.core.algebra.codes.binary import binary_code
from maskc.core.algebra.codes.defaults import default_masks
from maskc.core.algebra.codes.mds import is_cauchy, singular_minor
from maskc.core.algebra.codes.metrics import systematic
from maskc.core.algebra.codes.order import MOST_SHARE_SETS, word_probing_order
from maskc.core.algebra.codes.redundancy import with_secrets_checked
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import Matrix, echelon, identity, transposed
from maskc.core.algebra.scalars import U8, Field, Scalar, Word
from maskc.core.builder import Builder, Value
from maskc.core.gadget import Gadget
from maskc.core.rewrites import RewriteLog
from maskc.core.support.errors import MaskcError
from maskc.core.task import Task, TaskKind

_MOST_SECRETS, _MOST_REDUNDANCY = 16, 8


class CodeBased(ResharingScheme):
    name = "code"
    takes_arrays = False
    orders = range(1, 9)
    has_code_metrics = chooses_code = takes_wide_values = True
    numeric_keys = ("k", "m", "n", "H")
    choices = {"check": ("0", "1")}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        m, entries = self.order, len(self.numbers("H"))
        if self.number("m", m, self.orders) != m:
            raise MaskcError(f"`code:m` is the order, so it cannot be {self.options['m']} at order {m}")
        self.lanes = k = self.number("k", 1, range(1, _MOST_SECRETS + 1))
        least = k + m + self.checks
        lengths = range(k + m, k + m + _MOST_REDUNDANCY + 1)
        self._length = self.number("n", min(max(entries // m, least), lengths[-1]), lengths)
        if self._length < least:
            raise MaskcError(f"`code:check=1` needs a redundant share: n must be more than k + m = {k + m}")
        if entries and entries != m * self._length:
            raise MaskcError(
                f"`code:H` lists m rows of n entries, so {m} times {self._length} here, not {entries}"
            )

    @classmethod
    def implied_order(cls, options: Mapping[str, str]) -> int:
        if "m" not in options and "H" in options and "n" in options:
            return max(1, len(numbers_in("H", options["H"])) // max(1, numbers_in("n", options["n"])[0]))
        return numbers_in("m", options.get("m", "1"))[0]

    @property
    def shares(self) -> int:
        return self._length

    @property
    def checks(self) -> bool:
        return self.options["check"] == "1"

    @property
    def suits_words(self) -> bool:
        return False

    def _new_encoding(self, type: Scalar) -> Encoding:
        """A byte is an element of a field. `n` and `H` describe the codes of fields."""
        if isinstance(type, Word) and type != U8:
            return binary_code(self.lanes, self.order, self.checks)
        return super()._new_encoding(type)

    def objection(self, type: Scalar, task_kind: TaskKind | None) -> str | None:
        """It can do anything with what it can hold."""
        return super().objection(type, None)

    def code(self, field: Field) -> Encoding:
        masks = self._given_masks(field) or default_masks(field, self.lanes, self.order, self.shares)
        encoding = systematic(field, self.lanes, masks)
        return with_secrets_checked(encoding) if self.checks else encoding

    def _given_masks(self, field: Field) -> Matrix:
        """R, once H is brought to the form [R, I] by row operations, which leave the code as it is."""
        m, n, entries = self.order, self.shares, self.elements("H", field)
        if not entries:
            return ()
        rows = [entries[start : start + n] for start in range(0, m * n, n)]
        reduced = echelon(field, [row[-m:] + row[:-m] for row in rows])
        if tuple(row[:m] for row in reduced) != identity(m):
            raise MaskcError(
                f"the last {m} columns of `code:H` must be independent over {field}, as in [R, I]"
            )
        return tuple(row[m:] for row in reduced)

    def validate(self, encoding: Encoding) -> None:
        """Any m columns of H = [R, I] are independent exactly if no square submatrix of R is singular."""
        m, n = self.order, self.shares
        block = tuple(row[:-m] for row in encoding.generator[encoding.lanes :])
        if is_cauchy(encoding.field, block):
            return
        if comb(n, m) > MOST_SHARE_SETS:
            raise MaskcError(
                f"`code:H` has {comb(n, m):,} sets of {m} columns, and at most {MOST_SHARE_SETS:,} can be "
                "checked; leave H out, or give [R, I] with a Cauchy matrix R"
            )
        if minor := singular_minor(encoding.field, block):
            columns = (*minor[1], *(n - m + row for row in range(m) if row not in minor[0]))
            which = f"column {columns[0]} is 0" if self.order == 1 else f"columns {columns} are dependent"
            raise MaskcError(
                f"`code:H` does not give order {self.order} over {encoding.field}: counting from 0, "
                f"its {which}. The true order of its codewords is {word_probing_order(encoding)}"
            )

    def widest_code(self, field: Field) -> Encoding:
        return self.code(field)

    def keys_of(self, code: Encoding) -> Mapping[str, Sequence[int]]:
        entries = [entry for row in code.generator[code.lanes :] for entry in row]
        return {"k": [code.lanes], "m": [code.masks], "n": [code.length], "H": entries}

    def passes(self, stage: Stage, usual: Passes, log: RewriteLog) -> Passes:
        usual = super().passes(stage, usual, log)
        if stage is not Stage.SCHEME:
            return usual
        grouping = [WidenToLanes(self.lanes), GroupLanes(self.lanes)] if self.lanes > 1 else []
        checks = [ComputeTwice(self)] if self.checks else []
        return [WidenByteProducts(), *grouping, *usual, *checks]

    def define(self, task: Task) -> Gadget:
        if task.kind is TaskKind.MUL:
            return self.trace("mul", task, self.multiply, self.resharing_claim())
        if task.kind is TaskKind.CHECK:
            return check_gadget(self, task)
        return super().define(task)

    def multiply(self, builder: Builder, x: Shares, y: Shares) -> Shares:
        """The Mult gadget. Only the products are made that D does not multiply by 0."""
        type = x[0].type
        field, decoder = self.encoding(type).field, self.encoding(type).decoder
        used = [i for i, row in enumerate(transposed(decoder)) if any(row)]
        # In the domain of y[j]. Drawn by place, two draws and a partial sum of a row would show two of y.
        zeros = {j: self.codeword(builder, type, (), domain=j, wanted=used) for j in used}
        rows: list[list[Value | None]] = [[] for _ in x]
        for i in used:
            s: dict[int, Value] = {}
            for j in used:
                if any(lane[i] and lane[j] for lane in decoder):
                    mask = total(type, zeros[j][i])  # transposed, or the masks would cancel in the row's sum
                    assert mask is not None
                    s[j] = x[i] * y[j] ^ mask
            t = [[times(field, field.multiply(lane[i], lane[j]), s[j]) for j in s] for lane in decoder]
            rows[i] = [total(type, terms) for terms in t]
        return self.encode_rows(builder, type, rows)
