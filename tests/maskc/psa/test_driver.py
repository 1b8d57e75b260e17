"""The driver on QEMU, over a toy cipher and with stand-ins for the PSA headers."""

import json

import pytest

import maskc
from maskc.firmware import script
from maskc.firmware.interpreted import interpret_calls
from support.mode_library import TOY_CIPHER, flipped, request_for
from support.psa.calls import (
    CBC,
    CCM,
    CMAC,
    CTR,
    HMAC_KEY,
    NO_SOURCE,
    PKCS7,
    STAND_IN,
    Call,
    Status,
    bare_driver,
    compile_driver,
    import_key,
    shortened,
)

MODES = ["cbc", "ccm", "cmac"]
TOY = 0xA400
INVERSE = f"""
const PSA_KEY_TYPE = {TOY}

fn mode_decrypt192(k: u32[6], b: u32[3][4]) -> u32[3][4] {{
    for i in 0..3 {{
        let first = b[i][1] ^ k[5]
        let last = b[i][0] ^ k[4]
        b[i] = [first, b[i][2] ^ rotl(last, 5), b[i][3] ^ (first & last), last] ^ k[0..4]
    }}
    return b
}}
"""
KEY, NONCE, IV, AAD, TEXT = (
    bytes(range(1, 25)),
    b"twelve bytes",
    bytes(range(16)),
    b"header",
    bytes(range(37)),
)
IMPORT = import_key(KEY, key_type=TOY)
MAC = Call("mac_compute", (TEXT,), CMAC, 16)
LOOK = Call("key_buffer", room=64)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("psa") / "toy.mask"
    path.write_text(TOY_CIPHER + INVERSE)
    return path


@pytest.fixture(scope="module")
def driver(source):
    files = compile_driver(source, MODES, source.parent / "out", optimize="size")
    return bare_driver(files, source.parent, [*STAND_IN, "-O1"], on_qemu=True)


@pytest.fixture(scope="module")
def plainly(source):
    program = request_for(source, MODES).program

    def run(mode, export, *arguments):
        calls = [script.Call(f"{mode}_set_key192", [KEY]), script.Call(f"{mode}_{export}", arguments)]
        return b"".join(interpret_calls(program, calls)[-1].results)

    return run


def outputs(answers):
    assert {answer.status for answer in answers} == {Status.SUCCESS}
    return b"".join(answer.output for answer in answers)


def test_each_family_gives_what_its_mode_does(driver, plainly):
    sealed, tag = plainly("ccm", "encrypt", 16, NONCE, AAD, TEXT), plainly("cmac", "mac", 16, TEXT)
    padded = plainly("cbc", "encrypt", IV, TEXT + bytes([11] * 11))
    cases = [
        (sealed, [Call("aead_encrypt", (TEXT, NONCE, AAD), CCM, 53, shift=3)]),
        (TEXT * 2, [Call("aead_decrypt", (sealed, NONCE, AAD), CCM, 37, shift=at) for at in (0, 9)]),
        (
            sealed,
            [
                Call("aead_encrypt_setup", alg=CCM),
                Call("aead_set_nonce", (NONCE,)),
                Call("aead_set_lengths", numbers=(len(AAD), len(TEXT))),
                Call("aead_update_ad", (AAD,)),
                *(Call("aead_update", (part,), room=32) for part in (TEXT[:5], TEXT[5:])),
                Call("aead_finish", room=16),
            ],
        ),
        (tag + tag[:5], [MAC, MAC._replace(alg=shortened(CMAC, 5)), Call("mac_verify", (TEXT, tag), CMAC)]),
        (TEXT, [Call("cipher_decrypt", (IV + padded,), PKCS7, 48, shift=0)]),
        (
            padded,
            [
                Call("cipher_encrypt_setup", alg=PKCS7),
                Call("cipher_set_iv", (IV,)),
                *(Call("cipher_update", (part,), room=32, shift=0) for part in (TEXT[:5], TEXT[5:])),
                Call("cipher_finish", room=16),
            ],
        ),
    ]
    assert outputs(driver([IMPORT, *(call for _, calls in cases for call in calls)])) == b"".join(
        wanted for wanted, _ in cases
    )


def test_each_mistake_has_its_status(driver, plainly):
    sealed = plainly("ccm", "encrypt", 16, NONCE, AAD, TEXT)
    badly_padded = IV + plainly("cbc", "encrypt", IV, bytes(31) + b"\2")
    opening = [Call("aead_encrypt_setup", alg=CCM), Call("aead_set_nonce", (NONCE,))]
    mistakes = [
        (Status.INVALID_SIGNATURE, Call("aead_decrypt", (flipped(sealed, 0), NONCE, AAD), CCM, 37)),
        (Status.INVALID_SIGNATURE, Call("aead_decrypt", (flipped(sealed, 0), NONCE, AAD), CCM, 37, shift=1)),
        (Status.INVALID_SIGNATURE, Call("mac_verify", (TEXT, bytes(16)), CMAC)),
        (Status.INVALID_PADDING, Call("cipher_decrypt", (badly_padded,), PKCS7, 40)),
        (Status.INVALID_ARGUMENT, Call("cipher_decrypt", (IV + TEXT,), CBC, 40)),
        (Status.BUFFER_TOO_SMALL, Call("aead_encrypt", (TEXT, NONCE, AAD), CCM, 52)),
        (Status.NOT_SUPPORTED, Call("cipher_encrypt_setup", alg=CTR)),
        (Status.NOT_PERMITTED, Call("export_key", room=64)),
        (Status.BAD_STATE, *opening, Call("aead_finish", room=16)),
        (
            Status.INVALID_ARGUMENT,
            *opening,
            Call("aead_set_lengths", numbers=(0, 1)),
            Call("aead_finish", room=16),
        ),
        (Status.NOT_SUPPORTED, import_key(KEY[:16], key_type=TOY)),
        (Status.NOT_SUPPORTED, import_key(KEY, key_type=HMAC_KEY)),
        (Status.INVALID_ARGUMENT, import_key(KEY[:17], key_type=TOY)),
    ]
    answers = driver([IMPORT, *(call for _, *calls in mistakes for call in calls)])
    wanted = [each for status, *calls in mistakes for each in [*[Status.SUCCESS] * (len(calls) - 1), status]]
    assert [answer.status for answer in answers[1:]] == wanted


def test_a_key_is_in_shares_that_each_use_renews(driver):
    answers = driver([IMPORT, LOOK, MAC, LOOK, MAC, LOOK, Call("copy_key"), LOOK, MAC])
    sharings = [(answer.output[4:28], answer.output[28:]) for answer in answers[1::2]]
    assert all(bytes(a ^ b for a, b in zip(*shares, strict=True)) == KEY for shares in sharings)
    assert len({KEY, *(share for shares in sharings for share in shares)}) == 9
    assert outputs(answers[2:3]) == outputs(answers[-1:])


def test_a_stored_key_of_another_build_is_refused(driver):
    stored = driver([IMPORT, LOOK])[1].output
    others = [bytes([stored[0] ^ 1]) + stored[1:], stored + bytes(24), stored]
    answers = driver([IMPORT, *(call for other in others for call in (LOOK._replace(inputs=(other,)), MAC))])
    assert [answer.status for answer in answers[2::2]] == [Status.DATA_INVALID] * 2 + [Status.SUCCESS]


def test_shares_from_the_host_are_a_key(driver, source, plainly):
    shares = maskc.share(source, "key", KEY, mode="cmac").data
    lend = import_key(shares, key_type=TOY, bits=192, function="import_shares")
    ticket = b"maskc: shares on loan\0" + (0x20000000).to_bytes(4, "little")
    refused = [
        lend._replace(inputs=(shares[:-4],)),
        lend._replace(numbers=(TOY, 0)),
        lend._replace(function="import_key"),
        lend._replace(function="import_key", inputs=(ticket,)),
    ]
    answers = driver([lend, MAC, *refused])
    assert outputs(answers[:2]) == plainly("cmac", "mac", 16, TEXT)
    assert {answer.status for answer in answers[2:]} == {Status.INVALID_ARGUMENT}


@pytest.mark.parametrize(
    "call",
    [MAC, Call("aead_encrypt", (TEXT, NONCE, AAD), CCM, 53), Call("cipher_encrypt", (TEXT,), PKCS7, 64)],
)
def test_a_source_that_fails_costs_the_call_and_not_the_key(driver, call):
    draws = [NO_SOURCE, *range(1, 200)]
    _, first, *others, last = driver([IMPORT, call, *(call._replace(failing_draw=at) for at in draws), call])
    failures = others.index(first)
    assert failures > 5
    assert others == [(Status.INSUFFICIENT_ENTROPY, b"")] * failures + [first] * (len(draws) - failures)
    assert last == first


def test_an_import_without_masks_leaves_nothing(driver):
    answers = driver([IMPORT, IMPORT._replace(failing_draw=1), MAC, IMPORT._replace(failing_draw=NO_SOURCE)])
    assert answers[1].status == answers[3].status == Status.INSUFFICIENT_ENTROPY
    assert answers[2].status != Status.SUCCESS


@pytest.mark.usefixtures("driver")
def test_the_description_names_what_is_served(source):
    description = json.loads((source.parent / "out/d_psa.json").read_text())
    header = (source.parent / "out/d_psa.h").read_text()
    assert f"((psa_key_location_t){description['location']})" in header
    assert [each.get("algorithms") for each in description["capabilities"]] == [
        None,
        ["PSA_ALG_CBC_NO_PADDING", "PSA_ALG_CBC_PKCS7"],
        ["PSA_ALG_CCM"],
        ["PSA_ALG_CMAC"],
    ]
    assert all(
        f" {name}(" in header for each in description["capabilities"] for name in each["names"].values()
    )
