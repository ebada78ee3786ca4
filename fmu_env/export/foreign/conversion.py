"""A policy that was trained elsewhere, between a task's features and its decoding of actions."""

import pickle
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.policy import Actor, Policy
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.graphs.policy_graph import write_graph
from fmu_env.export.recording import Recording, record
from fmu_env.task.task import Task


class Foreign:
    """What export needs of such a policy, in two forms: as it came, and as a network to trace."""

    name: str
    agent: str
    task: Task
    """With the action space, flat or not, that the policy uses."""
    memory_size = 0

    def forget(self) -> None:
        """An episode begins."""

    def predict(self, observation: np.ndarray) -> Any:
        """The policy's own action, by its own library."""
        raise NotImplementedError

    def network(self) -> torch.nn.Module:
        """From one row of observations and memory to the task's action vector and the next memory."""
        raise NotImplementedError

    def check_normalisation(self, normaliser: Any) -> None:
        """Object if the policy was trained with a VecNormalize and `normaliser` is None, or the reverse."""

    def review(self, actions: list[Any]) -> None:
        """Warn if the actions of an episode are valid, but do not look like what the task means."""


def convert(
    foreign: Foreign, problem: Problem, vec_normalize: Any, starts: dict[str, float], path: Path
) -> tuple[Graph, Recording]:
    """Write the controller's graph to `path`, and record an episode of the policy itself.

    `vec_normalize` is a VecNormalize or its file, None if none was given, or False if there was none.
    """
    normaliser = _normaliser(vec_normalize, foreign.task)
    if vec_normalize is not False:
        foreign.check_normalisation(normaliser)

    def act(observation: np.ndarray, info: dict[str, Any]) -> Any:
        if not info["time"]:
            foreign.forget()
        return foreign.predict(observation if normaliser is None else normaliser.normalize_obs(observation))

    recording = record(problem, foreign.task, act)
    foreign.review(recording.actions)
    origin = {"task": problem.file.name, "agent": foreign.agent, "policy": foreign.name}
    origin |= {"plant": problem.plant.path.name, "plant SHA-256": problem.plant.digest}
    policy = Policy(foreign.task, _ForeignActor(foreign, normaliser))
    write_graph(policy, starts, origin, path)
    return Graph(path), recording


class _ForeignActor(Actor):
    """It sees no masks. As in the environment, decoding turns a forbidden choice into an allowed one."""

    def __init__(self, foreign: Foreign, normaliser: Any) -> None:
        super().__init__()
        self._network, self.memory_size = foreign.network(), foreign.memory_size
        self._normalises = normaliser is not None and normaliser.norm_obs
        if self._normalises:
            statistics, self._clip = normaliser.obs_rms, float(normaliser.clip_obs)
            self._mean = torch.tensor(statistics.mean)
            self._deviation = torch.tensor(np.sqrt(statistics.var + normaliser.epsilon))

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        if self._normalises:
            scores = (observations.double() - self._mean) / self._deviation
            observations = scores.float().clamp(-self._clip, self._clip)
        if not self.memory_size:
            return self._network(observations), memory
        results = self._network(torch.cat([observations, memory], dim=1))
        return results[:, : -self.memory_size], results[:, -self.memory_size :]


def _normaliser(given: Any, task: Task) -> Any:
    if given is None or given is False:
        return None
    require_sb3()
    from stable_baselines3.common.vec_env import VecNormalize

    name = "vec_normalize"
    if isinstance(given, str | PathLike):
        name = str(given)
        try:
            given = pickle.loads(Path(given).read_bytes())
        except Exception as error:  # Unpickling can raise anything.
            raise FmuEnvError(f"Cannot read {name} as a saved VecNormalize: {error}") from None
    if not isinstance(given, VecNormalize):
        raise FmuEnvError(f"{name} holds a {type(given).__name__}, not a VecNormalize.")
    if given.observation_space.shape != (len(task.observations),):
        raise FmuEnvError(
            f"{name} is for observations of the shape {given.observation_space.shape}, "
            f"and {task.file.path} has {len(task.observations)}."
        )
    if given.norm_obs and given.obs_rms.count < 1:  # type: ignore[attr-defined]
        raise FmuEnvError("The VecNormalize has seen no observations. Give the one that training saved.")
    return given


def require_sb3() -> None:
    try:
        import stable_baselines3  # noqa: F401
    except ImportError:
        raise FmuEnvError(
            "This needs Stable-Baselines3. Install it with `pip install stable-baselines3`."
        ) from None
