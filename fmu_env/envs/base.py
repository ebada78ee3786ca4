"""What the single and the vector environment have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fmu_env.envs.episodes import Episodes
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.envs.surcharge import Surcharge
from fmu_env.errors import TaskError


class TaskEnv:
    """Pickles as its arguments, so that another process builds a fresh environment of the same task."""

    def __init__(
        self,
        task: TaskLike,
        size: int,
        workers: int | None,
        training: bool,
        flat: bool,
        record: Sequence[str],
        discount: float | None,
    ) -> None:
        if discount is not None and not 0 <= discount <= 1:
            raise TaskError(f"The discount must be from 0 to 1, not {discount}.")
        self.problem = Problem.load(task)
        self.task = self.problem.task(training, flat)
        if not self.task.observations:
            raise TaskError(f"{self.task.origin.path}: observations: an environment needs at least one.")
        self._recorded = [record] if isinstance(record, str) else list(record)
        watched = [self.task.expression("record", self.task.spelled(text)) for text in self._recorded]
        self._episodes = Episodes(self.problem, self.task, size, workers, watched)
        self._evaluator, self.plants = self._episodes.evaluator, self._episodes.plants
        self._surcharge = Surcharge(self.problem, self.task, training, discount)
        self._term_names = list(self.task.terms)
        self._has_masks = bool(self.task.actions.masks)
        actions = self.task.actions
        self._split = len(actions.continuous) if actions.is_mixed else None

        self._observation_space = self.task.observation_space

    def _write_actions(self, action: Any) -> None:
        target = self._evaluator.actions
        if self._split is None:
            _fill(target, action, "The action")
        elif isinstance(action, Mapping):
            _fill(target[:, : self._split], action["continuous"], "action['continuous']")
            _fill(target[:, self._split :], action["discrete"], "action['discrete']")
        else:
            raise ValueError("The action must be a dict with the keys 'continuous' and 'discrete'.")


def _fill(target: np.ndarray, values: Any, name: str) -> None:
    """No broadcasting: an action of the wrong shape is a mistake that would otherwise go unseen."""
    array = np.asarray(values)
    if array.size != target.size or (array.ndim == 2 and array.shape != target.shape):
        expected = target.shape if len(target) > 1 else target.shape[1:]
        raise ValueError(f"{name} has the shape {array.shape}, not {expected}.")
    target[...] = array.reshape(target.shape) if array.ndim < 2 and len(target) > 1 else array
