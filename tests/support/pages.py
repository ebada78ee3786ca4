"""Running one example of a page, in the current folder."""

import tomllib
from pathlib import Path

import pytest
import tomli_w

import fmu_env

from . import commands
from .manual import EXAMPLES

# Options that are added to a command that starts so. The last of a repeated option counts.
SMALLER = {
    "fmu-env export": "--platform host",
    "python examples/stable_baselines3_ppo.py": "--steps 256 --envs 4",
    "python examples/studies/sasac/run.py --paper": "--only 1",
}
# What a page's TOML fragments are part of.
WHOLES = {
    "docs/adp.md": {"extends": "adp-speed"},
    "docs/agents.md": {"extends": "series-truck"},
    "docs/baselines.md": {"extends": "power-split"},
    "docs/cycles.md": {"extends": "fuel-cell"},
    "docs/plant-handling.md": {"extends": "fuel-cell"},
    "docs/report.md": {"extends": "parallel-hev"},
    "docs/rewards.md": {"extends": "parallel-hev"},
    "docs/studies.md": {"task": "parallel-hev", "evaluate": {"dp": False}},
}
# Variables of an imagined plant, and those of the built-in one that stands in for it.
STAND_INS = {"engine.fuel_mass": "engine.fuel", "body.s": "body.distance"}


def run(example, names):
    if example.language == "sh":
        more = [options for start, options in SMALLER.items() if example.text.startswith(start)]
        commands.run(example.words + " ".join(more).split())
    elif example.file_name:
        write_file(example)
    elif example.language == "python":
        exec(compile("\n" * example.line + example.text, example.page, "exec"), names)
    elif example.language == "toml":
        run_fragment(example)
    else:
        pytest.fail(f"Nothing runs {example}. Mark output as `text`, or list it in support/exemptions.py.")


def write_file(example):
    later = [each for each in EXAMPLES if each.page == example.page and each.line > example.line]
    assert any(example.file_name in each.text for each in later), "No later example uses this file."
    Path(example.file_name).parent.mkdir(parents=True, exist_ok=True)
    Path(example.file_name).write_text(example.text, encoding="utf-8")


def run_fragment(example):
    """A study is run. A task is stepped, and trains each agent that the fragment is about."""
    text, whole = example.text, WHOLES.get(example.page, {})
    for imagined, real in STAND_INS.items():
        text = text.replace(imagined, real)
    fragment, path = tomllib.loads(text), Path(f"line-{example.line}.toml")
    path.write_text(tomli_w.dumps(whole | fragment), encoding="utf-8")
    if "task" in whole | fragment:
        assert not fmu_env.study(path).failures
        return
    with fmu_env.make(path) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        env.step(env.action_space.sample())
    for agent in ["robust-adp"] if "regulation" in fragment else fragment.get("agents", ()):
        fmu_env.train(path, agent)
