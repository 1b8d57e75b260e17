"""CPU time of the gadget checker on one core, for docs/results/tools.md.

Each gadget is written out as a `.sage` file, then read and checked at order n - 1. The exit status is 1
if a check is not `secure` or takes longer than allowed. A second table times the claims of the schemes'
own multiplications.
"""

import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path

from maskc.compiler.schemes.registry import make_scheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.netlist import Property
from maskc.core.support.run import Run
from maskc.core.task import Task, TaskKind, TaskOperand
from maskc.core.verdict import Verdict
from maskc.verify.gadgets import check, read_sage


class GadgetText:
    """A file in the making. The output shares c0, c1, ... are updated in place."""

    def __init__(self, shares: int, inputs: str, start: str) -> None:
        self._headers = [f"#SHARES {shares}", f"#IN {inputs}", "#OUT c"]
        self._randoms: list[str] = []
        self.lines = [f"c{i} = {start.format(i=i)}" for i in range(shares)]

    def random(self) -> str:
        self._randoms.append(f"r{len(self._randoms)}")
        return self._randoms[-1]

    def mask_pair(self, i: int, j: int) -> None:
        random = self.random()
        self.lines += [f"c{i} = c{i} + {random}", f"c{j} = c{j} + {random}"]

    def __str__(self) -> str:
        return "\n".join([*self._headers, f"#RANDOMS {' '.join(self._randoms)}", *self.lines])


def isw_multiplication(shares: int) -> GadgetText:
    text = GadgetText(shares, "a b", "a{i} * b{i}")
    for i, j in combinations(range(shares), 2):
        random = text.random()
        text.lines += [f"c{i} = c{i} + {random}", f"p = a{i} * b{j}", f"s = {random} + p"]
        text.lines += [f"p = a{j} * b{i}", "s = s + p", f"c{j} = c{j} + s"]
    return text


def isw_refresh(shares: int) -> GadgetText:
    text = GadgetText(shares, "a", "a{i}")
    for i, j in combinations(range(shares), 2):
        text.mask_pair(i, j)
    return text


def n_log_n_refresh(shares: int) -> GadgetText:
    """Each half is refreshed between two layers that join the halves: 22 randoms at 9 shares."""
    text = GadgetText(shares, "a", "a{i}")

    def join(left: range, right: range) -> None:
        for i, j in zip(left, right, strict=False):
            text.mask_pair(i, j)

    def refresh(indices: range) -> None:
        left, right = indices[: len(indices) // 2], indices[len(indices) // 2 :]
        join(left, right)
        if len(indices) > 2:
            refresh(left)
            refresh(right)
            join(left, right)

    refresh(range(shares))
    return text


# A gadget, its shares, the property, and the seconds allowed.
CHECKS = [
    (isw_multiplication, 6, Property.SNI, 0.32),
    (isw_multiplication, 7, Property.NI, 4.4),
    (isw_multiplication, 7, Property.SNI, 8.9),
    (isw_refresh, 8, Property.SNI, 3.4),
    (n_log_n_refresh, 9, Property.SNI, 9.3),
]

GF16, GF256, GF2_128 = Field(4, 0x13), Field(8, 0x11B), Field(128, 1 << 128 | 0x87)
# A scheme, its order, the field, the secrets in an operand, and the number of results.
MULTIPLICATIONS = [
    ("ipm", 5, GF256, 1, 1),
    ("ipm:mul=dependent", 4, GF256, 1, 1),
    ("code:k=4,n=8", 3, GF256, 4, 1),
    ("packed", 4, GF16, 8, 8),
    ("packed", 4, GF2_128, 4, 4),
]


def time_multiplications() -> bool:
    print(f"\n{'scheme':20}{'order':>7}{'bits':>6}{'lanes':>6}{'property':>10}{'verdict':>10}{'maskc':>9}")
    verdicts = set()
    for name, order, field, lanes, results in MULTIPLICATIONS:
        operands, related = (TaskOperand(field, lanes),) * 2, name.endswith("=dependent")
        task = Task(
            TaskKind.MUL, Operation(Kind.MUL, field), operands, lanes // results, results, related=related
        )
        gadget = make_scheme(name, order).gadget(task)
        notion, started = gadget.claims[-1].property, time.process_time()
        verdict = check(gadget.netlist, notion, order, expose_products=True, run=Run(jobs=1)).verdict
        seconds = time.process_time() - started
        verdicts.add(verdict)
        print(f"{name:20}{order:7}{field.bits:6}{lanes:6}{notion.name:>10}{verdict.value:>10}{seconds:8.2f}s")
    return verdicts == {Verdict.SECURE}


def main() -> int:
    all_met = True
    print(f"{'gadget':20}{'shares':>7}{'property':>10}{'verdict':>10}{'maskc':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "gadget.sage"
        for make, shares, notion, allowed in CHECKS:
            path.write_text(str(make(shares)))
            started = time.process_time()
            verdict = check(read_sage(path), notion, shares - 1, run=Run(jobs=1)).verdict
            seconds = time.process_time() - started
            all_met &= verdict is Verdict.SECURE and seconds <= allowed
            print(
                f"{make.__name__:20}{shares:7}{notion.name:>10}{verdict.value:>10}{seconds:8.2f}s",
                flush=True,
            )
    return 0 if time_multiplications() and all_met else 1


if __name__ == "__main__":
    sys.exit(main())
