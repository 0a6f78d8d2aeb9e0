import os
import subprocess
import sys

import mpmath
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture
def precise():
    with mpmath.workdps(60):
        yield


@pytest.fixture
def command(tmp_path):
    """Runs symcrlb as a user does, in a scratch folder."""

    def run(*words):
        arguments = [sys.executable, "-m", "symcrlb", *map(str, words)]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300)

    return run
