"""Firmware on QEMU or on the register model, behind the serial port of a stand-in for a ChipWhisperer."""

import os
import re
import select
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

from maskc.capi.job import Job
from maskc.capi.operands import bind
from maskc.core.support.toolchain import QEMU
from maskc.firmware.boards import STM32F405
from maskc.firmware.build import Build
from support.c_programs import STRICT

V1, V2 = "simpleserial-1.1", "simpleserial-2.1"
PATIENCE = 60  # seconds. No test waits this long unless it fails
VERSION_REQUEST = {V1: b"v\n", V2: bytes.fromhex("027601027900")}
VERSION_ANSWER = {V1: b"z01\n", V2: bytes.fromhex("057201034e00 03650102eb00")}
_TRIGGER_WRITE = re.compile(r"GPIOA: unimplemented device write .*offset 0x0*18, value 0x(\w+)")


def link_strictly(api, folder, protocol, rng="test", board="cw308-stm32f4", masks_off_command=False):
    """What `maskc build` links for the one export of `api`, with warnings as errors."""
    build = Build.choose(board, rng, protocol, masks_off_command)
    return build.board.link(
        build.sources(api, Job([bind(*api.exports.values())], list(api.exports))), folder, 0, STRICT
    )


class Port:
    """What the host library needs of a scope's USART. `pending` is what the target has sent."""

    _usb = SimpleNamespace(check_feature=lambda _name: False)

    def __init__(self):
        self.pending = bytearray()
        self.baud = None

    def init(self, baud, stopbits, parity):
        self.baud = baud

    def inWaiting(self):
        return min(len(self.pending), 64)

    def write(self, data):
        self.send(data.encode("latin-1") if isinstance(data, str) else bytes(data))

    def read(self, size, timeout=None):
        self.wait_for(lambda: len(self.pending) >= size)
        data, self.pending = bytes(self.pending[:size]), self.pending[size:]
        return data

    def read_through(self, end):
        self.wait_for(lambda: end in self.pending)
        return self.read(self.pending.index(end) + len(end))


class ModelPort(Port):
    def __init__(self, chip):
        super().__init__()
        self.chip = chip
        self.send(b"")

    def send(self, data):
        self.pending += self.chip.exchange(data)

    def wait_for(self, condition):
        assert condition(), f"the target sent only {bytes(self.pending)}"

    @property
    def pulses(self):
        return self.chip.port.pulses


class QemuPort(Port):
    def __init__(self, process, log):
        super().__init__()
        self.process, self._log = process, log
        self._answers_every_zero = False
        self._levels = []

    def send(self, data):
        """The host library sleeps for 50 ms to let stray answers pass, which a busy machine would outlast."""
        before = len(self.pending)
        self.process.stdin.write(data)
        if self._answers_every_zero:
            self.wait_for(lambda: len(statuses(self.pending[before:])) >= data.count(0))

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self._receive(deadline - time.monotonic()), f"the target sent only {bytes(self.pending)}"

    def _receive(self, seconds):
        is_ready = select.select([self.process.stdout], [], [], max(seconds, 0))[0]
        data = os.read(self.process.stdout.fileno(), 1 << 16) if is_ready else b""
        self.pending += data
        return data

    def greet(self, protocol):
        """QEMU drops what comes before the firmware has turned its USART on."""
        for _ in range(20 * PATIENCE):
            self.send({V1: b"y\n", V2: b"\0"}[protocol])
            if self._receive(0.05):
                break
        self.send(VERSION_REQUEST[protocol])
        self.read_through(VERSION_ANSWER[protocol])
        self._answers_every_zero = protocol == V2

    @property
    def trigger_levels(self):
        """All that were set so far."""
        self._levels += [
            {0x1000: 1, 0x10000000: 0}[int(x, 16)] for x in _TRIGGER_WRITE.findall(self._log.read())
        ]
        return self._levels

    @property
    def pulses(self):
        return self.trigger_levels.count(0)


def statuses(answers):
    """Those of the whole `e` frames among answers in SimpleSerial 2.1."""
    frames = bytes(answers).split(b"\0")[:-1]
    return [0 if frame[0] == 3 else frame[3] for frame in frames if frame[1:3] == b"e\1"]


@contextmanager
def on_qemu(elf, protocol=None):
    log = elf.with_suffix(".log")
    log.write_text("")
    command = [
        QEMU.find(),
        "-M",
        STM32F405.qemu_machine,
        "-display",
        "none",
        "-serial",
        "stdio",
        "-no-reboot",
    ]
    command += ["-d", "unimp", "-D", log, "-kernel", elf]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with log.open() as lines, subprocess.Popen(command, **pipes) as process:
        try:
            port = QemuPort(process, lines)
            if protocol:
                port.greet(protocol)
            yield port
        finally:
            process.kill()


class Scope:
    """As much of a scope as `chipwhisperer.target` asks for."""

    def __init__(self, port):
        self.port = port

    def _get_usart(self):
        return self.port

    def _getNAEUSB(self):
        return Port._usb


def connect(port, protocol):
    """The host library's own class for the protocol."""
    import chipwhisperer

    kind = {V1: chipwhisperer.targets.SimpleSerial, V2: chipwhisperer.targets.SimpleSerial2}[protocol]
    return chipwhisperer.target(Scope(port), kind)
