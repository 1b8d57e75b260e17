"""The driver of AES and SHA-256 against real Mbed TLS, call for call."""

from itertools import islice

import pytest

import maskc
from support import ROOT
from support.mode_library import TOY_CIPHER
from support.psa import mbedtls, sequences
from support.psa.calls import CCM, GCM, Call, Status, bare_driver, compile_driver, import_key, shortened

pytestmark = pytest.mark.full

MODES = ["gcm", "ccm", "ctr", "cbc", "cmac", "hmac"]
ALL_KEYS = (16, 24, 32)
MANUAL = (ROOT / "docs/reference/psa.md").read_text()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("psa") / "both.mask"
    path.write_text(next(block for block in MANUAL.split("```")[1::2] if 'use "sha256"' in block))
    return path


@pytest.fixture(scope="module")
def in_c(source):
    return compile_driver(source, [*MODES, "kw"], source.parent / "out", target="c")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return mbedtls.library_alone(tmp_path_factory.mktemp("library"))


def compare(ours, theirs, all_sequences):
    """Returns the statuses that were seen."""
    all_sequences = list(all_sequences)
    calls = [call for sequence in all_sequences for call in sequence]
    got, wanted = ours(calls), theirs(calls)
    pairs = zip(got, wanted, strict=True)
    for sequence in all_sequences:
        for at, (one, other) in enumerate(islice(pairs, len(sequence))):
            assert one == other, sequence[: at + 1][-12:]
    return {answer.status for answer in got}


def ends_ccm_without_lengths(sequence):
    """Mbed TLS 3.6.3 lets that pass. Later releases say BAD_STATE, as the driver does."""
    waits = False
    for call in sequence:
        if waits and call.function in ("aead_finish", "aead_verify"):
            return True
        if call.function.endswith(("_setup", "_set_lengths")):
            waits = shortened(call.alg, 16) == CCM
    return False


def mixed(seed, count, key_sizes):
    drawn = sequences.at_random(seed, count, key_sizes)
    return [
        *sequences.at_the_limits(key_sizes),
        *(each for each in drawn if not ends_ccm_without_lengths(each)),
    ]


ERRORS = {
    Status.NOT_SUPPORTED,
    Status.INVALID_ARGUMENT,
    Status.BAD_STATE,
    Status.BUFFER_TOO_SMALL,
    Status.INVALID_SIGNATURE,
    Status.INVALID_PADDING,
}


@mbedtls.needs_build
def test_on_the_host(in_c, library, tmp_path):
    """With no core before it, under the sanitizers."""
    flags = [f"-I{mbedtls.BUILT}/include", "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    driver = bare_driver(in_c, tmp_path, flags, on_qemu=False)
    assert compare(driver, library, mixed(1, 3000, ALL_KEYS)) > ERRORS
    assert compare(driver, library, sequences.every_split(ALL_KEYS)) == {Status.SUCCESS}

    # The differences that the manual lists.
    key, nonce, odd = bytes(16), bytes(12), shortened(GCM, 5)
    calls = [import_key(key, odd), Call("aead_encrypt", (b"", nonce), odd, 16)]
    calls += [import_key(key, CCM), Call("aead_encrypt", (b"", nonce, bytes(0xFF00)), CCM, 16)]
    assert [answer.status for answer in driver(calls)[1::2]] == [Status.INVALID_ARGUMENT, Status.SUCCESS]
    assert [answer.status for answer in library(calls)[1::2]] == [Status.SUCCESS, Status.INVALID_ARGUMENT]


@mbedtls.needs_build
def test_on_qemu(source, library, tmp_path):
    small = tmp_path / "small.mask"
    text = source.read_text().replace("aes_bitsliced", "lib/aes_compact.mask")
    small.write_text(f"{text}const PSA_KEY_TYPE = 0x2400\n")
    files = compile_driver(small, MODES, tmp_path / "out", key_bits=128, optimize="size")
    driver = bare_driver(files, tmp_path, [f"-I{mbedtls.BUILT}/include", *mbedtls.SMALL_CONFIG], on_qemu=True)
    assert compare(driver, library, mixed(2, 600, [16])) > ERRORS


@mbedtls.needs_source
@pytest.mark.usefixtures("in_c")
def test_built_into_the_library(source, tmp_path):
    """A second driver, with the manual's C, is there too. Each call passes through its dispatch."""
    toy = tmp_path / "toy.mask"
    toy.write_text(f"{TOY_CIPHER}const PSA_KEY_TYPE = 0xa400\n")
    compile_driver(toy, ["ctr"], tmp_path / "second", name="masked", target="c")
    example = MANUAL.split("```c\n")[1].split("```")[0]
    (tmp_path / "second/example.c").write_text(example.replace("extern ", ""))
    drivers = [source.parent / "out/d_psa.json", tmp_path / "second/masked_psa.json"]
    local, opaque = mbedtls.library_with(tmp_path, drivers, ["-fsanitize=leak"])
    calls = [*sequences.at_the_limits(ALL_KEYS), *sequences.at_random(3, 3000, ALL_KEYS)]
    assert compare(opaque, local, calls) > ERRORS

    key, seal = bytes(range(32)), Call("aead_encrypt", (b"text", bytes(12)), GCM, 20)
    shares = maskc.share(source, "key", key, mode="gcm").data
    answers = opaque(
        [import_key(shares, GCM, bits=256, function="import_shares"), seal, Call("export_key", room=200)]
    )
    assert answers == [*local([import_key(key, GCM), seal]), (Status.NOT_PERMITTED, b"")]
