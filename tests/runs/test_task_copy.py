"""A run's copy of its task is the same task."""

from fmu_env.envs.problem import Problem
from fmu_env.runs.task_copy import TaskCopy

MIXED = """
extends = "series-truck-sasac"
[parameters]
mass = { uniform = [3e4, 4e4] }
drag_area = 6
[observations]
plain = "speed"
"""


def test_the_copy_keeps_the_order_of_plain_entries_and_tables(tmp_path):
    (tmp_path / "given.toml").write_text(MIXED)
    given = Problem.load(tmp_path / "given.toml")
    TaskCopy(given).save(tmp_path)
    kept = Problem.load(tmp_path / "task.toml")
    for section in ("observations", "parameters"):
        before, after = (list(getattr(each.file, section).items()) for each in (given, kept))
        assert before == after
    assert TaskCopy(given).digest == TaskCopy(kept).digest
