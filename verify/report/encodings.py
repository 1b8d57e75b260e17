"""What a report says of the codes that a program's secrets are stored in."""

from collections.abc import Iterable

from maskc.core.algebra.codes.metrics import PastLimitError, metrics
from maskc.core.algebra.encoding import Encoding
from maskc.core.gadget import Gadget
from maskc.verify.report.model import EncodingSummary


def summarize_encodings(gadgets: Iterable[Gadget]) -> tuple[EncodingSummary, ...]:
    netlists = {id(gadget): gadget.netlist for gadget in gadgets}.values()
    ports = (port for netlist in netlists for port in (*netlist.inputs, *netlist.outputs))
    return tuple(map(_summary, dict.fromkeys(port.encoding for port in ports if port.encoding)))


def _summary(encoding: Encoding) -> EncodingSummary:
    try:
        order, exact = metrics(encoding).bit_probing_order, True
    except PastLimitError as error:
        order, exact = error.order_at_least, False
    rows, k = encoding.generator, encoding.lanes
    return EncodingSummary(str(encoding.field), rows[:k], rows[k:], order, exact)
