"""Which field of a case goes to which parameter of an export, and which is its answer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from maskc.compiler.frontend.program import Parameter, Signature
from maskc.core.support.errors import Location, MaskcError, SourceError
from maskc.vectors.plain_values import Value, checked, has_size, in_range
from maskc.vectors.records import Record, Skip

_MOST_LISTED = 12


Expect = str | Mapping[str, str] | None  # the field of all results, or of some by name


class Expected(NamedTuple):
    """What a case says of some results, one after another."""

    positions: Sequence[int]
    value: bytes
    location: Location


class FieldMap:
    """A parameter takes the field of its own name, unless `fields` names others. `A+B` joins two.

    So does each of several results, unless there is `expect`.
    """

    def __init__(self, signature: Signature, fields: Mapping[str, str], expect: Expect) -> None:
        self._signature = signature
        self.is_given = bool(fields) or expect is not None
        names = _names(signature, signature.parameters, fields, "--field", "parameter")
        self._inputs = {name: _split(fields.get(name, name), "--field") for name in names}
        self._used = [name for each in self._inputs.values() for name in each]
        by_result = {} if expect is None or isinstance(expect, str) else expect
        results = _names(signature, signature.results, by_result, "--expect", "result")
        self._answers: dict[Sequence[int], list[str]] = {
            (results.index(name),): _split(text, "--expect") for name, text in by_result.items()
        }
        if isinstance(expect, str):
            self._answers[range(len(results))] = _split(expect, "--expect")

    def fits(self, record: Record) -> bool:
        return all(record.get(name) or name in record.settings for name in self._used)

    def arguments(self, record: Record) -> list[Value]:
        values: list[Value] = []
        for each in self._signature.parameters:
            names, flag = self._inputs[each.name], f"--field {each.name}=FIELD"
            if each.is_integer:
                values.append(_number(record, "+".join(names), each, flag))
            else:
                values.append(_value(record, names, [each], each.name, flag))
        return values

    def expected(self, record: Record) -> list[Expected]:
        results, found = self._signature.results, []
        for positions, names in (self._answers or self._by_default(record)).items():
            own = [results[position] for position in positions]
            is_one_of_several = len(own) == 1 < len(results)
            role = own[0].name if is_one_of_several else "the result" + "s" * (len(own) != 1)
            flag = f"--expect {role}=FIELD" if is_one_of_several else "--expect FIELD"
            value = _value(record, names, own, role, flag)
            found.append(Expected(positions, value, record[names[0]].location))
        return found

    def _by_default(self, record: Record) -> dict[Sequence[int], list[str]]:
        results = self._signature.results
        if len(results) != 1:
            return {(position,): [each.name.upper()] for position, each in enumerate(results)}
        left = [name for name in _data(record) if name not in map(record.spelling, self._used)]
        if len(left) != 1 and record.get(own := results[0].name.upper()) and own != "RESULT":
            left = [own]
        if len(left) != 1:
            choice = f": it may be {' or '.join(left[:_MOST_LISTED])}" if left else record.advice
            raise SourceError(record.location, f"--expect must say which field is the answer{choice}")
        return {(0,): left}


def _names(
    signature: Signature, slots: Sequence[Parameter], given: Iterable[str], flag: str, kind: str
) -> list[str]:
    names = [each.name for each in slots]
    for name in given:
        if name not in names:
            has = ", ".join(names) or "none"
            raise MaskcError(f"{flag}: {signature.name} has no {kind} {name!r}; it has {has}")
    return names


def _split(text: str, flag: str) -> list[str]:
    names = [name.strip().upper() for name in text.split("+")]
    if not all(names):
        raise MaskcError(f"{flag} needs the name of a field, or several joined by +")
    return names


def _data(record: Record) -> list[str]:
    return [name for name in record.entries if name != "COUNT" and not name.endswith("LEN")]


def _missing(record: Record, name: str, flag: str) -> Skip:
    has = ", ".join(_data(record)[:_MOST_LISTED]) or "none"
    return Skip(f"there is no field {name} for {flag}; the case has {has}{record.advice}")


def _number(record: Record, name: str, parameter: Parameter, flag: str) -> Value:
    entry = record.get(name)
    if not (entry or name in record.settings):
        raise _missing(record, name, flag)
    text = entry.value if entry and entry.value is not None else record.settings.get(name, "")
    try:
        return checked(parameter, text)
    except MaskcError as error:
        raise SourceError((entry or record).location, f"{name} does not fit: {error}") from None


def _value(record: Record, names: list[str], slots: Sequence[Parameter], role: str, flag: str) -> bytes:
    for name in names:
        if not record.get(name):
            raise _missing(record, name, flag)
    value, field = b"".join(record[name].to_bytes() for name in names), "+".join(names)
    size = sum(each.shape.size for each in slots)
    if not any(each.is_sequence for each in slots) and len(value) != size:
        raise Skip(f"{field} does not have the {size} bytes of {role}")
    if len(slots) == 1 and not has_size(slots[0], value):
        raise Skip(f"{field} is not whole elements of {role}, which have {size} bytes")
    if len(slots) == 1 and not in_range(slots[0].shape, value):
        raise Skip(f"{field} is outside the field of {role}")
    return value
