"""The short form of a report, and of any verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from maskc.core.verdict import Basis, Verdict
from maskc.verify.random_probing.leak_rate import power
from maskc.verify.report.model import RandomProbing, Remark, Report, Unmasking
from maskc.verify.report.wording import bit_probing_order, counted, picked_circuits, reach, spelt, steps

STYLES = {Verdict.SECURE: "bold green", Verdict.INSECURE: "bold red", Verdict.UNPROVEN: "bold yellow"}
_MOST_REMARKS = 5


def print_verdict(verdict: Verdict, subject: str, lines: Iterable[str]) -> None:
    console = Console(soft_wrap=True)
    console.print(Text.assemble((verdict.value, STYLES[verdict]), ": ", plain_text(subject)))
    for line in filter(None, lines):
        console.print(plain_text(line))


def print_report(report: Report) -> None:
    subject = f"{report.source}, {report.scheme} at order {report.order}, "
    subject += reach(report.model, bool(report.binary))
    lines = [report.caveat, "" if report.findings else report.reason]
    lines += _remarks(report, report.findings, "")
    lines += [f"  probe: {probe}" for probe in report.witness]
    lines += _remarks(report, report.warnings, "warning: ")
    print_verdict(report.verdict, subject, lines)

    console = Console()
    if report.control:
        console.print(_control(report))
    if report.functions:
        console.print(_functions(report))
    proved = sum(rewrite.basis is not Basis.NONE for rewrite in report.rewrites)
    notes = [
        f"Steps of the proof: {'; '.join(steps(report.bases)) or 'none'}.",
        *_arguments(report),
        *picked_circuits(function.circuits for function in report.functions),
        *(f"Encoding over {e.field}: H = [{spelt(e.H)}], {bit_probing_order(e)}." for e in report.encodings),
        *[f"Rewrites proved: {proved} of {len(report.rewrites)}."] * bool(report.rewrites),
        *_reveals(report),
        *_machine_code(report),
        *[f"SHA-256 of the ELF: {report.build.elf_sha256}"] * bool(report.build.elf_sha256),
        *(_leaks(report.random_probing) if report.random_probing else ()),
        *report.coverage,
        "Assumed: fresh, independent input sharings and uniform randomness; --html and --json say more.",
    ]
    console.print(plain_text("\n".join(notes)), soft_wrap=True)


def _reveals(report: Report) -> list[str]:
    exports = defaultdict[Unmasking, list[str]](list)
    for export in report.control:
        for reveal in export.reveals:
            exports[reveal].append(export.name)
    return [
        f"Revealed at {each.at}: a {each.type}, in {', '.join(names)}." for each, names in exports.items()
    ]


def _machine_code(report: Report) -> list[str]:
    sizes = {each.name: each.instructions for each in report.control}
    lines = []
    for each in (each for each in report.binary if not each.inner):
        line = f"Machine code of {each.function}: {each.verdict.value}, {counted(each.events, 'event')}"
        size = sizes.get(each.function)
        lines.append(f"{line}, and {counted(size, 'instruction')} of control code." if size else f"{line}.")
    inner = Counter(each.verdict.value for each in report.binary if each.inner)
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in inner.items())
    return lines + [f"Machine code of the kernels that those call: {verdicts}."] * bool(inner)


def _arguments(report: Report) -> list[str]:
    gadgets = [g.name for g in report.gadgets if any(proof.basis is Basis.ARGUMENT for proof in g.proofs)]
    parts = gadgets + ["the composition" for each in report.functions if each.basis is Basis.ARGUMENT]
    parts += ["the control program" for each in report.control if each.basis is Basis.ARGUMENT]
    parts += ["the machine code" for each in report.binary if each.basis is Basis.ARGUMENT]
    return [f"The arguments are for {', '.join(dict.fromkeys(parts))}."] * bool(parts)


def _leaks(leaks: RandomProbing) -> list[str]:
    levels = ", ".join(f"{power(row.failure_bound)} at level {row.level}" for row in leaks.levels)
    return [
        f"Failure bound of one call at a leak rate of {power(leaks.leak_rate)}: {levels}.",
        *filter(None, [leaks.caveat]),
    ]


def _remarks(report: Report, remarks: Sequence[Remark], label: str) -> list[str]:
    lines = []
    for remark in remarks[:_MOST_REMARKS]:
        at = remark.at and replace(remark.at, file=report.paths[remark.at.file])
        function = f"in {remark.function}: " if remark.function else ""
        lines.append(f"{f'{at}: ' if at else ''}{label}{function}{remark.message}")
        lines += [at.excerpt()] if at and at.text else []
    more = len(remarks) - _MOST_REMARKS
    return lines + [f"and {more:,} more"] * (more > 0)


def _control(report: Report) -> Table:
    table = Table("export", "control program", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("kernels", "reveals"):
        table.add_column(heading, justify="right")
    for each in report.control:
        state = "fails" if each.basis is Basis.NONE else "accepted"
        table.add_row(plain_text(each.name), state, f"{len(each.kernels):,}", f"{len(each.reveals):,}")
    return table


def _functions(report: Report) -> Table:
    table = Table(
        Column("kernel" if report.control else "export", overflow="fold"),
        "rule",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for heading in ("products", "refreshes", "to unmask", "random words"):
        table.add_column(heading, justify="right")
    for function in report.functions:
        costs = function.costs
        unmasking = sum(refresh.uses for refresh in function.refreshes if refresh.unmasking)
        figures = costs.multiplications, costs.refreshes - unmasking, unmasking, costs.random_words
        rule = function.rule + ("" if function.accepted else ", fails")
        table.add_row(plain_text(function.name), rule, *(f"{figure:,}" for figure in figures))
    return table


def plain_text(text: str) -> Text:
    """A user's text is neither markup nor a command to the terminal."""
    return Text("".join(c if c.isprintable() or c in "\n\t" else "?" for c in text))
