from pathlib import Path

import pytest
from hypothesis import settings

from maskc.compiler import stages

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Verifying the IR after each pass makes a compile 10 to 60% slower, so only these tests do it."""
    tests = Path(__file__).parent
    stages.VERIFY_EACH_PASS = (
        item.path.is_relative_to(tests / "compiler")
        or item.path == tests / "end_to_end/test_random_programs.py"
    )


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory, worker_id):
    """No test reads or writes the user's cache. The workers of one run share theirs."""
    folder = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASKC_CACHE", str((folder if worker_id == "master" else folder.parent) / "cache"))
        yield
