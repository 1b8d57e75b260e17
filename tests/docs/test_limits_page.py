"""docs/reference/limits.md agrees with the code."""

import re

from maskc.capi import c_names, declarations
from maskc.compiler import options
from maskc.compiler.schemes.linear import code, packed_shamir
from maskc.compiler.schemes.packed import packed
from maskc.compiler.schemes.registry import SCHEMES
from maskc.core.chip import model_file
from maskc.core.support import limits
from maskc.experiments import attack, faults, information
from maskc.firmware import runners, samples
from maskc.lab.attack import intermediate, naming
from maskc.lab.traces import measured, recording, setup, signal
from maskc.modes import cases
from maskc.vectors import files as vector_files
from maskc.verify.binary.run import arguments
from maskc.verify.gadgets import security
from maskc.verify.gadgets.formats import sage_reader
from maskc.verify.machine import image
from maskc.verify.random_probing import failing_sets as random_probing
from maskc.verify.random_probing import leak_rate
from support import ROOT

PAGE = (ROOT / "docs/reference/limits.md").read_text(encoding="utf-8")

# By the words that a row begins with.
OF_PROGRAMS = {
    "Bytes in a `.mask`": "SOURCE_BYTES",
    "Files": "FILES",
    "Nesting": "NESTING",
    "Elements": "ARRAY_ELEMENTS",
    "Bits in an integer": "INTEGER_BITS",
    "Digits": "INTEGER_DIGITS",
    "Bits in a field": "FIELD_BITS",
    "Steps to unroll": "UNROLLED_STEPS",
    "Steps that one call": "RUN_STEPS",
    "Statements with [run-time": "CONTROL_STEPS",
    "Depth of calls": "CONTROL_NESTING",
    "Turns of a loop": "LOOP_TURNS",
    "Bits in a secret index": "TABLE_INDEX_BITS",
    "Operations in the circuits": "TABLE_OPERATIONS",
    "Random words that": "RANDOM_WORDS",
    "Masked values": "MASKED_VALUES",
}
OTHERS = {
    "Parameters and results": declarations.MOST_ARGUMENTS,
    "Characters": c_names._LONGEST_NAME,
    "`rpc:level`": int(SCHEMES["rpc"].choices["level"][-1]),
    "`code:k`": code._MOST_SECRETS,
    "`code:n`": code._MOST_REDUNDANCY,
    "`packed:width`": packed._MOST_WIDTH,
    "`packed:width` and `packed-shamir:width`": packed_shamir._MOST_WIDTH,
    "Bytes in a response": vector_files.MAX_BYTES,
    "Bytes in one case": cases.LONGEST_CASE,
    "Bytes in a model": model_file._MAX_BYTES,
    "Latches": model_file._MAX_LATCHES,
    "Chips": model_file._MAX_CHIPS,
    "Bytes in a `.sage`": sage_reader.MOST_BYTES,
    "Shares in a `.sage`": sage_reader.MOST_SHARES,
    "Wires in a `.sage`": sage_reader.MOST_WIRES,
    "Bytes in an ELF": image.LARGEST_IMAGE,
    "Bytes in a `--leakage`": signal._LARGEST_FILE,
    "Bytes in the manifest": measured._LARGEST_MANIFEST,
    "`--effort`": options._EFFORTS[-1],
    "`--security`": leak_rate._BITS[-1],
    "`--order` for a `.sage`": security.MOST_ORDER,
    "Input shares": random_probing.MOST_SHARES,
    "Choices of output": random_probing.MOST_CASES,
    "`--max-size`": random_probing.MOST_SIZE,
    "Bytes in one `--arg`": arguments.LARGEST_BUFFER,
    "`--message-bytes`": samples.LONGEST_MESSAGE,
    "`--faults`": faults._MOST_FAULTS,
    "`--rng-cycles`": options._MOST_RNG_CYCLES,
    "Simulated `--traces`": setup.MOST_RUNS,
    "Instructions in a simulated": recording.MOST_STEPS,
    "Samples whose pairs `attack` correlates": attack.MOST_PAIRED_SAMPLES,
    "Samples whose pairs `attack` searches": attack.MOST_SEARCHED_SAMPLES,
    "Names in an": naming._MOST_TERMS,
    "Bits in an intermediate": intermediate.MOST_BITS,
    "Secret bits": intermediate.MOST_SECRET_BITS,
    "`--points`": attack.MOST_POINTS,
    "`--experiments`": attack.MOST_EXPERIMENTS,
    "Curves": information._MOST_CURVES,
    "Noises": information._MOST_NOISES,
}


def rows():
    found = re.findall(r"^\| (.*) \| ([\d,]+) \|$", PAGE.partition("## How soon")[0], re.MULTILINE)
    return {what: int(figure.replace(",", "")) for what, figure in found}


def test_each_row_has_the_figure_of_the_code():
    expected = {words: getattr(limits, name) for words, name in OF_PROGRAMS.items()} | OTHERS
    stated = {what: figure for what, figure in rows().items() if not what.startswith("Order of")}
    for words, figure in expected.items():
        assert [stated[what] for what in stated if what.startswith(words)] == [figure], words
    assert all(what.startswith(tuple(expected)) for what in stated)


def test_no_limit_on_programs_is_left_out():
    assert set(OF_PROGRAMS.values()) == {name for name in vars(limits) if name.isupper()}


def test_orders():
    orders = {what: figure for what, figure in rows().items() if what.startswith("Order of")}
    stated = {name: figure for what, figure in orders.items() for name in re.findall("`(.*?)`", what)}
    assert stated == {name: each.orders[-1] for name, each in SCHEMES.items() if name not in ("none", "rpc")}


def test_the_time_out():
    start, case, word = runners._SECONDS_TO_START, runners._SECONDS_A_CASE, runners._SECONDS_A_RANDOM_WORD
    assert f"after {start:g} seconds, with {case:g} more for each call and {1e6 * word:g} µs" in PAGE
