"""What the commands do, as functions. `maskc` exports them; docs/reference/python-api.md is their manual."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from maskc.capi import c_sources
from maskc.capi.c_names import output_name
from maskc.capi.declarations import Api
from maskc.capi.library_folder import Library, write_library
from maskc.compiler import pipeline
from maskc.compiler.control import staging
from maskc.compiler.frontend.library import Exports, load, select_all, select_one
from maskc.compiler.frontend.program import Program
from maskc.compiler.masked_size import check_masked_size
from maskc.compiler.options import Options as Options
from maskc.core.support.errors import MaskcError, SourceError, UnprovenError
from maskc.core.support.output import FileKind, destination, write_files, write_secret
from maskc.core.support.run import OutOfTime, Progress, Run
from maskc.core.support.toolchain import ARM_CC, HOST_CC
from maskc.firmware import runners
from maskc.firmware.build import Build, Firmware
from maskc.firmware.generators import check_name, files_for_a_project
from maskc.firmware.provisioning import Shares, make_shares
from maskc.firmware.samples import BENCH_MESSAGE, BUILD_MESSAGE, Sample, job_of, refuse_with_mode
from maskc.firmware.script import Call, status_name
from maskc.modes import vectors as mode_vectors
from maskc.modes.flags import Mode as Mode
from maskc.modes.flags import Modes, as_mode
from maskc.modes.library import ModeRequest
from maskc.proof import verification
from maskc.proof.failure_target import warn_if_missed, with_level
from maskc.proof.provenance import command_line
from maskc.psa.driver import Driver
from maskc.translation import translate
from maskc.vectors.known_answers import Suite
from maskc.vectors.outcomes import Outcome, error_of
from maskc.vectors.plain_values import Given, Value, bytes_of, checked, in_order
from maskc.vectors.results import VectorResults
from maskc.verify.machine import Image
from maskc.verify.report.model import Report

if TYPE_CHECKING:
    from maskc.firmware.cost import Cost
    from maskc.modes.cost import MessageCost

_DEFAULTS = Options()
_UNSEEN_NAME = "masked"  # for code that is run and thrown away, whatever its file is called


def compile(
    source: str | Path,
    folder: str | Path,
    *,
    function: Exports = None,
    options: Options = _DEFAULTS,
    name: str | None = None,
    mode: Modes | None = None,
    require_proof: bool = False,
    board: str | None = None,
    rng: str | None = None,
    binary: bool = False,
    psa: bool = False,
) -> list[Path]:
    """Writes the C API of some exports, of all or of some modes to `folder`. Returns the files written."""
    program = load(source, needs_export=mode is None)
    library = make_library(program, function, options, name, mode, board, rng, binary, require_proof, psa)
    return write_library(Path(folder), library, is_named=name is not None)


def emit(source: str | Path, stage: str, *, function: Exports = None, options: Options = _DEFAULTS) -> str:
    """The IR of some exports or of all, after a stage. Of one with run-time control, that of its kernels."""
    if stage not in pipeline.STAGES:
        raise MaskcError(f"there is no stage {stage!r}; the stages are: {', '.join(pipeline.STAGES)}")
    program = load(source)
    program, functions, _ = staging.stage(program, select_all(program, function))
    return pipeline.emit(program, functions, with_level(program, functions, options, Run()), stage)


def build(
    source: str | Path,
    elf: str | Path,
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
    name: str | None = None,
    board: str = "mps2-an386",
    rng: str | None = None,
    protocol: str | None = None,
    masks_off_command: bool = False,
    binary: bool = False,
    require_proof: bool = False,
    mode: Modes | None = None,
    arguments: Mapping[str, Given] = {},
    message_bytes: int | None = None,
    setup: Sequence[str] = (),
) -> Firmware:
    """Links one export or a mode's message, a protocol to call it by and a generator into firmware."""
    from maskc.modes import cost as mode_cost

    chosen = Build.choose(board, rng, protocol, masks_off_command)
    program, proves = load(source, mode is None), _proves_machine_code(options, binary, require_proof)
    request = sample = export = None
    if mode is None:
        export = select_one(program, function).name
        sample = Sample(program, export, setup, arguments, message_bytes, BUILD_MESSAGE)
        sample.warn_if_refused()
        paths = chosen.destinations(Path(elf), program.sources, has_report=proves)
        api = make_api(program, sample.exports, options, output_name(program.path, name), gets_report=True)
        job, size = sample.job(api), sample.message_bytes
    else:
        refuse_with_mode({"--fn": function is not None, "--setup": setup, "name=VALUE": arguments})
        size = BUILD_MESSAGE if message_bytes is None else message_bytes
        message = mode_cost.sample(ModeRequest(program, as_mode(mode), options), size, "build")
        request = message.request
        paths = chosen.destinations(Path(elf), request.program.sources, has_report=proves)
        api = request.api(request.name(name))
        job = job_of(api, message.calls)
    command = command_line(
        "build",
        program,
        options,
        *(sample.assignments if sample else ()),
        **_subject(program, export, mode, name),
        setup=list(setup),
        message_bytes=size,
        board=board,
        rng=chosen.rng,
        protocol=chosen.protocol.name,
        masks_off_command=masks_off_command,
        binary=proves,
        output=paths["elf"].name,
    )

    def judge(linked: Path) -> Report:
        report = verification.report_of(api, command, proves, Image.load(linked) if proves else None)
        report = request.complete(report, api.prefix) if request else report
        if require_proof:
            verification.require_secure(report)
        return verification.with_outputs(report, c_sources.library(api))

    return chosen.write(api, job, paths, judge)


def run(
    source: str | Path,
    arguments: Mapping[str, Given],
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
) -> bytes:
    """Runs the masked code once. Secrets are given and returned plain, and several results are joined."""
    return b"".join(run_all(source, arguments, function=function, options=options).values())


def run_all(
    source: str | Path,
    arguments: Mapping[str, Given],
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
) -> dict[str, bytes]:
    """As `run`, with the results by name."""
    program = load(source)
    signature = select_one(program, function)
    values = in_order(signature, arguments)
    (outcome,) = _run_calls(program, options, [(signature.name, values)])
    if isinstance(outcome, str):
        raise error_of(program, signature, values, outcome)
    return {each.name: result for each, result in zip(signature.results, outcome, strict=True)}


def run_vectors(
    source: str | Path,
    *vectors: str | Path,
    function: str | None = None,
    options: Options = _DEFAULTS,
    mode: Modes | None = None,
    fields: Mapping[str, str] = {},
    expect: str | Mapping[str, str] | None = None,
) -> VectorResults:
    """Runs the masked code on the known answers in NIST's response files or ACVP files."""
    program = load(source, needs_export=mode is None)
    if mode is not None:
        if fields or expect is not None:
            raise MaskcError("--field and --expect do not go with --mode, which knows its fields")
        request = ModeRequest(program, as_mode(mode), options, function)
        return mode_vectors.run_vectors(request, map(Path, vectors), _UNSEEN_NAME)
    suite = Suite(program, function, map(Path, vectors), fields, expect)
    return suite.judge(_run_calls(program, options, suite.calls))


def share(
    source: str | Path,
    parameter: str,
    value: bytes | str,
    output: str | Path | None = None,
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
    mode: Modes | None = None,
) -> Shares:
    """Shares a secret parameter, or a mode's `key`, with masks from the operating system."""
    value = bytes_of(parameter, value)
    program = load(source, needs_export=mode is None)
    if mode is None:
        signature = select_one(program, function)
        owner, secrets = signature.name, {each.name: each for each in signature.parameters if each.secret}
    else:
        request = ModeRequest(program, as_mode(mode), options, function)
        owner = f"--mode {request.only_mode('share').name}"
        signature, options, program = request.key_setter(8 * len(value)), request.options, request.program
        secrets = {each.name: each for each in signature.parameters if each.secret}
    if parameter not in secrets:  # it is not repeated, since it may be a key on the wrong side of the `=`
        raise MaskcError(f"that is no secret parameter of {owner}, which has {', '.join(secrets) or 'none'}")
    if not checked(secrets[parameter], value):
        raise MaskcError(f"{parameter} is empty, so it has no shares")
    if output is not None:
        destination(output, FileKind.SECRET)
    HOST_CC.find()
    options = with_level(program, [signature.name], options, Run())
    check_masked_size(signature, options.scheme_of(signature.name))
    made = make_shares(program, secrets[parameter].shape, value, options, _UNSEEN_NAME)
    if output is not None:
        write_secret(output, made.data)
    return made


def bench(
    source: str | Path,
    *,
    function: str | None = None,
    options: Options = _DEFAULTS,
    profile: bool = False,
    rng: str | None = None,
    arguments: Mapping[str, Given] = {},
    message_bytes: int | None = None,
    setup: Sequence[str] = (),
) -> "Cost":
    """What one call costs on the Cortex-M4 model. `profile` adds where its cycles go, `rng` a generator's."""
    from maskc.firmware.cost import measure, measure_sample

    check_name(rng)
    if profile and not options.promises.is_assembly:
        raise MaskcError("--profile needs --target armv7m: compiled C does not know its source lines")
    program = load(source)
    export = select_one(program, function).name
    sample = Sample(program, export, setup, arguments, message_bytes, BENCH_MESSAGE)
    expected = sample.answers() if sample.has_control else []
    ARM_CC.find()
    api = make_api(program, sample.exports, options, _UNSEEN_NAME)
    if sample.has_control:
        return measure_sample(api, sample, expected, rng, profile)
    return measure(api, api.exports[export], profile, rng=rng)


def bench_mode(
    source: str | Path,
    mode: Modes,
    *,
    message_bytes: int = BENCH_MESSAGE,
    options: Options = _DEFAULTS,
    rng: str | None = None,
) -> "MessageCost":
    """What it costs to encrypt one message on the Cortex-M4 model, by default with the shortest key."""
    from maskc.modes.cost import measure, sample

    check_name(rng)
    message = sample(ModeRequest(load(source, needs_export=False), as_mode(mode), options), message_bytes)
    ARM_CC.find()
    return measure(message, message_bytes, message.request.api(_UNSEEN_NAME), rng)


def verify_program(
    source: str | Path,
    *,
    function: Exports = None,
    options: Options = _DEFAULTS,
    binary: bool = False,
    html: str | Path | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    mode: Modes | None = None,
    cluster: str | None = None,
    name: str | None = None,
    elf: str | Path | None = None,
) -> Report:
    """Proves some exports secure, or all, or some modes. (`maskc.verify` is the checkers' package.)"""
    this_run = Run(timeout, jobs, progress, cluster)
    program = load(source, needs_export=mode is None)
    request = None if mode is None else ModeRequest(program, as_mode(mode), options, function)
    flags = _subject(program, function, mode, name) | {"binary": binary, "elf": elf and Path(elf).name}
    command = command_line("verify", program, options, **flags)
    if request:
        program, functions, options = request.program, request.functions, request.options
    else:
        functions = select_all(program, function)
    page = None if html is None else destination(html, FileKind.PAGE, program.sources)
    name = request.name(name) if request else output_name(program.path, name)
    firmware = None if elf is None else _firmware_with(name, Path(elf))
    if binary := binary or firmware is not None:
        ARM_CC.find()
    with suppress(OutOfTime):  # the report will say so
        options = with_level(program, functions, options, this_run)
    api = None
    try:
        if binary or page:
            api = request.api(name) if request else Api(translate(program, functions, options, name))
    except SourceError:  # no code is made of a program that its rule rejects, but a report is
        report = verification.verify(program, functions, options, this_run, command=command)
        if not report.findings:
            raise
    else:
        report = verification.verify(
            program, functions, options, this_run, api=api, binary=binary, firmware=firmware, command=command
        )
    if request:
        report = request.complete(report, name)
    if api:
        report = verification.with_outputs(report, c_sources.library(api))
    if page:
        write_files(page.parent, {page.name: report.to_html().encode()})
    return report


def make_library(
    program: Program,
    function: Exports,
    options: Options,
    name: str | None,
    mode: Modes | None = None,
    board: str | None = None,
    rng: str | None = None,
    binary: bool = False,
    require_proof: bool = False,
    psa: bool = False,
) -> Library:
    if psa and mode is None:
        raise MaskcError("--psa needs a --mode for the driver to serve")
    generator = files_for_a_project(board, rng, options.reserve)
    if require_proof and not options.promises.is_assembly and options.model != "value":
        raise UnprovenError(
            "a proof is required, but your C compiler makes the machine code of --target c. Give --model "
            "value for a proof of the gadgets alone; `maskc verify --elf` checks your linked firmware"
        )
    if binary := _proves_machine_code(options, binary, require_proof):
        ARM_CC.find()
    flags = _subject(program, function, mode, name) | {"board": board, "rng": rng, "binary": binary}
    command = command_line("compile", program, options, **flags, psa=psa, output="out")
    driver_files = {}
    if mode is None:
        name = output_name(program.path, name)
        api = make_api(program, select_all(program, function), options, name, gets_report=True)
        report = verification.report_of(api, command, binary)
    else:
        request = ModeRequest(program, as_mode(mode), options, function)
        driver = Driver(program, request) if psa else None
        api = request.api(name := request.name(name))
        driver_files = driver.files(api) if driver else {}
        report = request.complete(verification.report_of(api, command, binary), name)
    files = c_sources.library(api) | driver_files
    if require_proof:
        verification.require_secure(report)
    report = verification.with_outputs(report, files | generator)
    return Library(name, files | verification.report_files(name, report) | generator)


def _proves_machine_code(options: Options, binary: bool, require_proof: bool) -> bool:
    return binary or (require_proof and options.model != "value")


def _subject(program: Program, function: Exports, mode: Modes | None, name: str | None) -> dict[str, object]:
    """The flags that say what is worked on."""
    flags: dict[str, object] = {"fn": select_all(program, function) if function else None}
    if mode is not None:
        mode = as_mode(mode)
        names = [Path(each).name for each in mode.names]
        flags |= {"mode": names, "hash_scheme": mode.hash_scheme, "key_bits": mode.key_bits}
    return flags | {"name": name}


def _firmware_with(library: str, path: Path) -> Image:
    """Fails before the long work."""
    image = Image.load(path)
    if not any(symbol.startswith(f"{library}_") and symbol.endswith("_kernel") for symbol in image.symbols):
        raise MaskcError(
            f"{path} has no kernel of {library}; give the --name of its compile, and do not strip it"
        )
    return image


def make_api(
    program: Program, functions: Sequence[str], options: Options, name: str, gets_report: bool = False
) -> Api:
    options = with_level(program, functions, options, Run())
    translation = translate(program, functions, options, name)
    if not gets_report:
        warn_if_missed(translation)
    for warning in translation.warnings:
        logging.getLogger("maskc").warning("warning: %s", warning)
    return Api(translation)


def _run_calls(program: Program, options: Options, calls: Sequence[tuple[str, list[Value]]]) -> list[Outcome]:
    """Each from an empty context."""
    runners.require_tools(options.promises)
    api = make_api(program, list(dict(calls)), options, _UNSEEN_NAME)
    answers = runners.run_script(api, [Call(export, values, fresh=True) for export, values in calls])
    return [status_name(status) if status else results for status, results in answers]
