"""Prices one message by running a mode's first script on the machine model."""

import random
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from maskc.capi.declarations import Api
from maskc.core.support.errors import MaskcError, SourceError
from maskc.firmware.cost import MODEL, measure_script
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.samples import check_message_bytes
from maskc.firmware.script import Answer, Call, status_name
from maskc.modes.library import ModeRequest


@dataclass(frozen=True)
class MessageCost:
    """docs/reference/modes.md says what each figure counts."""

    mode: str
    scheme: str
    key_bits: int
    message_bytes: int
    cycles: int
    cycles_per_byte: float
    cycles_pessimistic: int
    random_bytes: int
    code_bytes: int
    ram_bytes: int
    context_bytes: int
    output_bytes: int
    setup_cycles: int
    setup_random_bytes: int
    interrupts_off_cycles: int
    model: str = MODEL
    table_ram_bytes: int = 0  # a part of `ram_bytes`
    rng: str | None = None  # the rest are with the time inside this generator
    total_cycles: int | None = None
    total_cycles_pessimistic: int | None = None
    total_cycles_per_byte: float | None = None


class Sample(NamedTuple):
    """The calls for one message of random bytes. The last is the message, and the others set it up."""

    request: ModeRequest  # of just those exports
    calls: list[Call]
    answers: list[Answer]  # of the interpreter
    key_bits: int


def sample(request: ModeRequest, size: int, command: str = "bench") -> Sample:
    """With the shortest key, unless the mode's table gives another size."""
    mode, generator = request.only_mode(command), random.Random(0)
    check_message_bytes(size)
    if not (mode.scripts and mode.message):
        raise MaskcError(f"{mode.table} must say what a message is, in [scripts] and [bench]")
    sizes = mode.bench_sizes | dict.fromkeys(mode.same_length * (mode.message in mode.same_length), size)
    sizes[mode.message] = size
    steps, function = mode.scripts[0].steps, next(iter(mode.functions), "")
    for step in steps:
        if step.named_by and (offered := step.sizes(request.functions, function)):
            sizes.setdefault(step.named_by[0], min(map(int, offered)) // 8)
    values = {name: generator.randbytes(count) for name, count in sizes.items()}
    calls = []
    for step in steps:
        for name in sorted(step.reads - values.keys()):
            raise SourceError(step.at, f"[bench] gives no size for `{name}`")
        if (export := step.name(values, function)) not in request.functions:
            raise SourceError(step.at, f"the mode exports no `{export}`")
        if misfit := step.misfit(request.program.exports[export], values):
            raise MaskcError(f"--mode {mode.name} takes no {misfit[0]} of {sizes[misfit[0]]} bytes")
        calls += [Call(export, arguments) for arguments in step.calls(values, generator)]
    request = request.calling(calls)
    answers = interpret_calls(request.program, calls)
    for call, answer in zip(calls, answers, strict=True):
        if answer.status:
            raise MaskcError(
                f"--mode {mode.name} takes no message of {size} bytes: "
                f"{call.export} gives {status_name(answer.status)}"
            )
    return Sample(request, calls, answers, 8 * sizes.get("key", 0))


def measure(message: Sample, size: int, api: Api, rng: str | None = None) -> MessageCost:
    """A figure is given only for code that has just computed what the interpreter does.

    `api` is that of the sample's request.
    """
    request, mode = message.request, message.request.modes[0].name
    cost, answers = measure_script(api, message.calls, rng)
    if answers != message.answers:
        raise RuntimeError(f"the masked code of {mode} disagrees with the interpreter")
    own: dict[str, Any] = {
        "mode": mode,
        "scheme": request.options.description,
        "key_bits": message.key_bits,
        "message_bytes": size,
        "cycles_per_byte": round(cost.cycles / size, 1),
        "total_cycles_per_byte": cost.total_cycles and round(cost.total_cycles / size, 1),
    }
    own |= {each.name: getattr(cost, each.name) for each in fields(MessageCost) if each.name not in own}
    return MessageCost(**own)
