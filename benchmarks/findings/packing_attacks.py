"""Wu et al., figure 7: second-order CPA on k secrets that share one mask."""

from benchmarks.findings import success
from benchmarks.page import markdown_table
from maskc.core.support.run import Run

# A small field keeps a guess of two secrets to eight bits.
PROGRAM = """\
field F = GF(2^4, 0x13)
export fn f(key: secret F[4], block: public F[4]) -> secret F[4] {
    let y = (key + block) ** 3
    return y
}
"""
SCHEMES = {f"k = {k}": f"code:k={k},H={'/'.join('1' * (k + 1))}" for k in (1, 2, 4)}
INTERMEDIATES = "y[0]", "y[0] ^ y[1]"
draw = success.draw


def measure(run: Run) -> success.Panels:
    return {
        name: {
            label: success.attack_compiled(PROGRAM, name, scheme, run) for label, scheme in SCHEMES.items()
        }
        for name in INTERMEDIATES
    }


def table(panels: success.Panels) -> str:
    rows = (
        [f"`{scheme}`", *(success.needed(curves[label]) for curves in panels.values())]
        for label, scheme in SCHEMES.items()
    )
    return markdown_table("Scheme | " + " | ".join(f"`{name}`" for name in panels), rows)
