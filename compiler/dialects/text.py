"""The IR as text, in MLIR's generic form, which any MLIR reads without knowing these dialects."""

from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.parser import Parser
from xdsl.printer import Printer

from maskc.compiler.dialects.bundle import BUNDLE
from maskc.compiler.dialects.circuit import CIRCUIT
from maskc.compiler.dialects.gadget import GADGET
from maskc.compiler.dialects.share import SHARE


def make_context() -> Context:
    context = Context()
    for dialect in (Builtin, CIRCUIT, GADGET, SHARE, BUNDLE):
        context.load_dialect(dialect)
    return context


def print_module(module: ModuleOp) -> str:
    text = StringIO()
    Printer(text, print_generic_format=True, print_debuginfo=True).print_op(module)
    return text.getvalue() + "\n"


def parse_module(text: str) -> ModuleOp:
    module = Parser(make_context(), text).parse_module()
    module.verify()
    return module
