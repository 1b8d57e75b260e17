import os
from pathlib import Path

import pytest

from maskc.core.netlist import Property
from maskc.core.support import cache
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, check_cached
from support import gadget_zoo as zoo

WEAK = zoo.build(zoo.weak_refresh, 3)


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("MASKC_CACHE", str(tmp_path / "cache"))


def entries():
    return [path for path in Path(os.environ["MASKC_CACHE"]).rglob("*") if path.is_file()]


def is_checked_anew(netlist=WEAK, notion=Property.SNI, order=2, timeout=None, jobs=None, **model):
    calls = []
    outcome = check_cached(
        netlist, notion, order, run=Run(timeout, jobs, lambda *call: calls.append(call)), **model
    )
    assert outcome == check(netlist, notion, order, **model)
    return bool(calls)


def test_an_entry_answers_only_the_same_question_of_the_same_checker(monkeypatch):
    assert is_checked_anew()
    assert not is_checked_anew()
    assert not is_checked_anew(timeout=60, jobs=1)
    assert is_checked_anew(order=1)
    assert is_checked_anew(notion=Property.NI)
    assert is_checked_anew(glitch=True)
    assert is_checked_anew(expose_products=True)
    assert is_checked_anew(zoo.build(zoo.weak_refresh, 3, zoo.GF4))
    assert is_checked_anew(zoo.build(zoo.refresh, 3))
    monkeypatch.setattr(cache, "source_digest", lambda: "another release")
    assert is_checked_anew()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: b"\xff" + data,
        lambda data: data.replace(b"insecure", b"secure"),
    ],
)
def test_a_damaged_entry_is_checked_again_and_mended(damage):
    is_checked_anew()
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert is_checked_anew()
    assert not is_checked_anew()


def test_an_unwritable_cache_only_costs_time():
    Path(os.environ["MASKC_CACHE"]).write_text("a file where the folder should be")
    assert is_checked_anew()
    assert is_checked_anew()


def test_unproven_is_not_remembered():
    assert check_cached(WEAK, Property.SNI, 2, run=Run(0)).verdict is Verdict.UNPROVEN
    assert not entries()
