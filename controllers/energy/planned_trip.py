"""One episode of a vehicle, with its identified model and the runs of plans on it, all kept in the cache."""

import json
import re
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fmu_env.cache import Entry
from fmu_env.controllers.energy import plans, sensors
from fmu_env.controllers.energy.candidates import Candidates, points_within
from fmu_env.controllers.energy.identification import identify
from fmu_env.controllers.energy.probing import COST, DISTANCE, FIRST_COMMAND, SOC, probe, recorded
from fmu_env.controllers.energy.solver import Plan
from fmu_env.controllers.energy.trip_model import TripModel
from fmu_env.envs.problem import Problem
from fmu_env.envs.vector import VectorEnv
from fmu_env.task.schema import TaskFile
from fmu_env.task.task import Task

LEVELS, MOST_POINTS = 128, 41
# Where an ending such as an arrival closes the trip, runs differ a little in length.
WHOLE_TRIP = 0.98


class Outcome(NamedTuple):
    """A plan's run on the real plant."""

    commands: np.ndarray
    cost: float
    soc: float
    distance: float
    duration: float
    finished: bool
    predicted_cost: float
    price: float
    """What more final SOC would have cost DP."""


class PlannedTrip:
    """`fineness` multiplies the points of the continuous actions' grid."""

    def __init__(self, problem: Problem, seed: int, fineness: int) -> None:
        # Who knows the trip can give each command early, so a delay takes nothing from the optimum.
        self.problem = Problem(problem.task().written).with_plant(delay=0).changed(conversion=None)
        self._probed = Problem(file := _bare(self.problem.task()))
        self._task, self._seed = self._probed.task(), seed
        self.vehicle = sensors.vehicle_of(self._task)
        points = min(points_within(self._task, LEVELS), MOST_POINTS)
        self._probed_candidates = Candidates(self._task, points)
        self._candidates = Candidates(self._task, (points - 1) * fineness + 1)

        where = {"plant": {"fmu", "timeout", "files"}, "scenario": {"cycle", "speed_unit"}}
        facts = [file.model_dump(mode="json", exclude=where), problem.plant.digest, seed, fineness]
        facts += [each.digest for each in problem.files]
        self._key = json.dumps(facts), *self._task.trip.table()

    @cached_property
    def model(self) -> TripModel:
        def identified() -> TripModel:
            return identify(self._probed, self._probed_candidates, self._seed).model(self._candidates)

        return Entry("trip-model", *self._key).get(identified)

    @property
    def target(self) -> float:
        return self.vehicle.target(self.model.first_soc)

    def outcome(self, name: str, plan: Callable[[], Plan]) -> Outcome:
        """`name` must tell the plan from every other."""
        return Entry("trip-run", name, *self._key).get(lambda: self._drive(plan()))

    def _drive(self, plan: Plan) -> Outcome:
        model, candidates = self.model, self._candidates
        with closing(VectorEnv(self._probed, 1, record=recorded(self._task))) as envs:
            samples = envs.plants.audited(
                lambda: probe(envs, candidates, plans.Follower(model, plan, candidates, 1), [self._seed])
            )
        signals = samples.signals[:, 0]
        gained, soc = signals[-1] - signals[0], signals[-1, SOC]
        return Outcome(
            commands=signals[1:, FIRST_COMMAND:],
            cost=float(gained[COST]),
            soc=float(soc),
            distance=float(gained[DISTANCE]),
            duration=len(samples.valid) * self._task.step,
            finished=bool(samples.finished[0]) and len(samples.valid) > WHOLE_TRIP * len(model.course),
            predicted_cost=float(plans.predict(model, plan).cost),
            price=float(plans.final_price(plan, float(model.charge(soc))) * model.capacity(soc)),
        )


def _bare(task: Task) -> TaskFile:
    """Without what only a learner sees and earns, so that tasks which differ in that share their optimum."""
    observations = sensors.with_sensors(task, features=True)
    seen = {name: each for name, each in observations.items() if name.startswith(sensors.PREFIX)}
    unused: dict[str, Any] = {
        name: {} for name in ("reward", "plot", "agents", "definitions", "unused_observations")
    }
    file = task.written.model_copy(update=unused | {"training": None, "observations": seen})
    while True:
        words = set(re.findall(r"\w+", re.sub(r"\\.", " ", file.model_dump_json())))
        used = {name: text for name, text in task.file.definitions.items() if name in words}
        if used == file.definitions:
            return file
        file = file.model_copy(update={"definitions": used})
