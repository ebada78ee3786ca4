"""Driving many copies of a vehicle at once, and keeping what each step did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.envs.rollout import Rollout
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import PlantError, TaskError
from fmu_env.task.schema import TaskFile
from fmu_env.task.task import Task

# So many neighbouring environments drive the same episode. Their differences show what the actions do.
PAIR, GROUP = 2, 4
COST, SOC, SPEED, DISTANCE, LAG, FIRST_COMMAND = range(6)


class StepState(NamedTuple):
    """What is known before a step, with a row for each environment."""

    tick: int
    observations: np.ndarray
    soc: np.ndarray
    held: np.ndarray
    held_levels: np.ndarray
    allowed: np.ndarray


type Driver = Callable[[StepState], tuple[np.ndarray, np.ndarray]]
"""Gives each environment's mode and level."""


@dataclass(frozen=True)
class Samples:
    """By tick and environment. `signals` has a last row for the end."""

    observations: np.ndarray
    held: np.ndarray
    allowed: np.ndarray
    modes: np.ndarray
    levels: np.ndarray
    """As the constraints let them through."""
    valid: np.ndarray
    signals: np.ndarray
    finished: np.ndarray
    """Whether each environment came to its episode's end within the limits."""

    def whole_run(self, first: int) -> Samples:
        """Of the first environment that finished, counting round from this one."""
        env = (first + int(np.roll(self.finished, -first).argmax())) % len(self.finished)
        *steps, signals, finished = vars(self).values()
        ticks, row = self.valid[:, env].sum(), slice(env, env + 1)
        return Samples(*(each[:ticks, row] for each in steps), signals[: ticks + 1, row], finished[row])  # type: ignore[call-arg]


def recorded(task: Task) -> list[str]:
    """What the environment must record for `probe`."""
    vehicle = observed.vehicle_of(task)
    # The brackets keep a missing signal's text apart from every other.
    named = [vehicle.cost, vehicle.soc, vehicle.speed or "(0)", vehicle.distance or "((0))"]
    lag = f"{'cycle.speed' if observed.has_trace(task) else 0} - ({vehicle.speed or observed.speed_of(task)})"
    return [*named, lag, *(f"var({name!r})" for name in task.file.actions)]


def switching_costs(task: Task, signals: np.ndarray) -> np.ndarray:
    """Of each step, from recorded signals with their ticks first and the signals last."""
    prices = np.array([each.constraints.switch_cost for each in task.actions.actuators])
    return np.asarray((np.diff(signals[..., FIRST_COMMAND:], axis=0) != 0) @ prices)


def alternating(drivers: Sequence[Driver]) -> Driver:
    """The environments take the drivers in turn."""

    def drive(moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        tick, *fields = moment
        parts = [
            driver(StepState(tick, *(each[turn :: len(drivers)] for each in fields)))
            for turn, driver in enumerate(drivers)
        ]
        modes, levels = (np.stack(each, axis=1) for each in zip(*parts, strict=True))
        return modes.ravel(), levels.reshape(modes.size, levels.shape[2])

    return drive


def probe(
    envs: VectorEnv, candidates: Candidates, driver: Driver, seeds: Sequence[int], ticks: float = np.inf
) -> Samples:
    """One episode in each environment, or its first `ticks`. They record `recorded`, and may go on."""
    run = Rollout(envs, seeds)
    if not (np.abs(run.signals[0][:, SOC] - 0.5) <= 0.5).all():
        raise TaskError(f"{envs.task.file.path}: vehicle.soc: this must be a share from 0 to 1.")
    held = candidates.nearest_mode(run.signals[0][:, FIRST_COMMAND:])
    levels = candidates.levels_of(run.signals[0][:, FIRST_COMMAND:])
    rows: list[tuple[np.ndarray, ...]] = []
    while (running := run.running).any() and len(rows) < ticks:
        observations, allowed = run.observations, candidates.allowed(run.masks)
        modes, wanted = driver(
            StepState(len(rows), observations, run.signals[-1][:, SOC], held, levels, allowed)
        )
        run.step(candidates.actions(modes, wanted))
        levels = candidates.levels_of(run.signals[-1][:, FIRST_COMMAND:])
        rows.append((observations, held, allowed, modes, levels, running & ~run.failed))
        held = modes
    finished = ~(run.failed | run.broke)
    if run.failure and not finished.any():
        raise PlantError(f"The plant failed before any episode had ended. {run.failure}")
    return Samples(*map(np.stack, zip(*rows, strict=True)), np.stack(run.signals), finished)  # type: ignore[call-arg]


class Explorer:
    """Holds random actions for random times. It learns which charge, and so keeps the SOC in range."""

    def __init__(
        self, task: Task, candidates: Candidates, count: int, random: np.random.Generator, group: int = GROUP
    ) -> None:
        self._random, self._group = random, group
        self._modes, self._levels = candidates.every()
        self._surplus, self._slack = observed.columns(task, [observed.SURPLUS, observed.SLACK])
        self._restlessness = random.uniform(0.1, 0.6, count)
        self._aims = random.uniform(-1.5, 0.5, count)
        self._chosen = np.zeros(count, np.int64)
        self._gains, self._tries = np.zeros(len(self._modes)), np.ones(len(self._modes))
        self._soc = np.zeros(count)

    def __call__(self, moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        random, count = self._random, len(self._chosen)
        if moment.tick:
            gained = (moment.soc - self._soc).reshape(-1, self._group)
            np.add.at(self._gains, self._chosen, (gained - np.median(gained, axis=1)[:, None]).ravel())
            np.add.at(self._tries, self._chosen, 1)
        self._soc = moment.soc
        charging = self._gains / self._tries
        charging = 2 * (charging - charging.min()) / (np.ptp(charging) + 1e-30) - 1
        excess = moment.observations[:, self._surplus] / moment.observations[:, self._slack] - self._aims

        held_mode = self._modes[self._chosen]
        is_forbidden = ~moment.allowed[np.arange(count), held_mode]
        strays = excess * charging[self._chosen] > 1
        rows = np.flatnonzero(
            is_forbidden | strays | (random.random(count) < self._restlessness) | (not moment.tick)
        )
        steered = (np.abs(excess[rows]) > 1) | (random.random(len(rows)) < 0.7)
        stays = (random.random(len(rows)) < 0.5)[:, None] & (self._modes == held_mode[rows, None])
        liking = 3 * stays - (steered * (3 * excess[rows] + excess[rows] ** 3))[:, None] * charging
        liking = np.where(moment.allowed[rows][:, self._modes], liking, -np.inf)
        weights = np.exp(liking - liking.max(axis=1, keepdims=True)).cumsum(axis=1)
        self._chosen[rows] = (weights > random.random((len(rows), 1)) * weights[:, -1:]).argmax(axis=1)
        return self._modes[self._chosen], self._levels[self._chosen]


class Straying:
    """Departures from a policy that last a few ticks, for each environment as far as its `boldness` goes."""

    def __init__(self, candidates: Candidates, boldness: np.ndarray, step_cost: float) -> None:
        """`step_cost` is that of the charge which a usual step moves."""
        self._boldness, self._mode_scale = boldness, 0.3 * step_cost
        self.price_shifts = np.zeros(len(boldness))
        """Of the logarithm of the equivalence factor."""
        self.handicaps = np.zeros((len(boldness), len(candidates.modes)))
        self.level_shifts = np.zeros((len(boldness), candidates.levels.shape[1]))

    def draw(self, random: np.random.Generator) -> None:
        rows = np.flatnonzero(random.random(len(self._boldness)) < 0.2)
        boldness = self._boldness[rows, None] * random.exponential(size=(len(rows), 1))
        self.price_shifts[rows] = 0.08 * boldness[:, 0] * random.normal(size=len(rows))
        for values, scale in ((self.handicaps, self._mode_scale), (self.level_shifts, 0.2)):
            values[rows] = scale * boldness * random.normal(size=(len(rows), values.shape[1]))


def price_of_charge(file: TaskFile, gains: np.ndarray, costs: np.ndarray) -> float:
    """What a unit of SOC costs, from the steps of environments that differ only in their actions.

    They lie along the last axis.
    """
    gains, costs = (each - each.mean(axis=-1, keepdims=True) for each in (gains, costs))
    price = float((gains * costs).sum() / ((gains * gains).sum() + 1e-300))
    if not price > 0:
        assert file.vehicle
        cost = file.vehicle.cost_name
        raise TaskError(
            f"{file.path}: vehicle: no action trades {cost} for soc."
            f" {cost} must be a total that counts up, and soc the store that the actions charge."
        )
    return price
