"""Driving that shows all that a vehicle does, whichever trip it is later judged on."""

import numpy as np

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.masks import mask_observations
from fmu_env.controllers.energy.probing import Driver, StepState
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles.synthesis import SECONDS, Synthesis, scaled_from
from fmu_env.task.expressions.tree import Source, signals
from fmu_env.task.schema import Draw, Training
from fmu_env.task.signals import CYCLE_SIGNAL
from fmu_env.task.task import Task

# On smooth cycles alone, a controller learns to foretell more than real driving allows.
DRIVING = {"cycles": 96, "choppy": 0.5, "unrest": 1.4}
SYNTHETIC_COLUMNS = {"speed", "acceleration", "distance", "grade"}


def cycle_columns(task: Task) -> set[str]:
    """Those that the task reads."""
    names = (CYCLE_SIGNAL.fullmatch(each.name) for each in signals(task.trees, Source.CYCLE))
    return {name["column"] for name in names if name}


def varied_training(task: Task) -> Training:
    """Whole synthetic cycles from their start, which any plant can drive, at every SOC of the trip."""
    file, vehicle = task.written, observed.vehicle_of(task)
    given = file.training or Training()
    synthetic = given.synthetic if given.synthetic != Synthesis() else None
    suits = observed.has_trace(task) and cycle_columns(task) <= SYNTHETIC_COLUMNS
    if suits and not (synthetic or given.cycle) and (file.plant.duration or 0) <= SECONDS * task.repeat:
        synthetic = scaled_from(task.trip.cycles).changed(**DRIVING)
    parameters = dict(given.parameters)
    if (start := task.variables.get(vehicle.soc_start or "")) and start.is_settable:
        first, (lowest, highest) = observed.first_soc(task), observed.soc_bounds(task)
        low, high = np.clip(vehicle.window(first), lowest, highest).tolist()
        parameters[start.name] = Draw(uniform=(min(first, low), max(first, high)))
    return Training(cycle=given.cycle, synthetic=synthetic, parameters=parameters)


def varied(task: Task) -> Problem:
    """The task with that training, with what `allowed` reads, and with no limits but those of the SOC."""
    observations = task.written.observations | mask_observations(task)
    file = task.written.changed(training=varied_training(task), limits=observed.soc_limits(task))
    return Problem(file.changed(observations=observations))


def longest_probe(problem: Problem) -> int:
    """In ticks."""
    return min(round(SECONDS / problem.file.plant.step), problem.task(training=True).longest_episode)


def sustaining(task: Task, driver: Driver) -> Driver:
    """A probe covers only the start of a depleting trip, so there it holds the SOC where it began."""
    first_soc, (surplus,) = observed.first_soc(task), observed.columns(task, [observed.SURPLUS])
    firsts: list[np.ndarray] = []

    def drive(moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        firsts[:] = firsts or [moment.soc]
        observations = moment.observations.copy()
        observations[:, surplus] = moment.soc - firsts[0]
        return driver(moment._replace(observations=observations))

    return driver if observed.vehicle_of(task).target(first_soc) == first_soc else drive
