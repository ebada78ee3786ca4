"""Identifying a vehicle: once on varied driving, and then on each trip, about the plan so far.

Each pass is kept in the cache, so that an interrupted identification goes on where it stopped.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from fmu_env.cache import Entry
from fmu_env.controllers.energy import observed, plans, variety
from fmu_env.controllers.energy.candidates import Candidates, points_within
from fmu_env.controllers.energy.constraints import Cells, Timers
from fmu_env.controllers.energy.masks import mask_observations
from fmu_env.controllers.energy.probing import (
    PAIR,
    Driver,
    Explorer,
    Samples,
    StepState,
    alternating,
    probe,
    recorded,
)
from fmu_env.controllers.energy.scout import Scout
from fmu_env.controllers.energy.surrogate import Steps, Surrogate, joined, steps_of
from fmu_env.controllers.energy.trip_model import TripModel, tabulate
from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.envs.batch import most_envs
from fmu_env.envs.problem import Problem
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import TaskError
from fmu_env.task.schema import Observation
from fmu_env.task.task import Task

GRADE = f"{observed.PREFIX}grade"
HIDDEN = (64, 64, 64)
LEVELS, MOST_POINTS = 128, 41
MOST_ENVS = 256
# For each pass: its plant steps, whether they are random, and the updates and the learning rate after it.
VEHICLE_PASSES = ((20_000, True, 1_500, 1e-2), (30_000, True, 300, 6e-3), (50_000, False, 2_500, 8e-3))
# Of a trip's steps, so many runs of it and a further share are left for the plans that are judged.
TRIP_STEPS, PLANNED_RUNS, PLANNED_SHARE = 50_000, 3, 0.2
TRIP_FITS = ((300, 4e-3), (400, 3e-3), (800, 3e-3))
ROUGH_POINTS = 101
# Ticks times nodes times phases. The values of DP take 4 bytes for each of these and each point of the SOC.
MAX_CELLS = 1_200_000
# Beside one for each mode, as far as ticks times nodes squared allows.
FURTHER_NODES, MOST_SWITCHES = 16, 1_200_000
# Nodes that only refine a model take no more cells than this, and a quasi-static one has so many switches.
AMPLE_CELLS, MOST_PLAIN_SWITCHES = 400_000, 16_000_000
MOST_POINTS_FOR_RATE = 101

type Progress = Callable[[float, int], None]
"""Takes the share of the work that is done, and the plant steps since the last call."""


def unwatched(share: float, steps: int) -> None:
    """A `Progress` that shows nothing."""


class Knowledge(NamedTuple):
    """The model, with the steps that each pass drove."""

    surrogate: Surrogate
    steps: tuple[Steps, ...]
    samples: Samples
    """Of the last pass in which any environment finished."""


def probed(task: Task) -> Problem:
    """With the observations that a model needs, and without a delay: who knows the trip can command early."""
    task = Problem(observed.without_sensors(task)).task() if task.file.sensors else task
    observations = observed.with_signals(task, features=True)
    seen = {name: each for name, each in observations.items() if name.startswith(observed.PREFIX)}
    if "grade" in variety.cycle_columns(task):
        seen[GRADE] = Observation(expr="cycle.grade")
    actuated = Problem(task.written.changed(conversion=None)).task()
    return Problem(observed.essentials(task, seen | mask_observations(actuated))).with_plant(delay=0)


def grid_points(task: Task) -> int:
    """For one continuous action, so many that its rate can cross from one to the next."""
    points, reach = min(points_within(task, LEVELS), MOST_POINTS), Candidates(task, 2).reach
    return max(points, min(math.ceil(2 / reach[0]) + 1, MOST_POINTS_FOR_RATE)) if len(reach) == 1 else points


def vehicle_knowledge(problem: Problem, progress: Progress, passes: int | None = None) -> Knowledge:
    """From driving that suits the task's own trip. One pass gives a rough model."""
    varied = variety.varied(task := probed(problem.task()).task())
    candidates, ticks = Candidates(task, grid_points(task)), variety.longest_probe(varied)
    passes = passes or len(VEHICLE_PASSES)

    def driven(number: int, known: Knowledge | None) -> Knowledge:
        budget, is_random, updates, rate = VEHICLE_PASSES[number]
        count = _pairs(varied, budget // ticks)
        with _seeded(number) as random:
            surrogate = copy.deepcopy(known.surrogate) if known else Surrogate(task, candidates, HIDDEN)
            driver: Driver = (
                Explorer(task, candidates, count, random, PAIR)
                if is_random
                else Scout(task, surrogate, candidates, random)
            )
            seeds = random.integers(2**31, size=count // PAIR).repeat(PAIR).tolist()
            with closing(VectorEnv(varied, count, training=True, record=recorded(task))) as envs:
                watched = _watched(variety.sustaining(task, driver), progress, number, ticks, passes)
                samples = probe(envs, candidates, watched, seeds, ticks)
            steps = (*(known.steps if known else ()), steps_of(task, candidates, samples, PAIR))
            surrogate.fit(joined(steps), updates, rate)
        return Knowledge(surrogate, steps, samples)

    return _in_passes("vehicle", observed.key_of(varied), passes, driven)


@dataclass(frozen=True)
class Identified:
    task: Task
    surrogate: Surrogate
    samples: Samples
    """Of `followers`, or of a `Scout`."""

    def quasi_static(self, candidates: Candidates) -> TripModel:
        average = float(self.surrogate.price)
        with own_torch_state():
            run, cells = self.samples.whole_run(0), self._cells(candidates)
            model = tabulate(self.task, self.surrogate, candidates, run, average, cells, None)
        price = plans.equivalent_consumption(model, observed.vehicle_of(self.task)).price
        # On a trip that needs no fuel, the equivalence factor is zero, which is of no use as a scale.
        return replace(model, price=min(max(price, 0.85 * average), 1.1 * average))

    def with_lags(self, candidates: Candidates, price: float) -> TripModel:
        modes, levels, cells = len(candidates.modes), len(candidates.levels), self._cells(candidates)
        affordable = self._most_nodes(candidates, MOST_SWITCHES, AMPLE_CELLS)
        fewest = modes * len(cells.reachable)
        nodes: int | None = max(modes, min(modes + FURTHER_NODES, modes * levels, affordable))
        if fewest > modes:
            nodes = fewest if fewest <= affordable else None
        with own_torch_state():
            return tabulate(
                self.task, self.surrogate, candidates, self.samples.whole_run(1), price, cells, nodes
            )

    def _most_nodes(self, candidates: Candidates, switches: int, cells: int) -> int:
        ticks = self.task.longest_episode
        return int(min((switches / ticks) ** 0.5, cells / ticks / len(Timers(self.task, candidates).after)))

    def _cells(self, candidates: Candidates) -> Cells:
        """The finest that the model with lags affords, else the coarsest, else one that ignores rates."""
        limits = [(MOST_SWITCHES, AMPLE_CELLS)] * 3 + [(MOST_PLAIN_SWITCHES, MAX_CELLS)]
        for hops, limit in zip((4, 2, 1, 1), limits, strict=True) if any(candidates.reach < 2) else ():
            cells = Cells.by_rates(candidates, hops)
            if len(candidates.modes) * len(cells.reachable) <= self._most_nodes(candidates, *limit):
                return cells
        return Cells.whole(candidates)

    def followers(self, candidates: Candidates, count: int, random: np.random.Generator) -> Driver:
        """Half of the environments stray about the plan of either model."""
        simple = self.quasi_static(candidates)
        target = observed.vehicle_of(self.task).target(simple.first_soc)
        return alternating(
            [
                plans.Follower(
                    model, plans.optimal(model, target, ROUGH_POINTS, 2), candidates, count // 2, random
                )
                for model in (simple, self.with_lags(candidates, simple.price))
            ]
        )


def identify(problem: Problem, own: Problem, seed: int, progress: Progress) -> Identified:
    """`problem` is `probed`, and `seed` draws its parameters. `own` is the task on its own trip."""
    task = problem.task()
    candidates, ticks = Candidates(task, grid_points(task)), task.trip.longest_ticks(task.repeat)
    states = len(candidates.modes) * len(Timers(task, candidates).after)
    if ticks * states > MAX_CELLS:
        raise TaskError(
            f"{task.file.path}: a trip of {ticks:,} steps is too long to plan."
            f" With these actions, the limit is {MAX_CELLS // states:,}."
        )
    runs = int((1 - PLANNED_SHARE) * TRIP_STEPS / ticks) - PLANNED_RUNS
    passes = min(max(runs // PAIR, 1), len(TRIP_FITS))
    count = _pairs(problem, runs // passes)

    def driven(number: int, known: Knowledge | None) -> Knowledge:
        known = known or vehicle_knowledge(own, lambda share, steps: progress(share / 2, steps))
        surrogate = copy.deepcopy(known.surrogate)
        with _seeded(number) as random:
            driver = (
                Identified(task, surrogate, known.samples).followers(candidates, count, random)
                if number
                else Scout(task, surrogate, candidates, random)
            )
            with closing(VectorEnv(problem, count, record=recorded(task))) as envs:
                watched = _watched(driver, progress, passes + number, ticks, 2 * passes)
                samples = probe(envs, candidates, watched, [seed] * count)
            if not (number or samples.finished.any()):
                raise TaskError(
                    f"{task.file.path}: limits: every probe of the vehicle broke a limit, the last after"
                    f" {len(samples.valid)} steps. Check that the actions can hold the SOC on this trip."
                )
            steps = (*known.steps, steps_of(task, candidates, samples, PAIR))
            on_trip = steps[-1 - number :]
            surrogate.fit(joined([*steps, *on_trip * 2]), *TRIP_FITS[number - passes], pairwise=True)
        return Knowledge(surrogate, steps, samples if samples.finished.any() else known.samples)

    key = *observed.key_of(probed(own.task())), *observed.key_of(problem), seed
    known = _in_passes("trip", key, passes, driven)
    return Identified(task, known.surrogate, known.samples)


def _in_passes(
    name: str, key: tuple[object, ...], passes: int, driven: Callable[[int, Knowledge | None], Knowledge]
) -> Knowledge:
    def after(number: int) -> Knowledge:
        return driven(number, kept(number - 1) if number else None)

    def kept(number: int) -> Knowledge:
        return Entry(f"{name}-pass", number, *key).get(partial(after, number))

    return kept(passes - 1)


def _pairs(problem: Problem, envs: int) -> int:
    return PAIR * max(min(envs, MOST_ENVS, most_envs(problem)) // PAIR, 1)


@contextmanager
def _seeded(seed: int) -> Iterator[np.random.Generator]:
    with own_torch_state(), torch.enable_grad():
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def _watched(driver: Driver, progress: Progress, number: int, ticks: int, passes: int) -> Driver:
    def drive(moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        progress((number + moment.tick / ticks) / passes, len(moment.soc))
        return driver(moment)

    return drive
