"""The part of a report on `rpc` that is about random probing: its figures, and what is said of them."""

import math
import sys
from dataclasses import replace
from functools import partial

from maskc.compiler.schemes.rpc.base_gadgets import BASE
from maskc.compiler.schemes.rpc.program_bound import LEVELS, ProgramBound
from maskc.verify.random_probing.failures import LAST_RATE
from maskc.verify.random_probing.leak_rate import DEFAULT_BITS, DEFAULT_RATE, power
from maskc.verify.report.model import CallBound, GadgetFailures, LevelBound, RandomProbing
from maskc.verify.report.plot import lay_out

_LEAST_LOG = math.log2(sys.float_info.min)
_LEMMA_5 = (
    "The bounds at levels 2 and 3 rely on the paper's Lemma 5, whose proof has a gap; level 1's does not."
)


def summarize_leaks(bound: ProgramBound, level: int, rate: float | None, bits: int | None) -> RandomProbing:
    """`rate` and `bits` are the user's, if given."""
    log, target = math.log2(rate or DEFAULT_RATE), bits or DEFAULT_BITS
    expansion, own = bound.expansion, bound.at(level, log)
    counted = dict(expansion.base) | {name: opening.direct for name, opening in expansion.openings.items()}
    curves = {each: partial(bound.curve, each) for each in LEVELS}
    leaks = RandomProbing(
        leak_rate=rate or DEFAULT_RATE,
        security=None if rate is None else target,
        level=level,
        levels=tuple(
            LevelBound(
                level=each,
                shares=BASE**each,
                failure_bound=_probability(bound.at(each, log)),
                largest_leak_rate=2 ** bound.largest_rate(each, target),
                relies_on_lemma_5=each > 1 and bool(expansion.openings),
            )
            for each in LEVELS
        ),
        functions=tuple(
            CallBound(name, work.gadgets, _probability(bound.at(level, log, name)))
            for name, work in bound.work.items()
        ),
        gadgets=tuple(
            GadgetFailures(name, f.notion.value, f.wires, {event: c[1:] for event, c in f.bounding.items()})
            for name, f in counted.items()
        ),
        notes=_notes(bound),
        target=target,
        plot=lay_out(curves, log, own, -target) if own > -math.inf else None,
    )
    caveat = _LEMMA_5 if leaks.levels[-1].relies_on_lemma_5 else ""
    return replace(leaks, claim=_claim(leaks), shortfall=_shortfall(leaks), caveat=caveat)


def _shortfall(leaks: RandomProbing) -> str:
    """Why the bound is not the one asked for, and what would do."""
    if leaks.security is None or leaks.own.failure_bound <= 2**-leaks.security:
        return ""
    chance = leaks.own.failure_bound
    found = f"is only known to be at most {power(chance)}" if chance < 1 else "has no bound below 1"
    enough = next((row for row in leaks.levels if row.failure_bound <= 2**-leaks.security), None)
    other = max(leaks.levels, key=lambda row: row.largest_leak_rate)
    rate = leaks.own.largest_leak_rate
    remedy = f"At this level, {f'a leak rate of at most {power(rate)}' if rate else 'no leak rate'} would do"
    if enough:
        remedy += f"; at this rate, level {enough.level} would (`--scheme rpc:level={enough.level}`)"
    else:
        remedy += "; at this rate, no level would"
        remedy += f", and level {other.level} needs {power(other.largest_leak_rate)}" * (
            other.level > leaks.level
        )
    return (
        f"at level {leaks.level} and a leak rate of {power(leaks.leak_rate)}, a call's failure probability"
        f" {found}, and 2^-{leaks.security} is asked for. {remedy}"
    )


def _claim(leaks: RandomProbing) -> str:
    if leaks.security is None:
        return ""
    lemma = " The bound relies on the paper's Lemma 5, whose proof has a gap." * leaks.own.relies_on_lemma_5
    return (
        f"If each wire leaks with probability {power(leaks.leak_rate)}, what one call leaks can be simulated"
        f" except with probability {power(leaks.own.failure_bound)}, within the 2^-{leaks.security} asked"
        f" for. The sharing of inputs and the unmasking of results are taken not to leak.{lemma}"
    )


def _probability(log: float) -> float:
    """A bound too small for a float is rounded up."""
    return 0 if log == -math.inf else 2 ** max(log, _LEAST_LOG)


def _notes(bound: ProgramBound) -> tuple[str, ...]:
    expansion, most = bound.expansion, max(work.gadgets for work in bound.work.values())
    notes = [
        f"The bound is 2 N f(...f(p)), with N = {most:,} elementary gadgets in a call and f applied once a"
        " level. f is the worst failure probability of the base gadgets; every wire set larger than those"
        ' counted is taken to fail. The argument is that of Wang, Ji, Sun and Wang ("Random Probing Security'
        ' with Precomputation").',
        "A wire is one operand of one operation inside a gadget, a whole word. Loads, stores and transitions"
        " are not wires, and neither is the sharing of an input or the unmasking of a result. Over n calls,"
        " the bound is n times as large.",
    ]
    if expansion.openings:
        limits = {name: expansion.lemma_holds_up_to(name) for name in expansion.openings}
        direct = "; ".join(f"`{name}` {_meets_lemma(limit)}" for name, limit in limits.items())
        notes.append(
            "The proof of the paper's Lemma 5 has a gap: it makes every output share of a gadget public, and"
            f" expandability covers all but one. Counted directly at three shares, {direct}. The bound takes"
            " the larger of the two, so level 1 does not rely on the lemma. Levels 2 and 3 do, for each"
            f" {' and '.join(f'`{name}`' for name in expansion.openings)}."
        )
    if "admit" in expansion.openings:
        notes.append(
            "`admit` masks a secret that arrives online. It is not in the paper. No call refreshes that"
            " sharing, so the bound over n calls holds only if each is given a fresh one."
        )
    return tuple(notes)


def _meets_lemma(limit: float) -> str:
    if limit == -math.inf:
        return "does not meet the lemma's bound"
    return "meets the lemma's bound " + ("at every p" if limit >= LAST_RATE else f"up to p = 2^{limit:g}")
