"""The policy that an ADP law has learned, as a deployable actor."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from fmu_env.controllers.adp.features import regressor
from fmu_env.controllers.adp.gain_fit import GainFit
from fmu_env.controllers.adp.learner import Weights
from fmu_env.controllers.policy import Actor
from fmu_env.controllers.trees import Trees
from fmu_env.task.expressions.tree import Node, apply, folded, slot, substitute, total
from fmu_env.task.regulator import Regulator


class AdpActor(Actor):
    """`critic` and `weights` are Wc and Wa in the task's units."""

    critic: Tensor
    weights: Tensor
    gain_fit: Tensor
    """The exponents and then the coefficients of g, where it was measured."""

    def __init__(self, regulator: Regulator, needs_g: bool, start: Weights) -> None:
        super().__init__()
        self._regulator, self._needs_g = regulator, needs_g
        self.register_buffer("critic", torch.tensor(start.critic).nan_to_num())
        self.register_buffer("weights", torch.tensor(start.actor).nan_to_num())
        self.register_buffer("gain_fit", torch.zeros(0, len(regulator.states) * (len(regulator.inputs) + 1)))
        self._build()

    def use(self, fit: GainFit) -> None:
        self.gain_fit = torch.hstack([torch.tensor(fit.exponents), torch.tensor(fit.coefficients)])
        self._build()

    def load_state_dict(self, state_dict: Mapping[str, Any], *arguments: Any, **options: Any) -> Any:
        self.gain_fit = state_dict.get("gain_fit", self.gain_fit).clone()
        self._build()
        return super().load_state_dict(state_dict, *arguments, **options)

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        weights = self.weights[None].expand(observations.shape[0], -1)
        return self._law(torch.cat([observations.double(), weights], dim=1)), memory

    def _build(self) -> None:
        regulator, task = self._regulator, self._regulator.task
        table, states = self.gain_fit.numpy(), len(regulator.states)
        g = regulator.g or GainFit(table[:, :states], table[:, states:]).columns(regulator)
        weights = [slot(f"weight {index}") for index in range(len(self.weights))]
        commands = []
        columns = regressor(regulator, g if self._needs_g else None)
        for column, trim, bound in zip(columns, regulator.trim, regulator.bounds.tolist(), strict=True):
            free = total(folded(entry) * weight for entry, weight in zip(column, weights, strict=True))
            commands.append(trim + (free if math.isinf(bound) else bound * apply("tanh", free / bound)))

        seen = {name: slot(f"observation {name}") for name in task.observations}
        meaning: dict[Node, Node] = {}
        for signal, name in regulator.observed.items():
            lowest, highest = task.file.observations[name].min, task.file.observations[name].max
            meaning[signal] = seen[name]
            if lowest is not None and highest is not None:
                meaning[signal] = lowest + (seen[name] + 1) / 2 * (highest - lowest)
        actions = task.actions.encode(dict(zip(regulator.inputs, substitute(commands, meaning), strict=True)))
        self._law = Trees(actions, [*seen.values(), *weights])
