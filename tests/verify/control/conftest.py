from pathlib import Path

import pytest

from maskc.compiler.frontend.library import load
from maskc.compiler.options import Options
from maskc.translation import translate

SOURCE = Path(__file__).with_name("stream.mask")


@pytest.fixture(scope="session")
def stream():
    program = load(SOURCE)
    return translate(program, list(program.exports), Options(effort=0), "stream")
