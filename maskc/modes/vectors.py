"""Runs a mode's scripts on known answers. A forgery goes only to those that must reject it."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from maskc.core.control import Status
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.firmware import runners
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.script import Answer, Call, status_name
from maskc.modes.cases import Case, read_case
from maskc.modes.library import ModeRequest
from maskc.modes.scripts import UNCHECKED, Script, Step
from maskc.vectors.files import read_cases
from maskc.vectors.records import Record, Skip
from maskc.vectors.results import Failure, VectorResults, blame

_OK = 0


class Outcome(NamedTuple):
    status: int
    output: bytes


@dataclass(frozen=True)
class Run:
    """One script on one case."""

    steps: tuple[tuple[Step, int], ...]  # each with the number of its calls
    calls: tuple[Call, ...]
    expected: Outcome
    at: Location

    def outcome(self, answers: Sequence[Answer]) -> Outcome:
        if self.expected.status == Status.TAG:
            # No earlier call may fail, even with TAG. An output that is all zero counts as none.
            early = next((each.status for each in answers[:-1] if each.status), None)
            output = b"".join(answers[-1].results)
            return Outcome(answers[-1].status if early is None else -early, output * any(output))
        if status := next((each.status for each in answers if each.status), _OK):
            return Outcome(status, b"")
        rest, output = iter(answers), b""
        for step, count in self.steps:
            by_result = zip(*(answer.results for answer in islice(rest, count)), strict=True)
            named = zip(step.results, by_result, strict=False)
            output += b"".join(b"".join(pieces) for name, pieces in named if name != UNCHECKED)
        return Outcome(_OK, output)

    def failure(self, answers: Sequence[Answer], request: ModeRequest) -> Failure:
        actual, plain = self.outcome(answers), self.outcome(interpret_calls(request.program, self.calls))
        if actual.status == self.expected.status:
            reason = "wrong answer" if actual.status == _OK else "rejected, but the output is not all zero"
        elif actual.status in (_OK, Status.TAG):
            reason = "an authentic message is rejected" if actual.status else "a forgery is accepted"
        else:
            call = next(call for call, answer in zip(self.calls, answers, strict=True) if answer.status)
            reason = f"{call.export} gives {status_name(abs(actual.status))}"
        at, fault = self.at, blame(self.expected, actual, plain)
        outputs = self.expected.output, actual.output, plain.output
        return Failure(at.file, at.line, at.column, *outputs, fault, reason)


def run_vectors(request: ModeRequest, paths: Iterable[Path], name: str) -> VectorResults:
    definition = request.only_mode("test")
    if not definition.scripts:
        raise MaskcError(f"{definition.table} must say how to run known answers, in [fields] and [scripts]")
    runners.require_tools(request.options.promises)
    cases, skips = read_cases(paths, f"--mode {definition.name}", partial(runs_of, request))
    calls = [call for runs in cases for run in runs for call in run.calls]
    request = request.calling(calls)
    answers = iter(runners.run_script(request.api(name), calls))
    failures = []
    for runs in cases:
        answered = [(run, list(islice(answers, len(run.calls)))) for run in runs]
        wrong = [(run, own) for run, own in answered if run.outcome(own) != run.expected]
        failures += [run.failure(own, request) for run, own in wrong[:1]]
    return VectorResults(len(cases) - len(failures), tuple(failures), skips)


def runs_of(request: ModeRequest, record: Record) -> list[Run]:
    """Of the scripts that the case has values for, and whose exports exist."""
    definition = request.only_mode("test")
    case = read_case(definition, record)
    scripts = [script for script in definition.scripts if script.is_check or not case.forged_at]
    if not scripts:
        raise Skip(f"the case is one to reject, and {definition.title} rejects none")
    lacks = [sorted(_needs(script, case) - case.values.keys()) for script in scripts]
    if all(lacks):
        record[definition.fields[lacks[0][0]][0]]  # raises, with any advice
    runs, skips = [], []
    for script in (script for script, lacking in zip(scripts, lacks, strict=True) if not lacking):
        try:
            runs.append(_run(request, script, case))
        except Skip as reason:
            skips.append(reason)
    if not runs:
        raise skips[0]
    return runs


def _needs(script: Script, case: Case) -> set[str]:
    results = set() if case.forged_at else {name for step in script.steps for name in step.answers}
    return results.union(*(step.reads for step in script.steps))


def _run(request: ModeRequest, script: Script, case: Case) -> Run:
    generator = random.Random(case.at.line)
    steps: list[tuple[Step, int]] = []
    calls: list[Call] = []
    for step in script.steps:
        export = _export(request, step, case)
        own = step.calls(case.values, generator)
        steps.append((step, len(own)))
        calls += [
            Call(export, each, fresh=not calls and each is own[0], in_place=bool(step.cut)) for each in own
        ]
    if case.forged_at:
        for name in (name for name in script.steps[-1].answers if case.values.get(name)):
            raise SourceError(case.forged_at, f"this case has both {case.entries[name].name} and FAIL")
        return Run(tuple(steps), tuple(calls), Outcome(Status.TAG, b""), case.forged_at)
    results = [name for step in script.steps for name in step.answers]
    expected = Outcome(_OK, b"".join(case.values[name] for name in results))
    return Run(
        tuple(steps), tuple(calls), expected, case.entries[results[0]].location if results else case.at
    )


def _export(request: ModeRequest, step: Step, case: Case) -> str:
    export = step.name(case.values, case.function)
    if export not in request.functions:
        if not step.named_by:
            raise SourceError(step.at, f"the mode exports no `{export}`")
        value = step.named_by[0]
        sizes = step.sizes(request.functions, case.function)
        wanted = f", not {' or '.join(sizes)}" * bool(sizes)
        raise Skip(f"{case.entries[value].name} has {8 * len(case.values[value])} bits{wanted}")
    if misfit := step.misfit(request.program.exports[export], case.values):
        entry, size = case.entries[misfit[0]], len(case.values[misfit[0]])
        raise SourceError(entry.location, f"{entry.name} has {size} bytes, not {misfit[1]}")
    return export
