"""Wide fields of every kind, arithmetic in them by `galois`, and random programs over them."""

import random

import galois

from maskc.core.algebra.scalars import Field

GCM = Field(128, 1 << 128 | 0x87)


def field_of(bits, dense):
    """The least polynomial of its degree, or a seeded one with a high second term and many more."""
    rng = random.Random(bits)
    for tail in range(1, 1 << bits, 2):
        field = Field(bits, 1 << bits | (rng.getrandbits(bits) | 1 << bits - 1 | 1 if dense else tail))
        if field.polynomial.bit_count() % 2 and field.is_irreducible():
            return field
    raise AssertionError


def times(field, a, b):
    return int(galois.Poly.Int(a) * galois.Poly.Int(b) % galois.Poly.Int(field.polynomial))


def raised(field, a, exponent):
    return (
        int(pow(galois.Poly.Int(a), exponent, galois.Poly.Int(field.polynomial))) if a else int(not exponent)
    )


def declared(field):
    return f"field W = GF(2^{field.bits}, {field.polynomial:#x})\n"


def as_bytes(field, *elements):
    return b"".join(element.to_bytes(field.size, "little") for element in elements)


def random_program(field, seed, size, on_words="&"):
    """An export `f` on arrays of `W`, in which every value reaches the result."""
    rng, bits = random.Random(seed), field.bits
    names = ["s[0]", "s[1]", "s[2]", "p[0]", "p[2]", "W(w)"]

    def constant():
        return hex(rng.choice([0, 1, 2, 0x87, 1 << bits - 1, field.mask, rng.getrandbits(bits)]))

    def expression(x, y):
        low = rng.randrange(bits)
        word = rng.choice(["u8", "u16", "u32", "u64"])
        part = next(n for n in (64, 32, 16, 8) if 8 * field.size % n == 0 and (n == 8 or rng.random() < 0.6))
        return rng.choice(
            [
                f"{x} * {y}",
                f"{x} * {y}",
                f"{x} + {y} + {constant()}",
                f"{x} * {constant()}",
                f"{x} ** {rng.choice([2, 3, 4, 7, 12, 1 << low])}",
                f"bitrev({x})",
                f"bits({x}, {low}, {rng.randint(low + 1, bits)})",
                f"bit({x}, {low}) * {y}",
                f"W({word}({x}) {on_words} rotl({word}({y}), 3))",
                f"W(Other({x}) * Other({y}))",
                f"cast(bitrev(cast({x}, u{part}[{8 * field.size // part}])), W)",
                f"AFFINE[u8({x}) & 3]",
                f"ANY[bits(p[1], 2, 4)] * {x}",
                f"step(step({x}, {y}), {y})",
            ]
        )

    lines = []
    for number in range(size):
        lines.append(f"let v{number} = {expression(rng.choice(names), rng.choice(names))}")
        names.append(f"v{number}")
        if rng.random() < 0.15:
            lines.append(f"for i in 0..3 {{ v{number} = (v{number} + p[i]) * {rng.choice(names)} + s[i] }}")
    other, entries = (
        field_of(rng.choice([4, 8, 9, 20, 33, 70]), dense=False),
        [rng.getrandbits(bits) for _ in range(4)],
    )
    made, secrecy = names[6:], rng.choice(["secret", "public"])
    return "\n".join(
        [
            f"export fn f(s: secret W[3], p: public W[3], w: secret u64) -> {secrecy} W[{size}] {{",
            *lines,
            f"return [{', '.join(made)}]",
            "}",
            "fn step(x: W, y: W) -> W { return (x * y + x) * (y + 1) }",
            f"const ANY: W[4] = {entries}",
            f"const AFFINE: W[4] = {[*entries[:3], entries[0] ^ entries[1] ^ entries[2]]}",
            f"field Other = GF(2^{other.bits}, {other.polynomial:#x})",
            declared(field),
        ]
    )


def random_arguments(field, rng):
    s, p = (as_bytes(field, *(rng.getrandbits(field.bits) for _ in range(3))) for _ in range(2))
    return {"s": s, "p": p, "w": rng.randbytes(8)}
