"""What the shares of a port mean: circuits that encode and decode them, and which of them tell a secret."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

from maskc.core.algebra import matrices
from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.gf2 import set_bits
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.scalars import Field
from maskc.core.algebra.vectors import vectors_over
from maskc.core.netlist import Netlist, Port, Role
from maskc.core.support.errors import MaskcError
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.wiring import Draft


def lanes(port: Port) -> int:
    return port.encoding.lanes if port.encoding else 1


def masks(port: Port) -> int:
    return port.encoding.masks if port.encoding else len(port.wires) - 1


def require_fitting(netlist: Netlist) -> None:
    for port in netlist.inputs + netlist.outputs:
        if not (encoding := port.encoding):
            continue
        widths = [netlist.wires[wire].type.bits for wire in port.wires]
        if port.public or widths != widths[:1] * encoding.length or not encoding.holds(widths[0]):
            raise MaskcError(f"the encoding of {port.name} in {netlist.name} does not fit its wires")
        if not _decodes(encoding):
            raise MaskcError(f"the decoder of {port.name} in {netlist.name} does not undo its generator")


@lru_cache(256)
def _decodes(encoding: Encoding) -> bool:
    units = matrices.identity(len(encoding.generator))
    return [encoding.decode(row) for row in encoding.generator] == [list(u[: encoding.lanes]) for u in units]


def reveals(port: Port, indices: int) -> bool:
    """Whether these shares of a uniform encoding depend on a secret."""
    if port.encoding is None:
        return indices.bit_count() == len(port.wires)
    return _reveals(port.encoding, indices)


@lru_cache(1 << 16)
def _reveals(encoding: Encoding, indices: int) -> bool:
    vectors = vectors_over(encoding.field)
    shares = (
        sum(row[index] << place * vectors.width for place, row in enumerate(encoding.generator))
        for index in set_bits(indices)
    )
    return bool(vectors.echelon(shares, -1 << encoding.lanes * vectors.width)[1])


def withstands(port: Port, order: int, run: Run) -> bool:
    """Whether any `order` shares are independent of the secrets. Having as many masks is not enough."""
    if order > masks(port) or port.encoding is None:
        return order <= masks(port)
    for chosen in combinations(range(len(port.wires)), order):
        run.check()
        if reveals(port, sum(1 << index for index in chosen)):
            return False
    return True


def decoded(draft: Draft, port: Port, wires: Sequence[int]) -> list[int]:
    """New wires for the lanes of a port whose shares are `wires`."""
    if port.encoding is None:
        return [draft.total(*wires)]
    return [_combination(draft, port.encoding.field, row, wires) for row in port.encoding.decoder]


def unstored(draft: Draft, port: Port, wires: Sequence[int]) -> list[int]:
    """New wires for the shares of the encoding's extension."""
    code = port.encoding
    return [_combination(draft, code.field, row, wires) for row in code.extension] if code else []


def syndromes(draft: Draft, port: Port, wires: Sequence[int]) -> list[int]:
    """New wires that are all 0 exactly if `wires` are a codeword."""
    if port.encoding is None:
        return []
    field = port.encoding.field
    return [_combination(draft, field, row, wires) for row in _parity_checks(port.encoding)]


@lru_cache(256)
def _parity_checks(encoding: Encoding) -> matrices.Matrix:
    """Each ends in a 1, at a share that is in no other."""
    return matrices.null_space(encoding.field, encoding.generator)


def on_codewords(draft: Draft, netlist: Netlist) -> list[int]:
    """Copies the netlist, with each redundant input share computed from the others, as it is in a
    codeword. Returns where each wire went.
    """
    replaced: dict[int, int] = {}
    for port in netlist.inputs:
        checks = _parity_checks(port.encoding) if port.encoding else ()
        redundant = {port.wires[max(i for i, entry in enumerate(row) if entry)]: row for row in checks}
        free = {i: wire for i, wire in enumerate(port.wires) if wire not in redundant}
        replaced |= {wire: draft.add(netlist.wires[wire]) for wire in free.values()}
        for wire, row in redundant.items():
            assert port.encoding
            places = [replaced[other] for other in free.values()]
            replaced[wire] = _combination(draft, port.encoding.field, [row[i] for i in free], places)
    return draft.include(netlist, replaced)


def behind_encoders(netlist: Netlist) -> tuple[Netlist, list[int]]:
    """The netlist with the secrets for inputs, each port being encoded afresh; and where its wires went."""
    draft, ports = Draft(), []
    replaced: dict[int, int] = {}
    for port in wiring.shared(netlist.inputs):
        share = netlist.wires[port.wires[0]]
        secrets = [draft.add(share) for _ in range(lanes(port))]
        drawn = [draft.add(replace(share, role=Role.RANDOM)) for _ in range(masks(port))]
        if encoding := port.encoding:
            columns = matrices.transposed(encoding.generator)
            codeword = [_combination(draft, encoding.field, column, secrets + drawn) for column in columns]
        else:
            codeword = [draft.total(*secrets, *drawn), *drawn]
        ports.append(Port(port.name, tuple(secrets)))
        replaced |= zip(port.wires, codeword, strict=True)
    places = draft.include(netlist, replaced)
    return Netlist(netlist.name, tuple(draft.wires), tuple(ports), ()), places


def _combination(draft: Draft, field: Field, factors: Iterable[int], wires: Sequence[int]) -> int:
    scalar = draft.wires[wires[0]].type
    terms = [
        wire if factor == 1 else draft.compute(Operation(Kind.LINEAR, scalar, 0, field.scaling(factor)), wire)
        for factor, wire in zip(factors, wires, strict=True)
        if factor
    ]
    return draft.total(*terms) if terms else draft.compute(Operation(Kind.CONSTANT, scalar))
