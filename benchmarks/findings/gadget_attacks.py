"""Wu et al., figure 5: inside the gadgets, every code falls to second-order CPA as Boolean shares do."""

from benchmarks.findings import success
from benchmarks.page import markdown_table
from maskc.core.support.run import Run

PROGRAM = """\
use "lib/gf256.mask"
export fn f(key: secret GF256, block: public GF256, other: secret GF256) -> secret GF256 {
    let y = gf256_inverse(key + block)
    return y * other
}
"""
SCHEMES = "isw", "code:H=2/1", "code:H=3/1", "code:H=14/1", "code:H=23/1", "ipm:L=1/23"
CPA = "Second-order CPA"
draw = success.draw


def measure(run: Run) -> success.Panels:
    return {CPA: {scheme: success.attack_compiled(PROGRAM, "y", scheme, run) for scheme in SCHEMES}}


def table(panels: success.Panels) -> str:
    rows = ([f"`{scheme}`", success.needed(curve)] for scheme, curve in panels[CPA].items())
    return markdown_table(f"Scheme | {CPA}", rows)
