"""The examples in the pages on tasks, environments and controller FMUs run as they are printed."""

import re
import tomllib
from pathlib import Path

import pytest
import tomli_w

import fmu_env
from fmu_env.task import schema
from fmu_env.task.expressions.names import OWN_NAMES
from fmu_env.task.expressions.parsing import FUNCTIONS, SPECIAL_FORMS

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"))
    assert found
    return found


@pytest.mark.parametrize("page", ["environments.md", "controller-fmu.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


def test_the_examples_of_the_task_reference_add_up_to_one_task(tmp_path):
    (tmp_path / "terms.py").write_text(*blocks("tasks.md", "python"))
    tables = {}
    for block in blocks("tasks.md", "toml"):
        for name, table in tomllib.loads(block).items():
            tables[name] = tables.get(name, {}) | table
    (tmp_path / "task.toml").write_text(tomli_w.dumps(tables))
    for training in (False, True):
        with fmu_env.make(tmp_path / "task.toml", training=training) as env:
            env.reset(seed=0)
            *_, terminated, _, info = env.step({"continuous": [0, 0], "discrete": [1]})
        assert not terminated and list(info["reward_terms"]) == [
            *tables["reward"],
            "switch engine_on",
            "limit soc",
        ]


def test_the_task_reference_names_every_key_name_and_function():
    page = (DOCS / "tasks.md").read_text(encoding="utf-8")
    in_code = set(re.findall(r"[\w.]+", " ".join(re.findall("`([^`]+)`", page.replace("```", "`")))))
    tables = (schema.TaskFile, schema.Plant, schema.Scenario, schema.Training, schema.Draw, schema.Action)
    tables += (schema.Observation, schema.Term, schema.Limit, schema.Sensor, schema.Calibration)
    keys = [key for table in tables for key in table.known_keys()]
    assert {*keys, *FUNCTIONS, *SPECIAL_FORMS, *OWN_NAMES} - in_code == set()
