"""A rule that the task file gives as expressions, with its constants calibrated on the plant.

Calibration is the cross-entropy method: each environment drives the whole trip with its own constants.
"""

from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import Agent, MakeEnvs, Settings
from fmu_env.controllers.policy import Actor
from fmu_env.controllers.trees import Trees
from fmu_env.errors import PlantError, TaskError
from fmu_env.task.expressions import Scope, parse
from fmu_env.task.tables import Expression
from fmu_env.task.task import Task
from fmu_env.task.tree import Node, slot

ELITE_SHARE = 0.2
# Ending outside the SOC window costs this many times the fuel of the missing charge.
WINDOW_PENALTY = 10.0


class RuleSettings(Settings):
    steps: PositiveInt = 1_000_000
    commands: dict[str, Expression] = {}
    """An expression for each action, over the observations' names (unscaled) and the constants."""
    constants: dict[str, tuple[float, float]] = {}
    """The range in which each constant is calibrated."""


class RuleActor(Actor):
    constants: Tensor

    def __init__(self, task: Task, settings: RuleSettings) -> None:
        super().__init__()
        seen = {name: slot(f"observation {name}") for name in task.observations}
        constants = {name: slot(f"constant {name}") for name in settings.constants}
        names: dict[str, Node] = dict(constants)
        for name, scaled in seen.items():
            bounds = task.file.observations[name]
            lowest, highest = bounds.min, bounds.max
            names[name] = (
                scaled
                if lowest is None or highest is None
                else lowest + (scaled + 1) / 2 * (highest - lowest)
            )

        with task.at("agents.rule.commands"):
            if settings.commands.keys() != task.file.actions.keys():
                raise TaskError(f"give one expression for each action: {', '.join(task.file.actions)}.")
        commands = {}
        for name, text in settings.commands.items():
            with task.at(f"agents.rule.commands.{name}"):
                commands[name] = parse(text, Scope(names))
        self._law = Trees(task.actions.encode(commands), [*seen.values(), *constants.values()])
        self.ranges = torch.tensor([*settings.constants.values()], dtype=torch.float64).reshape(-1, 2)
        self.register_buffer("constants", self.ranges.mean(1)[None])

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.decide(observations, self.constants.expand(observations.shape[0], -1)), memory

    def decide(self, observations: Tensor, constants: Tensor) -> Tensor:
        actions: Tensor = self._law(torch.cat([observations.double(), constants], dim=1))
        return actions


class Search(torch.nn.Module):
    """Where the next candidates are drawn from, as shares of each constant's range."""

    mean: Tensor
    deviation: Tensor
    best_score: Tensor
    best_return: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((size,), 0.5, dtype=torch.float64))
        self.register_buffer("deviation", torch.full((size,), 0.3, dtype=torch.float64))
        self.register_buffer("best_score", torch.tensor(-torch.inf, dtype=torch.float64))
        self.register_buffer("best_return", torch.tensor(torch.nan, dtype=torch.float64))


class Rule(Agent):
    """A vehicle's rule is calibrated for charge-corrected fuel, and any other for the return."""

    settings_type = RuleSettings
    settings: RuleSettings
    actor: RuleActor

    def __init__(self, task: Task, settings: RuleSettings) -> None:
        super().__init__(task, settings)
        self.actor = RuleActor(task, settings)
        self._search = Search(len(settings.constants))

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return 32

    def parts(self) -> dict[str, Any]:
        return {"actor": self.actor, "search": self._search}

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        vehicle = self.task.file.vehicle
        self._envs = make_envs(self.settings.num_envs, record=[vehicle.cost, vehicle.soc] if vehicle else [])

    @torch.no_grad()
    def improve(self, progress: float) -> dict[str, float]:
        search, (lowest, highest) = self._search, self.actor.ranges.T
        noise = torch.randn(self._envs.num_envs, len(search.mean), dtype=torch.float64)
        noise[0] = 0
        shares = (search.mean + search.deviation * noise).clamp(0, 1)
        candidates = lowest + shares * (highest - lowest)
        returns, scores = self._drive(candidates)

        ranking = scores.argsort(descending=True, stable=True)
        best, elite = ranking[0], shares[ranking[: max(2, round(ELITE_SHARE * len(ranking)))]]
        # Measured from the old mean, the spread does not collapse while the search still moves.
        search.deviation = ((elite - search.mean) ** 2).mean(0).sqrt()
        search.mean = elite.mean(0)
        if scores[best] > search.best_score:
            search.best_score, search.best_return = scores[best].clone(), returns[best].clone()
            self.actor.constants = candidates[best, None].clone()
        constants = dict(zip(self.settings.constants, self.actor.constants[0].tolist(), strict=True))
        return {"return": search.best_return.item(), "score": search.best_score.item()} | constants

    def _drive(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Each candidate's return and score, all on the same episode."""
        envs, vehicle = self._envs, self.task.file.vehicle
        observations, first = envs.reset(seed=[0] * envs.num_envs)
        returns, scores = np.zeros(envs.num_envs), np.full(envs.num_envs, -np.inf)
        running, failure = np.ones(envs.num_envs, np.bool_), None
        while running.any():
            actions = self.actor.decide(torch.from_numpy(observations), candidates).numpy()
            observations, rewards, terminated, truncated, info = envs.step(
                self.task.actions.to_space(actions)
            )
            self.steps += envs.num_envs
            returns += rewards * running
            ended = running & (terminated | truncated)
            if ended.any():
                running &= ~ended
                failed = info.get("_failure", np.zeros_like(ended))
                failure = info["failure"][failed][0] if failed.any() else failure
                score = self._vehicle_score(first, info) if vehicle else returns
                scores[ended & ~failed] = score[ended & ~failed]
        if np.isinf(scores).all() and failure:
            raise PlantError(f"The plant failed under every candidate rule. {failure}")
        return torch.from_numpy(returns), torch.from_numpy(scores)

    def _vehicle_score(self, first: dict[str, Any], info: dict[str, Any]) -> np.ndarray:
        vehicle = self.task.file.vehicle
        assert vehicle
        start, soc = first["signals"][vehicle.soc][0], info["signals"][vehicle.soc]
        outside = np.abs(soc - np.clip(soc, *vehicle.window(start))) + info["limit_violations"]
        cost = vehicle.corrected_cost(info["signals"][vehicle.cost], start, soc)
        return -cost * (1 + 100 * outside)  # type: ignore[no-any-return]
