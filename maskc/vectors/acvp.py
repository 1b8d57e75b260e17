"""Reads the JSON of NIST's Automated Cryptographic Validation Protocol into records.

A vector set has groups, and a group has tests. A prompt gives their inputs, its expected results are a set
of their own with the same `vsId`, and an internal projection has both. On the wire a set is in an array,
after an object with `acvVersion`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from maskc.core.support.errors import Location, SourceError
from maskc.vectors.located_json import Json, parse_json
from maskc.vectors.records import ACVP_NAMES, FAIL, Entry, Record

_T = TypeVar("_T")
_Members = dict[str, Json]  # by their names in upper case

_KINDS = {dict: "an object", list: "an array", str: "a string", int: "a whole number", bool: "true or false"}
_NOT_KNOWN_ANSWERS = {
    "MCT": "a Monte Carlo test",
    "CTR": "a counter test, which has no single right answer",
    "LDT": "a large-data test",
}
# Each is in bits, and is that of a field. A ciphertext may be longer than `payloadLen`, by a tag.
_LENGTHS = {
    "keyLen": "KEY",
    "ivLen": "IV",
    "payloadLen": "PT",
    "aadLen": "AAD",
    "adLen": "AD",
    "tagLen": "TAG",
    "msgLen": "MSG",
    "len": "MSG",
    "macLen": "MAC",
}
_REMARKS = ("REASON",)  # of a test: text that is no data


@dataclass(frozen=True)
class _Test:
    location: Location
    group: _Members
    members: _Members


@dataclass(frozen=True)
class VectorSet:
    location: Location
    number: int | None  # `vsId`
    algorithm: str  # with its mode; empty if it is not stated
    tests: dict[int, _Test]  # by `tcId`
    is_results: bool  # only a prompt's groups have a `testType`


def read_sets(path: Path, text: str) -> list[VectorSet]:
    top = parse_json(path, text)
    items = top.value if isinstance(top.value, list) else [top]
    sets = [_vector_set(item) for item in items if "TESTGROUPS" in _members(item, "a vector set")]
    if not sets:
        raise SourceError(top.location, "this is no ACVP vector set: it has no testGroups")
    return sets


def records_of(sets: Sequence[VectorSet]) -> Iterator[tuple[VectorSet, list[Record]]]:
    """For each set but the expected results, which go to their prompts."""
    prompts = [each for each in sets if not each.is_results]
    answers: dict[Location, VectorSet] = {}
    for results in (each for each in sets if each.is_results):
        prompt = _prompt_of(results, prompts)
        if (earlier := answers.setdefault(prompt.location, results)).location != results.location:
            raise SourceError(results.location, f"{earlier.location.file} has the results of this prompt too")
        for number, test in results.tests.items():
            if number not in prompt.tests:
                raise SourceError(test.location, f"{prompt.location.file} has no test with tcId {number}")
    for prompt in prompts:
        yield prompt, [_record(prompt, number, answers.get(prompt.location)) for number in prompt.tests]


def _prompt_of(results: VectorSet, prompts: Sequence[VectorSet]) -> VectorSet:
    """NIST's samples all have one `vsId`, and a folder each."""
    found = [p for p in prompts if p.number == results.number and results.algorithm in ("", p.algorithm)]
    found = [p for p in found if Path(p.location.file).parent == Path(results.location.file).parent] or found
    if not found:
        raise SourceError(
            results.location,
            "with no testType these are expected results; give their prompt, which has the same vsId and "
            "algorithm, with another --vectors",
        )
    if len({each.location for each in found}) > 1:
        files = " and ".join(each.location.file for each in found)
        raise SourceError(results.location, f"these results fit {files}; run one prompt at a time")
    return found[0]


def _vector_set(item: Json) -> VectorSet:
    members = _members(item, "a vector set")
    tests: dict[int, _Test] = {}
    groups = [(each, _members(each, "a group")) for each in _required(members, "testGroups", list, item)]
    is_results = bool(groups) and not any("TESTTYPE" in group for _, group in groups)
    for place, group in groups:
        if not is_results:
            _required(group, "testType", str, place)
        for test in _required(group, "tests", list, place):
            own = _members(test, "a test")
            if (number := _required(own, "tcId", int, test)) in tests:
                first = tests[number].location.line
                raise SourceError(own["TCID"].location, f"the test on line {first} has this tcId too")
            tests[number] = _Test(test.location, group, own)
    algorithm = " ".join(filter(None, (_optional(members, name, str) for name in ("algorithm", "mode"))))
    return VectorSet(item.location, _optional(members, "vsId", int), algorithm, tests, is_results)


def _record(prompt: VectorSet, number: int, results: VectorSet | None) -> Record:
    test, answer = prompt.tests[number], results.tests.get(number) if results else None
    own = _joined(test.members, answer.members) if answer else test.members
    members = (answer.group if answer else {}) | test.group | own
    fields = {
        name: Entry(name, each.value if isinstance(each.value, str) else None, each.location)
        for name, each in members.items()
    }
    objection = _NOT_KNOWN_ANSWERS.get((_optional(members, "testType", str) or "").upper())
    if results and not answer:
        objection = objection or "it has no expected result"
    for length, name in _LENGTHS.items():
        if (bits := _optional(members, length, int)) is not None and bits % 8:
            objection = objection or f"{length} is not whole bytes"
        elif bits is not None and name in fields:
            fields[name] = replace(fields[name], length=(length, bits))
    data = [name for name in own if fields[name].value and name not in _REMARKS]
    entries = {name: fields.pop(name) for name in data}
    if _optional(members, "testPassed", bool) is False:
        entries[FAIL] = Entry(FAIL, "", members["TESTPASSED"].location)
        entries.pop("PT", None)  # an internal projection keeps the text from which the forgery was made
    decrypts = (_optional(members, "direction", str) or "").lower() == "decrypt"
    advice = "" if results else "; if this is a prompt, give its expected results with another --vectors"
    numbers = {name: str(each.value) for name, each in members.items() if type(each.value) is int}
    return Record(test.location, decrypts, numbers, entries, fields, prompt.algorithm, objection, advice)


def _joined(given: _Members, answered: _Members) -> _Members:
    for name, each in answered.items():
        both = (given.get(name, each).value, each.value)
        if (
            len({value.upper() if isinstance(value, str) else value for value in both if _is_scalar(value)})
            > 1
        ):
            raise SourceError(each.location, f"{name} differs from that at {given[name].location}")
    return given | answered


def _is_scalar(value: object) -> bool:
    return not isinstance(value, dict | list)


def _members(item: Json, what: str) -> _Members:
    """Without those that are null."""
    if not isinstance(item.value, dict):
        raise SourceError(item.location, f"{what} must be an object")
    members: _Members = {}
    for written, each in item.value.items():
        name = ACVP_NAMES.get(written.upper(), written.upper())
        if name in members:
            raise SourceError(each.location, f"this object gives {name} twice")
        if each.value is not None:
            members[name] = each
    return members


def _optional(members: _Members, name: str, kind: type[_T]) -> _T | None:
    if (each := members.get(name.upper())) is None:
        return None
    if type(each.value) is not kind:
        raise SourceError(each.location, f"{name} must be {_KINDS[kind]}")
    return each.value


def _required(members: _Members, name: str, kind: type[_T], owner: Json) -> _T:
    if (value := _optional(members, name, kind)) is None:
        raise SourceError(owner.location, f"this object has no {name}")
    return value
