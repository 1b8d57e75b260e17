"""A comparison as a table that fits 80 columns."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from maskc.comparison.ranking import Comparison
from maskc.core.verdict import Verdict
from maskc.verify.report.terminal import STYLES, plain_text


def print_comparison(comparison: Comparison) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column("order", justify="right")
    table.add_column("scheme", overflow="fold")
    for heading in ("cycles", "random", "flash", "RAM"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("verdict", no_wrap=True)
    if comparison.flash_budget:
        table.add_column("fits", no_wrap=True)
    table.add_column("Pareto", no_wrap=True)
    remarks = []
    for row in comparison.rows:
        cost = row.cost
        figures = comparison.cycles(row), cost.random_bytes, cost.code_bytes, row.total_ram_bytes
        verdict = Text(row.verdict.value, STYLES[row.verdict])
        marks = [*filter(None, [row.fit]), "yes" * (row in comparison.front)]
        table.add_row(str(row.order), plain_text(row.scheme), *(f"{n:,}" for n in figures), verdict, *marks)
        if row.online_cycles is not None:
            remarks.append(f"{row.label}: {row.online_cycles:,} of its cycles are online.")
        if row.order and row.verdict is not Verdict.SECURE:
            remarks.append(f"{row.label} is {row.verdict.value}: {row.reason}")
        if row.caveat:
            remarks.append(f"{row.label}: {row.caveat}")
    remarks += [f"Left out, {what}: {reason}" for what, reason in comparison.omissions]

    console = Console()
    console.print(
        plain_text(f"{comparison.subject} of {comparison.source}, {comparison.reach}\n"), soft_wrap=True
    )
    console.print(table)
    for lines in filter(None, (remarks, comparison.notes)):
        console.print(plain_text("\n" + "\n".join(lines)), soft_wrap=True)
