"""The checker against verdicts that were computed elsewhere, by exact enumeration."""

import json

import pytest

from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, read_sage
from support import SHARED, needs_shared

FOLDER = SHARED / "gadgets"
VERDICTS = json.loads((FOLDER / "verdicts.json").read_text()) if SHARED.is_dir() else {}


@needs_shared
@pytest.mark.parametrize("notion", ["NI", "SNI", "PINI"])
@pytest.mark.parametrize("name", VERDICTS)
def test_verdict_and_witness_size(name, notion):
    entry = VERDICTS[name]
    outcome = check(read_sage(FOLDER / f"{name}.sage"), Property[notion], entry["t"], run=Run(jobs=1))
    assert outcome.verdict is (Verdict.SECURE if entry[notion] else Verdict.INSECURE)
    assert len(outcome.witness) == len(entry.get("witness", {}).get(notion, []))
