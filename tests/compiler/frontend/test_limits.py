"""Each limit: what is within it is accepted, and what is past it gets a message and no other exception."""

import re

import pytest

from maskc.compiler.frontend import unroller
from maskc.compiler.frontend.budget import Budget
from maskc.core.support import limits
from maskc.core.support.errors import MaskcError, SourceError
from support.language import export, load, run


def lines(pattern, count):
    return "".join(pattern.format(i=i, next=i + 1) + "\n" for i in range(count))


def calls(count, expression):
    chain = lines("fn g{i}(x: u32) -> u32 {{ return " + expression + " }}", count)
    return export("return g0(x)", f"{chain}fn g{count}(x: u32) -> u32 {{ return ~x }}")


def unkeepable(body):
    """With loops that must be unrolled: each turn sets an `int` in a way that only running it shows."""
    return "let m = 2; " + re.sub(r"(for [^{]*\{)", r"\1 m = (m * m + 1) % 1009;", body)


NESTS = {
    "parentheses": lambda n: export("return " + "(x ^ " * n + "x" + ")" * n),
    "literals": lambda n: export("return " + "(~1 ^ " * n + "1" + ")" * n),
    "unary": lambda n: export("return " + "~" * n + "x"),
    "powers": lambda n: export("return " + "1 ** " * n + "1"),
    "indices": lambda n: export("return " + "[0][" * n + "0" + "]" * n),
    "casts": lambda n: export("return " + "len(cast(u8(0), u8[" * (n // 2) + "1" + "]))" * (n // 2)),
    "loops": lambda n: export("for i in 0..1 {" * n + "x = ~x" + "}" * n + "; return x"),
    "conditions": lambda n: export("if 1 {" * n + "x = ~x" + "}" * n + "; return x"),
    "calls": lambda n: calls(n, "g{next}(x)"),
    "constants": lambda n: export("return C0", lines("const C{i} = C{next}", n) + f"const C{n} = 1"),
    "dimensions": lambda n: export("let a: u8" + "[1]" * n + "; return x"),
    "wrapping": lambda n: export("let a = x\n" + "let a = [a]\n" * n + "return x"),
}


@pytest.mark.parametrize("nest", NESTS)
def test_nesting(tmp_path, nest):
    assert len(run(load(tmp_path, NESTS[nest](limits.NESTING // 4)), x="00000000")) == 8
    for depth in (limits.NESTING + 1, 1200):
        with pytest.raises(SourceError, match=f"deeper than the limit of {limits.NESTING}"):
            load(tmp_path, NESTS[nest](depth))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return " + " ^ ".join(["x"] * 1501), "01000000"),
        ("return " + " ^ ".join(["~0"] * 1501), "ffffffff"),
        ("if 0 { }" + " else if 0 { }" * 1500 + " else { x = 2 }; return x", "02000000"),
    ],
    ids=["sum", "literals", "else if"],
)
def test_long_is_not_deep(tmp_path, body, expected):
    assert run(load(tmp_path, export(body)), x="01000000") == expected


@pytest.mark.parametrize("nest", ["unary", "powers"])
def test_a_tower_of_operators_is_refused_before_it_is_all_parsed(tmp_path, nest):
    with pytest.raises(SourceError, match="operators nest deeper than the limit"):
        load(tmp_path, NESTS[nest](200_000))


def test_file_size(tmp_path):
    text = export("return x").ljust(limits.SOURCE_BYTES, "#")
    assert list(load(tmp_path, text).exports) == ["f"]
    with pytest.raises(MaskcError, match="larger than the limit of 1,048,576 bytes"):
        load(tmp_path, text + "#")


def test_file_count(tmp_path):
    for i in range(1, limits.FILES):
        (tmp_path / f"{i}.mask").write_text(f'use "{i + 1}.mask"')
    (tmp_path / f"{limits.FILES}.mask").touch()
    assert len(load(tmp_path, export("return x", 'use "2.mask"')).sources) == limits.FILES
    with pytest.raises(SourceError, match="past the limit of 64 files"):
        load(tmp_path, export("return x", 'use "1.mask"'))


@pytest.mark.parametrize(
    ("within", "past", "message"),
    [
        ("let a: u8[65536]", "let a: u8[65537]", "65,536 elements"),
        ("let a: u8[256][256]", "let a: u8[2 ** 4000][2 ** 4000]", "65,536 elements"),
        ("let a = [x]" + "; let a = concat(a, a)" * 16, "let a = [x]" + "; let a = [a, a]" * 17, "elements"),
        ("let a = [[x][0..0]]", "let a = [[x][0..0]]" + "; let a = concat(a, a)" * 17, "elements"),
        ("let n = 1 << 4095", "let n = 1 << 4096", "4096 bits"),
        ("let n = 1 ** 2 ** 4000", "let n = 3 ** 2 ** 4000", "4096 bits"),
        ("let n = 1 >> 2 ** 4000", "let n = 3; for i in 0..99 { n *= n }", "4096 bits"),
        ("let n = " + "9" * 1024, "let n = " + "9" * 5000, "1024 digits"),
    ],
    ids=range(8),
)
def test_sizes(tmp_path, within, past, message):
    assert run(load(tmp_path, export(f"{within}; return x")), x="01020304") == "01020304"
    with pytest.raises(SourceError, match=f"limit of .*{message}"):
        load(tmp_path, export(f"{past}; return x"))


def test_field_width(tmp_path):
    with pytest.raises(SourceError, match="from 1 to 128"):
        load(tmp_path, export("return x", "field F = GF(2^129, 1 << 129 | 0x21)"))


@pytest.mark.parametrize(
    "text",
    [
        export("for i in 0..2 ** 4000 { }"),
        export("for i in 0..300000000 { x = ~x }"),
        export("for i in 0..100000 { for j in 0..10000 { x = ~x } }"),
        export("for i in 0..2 {" * 60 + "}" * 60),
        calls(30, "g{next}(g{next}(x))"),
    ],
    ids=["huge", "long", "square", "doubling loops", "doubling calls"],
)
def test_a_sure_overrun_is_refused_before_it_runs(tmp_path, text):
    with pytest.raises(SourceError, match="runs past the limit of 1,000,000,000 steps") as caught:
        load(tmp_path, text)
    assert caught.value.location.line == 2
    assert caught.value.location.column in (1, len("return g"))


@pytest.mark.parametrize(
    "body",
    [
        "let n = 2; " + "for i in 0..n {" * 30 + "}" * 30,
        "for i in 0..100 { if " + " <= ".join(["1"] * 300) + " { } }",
        "for i in 0..100 { let a: u8[65536] }",
        "let a: u8[4096]; let b = a; for i in 0..500 { a[0..4096] = b }",
        "let a: u32[4096]; for i in 0..500 { x = a[x & 1] }",
        "let g: G = 3; for i in 0..100 { g = g ** (2 ** 128 - 2) }",
    ],
    ids=["loops", "comparisons", "zeros", "copies", "tables", "field arithmetic"],
)
@pytest.mark.parametrize("limit", ["UNROLLED_STEPS", "RUN_STEPS"])
def test_every_kind_of_work_counts(tmp_path, monkeypatch, body, limit):
    monkeypatch.setattr(limits, limit, 20_000)
    body = unkeepable(body) if limit == "UNROLLED_STEPS" else body
    with pytest.raises(SourceError, match="past the limit of 20,000 steps"):
        load(tmp_path, export(f"{body}; return x", "field G = GF(2^128, 1 << 128 | 0x87)"))


def test_parameters_count_as_work(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNROLLED_STEPS", 20_000)
    with pytest.raises(SourceError, match="past the limit of 20,000 steps"):
        load(tmp_path, "export fn f(a: secret u8[65536]) -> secret u8 { return 0 }")


@pytest.mark.parametrize(
    "body",
    [
        "if 0 { x = endless() }",
        "if 0 and endless() { }",
        "if 1 < 0 < endless() { }",
        "for i in 0..0 { x = endless() }",
        "for i in 0..1000000000 { if i == 3 { return x } }",
        "for i in 0..1 { return x }; x = endless()",
    ],
)
def test_what_is_skipped_costs_nothing(tmp_path, body):
    declarations = f"""fn endless() -> u32 {{ for i in 0..1000000000 {{ }}; return 0 }}
    fn g(x: u32) -> u32 {{ {body}; return x }}"""
    assert run(load(tmp_path, export("return g(x)", declarations)), x="01020304") == "01020304"


def steps_taken(monkeypatch, folder, text):
    """Up to the end, or to the refusal, which is returned too."""
    budgets = []
    monkeypatch.setattr(unroller, "Budget", lambda: budgets.append(Budget()) or budgets[-1])
    try:
        load(folder, text)
        refusal = None
    except SourceError as error:
        refusal = error
    return max(limits.UNROLLED_STEPS - budget._steps_left for budget in budgets), refusal


@pytest.mark.parametrize(
    "body",
    [
        "for i in 0..N { for j in 0..N / 4 { x = ~x } }",
        "let a = [x, x, x, x]; for i in 0..N * 100 { a = a ^ a }",
        "for i in 0..N * 200 { x = g(x, 4, i) }",
    ],
)
def test_a_long_loop_of_like_turns_is_refused_after_two(tmp_path, monkeypatch, body):
    declarations = """const N = 1000
    fn g(x: u32, n: int, k: int) -> u32 { for r in 0..n { if r < 3 { x = (x & x) ^ k } }; return x }"""
    text = export(f"{unkeepable(body)}; return x", declarations)
    steps, refusal = steps_taken(monkeypatch, tmp_path, text)
    assert "past the limit of 1,000,000 steps" in refusal.message
    assert steps < 20_000


@pytest.mark.parametrize(
    "turn",
    [
        "if i < 3 { x = heavy(x) }",
        "let k = i; let m = k + 1; if m < 4 { x = heavy(x) }",
        "if n > 0 { x = heavy(x); n -= 1 }",
        "if counts[0] > 0 { x = heavy(x) }; counts[0] = 2 - i",
        "if counts[i / 3] { x = heavy(x) }",
        "for j in 0..3 / (i + 1) { x = heavy(x) }",
        "let c = i < 3 and len([heavy(x)])",
        "let c = i < 3 < len([heavy(x)])",
        "x = sometimes(x, i)",
        "if same(i) < 3 { x = heavy(x) }",
        "let b = ~a[0 .. 64 / (i + 1)]",
        "let b: u32[64 / (i + 1) + 1]; b = ~b",
        "a = a >> (2 / (i + 1))",
        "a = a >> (16 * i)",
        "x = T[x & 1]; if 1 { x = y; y = z; z = 0 }",
        "g = g * g + h; g = h; h = l; l = G(x)",
        "let b = u32(1) + ((1 << i % 32) - 3)",
        "x = x + x; x = y; y = z; z = 0",
    ],
)
def test_turns_that_get_cheaper_are_not_refused(tmp_path, monkeypatch, turn):
    text = export(
        f"""let n = 3; let counts: int[20]; counts[0] = 1; let a: u32[64]; a[0] = x; a = a ^ a[0..64]
        let y = x; let z = x; let g: G = 3; let h = g; let l = g
        for i in 0..40 {{ {turn} }}; return x""",
        """field G = GF(2^32, 0x10000008d); const T: u32[2] = [1, 7]
        fn heavy(x: u32) -> u32 { for k in 0..50 { x = ~x }; return x }
        fn same(n: int) -> int { return n }
        fn sometimes(x: u32, n: int) -> u32 { let m = n; if m < 3 { return heavy(x) }; return x }""",
    )
    steps, refusal = steps_taken(monkeypatch, tmp_path, text)
    assert refusal is None
    monkeypatch.setattr(limits, "UNROLLED_STEPS", steps)
    load(tmp_path, text)
