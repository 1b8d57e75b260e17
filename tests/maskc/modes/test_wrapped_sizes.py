"""A size that has wrapped round, on a core where every standard's limit is out of reach of a `size_t`."""

import pytest

from maskc import Mode
from maskc.firmware.cost import Caller
from support.compiling import needs_arm
from support.mode_library import ERROR_LENGTH, TOY_CIPHER, link_for_the_model, make_api

pytestmark = needs_arm

# The second is below PTRDIFF_MAX, but runs past the end of memory from where the model puts its buffers.
SIZES = (10 - 16, 0x7FFFFFFF)


@pytest.mark.parametrize("mode", [pytest.param("gcm", marks=pytest.mark.full), "ctr", "ascon"])
def test_it_is_refused_with_nothing_written(tmp_path, mode):
    (tmp_path / "own.mask").write_text(TOY_CIPHER)
    source, bits = ("ascon", 128) if mode == "ascon" else (tmp_path / "own.mask", 192)
    image = link_for_the_model(make_api(source, Mode(mode, key_bits=bits), target="c"), tmp_path, ["-O0"])
    caller, context = Caller(image), image.symbol("context")
    machine = caller.machine
    text, tag, other = (machine.allocate(b"\xa5" * 64) for _ in range(3))

    def calls(size):
        yield "update", text, text, size
        if mode == "ctr":
            yield "crypt", text, other, text, size
            return
        yield from (("start", other, size), ("aad", other, size), ("finish", tag, size))
        for name in ("encrypt", "decrypt"):
            for sizes in (size, 16, 0, 16), (16, size, 0, 16), (16, 16, size, 16), (16, 16, 0, size):
                yield (
                    name,
                    text,
                    *(x for pair in zip((tag, other, other, text), sizes, strict=True) for x in pair),
                )

    for _ in "without a key", "with one":
        before = machine.read(context.address, context.size)
        for name, *arguments in (call for size in SIZES for call in calls(size)):
            assert machine.call(f"m_{name}", context.address, *arguments, other).result == ERROR_LENGTH, name
            assert machine.read(text, 64) + machine.read(tag, 64) == b"\xa5" * 128
            assert machine.read(context.address, context.size) == before
        caller.call_symbol(f"m_set_key{bits}", context.address, other)
