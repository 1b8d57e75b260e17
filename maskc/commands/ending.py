"""Two endings that Python leaves untidy: a signal inside a library, and a stream that takes no more."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SECONDS_TO_REPEAT = 0.05
_DEFAULTS = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGHUP: signal.SIG_DFL,
}


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def signals_noticed() -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP come out as `Interrupted`, whatever that was turned into on its way.

    A finalizer swallows it, and ctypes and the import of an extension raise another error in its place.
    """
    received: list[signal.Signals] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(signal.Signals(number))
        raise KeyboardInterrupt

    def swallowed(event: "sys.UnraisableHookArgs") -> None:
        if not received:
            earlier_hook(event)
        elif event.exc_type is KeyboardInterrupt or "KeyboardInterrupt" in str(event.exc_value):
            threading.Timer(_SECONDS_TO_REPEAT, repeat).start()

    def repeat() -> None:
        if signal.getsignal(received[0]) is interrupt:
            _thread.interrupt_main(received[0])

    # One that is ignored, as in a script's background job, stays so.
    taken = {number: usual for number, usual in _DEFAULTS.items() if signal.getsignal(number) is usual}
    if threading.current_thread() is not threading.main_thread():
        taken = {}
    earlier_hook, sys.unraisablehook = sys.unraisablehook, swallowed
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, usual in taken.items():
            signal.signal(number, usual)
        sys.unraisablehook = earlier_hook
        if received:
            raise Interrupted(received[0])


def drop_unwritable_output() -> None:
    """Or Python would try again as it exits, complain, and change the status to 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
