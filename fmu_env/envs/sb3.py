"""Our vector environment as a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from fmu_env.envs.failure_watch import FailureWatch
from fmu_env.envs.vector import VectorEnv


class Sb3VecEnv(VecEnv):
    """Reports finished episodes as a `Monitor` does. The environment must reset in the same step."""

    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        self._created = time.time()
        self._watch = FailureWatch()
        self._masks = np.ones((self.num_envs, sum(envs.task.actions.choices)), np.int8)

    def reset(self) -> np.ndarray:
        seeds, options = self._seeds, self._options
        observations, info = self.envs.reset(seed=seeds)
        for row in (row for row, each in enumerate(options) if each):
            only = {"reset_mask": np.arange(self.num_envs) == row}
            observations, info = self.envs.reset(seed=seeds, options=options[row] | only)
        self._reset_seeds()
        self._reset_options()
        self._note_resets(info, range(self.num_envs))
        self._returns[:], self._lengths[:] = 0, 0
        self._masks = info.get("action_mask", self._masks)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        over = terminated | truncated
        self._watch.see(over, info)
        self._returns += rewards - info.get("limit_surcharge", 0)
        self._lengths += 1
        self._masks = info.get("action_mask", self._masks)
        infos = self._rows(info.get("final_info", info))
        for row in np.flatnonzero(over).tolist():
            seconds = time.time() - self._created
            infos[row] |= {
                "terminal_observation": info["final_obs"][row],
                "TimeLimit.truncated": bool(truncated[row]),
                "episode": {"r": float(self._returns[row]), "l": int(self._lengths[row]), "t": seconds},
            }
            if "limit_surcharge" in info and info["_limit_surcharge"][row]:
                infos[row]["limit_surcharge"] = float(info["limit_surcharge"][row])
            if "failure" in info and info["_failure"][row]:
                infos[row]["failure"] = info["failure"][row]
        self._note_resets(info, np.flatnonzero(over).tolist())
        self._returns[over], self._lengths[over] = 0, 0
        return observations, rewards.astype(np.float32), over, infos

    def _note_resets(self, info: dict[str, Any], rows: Iterable[int]) -> None:
        for row in rows:
            first: dict[str, Any] = {"time": float(info["time"][row])}
            self.reset_infos[row] = first
            if "action_mask" in info:
                first["action_mask"] = info["action_mask"][row]
            if signals := info.get("signals"):
                first["signals"] = {
                    name: float(each[row]) for name, each in signals.items() if f"_{name}" in signals
                }

    def _rows(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        rows = [{"time": time, "TimeLimit.truncated": False} for time in info["time"].tolist()]
        for row, breaches in zip(rows, info["limit_violations"].tolist(), strict=True):
            row["limit_violations"] = breaches
        for group in ("reward_terms", "signals"):
            names = [name for name in info.get(group, ()) if f"_{name}" in info[group]]
            for row, *values in zip(rows, *(info[group][name].tolist() for name in names), strict=True):
                if names:
                    row[group] = dict(zip(names, values, strict=True))
        return rows

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = getattr(self if attr_name == "action_masks" else self.envs, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("The environments of one batch share their task, which its file defines.")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"The environments have no method '{method_name}'.")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def action_masks(self) -> np.ndarray:
        """As sb3-contrib's MaskablePPO asks for them."""
        return self._masks.astype(np.bool_)

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
