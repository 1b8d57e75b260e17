"""`maskc faults --skips`: what comes of skipping one instruction of a call, in its machine code."""

import random
from collections import Counter
from collections.abc import Iterable

from maskc.api import make_api
from maskc.compiler.frontend.program import Program
from maskc.compiler.options import Options
from maskc.core.support.errors import MaskcError
from maskc.core.support.toolchain import ARM_CC, scratch_folder
from maskc.firmware.boards import MPS2_AN386
from maskc.lab.skips import Ending, SkipOutcomes, SkippingMachine
from maskc.verify.machine import Image


def skip_campaign(program: Program, function: str, options: Options, skips: int, seed: int) -> SkipOutcomes:
    """No instruction is skipped twice, so with `skips` large enough each is tried."""
    call, picks = SkippableCall(program, function, options, seed), random.Random(seed)
    counts = Counter(call.endings(picks.sample(range(call.steps), min(skips, call.steps))).values())
    return SkipOutcomes(call.steps, counts.total(), **{ending.value: counts[ending] for ending in Ending})


class SkippableCall:
    """One export with its C wrapper, on one random input."""

    def __init__(self, program: Program, function: str, options: Options, seed: int) -> None:
        if not options.promises.is_assembly:
            raise MaskcError("--skips needs the Cortex-M4 target")
        ARM_CC.find()
        api = make_api(program, [function], options, "masked")
        export, values = api.exports[function], random.Random(seed)
        if export.phases:
            raise MaskcError("--skips takes no scheme whose exports are two calls")
        with scratch_folder() as folder:
            image = Image.load(MPS2_AN386.link_harness(api, export, folder))
        self._machine = machine = SkippingMachine(image, seed)
        self._outputs = [(each, machine.allocate(bytes(each.size))) for each in export.results]
        self._plain = machine.allocate(bytes(max(each.buffer.shape.size for each in export.results)))
        addresses = []
        for argument in export.inputs:
            shape = argument.buffer.shape
            elements = (values.getrandbits(shape.scalar.bits) for _ in range(shape.count))
            addresses.append(
                machine.allocate(b"".join(x.to_bytes(shape.scalar.size, "little") for x in elements))
            )
            if argument.type:
                plain, addresses[-1] = addresses[-1], machine.allocate(bytes(argument.buffer.size))
                machine.call(argument.type.functions["share"].name, addresses[-1], plain, machine.rng)
        self._symbol, self._arguments = (
            export.name,
            (*(at for _, at in self._outputs), *addresses, machine.rng),
        )
        self.steps = machine.count_steps(self._symbol, *self._arguments)
        self._expected = self._plain_result()

    def endings(self, steps: Iterable[int]) -> dict[int, Ending]:
        """By the number of the instruction that is skipped, in the order of execution."""
        # What the call before left must not stand in for a store that is skipped.
        for result, address in self._outputs:
            self._machine.write(address, bytes(result.size))
        return self._machine.try_skips(steps, self._judge, self._symbol, *self._arguments)

    def _plain_result(self) -> bytes | None:
        """All, joined. None if a recombine function refuses one."""
        machine, joined = self._machine, b""
        for result, address in self._outputs:
            if result.type:
                if machine.call(
                    result.type.functions["recombine"].name, self._plain, address, machine.rng
                ).result:
                    return None
                address = self._plain
            joined += machine.read(address, result.buffer.shape.size)
        return joined

    def _judge(self) -> Ending:
        if (result := self._plain_result()) is None:
            return Ending.DEFERRED
        return Ending.HARMLESS if result == self._expected else Ending.UNDETECTED
