"""The gadgets of Wang, Guo, Standaert, Yu and Cassiers, "Packed Multiplication: How to Amortize the Cost of
Side-Channel Masking?".

A packing of l secrets is (X, u), with x[k] = X[k] + the sum of u[j] A[j][k]. The order of every sum below is
part of the security; the paper leaves some open, and prints one that leaks.
"""

from functools import reduce
from operator import xor

from maskc.compiler.schemes.packed.rows import Rows
from maskc.compiler.schemes.scheme import Shares
from maskc.core.algebra.matrices import Matrix
from maskc.core.builder import Builder, Value


def pack(rows: Rows, matrix: Matrix, *lanes: Shares) -> Shares:
    """Gadget 1-P."""
    *first, last = zip(*lanes, strict=True)
    masked, randoms = [], []
    for shares in first:
        randoms.append(q := [rows.random() for _ in matrix])
        masked.append(rows.add(rows.gather(shares), reduce(rows.add, map(rows.spread, q, matrix))))
    # The bare share goes in the middle. First, it breaks ICSNI at order 3; last, at order 7.
    masked.insert(len(masked) // 2 + 1, rows.gather(last))
    x = reduce(rows.add, masked)
    return [*rows.scatter(x), *(reduce(xor, column) for column in zip(*randoms, strict=True))]


def multiply(rows: Rows, matrix: Matrix, a: Shares, b: Shares) -> Shares:
    """Gadget 1-M, which gives a Boolean sharing for each lane."""
    d, field = len(matrix), rows.field
    x, u, y, v = rows.gather(a[:-d]), a[-d:], rows.gather(b[:-d]), b[-d:]
    r = {(i, j): rows.random() for i in range(d) for j in range(i, d)}
    squares = [[field.multiply(entry, entry) for entry in row] for row in matrix]
    z = [rows.add(rows.product(x, y), reduce(rows.add, (rows.spread(r[j, j], squares[j]) for j in range(d))))]

    def masked_product(i: int, j: int) -> Value:
        """u[i] v[j] plus a symmetric mask. As in ISW it is itself drawn if i < j, so a row is one draw."""
        if i == j:
            return u[i] * v[i] ^ r[i, i]
        return r[i, j] if i < j else r[j, i] ^ u[j] * v[i] ^ u[i] * v[j]

    for i in range(d):
        t = (masked_product(i, j) for j in range(d))
        # The masked terms first. Printed, the sum starts from u[i] * Y, and two probes reveal y.
        masked = reduce(rows.add, map(rows.spread, t, matrix))
        z.append(rows.scale(rows.add(rows.add(masked, rows.times(u[i], y)), rows.times(v[i], x)), matrix[i]))
    return [share for lane in zip(*map(rows.scatter, z), strict=True) for share in lane]


def separate(builder: Builder, x: Shares) -> Shares:
    """One lane of Gadget 3. The share-wise ops that follow are the rest of that gadget."""
    r = [builder.random(x[0].type) for _ in x[1:]]
    return [*map(xor, x, r), x[-1] ^ reduce(xor, r)]  # the randoms are summed first, or it is not CNI
