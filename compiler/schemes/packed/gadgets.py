"""The gadgets of Wang, Guo, Standaert, Yu and Cassiers, "Packed Multiplication: How to Amortize the Cost of
Side-Channel Masking?".

A packing of l secrets is (X, u), with x[k] = X[k] + the sum of u[j] A[j][k]. The order of every sum below is
part of the security; the paper leaves some open, and prints one that leaks. docs/proofs/packed.md shows why
each lot and each group is no worse than one probe.
"""

from functools import reduce
from operator import xor

from maskc.compiler.schemes.packed.rows import Rows
from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.matrices import Matrix
from maskc.core.builder import Builder
from maskc.core.domains import common_lot, own_lot

_MOST_WHOLE_ROWS = 3  # up to this order, a probe may see any row of P's randoms whole


def pack(rows: Rows, matrix: Matrix, *lanes: Shares) -> Shares:
    """Gadget 1-P."""
    *first, last = zip(*lanes, strict=True)
    masked, randoms = [], []
    for i, shares in enumerate(first):
        randoms.append(q := [rows.random(common_lot(j)) for j in range(len(matrix))])
        # Were an end row one probe, it could serve two lanes at once, and nothing would pay for `last`.
        is_one_probe = len(first) <= _MOST_WHOLE_ROWS or 0 < i < len(first) - 1
        masked.append(rows.add(rows.gather(shares), rows.combine(q, matrix, is_one_probe)))
    # The bare share goes in the middle. First, it breaks ICSNI at order 3; last, at order 7.
    masked.insert(len(masked) // 2 + 1, rows.gather(last))
    x = reduce(rows.add, masked)
    elements = rows.scatter(x)
    for column in zip(*randoms, strict=True):
        with rows.group(*column):
            elements.append(reduce(xor, column))
    return elements


def multiply(rows: Rows, matrix: Matrix, a: Shares, b: Shares) -> Shares:
    """Gadget 1-M, which gives a Boolean sharing for each lane."""
    d, field = len(matrix), rows.field
    x, u, y, v = rows.gather(a[:-d]), a[-d:], rows.gather(b[:-d]), b[-d:]
    r = {(i, j): rows.random(own_lot(i)) for i in range(d) for j in range(i, d)}
    squares = tuple(tuple(field.multiply(entry, entry) for entry in row) for row in matrix)
    z = [rows.add(rows.product(x, y), rows.combine([r[j, j] for j in range(d)], squares))]
    for i in range(d):
        # t[j] is u[i] v[j] plus a symmetric mask. As in ISW it is drawn if i < j, so a row is one draw.
        before = [r[j, i] ^ u[j] * v[i] ^ u[i] * v[j] for j in range(i)]
        after = [r[i, j] for j in range(i + 1, d)]
        with rows.group(u[i], v[i], r[i, i], *before, *after):
            masked = rows.combine([*before, u[i] * v[i] ^ r[i, i], *after], matrix)
        # The masked terms first. Printed, the sum starts from u[i] * Y, and two probes reveal y.
        z.append(rows.scale(rows.add(rows.add(masked, rows.times(u[i], y)), rows.times(v[i], x)), matrix[i]))
    return [share for lane in zip(*map(rows.scatter, z), strict=True) for share in lane]


def separate(builder: Builder, x: Shares) -> Shares:
    """One lane of Gadget 3. The share-wise ops that follow are the rest of that gadget."""
    r = [builder.random(x[0].type, lot=own_lot(0)) for _ in x[1:]]
    return [*map(xor, x, r), x[-1] ^ reduce(xor, r)]  # the randoms are summed first, or it is not CNI
