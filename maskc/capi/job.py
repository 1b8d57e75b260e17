"""What a firmware does on each request: some calls that set up a context, and then the one that counts."""

from collections.abc import Sequence
from typing import NamedTuple

from maskc.capi.entries import CEntry
from maskc.capi.operands import BoundCall, Operand


class FirmwareParameter(NamedTuple):
    name: str
    secret: bool
    offset: int  # in the plain bytes of all parameters
    size: int
    element_bits: int


class Place(NamedTuple):
    """Of an operand's plain bytes, and of its shares."""

    operand: Operand
    plain: str
    shares: str


class Job:
    """The calls fix each `int` and each length, with what decides it. The rest comes with a request."""

    def __init__(self, calls: Sequence[BoundCall], names: Sequence[str]) -> None:
        self.calls, self.names = calls, names
        self.parameters: list[FirmwareParameter] = []
        self.places: list[dict[str, Place]] = [{} for _ in calls]  # by the argument's name
        self.input_bytes = self.output_bytes = self.spare_bytes = 0  # the last for the results of the set-up
        for number, call in enumerate(calls):
            for operand in call.inputs:
                self._add_input(number, operand)
            for operand in call.results:
                self._add_result(number, operand)

    def _add_input(self, number: int, operand: Operand) -> None:
        export, buffer = self.calls[number].export, operand.argument.buffer
        if isinstance(export, CEntry) and operand.argument in export.sizing:
            literal = "".join(f"\\x{byte:02x}" for byte in operand.plain)
            self._place(number, operand, f'(const uint8_t *)"{literal}"')
            return
        self._place(number, operand, f"maskc_input + {self.input_bytes}")
        if operand.size:
            later = (each.argument.buffer.name for call in self.calls[number + 1 :] for each in call.inputs)
            name = f"{self.names[number]}.{buffer.name}" if buffer.name in later else buffer.name
            facts = bool(buffer.shares), self.input_bytes, operand.plain_size, buffer.shape.scalar.bits
            self.parameters.append(FirmwareParameter(name, *facts))
            self.input_bytes += operand.plain_size

    def _add_result(self, number: int, operand: Operand) -> None:
        if number == len(self.calls) - 1:
            self._place(number, operand, f"maskc_output + {self.output_bytes}")
            self.output_bytes += operand.plain_size
        else:
            self._place(number, operand, f"maskc_spare + {self.spare_bytes}")
            self.spare_bytes += operand.plain_size

    @property
    def secret_inputs(self) -> list[Place]:
        pairs = zip(self.calls, self.places, strict=True)
        return [at[each.argument.name] for call, at in pairs for each in call.inputs if _has_shares(each)]

    @property
    def secret_results(self) -> list[Place]:
        return [self.places[-1][each.argument.name] for each in self.calls[-1].results if _has_shares(each)]

    def _place(self, number: int, operand: Operand, plain: str) -> None:
        name = operand.argument.name
        self.places[number][name] = Place(operand, plain, f"maskc_{name}_shares{number or ''}")


def _has_shares(operand: Operand) -> bool:
    return bool(operand.argument.type and operand.elements)
