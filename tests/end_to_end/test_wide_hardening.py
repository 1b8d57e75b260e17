"""Hardened code over wide fields: proved at order 1; at order 2, tested to keep each event in a probe."""

import io
import itertools
import random
import re
from types import SimpleNamespace

import pytest

from maskc.core.chip.model_file import load_model
from maskc.core.verdict import Verdict
from maskc.verify.binary import arguments_of, check_binary
from support.compiling import function, needs_arm, translate
from support.kernels import link_kernels
from support.traces import Tracer
from support.wide_fields import declared, field_of

pytestmark = needs_arm

PRODUCT = function("(a: secret W, b: secret W) -> secret W", "a * b")
HORNER = function(
    "(x: secret W[3], h: secret W, p: public W) -> secret W",
    "let y = p * h ** 2",
    "for i in 0..3 { y = (y + bitrev(x[i])) * h + 3 * x[i] }",
    "y",
)
FIELD = field_of(40, dense=False)


def verdict(folder, translation, model="transition"):
    kernel = translation.kernels[0]
    arguments = arguments_of(kernel, translation.masked[kernel.symbol].graph.sharing)
    image = link_kernels(folder, translation)
    return check_binary(image, kernel.symbol, arguments, 1, load_model(model), require_clean=True).verdict


def without(translation, pattern):
    code, count = re.subn(pattern, "", translation.code)
    assert count
    return SimpleNamespace(**{**vars(translation), "code": code})


@pytest.mark.parametrize(
    ("bits", "dense", "effort"),
    [
        (20, False, 0),
        *(pytest.param(*case, marks=pytest.mark.full) for case in [(72, True, 0), (128, False, 1)]),
    ],
)
def test_first_order(tmp_path, bits, dense, effort):
    source = HORNER + declared(field_of(bits, dense))
    assert verdict(tmp_path, translate(tmp_path, source, effort=effort)) is Verdict.SECURE


def test_unhardened_code_leaks_by_transitions_only(tmp_path):
    translation = translate(tmp_path, PRODUCT + declared(field_of(9, dense=False)), harden="none", effort=0)
    assert verdict(tmp_path, translation) is Verdict.INSECURE
    assert verdict(tmp_path, translation, "value") is Verdict.SECURE


def stray_events(folder, translation):
    """Of an ISW product of three shares, the events that no one domain or group determines.

    An event that is determined by a set of wires stays the same when everything else is drawn anew.
    """
    tracer, rng = Tracer(link_kernels(folder, translation), translation.kernels[0]), random.Random(0)
    cells, times = list(itertools.combinations(range(3), 2)), FIELD.multiply

    def anew():
        return {name: rng.getrandbits(FIELD.bits) for name in [*itertools.product("ab", range(3)), *cells]}

    def trace(v):
        masks = iter(v[name, i] for name in "ab" for i in (1, 2))
        randoms = b"".join(v[cell].to_bytes(4 * FIELD.words, "little") for cell in cells)
        given = SimpleNamespace(getrandbits=lambda bits: next(masks), randbytes=io.BytesIO(randoms).read)
        return tracer.run(given, {name: [v[name, 0] ^ v[name, 1] ^ v[name, 2]] for name in "ab"})

    # Each probe: the shares that it sees, and for each random that it sees, the products added to that.
    probes = [
        ([("a", k), ("b", k)], {(i, j): [(i, j), (j, i)] * (k == j) for i, j in cells if k in (i, j)})
        for k in range(3)
    ]
    for i, j in cells:
        probes += [([("a", i), ("b", j)], {(i, j): []}), ([("a", j), ("b", i)], {(i, j): [(i, j)]})]
    base = anew()
    events = trace(base)
    stray = set(range(len(events)))
    for shares, sums in probes:
        steady = set(stray)
        for _ in range(6):
            other = anew() | {name: base[name] for name in (*shares, *sums)}
            for cell, products in sums.items():
                for v, (i, j) in itertools.product((base, other), products):
                    other[cell] ^= times(v["a", i], v["b", j])
            steady -= {n for n, event in enumerate(trace(other)) if event != events[n]}
        stray -= steady
    return {events[n][0] for n in stray}


@pytest.mark.parametrize("effort", [0, pytest.param(1, marks=pytest.mark.full)])
def test_second_order(tmp_path, effort):
    assert not stray_events(tmp_path, translate(tmp_path, PRODUCT + declared(FIELD), order=2, effort=effort))


@pytest.mark.full
@pytest.mark.parametrize(
    ("clearing", "row"),
    [(r"str.w sp, \[sp, #\S+\] .*\n", "memory overwrite"), (r"umull .*@ clear\n", "register overwrite")],
)
def test_the_clearing_is_needed(tmp_path, clearing, row):
    translation = translate(tmp_path, PRODUCT + declared(FIELD), order=2, effort=0)
    assert row in stray_events(tmp_path, without(translation, clearing))
