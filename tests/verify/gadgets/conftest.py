import pytest

from maskc.core.support.workers import Processes
from maskc.verify.gadgets import sweep


@pytest.fixture
def workers_at_once(monkeypatch):
    """Other processes do the whole of a sweep, however short."""
    monkeypatch.setattr(sweep, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(Processes, "is_ready", lambda pool: True)
