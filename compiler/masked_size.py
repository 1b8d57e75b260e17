"""Refuses an export whose masked form would take gigabytes to build, or draw more than C can count."""

from xdsl.dialects.builtin import ModuleOp

from maskc.compiler.dialects.circuit import PlainOp, SecretType
from maskc.compiler.frontend.program import Signature
from maskc.compiler.schemes.scheme import Scheme
from maskc.core.graph import GadgetGraph
from maskc.core.support import limits
from maskc.core.support.errors import SourceError


def check_masked_size(signature: Signature, scheme: Scheme, circuit: ModuleOp | None = None) -> None:
    """Without the circuit it counts the buffers alone, which needs no unrolling."""
    values = sum(each.shape.count for each in (*signature.parameters, *signature.results) if each.secret)
    if circuit is not None:
        values += sum(
            isinstance(op, PlainOp) and isinstance(op.result.type, SecretType) for op in circuit.walk()
        )
    # Further shares cost little here: they hold other lanes, or go by address.
    shares = min(scheme.shares, scheme.order + 1)
    if values * shares > limits.MASKED_VALUES:
        raise SourceError(
            signature.at,
            f"{values:,} secret values in {shares} shares are past the limit of {limits.MASKED_VALUES:,}; "
            "lower the order, or split the export",
        )


def check_random_words(signature: Signature, graph: GadgetGraph) -> None:
    words = sum(count * use.gadget.random_words for use, count in graph.runs().items() if use.gadget)
    if words > limits.RANDOM_WORDS:
        raise SourceError(
            signature.at,
            f"one call would draw {words:,} random words, past the limit of {limits.RANDOM_WORDS:,}; "
            "lower the order, or split the export",
        )
