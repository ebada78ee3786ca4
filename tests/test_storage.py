import os
from pathlib import Path

import pytest

from fmu_env import storage
from fmu_env.runs.metrics import write_metrics
from fmu_env.storage import replacing


@pytest.fixture
def refusals(monkeypatch):
    """Each item makes one replacement fail, as Windows does while a file is open."""
    left, replace = [], Path.replace

    def refusing(draft, target):
        if left:
            raise left.pop()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(storage, "REPLACE_PAUSE", 0)
    return left


@pytest.mark.skipif(os.name != "posix", reason="needs pipes and links with names")
def test_a_pipe_and_a_link_are_written_through(tmp_path):
    pipe, link, target = (tmp_path / name for name in ("pipe", "link", "target"))
    os.mkfifo(pipe)
    target.write_text("old")
    link.symlink_to(target)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        for path in (pipe, link):
            with replacing(path) as draft:
                draft.write_text("new")
        assert (reader.read(), target.read_text()) == ("new", "new")


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path, refusals):
    refusals += [PermissionError()] * 3
    with replacing(tmp_path / "file") as draft:
        draft.write_text("new")
    assert (tmp_path / "file").read_text() == "new"


def test_metrics_that_stay_open_do_not_stop_a_training(tmp_path, refusals, caplog):
    path = tmp_path / "metrics.csv"
    write_metrics([{"steps": 1}], path)
    refusals += [PermissionError()] * 100
    write_metrics([{"steps": 1}, {"steps": 2}], path)
    assert "not up to date" in caplog.text
    assert [*tmp_path.iterdir()] == [path] and path.read_text().split() == ["steps", "1"]
