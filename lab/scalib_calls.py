"""The way into SCALib. It is an optional extra under the AGPL, so it is imported only when it is used."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from maskc.core.support.errors import MaskcError

Result = TypeVar("Result")


def import_scalib() -> Any:
    try:
        import scalib.config
        import scalib.metrics
    except ImportError as error:
        raise MaskcError(f"this needs SCALib: install maskc with its extra `lab` ({error})") from None
    return scalib


def on_one_core(method: Callable[..., Result], *arguments: object) -> Result:
    """Calls into SCALib. With more threads, the rounding of its sums would depend on their number."""
    config = import_scalib().config.Config(n_threads=1, show_progress=False)

    def call() -> Result:
        with config.activate():
            return method(*arguments)

    # On the main thread SCALib lets Ctrl-C kill the process, which could then not save its totals.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()
