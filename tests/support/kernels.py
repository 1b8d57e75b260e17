"""Links a translation's Cortex-M4 kernels alone, and lays out their arguments."""

from maskc.proof.machine_code import MachineCode, linked
from maskc.verify.machine import Image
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
