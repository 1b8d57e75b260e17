"""What several test modules share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FORMAT_1 = str(Path(__file__).with_name("format1.toml"))  # the default model of the first release
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public test files in ../shared are absent")
