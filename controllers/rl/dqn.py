"""Deep Q-network (Mnih et al. 2015), double (van Hasselt et al. 2016) and dueling (Wang et al. 2016)."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import Share
from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.combinations import Combinations
from fmu_env.controllers.rl.common.networks import NetworkActor
from fmu_env.controllers.rl.common.off_policy import OffPolicy, OffPolicySettings
from fmu_env.task.task import Task


class DqnSettings(OffPolicySettings):
    steps: PositiveInt = 200_000
    double: bool = True
    dueling: bool = True
    epsilon_end: Share = 0.05
    exploration: Share = 0.5
    """The share of the budget over which the chance of a random action falls from 1 to `epsilon_end`."""


class ValueActor(NetworkActor):
    """An output for each combination. If dueling, these are advantages, and the state's value follows."""

    def __init__(self, task: Task, hidden: Sequence[int], dueling: bool) -> None:
        combinations = Combinations(task.actions.choices)
        super().__init__(task, hidden, combinations.count + dueling)
        self.combinations, self._dueling = combinations, dueling

    def values(self, normalised: Tensor) -> Tensor:
        outputs: Tensor = self.network(normalised)
        if not self._dueling:
            return outputs
        advantages, state = outputs.split(self.combinations.count, dim=1)
        return advantages + (state - advantages.mean(1, keepdim=True))

    def decide(self, outputs: Tensor, masks: Tensor) -> Tensor:
        return self.combinations.indices(self.combinations.best(outputs[:, : self.combinations.count], masks))


class Dqn(OffPolicy):
    settings_type = DqnSettings
    settings: DqnSettings
    actor: ValueActor
    takes = "discrete"

    def __init__(self, task: Task, settings: DqnSettings) -> None:
        super().__init__(task, settings)
        self.actor = ValueActor(task, settings.hidden, settings.dueling)
        self._target = self._target_of(self.actor)
        self._optimiser = Adam(self.actor.parameters())

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"optimiser": self._optimiser}

    def _act(self, normalised: Tensor, masks: Tensor, progress: float) -> Tensor:
        settings = self.settings
        left = 1 - progress / settings.exploration if progress < settings.exploration else 0
        explores = torch.rand(len(masks), 1) < settings.epsilon_end + (1 - settings.epsilon_end) * left
        greedy = self.actor.decide(self.actor.network(normalised), masks)
        return torch.where(explores, self.random_actions(masks), greedy)

    def _update(self, batch: Transitions, rate: float) -> dict[str, Tensor]:
        combinations = self.actor.combinations
        with torch.no_grad():
            following = self._target.values(batch.next_observations)
            judged = self.actor.values(batch.next_observations) if self.settings.double else following
            future = following.gather(1, combinations.best(judged, batch.next_masks)).squeeze(1)
        values = self.actor.values(batch.observations).gather(1, combinations.number(batch.actions))
        loss = self._value_loss(values.squeeze(1), batch, future)
        self._optimiser.descend(loss, rate)
        return {"critic_loss": loss}
