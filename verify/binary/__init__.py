"""Proves linked Cortex-M4 code secure in a leakage model, from the ELF and a description of its arguments.

The symbolic run
    arguments   what a function is given;  buffers  a compiled kernel;  description  anyone's function
    origins     what it computes with besides
    terms       symbolic words;  evaluation  their values in many runs at once
    symbolic    `run`, on `memory`, with the events that `probed` and `latches` name
    execution   what it records
The algebra
    forms       words as sums of `matrices` applied to atoms;  products  finds field products in look-ups
    sharings    the shares of an input, in terms of secrets and masks
    elimination, factoring, radical    exact rewriting of forms
The decisions
    rules       proofs;  regions  one for many events;  local  a small exact equivalent of a set of probes
    witness     two secrets that it tells apart, out of `samples`
    judge       each of these in turn
    checker     `check_binary`;  outcome  what it returns, with `source_lines`
"""

from maskc.verify.binary.by_events.event_proof import check_binary
from maskc.verify.binary.outcome import BinaryOutcome, Leak
from maskc.verify.binary.run.arguments import Argument, ArgumentKind, Entry, parse_argument
from maskc.verify.binary.run.buffers import arguments_of, calls_of
from maskc.verify.binary.run.execution import Event, Execution
from maskc.verify.binary.run.symbolic import run

__all__ = [
    "Argument",
    "ArgumentKind",
    "BinaryOutcome",
    "Entry",
    "Event",
    "Execution",
    "Leak",
    "arguments_of",
    "calls_of",
    "check_binary",
    "parse_argument",
    "run",
]
