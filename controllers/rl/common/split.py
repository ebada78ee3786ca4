"""Split control: one agent for the continuous actions and another for the discrete ones."""

import copy
from typing import Any

import torch
from torch import Tensor

from fmu_env.controllers.agent import Agent
from fmu_env.controllers.policy import Actor
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Figures, Learner
from fmu_env.errors import TaskError
from fmu_env.task.actions.spaces import Actions
from fmu_env.task.task import Task


class SplitActor(Actor):
    def __init__(self, first: Actor, second: Actor) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        parts = [
            self.first(observations, masks[:, :0], memory)[0],
            self.second(observations, masks, memory)[0],
        ]
        return torch.cat(parts, dim=1), memory


class Split(Learner):
    """To each agent, the other is a part of the environment. The first one's settings govern the run."""

    def __init__(self, task: Task, first: tuple[type[Agent], Any], second: tuple[type[Agent], Any]) -> None:
        """Each agent is given as its type and settings."""
        super().__init__(task, first[1])
        self._first = _on_part(task, Actions(task.actions.continuous, flat=False), *first)
        self._second = _on_part(task, Actions(task.actions.discrete, flat=False), *second)
        self.actor = SplitActor(self._first.actor, self._second.actor)

    def parts(self) -> dict[str, Any]:
        return {"actor": self.actor, "first": self._first, "second": self._second}

    def explore(self, observations: Tensor, masks: Tensor, progress: float) -> Tensor:
        continuous = self._first.explore(observations, masks[:, :0], progress)
        return torch.cat([continuous, self._second.explore(observations, masks, progress)], dim=1)

    def learn(self, step: Transitions, progress: float) -> Figures | None:
        continuous, no_masks = self._first.task.actions.size, step.masks[:, :0]
        self._second.learn(step._replace(actions=step.actions[:, continuous:]), progress)
        own = step._replace(actions=step.actions[:, :continuous], masks=no_masks, next_masks=no_masks)
        return self._first.learn(own, progress)


def _on_part(task: Task, actions: Actions, kind: type[Agent], settings: Any) -> Learner:
    if not issubclass(kind, Learner) or (actions.discrete and kind.takes == "continuous"):
        raise TaskError(f"{task.file.path}: conversion.agent: name an agent that learns discrete actions.")
    part = copy.copy(task)
    part.actions = actions
    agent = kind(part, settings)
    if agent.actor.memory_size:
        raise TaskError(f"{task.file.path}: conversion.agent: neither agent of a split may have a memory.")
    return agent
