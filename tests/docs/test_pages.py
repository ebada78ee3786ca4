"""Each page's examples run in order, in an empty folder, as a reader would run them."""

import pytest
from gymnasium import Env
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv

import fmu_env

from support import commands, givens, hosts, pages
from support.exemptions import exemption
from support.manual import COMMANDS, EXAMPLES, PAGES


def is_due(example):
    """Benchmarks, the example studies and the vehicle project have tests of their own."""
    if exemption(example) or example.page == "docs/vehicle-project.md":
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
            pages.run(example, names)
    except Exception as error:
        error.add_note(f"In {example}")
        raise
    finally:
        for value in names.values():
            if isinstance(value, Env | VectorEnv | VecEnv):
                value.close()
