"""An actor whose memory is its context: the last steps of the episode, and the last action."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fmu_env.controllers.rl.common.networks import Normaliser, StochasticActor
from fmu_env.controllers.rl.sequence.histories import AGE, HISTORIES, TO_GO, History, Kind, Shape
from fmu_env.task.task import Task

REWARD_OBSERVATION = "reward share"
"""What the return-to-go falls by. It is no part of the state that the networks see."""
LEAST_VARIANCE = 1e-3
"""Of a direction among the scaled observations. It limits how far whitening magnifies one."""


class Whitener(Normaliser):
    """Also takes the correlation out of a step's observations, so that small differences of them show."""

    matrix: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.columns)
        self._observed = shape.observed
        self.register_buffer("matrix", torch.eye(shape.columns))

    def update(self, values: Tensor) -> None:
        super().update(values)
        scaled = super().forward(values)[:, self._observed]
        variances, axes = torch.linalg.eigh(scaled.T @ scaled / len(scaled))
        # A direction that has not varied yet is not blown up when it does.
        gains = variances.clamp(min=LEAST_VARIANCE).rsqrt().where(variances > 1e-6, 1.0)
        self.matrix[self._observed, self._observed] = axes * gains @ axes.T

    def follow(self, values: Tensor, progress: float) -> None:
        """It stays as the warm-up left it, since it would magnify any drift too."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values) @ self.matrix


class SequenceActor(StochasticActor):
    """A window has the axes (episode, step, column). Before an episode, its memory is all zeros."""

    def __init__(self, task: Task, kind: Kind, shape: Shape, hidden: Sequence[int], whiten: bool) -> None:
        history = HISTORIES[kind](shape)
        super().__init__(task, hidden, squashed=True, features=history.size)
        self.history, self._shape = history, shape
        self.normaliser = Whitener(shape) if whiten else Normaliser(shape.columns)
        self.memory_size = shape.context * shape.columns + shape.action
        names = list(task.observations)
        self._state_columns = [column for column, name in enumerate(names) if name != REWARD_OBSERVATION]
        self._reward_column = names.index(REWARD_OBSERVATION) if REWARD_OBSERVATION in names else None

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        window = self.window(memory, observations, torch.zeros_like(observations[:, 0]))
        action = self.decide(self.network(self.features(self.history, window)), masks)
        return action, self.memory(window, action)

    def window(self, memory: Tensor, observations: Tensor, rewards: Tensor) -> Tensor:
        """The context, moved on by a step. `rewards` serve a critic where the actor observes none."""
        shape = self._shape
        steps = memory[:, : -shape.action].reshape(-1, shape.context, shape.columns)
        age, to_go = steps[:, -1, AGE : AGE + 1], steps[:, -1, TO_GO : TO_GO + 1]
        earned = rewards if self._reward_column is None else observations[:, self._reward_column]
        step = [
            (age + 1).clamp(max=shape.context),
            to_go - age.clamp(max=1) * earned[:, None],
            observations[:, self._state_columns],
            memory[:, -shape.action :],
        ]
        return torch.cat([steps, torch.cat(step, dim=1)[:, None]], dim=1)[:, 1:]

    def memory(self, window: Tensor, actions: Tensor) -> Tensor:
        """It holds the discrete choices one-hot."""
        parts = [window.flatten(1), actions[:, : self.continuous]] if self.continuous else [window.flatten(1)]
        for column, count in enumerate(self.choices, self.continuous):
            parts.append((actions[:, column : column + 1] == torch.arange(float(count))).float())
        return torch.cat(parts, dim=1)

    def features(self, history: History, stretches: Tensor) -> Tensor:
        """What the actor's or a critic's history makes of the stretches, with a row for each position."""
        ages = stretches[:, self._shape.context - 1 :, AGE]
        features: Tensor = history(self.normaliser(stretches), ages)
        return features.flatten(0, 1)
