"""CBC, CCM, KW, CMAC, HMAC, SHA-3 and SHAKE: in the interpreter and on the host, and at length on QEMU."""

from functools import cache
from itertools import product

import pytest

import maskc
from maskc.core.control import Status
from maskc.core.verdict import Verdict
from maskc.firmware.cost import measure_script
from maskc.firmware.interpreted import interpret_calls
from maskc.firmware.runners import run_script
from maskc.firmware.script import Call
from support import SHARED, needs_shared
from support import mode_stories as tell
from support.mode_library import request_for
from support.mode_stories import Story

EXAMPLES = dict.fromkeys(["cbc", "ccm", "kw", "cmac"], "aes_bitsliced")
EXAMPLES |= {"hmac": "sha256", "sha3": "keccak", "shake": "keccak"}
KEY_BITS = (128, 192, 256)


@cache
def request(mode, example=None, **options):
    return request_for(example or EXAMPLES[mode], mode, **options)


def told(*parts):
    story = Story()
    for part, *sizes in parts:
        part(story, *sizes)
    return story


def interpret(story, mode, example=None):
    story.check(interpret_calls(request(mode, example).program, story.calls), has_buffers=False)


def run(story, mode, example=None, **options):
    story.check(run_script(request(mode, example, **options).calling(story.calls).api("m"), story.calls))


SHORT = {
    "cbc": [(tell.cbc, 192, 48)],
    "ccm": [(tell.ccm, 128, 12, 20, 35, 8)],
    "kw": [(tell.kw, 128, 16, "128")],
    "cmac": [(tell.cmac, 256, 33, 16), (tell.cmac, 128, 16, 5)],
    "hmac": [(tell.hmac, 70, 60, 20), (tell.sha256, 56, "hash_revealed")],
    "sha3": [(tell.sha3, 384, 104)],
    "shake": [(tell.shake, 128, 167, 200)],
}
# Sizes on both sides of each boundary of a block, of the padding, and of an encoding.
LONG = {
    "cbc": [(tell.cbc, *each) for each in product(KEY_BITS, (0, 16, 32, 48, 160))],
    "ccm": [
        (tell.ccm, KEY_BITS[at % 3], 7 + at % 7, aad_size, size, 4 + 2 * (at // 3 % 7))
        for at, (aad_size, size) in enumerate(product((0, 1, 13, 14, 15, 30), (0, 1, 16, 17, 48, 300)))
    ],
    "kw": [
        *((tell.kw, *each) for each in product(KEY_BITS, (16, 24, 40))),
        *((tell.kw, outer, inner // 8, inner) for outer, inner in product(KEY_BITS, KEY_BITS)),
        (tell.kw, 128, 8 * 43),  # its steps count past 255
    ],
    "cmac": [(tell.cmac, KEY_BITS[size % 3], size, 4 + size % 13) for size in range(50)],
    "hmac": [
        *((tell.hmac, size, size, 4 + size % 29) for size in (0, 1, 55, 56, 63, 64, 65, 119, 120, 128, 200)),
        *((tell.sha256, *each) for each in product((0, 55, 56, 64, 130), ("hash", "hash_revealed"))),
    ],
    "sha3": [
        (tell.sha3, bits, size)
        for bits in (224, 256, 384, 512)
        for size in (0, 199 - bits // 4, 200 - bits // 4, 201 - bits // 4, 300)
    ],
    "shake": [
        (tell.shake, bits, size, output_size)
        for bits, rate in ((128, 168), (256, 136))
        for size, output_size in ((0, 0), (1, 1), (rate - 1, rate), (rate, rate + 1), (rate + 1, 500))
    ],
}


@pytest.mark.parametrize("mode", SHORT)
def test_whole_and_in_pieces(mode):
    interpret(told(*SHORT[mode]), mode)


@pytest.mark.parametrize("blocks", [1, pytest.param(3, marks=pytest.mark.full)])
def test_ccm_takes_any_batch(tmp_path, blocks):
    (tmp_path / "own.mask").write_text(f"""
        use "aes_bitsliced" as aes
        const MODE_BLOCKS = {blocks}
        fn mode_expand_key128(key: u32[4]) -> u32[11][8] {{ return aes.mode_expand_key128(key) }}
        fn mode_encrypt128(keys: u32[11][8], b: u32[{blocks}][4]) -> u32[{blocks}][4] {{
            for i in 0..{blocks} {{ b[i] = aes.mode_encrypt128(keys, [b[i], b[i]])[0] }}
            return b
        }}
    """)
    interpret(told((tell.ccm, 128, 7, 1, 17, 16)), "ccm", tmp_path / "own.mask")


LENGTH, ORDER = Status.LENGTH, Status.ORDER
KEY, IV, NONCE = ("set_key128", bytes(16)), bytes(16), bytes(13)
MISUSES = [
    ("cbc", ORDER, [("encrypt", IV, bytes(16))]),
    ("cbc", LENGTH, [KEY, ("decrypt", IV, bytes(17))]),
    ("cbc", ORDER, [KEY, ("encrypt_update", b"")]),
    ("cbc", ORDER, [KEY, ("start", IV), ("encrypt_update", b""), ("decrypt_update", b"")]),
    ("cbc", ORDER, [KEY, ("start", IV), ("finish",), ("finish",)]),
    ("ccm", LENGTH, [KEY, ("start", 16, 0, 0, bytes(6))]),
    ("ccm", LENGTH, [KEY, ("start", 16, 0, 0, bytes(14))]),
    ("ccm", LENGTH, [KEY, ("start", 13, 0, 0, NONCE)]),
    ("ccm", LENGTH, [KEY, ("start", 8, 0, 0, NONCE)]),
    ("ccm", LENGTH, [KEY, ("start", 16, 0, 0xFFFF, NONCE), ("start", 16, 0, 0x10000, NONCE)]),
    ("ccm", LENGTH, [KEY, ("start", 16, 1, 0, NONCE), ("aad", bytes(2))]),
    ("ccm", LENGTH, [KEY, ("start", 16, 1, 1, NONCE), ("update", bytes(1))]),
    ("ccm", LENGTH, [KEY, ("start", 16, 0, 1, NONCE), ("update", bytes(2))]),
    ("ccm", LENGTH, [KEY, ("start", 16, 0, 1, NONCE), ("finish", 16)]),
    ("ccm", LENGTH, [KEY, ("start", 16, 0, 0, NONCE), ("finish", 14)]),
    ("ccm", ORDER, [KEY, ("decrypt_unverified_start", 16, 0, 0, NONCE), ("finish", 16)]),
    ("kw", ORDER, [("unwrap", bytes(24))]),
    ("kw", LENGTH, [KEY, ("wrap", bytes(8))]),
    ("kw", LENGTH, [KEY, ("wrap", bytes(20))]),
    ("kw", LENGTH, [KEY, ("unwrap", bytes(16))]),
    ("kw", LENGTH, [KEY, ("unwrap", bytes(7))]),
    ("cmac", LENGTH, [KEY, ("verify", b"", b"")]),
    ("cmac", LENGTH, [KEY, ("mac", 11, b"")]),
    ("cmac", LENGTH, [KEY, ("set_tag_size", 17)]),
    ("cmac", LENGTH, [KEY, ("mac", 16, b""), ("verify", bytes(12), b"")]),
    ("cmac", ORDER, [KEY, ("mac", 16, b""), ("finish", 16)]),
    ("hmac", ORDER, [("mac", 32, b"")]),
    ("hmac", LENGTH, [("set_key", b"k"), ("set_tag_size", 3)]),
    ("hmac", LENGTH, [("set_key", b"k"), ("mac", 33, b"")]),
    ("hmac", ORDER, [("set_key", b"k"), ("update", b"m")]),
    ("sha3", LENGTH, [("hash", 16, b"")]),
    ("sha3", LENGTH, [("start", 32), ("finish_revealed", 64)]),
    ("sha3", ORDER, [("start", 32), ("finish", 32), ("update", b"m")]),
    ("shake", ORDER, [("squeeze_revealed", 1)]),
    ("shake", ORDER, [("start128",), ("squeeze", 0), ("update", b"m")]),
]


def misuse(story, status, calls):
    for at, (export, *arguments) in enumerate(calls, start=1):
        story.call(export, *arguments, status=status * (at == len(calls)), fresh=at == 1)


@pytest.mark.parametrize(("mode", "status", "calls"), MISUSES)
def test_the_last_call_is_refused(mode, status, calls):
    interpret(told((misuse, status, calls)), mode)


@pytest.mark.full
@pytest.mark.parametrize(("mode", "order"), [*product(LONG, [1]), ("cbc", 2), ("kw", 2)])
def test_the_masked_code_at_every_boundary(mode, order):
    misuses = [(misuse, status, calls) for own, status, calls in MISUSES if own == mode]
    run(told(*misuses, *LONG[mode]), mode, order=order)


@pytest.mark.full
@pytest.mark.parametrize("mode", SHORT)
def test_the_code_for_size(mode):
    run(told(*SHORT[mode]), mode, optimize="size")


@pytest.mark.full
def test_ccm_on_both_sides_of_its_long_form_for_associated_data():
    run(told(*((tell.ccm, 128, 13, size, 5, 16) for size in (0xFEFF, 0xFF00))), "ccm", target="c")


@pytest.mark.full
@pytest.mark.parametrize("mode", ["cbc", "ccm", "kw", "cmac"])
def test_the_cipher_in_a_field(mode):
    run(told(*SHORT[mode]), mode, "aes", scheme="ipm")


@pytest.mark.full
@needs_shared
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    ("mode", "cases"), [("ccm", 1431), ("cmac", 591), ("hmac", 277), ("sha3", 219), ("shake", 699)]
)
def test_nists_files(mode, cases, order):
    files = sorted((SHARED / "vectors" / mode).glob("*.rsp"))
    results = maskc.run_vectors(
        EXAMPLES[mode], *files, mode=mode, options=maskc.Options(order=order, effort=0)
    )
    assert (results.passed, results.failed, results.skipped) == (cases, 0, 0)


@pytest.mark.full
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("mode", EXAMPLES)
def test_the_machine_code_is_secure(mode, order):
    options = maskc.Options(order=order, effort=0)
    assert (
        maskc.verify_program(EXAMPLES[mode], mode=mode, options=options, binary=True).verdict
        is Verdict.SECURE
    )


@pytest.mark.full
@pytest.mark.parametrize(
    ("mode", "export", "first"),
    [
        ("cbc", "decrypt", [IV]),
        ("ccm", "encrypt", [16, NONCE, b""]),
        ("kw", "wrap", []),
        ("cmac", "mac", [16]),
        ("hmac", "mac", [32]),
        ("sha3", "hash", [64]),
        ("shake", "hash256", [32]),
    ],
)
def test_the_stack_does_not_grow_with_the_message(mode, export, first):
    key = {"hmac": [Call("set_key", [b"k"])], "sha3": [], "shake": []}.get(mode, [Call(KEY[0], KEY[1:])])
    sizes = (16, 48) if mode == "kw" else (48, 208)
    short, long = ([*key, Call(export, [*first, bytes(size)])] for size in sizes)
    api = request(mode).calling(short).api("m")
    short, long = (measure_script(api, calls)[0] for calls in (short, long))
    assert long.cycles > short.cycles
    assert long.ram_bytes == short.ram_bytes
