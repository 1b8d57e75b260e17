"""How any step of the proof gives up."""

from collections.abc import Sequence

from maskc.verify.binary.run.execution import Event


class Doubt(Exception):
    """The message is the reason. `events` are those around which a witness may be found."""

    def __init__(self, reason: str, events: Sequence[Event] = ()) -> None:
        super().__init__(reason)
        self.events = events
