"""Gadget files whose coefficients were found by others, and confirmed with IronMask."""

import json

from maskc.verify.gadgets import read_sage
from maskc.verify.random_probing import RandomProbingNotion, count_failures
from support import SHARED, needs_shared

EVENTS = {"I1_or_I2": "f", "I1": "f1", "I2": "f2", "I1_and_I2": "f12"}


@needs_shared
def test_every_published_list():
    lists = 0
    for name, known in json.loads((SHARED / "gadgets/verdicts.json").read_text()).items():
        netlist = read_sage(SHARED / f"gadgets/{name}.sage")
        rp = count_failures(netlist, RandomProbingNotion.RP, size=len(known.get("RP", [0])))
        assert rp.is_exact and rp.wires == known["wires"], name
        found, expected = [], []
        if "RP" in known:
            found.append(rp.coefficients["f"][1:])
            expected.append(known["RP"])
        if "RPC" in known:
            found.append(
                count_failures(netlist, RandomProbingNotion.RPC, known["RPC"]["t"], 3).coefficients["f"]
            )
            expected.append(known["RPC"]["coeffs"])
        if "RPE" in known:
            for part, events in count_failures(
                netlist, RandomProbingNotion.RPE, known["RPE"]["t"], 3
            ).parts.items():
                found += [events[EVENTS[event]] for event in known["RPE"][part]]
                expected += known["RPE"][part].values()
        assert found == expected, name
        lists += len(found)
    assert lists > 70
