"""The scheme that converts one scheme's shares to another's."""

import random

import pytest

from maskc.compiler.schemes.registry import make_bridge, make_scheme
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import GF2, U32
from maskc.core.builder import outputs_of, replay
from maskc.core.support.errors import MaskcError
from maskc.core.task import Task, TaskKind, TaskOperand
from support.tasks import is_proved
from support.wide_fields import GCM


def decoded(scheme, type, shares):
    code = scheme.encoding(type, 1)
    return code.decode(shares)[0] if code and code.field != GF2 else shares[0] ^ shares[1] ^ shares[2]


@pytest.mark.parametrize(("source", "target"), [(U32, GCM), (GCM, U32)], ids=str)
@pytest.mark.parametrize(
    "texts", [("isw", "ipm"), ("code", "isw"), ("ipm:L=1/5/9", "packed"), ("ipm", "code:H=3/1/0/7/0/1")]
)
def test_each_side_is_read_as_its_own_scheme_reads_it(texts, source, target):
    holders = {type: make_scheme(text, 2) for type, text in zip((U32, GCM), texts, strict=True)}
    task = Task(TaskKind.AFFINE, Operation(Kind.CONVERT, target), (TaskOperand(source, 1),), 1)
    gadget, generator = make_bridge(holders, 2).gadget(task), random.Random(2)
    shares = [generator.getrandbits(source.bits) for _ in range(3)]
    wires = replay(gadget.netlist, shares, lambda _, wire, operands: wire.operation.evaluate(*operands))
    converted = decoded(holders[target], target, outputs_of(gadget.netlist, wires))
    assert converted == decoded(holders[source], source, shares) & target.mask
    assert is_proved(gadget)


@pytest.mark.parametrize("text", ["code:k=2", "code:n=3", "code:check=1"])
def test_a_longer_codeword_is_refused(text):
    with pytest.raises(MaskcError, match="alone in 2 shares"):
        make_bridge({U32: make_scheme("isw"), GCM: make_scheme(text)}, 1)
