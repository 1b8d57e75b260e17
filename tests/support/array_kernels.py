"""A kernel with every use of an array, built by hand, and the source of the same function."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from maskc.compiler.dialects.arrays import GetOp, SliceOp, TableOp
from maskc.compiler.dialects.circuit import FuncOp, LoopOp, end_with, plain_op, value_type
from maskc.compiler.dialects.leaves import array_type
from maskc.core.algebra.operations import Kind, Operation
from maskc.core.interface import Buffer, Direction, Purpose, Shape
from support.compiling import function


def constants(scalar, count):
    return [(0x9E3779B97F4A7C15F39CC0605CEDC835 * (index + 1)) & scalar.mask for index in range(count)]


def source(type, scalar, count, result="secret"):
    text = function(
        f"(a: secret {type}[{count}], p: public {type}[{2 * count}]) -> {result} {type}[{2 * count + 1}]",
        f"let table: {type}[{count}] = {constants(scalar, count)}",
        f"let b: {type}[{count}]",
        f"let out: {type}[{2 * count + 1}]",
        f"for i in 0..{count} {{",
        f"b[i] = a[{count - 1} - i] ^ table[i] ^ a[1]",
        "out[2 * i] = p[2 * i + 1] ^ table[2]",
        "}",
        f"for i in 0..{count} {{ out[{2 * count - 1} - 2 * i] = b[i] ^ a[i] }}",
        f"out[{2 * count}] = b[3]",
        "out",
    )
    return text if type[0] == "u" else text.replace(" ^ ", " + ")


def module(scalar, count, result="secret", kind=Kind.XOR):
    """With another `kind` of operation, it is not the function of `source`."""
    secret, public = value_type(scalar, True), value_type(scalar, False)
    body = Block(arg_types=[array_type(secret, count), array_type(public, 2 * count)])

    def add(op, block=body):
        block.add_op(op)
        return op.results[0]

    def xor(block, x, y):
        return add(plain_op(Operation(kind, scalar), [x, y], secret in (x.type, y.type), None), block)

    a, p = body.args
    table = add(TableOp.of(scalar, constants(scalar, count), None))
    backwards = add(SliceOp.of(a, range(count)[::-1], None))
    odd = add(SliceOp.of(add(SliceOp.of(p, range(1, 2 * count), None)), range(0, 2 * count, 2), None))
    second, entry = add(GetOp.of(backwards, count - 2, None)), add(GetOp.of(table, 2, None))
    turn = Block(arg_types=[secret, public, public])
    end_with(turn, [xor(turn, xor(turn, *turn.args[:2]), second), xor(turn, turn.args[2], entry)])
    body.add_op(first := LoopOp.of(count, [], [[backwards], [table], [odd]], turn, None, {0, 1}))
    b, even = first.results
    turn = Block(arg_types=[secret, secret])
    sums = add(LoopOp.of(count, [], [[b], [a]], end_with(turn, [xor(turn, *turn.args)]), None, {0}))
    kernel = FuncOp.of("f", end_with(body, [sums, add(GetOp.of(b, 3, None)), even]), None)
    kernel.lay_out([range(2 * count - 1, 0, -2), range(2 * count, 2 * count + 1), range(0, 2 * count, 2)])
    buffers = [
        Buffer("result", Shape(scalar, (2 * count + 1,)), int(result == "secret"), Direction.OUT),
        Buffer("a", Shape(scalar, (count,)), 1, Direction.IN),
        Buffer("p", Shape(scalar, (2 * count,)), 0, Direction.IN),
    ]
    kernel.make_kernel(Purpose.EXPORT, buffers)
    return ModuleOp([kernel])
