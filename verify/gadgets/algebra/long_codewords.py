"""A gadget on *long* codewords: the stored shares, and after them those of the encoding's `extension`.

docs/proofs/shamir.md has the argument that these serve.
"""

from dataclasses import replace
from functools import lru_cache

from maskc.core.algebra.encoding import Encoding
from maskc.core.algebra.matrices import dot
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.algebra.vectors import vectors_over
from maskc.core.netlist import Netlist, Port, Role, Wire
from maskc.core.support.run import Run
from maskc.verify.gadgets import wiring
from maskc.verify.gadgets.algebra.coefficients import coefficient_field
from maskc.verify.gadgets.algebra.encodings import unstored
from maskc.verify.gadgets.algebra.word_polynomials import WordModel
from maskc.verify.gadgets.needs import Needs


@lru_cache(256)
def is_polynomial_code(encoding: Encoding) -> bool:
    """Whether each long share takes the masks times z, zx, zx^2, ..., with z not 0 and an x of its own.

    Those are the columns of a Vandermonde matrix, so any `masks` long shares are uniform.
    """
    field, vectors, rows = encoding.field, vectors_over(encoding.field), encoding.generator[encoding.lanes :]
    columns = [*zip(*rows, strict=True), *([dot(field, row, e) for row in rows] for e in encoding.extension)]
    if not rows or not all(column[0] for column in columns):
        return False
    if len(rows) == 1:
        return True
    points = [field.multiply(column[1], vectors.inverse(column[0])) for column in columns]
    return len(set(points)) == len(points) and all(
        field.multiply(column[row - 1], x) == column[row]
        for column, x in zip(columns, points, strict=True)
        for row in range(2, len(rows))
    )


def lengthened(needs: Needs) -> Netlist:
    """With long ports, which have no encoding. Every wire keeps its place, and on long codewords its value.

    A wire that equals an unstored share of an input becomes that input. Whatever else is needed is appended.
    """
    netlist, polynomials, draft = needs.netlist, needs.words.polynomials, wiring.Draft()
    draft.wires += netlist.wires
    inputs = []
    for port in netlist.inputs:
        shares, type = [], netlist.wires[port.wires[0]].type
        for row in port.encoding.extension if port.encoding else ():
            assert port.encoding
            value = {term: c for wire, c in zip(port.wires, row, strict=True) for term in polynomials[wire]}
            equal = [
                position
                for position, wire in enumerate(draft.wires[: len(polynomials)])
                if wire.operation and polynomials[position] == value and port.encoding.field == needs.field
            ]
            first, *others = equal or [draft.add(Wire(Role.INPUT, type, ""))]
            draft.wires[first] = Wire(Role.INPUT, draft.wires[first].type, "")
            for other in others:
                own = draft.wires[other].type
                draft.wires[other] = Wire(Role.COMPUTED, own, "", Operation(Kind.CONVERT, own), (first,))
            shares.append(first)
        inputs.append(_longer(port, shares))
    outputs = tuple(_longer(port, unstored(draft, port, port.wires)) for port in netlist.outputs)
    return Netlist(netlist.name, tuple(draft.wires), tuple(inputs), outputs)


def _longer(port: Port, shares: list[int]) -> Port:
    return replace(port, wires=(*port.wires, *shares), encoding=None)


@lru_cache(1 << 10)
def long_sources(netlist: Netlist) -> tuple[int, ...] | None:
    """Of a gadget with no randoms: by long share of its output, the one index of its inputs that gives it.

    A sum has 0, 1, 2, ..., and a square the permutation that undoes squaring. None if some share has none.
    """
    inputs = wiring.shared(netlist.inputs)
    if netlist.random_count or len(netlist.outputs) != 1:
        return None
    (output,), draft = netlist.outputs, wiring.Draft()
    if any(port.encoding != output.encoding for port in inputs):
        return None
    places = draft.include(netlist, {})

    def long(port: Port) -> list[int]:
        stored = [places[wire] for wire in port.wires]
        return stored + unstored(draft, port, stored)

    # What the gadget makes of one index, if that is given for every share, is a function of that index alone.
    wanted, operands = long(output), list(map(long, inputs))
    public = {port.wires[0]: places[port.wires[0]] for port in netlist.inputs if port.public}
    images = []
    for index in range(len(wanted)):
        given = {w: shares[index] for port, shares in zip(inputs, operands, strict=True) for w in port.wires}
        images.append(draft.include(netlist, public | given)[output.wires[0]])
    model = WordModel(Netlist("", tuple(draft.wires), (), ()), coefficient_field(netlist), Run())
    values = [model.polynomials[image] for image in images]
    sources = []
    for index, value in enumerate(model.polynomials[share] for share in wanted):
        if value not in values:
            return None
        sources.append(index if values[index] == value else values.index(value))
    return tuple(sources)
