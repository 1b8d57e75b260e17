"""Wu et al., figure 4: attacks on a stored codeword grow harder with its dual distance."""

import maskc
from benchmarks.findings import success
from benchmarks.findings.codewords import attack_codewords
from benchmarks.page import markdown_table
from maskc.core.support.run import Run

# From the weakest to the strongest by the paper: the scheme, its order, and the traces that templates get.
ROWS = {
    "2 Boolean shares": ("isw", 1, 2000),
    "L₂ = 2": ("ipm:L=1/2", 1, 3000),
    "3 Boolean shares": ("isw", 2, 20_000),
    "L₂ = 3": ("ipm:L=1/3", 1, 10_000),
    "L₂ = 14": ("ipm:L=1/14", 1, 30_000),
    "L₂ = 23": ("ipm:L=1/23", 1, 50_000),
}
CPA, TEMPLATES = "Second-order CPA", "Templates"
draw = success.draw


def measure(run: Run) -> success.Panels:
    panels: dict[str, dict[str, success.Curve]] = {CPA: {}, TEMPLATES: {}}
    for label, (scheme, order, traces) in ROWS.items():
        panels[CPA][label] = success.recorded(attack_codewords(scheme, order, "cpa", 10_000, run))
        panels[TEMPLATES][label] = success.recorded(attack_codewords(scheme, order, "template", traces, run))
    return panels


def table(panels: success.Panels) -> str:
    rows = []
    for label, (scheme, order, _) in ROWS.items():
        code = maskc.analyze_code(scheme, order=order)
        needed = (success.needed(curves[label]) for curves in panels.values())
        rows.append([label, str(code.dual_distance), str(code.kissing_number), *needed])
    return markdown_table(f"Encoding | Dual distance | Kissing number | {CPA} | {TEMPLATES}", rows)
