"""Wu et al., figure 8: templates need fewer traces with each redundant share."""

import maskc
from benchmarks.findings import success
from benchmarks.findings.codewords import attack_codewords
from benchmarks.page import markdown_table
from maskc.core.support.run import Run

TRACES = {"H=23/1": 50_000, "H=23/29/1": 10_000, "H=23/29/51/1": 3000}
TEMPLATES = "Templates"
draw = success.draw


def measure(run: Run) -> success.Panels:
    curves = {
        masks: attack_codewords(f"code:{masks}", 1, "template", traces, run)
        for masks, traces in TRACES.items()
    }
    return {TEMPLATES: {masks: success.recorded(curve) for masks, curve in curves.items()}}


def table(panels: success.Panels) -> str:
    rows = (
        [f"`code:{masks}`", str(maskc.analyze_code(f"code:{masks}").dual_distance), success.needed(curve)]
        for masks, curve in panels[TEMPLATES].items()
    )
    return markdown_table(f"Scheme | Dual distance | {TEMPLATES}", rows)
