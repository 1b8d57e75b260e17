"""Makes calls of an export from the cases of some files, and judges their results."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from maskc.compiler.control.staging import needs_control
from maskc.compiler.frontend.library import select_one
from maskc.compiler.frontend.program import Parameter, Program, Signature
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.vectors.field_map import Expect, Expected, FieldMap
from maskc.vectors.files import read_cases
from maskc.vectors.outcomes import Outcome, interpreted
from maskc.vectors.plain_values import Value, in_order, in_range
from maskc.vectors.records import FAIL, Record, Skip
from maskc.vectors.results import Failure, VectorResults, blame

_ECB_FIELDS = ("KEY", "PLAINTEXT", "CIPHERTEXT")
_INVERSE = "_decrypt"  # ends the name of a cipher's inverse
_OR_MAP = "or map the fields with --field and --expect"


@dataclass(frozen=True)
class _Case:
    signature: Signature
    calls: list[list[Value]]  # the arguments of each
    expected: list[Expected] | None  # None if it must be rejected
    location: Location

    def verdict(self, outcomes: Sequence[Outcome]) -> tuple[bytes, ...] | str:
        """The first error, or what to hold against each of `expected`."""
        results = [each for each in outcomes if not isinstance(each, str)]
        if len(results) < len(outcomes):
            return next(each for each in outcomes if isinstance(each, str))
        parts = (each.positions for each in self.expected or ())
        return tuple(b"".join(call[at] for call in results for at in positions) for positions in parts)

    def is_right(self, verdict: tuple[bytes, ...] | str) -> bool:
        if self.expected is None:
            return isinstance(verdict, str)
        return verdict == tuple(each.value for each in self.expected)


class Suite:
    """The cases of some files that fit the export `name`.

    Unless `fields`, `expect` or the parameters' names say otherwise, it is a block cipher in ECB mode.
    Decryption cases then go to the export `NAME_decrypt`, if there is one. If `name` is itself that of an
    inverse, every case is run backwards. Without a name, the size of each case's key picks the cipher.
    """

    def __init__(
        self,
        program: Program,
        name: str | None,
        paths: Iterable[Path],
        fields: Mapping[str, str] = {},
        expect: Expect = None,
    ) -> None:
        self._program = program
        may_pick = name is None and not fields and expect is None and len(program.exports) > 1
        self._ciphers = _ciphers(program) if may_pick else []
        if self._ciphers:
            self._cases, self._skips = read_cases(paths, program.path.name, self._case_by_key)
        else:
            self._signature = select_one(program, name)
            self._map = FieldMap(self._signature, fields, expect)
            self._cases, self._skips = read_cases(paths, self._signature.name, self._case)

    @property
    def calls(self) -> list[tuple[str, list[Value]]]:
        """Each is an export and its arguments."""
        return [(case.signature.name, call) for case in self._cases for call in case.calls]

    def judge(self, outcomes: Sequence[Outcome]) -> VectorResults:
        """Takes that of each of `calls`."""
        remaining = iter(outcomes)
        verdicts = [(case, case.verdict(list(islice(remaining, len(case.calls))))) for case in self._cases]
        failures = [self._failure(case, verdict) for case, verdict in verdicts if not case.is_right(verdict)]
        return VectorResults(len(self._cases) - len(failures), tuple(failures), self._skips)

    def _failure(self, case: _Case, actual: tuple[bytes, ...] | str) -> Failure:
        plain = case.verdict([interpreted(self._program, case.signature, call) for call in case.calls])
        fault = blame(plain if case.is_right(plain) else None, actual, plain)
        if case.expected is None:
            at = case.location
            return Failure(at.file, at.line, at.column, b"", b"", b"", fault, "a case to reject is accepted")
        reason, part = f"it returned {actual}", 0
        if not isinstance(actual, str):
            part = next(n for n, each in enumerate(case.expected) if each.value != actual[n])
            name = case.signature.results[case.expected[part].positions[0]].name
            reason = f"wrong {name}" if case.expected[1:] else "wrong answer"
        given = (b"" if isinstance(each, str) else each[part] for each in (actual, plain))
        _, wanted, at = case.expected[part]
        return Failure(at.file, at.line, at.column, wanted, next(given), next(given), fault, reason)

    def _case(self, record: Record) -> _Case:
        signature = self._signature
        is_ecb = (
            len(signature.parameters) == 2
            and _is_of_blocks(signature)
            and any(map(record.get, _ECB_FIELDS[1:]))
        )
        if self._map.is_given or (self._map.fits(record) and not is_ecb) or not _is_of_blocks(signature):
            rejects = FAIL in record.entries
            if rejects and not needs_control(self._program, signature.name):
                raise Skip("the case is one to reject, so it has no answer")
            calls = [self._map.arguments(record)]
            return _Case(signature, calls, None if rejects else self._map.expected(record), record.location)
        _roles(signature)
        return self._ecb_case(signature, record, _ecb_values(record))

    def _case_by_key(self, record: Record) -> _Case:
        values = _ecb_values(record)
        size = len(values["KEY"])
        fitting = [each for each in self._ciphers if _sizes(each)[0] == size]
        if not fitting:
            raise Skip(f"no export takes a KEY of {size} bytes and a block")
        if len(fitting) > 1:
            names = ", ".join(each.name for each in fitting)
            raise MaskcError(f"several exports take a key of {size} bytes; choose one with --fn: {names}")
        return self._ecb_case(fitting[0], record, values)

    def _ecb_case(self, cipher: Signature, record: Record, values: Mapping[str, bytes]) -> _Case:
        is_inverse = cipher.name.endswith(_INVERSE)
        if not record.decrypts and not is_inverse:
            return _case(cipher, record, values, "PLAINTEXT", "CIPHERTEXT")
        inverse = cipher if is_inverse else self._program.exports.get(cipher.name + _INVERSE)
        if inverse is None:
            raise Skip("decryption")
        if _sizes(inverse) != _sizes(cipher):
            raise SourceError(
                inverse.at, f"to undo {cipher.name}, this needs a key, a block and a result of the same sizes"
            )
        return _case(inverse, record, values, "CIPHERTEXT", "PLAINTEXT")


def _ciphers(program: Program) -> list[Signature]:
    """The exports that take a key and a block, and give a block. An inverse is reached through its cipher."""
    found = []
    for name, signature in program.exports.items():
        with suppress(MaskcError):
            _, block, result = _sizes(signature)
            if (
                block == result
                and _is_of_blocks(signature)
                and not (name.endswith(_INVERSE) and name[: -len(_INVERSE)] in program.exports)
            ):
                found.append(signature)
    return found


def _ecb_values(record: Record) -> dict[str, bytes]:
    record.require(("ECB",), _ECB_FIELDS, "belongs to a mode other than ECB, or needs --field")
    return {name: record[name].to_bytes() for name in _ECB_FIELDS}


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
    calls = [in_order(signature, {key_role.name: key, block_role.name: block}) for block in blocks]
    return _Case(signature, calls, [Expected((0,), expected, location)], location)


def _is_of_blocks(signature: Signature) -> bool:
    """Whether it has one result, and all its sizes are fixed."""
    slots = *signature.parameters, *signature.results
    return len(signature.results) == 1 and not any(each.is_sequence or each.is_integer for each in slots)


def _sizes(signature: Signature) -> list[int]:
    return [parameter.shape.size for parameter in (*_roles(signature), signature.result)]


def _roles(signature: Signature) -> tuple[Parameter, Parameter]:
    """Which parameter takes KEY and which PLAINTEXT."""
    if len(signature.parameters) != 2:
        raise MaskcError(
            f"known answers need a function of a key and a block, "
            f"but {signature.name} has {len(signature.parameters)} parameter(s); "
            f"name them after the fields, {_OR_MAP}"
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
        f"make the block public, call the key `key`, {_OR_MAP}"
    )
