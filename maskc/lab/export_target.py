"""Describes a compiled export to the simulator."""

from dataclasses import replace

from maskc.c_api import Api
from maskc.compiler.interface import Direction
from maskc.compiler.leakage_model import LeakageModel
from maskc.verify.binary.buffers import arguments_of, calls_of
from maskc.verify.leakage.source import Port
from maskc.verify.leakage.target import Output, Target
from maskc.verify.machine import Image


def export_target(api: Api, name: str, image: Image, model: LeakageModel) -> Target:
    program, export = api.translation.program, api.exports[name]
    signature = program.signature(name)
    kernels = [phase.kernel for phase in export.phases or [export]]
    scheme = api.translation.masked[export.kernel.symbol].graph.scheme
    calls, arguments = calls_of(kernels, scheme)
    ports = {p.name: Port(p.name, p.shape.size, p.secret, p.shape.scalar.bits) for p in signature.parameters}
    inputs = {
        position: ports[buffer.name]
        for call, kernel in zip(calls, kernels, strict=True)
        for position, buffer in zip(call.positions, kernel.buffers, strict=False)
        if buffer.direction is not Direction.OUT and buffer.name in ports
    }
    result, position = export.kernel.buffers[0], calls[-1].positions[0]
    as_input = replace(export.kernel, buffers=(replace(result, direction=Direction.IN),))
    layout = arguments_of(as_input, scheme)[0] if result.shares else arguments[position]
    outputs = [Output(position, layout, result.shape.size)]
    return Target(image, calls, arguments, inputs, outputs, model, {}, (program, name))
