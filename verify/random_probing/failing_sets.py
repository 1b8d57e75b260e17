"""Counts the failing wire sets of a gadget for RP, RPC or RPE."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import reduce
from itertools import chain, combinations, product
from math import comb, prod
from operator import and_
from typing import Any, NamedTuple

from maskc.core.netlist import Netlist
from maskc.core.support.cache import memoized
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.core.support.run import OutOfTime, Run
from maskc.verify.gadgets.wiring import shared
from maskc.verify.random_probing.counting import Limit, SetCounter, Tally
from maskc.verify.random_probing.failures import Coefficients, Failures, RandomProbingNotion, largest
from maskc.verify.random_probing.judges import choose_judge
from maskc.verify.random_probing.wires import reread_outputs, wire_counts

MOST_SHARES = 64  # of all inputs together
MOST_CASES = 20_000  # choices of output shares
MOST_SIZE = 64

# The sets that the default size may cost, a few seconds' worth: with randoms that are only added, with
# randoms in products, and where the judge is asked about every set.
_QUICK_SETS, _SLOWER_SETS, _SLOWEST_SETS = 40_000_000, 8_000_000, 10_000
_STEP = "wire sets"
_FLAGS = {"f1": 1, "f2": 2, "f12": 3}
_EACH_OUTPUT = "each output"  # the part of RPC that the definition has and IronMask's convention lacks


class _Scenario(NamedTuple):
    """The adversary chooses a scenario, and then the simulator one of its cases."""

    part: str
    outputs: tuple[int, ...]  # the shares that the adversary has chosen
    cases: list[tuple[int, ...]]  # wires that are seen besides those that leak


def count_failures(
    netlist: Netlist,
    notion: RandomProbingNotion,
    order: int | None = None,
    size: int | None = None,
    *,
    any_ring: bool = False,
    run: Run | None = None,
    step: str = _STEP,
) -> Failures:
    """The coefficients up to `size`, or up to the last size that was finished within the time of `run`.

    `order` is the t of RPC and RPE, by default just under half the shares. Public results are always seen.
    With `any_ring`, failures may be over-counted, but by rules that hold for every word and binary field.
    Raises OutOfTime if not even the empty set was judged.
    """
    order = _checked_order(netlist, notion, order)
    run = run or Run()
    wires, progress = wire_counts(netlist), run.step(step)
    every_wire = wires | reread_outputs(netlist)
    total = sum(wires.values())
    most = _largest_size(sum(every_wire.values()))
    if size is not None and (size < 1 or min(size, total) > most):
        raise _error(netlist, f"with {total:,} wires, --max-size is from 1 to {most}, not {size}")
    scenarios = _scenarios(netlist, notion, order)
    judge = choose_judge(netlist, run, any_ring=any_ring)
    limits = _limits(netlist, notion, order)
    counter = SetCounter(judge, wires, limits, run)
    stricter = counter if every_wire == wires else SetCounter(judge, every_wire, limits, run)
    cases = sum(len(scenario.cases) for scenario in scenarios)
    if size is None:
        budget = _SLOWER_SETS if counter.multiplies_randoms else _QUICK_SETS
        budget = budget if judge.is_canonical else _SLOWEST_SETS
        size = max((each for each in range(1, most + 1) if cases * stricter.sets(each) <= budget), default=1)
    events = (
        ["f", *_FLAGS] if notion is RandomProbingNotion.RPE and len(shared(netlist.inputs)) == 2 else ["f"]
    )

    def walk(counter: SetCounter, size: int, *, surely: bool) -> list[tuple[str, list[Tally]]]:
        results, done, sets = [], 0, counter.sets(size)
        for part, _, choices in scenarios:

            def note(walked: int, done: int = done, each: int = len(choices)) -> None:
                progress(done + each * walked, cases * sets)

            results.append((part, counter.count(choices, size, note, surely=surely)))
            done += len(choices) * sets
        return results

    def up_to(size: int) -> Failures:
        upper = walk(counter, size, surely=False)
        strict = upper if stricter is counter else walk(stricter, size, surely=False)
        if any_ring:  # its rules show no failure, only the lack of one
            lower = [(part, [Tally(frozenset({0}), (0,) * (size + 1), ())]) for part, _ in upper]
        else:
            lower = walk(counter, size, surely=True) if counter.has_doubts else upper
        parts = dict.fromkeys(part for part, _ in upper if part != _EACH_OUTPUT)
        # Two wires that fail both inputs are as bad as one that fails one.
        failing = [
            (len(tally.smallest) / _common(tally).bit_count(), [*tally.smallest, *scenario.outputs])
            for scenario, (part, tallies) in zip(scenarios, lower, strict=True)
            for tally in tallies
            if part in parts and _common(tally)
        ]
        return Failures(
            notion,
            order,
            total,
            size,
            parts={part: _totals((t for p, t in upper if p == part), events, _common) for part in parts},
            at_least=_totals((tallies for part, tallies in lower if part in parts), events, _common),
            bounding=_totals((tallies for _, tallies in strict), events, lambda tally: min(tally.choices)),
            bounding_wires=sum(every_wire.values()),
            witness=min(failing)[1] if failing else [],
            scope=judge.scope,
        )

    size = min(size, total)
    if run.timeout is None:
        return up_to(size)
    failures = up_to(0)
    try:
        while failures.size < size:
            failures = up_to(failures.size + 1)
    except OutOfTime:
        return replace(failures, is_cut_short=True)
    return failures


def count_cached(
    netlist: Netlist,
    notion: RandomProbingNotion,
    order: int | None = None,
    size: int | None = None,
    *,
    any_ring: bool = False,
    run: Run | None = None,
    step: str = _STEP,
) -> Failures:
    """As `count_failures`, with finished counts kept on disk."""

    def counted() -> dict[str, Any]:
        failures = count_failures(netlist, notion, order, size, any_ring=any_ring, run=run, step=step)
        return asdict(failures) | {"notion": notion.value}

    question = "failures", netlist.wires, netlist.inputs, netlist.outputs, notion, order, size, any_ring
    entry = memoized(question, counted, keep=lambda entry: not entry["is_cut_short"])
    entry["notion"] = notion
    return Failures(**entry)


def _common(tally: Tally) -> int:
    """IronMask's convention: the inputs that fail in every case, though no one case may spare the rest."""
    return reduce(and_, tally.choices)


def _totals(
    scenarios: Iterable[Sequence[Tally]], events: Sequence[str], flags_of: Callable[[Tally], int]
) -> Coefficients:
    def total(tallies: Sequence[Tally], event: str) -> list[int]:
        wanted = _FLAGS.get(event, 0)
        failing = [each for each in tallies if flags_of(each) and flags_of(each) & wanted == wanted]
        return [sum(each.counts[size] for each in failing) for size in range(len(tallies[0].counts))]

    return largest([{event: total(tallies, event) for event in events} for tallies in scenarios])


def _error(netlist: Netlist, message: str) -> MaskcError:
    return SourceError(Location(netlist.file, 1, 1), message) if netlist.file else MaskcError(message)


def _checked_order(netlist: Netlist, notion: RandomProbingNotion, order: int | None) -> int:
    inputs, outputs = shared(netlist.inputs), shared(netlist.outputs)
    if not inputs or any(port.encoding for port in (*inputs, *outputs)):
        raise _error(netlist, "random probing is defined here for gadgets on Boolean sharings")
    if (shares := sum(len(port.wires) for port in inputs)) > MOST_SHARES:
        raise _error(netlist, f"random probing takes at most {MOST_SHARES} input shares in all, not {shares}")
    if notion is RandomProbingNotion.RP:
        return 0
    if notion is RandomProbingNotion.RPE and (len(inputs) > 2 or not 1 <= len(outputs) <= 2):
        raise _error(
            netlist,
            f"rpe takes one or two inputs and one or two outputs, not {len(inputs)} and {len(outputs)}",
        )
    most = min(len(port.wires) for port in (*inputs, *outputs)) - 1
    if order is None:
        return min(most, max(1, most // 2))
    if not 0 <= order <= most:
        raise _error(
            netlist, f"for this gadget, the order of {notion.value} is from 0 to {most}, not {order}"
        )
    return order


def _largest_size(wires: int) -> int:
    """The counters have 64 bits."""
    sizes = range(min(wires, MOST_SIZE) + 1)
    return next((size - 1 for size in sizes if comb(wires, size) >> 64), sizes[-1])


def _limits(netlist: Netlist, notion: RandomProbingNotion, order: int) -> list[Limit]:
    limits, first = [], 0
    for index, port in enumerate(shared(netlist.inputs)):
        shares = len(port.wires)
        allowed = shares - 1 if notion is RandomProbingNotion.RP else order
        limits.append(
            Limit(
                ((1 << shares) - 1) << first, allowed, 1 << index if notion is RandomProbingNotion.RPE else 1
            )
        )
        first += shares
    return limits


def _scenarios(netlist: Netlist, notion: RandomProbingNotion, order: int) -> list[_Scenario]:
    public = tuple(wire for port in netlist.outputs if port.public for wire in port.wires)
    outputs = [port.wires for port in shared(netlist.outputs)]
    # By part, the adversary's picks and the simulator's, each as so many of some wires.
    picks: dict[str, tuple[list[tuple[tuple[int, ...], int]], ...]]
    few, most = [(wires, order) for wires in outputs], [(wires, len(wires) - 1) for wires in outputs]
    if notion is RandomProbingNotion.RP:
        picks = {"RP": ([], [])}
    elif notion is RandomProbingNotion.RPC and len(outputs) > 1:
        picks = {"RPC": ([(tuple(chain(*outputs)), order)], []), _EACH_OUTPUT: (few, [])}
    elif notion is RandomProbingNotion.RPC:
        picks = {"RPC": (few, [])}
    else:
        picks = {"RPE1": (few, []), "RPE2": ([], most)}
        if len(outputs) == 2:
            picks |= {"RPE12": (few[:1], most[1:]), "RPE21": (few[1:], most[:1])}
    cases = sum(prod(comb(len(wires), k) for wires, k in chain(*sides)) for sides in picks.values())
    if cases > MOST_CASES:
        raise _error(netlist, f"order {order} gives more than {MOST_CASES:,} choices of output shares")

    def choices(side: Sequence[tuple[tuple[int, ...], int]]) -> list[tuple[int, ...]]:
        return [tuple(chain(*pick)) for pick in product(*(combinations(wires, k) for wires, k in side))]

    return [
        _Scenario(part, fixed, [public + fixed + free for free in choices(simulator)])
        for part, (adversary, simulator) in picks.items()
        for fixed in choices(adversary)
    ]
