"""The agent: in each pass it drives the plant, refits the model, and solves for the policy on the model."""

from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt

from fmu_env.controllers.agent import Agent, MakeEnvs, Settings
from fmu_env.controllers.energy import observed, surrogate, variety
from fmu_env.controllers.energy.probing import PAIR, Driver, Explorer, Samples, probe, recorded
from fmu_env.controllers.energy.sdp import driving
from fmu_env.controllers.energy.sdp.actor import SdpActor
from fmu_env.controllers.energy.sdp.driving import Driving
from fmu_env.controllers.energy.sdp.guard import Lessons, lessons_of
from fmu_env.controllers.energy.sdp.mode_values import iterate_policy
from fmu_env.controllers.energy.sdp.observations import observations, rooms
from fmu_env.controllers.energy.sdp.price_law import calibrate
from fmu_env.controllers.energy.sdp.stage_fit import fit_stage
from fmu_env.envs.batch import most_envs
from fmu_env.task.schema import Observation
from fmu_env.task.task import Task

PASSES, MOST_STEPS_IN_PASS, FEWEST_STEPS_IN_PASS = 3, 100_000, 200
FEWEST_ENVS, MOST_ENVS = 4, 256
# The work on the model after the last pass, and the share of it after the others.
MODEL_UPDATES, STAGE_UPDATES, POLICY_ROUNDS, GENERATIONS = 3_000, 2_400, 6, 70
EARLY_SHARE = 0.3
# Fewer plant steps than this get less work in proportion.
STEPS_FOR_ALL_WORK = 90_000


class SdpSettings(Settings):
    steps: PositiveInt = 100_000


class Experience:
    """All that the plant has shown, so that a resumed training need not drive it again."""

    def __init__(self) -> None:
        self.steps: list[surrogate.Steps] = []
        self.driving: list[Driving] = []
        self.lessons: list[Lessons] = []

    def state_dict(self) -> dict[str, Any]:
        return {name: [*map(tuple, parts)] for name, parts in vars(self).items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = [surrogate.Steps(*each) for each in state["steps"]]
        self.driving = [Driving(*each) for each in state["driving"]]
        self.lessons = [Lessons(*each) for each in state.get("lessons", ())]


class Sdp(Agent):
    settings_type = SdpSettings
    actor: SdpActor

    def __init__(self, task: Task, settings: SdpSettings) -> None:
        super().__init__(task, settings)
        self.actor, self._experience = SdpActor(task), Experience()

    @classmethod
    def observations_for(cls, task: Task) -> dict[str, Observation]:
        return observations(task)

    @classmethod
    def needs_reward(cls, task: Task) -> bool:
        return False

    @classmethod
    def default_envs(cls, steps: int) -> int:
        """At most so many. A pass takes as many as its steps need."""
        return MOST_ENVS

    def parts(self) -> dict[str, Any]:
        return {"record": self._experience}

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        self._random, self._first_soc = np.random.default_rng(seed), observed.first_soc(self.task)
        self._budget = self.budget or self.settings.steps
        left = self._budget - self.steps
        self.done = bool(self.steps) and left < FEWEST_STEPS_IN_PASS
        self._passes = max(PASSES - len(self._experience.steps), -(-left // MOST_STEPS_IN_PASS), 1)
        self._passes = min(self._passes, max(left // FEWEST_STEPS_IN_PASS, 1))
        problem, steps = variety.varied(self.task), max(left // self._passes, FEWEST_STEPS_IN_PASS)
        ticks = variety.longest_probe(problem)
        most = min(self.settings.num_envs or MOST_ENVS, most_envs(problem))
        count = PAIR * max(min(max(-(-steps // ticks) + 1, FEWEST_ENVS), most) // PAIR, 1)
        self._ticks = min(ticks, steps // count)
        self._passes = max(self._passes, left // (count * self._ticks))
        self._envs = make_envs(
            count, task=problem, training=True, record=[*recorded(self.task), *rooms(self.task)]
        )

    def improve(self, progress: float) -> dict[str, float]:
        actor, record, task = self.actor, self._experience, self._envs.task
        samples = self._drive()
        record.steps.append(surrogate.steps_of(task, actor.candidates, samples, PAIR))
        with torch.no_grad():
            record.driving.append(driving.driving_of(task, actor, samples))
        if actor.guard:
            record.lessons.append(lessons_of(self.task, actor.candidates, samples))
        self._passes -= 1
        share = (EARLY_SHARE if self._passes else 1) * min(self._budget / STEPS_FOR_ALL_WORK, 1)
        figures = self._solve(share)
        self.steps += samples.valid.size
        self.done = not self._passes
        return figures

    def _drive(self) -> Samples:
        actor, envs, random = self.actor, self._envs, self._random
        driver: Driver = (
            driving.StrayingPolicy(actor, envs.num_envs, random)
            if self.steps
            else Explorer(envs.task, actor.candidates, envs.num_envs, random, PAIR)
        )
        seeds = random.integers(2**31, size=envs.num_envs // PAIR).repeat(PAIR).tolist()
        return probe(envs, actor.candidates, variety.sustaining(self.task, driver), seeds, self._ticks)

    def _solve(self, share: float) -> dict[str, float]:
        def work(amount: int) -> int:
            return max(round(share * amount), 1)

        actor, steps = self.actor, surrogate.joined(self._experience.steps)
        actor.surrogate.fit(steps, work(MODEL_UPDATES), 6e-3 if actor.surrogate.is_fitted else 1e-2)
        actor.known_socs.copy_(torch.stack([*steps.soc[steps.valid > 0].aminmax()]))
        recorded = driving.joined(self._experience.driving[-1:] if self._passes else self._experience.driving)
        with torch.no_grad():
            if actor.guard:
                actor.guard.learn(self._experience.lessons, work(MODEL_UPDATES))
            fit_stage(self.task, actor, recorded, work(STAGE_UPDATES))
            response = iterate_policy(actor, recorded, work(POLICY_ROUNDS))
            loss = calibrate(self.task, actor, recorded, response, self._first_soc, work(GENERATIONS))
        return {"feedback_cost_percent": 100 * loss}
