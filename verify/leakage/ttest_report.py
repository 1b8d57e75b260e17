"""An assessment in words and as JSON."""

from dataclasses import asdict

from maskc.verify.leakage.assessment import Assessment, Point, Statistic
from maskc.verify.leakage.ttest_campaign import INFINITE


def facts(assessment: Assessment) -> dict[str, object]:
    return {
        "leaks": assessment.leaks,
        "max_t": assessment.max_t,
        "threshold": assessment.threshold,
        "peak": _peak_facts(assessment.strongest),
        "simulated": assessment.simulated,
        "traces": assessment.traces,
        "groups": assessment.groups,
        "samples": assessment.samples,
        "left_out": assessment.left_out,
        "tests": [
            {
                "order": test.order,
                "bivariate": test.is_bivariate,
                "count": test.count,
                "above": test.above,
                "max_t": test.max_t,
                "peak": _peak_facts(test),
            }
            for test in assessment.tests
        ],
    }


def text(assessment: Assessment) -> str:
    lines = [f"{'Test':<20}{'Of':>18}{'Largest |t|':>14}{f'Above {assessment.threshold:.2f}':>14}"]
    for test in assessment.tests:
        count = f"{test.count:,} {'pair' if test.is_bivariate else 'sample'}{'s' * (test.count != 1)}"
        lines.append(f"{name_of(test):<20}{count:>18}{size_of(test):>14}{test.above:>14,}")
    if assessment.left_out:
        lines.append(f"Left out: {assessment.left_out:,} events that are functions of public values.")
    for test in assessment.tests:
        if test.above:
            lines += ["", f"Peak of {name_of(test).lower()}:", *(f"  {where(each)}" for each in test.peak)]
    proviso = "" if assessment.leaks else " That is no proof."
    return "\n".join([*lines, "", f"{conclusion(assessment)}.{proviso}"])


def conclusion(assessment: Assessment) -> str:
    traces = f"{assessment.traces:,} {'simulated' if assessment.simulated else 'measured'} traces"
    return f"{'A leak' if assessment.leaks else 'No leak'} found in {traces}"


def name_of(test: Statistic) -> str:
    return f"Order {test.order}, {'bivariate' if test.is_bivariate else 'univariate'}"


def size_of(test: Statistic) -> str:
    return "infinite" if test.max_t == INFINITE else f"{test.max_t:,.2f}"


def where(point: Point) -> str:
    if (place := point.place) is None:
        return f"sample {point.sample:,}"
    origins = ("in", place.function), ("at", place.line), ("near", point.near)
    origin = "".join(f", {word} {what}" for word, what in origins if what)
    event = "all events" if place.event == "cycle" else place.event
    event += f" on {place.chip}" if place.chip else ""
    return f"cycle {place.cycle:,}, {place.address:#x} `{place.instruction}`: {event}{origin}"


def _peak_facts(test: Statistic) -> list[dict[str, object]]:
    return [
        {"sample": point.sample} | (asdict(point.place) | {"near": point.near} if point.place else {})
        for point in test.peak
    ]
