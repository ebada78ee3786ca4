"""An episode of a policy in the Gymnasium environment, as its FMU must reproduce it. No graph takes part."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.envs.env import Env
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError, PlantError
from fmu_env.task.signals import controller_signals, expression_of
from fmu_env.task.task import Task

type Act = Callable[[np.ndarray, dict[str, Any]], Any]
"""From an observation and its info to an action."""


@dataclass(frozen=True)
class Recording:
    """A row for each sample."""

    signals: np.ndarray
    commands: np.ndarray
    actions: list[Any]


@own_torch_state()
def record(problem: Problem, task: Task, act: Act) -> Recording:
    """Drive the first cycle of `problem`, with actions in the space of `task`."""
    signals = [signal for group in controller_signals(task) for signal in group]
    sent = [expression_of(signal.name, signal.source) for signal in signals]
    issued = [each.name for each in task.commands]
    flat = task.actions.space() != problem.task().actions.space()

    def episode() -> Recording:
        rows, commands, actions = [], [], []
        (observation, info), over = env.reset(seed=0), False
        while not over:
            rows.append([info["signals"][text] for text in sent])
            actions.append(act(observation, info))
            try:
                observation, _, terminated, truncated, info = env.step(actions[-1])
            except ValueError as error:
                raise FmuEnvError(
                    f"The policy does not fit {task.file.path}: at t = {info['time']:g} s it gives "
                    f"{actions[-1]}. {error}"
                ) from None
            if "failure" in info:
                raise PlantError(f"The episode for checking the FMU failed. {info['failure']}")
            commands.append([info["signals"][name] for name in issued])
            over = terminated or truncated
        return Recording(np.array(rows), np.array(commands), actions)

    env = Env(problem.each_cycle()[0], isolate=True, flat=flat, record=[*sent, *issued])
    with closing(env):
        return env.plants.audited(episode)
