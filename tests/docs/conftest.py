import tempfile
from pathlib import Path

import pytest

from support.budgets import shrink_budgets


@pytest.fixture(autouse=True)
def scratch_folder_and_small_budgets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Plans from so small a budget must not reach a cache that anything else reads.
    monkeypatch.setenv("FMU_ENV_CACHE", str(Path(tempfile.gettempdir(), "cache-of-the-docs")))
    shrink_budgets(monkeypatch)
