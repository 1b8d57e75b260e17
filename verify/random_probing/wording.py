"""What is said about a gadget's coefficients: a verdict, the JSON keys and the lines of text."""

import math
from collections.abc import Sequence
from typing import Any

from maskc.core.netlist import Netlist
from maskc.core.verdict import Verdict
from maskc.verify.random_probing.failures import Coefficients, Failures, RandomProbingNotion
from maskc.verify.random_probing.leak_rate import power
from maskc.verify.random_probing.wires import output_shares, reread_outputs


def judge(failures: Failures) -> tuple[Verdict, str]:
    """A gadget is secure if it tolerates some rate, and insecure if it fails as often as a wire leaks."""
    late = f"The time limit ran out among the sets of size {failures.size + 1}." * failures.is_cut_short
    if failures.amplification_order[1] <= 1:
        return Verdict.INSECURE, f"At every leak rate p, it fails with probability at least p. {late}".strip()
    if late:
        return Verdict.UNPROVEN, late
    if least := failures.tolerated_rate[0]:
        return Verdict.SECURE, f"At a leak rate p up to {power(least)}, it fails with probability below p."
    cause = "--max-size is too small" if failures.is_exact else "too many sets could not be decided"
    if failures.is_exact and failures.amplification_order[0] <= min(1, failures.size / 2):
        cause = "it fails too often in ways that IronMask's convention leaves out"
    return Verdict.UNPROVEN, f"No leak rate is shown to be tolerated: {cause}."


def facts(netlist: Netlist, failures: Failures) -> dict[str, Any]:
    def listed(coefficients: Coefficients) -> Any:
        lists = {event: list(counts[1:]) for event, counts in coefficients.items()}
        return lists if failures.notion is RandomProbingNotion.RPE else lists["f"]

    verdict, reason = judge(failures)
    witness, outputs = failures.witness if verdict is Verdict.INSECURE else (), output_shares(netlist)
    least, most = failures.amplification_order
    parts = {"parts": {name: listed(part) for name, part in failures.parts.items()}}
    return {
        "reason": reason,
        "witness": [
            {"name": netlist.wires[at].name, "line": netlist.wires[at].line, "is_output": at in outputs}
            for at in witness
        ],
        "scope": f"The coefficients hold {failures.scope}.",
        "wires": failures.wires,
        "max_size": failures.size,
        "coefficients": listed(failures.coefficients),
        **(parts if failures.notion is RandomProbingNotion.RPE else {}),
        "fails_without_leak": bool(failures.coefficients["f"][0]),
        "exact": failures.is_exact,
        "coefficients_at_least": listed(failures.at_least),
        "amplification_order": _finite(least),
        "amplification_order_at_most": _finite(most),
        "tolerated_p": dict(zip(("at_least", "at_most"), failures.tolerated_rate, strict=True)),
        "notes": notes(netlist, failures),
    }


def lines(netlist: Netlist, failures: Failures) -> list[str]:
    least, most = failures.amplification_order
    order = f"{least:g}" if least == most else f"at least {least:g}"
    return [
        f"Failing sets of its {failures.wires:,} wires, by size from 1 to {failures.size}"
        + (":" if failures.is_exact else ", at most:"),
        *_table(failures.coefficients),
        *([] if failures.is_exact else ["and at least:", *_table(failures.at_least)]),
        f"Amplification order: {order}." if least < math.inf else "No set fails.",
        "Tolerated leak rate: between {} and {}.".format(*map(power, failures.tolerated_rate)),
        *notes(netlist, failures),
    ]


def notes(netlist: Netlist, failures: Failures) -> list[str]:
    found = []
    if failures.coefficients["f"][0]:
        found.append(
            "The empty set counts as failing too: the output shares alone need too many input shares."
        )
    if not failures.is_exact:
        found.append("Not exact: some sets have too many bits to decide, and those are counted as failing.")
    if reread := [netlist.wires[position].name for position in reread_outputs(netlist)]:
        found.append(f"By convention an output share has no wires, though the gadget reads {_some(reread)}.")
    if failures.bounding != failures.coefficients:
        missed = (
            "those reads leak"
            if reread
            else "the simulator can spare either input but not both"
            if failures.notion is RandomProbingNotion.RPE
            else f"{failures.order} of each output's shares are seen"
        )
        stricter = "; ".join(row.strip() for row in _table(failures.bounding))
        found.append(
            f"IronMask's convention leaves out failures where {missed}. The verdict and the lower bounds"
            f" count them ({stricter})."
        )
    return found


def _table(coefficients: Coefficients) -> list[str]:
    return [f"  {event}: {', '.join(map(str, counts[1:]))}" for event, counts in coefficients.items()]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + " and others" * (len(names) > 3)


def _finite(order: float) -> float | None:
    return None if order == math.inf else int(order) if order == int(order) else order
