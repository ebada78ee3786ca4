"""Identifying a vehicle on one trip: probe at random, fit and plan; then probe about the plan and refit."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch

from fmu_env.controllers.energy import plans, sensors
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import GROUP, Explorer, Samples, probe, recorded
from fmu_env.controllers.energy.surrogate import Surrogate, joined, steps_of
from fmu_env.controllers.energy.trip_model import Masks, TripModel, tabulate
from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.envs.batch import most_envs
from fmu_env.envs.problem import Problem
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import TaskError
from fmu_env.task.task import Task

HIDDEN = (64, 64, 64)
STEPS_IN_PASS, FEWEST_ENVS, MOST_ENVS = 120_000, 16, 256
# The updates and the learning rate after each pass.
FITS = ((1_000, 1e-2), (1_000, 6e-3), (1_500, 5e-3))
ROUGH_POINTS = 101
# Ticks times modes. The values of DP take 4 bytes for each of these and each point of the SOC.
MAX_CELLS = 1_200_000


@dataclass(frozen=True)
class Identified:
    task: Task
    surrogate: Surrogate
    samples: Samples
    masks: Masks

    def model(self, candidates: Candidates) -> TripModel:
        average = float(self.surrogate.price)
        model = tabulate(self.task, self.surrogate, candidates, self.samples, self.masks, average)
        price = plans.equivalent_consumption(model, sensors.vehicle_of(self.task)).price
        # On a trip that needs no fuel, the equivalence factor is zero, which is of no use as a scale.
        return replace(model, price=min(max(price, 0.85 * average), 1.1 * average))


def identify(problem: Problem, candidates: Candidates, seed: int) -> Identified:
    """`problem` has the sensors. `seed` draws its parameters."""
    task = problem.task()
    ticks = task.trip.longest_ticks(task.repeat)
    if ticks * len(candidates.modes) > MAX_CELLS:
        raise TaskError(
            f"{task.file.path}: a trip of {ticks:,} steps is too long to plan."
            f" With these actions, the limit is {MAX_CELLS // len(candidates.modes):,}."
        )
    count = min(max(STEPS_IN_PASS // ticks, FEWEST_ENVS), MOST_ENVS, max(most_envs(problem), GROUP))
    count, random = count - count % GROUP, np.random.default_rng(0)
    with (
        closing(VectorEnv(problem, count, record=recorded(task))) as envs,
        own_torch_state(),
        torch.enable_grad(),
    ):
        torch.manual_seed(0)
        surrogate, steps = Surrogate(task, candidates, HIDDEN), []
        samples = probe(envs, candidates, Explorer(task, candidates, count, random), [seed] * count)
        if not samples.finished.any():
            raise TaskError(
                f"{task.file.path}: limits: every probe of the vehicle broke a limit, the last after"
                f" {len(samples.valid)} steps. Check that the actions can hold the SOC on this trip."
            )
        masks = Masks(len(samples.valid), len(candidates.modes))
        masks.add(samples)
        for updates, learning_rate in FITS:
            steps.append(steps_of(task, candidates, samples))
            surrogate.fit(joined(steps), updates, learning_rate)
            model = Identified(task, surrogate, samples, masks).model(candidates)
            plan = plans.optimal(model, sensors.vehicle_of(task).target(model.first_soc), ROUGH_POINTS, 2)
            follower = plans.Follower(model, plan, candidates, count, random)
            guided = probe(envs, candidates, follower, [seed] * count)
            masks.add(guided)
            samples = guided if len(guided.valid) == len(samples.valid) else samples
    return Identified(task, surrogate, samples, masks)
