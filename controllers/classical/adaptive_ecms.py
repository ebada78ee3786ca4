"""Adaptive ECMS: the action with the least cost once charge is paid for, at a price that follows the SOC.

It is causal, and exports. Its model of the vehicle is identified on the task's training episodes.
"""

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import MakeEnvs, Settings
from fmu_env.controllers.classical.calibration import Calibrated, CalibratedActor
from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates, points_within
from fmu_env.controllers.energy.constraints import LevelLimits, readiness
from fmu_env.controllers.energy.probing import GROUP, Explorer, probe, recorded
from fmu_env.controllers.energy.solver import discount
from fmu_env.controllers.energy.step_options import steady_codes
from fmu_env.controllers.energy.surrogate import Surrogate, joined, steps_of
from fmu_env.envs.batch import most_envs
from fmu_env.envs.problem import Problem
from fmu_env.task.schema import Observation
from fmu_env.task.task import Task

HIDDEN = (48, 48)
CANDIDATES, FEWEST_POINTS, MOST_POINTS = 128, 9, 41
PROBING_ENVS, STEPS_PER_UPDATE, LEARNING_RATE = 256, 100, 1e-2
RANGES = {"price": (0.75, 1.15), "gain": (0.01, 0.2), "kinetic": (0.0, 3.0)}
HYSTERESIS = (0.0, 1.0)
FORBIDDEN = 1e6


class AdaptiveEcmsSettings(Settings):
    steps: PositiveInt = 750_000
    probing_steps: PositiveInt = 400_000
    """Those of the steps that identify the vehicle. The others calibrate."""


class AdaptiveEcmsActor(CalibratedActor):
    def __init__(self, task: Task) -> None:
        names = [f"hysteresis of {each.variable.name}" for each in task.actions.discrete]
        super().__init__(RANGES | dict.fromkeys(names, HYSTERESIS))
        levels = max(CANDIDATES // len(Candidates(task, 2).modes), FEWEST_POINTS)
        self.candidates = candidates = Candidates(task, min(points_within(task, levels), MOST_POINTS))
        self.surrogate = Surrogate(task, candidates, HIDDEN)

        modes, levels_of_all = candidates.every()
        self._levels = torch.from_numpy(candidates.levels).float()[None]
        self._modes = torch.from_numpy(candidates.flags)
        self._limits = LevelLimits(task, candidates)
        self._switch_costs = [each.constraints.switch_cost for each in task.actions.discrete]
        self._actions = torch.from_numpy(candidates.actions(modes, levels_of_all))
        self._commands = torch.from_numpy(candidates.commands[modes])
        self._flags = torch.from_numpy(candidates.flags[modes].T.copy()).double()
        self._features = observed.columns(task, observed.feature_names(task))
        self._held = observed.columns(task, map(observed.held, candidates.discrete))
        self._course = observed.columns(task, [observed.SURPLUS, observed.SLACK, observed.PACE])

    def decide(self, observations: Tensor, masks: Tensor, constants: Tensor) -> Tensor:
        """A policy gives float64, so that rounding cannot make two runtimes choose different candidates."""
        surrogate, seen = self.surrogate, observations.double()
        codes = steady_codes(self._limits.permitted(self._levels, observations), self._modes)
        effects = surrogate(
            observations[:, None, self._features], codes.reshape(len(codes), -1, codes.shape[3])
        )
        cost, flow, speed = (each.double() for each in effects)
        surplus, slack, pace = (seen[:, column, None] for column in self._course)
        price, gain, kinetic, *hystereses = constants.split(1, dim=1)
        factor = price * (1 - discount(surplus / slack + kinetic * pace * pace, gain))
        scores = cost - surrogate.price * factor.clamp(0.02, 3) * flow
        if self._limits.has_rates:
            by_mode = scores.reshape(len(scores), len(self._modes), -1)
            scores = scores + readiness(by_mode, torch.ones(1, len(self._modes))).reshape(scores.shape)

        for index, (column, hysteresis) in enumerate(zip(self._held, hystereses, strict=True)):
            changes = ((seen[:, column, None] - self._commands[:, index]).abs() > 1e-4).double()
            cost_of_change = surrogate.scales[0] * hysteresis * hysteresis + self._switch_costs[index]
            scores = scores + cost_of_change * changes
        if masks.shape[1]:
            # A forbidden choice is counted as hopelessly slow.
            speed = speed - FORBIDDEN * ((1 - masks.double()) @ self._flags)
        scores = scores + surrogate.shortfall_cost(speed.amax(dim=1, keepdim=True) - speed)
        return self._actions[scores.argmin(dim=1)]


class AdaptiveEcms(Calibrated):
    settings_type = AdaptiveEcmsSettings
    actor: AdaptiveEcmsActor

    def __init__(self, task: Task, settings: AdaptiveEcmsSettings) -> None:
        super().__init__(task, settings)
        self.calibrate(AdaptiveEcmsActor(task))

    @classmethod
    def observations_for(cls, task: Task) -> dict[str, Observation]:
        return observed.with_signals(task, features=True)

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        super().connect(make_envs, seed)
        self._make_envs, self._random = make_envs, np.random.default_rng(seed)

    def improve(self, progress: float) -> dict[str, float]:
        if not self.actor.surrogate.is_fitted:
            self._identify()
        return super().improve(progress)

    def _identify(self) -> None:
        task, actor, random, parts = self.task, self.actor, self._random, []
        training, budget = task.file.training, self.settings.probing_steps
        ticks = (
            training.episode / task.step
            if training and training.episode
            else task.trip.longest_ticks(task.repeat)
        )
        count = min(PROBING_ENVS, most_envs(Problem(task.written)), int(budget / ticks))
        groups = max(count // GROUP, 1)
        envs = self._make_envs(groups * GROUP, training=True, record=recorded(task))
        self.steps = 0
        while self.steps < budget:
            seeds = random.integers(2**31, size=groups).repeat(GROUP).tolist()
            samples = probe(
                envs, actor.candidates, Explorer(task, actor.candidates, len(seeds), random), seeds
            )
            parts.append(steps_of(task, actor.candidates, samples))
            self.steps += samples.valid.size
        envs.close()
        actor.surrogate.fit(joined(parts), 1 + budget // STEPS_PER_UPDATE, LEARNING_RATE)
