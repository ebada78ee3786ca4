"""The actions among which the model-based controllers choose."""

import itertools
import math

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.task.task import Task

MAX_MODES = 64
MAX_CONTINUOUS = 4


class Candidates:
    """A mode is a combination of the discrete choices. A level is a grid point of the continuous actions."""

    def __init__(self, task: Task, points: int) -> None:
        actions = task.actions
        if math.prod(actions.choices) > MAX_MODES or len(actions.continuous) > MAX_CONTINUOUS:
            raise TaskError(
                f"{task.file.path}: actions: the model-based controllers take at most {MAX_CONTINUOUS}"
                f" continuous actions, and {MAX_MODES} combinations of discrete values."
            )
        for each in actions.continuous:
            if not each.variable.is_real and each.highest - each.lowest < MAX_MODES:
                raise TaskError(
                    f"{task.file.path}: actions.{each.variable.name}: list its `values` in place of min and"
                    " max, so that the model-based controllers count what a change costs."
                )
        self.levels = np.array(
            [*itertools.product(np.linspace(-1, 1, points), repeat=len(actions.continuous))]
        )
        self.modes = np.array([*itertools.product(*map(range, actions.choices))], np.int64)
        self.commands = np.array([*itertools.product(*(each.values for each in actions.discrete))])
        self.discrete = [actions.actuators.index(each) for each in actions.discrete]
        self.flags = np.hstack(
            [np.zeros((len(self.modes), 0))]
            + [np.eye(count)[self.modes[:, column]] for column, count in enumerate(actions.choices)]
        ).astype(np.float32)
        self.points, self._continuous = points, [actions.actuators.index(each) for each in actions.continuous]
        self._lowest, self._span = np.reshape(
            [(x.lowest, x.highest - x.lowest) for x in actions.continuous], (-1, 2)
        ).T
        self.reach = 2 * np.array([each.constraints.reach for each in actions.continuous]) / self._span
        """The largest change of each level in a tick."""
        prices = np.array([each.constraints.switch_cost for each in actions.discrete])
        self.switch_costs = np.asarray((self.modes[:, None] != self.modes) @ prices, np.float32)
        """The task's own, by held and next mode."""

    @property
    def code_size(self) -> int:
        return self.levels.shape[1] + self.flags.shape[1]

    def allowed(self, masks: np.ndarray) -> np.ndarray:
        """For rows of an action mask, which may have no columns, whether each mode is allowed."""
        if not masks.shape[1]:
            return np.ones((len(masks), len(self.modes)), np.bool_)
        return np.asarray(masks @ self.flags.T == self.modes.shape[1])

    def nearest_mode(self, commands: np.ndarray) -> np.ndarray:
        """For rows of commands in the file's order."""
        return np.abs(commands[:, None, self.discrete] - self.commands).sum(-1).argmin(-1)

    def levels_of(self, commands: np.ndarray) -> np.ndarray:
        return np.asarray(2 * (commands[:, self._continuous] - self._lowest) / self._span - 1, np.float32)

    def nearest_level(self, levels: np.ndarray) -> np.ndarray:
        places = np.rint((levels + 1) / 2 * (self.points - 1)).clip(0, self.points - 1)
        return np.asarray(places @ self.points ** np.arange(levels.shape[1])[::-1], np.int64)

    def actions(self, modes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.concatenate([levels, self.modes[modes]], axis=-1)

    def codes(self, modes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """An action as a network's input."""
        return np.concatenate([levels, self.flags[modes]], axis=-1, dtype=np.float32)

    def every(self) -> tuple[np.ndarray, np.ndarray]:
        """The mode and the level of each candidate, mode by mode."""
        modes = np.arange(len(self.modes)).repeat(len(self.levels))
        return modes, np.tile(self.levels, (len(self.modes), 1))


def points_within(task: Task, levels: int) -> int:
    """How many points each continuous action can have, if there are to be about so many levels."""
    return max(3, round(levels ** (1 / max(len(task.actions.continuous), 1))))
