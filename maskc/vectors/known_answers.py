"""Makes calls of a block cipher from the records of a response file, and judges their results."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from maskc.compiler.frontend.program import Parameter, Signature
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.vectors.plain_values import in_range, pack
from maskc.vectors.response_file import Record, read_records

_KNOWN_FIELDS = ("COUNT", "KEY", "PLAINTEXT", "CIPHERTEXT")
_INVERSE = "_decrypt"  # ends the name of a cipher's inverse
_T = TypeVar("_T")


@dataclass(frozen=True)
class Failure:
    """A wrong answer, with the place of the right one."""

    file: str
    line: int
    expected: bytes
    actual: bytes
    reason: str = "wrong answer"


@dataclass(frozen=True)
class VectorResults:
    passed: int
    failures: tuple[Failure, ...]
    skip_reasons: dict[str, int]  # how many cases each reason left out

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def skipped(self) -> int:
        return sum(self.skip_reasons.values())


@dataclass(frozen=True)
class _Case:
    calls: list[tuple[str, bytes]]  # one a block
    expected: bytes
    location: Location


class Skip(Exception):
    """The record is sound, but not for this function."""


def read_cases(
    paths: Iterable[Path], subject: str, make_case: Callable[[Record], _T]
) -> tuple[list[_T], dict[str, int]]:
    """The cases of some files, and how many were skipped for each reason. Each file must have a case."""
    cases: list[_T] = []
    all_skips: Counter[str] = Counter()
    for path in paths:
        earlier = len(cases)
        skips: Counter[str] = Counter()
        for record in read_records(path):
            try:
                cases.append(make_case(record))
            except Skip as reason:
                skips[str(reason)] += 1
        if len(cases) == earlier:
            reasons = "; ".join(f"{reason} ({count} skipped)" for reason, count in skips.most_common(3))
            raise MaskcError(f"{path} has no usable case for {subject}: {reasons or 'it is empty'}")
        all_skips += skips
    if not cases:
        raise MaskcError("no response file was given")
    return cases, dict(all_skips)


class Suite:
    """The cases of some response files that fit the export `name`.

    Decryption cases go to the export `NAME_decrypt`, if there is one. If `name` is itself that of an
    inverse, every case is run backwards.
    """

    def __init__(self, exports: Mapping[str, Signature], name: str, paths: Iterable[Path]) -> None:
        self._signature = exports[name]
        self._inverse = self._signature if name.endswith(_INVERSE) else exports.get(name + _INVERSE)
        _roles(self._signature)
        self._cases, self._skips = read_cases(paths, name, self._case)

    @property
    def calls(self) -> list[tuple[str, bytes]]:
        """Each is an export and its arguments."""
        return [call for case in self._cases for call in case.calls]

    def judge(self, results: Sequence[bytes]) -> VectorResults:
        """Takes the result of each of `calls`."""
        remaining = iter(results)
        failures = []
        for case in self._cases:
            actual = b"".join(islice(remaining, len(case.calls)))
            if actual != case.expected:
                failures.append(Failure(case.location.file, case.location.line, case.expected, actual))
        return VectorResults(len(self._cases) - len(failures), tuple(failures), self._skips)

    def _case(self, record: Record) -> _Case:
        for name in record.entries:
            if name not in _KNOWN_FIELDS:
                raise Skip(f"the field {name} belongs to a mode other than ECB")
        values = {name: record[name].to_bytes() for name in ("KEY", "PLAINTEXT", "CIPHERTEXT")}
        if not record.decrypts and self._inverse is not self._signature:
            return _case(self._signature, record, values, "PLAINTEXT", "CIPHERTEXT")
        if self._inverse is None:
            raise Skip("decryption")
        if _sizes(self._inverse) != _sizes(self._signature):
            raise SourceError(
                self._inverse.at,
                f"to undo {self._signature.name}, this needs a key, a block and a result of the same sizes",
            )
        return _case(self._inverse, record, values, "CIPHERTEXT", "PLAINTEXT")


def _case(
    signature: Signature, record: Record, values: Mapping[str, bytes], given: str, wanted: str
) -> _Case:
    key, text, expected = values["KEY"], values[given], values[wanted]
    key_role, block_role = _roles(signature)
    key_shape, block_shape = key_role.shape, block_role.shape
    if len(key) != key_shape.size:
        raise Skip(f"KEY has {len(key)} bytes, but {key_role.name} takes {key_shape.size}")
    if not text or len(text) % block_shape.size:
        raise Skip(f"{given} is not whole blocks of {block_shape.size} bytes")
    if not (in_range(key_shape, key) and in_range(block_shape, text)):
        raise Skip("a value is outside the parameter's field")
    blocks = [text[at : at + block_shape.size] for at in range(0, len(text), block_shape.size)]
    location = record[wanted].location
    result_size = signature.result.shape.size
    if len(expected) != len(blocks) * result_size:
        if result_size != block_shape.size:
            raise Skip(f"{wanted} does not have {result_size} bytes a block")
        raise SourceError(location, f"{wanted} has {len(expected)} bytes, {given} {len(text)}")
    calls = [pack(signature, {key_role.name: key, block_role.name: block}) for block in blocks]
    return _Case([(signature.name, call) for call in calls], expected, location)


def _sizes(signature: Signature) -> list[int]:
    return [parameter.shape.size for parameter in (*_roles(signature), signature.result)]


def _roles(signature: Signature) -> tuple[Parameter, Parameter]:
    """Which parameter takes KEY and which PLAINTEXT."""
    if len(signature.parameters) != 2:
        raise MaskcError(
            f"known answers need a function of a key and a block, "
            f"but {signature.name} has {len(signature.parameters)} parameter(s)"
        )
    first, second = signature.parameters
    result_size = signature.result.shape.size
    signs_of_the_key = [
        (first.secret, second.secret),
        (first.shape.size != result_size, second.shape.size != result_size),
        (first.name == "key", second.name == "key"),
    ]
    for in_first, in_second in signs_of_the_key:
        if in_first != in_second:
            return (first, second) if in_first else (second, first)
    raise MaskcError(
        f"cannot tell whether {first.name} or {second.name} is the key of {signature.name}: "
        "make the block public, or call the key `key`"
    )
