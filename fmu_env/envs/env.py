"""One Gymnasium environment: the batch of one."""

from functools import partial
from typing import Any, Unpack

import gymnasium
import numpy as np

from fmu_env.envs.base import Options, TaskEnv
from fmu_env.envs.batch import logger
from fmu_env.envs.problem import TaskLike
from fmu_env.errors import PlantError
from fmu_env.task.evaluator import FIRST_TERM, NOW, REWARD, STEPS_CUT, TERMINATED, TRUNCATED, VIOLATIONS


class Env(TaskEnv, gymnasium.Env[np.ndarray, Any]):
    """A task on its plant. `fmu_env.make` describes the arguments."""

    def __init__(self, task: TaskLike, *, isolate: bool = False, **options: Unpack[Options]) -> None:
        TaskEnv.__init__(self, task, 1, int(isolate), options)
        self._options["isolate"] = isolate
        self.observation_space, self.action_space = self._observation_space, self.task.actions.space()
        self._observation, self._report = self._evaluator.observations[0], self._evaluator.report[0]
        self._isolated = isolate
        self._running = self._closed = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options["state"]` maps states of the task's [regulation] to the values to start from."""
        if self._closed:
            raise gymnasium.error.ClosedEnvironmentError("The environment is closed.")
        super().reset(seed=seed)
        self._running = False
        self._batch.active[0] = True
        self._batch.reset(lambda row: self.np_random, (options or {}).get("state"))
        self._running = True
        return self._observation.astype(np.float32), self._with_extras({"time": float(self._report[NOW])})

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() first.")
        self._write_actions(action)
        failures = self._batch.step()
        report = self._report.tolist()
        terminated, truncated = report[TERMINATED] != 0, report[TRUNCATED] != 0
        self._running = not (terminated or truncated)
        info = {
            "time": report[NOW],
            "reward_terms": dict(zip(self._term_names, report[FIRST_TERM:], strict=False)),
            "limit_violations": report[VIOLATIONS],
        }
        if report[STEPS_CUT]:
            info["limit_surcharge"] = float(self._surcharge(self._report[REWARD], self._report[STEPS_CUT]))
            report[REWARD] += info["limit_surcharge"]
        if failures:
            if not self._isolated:
                raise PlantError(str(failures[0]))
            logger.warning("%s", failures[0])
            info["failure"] = str(failures[0])
        return (
            self._observation.astype(np.float32),
            report[REWARD],
            terminated,
            truncated,
            self._with_extras(info),
        )

    def close(self) -> None:
        self._running, self._closed = False, True
        self._batch.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Env, self.problem, **self._options), ()

    def _with_extras(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._has_masks:
            info["action_mask"] = self._evaluator.masks[0].astype(np.int8)
        if self.recorded:
            info["signals"] = dict(zip(self.recorded, self._evaluator.watched[0].tolist(), strict=True))
        return info
