"""Each page's examples run in order, in an empty folder, as a reader would run them."""

import tomllib
from pathlib import Path

import pytest
import tomli_w
from gymnasium import Env
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv

import fmu_env

from support import commands, givens, hosts
from support.exemptions import exemption
from support.manual import COMMANDS, EXAMPLES, PAGES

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


def is_due(example):
    """Benchmarks and the example studies have tests of their own."""
    if exemption(example):
        return False
    if example.language != "sh":
        return True
    if example.text.startswith(("python benchmarks/", "fmu-env study examples/studies/")):
        return False
    return not example.in_prose or (commands.is_whole(example.words) and not is_in_a_block(example))


def is_in_a_block(mention):
    return any(not each.in_prose and each.words[: len(mention.words)] == mention.words for each in COMMANDS)


def cases():
    for page in PAGES:
        if due := [example for example in EXAMPLES if example.page == page and is_due(example)]:
            builds = any("Engine.fmu" in each.text or "fmu-env build" in each.text for each in due)
            yield pytest.param(
                due, id=page, marks=[pytest.mark.xdist_group(page), *[hosts.needs_omc] * builds]
            )


@pytest.mark.parametrize("examples", [*cases()])
def test_page(examples):
    names = {"fmu_env": fmu_env}
    try:
        for example in examples:
            givens.provide(example.text)
            run(example, names)
    except Exception as error:
        error.add_note(f"In {example}")
        raise
    finally:
        for value in names.values():
            if isinstance(value, Env | VectorEnv | VecEnv):
                value.close()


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
