"""Driving the plant on synthetic cycles, in pairs of environments, and keeping what the cycles asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.energy import sensors
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import Driver, Samples, StepState, Straying
from fmu_env.controllers.energy.sdp.actor import FORBIDDEN, SdpActor
from fmu_env.controllers.trees import Trees
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles.synthesis import SECONDS, Synthesis, scaled_from
from fmu_env.task.expressions.tree import Signal, Source, signals
from fmu_env.task.schema import Draw, Observation, Training
from fmu_env.task.signals import CYCLE_SIGNAL, expression_of
from fmu_env.task.task import Task

PAIR = 2
CYCLES = 96
SYNTHETIC_COLUMNS = {"speed", "acceleration", "distance", "grade"}
MASK_SIGNAL = f"{sensors.PREFIX}mask"


class Driving(NamedTuple):
    """Episodes end to end, with a row for each tick. The actions hardly change these."""

    observations: Tensor
    memory: Tensor
    allowed: Tensor
    """By held and next mode."""
    is_first: Tensor


def probed_problem(task: Task) -> Problem:
    """Whole synthetic cycles from their start, which any plant can drive, with what `allowed` reads."""
    file, vehicle = task.written, sensors.vehicle_of(task)
    given = file.training or Training()
    names = (CYCLE_SIGNAL.fullmatch(each.name) for each in signals(task.trees, Source.CYCLE))
    columns = {name["column"] for name in names if name}
    synthetic = given.synthetic if given.synthetic != Synthesis() else None
    suits = "speed" in task.trip.signal_names and columns <= SYNTHETIC_COLUMNS
    if suits and not (synthetic or given.cycle) and (file.plant.duration or 0) <= SECONDS * task.repeat:
        synthetic = scaled_from(task.trip.cycles).changed(cycles=CYCLES)
    parameters = dict(given.parameters)
    if (start := task.variables.get(vehicle.soc_start or "")) and start.is_settable:
        first, (lowest, highest) = sensors.first_soc(task), sensors.soc_bounds(task)
        low, high = np.clip(vehicle.window(first), lowest, highest).tolist()
        parameters[start.name] = Draw(uniform=(min(first, low), max(first, high)))
    training = Training(cycle=given.cycle, synthetic=synthetic, parameters=parameters)
    read = {f"{MASK_SIGNAL}_{index}": _observed(each) for index, each in enumerate(_mask_signals(task))}
    return Problem(file.changed(training=training, observations=file.observations | read))


def _mask_signals(task: Task) -> list[Signal]:
    return signals(task.actions.masks)


def _observed(signal: Signal) -> Observation:
    text = "time" if signal.source is Source.TIME else expression_of(signal.name, signal.source)
    lag = signal.lag + (signal.source is Source.ACTION)
    return Observation(expr=f"prev({text}, {lag})" if lag else text)


def _allowed(task: Task, candidates: Candidates, observations: Tensor) -> Tensor:
    """For each mode that might have been held, which may follow."""
    read, modes = _mask_signals(task), len(candidates.modes)
    if not task.actions.masks:
        return torch.ones(len(observations), modes, modes, dtype=torch.bool)
    values = observations[:, sensors.columns(task, (f"{MASK_SIGNAL}_{i}" for i in range(len(read))))].double()
    masks, allowed = Trees(task.actions.masks, read), []
    for commands in candidates.commands:
        for actuator, command in zip(task.actions.discrete, commands, strict=True):
            if actuator.signal in read:
                values[:, read.index(actuator.signal)] = float(command)
        allowed.append(torch.from_numpy(candidates.allowed(masks(values).numpy())))
    return torch.stack(allowed, dim=1)


def driving_of(task: Task, actor: SdpActor, samples: Samples) -> Driving:
    """From the environment of each pair that came further."""
    lengths = samples.valid.sum(axis=0).reshape(-1, PAIR)
    envs = PAIR * np.arange(len(lengths)) + lengths.argmax(axis=1)
    observations, valid = (torch.from_numpy(each[:, envs]) for each in (samples.observations, samples.valid))
    memories = [torch.zeros(len(envs), actor.memory_size)]
    for row in observations:
        memories.append(actor.remember(row, memories[-1]))
    ticks = torch.arange(len(valid))[:, None].expand_as(valid)
    rows, memory, tick = (
        each.transpose(0, 1)[valid.T] for each in (observations, torch.stack(memories[1:]), ticks)
    )
    return Driving(rows, memory, _allowed(task, actor.candidates, rows), tick == 0)


def joined(parts: Sequence[Driving]) -> Driving:
    return Driving(*map(torch.cat, zip(*parts, strict=True)))


def sustaining(driver: Driver, actor: SdpActor) -> Driver:
    """A probe covers only the start of a depleting trip, so there it holds the SOC where it began."""
    firsts: list[np.ndarray] = []

    def drive(moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        firsts[:] = firsts or [moment.soc]
        observations = moment.observations.copy()
        observations[:, actor.course[0]] = moment.soc - firsts[0]
        return driver(moment._replace(observations=observations))

    return drive


class StrayingPolicy:
    """Drives by the actor, with departures from which the model learns what lies near its choices."""

    def __init__(self, actor: SdpActor, count: int, random: np.random.Generator) -> None:
        self._actor, self._random = actor, random
        self._memory = torch.zeros(count, actor.memory_size)
        step_cost = float(actor.surrogate.price * actor.surrogate.scales[1])
        self._straying = Straying(actor.candidates, np.resize([0.15, 0.5, 0.15, 1.0], count), step_cost)

    @torch.no_grad()
    def __call__(self, moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        actor, straying, observations = self._actor, self._straying, torch.from_numpy(moment.observations)
        straying.draw(self._random)
        memory = self._memory = actor.remember(observations, self._memory)
        shifts = 3 * torch.from_numpy(straying.price_shifts).float()[:, None]
        rank = (actor.rank(observations, memory) + shifts).clamp(-1, 1)
        stage = actor.stage(observations, rank, torch.from_numpy(moment.soc).float()[:, None])
        forbidden = FORBIDDEN * torch.from_numpy(~moment.allowed)
        scores = actor.scores(observations, memory, rank, stage, torch.from_numpy(moment.held), forbidden)
        modes = (scores.numpy() + straying.handicaps).argmin(axis=1)
        return modes, np.clip(
            stage.levels.numpy()[np.arange(len(modes)), modes] + straying.level_shifts, -1, 1
        )
