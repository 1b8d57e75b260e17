"""What programs mean, a line each."""

import random

import galois
import pytest

from maskc.compiler.frontend.trace import CallScope, LoopScope
from maskc.core.support.errors import MaskcError
from support.language import export, load, run

PROGRAM = """
field F = GF(2^8, 0x11b)
field N = GF(2^4, 0x13)
const THREE = 3
const SQUARES: u8[4] = [0, 1, 4, 9]
const GRID: u16[2][3] = [[1, 2, 3], [4, 5, 6]]
const INVERSE: N[16] = [0, 1, 9, 14, 13, 11, 7, 6, 15, 2, 12, 5, 10, 4, 3, 8]
const DERIVED = swapped([7, THREE])

fn swapped(a: u8[2]) -> u8[2] { let t = a[0]; a[0] = a[1]; a[1] = t; return a }
fn sum(n: int, a: u8[n]) -> u8 { let s: u8; for i in 0..n { s += a[i] }; return s }
fn root(n: int) -> int { for i in 0..1000000000 { if i * i >= n { return i } }; return 0 }

export fn f(b: secret u8, h: secret u16, w: secret u32, d: secret u64, a: secret u8[4],
            x: secret F, y: secret F, n: secret N, p: public u8) -> secret %s {
    %s
}
"""
# b = 0x96, h = 0x1234, w = 0x80000001, d = 0x0123456789abcdef; x and y are FIPS 197's example.
ARGUMENTS = {"b": "96", "h": "3412", "w": "01000080", "d": "efcdab8967452301", "a": "0a0b0c0d"}
ARGUMENTS |= {"x": "57", "y": "83", "n": "09", "p": "02"}

WORDS = [
    ("u8", "b ^ 0x0f", 0x99),
    ("u8", "b & 0x0f", 0x06),
    ("u8", "b | 0x0f", 0x9F),
    ("u8", "~b", 0x69),
    ("u16", "~h", 0xEDCB),
    ("u64", "~d", 0xFEDCBA9876543210),
    ("u8", "b + b", 0x2C),
    ("u8", "1 - b", 0x6B),
    ("u8", "-b", 0x6A),
    ("u32", "w + w", 2),
    ("u64", "d + 0x76543211", 0x0123456800000000),
    ("u8", "b << 3", 0xB0),
    ("u8", "b >> 3", 0x12),
    ("u8", "b << 8", 0),
    ("u32", "w >> 32", 0),
    ("u32", "w >> 0", 0x80000001),
    ("u8", "rotl(b, 3)", 0xB4),
    ("u16", "rotr(h, 4)", 0x4123),
    ("u32", "rotl(w, 33)", 3),
    ("u32", "rotl(w, -1)", 0xC0000000),
    ("u64", "rotr(d, 36)", 0x789ABCDEF0123456),
]
FIELDS = [
    ("F", "x + y", 0xD4),
    ("F", "x - y", 0xD4),
    ("F", "x * y", 0xC1),
    ("F", "0x13 * x", 0xFE),
    ("F", "F(0x53) ** 254", 0xCA),
    ("F", "x ** 0", 1),
    ("F", "(x + x) ** 0", 1),
    ("F", "(x + x) ** 255", 0),
    ("F", "x ** 256", 0x57),
    ("N", "n * 2", 1),
]
INTEGERS = [
    ("u8", "7 / 2", 3),
    ("u8", "-7 / 2 + 10", 6),
    ("u8", "-1 % 4", 3),
    ("u8", "2 * THREE - 1", 5),
    ("u8", "(1 << 100) >> 98", 4),
    ("u8", "0XFF ^ 0b1 ^ 1_0", 0xF4),
    ("u8", "root(50)", 8),
    ("u8", "len(GRID) + len(GRID[0])", 5),
    ("u8", "b >> int(SQUARES[2])", 9),
]
LITERALS = [
    ("u8", "3 * 3", 9),
    ("F", "3 * 3", 5),
    ("F", "THREE * 3", 9),
    ("F", "2 ** 8", 0x1B),
    ("F", "1 + 1", 0),
    ("u8", "~1", 0xFE),
    ("u32", "~0 >> 4", 0x0FFFFFFF),
    ("u32", "w & ~(1 << THREE - 3)", 0x80000000),
    ("u16", "rotr(1, 1)", 0x8000),
    ("u16", "-1", 0xFFFF),
    ("u8", "b + (0 - 1)", 0x95),
    ("u8[2]", "[b, ~0]", [0x96, 0xFF]),
]
PRECEDENCE = [
    ("u8", "1 | 6 ^ 3 & 2", 5),
    ("u8", "b & 3 << 1 + 1", 4),
    ("u8", "2 + 3 * 4", 14),
    ("u8", "20 - 5 - 3", 12),
    ("u8", "24 / 4 * 2", 12),
    ("u8", "2 ** 3 ** 0", 2),
    ("u8", "-2 ** 2 + 5", 1),
    ("u8", "~b & 1", 1),
    ("u8", "~a[0]", 0xF5),
    ("F", "1 + 2 * x ** 1", 0xAF),
    ("u8", "if 6 & 1 == 0 { return 1 }; return 0", 1),
    ("u8", "if 1 < 3 < 2 { return 1 }; return 0", 0),
    ("u8", "if 1 or 1 and 0 { return 1 }; return 0", 1),
    ("u8", "if not 1 == 2 { return 1 }; return 0", 1),
]
STATEMENTS = [
    ("u16[2]", "let z: u16[2]; return z", [0, 0]),
    ("u8", "let s = b; s = s ^ 1; s ^= 2; s >>= 1; return s", 0x4A),
    ("F", "x *= y; x += 1; return x", 0xC0),
    ("u8", "let s = 0; for i in 2..5 { s = 10 * s + i }; return s", 234),
    ("u8", "for i in 3..3 { b = 0 }; return b", 0x96),
    ("u8", "let s = 0; for i in 0..4 { for j in 0..i { s += 1 } }; return s", 6),
    ("u8", "let s = 0; for i in 0..2 { let t: int; t += 1; s += t }; return s", 2),
    ("u8", "let k = 3; let s = 0; for i in 0..k { k = 0; s += 1 }; return s", 3),
    ("u8", "if 0 { return 1 } else if THREE >= 3 { return 2 } else { return 3 }", 2),
    ("u8", "if THREE != 3 { return 1 }\n else\n {\n return 2\n }", 2),
    ("u8", "let last = THREE <= 2; if last { return 1 }; return 2", 2),
    ("u8", "if 1 { let b: u8 = 1 }; return b", 0x96),
    ("u16", "let b = u16(b) << 4; return b", 0x960),
    ("u8[2]", "return [b,  # a comment\n\n (b\n ^ 1),\n ]", [0x96, 0x97]),
    ("u8", "if 0 { return nonsense[9] + x }; return 1", 1),
    ("u8", "if 0 and 1 / 0 { return 0 }; return 1", 1),
    ("u8", "sum(3, a[1..4])", 0x24),
]
CONVERSIONS = [
    ("u32", "cast(a, u32)", 0x0D0C0B0A),
    ("u8[2]", "cast(h, u8[2])", [0x34, 0x12]),
    ("u16[2][2]", "cast(d, u16[2][2])", [0xCDEF, 0x89AB, 0x4567, 0x0123]),
    ("u64", "cast([w, 7], u64)", 0x0000000780000001),
    ("u16", "cast([x, y], u16)", 0x8357),
    ("N", "cast(b, N)", 6),
    ("u8", "bitrev(b)", 0x69),
    ("u32", "bitrev(u32(h))", 0x2C480000),
    ("N", "bitrev(n + 8)", 8),
    ("u32", "bit(w, 31)", 1),
    ("u16", "bits(h, 4, 12)", 0x23),
    ("F", "bits(x, 4, 8)", 5),
    ("u8", "bits(0x1234, 4, 12)", 0x23),
    ("u32", "u32(b) << 4", 0x960),
    ("u8", "u8(d)", 0xEF),
    ("F", "F(b) * 2", 0x37),
    ("u16[2]", "u16(a[0..2]) << 4", [0xA0, 0xB0]),
    ("u8[4]", "concat(a[3..4], [b], a[0..0], a[0..2])", [0x0D, 0x96, 0x0A, 0x0B]),
    ("u16[3][3]", "concat(GRID[1..2], GRID)", [4, 5, 6, 1, 2, 3, 4, 5, 6]),
]
ARRAYS = [
    ("u16", "GRID[1][0]", 4),
    ("u8[2]", "DERIVED", [3, 7]),
    ("u8[4]", "a ^ SQUARES", [0x0A, 0x0A, 0x08, 0x04]),
    ("u8[2]", "let c = a; c[0] = 1; return [a[0], c[0]]", [0x0A, 1]),
    ("u8[2]", "a[0] = 1; let c = a; a[0] = 2; return [a[0], c[0]]", [2, 1]),
    ("u8[2]", "a[0] = 1; let c = a[0..4]; a[0] = 2; return [a[0], c[0]]", [2, 1]),
    ("u8[2]", "a[0] = 1; let c = [a, a]; c[0][0] = 2; return [a[0], c[1][0]]", [1, 1]),
    ("u8[4]", "let c = a[0..2]; let e = swapped(c); return concat(c, e)", [0x0A, 0x0B, 0x0B, 0x0A]),
    ("u8[2]", "let c = SQUARES; c[0] = 7; return [c[0], SQUARES[0]]", [7, 0]),
    ("u8[4]", "a[1..4] = a[0..3]; return a", [0x0A, 0x0A, 0x0B, 0x0C]),
    ("u16[2][3]", "let g = GRID; g[0] = g[1]; g[1][2] = h; return g", [4, 5, 6, 4, 5, 0x1234]),
]
TABLES = [
    ("u8", "SQUARES[b & 3]", 4),
    ("u8", "SQUARES[w >> 30]", 4),
    ("u8", "SQUARES[p & 3]", 4),
    ("N", "INVERSE[n]", 2),
    ("u16[3]", "GRID[bit(b, 1)]", [4, 5, 6]),
    ("u16", "GRID[1][b & 2]", 6),
    ("u16", "GRID[b & 1][2]", 3),
]


@pytest.mark.parametrize(
    ("type", "code", "expected"),
    [*WORDS, *FIELDS, *INTEGERS, *LITERALS, *PRECEDENCE, *STATEMENTS, *CONVERSIONS, *ARRAYS, *TABLES],
)
def test_meaning(tmp_path, type, code, expected):
    program = load(tmp_path, PROGRAM % (type, code if "return" in code else f"return {code}"))
    size = program.signature("f").result.shape.scalar.size
    elements = expected if isinstance(expected, list) else [expected]
    assert run(program, **ARGUMENTS) == b"".join(e.to_bytes(size, "little") for e in elements).hex()


@pytest.mark.parametrize(
    ("code", "secret"),
    [
        ("return [p ^ 1, p ^ b]", [False, True]),
        ("return swapped([p, b])", [True, False]),
        ("return [sum(2, [p, p]), sum(2, [p, b])]", [False, True]),
        ("let s: u8[2]; for i in 0..2 { s[i] = p; p ^= b }; return s", [False, True]),
        ("a[0] = p; return a[0..2]", [False, True]),
        ("return [SQUARES[p & 3], SQUARES[b & 3]]", [False, True]),
    ],
)
def test_secrecy_is_by_element_iteration_and_call(tmp_path, code, secret):
    trace = load(tmp_path, PROGRAM % ("u8[2]", code)).trace("f")
    assert [node.secret for node in trace.outputs] == secret


def test_an_export_that_is_called_unmasks_nothing(tmp_path):
    program = load(tmp_path, export("return g(x)", "export fn g(v: public u32) -> public u32 { return ~v }"))
    assert program.trace("f").outputs[0].secret


def test_compile_time_work_leaves_no_scope_in_the_trace(tmp_path):
    declarations = "const C = g(1)\nfn g(v: u32) -> u32 { for i in 0..2 { v = ~v }; return v }"
    call, last = load(tmp_path, export("return g(x) ^ C", declarations)).trace("f").items
    assert isinstance(call, CallScope)
    assert [type(item) for item in call.items] == [LoopScope]
    assert last.operands[1].constant == 1


def test_a_function_may_name_a_constant_that_it_computes(tmp_path):
    declarations = "const C = g(0)\nfn g(n: int) -> u32 { if n == 0 { return 7 }; return C }"
    assert run(load(tmp_path, export("return g(1)", declarations)), x="00000000") == "07000000"


@pytest.mark.parametrize(
    "polynomial", [0b11, 0b111, 0x13, 0x11D, 0x1009, 0x1002B, 1 << 64 | 0x1B, 1 << 128 | 0x87], ids=hex
)
def test_fields_agree_with_galois(tmp_path, polynomial):
    bits = polynomial.bit_length() - 1
    program = load(
        tmp_path,
        f"""field F = GF(2^{bits}, {polynomial})
        export fn f(x: secret F, y: secret F) -> secret F[4] {{ return [x + y, x * y, x ** 5, x ** 1000003] }}
        """,
    )
    modulus, generator = galois.Poly.Int(polynomial), random.Random(bits)

    def outside(*elements):
        return b"".join(int(element).to_bytes((bits + 7) // 8, "little") for element in elements).hex()

    for _ in range(5):
        x, y = (galois.Poly.Int(generator.getrandbits(bits)) for _ in range(2))
        expected = outside(x + y, x * y % modulus, pow(x, 5, modulus), pow(x, 1000003, modulus))
        assert run(program, x=outside(x), y=outside(y)) == expected


def test_a_cast_crosses_the_edges_of_elements(tmp_path):
    text = """field T = GF(2^24, 0x100001b)
    field G = GF(2^128, 1 << 128 | 0x87)
    export fn f(x: secret T[16]) -> secret u32[12] { return cast(cast(x, G[3]), u32[12]) }"""
    assert run(load(tmp_path, text), x=bytes(range(200, 248)).hex()) == bytes(range(200, 248)).hex()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("g", ARGUMENTS, "exports no function `g`; it has f"),
        ("f", {"b": "00"}, "takes b, h, w, d, a, x, y, n, p, not b"),
        ("f", ARGUMENTS | {"h": "00"}, "`h` is u16: 2 bytes, not 1"),
        ("f", ARGUMENTS | {"n": "10"}, "`n` holds 0x10, which is not in GF"),
    ],
)
def test_wrong_arguments(tmp_path, function, arguments, message):
    with pytest.raises(MaskcError, match=message):
        run(load(tmp_path, PROGRAM % ("u8", "return b")), function, **arguments)
