"""`maskc mi`, and the findings of the papers that it reproduces."""

import math
from pathlib import Path

import pytest

import maskc
from maskc.compiler.schemes.registry import SCHEMES

HIGH = (30, 40)


def curve(scheme, noise=HIGH, **settings):
    return maskc.mutual_information(scheme, noise=noise, jobs=1, **settings).curves[0]


def bits(scheme, noise, **settings):
    return curve(scheme, [noise], **settings).points[0].bits


@pytest.mark.parametrize(
    ("scheme", "slope"), [("none", -1), ("isw", -2), ("ipm:L=1/17", -2), ("ipm:L=1/5", -3), ("ipm:L=1/7", -4)]
)
def test_the_slopes_of_balasch_et_al_and_their_loss_under_nonlinear_leakage(scheme, slope):
    assert curve(scheme).slope == pytest.approx(slope, abs=0.05)
    assert curve(scheme, weights=(3, 1, 2, 1, 1, 2, 1, 1)).slope == pytest.approx(slope, abs=0.2)
    assert curve(scheme, leakage="random").slope == pytest.approx(max(slope, -2), abs=0.05)


def test_a_transition_unmasks_boolean_shares_and_not_an_inner_product():
    assert bits("isw", 1, model="distance") == pytest.approx(bits("none", 1))
    assert bits("ipm:L=1/7", 1, model="distance") == 0
    assert curve("isw", model="transition").slope == pytest.approx(-1, abs=0.05)
    assert curve("ipm:L=1/7", model="transition").slope == pytest.approx(-3, abs=0.05)


def test_packing_leaks_by_its_kissing_number_but_only_of_the_secrets_together():
    single, packed = bits("isw", 100, field=0x13), "code:k=2,H=1/1/1"
    assert bits(packed, 100, field=0x13, joint=True) / single == pytest.approx(24 / 8, rel=0.01)
    assert bits(packed, 100, field=0x13) / single == pytest.approx(1, rel=0.01)


def test_a_redundant_share_flattens_the_curve():
    assert [round(curve(f"code:H={masks}").slope) for masks in ("23/1", "23/29/1")] == [-4, -3]


def test_biased_masks_leak_at_the_first_order():
    slight, worse = (curve("isw", (300, 400), rng=rng) for rng in ("biased:32", "biased"))
    assert (slight.slope, worse.slope) == pytest.approx((-1, -1), abs=0.02)
    assert bits("isw", 400) < slight.points[-1].bits < worse.points[-1].bits < bits("none", 400)
    assert bits("isw", 1, rng="zero") == pytest.approx(bits("none", 1))


@pytest.mark.parametrize("scheme", sorted(set(SCHEMES) - {"none"}))
def test_every_scheme_keeps_its_order_under_nonlinear_leakage(scheme):
    found = curve(scheme, field=0x13, leakage="random")
    assert -found.shares - 0.1 < found.slope < -found.order - 0.9


def test_the_unit_of_the_weights_does_not_matter():
    plain, small = (curve("isw", (), field=0x13, weights=[unit] * 8).points for unit in (1, 1e-3))
    assert [point.bits for point in small] == pytest.approx([point.bits for point in plain], rel=1e-4, abs=0)


@pytest.mark.full
def test_the_workers_do_not_change_the_result():
    one, two = (maskc.mutual_information(["isw", "ipm"], orders=[3], noise=HIGH, jobs=n) for n in (1, 2))
    assert one == two


def test_json_and_plot(cli):
    flags = "--scheme isw --scheme shamir --order 1 --order 2 --field 0b1011 --noise 2,1,2 --jobs 1"
    outcome = cli("mi", *flags.split(), "--json", "--plot", "plots/mi.svg")
    assert outcome.status == 0
    curves = outcome.json["curves"]
    assert [(each["scheme"], each["order"], each["shares"], each["secret_bits"]) for each in curves] == [
        ("isw", 1, 2, 3), ("isw", 2, 3, 3), ("shamir", 1, 3, 3), ("shamir", 2, 5, 3),
    ]  # fmt: skip
    low, high = curves[3]["points"]
    assert (low["variance"], high["variance"], low["slope"], high["method"]) == (1, 4, None, "sampling")
    assert curves[3]["slope"] == pytest.approx(math.log(high["bits"] / low["bits"], 4))
    assert 0 < curves[3]["slope_error"] < 0.1
    assert "shamir at order 2, slope" in Path("plots/mi.svg").read_text(encoding="utf-8")


def test_the_table_tells_none_from_too_little_to_resolve(cli):
    none = cli("mi", "--scheme", "ipm", "--model", "distance", "--noise", 1, "--plot", "none.svg")
    assert none.out.split()[-5:] == ["1", "1", "0", "0e+00", "exact"]
    assert "none found" in Path("none.svg").read_text(encoding="utf-8")
    assert " lost " in cli("mi", "--scheme", "ipm", "--noise", 14000).out


def test_a_leakage_function_from_a_file(cli):
    Path("f.txt").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(b"%d" % n.bit_count() for n in range(256)))
    found = cli("mi", "--leakage", "f.txt", "--noise", 1, "--json").json
    assert found["curves"][0]["points"][0]["bits"] == bits("isw", 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--noise 0", "--noise is from"),
        ("--noise nan", "--noise is from"),
        ("--noise 1;2", "with commas"),
        ("--noise " + ",".join("1" * 101), "at most 100"),
        ("--weights 1,2", "8 or 32"),
        ("--weights 0,0,0,0,1,1,1,1 --field 0x13", "leak alike"),
        ("--weights 1,1,1,1,1,1,1,1 --leakage random", "does not go with"),
        ("--rng counter", "many encodings"),
        ("--rng good", "--rng is"),
        ("--model glitch", "--model is"),
        ("--model distance --scheme none", "two shares"),
        ("--field 0x11a", "irreducible"),
        ("--effort 0", "--effort is"),
        ("--seed -1", "--seed is"),
        ("--plot mi.jpg", "ends in"),
        ("--order 1 " * 17, "16 curves"),
        ("--scheme packed --joint", "cannot measure `packed` at order 1: it is past the limit"),
        ("--scheme packed-shamir:width=8 --field 0x13", "width can be at most"),
        ("--order 16 --model transition", "limit of 32"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_input(cli, flags, message):
    outcome = cli("mi", *flags.split())
    assert outcome.status == 2 and message in outcome.err


def test_notes_say_what_the_figure_leaves_out(cli):
    flags = "mi", "--field", "0x13", "--noise", 5, "--jobs", 1
    notes = cli(*flags).err
    assert "one stored codeword" in notes and "--joint" not in notes
    assert "--joint takes all together" in cli(*flags, "--scheme", "code:k=2").err
