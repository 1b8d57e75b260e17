"""The calls that `bench` prices and `build` links, from the values that a user gives for some parameters."""

import logging
import random
from collections.abc import Mapping, Sequence

from maskc.capi.declarations import Api
from maskc.capi.job import Job
from maskc.capi.operands import bind
from maskc.compiler.control.staging import needs_control
from maskc.compiler.frontend.program import Parameter, Program
from maskc.core.control import Status
from maskc.core.interface import Shape
from maskc.core.support.errors import MaskcError
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.script import Answer, Call, status_name
from maskc.vectors.plain_values import Given, Value, checked

LONGEST_MESSAGE = 16384  # the model runs some hundred thousand cycles a second
BENCH_MESSAGE, BUILD_MESSAGE = 1024, 16  # without --message-bytes


def check_message_bytes(size: int) -> None:
    if not 1 <= size <= LONGEST_MESSAGE:
        raise MaskcError(f"--message-bytes is from 1 to {LONGEST_MESSAGE}, not {size}")


def refuse_with_mode(flags: Mapping[str, object]) -> None:
    for flag in filter(flags.get, flags):
        raise MaskcError(f"{flag} does not go with --mode")


def any_value(shape: Shape, source: random.Random, elements: int = 1) -> bytes:
    scalars = (source.getrandbits(shape.scalar.bits) for _ in range(elements * shape.count))
    return b"".join(each.to_bytes(shape.scalar.size, "little") for each in scalars)


def job_of(api: Api, calls: Sequence[Call]) -> Job:
    return Job([bind(api[call.export], call.arguments) for call in calls], [call.export for call in calls])


class Sample:
    """A call of each export of `setup`, and then of `export`. A value goes to each parameter of its name."""

    def __init__(
        self,
        program: Program,
        export: str,
        setup: Sequence[str],
        given: Mapping[str, Given],
        message_bytes: int | None,
        default_bytes: int,
    ) -> None:
        self._program, self._given = program, given
        self._signatures = [program.signature(name) for name in (*setup, export)]
        self.exports = list(dict.fromkeys(each.name for each in self._signatures))
        self._parameters = [each for signature in self._signatures for each in signature.parameters]
        self.has_control = needs_control(program, export)
        if not self.has_control and (setup or given):
            what = "--setup" if setup else "a value"
            raise MaskcError(f"{export} has no run-time control, so {what} would change nothing")
        names = dict.fromkeys(each.name for each in self._parameters)
        for name in given.keys() - names.keys():
            raise MaskcError(f"there is no parameter {name!r}; there are: {', '.join(names) or 'none'}")
        self.message_bytes = None
        if any(each.is_sequence and each.name not in given for each in self._parameters):
            self.message_bytes = default_bytes if message_bytes is None else message_bytes
            check_message_bytes(self.message_bytes)
        elif message_bytes is not None:
            raise MaskcError("--message-bytes needs --mode, or an export with a sequence that has no value")
        source = random.Random(0)
        self.calls = [
            Call(each.name, [self._value(parameter, source) for parameter in each.parameters])
            for each in self._signatures
        ]

    def answers(self) -> list[Answer]:
        """Of the interpreter, for `bench`. The cost may depend on any public word, so none is guessed."""
        for each in filter(self._is_open_word, self._parameters):
            raise MaskcError(
                f"the cost may depend on `{each.name}`, so it needs a value: give {each.name}=HEX"
            )
        answers = interpret_calls(self._program, self.calls)
        if failure := self._failure(answers):
            raise MaskcError(failure)
        return answers

    def warn_if_refused(self) -> None:
        """For `build`. Other errors depend on the bytes of a request."""
        answers = interpret_calls(self._program, self.calls) if self.has_control else []
        if next((each.status for each in answers if each.status), 0) in (Status.ORDER, Status.LENGTH):
            logging.getLogger("maskc").warning("warning: %s", self._failure(answers))

    def job(self, api: Api) -> Job:
        for entry in api.entries.values():
            for name in (each.buffer.name for each in entry.sizing if each.buffer.name not in self._given):
                raise MaskcError(f"`{name}` decides a result's length, which a build fixes: give {name}=HEX")
        return job_of(api, self.calls)

    @property
    def assignments(self) -> list[str]:
        """For a command that gives the same calls. Of a secret, only the length is kept."""
        texts = {}
        for each in (each for each in self._parameters if each.name in self._given):
            value = checked(each, self._given[each.name])
            texts[each.name] = (
                value if isinstance(value, int) else "00" * len(value) if each.secret else value.hex()
            )
        return [f"{name}={text}" for name, text in texts.items()]

    def _is_open_word(self, each: Parameter) -> bool:
        is_word = not (each.secret or each.is_sequence or each.shape.dimensions)
        return self.has_control and is_word and each.name not in self._given

    def _value(self, parameter: Parameter, source: random.Random) -> Value:
        name, shape = parameter.name, parameter.shape
        if name in self._given:
            return checked(parameter, self._given[name])
        if parameter.is_integer:
            raise MaskcError(f"`{name}` is an int, so it needs a value: give {name}=NUMBER")
        if self._is_open_word(parameter):
            return bytes(shape.size)
        elements, rest = divmod(self.message_bytes or 0, shape.size) if parameter.is_sequence else (1, 0)
        if rest:
            raise MaskcError(
                f"each element of `{name}` has {shape.size} bytes: give --message-bytes a multiple of that, "
                f"or give {name}=HEX"
            )
        return any_value(shape, source, elements)

    def _failure(self, answers: Sequence[Answer]) -> str | None:
        for call, answer in zip(self.calls, answers, strict=True):
            if answer.status:
                advice = "--setup EXPORT calls another first" if answer.status == Status.ORDER else None
                return (
                    f"{call.export} fails with {status_name(answer.status)}; "
                    f"{advice or 'NAME=VALUE gives a parameter another value or length'}"
                )
        return None
