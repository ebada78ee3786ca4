import os
import tempfile
from pathlib import Path

import psutil
import pytest

from support.budgets import shrink_budgets


@pytest.fixture(autouse=True)
def scratch_folder_and_small_budgets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Plans from so small a budget must not reach a cache that anything else reads.
    monkeypatch.setenv("FMU_ENV_CACHE", str(Path(tempfile.gettempdir(), "cache-of-the-docs")))
    shrink_budgets(monkeypatch)


@pytest.fixture(autouse=True)
def one_core():
    """Each core that a command may use costs it the start of a worker."""
    process = psutil.Process()
    if not hasattr(process, "cpu_affinity"):
        yield
        return
    cores = process.cpu_affinity()
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    process.cpu_affinity([cores[worker % len(cores)]])
    yield
    process.cpu_affinity(cores)
