"""Links a translation's Cortex-M4 kernels alone, and lays out their arguments."""

import random

from maskc.core.interface import Direction, Purpose
from maskc.proof.machine_code import MachineCode, linked
from maskc.verify.machine import Image, Machine
from support.thumb import link


def link_kernels(folder, translation):
    (folder / "kernels.S").write_text(translation.code)
    return Image.load(link(folder / "kernels.S", folder / "kernels.elf"))


def any_value(rng, buffer):
    return [rng.getrandbits(buffer.shape.limb.bits) for _ in range(buffer.shape.limb_count)]


def laid_out(rng, buffer, limbs):
    """The bytes of a buffer that holds `limbs`: plain, or as fresh Boolean shares."""
    if not buffer.shares:
        return b"".join(limb.to_bytes(buffer.shape.limb.size, "little") for limb in limbs)
    masks = [any_value(rng, buffer) for _ in range(buffer.shares - 1)]
    for mask in masks:
        limbs = [limb ^ part for limb, part in zip(limbs, mask, strict=True)]
    return b"".join(
        x.to_bytes(4 * buffer.shape.limb.words, "little") for share in (limbs, *masks) for x in share
    )


def check_export(api, export, effort):
    with linked(api) as image:
        return MachineCode(api, image, effort).check(export)


class BareKernels:
    """Calls the kernels of a translation on the machine model, with no C around them."""

    def __init__(self, folder, translation):
        self.image, self._kernels = link_kernels(folder, translation), translation.kernels
        self._machine, self._random = Machine(self.image), random.Random(0)
        self._rng = self._machine.allocate(self._machine.host_function(self._fill).to_bytes(8, "little") * 2)

    def _fill(self, machine, context, words, count, _):
        machine.write(words, bytes(self._random.randrange(1, 256) for _ in range(4 * count)))
        return 0

    def call(self, kernel, *inputs):
        """The bytes of each buffer that it writes."""
        outputs = [buffer.size for buffer in kernel.buffers if buffer.direction is Direction.OUT]
        addresses = [self._machine.allocate(data) for data in (*map(bytes, outputs), *inputs)]
        assert self._machine.call(kernel.symbol, *addresses, self._rng).result == 0
        return [self._machine.read(*place) for place in zip(addresses, outputs, strict=False)]

    def helper(self, purpose, shape, data):
        kernel = next(k for k in self._kernels if (k.purpose, k.buffers[0].shape) == (purpose, shape))
        return self.call(kernel, data)[0]

    def on_plain_values(self, kernel, *values):
        given = zip((b for b in kernel.buffers if b.direction is Direction.IN), values, strict=True)
        inputs = [self.helper(Purpose.SHARE, b.shape, value) if b.shares else value for b, value in given]
        written = zip(kernel.buffers, self.call(kernel, *inputs), strict=False)
        return [self.helper(Purpose.RECOMBINE, b.shape, data) if b.shares else data for b, data in written]
