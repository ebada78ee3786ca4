"""SAC whose actor and critics see the last steps of the episode (Jaleel et al. 2026, arXiv 2508.04874)."""

import math
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor

from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.critics import Critics
from fmu_env.controllers.rl.common.distribution import Distribution
from fmu_env.controllers.rl.common.learner import Figures
from fmu_env.controllers.rl.sac import Sac, SacSettings
from fmu_env.controllers.rl.sequence.actor import REWARD_OBSERVATION, SequenceActor
from fmu_env.controllers.rl.sequence.histories import HISTORIES, History, Kind, Shape
from fmu_env.controllers.rl.sequence.replay import SequenceReplay
from fmu_env.task.actions.spaces import Actions
from fmu_env.task.schema import Observation
from fmu_env.task.task import REWARD_SHARE, Task

MAX_ACTIVATIONS = 2**25


class SequenceSettings(SacSettings):
    learning_rate: PositiveFloat = 4e-3
    critic: Kind = "gru"
    context: Annotated[int, Field(ge=2, le=1_000)] = 10
    """The steps that a network sees, the present one included."""
    stretch: Annotated[int, Field(ge=1, le=256)] = 8
    """How many of a batch's transitions follow one another."""
    reach: Annotated[int, Field(ge=1, le=256)] = 1
    """How many rewards a critic's target sums before it takes an estimate: the n of n-step returns."""
    width: Annotated[int, Field(ge=1, le=1_024)] = 16
    layers: Annotated[int, Field(ge=1, le=4)] = 1
    """Of a GRU. The transformer has one."""
    heads: Annotated[int, Field(ge=1, le=64)] = 2
    gradient_norm: PositiveFloat | None = None
    """The limit for the critics' gradient."""
    whiten: bool = False
    """Take the correlation out of the observations, as the warm-up shows it."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"the width, {self.width}, must be a multiple of the heads, {self.heads}.")
        further = math.ceil(self.batch / self.stretch) * (self.reach - 1)
        if (self.batch + further) * self.context * self.width * self.layers > MAX_ACTIVATIONS:
            raise ValueError(
                f"batch * context * width * layers must be at most {MAX_ACTIVATIONS:,}."
                " Each stretch adds reach - 1 to the batch."
            )
        return self


class SequenceCritics(Critics):
    """The two critics share a history."""

    def __init__(self, history: History, actions: Actions, hidden: tuple[int, ...]) -> None:
        super().__init__(2, history.size, actions, hidden)
        self.history = history


class SequenceSac(Sac):
    """A batch's observations are the actor's features, followed by the critics'."""

    settings_type = SequenceSettings
    variant_of = "sac"
    actor_kind: ClassVar[Kind]
    settings: SequenceSettings
    actor: SequenceActor
    _critics: SequenceCritics
    _target_critics: SequenceCritics
    _replay: SequenceReplay

    def __init__(self, task: Task, settings: SequenceSettings) -> None:
        super().__init__(task, settings)
        self._replay = SequenceReplay(settings.capacity, settings.context)
        self._critic_optimiser = Adam(self._critics.parameters(), settings.gradient_norm)
        self._window: Tensor | None = None
        self._over = torch.zeros(0)

    def explore(self, observations: Tensor, masks: Tensor, progress: float) -> Tensor:
        actor, count = self.actor, len(observations)
        first = actor.window(torch.zeros(count, actor.memory_size), observations, torch.zeros(count))
        self._window = first if self._window is None else first.where(self._over[:, None, None], self._window)
        if not self._rewards.is_set:
            return self.random_actions(masks)
        return actor.sample(actor.features(actor.history, self._window), masks)

    def learn(self, step: Transitions, progress: float) -> Figures | None:
        actor, window = self.actor, self._window
        assert window is not None
        self._window = actor.window(actor.memory(window, step.actions), step.next_observations, step.rewards)
        self._over = step.over
        whole = step._replace(observations=window[:, -1].clone(), next_observations=self._window[:, -1])
        return super().learn(whole, progress)

    def _networks(self) -> tuple[SequenceActor, SequenceCritics]:
        task, settings = self.task, self.settings
        shape = Shape(
            observations=len(task.observations.keys() - {REWARD_OBSERVATION}),
            action=len(task.actions.continuous) + sum(task.actions.choices),
            **settings.model_dump(include={"context", "width", "layers", "heads"}),
        )
        actor = SequenceActor(task, self.actor_kind, shape, settings.hidden, settings.whiten)
        return actor, SequenceCritics(HISTORIES[settings.critic](shape), task.actions, settings.hidden)

    def _sample(self) -> Transitions:
        actor, settings = self.actor, self.settings
        length = min(settings.stretch, settings.batch)
        steps, transitions, positions, ends = self._replay.stretches(
            settings.batch // length, length, settings.reach, settings.discount
        )
        acting, judging, following = (
            actor.features(each.history, steps) for each in (actor, self._critics, self._target_critics)
        )
        return transitions._replace(
            observations=torch.cat([each.index_select(0, positions) for each in (acting, judging)], dim=1),
            next_observations=torch.cat([acting.detach(), following], dim=1)[ends],
        )

    def _policy(self, batch: Transitions, following: bool) -> Distribution:
        size = self.actor.history.size
        own = batch._replace(
            observations=batch.observations[:, :size], next_observations=batch.next_observations[:, :size]
        )
        return super()._policy(own, following)

    def _features(self, critics: Critics, batch: Transitions, following: bool) -> Tensor:
        return super()._features(critics, batch, following)[:, self.actor.history.size :]


class FfnSettings(SequenceSettings):
    critic: Kind = "ffn"


class SacFfn(SequenceSac):
    settings_type = FfnSettings
    actor_kind = "ffn"


class SacGru(SequenceSac):
    actor_kind = "gru"


class SacDt(SequenceSac):
    actor_kind = "dt"

    @classmethod
    def observations_for(cls, task: Task) -> dict[str, Observation]:
        given = super().observations_for(task)
        return given | {REWARD_OBSERVATION: Observation(expr=REWARD_SHARE)} if given else given
