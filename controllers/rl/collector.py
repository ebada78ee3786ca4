"""Gathering experience from a vector environment, for every learning agent."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor

from fmu_env.controllers.agent import MakeEnvs
from fmu_env.envs.persistence import FailureWatch

RECENT_EPISODES = 100


class Transitions(NamedTuple):
    """One step of each environment. The `next_` fields belong to the episode that took the step."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    next_masks: Tensor
    terminated: Tensor
    over: Tensor
    valid: Tensor
    """False where the plant failed. Nothing may be learned from such a step."""


class Collector:
    def __init__(self, make_envs: MakeEnvs, num_envs: int, seed: int) -> None:
        self._envs = make_envs(num_envs, autoreset_mode=AutoresetMode.SAME_STEP, training=True)
        self._watch = FailureWatch()
        self._running_returns = np.zeros(num_envs)
        self._returns: deque[float] = deque(maxlen=max(RECENT_EPISODES, num_envs))
        observations, info = self._envs.reset(seed=seed)
        self.observations, self.masks = torch.from_numpy(observations), self._masks(info)

    def step(self, actions: Tensor) -> Transitions:
        observations, rewards, terminated, truncated, info = self._envs.step(
            self._envs.task.actions.to_space(actions.numpy())
        )
        over, valid = terminated | truncated, ~info.get("_failure", np.zeros_like(terminated))
        self._watch.see(over, info)
        self._running_returns += rewards
        final = observations
        if over.any():
            self._returns.extend(self._running_returns[over & valid])
            self._running_returns[over] = 0
            final = observations.copy()
            final[over] = np.stack(info["final_obs"][over])

        flags = map(torch.from_numpy, (terminated, over, valid))
        outcome = (
            torch.from_numpy(rewards).float(),
            torch.from_numpy(final),
            self._masks(info.get("final_info", info)),
        )
        transitions = Transitions(self.observations, self.masks, actions, *outcome, *flags)
        self.observations, self.masks = torch.from_numpy(observations), self._masks(info)
        return transitions

    def figures(self) -> dict[str, float]:
        """The mean return of recent episodes, or of the unfinished ones until the first has ended."""
        returns = self._returns or self._running_returns
        return {"return": float(np.mean(returns)), "lost_episodes": self._watch.lost_episodes}

    def _masks(self, info: dict[str, Any]) -> Tensor:
        return torch.from_numpy(info.get("action_mask", np.empty((self._envs.num_envs, 0), np.int8)))
