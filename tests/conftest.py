import os
from pathlib import Path

import cv2  # noqa: F401 (before PyAV, as in the product)
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def data():
    """The benchmark data directory."""
    if "MSTRACK_DATA" not in os.environ:
        pytest.skip("needs the benchmark data: set MSTRACK_DATA (see docs/benchmarks.md)")
    return Path(os.environ["MSTRACK_DATA"])
