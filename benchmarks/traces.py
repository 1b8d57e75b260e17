"""CPU time of the trace simulator on one core, for the table in docs/results/tools.md."""

import time

from maskc import Options, TraceOptions
from maskc.experiments.device import open_device
from maskc.lab.traces.source import InputPlan

RUNS, TIMED_CHUNKS = 100_000, 5
SETTINGS = {
    "none": TraceOptions(),
    "`--noise 1`": TraceOptions(noise=1),
    "`--leakage random`": TraceOptions(leakage="random"),
    "`--samples cycles`": TraceOptions(samples="cycles"),
    "`--window round:1`": TraceOptions(window="round:1"),
    "`--window shares`": TraceOptions(window="shares"),
}


def main() -> None:
    device = open_device("aes_bitsliced", "encrypt2", Options(), TraceOptions())
    print(f"| Flags | Samples | CPU seconds for {RUNS:,} traces |\n|---|--:|--:|")
    for flags, tracing in SETTINGS.items():
        source = device.traces(
            InputPlan(compared=frozenset({"round_keys"})), RUNS, tracing, only_sensitive=True
        )
        source.chunk(0)  # sets itself up
        start = time.process_time()
        for index in range(TIMED_CHUNKS):
            source.chunk(index)
        seconds = (time.process_time() - start) * source.chunks / TIMED_CHUNKS
        print(f"| {flags} | {source.samples:,} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
