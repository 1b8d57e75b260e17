"""What the back end states about its routines and loops. verify/binary has the tests that hold it to them."""

import pytest

from maskc.capi.declarations import Api
from maskc.compiler.dialects.circuit import LoopOp, functions_of
from maskc.core.contract import Label
from maskc.proof.machine_code import linked
from maskc.verify.machine.armv7m.decoder import Decoder
from support import compiling

SOURCE = """
fn mix(a: u32, b: u32, tweak: u32) -> u32 {
    let x = a ^ tweak
    for i in 1..12 {
        x = (rotl(x, i) & b) ^ rotl(a, 2 * i)
    }
    return x
}

export fn f(key: secret u32[6], start: secret u32, tweaks: public u32[6]) -> secret u32 {
    let sum = mix(start, key[0], tweaks[0])
    for i in 0..6 {
        sum = mix(sum, key[i], tweaks[i])
    }
    return sum
}
"""


def translate(folder, **options):
    return compiling.translate(folder, SOURCE, effort=0, optimize="size", **options)


def label_at(contracts, offset):
    return next((label for span, label in contracts.labels if offset in span), Label())


def test_a_loop_and_a_routine_list_their_words_share_by_share(tmp_path):
    translation = translate(tmp_path, order=2)
    kernel = translation.kernels[0]
    routine, loop = kernel.contracts.inner
    assert loop.inner == (routine,)
    assert (loop.trips, loop.carries) == (6, 3)
    assert kernel.contracts.instructions > 6 * loop.instructions > 6 * routine.instructions
    peeled = translation.peeled[kernel.symbol]
    (op,) = (op for op in peeled.walk() if isinstance(op, LoopOp))
    for contract, body in ((loop, op), (routine, functions_of(peeled)[routine.name])):
        shares = [[None] if str(type) == "i32" else [0, 1, 2] for type in body.body.arg_types]
        assert [each.share for each in contract.inputs] == [share for row in shares for share in row]
        assert [each.share for each in contract.outputs] == [0, 1, 2]
    for each in (*routine.inputs, *routine.outputs, *loop.outputs):
        assert label_at(kernel.contracts, each.location.offset) == Label(each.share)
    keys = [each.location for each in loop.inputs[3:] if each.share is not None]
    assert [location.offset for location in keys] == [0, 24, 48]
    assert len({location.pointer for location in keys} - {None}) == 1
    assert sum(loan.words for loan in routine.loans) == kernel.random_words // 7
    assert {(0, loan.lot): loan.first.offset for loan in routine.loans} == dict.fromkeys(
        kernel.contracts.pools, 0
    )
    assert not loop.loans  # it draws for itself


def test_shares_are_numbered_where_they_have_no_domains(tmp_path):
    source = compiling.function(
        "(x: secret F, k: secret F[6]) -> secret F", "let s = x", "for i in 0..6 { s = s * k[i] }", "s"
    )
    translation = compiling.translate(tmp_path, source, scheme="shamir", effort=0)
    (loop,) = translation.kernels[0].contracts.inner
    assert [each.share for each in loop.outputs] == list(range(translation.shares))


@compiling.needs_arm
def test_the_symbols_of_a_loop_are_at_the_two_ends_of_its_branch(tmp_path):
    translation = translate(tmp_path)
    routine, loop = translation.kernels[0].contracts.inner
    with linked(Api(translation)) as image:
        assert image.symbol(routine.entry).is_function
        branch = Decoder(image).at(image.symbol(loop.closing).address, 0)
        assert branch.operand.constant == image.symbol(loop.entry).address


@pytest.mark.parametrize("options", [{"target": "c"}, {"scheme": "rpc:level=1"}])
def test_c_code_and_a_kernel_in_two_phases_have_none(tmp_path, options):
    source = compiling.function("(a: secret u8, b: secret u8) -> secret u8", "a & b")
    assert compiling.translate(tmp_path, source, effort=0, **options).kernels[0].contracts is None
