import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache, unless FMU_ENV_CACHE names one for them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "FMU_ENV_CACHE", os.environ.get("FMU_ENV_CACHE") or str(tmp_path_factory.mktemp("cache"))
        )
        yield


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The run folder and the output of `fmu-env demo`. FMU_ENV_TEST_DEMO may name one to reuse."""
    folder = Path(os.environ.get("FMU_ENV_TEST_DEMO") or tmp_path_factory.mktemp("demo") / "truck")
    command = [sys.executable, "-m", "fmu_env", "demo", "--out", folder, "--resume"]
    return folder, subprocess.check_output(command, text=True)


def pytest_configure():
    """Under a shell's `&`, Ctrl-C is ignored, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a program it needs")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr[-1]}"
    return report
