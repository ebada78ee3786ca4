"""Driving the plant on synthetic cycles, in pairs of environments, and keeping what the cycles asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.energy.masks import allowed_switches
from fmu_env.controllers.energy.probing import PAIR, Samples, StepState, Straying
from fmu_env.controllers.energy.sdp.actor import FORBIDDEN, SdpActor
from fmu_env.task.task import Task


class Driving(NamedTuple):
    """Episodes end to end, with a row for each tick. The actions hardly change these."""

    observations: Tensor
    memory: Tensor
    allowed: Tensor
    """By held and next mode."""
    is_first: Tensor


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
    return Driving(rows, memory, allowed_switches(task, actor.candidates, rows), tick == 0)


def joined(parts: Sequence[Driving]) -> Driving:
    return Driving(*map(torch.cat, zip(*parts, strict=True)))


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
        stage = actor.stage(
            observations, rank, torch.from_numpy(moment.soc).float()[:, None], is_driving=True
        )
        forbidden = FORBIDDEN * torch.from_numpy(~moment.allowed)
        scores = actor.scores(observations, memory, rank, stage, torch.from_numpy(moment.held), forbidden)
        modes = (scores.numpy() + straying.handicaps).argmin(axis=1)
        return modes, np.clip(
            stage.levels.numpy()[np.arange(len(modes)), modes] + straying.level_shifts, -1, 1
        )
