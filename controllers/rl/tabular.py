"""Q-learning, SARSA and Dyna-Q on a table over binned observations."""

import logging
import math
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import Share
from fmu_env.controllers.policy import Actor
from fmu_env.controllers.rl.common.bins import Bins
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.combinations import FORBIDDEN_VALUE, Combinations
from fmu_env.controllers.rl.common.learner import Count, Figures, Learner, LearnerSettings
from fmu_env.controllers.rl.common.replay import Replay
from fmu_env.errors import TaskError
from fmu_env.task.task import Task

MAX_ENTRIES = 1_000_000
TICKS_PER_REPORT = 50
MAX_WARM_UP_TICKS = 1_000
MODEL_STEPS = 200_000

BinCount = Annotated[int, Field(ge=2, le=10_000)]
Edges = Annotated[list[float], Field(min_length=1, max_length=10_000)]

logger = logging.getLogger("fmu_env")


class TabularSettings(LearnerSettings):
    steps: PositiveInt = 1_000_000
    bins: BinCount | Annotated[dict[str, BinCount | Edges], Field(min_length=1)] | None = None
    warm_up: Annotated[int, Field(ge=1, le=1_000_000)] = 20_000
    """Steps of random actions, from which the bins are chosen, unless all their edges are given."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.7
    """It falls linearly to zero."""
    epsilon_start: Share = 1.0
    epsilon_end: Share = 0.01
    epsilon_decay: NonNegativeFloat = 0.01
    """The exponential rate for each episode."""


class DynaQSettings(TabularSettings):
    planning: Count = 5
    """Updates from the model for each real step."""


class TableActor(Actor):
    values: Tensor
    tried: Tensor
    episodes: Tensor

    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__()
        self.bins, self.combinations = Bins(task, settings.bins), Combinations(task.actions.choices)
        shape = (self.bins.count, self.combinations.count)
        if math.prod(shape) > MAX_ENTRIES:
            raise TaskError(
                f"{task.file.path}: bins: a table of {shape[0]:,} cells and {shape[1]:,} actions is over"
                f" the limit of {MAX_ENTRIES:,} entries. Use fewer bins, or dqn."
            )
        self.register_buffer("values", torch.zeros(shape))
        self.register_buffer("tried", torch.zeros(shape, dtype=torch.bool))
        self.register_buffer("episodes", torch.tensor(0))

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """An untried action's zero says nothing, so any tried one goes before it."""
        values = self.values.masked_fill(~self.tried, FORBIDDEN_VALUE / 2).index_select(
            0, self.bins(observations)
        )
        return self.combinations.indices(self.combinations.best(values, masks)), memory


class QLearning(Learner):
    settings_type = TabularSettings
    settings: TabularSettings
    actor: TableActor
    takes = "discrete"
    grid_size = 64

    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__(task, settings)
        self.actor = TableActor(task, settings)
        self._warm_up: list[Transitions] = []
        self._ticks = self._warm_up_episodes = 0

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return min(max(steps // 16_000, 1), 64)

    def parts(self) -> dict[str, Any]:
        return {"actor": self.actor}

    @property
    def epsilon(self) -> float:
        settings = self.settings
        left = math.exp(-settings.epsilon_decay * int(self.actor.episodes))
        return settings.epsilon_end + (settings.epsilon_start - settings.epsilon_end) * left

    def explore(self, observations: Tensor, masks: Tensor, progress: float) -> Tensor:
        if not self.actor.bins.is_fitted:
            return self.random_actions(masks)
        return self.actor.combinations.indices(self._epsilon_greedy(self.actor.bins(observations), masks))

    def learn(self, step: Transitions, progress: float) -> Figures | None:
        actor = self.actor
        if not actor.bins.is_fitted:
            self._watch(step)
            return None
        entries = actor.bins(step.observations) * actor.combinations.count
        entries += actor.combinations.number(step.actions).squeeze(1)
        self._update(
            entries, actor.bins(step.next_observations), step, self.settings.learning_rate * (1 - progress)
        )
        actor.episodes += step.over.sum()
        self._ticks += 1
        if self._ticks % TICKS_PER_REPORT:
            return None
        return {"epsilon": self.epsilon, "tried_share": actor.tried.float().mean().item()}

    def _watch(self, step: Transitions) -> None:
        """The warm-up lasts for an episode, so that the bins cover its later parts too."""
        self._warm_up.append(step)
        self._warm_up_episodes += int(step.over.sum())
        ticks, envs = len(self._warm_up), len(step.over)
        if ticks * envs >= self.settings.warm_up and (
            self._warm_up_episodes >= envs or ticks >= MAX_WARM_UP_TICKS
        ):
            steps = Transitions(*map(torch.cat, zip(*self._warm_up, strict=True)))
            self.actor.bins.fit(Transitions(*(field[steps.valid] for field in steps)))
            self._warm_up.clear()
            if self.actor.bins.chooses:
                names = ", ".join(self.actor.bins.names)
                logger.warning(
                    "The table sees only %s. The setting `bins` can name other observations.", names
                )

    def _epsilon_greedy(self, cells: Tensor, masks: Tensor) -> Tensor:
        """A column of combinations. Lots decide between equal values."""
        values = self.actor.combinations.masked(self.actor.values[cells], masks)
        explores = torch.rand(len(cells), 1) < self.epsilon
        candidates = torch.where(explores, values > FORBIDDEN_VALUE, values == values.amax(1, keepdim=True))
        return (torch.rand_like(values) + 2 * candidates).argmax(1, keepdim=True)

    def _best_values(self, cells: Tensor, masks: Tensor) -> Tensor:
        return self.actor.combinations.masked(self.actor.values[cells], masks).amax(1)

    def _future(self, next_cells: Tensor, step: Transitions) -> Tensor:
        return self._best_values(next_cells, step.next_masks)

    def _update(self, entries: Tensor, next_cells: Tensor, step: Transitions, rate: float) -> None:
        targets = step.rewards + self.settings.discount * ~step.terminated * self._future(next_cells, step)
        self._move(entries[step.valid], targets[step.valid], rate)

    def _move(self, entries: Tensor, targets: Tensor, rate: float) -> None:
        """Q += rate * (target - Q). An entry with n targets takes n such steps towards their mean."""
        distinct, places, counts = entries.unique(return_inverse=True, return_counts=True)
        means = torch.zeros(len(distinct)).index_add_(0, places, targets) / counts
        values = self.actor.values.view(-1)
        values[distinct] = values[distinct].lerp(means, 1 - (1 - rate) ** counts)
        self.actor.tried.view(-1)[distinct] = True


class Sarsa(QLearning):
    """It values a state by the action that it will take there."""

    _planned: tuple[Tensor, Tensor] | None = None
    """The next combinations, and where an episode's end has made them void."""

    def explore(self, observations: Tensor, masks: Tensor, progress: float) -> Tensor:
        fresh = super().explore(observations, masks, progress)
        if self._planned is None:
            return fresh
        planned, void = self._planned
        return torch.where(void[:, None], fresh, self.actor.combinations.indices(planned))

    def _future(self, next_cells: Tensor, step: Transitions) -> Tensor:
        self._planned = self._epsilon_greedy(next_cells, step.next_masks), step.over
        return self.actor.values[next_cells].gather(1, self._planned[0]).squeeze(1)


class DynaQ(QLearning):
    """Q-learning that also plans, on a model that draws from the steps that it has seen.

    Many states share a cell, so an entry has many outcomes. The last one alone would be a poor model.
    """

    settings_type = DynaQSettings
    settings: DynaQSettings

    def __init__(self, task: Task, settings: DynaQSettings) -> None:
        super().__init__(task, settings)
        self._model = Replay(MODEL_STEPS)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"model": self._model}

    def _update(self, entries: Tensor, next_cells: Tensor, step: Transitions, rate: float) -> None:
        super()._update(entries, next_cells, step, rate)
        # Cells and entries are below 2**24, so they keep their values in float32.
        self._model.add(step._replace(observations=entries, next_observations=next_cells))
        if len(self._model):
            seen = self._model.sample(self.settings.planning * len(entries))
            future = self._best_values(seen.next_observations.long(), seen.next_masks)
            targets = seen.rewards + self.settings.discount * (1 - seen.terminated) * future
            self._move(seen.observations.long(), targets, rate)
