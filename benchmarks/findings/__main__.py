"""`make findings`: repeats the papers' experiments, and rewrites docs/results/findings.md."""

import argparse
import json
from pathlib import Path

from benchmarks import findings
from maskc.commands.long_work import shown_progress
from maskc.core.support.output import write_files
from maskc.core.support.run import Run
from maskc.lab.plots import figure_bytes


def _write(path: Path, content: bytes) -> None:
    write_files(path.parent, {path.name: content})


def main() -> None:
    known = findings.names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(known)}")
    parser.add_argument(
        "--redraw", action="store_true", help="take the recorded figures, and measure nothing"
    )
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"{findings.PAGE.name} has no markers for {', '.join(sorted(unknown))}")
    for name in arguments.names or known:
        print(name, flush=True)
        experiment = findings.experiment(name)
        if not arguments.redraw:
            with shown_progress() as progress:
                figures = experiment.measure(Run(jobs=arguments.jobs, progress=progress))
            _write(findings.record_path(name), json.dumps(figures).encode() + b"\n")
        _write(findings.plot_path(name), figure_bytes(experiment.draw(findings.recorded(name))))
    _write(findings.PAGE, findings.filled_page().encode())


if __name__ == "__main__":
    main()
