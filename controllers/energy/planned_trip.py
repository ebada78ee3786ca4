"""One episode of a vehicle, with its identified model and the runs of plans on it, all kept in the cache."""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fmu_env.cache import Entry
from fmu_env.controllers.energy import observed, plans
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.identification import (
    Identified,
    Progress,
    grid_points,
    identify,
    probed,
    unwatched,
)
from fmu_env.controllers.energy.probing import (
    COST,
    DISTANCE,
    FIRST_COMMAND,
    SOC,
    probe,
    recorded,
    switching_costs,
)
from fmu_env.controllers.energy.solver import Plan
from fmu_env.controllers.energy.trip_model import TripModel
from fmu_env.envs.problem import Problem
from fmu_env.envs.vector import VectorEnv

# Where an ending such as an arrival closes the trip, runs differ a little in length.
WHOLE_TRIP = 0.98


class Outcome(NamedTuple):
    """A plan's run on the real plant."""

    commands: np.ndarray
    cost: float
    """With the task's switching costs."""
    soc: float
    distance: float
    duration: float
    finished: bool
    predicted_cost: float
    """By the model, for the same final SOC."""
    price: float
    """What more final SOC would have cost DP."""


class PlannedTrip:
    """`fineness` multiplies the points of the continuous actions' grid."""

    def __init__(self, problem: Problem, seed: int, fineness: int, progress: Progress = unwatched) -> None:
        self.problem = (
            Problem(observed.without_sensors(problem.task())).with_plant(delay=0).changed(conversion=None)
        )
        self._own, self._probed = Problem(problem.file), probed(problem.task())
        self._task, self._seed, self._progress = self._probed.task(), seed, progress
        self.vehicle = observed.vehicle_of(self.problem.task())
        self._candidates = Candidates(self._task, (grid_points(self._task) - 1) * fineness + 1)
        self._key = *observed.key_of(probed(self._own.task())), *observed.key_of(self._probed), seed, fineness

    @cached_property
    def _identified(self) -> Identified:
        return identify(self._probed, self._own, self._seed, self._progress)

    @cached_property
    def model(self) -> TripModel:
        """The quasi-static one."""
        return Entry("trip-model", *self._key).get(lambda: self._identified.quasi_static(self._candidates))

    @cached_property
    def model_with_lags(self) -> TripModel:
        entry = Entry("trip-lags", *self._key)
        return entry.get(lambda: self._identified.with_lags(self._candidates, self.model.price))

    @property
    def target(self) -> float:
        return self.vehicle.target(self.model.first_soc)

    def outcome(self, name: str, model: TripModel, plan: Callable[[], Plan]) -> Outcome:
        """`name` must tell the plan from every other."""
        return Entry("trip-run", name, *self._key).get(lambda: self._drive(model, plan()))

    def _drive(self, model: TripModel, plan: Plan) -> Outcome:
        candidates = self._candidates
        with closing(VectorEnv(self._probed, 1, record=recorded(self._task))) as envs:
            samples = envs.plants.audited(
                lambda: probe(envs, candidates, plans.Follower(model, plan, candidates, 1), [self._seed])
            )
        signals = samples.signals[:, 0]
        gained, soc = signals[-1] - signals[0], signals[-1, SOC]
        charge, predicted = float(model.charge(soc)), plans.predict(model, plan)
        price = plans.final_price(plan, charge) * model.cold_factor
        return Outcome(
            commands=signals[1:, FIRST_COMMAND:],
            cost=float(gained[COST] + switching_costs(self._task, signals).sum()),
            soc=float(soc),
            distance=float(gained[DISTANCE]),
            duration=len(samples.valid) * self._task.step,
            finished=bool(samples.finished[0]) and len(samples.valid) > WHOLE_TRIP * len(model.course),
            predicted_cost=predicted.cost + price * (charge - predicted.charge),
            price=price * model.capacity(soc),
        )
