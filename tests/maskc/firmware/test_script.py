"""Scripts of calls, on QEMU and on the host."""

import re
from dataclasses import replace

import pytest

from maskc import MaskcError
from maskc.capi.declarations import Api
from maskc.core.control import Status
from maskc.firmware.cost import measure_script
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.runners import run_script
from maskc.firmware.script import Call
from support import packets
from support.c_programs import translate

SET_KEY, WORDS, TEXT = Call("set_key", [packets.KEY]), bytes(range(20)), bytes(range(50, 59))
SEAL = Call("seal", [3, b"ab", TEXT])
SCRIPT = [
    (SEAL, Status.ORDER, bytes(9), bytes(3)),
    (SET_KEY, 0),
    (Call("refresh_every", [1]), 0),
    (SEAL, 0, *packets.sealed(3, b"ab", TEXT)),
    (replace(SEAL, in_place=True), 0, *packets.sealed(3, b"ab", TEXT)),
    (replace(SEAL, failing_draw=1, in_place=True), 1, bytes(9), bytes(3)),
    (Call("seal", [5, b"", TEXT], in_place=True), Status.LENGTH, TEXT, b"\xa5" * 5),
    (Call("seal", [1 << 40, b"", b""]), Status.LENGTH, b"", b""),
    (Call("seal", [2, b"", b""]), 0, b"", packets.PAD[:2]),
    (replace(SEAL, fresh=True), Status.ORDER, bytes(9), bytes(3)),
    (SET_KEY, 0),
    (Call("wipe"), 0),
    (SEAL, Status.ORDER, bytes(9), bytes(3)),
    (Call("pick", [4, WORDS]), 0, WORDS[16:]),
    (Call("pick", [5, WORDS]), Status.RANGE, bytes(4)),
    (Call("pick", [1 << 31, WORDS]), Status.LENGTH, b"\xa5" * 4),
    (Call("spread", [WORDS[:8], b"\2"]), 0, bytes([0, 1, 4, 5, 0, 0])),
    (Call("spread", [WORDS, b"\1"]), Status.LENGTH, bytes(10)),  # it had begun to write
    (Call("spread", [b"", b"\0"]), Status.LENGTH, b""),
    (Call("split", [b"abcd", b"    "], in_place=True), 0, b"ABCD", b"abcd", b"    "),
]


@pytest.mark.parametrize("target", ["armv7m", pytest.param("c", marks=pytest.mark.full)])
def test_each_kind_of_call(target):
    answers = run_script(packets.api(target), [call for call, *_ in SCRIPT])
    assert [(each.status, *each.results) for each in answers] == [tuple(rest) for _, *rest in SCRIPT]


def test_the_model_takes_the_same_steps_and_prices_the_last_call():
    api, longer = packets.api(), Call("seal", [3, b"ab", 2 * TEXT])
    (short, answers), (long, _) = (measure_script(api, [SET_KEY, call]) for call in (SEAL, longer))
    assert answers == interpret_calls(api.translation.program, [SET_KEY, SEAL])
    assert long.cycles > short.cycles and long.setup_cycles == short.setup_cycles > 0
    assert (long.input_bytes, long.output_bytes) == (20, 21)
    assert long.context_bytes < long.ram_bytes <= long.context_bytes + api.stack_bytes


@pytest.mark.full
def test_a_write_past_a_buffer_is_noticed():
    translation = packets.translation("c")
    head = rf"int {translation.control.entries['pick'].symbol}\([^)]*\)\s*{{"
    code = re.sub(head, r"\g<0> ((char *)arguments[0])[8] = 0;", translation.code)
    with pytest.raises(RuntimeError, match="pick wrote outside"):
        run_script(Api(replace(translation, code=code)), [Call("pick", [0, WORDS])])


def test_a_call_that_is_too_large_is_refused():
    with pytest.raises(MaskcError, match="the harness has 3,145,728"):
        run_script(packets.api(), [Call("seal", [1 << 30, b"", b""])])


@pytest.mark.full
@pytest.mark.parametrize("target", ["armv7m", "c"])
def test_kernels_get_their_sources_of_non_zero_masks(tmp_path, target):
    (tmp_path / "f.mask").write_text("""
        field F = GF(2^8, 0x11b)
        export fn f(x: secret F[]) -> secret F[len(x)] {
            let y: F[len(x)]
            for i in 0..len(x) { y[i] = x[i] ** 254 }
            return y
        }
    """)
    api = translate(tmp_path / "f.mask", scheme="multiplicative", target=target, effort=0)
    calls = [Call("f", [bytes(range(256))])]
    assert api.translation.control.sources[1:]
    assert run_script(api, calls) == interpret_calls(api.translation.program, calls)
