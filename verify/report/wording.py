"""What a report says of its model and its assumptions."""

from collections.abc import Collection, Iterable, Mapping

from maskc.core.algebra.matrices import Matrix
from maskc.core.chip.leakage import VALUE, Bus, LeakageModel
from maskc.core.chip.model_file import load_model
from maskc.core.targets import Target
from maskc.core.verdict import Basis
from maskc.verify.report.model import EncodingSummary

NOT_MODELLED = "Nothing is said of glitches, coupling, faults, interrupts or any piece of silicon."

ONE_RAM = "The shares, the stack and the tables in RAM are taken to lie in one block of memory."

ONLY_KERNELS = "Of the firmware, only these kernels were checked: not its start-up, its C or its generator."

BY_EVENTS = "Each probe, and each set of probes, was decided on the linked code."

KINDS = {
    "checked": "checked here",
    "theorem": "resting on a published theorem",
    "argument": "resting on maskc's own, unreviewed argument",
    "none": "not established",
}

BIT_PROBING = (
    "the bit-probing order is that of the stored encoding only: the gadgets' inner values do not keep it"
)

ASSUMPTIONS = (
    "Each secret input is a uniform sharing, independent of the others. The generated share, refresh and "
    "copy functions give such sharings, and a secret result of the same build serves as one.",
    "The order counts the probes over all calls made with one sharing, so refresh a stored key between "
    "calls. Repeated calls of one function are covered within that budget; refresh a sharing before passing "
    "it to a different function.",
    "The randomness source gives uniform, independent words, and they stay secret.",
    "Public inputs are chosen independently of the shares.",
    "The share function sees the plain secret, and so is not protected.",
)

CONTROL_ASSUMPTIONS = (
    "The C wrapper of an export with run-time control passes true pointers and counts, keeps shares and the "
    "context apart from all other buffers, and after an error zeroes the outputs and the message's part of "
    "the context, or all of it if the export sets a key. No buffer changes during a call.",
    "A context is all zero, or is as these functions left it, and no copy of it is used.",
    "An element of a secret result of run-time length that the source never assigns is all zero, and so no "
    "uniform sharing until it is refreshed.",
    "What a kernel unmasks, for a `reveal` or for a public result, counts as public, also in a call that "
    "then fails. The report lists each place.",
)

BY_INVARIANTS = (
    "Its control code was followed along all paths, for any counts and from any state of its context. It "
    "loads no share, stays within its buffers, gives each kernel whole sharings that it may read, and blanks "
    "its frames. docs/proofs/control.md argues that it is then secure if those kernels are."
)

BY_KERNELS = "The kernels that it calls were proved. Its control code is compiled C, and was not followed."


def _control_coverage(target: Target, is_binary: bool) -> str:
    what = "The exports with run-time control are covered as a whole, for any lengths and any order of calls."
    if is_binary and target.is_assembly:
        return f"{what} Their control code was proved on the ELF, but not the C that wraps it."
    return f"{what} Their control program was checked, but not the code that is made of it."


def coverage(
    target: Target, checked: LeakageModel | None, is_firmware: bool = False, has_control: bool = False
) -> tuple[str, ...]:
    """What a verdict is about. `checked` is the model in which the machine code was checked, if it was."""
    if checked is None:
        lines = [
            "A probe sees the value of one share, random or intermediate result, as a gadget computes it.",
            "The machine code and its transitions were not checked; `maskc verify --binary` checks them.",
        ]
    else:
        rows = ["register overwrite"] * checked.register_overwrite
        rows += ["memory overwrite"] * checked.memory_overwrite + [latch.name for latch in checked.latches]
        more = f", or the XOR of two contents that may follow one another: {', '.join(rows)}" if rows else ""
        helpers = "is part of the check" if target.checks_helpers else "was not checked"
        lines = [
            f"A probe sees one 32-bit value in the linked machine code of an export's kernel{more}.",
            *omissions(checked),
            *[ONE_RAM] * any(latch.bus is Bus.PERHAPS_SHARED for latch in checked.latches),
            f"The machine code of the share, recombine, refresh and copy functions {helpers}.",
            *[ONLY_KERNELS] * is_firmware,
        ]
    if has_control:
        lines.insert(0, _control_coverage(target, checked is not None))
    if target.caveat:
        lines.append(target.caveat)
    return *lines, NOT_MODELLED


def omissions(model: LeakageModel) -> list[str]:
    """What a model does not check. A latch goes by its feeds, since its name can be anything."""
    default = load_model("transition")
    rows = ["register overwrite"] * (not model.register_overwrite)
    rows += ["memory overwrite"] * (not model.memory_overwrite)
    rows += [latch.name for latch in default.latches if not any(own.covers(latch) for own in model.latches)]
    lines = [f"This model drops or changes rows of the default one: {', '.join(rows)}."] * bool(rows)
    lines += ["Flash is taken to have no cache."] * (not model.flash_cache)
    lines += ["The randomness source is taken to show none of its words."] * (not model.source_leaks)
    return [] if model is VALUE else lines


def bit_probing_order(encoding: EncodingSummary) -> str:
    return f"bit-probing order {'' if encoding.exact else 'at least '}{encoding.bit_probing_order}"


def spelt(matrix: Matrix) -> str:
    return "; ".join(" ".join(map(str, row)) for row in matrix)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def reach(model: str, has_machine_code: bool) -> str:
    """For the first line of a verdict."""
    if not has_machine_code:
        return f"in the {model} model: on values alone, and not on the machine code"
    return f"in the {model} model" + ": on values alone, with no transition" * (model == VALUE.name)


def steps(bases: Mapping[str, int]) -> list[str]:
    return [f"{count:,} {KINDS[kind]}" for kind, count in bases.items() if count]


def claim_of(order: int, bases: Collection[Basis], has_reveals: bool = False) -> str:
    """`bases` are those of the gadgets."""
    probes = "one probe" if order == 1 else f"{order} probes"
    grounds = ["their published theorems"] * (Basis.THEOREM in bases)
    grounds += ["a checked form that maskc's own lemma covers"] * (Basis.BLOCKS in bases)
    grounds += ["maskc's own arguments"] * (Basis.ARGUMENT in bases)
    caveat = f" At this order, gadgets rest on {' and on '.join(grounds)}." * bool(grounds)
    known = "inputs and results, and what is revealed" if has_reveals else "inputs and results alone"
    return f"Any {probes} can be simulated from the public {known}.{caveat}"


def picked_circuits(exports: Iterable[Mapping[str, tuple[str, ...]]]) -> list[str]:
    picks = (pick for circuits in exports for pick in circuits.items())
    return [f"The circuit for {name} is {' or '.join(circuits)}." for name, circuits in dict.fromkeys(picks)]
