"""Keeping the [limits] on other signals than the SOC, by a learned control barrier function.

A network foretells the room that each action leaves to each limit after a step. A fast signal, such as a
power, may use all of its room at once. A slow one, such as a temperature, may use only a share in each step.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates, points_within
from fmu_env.controllers.energy.probing import Samples
from fmu_env.controllers.energy.sdp import observations as seen
from fmu_env.controllers.energy.sdp.regression import network, regress
from fmu_env.task.task import Task

HIDDEN, LEVELS = (48, 48), 17
# The share of steps on which the network's error stays within its margin.
CERTAINTY = 0.999
# In the spread of its outputs: a further margin, for driving that it has not seen, and its least error.
RESERVE, LEAST_ERROR = 0.15, 0.01
# A signal keeps the share of its room that is left of a change after so many steps, or seconds at most.
STEPS_AHEAD, LONGEST_SECONDS = 10, 30.0
# What it costs to miss the room by the spread of the network's outputs, against moving a level by 1.
WEIGHT = 300.0


class Lessons(NamedTuple):
    """A row for each step."""

    observations: Tensor
    codes: Tensor
    rooms: Tensor
    """True values, after the step."""


def lessons_of(task: Task, candidates: Candidates, samples: Samples) -> Lessons:
    """The samples' last signals are the rooms."""
    rooms = samples.signals[1:, :, samples.signals.shape[2] - len(seen.rooms(task)) :]
    fields = samples.observations, candidates.codes(samples.modes, samples.levels), rooms
    return Lessons(*(torch.from_numpy(each[samples.valid]).float() for each in fields))


class Guard(nn.Module):
    mean: Tensor
    weight: Tensor
    fit: Tensor
    """By room: its persistence, the rest's offset and spread, the margin in errors, and the share to keep."""

    def __init__(self, task: Task, candidates: Candidates) -> None:
        super().__init__()
        rooms = [name for name in task.observations if name.startswith(seen.ROOM)]
        held = map(observed.held, range(len(task.file.actions)))
        self._rooms, self._longest = observed.columns(task, rooms), math.exp(-task.step / LONGEST_SECONDS)
        self._inputs = observed.columns(task, [*observed.feature_names(task), seen.SOC, *held, *rooms])
        self._flags = torch.from_numpy(candidates.flags)
        self.grid = torch.from_numpy(Candidates(task, points_within(task, LEVELS)).levels).float()
        self.network = network(len(self._inputs) + candidates.code_size, HIDDEN, 2 * len(rooms))
        self.register_buffer("mean", torch.zeros(len(self._inputs)))
        self.register_buffer("weight", torch.zeros(len(self._inputs)))
        self.register_buffer("fit", torch.zeros(5, len(rooms)))

    def forward(self, observations: Tensor, offers: Tensor) -> tuple[Tensor, Tensor]:
        """Of each mode's offered levels, the safe one nearest to the first, and the risk that is left."""
        rows, modes, count, _ = offers.shape
        codes = torch.cat([offers, self._flags[None, :, None].expand(rows, modes, count, -1)], dim=3)
        persistence, offset, spread, margin, kept = self.fit
        room = observations[:, self._rooms][:, None, None]
        rest, error = self._rest(observations[:, None, None], codes)
        least = persistence * room + offset + spread * (rest - margin * error - RESERVE)
        risks = WEIGHT * ((kept * room - least).clamp(min=0) / (spread + 1e-30)).sum(dim=3)
        best = (risks + (offers - offers[:, :, :1]).abs().sum(dim=3)).argmin(dim=2)
        chosen = torch.eye(count).index_select(0, best.reshape(-1)).reshape(rows, modes, count)
        return (offers * chosen[:, :, :, None]).sum(dim=2), (risks * chosen).sum(dim=2)

    def learn(self, parts: Sequence[Lessons], updates: int) -> None:
        observations, codes, after = map(torch.cat, zip(*parts, strict=True))
        variance, self.mean = torch.var_mean(observations[:, self._inputs], dim=0)
        self.weight = torch.where(variance > 0, variance.rsqrt(), 0)
        room = observations[:, self._rooms]
        centred = room - room.mean(dim=0)
        persistence = (
            ((centred * (after - after.mean(dim=0))).sum(0) / (centred**2).sum(0)).nan_to_num().clamp(0, 1)
        )
        spread, offset = torch.std_mean(after - persistence * room, dim=0)
        targets = ((after - persistence * room - offset) / spread).nan_to_num()

        def loss(rows: Tensor) -> Tensor:
            """The likelihood of Laplace's distribution."""
            rest, error = self._rest(observations[rows], codes[rows])
            return ((rest - targets[rows]).abs() / error + error.log()).mean()

        regress(self.network, loss, len(targets), updates, 5e-3)
        rest, error = self._rest(observations, codes)
        margin = ((rest - targets) / error).quantile(CERTAINTY, dim=0).clamp(min=0)
        self.fit = torch.stack(
            [persistence, offset, spread, margin, (persistence**STEPS_AHEAD).clamp(max=self._longest)]
        )

    def _rest(self, observations: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """What persistence does not explain of the next rooms, and the usual error of that."""
        inputs = ((observations[..., self._inputs] - self.mean) * self.weight).clamp(-8, 8)
        outputs: Tensor = self.network(
            torch.cat([inputs.expand(*codes.shape[:-1], -1), codes], dim=codes.dim() - 1)
        )
        count = len(self._rooms)
        return outputs[..., :count], outputs[..., count:].clamp(max=3).exp() + LEAST_ERROR
