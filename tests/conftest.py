import os
import shutil
import signal
import subprocess
import sys
import tempfile
from multiprocessing.util import Finalize
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

import fmu_env  # It turns ONNX Runtime's telemetry off, before any test module loads that.

from support import forked_workers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

collect_ignore = ["docs"]  # `make test-docs` names them.

# Workers take whole files, in this order: long ones first, so that short ones even out the end.
# While the demo compiles numba's kernels for all, the next files need none.
FIRST = (
    "demo",
    "export/test_hosts",
    "models/",
    "workers/",
    "runs/",
    "controllers/energy/",
    "controllers/sequence/",
    "studies/",
    "workflow/",
    "export/",
)
LAST = ("task/",)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The run folder and the output of `fmu-env demo`. FMU_ENV_TEST_DEMO may name one to reuse."""
    folder = Path(os.environ.get("FMU_ENV_TEST_DEMO") or tmp_path_factory.mktemp("demo") / "truck")
    command = [sys.executable, "-m", "fmu_env", "demo", "--out", folder, "--resume"]
    return folder, subprocess.check_output(command, text=True)


@pytest.fixture(scope="session", autouse=True)
def quick_workers():
    with forked_workers.forked_workers():
        yield


@pytest.fixture
def real_workers():
    """For tests of how workers start, end and are watched."""
    with forked_workers.real_workers():
        yield


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a program it needs")


def pytest_configure(config):
    # Under a shell's `&`, Ctrl-C is ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if is_worker(config):
        keep_to_own_cores(config.workerinput)
    else:
        use_own_temporary_folder()
        os.environ["PYTHONWARNINGS"] = ",".join(warnings_of_our_modules())


def warnings_of_our_modules():
    """For commands and workers. Other programs inherit the variable too, and it takes no pattern."""
    root = Path(fmu_env.__file__).parents[1]
    files = [*root.glob("fmu_env/**/*.py"), *root.glob("controllers/**/*.py")]
    paths = (path.relative_to(root).with_suffix("").parts for path in files)
    return [f"error:::fmu_env.{'.'.join(parts).removeprefix('fmu_env.')}" for parts in paths]


def is_worker(config):
    return hasattr(config, "workerinput")


def keep_to_own_cores(worker):
    """A training starts a process for each core that it may use, and BLAS a spinning thread."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if hasattr(process := psutil.Process(), "cpu_affinity"):
        cores, number = process.cpu_affinity(), int(worker["workerid"].removeprefix("gw"))
        process.cpu_affinity(cores[number % len(cores) :: worker["workercount"]])


def use_own_temporary_folder():
    """It holds all that tests and their programs leave, and goes at the end. `--basetemp` keeps tmp_path.

    The cache that all workers share lies there too, unless FMU_ENV_CACHE names another.
    """
    folder = tempfile.tempdir = os.environ["TMPDIR"] = tempfile.mkdtemp(prefix="tests-")
    # At exit, after multiprocessing has removed a folder of its own from it.
    Finalize(None, shutil.rmtree, [folder], {"ignore_errors": True}, exitpriority=-101)
    os.environ["FMU_ENV_CACHE"] = os.environ.get("FMU_ENV_CACHE") or str(Path(folder, "cache"))
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(Path(folder, "hypothesis"))


def pytest_collection_modifyitems(config, items):
    if is_worker(config):
        items.sort(key=lambda item: turn(group(item)))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group(item)))


def group(item):
    """The tests of a group run in one worker, and so share their fixtures."""
    return "demo" if "demo" in item.fixturenames else item.nodeid.partition("::")[0].removeprefix("tests/")


def turn(name):
    if name.startswith(LAST):
        return len(FIRST) + 1
    return next((index for index, start in enumerate(FIRST) if name.startswith(start)), len(FIRST))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr[-1]}"
    return report
