"""CPU time of the random-probing checker on one core, for docs/results/tools.md.

Run it as `python -m benchmarks.random_probing`. The exit status is 1 if a count is not exact, or if RPE takes
more than 4 seconds.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gadget_checker import isw_multiplication
from maskc.verify.gadgets import read_sage
from maskc.verify.random_probing import RandomProbingNotion, count_failures

# The notion, its order, the largest sets, and the seconds allowed.
COUNTS = [(RandomProbingNotion.RP, None, 5, math.inf), (RandomProbingNotion.RPE, 2, 4, 4)]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "gadget.sage"
        path.write_text(str(isw_multiplication(5)))
        netlist = read_sage(path)
    all_met = True
    print(f"ISW multiplication, 5 shares\n{'property':10}{'size':>5}{'maskc':>9}")
    for notion, order, size, allowed in COUNTS:
        started = time.process_time()
        failures = count_failures(netlist, notion, order, size)
        seconds = time.process_time() - started
        all_met &= failures.is_exact and seconds <= allowed
        print(f"{notion.name:10}{size:5}{seconds:8.2f}s", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
