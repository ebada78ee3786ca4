import tomllib

import pytest
import tomli_w

from fmu_env.catalog import builtin_tasks
from fmu_env.controllers.adp import agents
from fmu_env.envs.problem import Problem
from fmu_env.runs.agent_setup import agent_settings, new_agent


@pytest.fixture
def edited(tmp_path):
    """Writes a built-in task with dotted keys changed. None removes a key."""

    def write(name, changes):
        table = tomllib.loads(builtin_tasks()[name].read_text(encoding="utf-8"))
        for dotted, value in changes.items():
            *parents, key = dotted.split(".")
            place = table
            for parent in parents:
                place = place.setdefault(parent, {})
            if value is None:
                del place[key]
            else:
                place[key] = value
        path = tmp_path / "task.toml"
        path.write_text(tomli_w.dumps(table), encoding="utf-8")
        return path

    return write


@pytest.fixture
def learn(monkeypatch):
    """Trains an agent without a worker or a run folder, which take most of the time. Returns its actor."""
    learners = []

    class InProcess:
        def __init__(self, factory, *arguments):
            self._learner = factory(*arguments)
            learners.append(self._learner)

        def call(self, method, *arguments):
            return getattr(self._learner, method)(*arguments)

        def close(self):
            pass

    def train(task, name, seed=0, **given):
        problem = Problem.load(task)
        agent = new_agent(problem, name, agent_settings(problem, name, given))
        agent.connect(None, seed)
        train.rows = []
        while not agent.done and agent.steps < agent.settings.steps:
            train.rows.append(agent.improve(agent.steps / agent.settings.steps))
        agent.conclude()
        return agent.actor

    monkeypatch.setattr(agents, "LoopWorker", InProcess)
    yield train
    for learner in learners:
        learner.close()
