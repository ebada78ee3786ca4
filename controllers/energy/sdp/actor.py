"""The controller: ECMS with a learned value of the mode that it leaves the vehicle in.

It works with the equivalence factor's rank, from -1 to 1, in which the mean flow of charge is about linear.
Differences of a hundredth then matter alike on every vehicle.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates, points_within
from fmu_env.controllers.energy.constraints import LevelLimits, Timers
from fmu_env.controllers.energy.sdp import observations as seen
from fmu_env.controllers.energy.sdp.guard import Guard
from fmu_env.controllers.energy.sdp.regression import network
from fmu_env.controllers.energy.surrogate import Surrogate
from fmu_env.controllers.policy import Actor
from fmu_env.task.task import Task

MODEL_HIDDEN, HIDDEN = (64, 48, 32), (64, 64)
LEVELS, MOST_POINTS = 128, 41
RANKS = 13
AVERAGED_SECONDS = (1.0, 3.0, 15.0, 60.0, 300.0)
AVERAGED_SIGNALS, TRAITS = 6, 10
# Within this share of the SOC's range from either end, the rank goes to its extreme.
BARRIER_SHARE = 0.05
FORBIDDEN = 1e6


class Stage(NamedTuple):
    """Each mode at its best level, along the last axis."""

    levels: Tensor
    net_cost: Tensor
    flow: Tensor
    speed: Tensor
    features: Tensor
    risk: Tensor
    """What it costs to come too near to a limit."""


class SdpActor(Actor):
    memory_size = AVERAGED_SIGNALS * len(AVERAGED_SECONDS)
    prices: Tensor
    """The equivalence factor at evenly spaced ranks."""
    known_socs: Tensor
    """The range that the model has seen."""
    law: Tensor
    """From the traits of the driving to a shift of the SOC, and to the rank at the reference."""
    gains: Tensor
    """The rank's fall with the surplus, and with its cube below and above the reference."""
    least_switch_costs: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.candidates = candidates = Candidates(task, min(points_within(task, LEVELS), MOST_POINTS))
        self.surrogate = Surrogate(task, candidates, MODEL_HIDDEN)
        self.features = observed.columns(task, observed.feature_names(task))
        self.course = observed.columns(task, [observed.SURPLUS, observed.SLACK, seen.SOC])
        self._motion = observed.columns(task, [observed.PACE, seen.ACCELERATION])
        self._previews = observed.columns(task, seen.preview_names(task))
        self._held = observed.columns(task, map(observed.held, candidates.discrete))
        self._flags = torch.from_numpy(candidates.flags)
        self._modes = torch.from_numpy(candidates.modes).float()
        self._commands = torch.from_numpy(candidates.commands).float()
        self._rates = (1 - torch.exp(-task.step / torch.tensor(AVERAGED_SECONDS)))[:, None]
        lowest, highest = self.bounds = observed.soc_bounds(task)
        self.barrier = BARRIER_SHARE * (highest - lowest)

        features, modes = len(self.features), len(candidates.modes)
        self.timers, self._limits = Timers(task, candidates), LevelLimits(task, candidates)
        self._timed_changes = torch.from_numpy(self.timers.changed).float().transpose(1, 2).flatten(1)
        self._priced_switches = torch.from_numpy(candidates.switch_costs)
        self.guard = Guard(task, candidates) if seen.rooms(task) else None
        self.leveller = network(features + 2, HIDDEN, max(modes * candidates.levels.shape[1], 1))
        self.switcher = network(features, HIDDEN[:1], modes * modes)
        self.valuer = network(
            features + self.memory_size + len(self._previews) + 1 + modes,
            HIDDEN,
            modes * (1 + self.timers.count),
        )
        self.register_buffer("prices", torch.ones(RANKS))
        self.register_buffer("known_socs", torch.tensor([0.0, 1.0]))
        self.register_buffer("law", torch.zeros(TRAITS, 2))
        self.register_buffer("gains", torch.zeros(3))
        self.register_buffer("least_switch_costs", torch.zeros(modes, modes))

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.remember(observations, memory)
        rank = self.rank(observations, memory)
        stage = self.stage(observations, rank, observations[:, self.course[2], None], is_driving=True)
        levels, mode = stage.levels[:, 0], torch.zeros(len(observations), dtype=torch.int64)
        if len(self._modes) > 1:
            forbidden = FORBIDDEN * ((1 - masks) @ self._flags.T) if masks.shape[1] else 0.0
            distances = (observations[:, None, self._held] - self._commands).abs().sum(dim=2)
            scores = self.scores(observations, memory, rank, stage, distances.argmin(dim=1), forbidden)
            mode = scores.argmin(dim=1)
            levels = (stage.levels * self._one_hot(mode)[:, :, None]).sum(dim=1)
        parts = [levels, self._modes.index_select(0, mode)]
        return torch.cat([each for each in parts if each.shape[1]], dim=1), memory

    def scores(
        self, observations: Tensor, memory: Tensor, rank: Tensor, stage: Stage, held: Tensor, forbidden: Any
    ) -> Tensor:
        """Each mode's cost from here on. `forbidden` counts as a loss of speed."""
        switching = (self.switch_costs(observations) * self._one_hot(held)[:, :, None]).sum(dim=1)
        values = self.values(self.situation(observations, memory), rank, stage.net_cost)
        modes = len(self._modes)
        if self.timers.count:
            dwelling = values[:, modes:] * self._timed_changes.index_select(0, held)
            switching = switching + dwelling.reshape(-1, self.timers.count, modes).sum(dim=1)
        return self.charged(stage, forbidden) + switching + values[:, :modes]

    def remember(self, observations: Tensor, memory: Tensor) -> Tensor:
        """Moving averages of the driving."""
        pace, acceleration = (observations[:, column, None] for column in self._motion)
        standing, effort = (1 - 30 * pace).clamp(0, 1), (pace * acceleration).clamp(min=0)
        now = torch.cat([pace, acceleration, acceleration.abs(), standing, pace * pace, effort], dim=1)
        averages = memory.reshape(-1, len(AVERAGED_SECONDS), AVERAGED_SIGNALS)
        return (averages + self._rates * (now[:, None] - averages)).reshape(-1, self.memory_size)

    def traits(self, observations: Tensor, memory: Tensor) -> Tensor:
        """What foretells the charge that the coming driving will bring or take."""
        pace, acceleration = (observations[:, column, None] for column in self._motion)
        ahead = [observations[:, column, None] for column in self._previews] or [pace]
        # The squared pace over 15, 60 and 300 s, and the effort over the last two.
        averages = memory[:, [16, 22, 28, 23, 29]]
        coming = [each * each - pace * pace for each in (ahead[len(ahead) // 2], ahead[-1])]
        return torch.cat([0 * pace + 1, pace * pace, pace * acceleration, averages, *coming], dim=1)

    def rank(self, observations: Tensor, memory: Tensor) -> Tensor:
        surplus, slack, soc = (observations[:, column, None] for column in self.course)
        shift, base = (self.traits(observations, memory) @ self.law).split(1, dim=1)
        depth = (self.bounds[0] + self.barrier - soc) / self.barrier
        height = (soc - self.bounds[1] + self.barrier) / self.barrier
        return feedback(base, (surplus + shift) / slack, depth, height, *self.gains).clamp(-1, 1)

    def price(self, rank: Tensor) -> Tensor:
        passed = ((rank + 1) * ((RANKS - 1) / 2) - torch.arange(RANKS - 1.0)).clamp(0, 1)
        return self.prices[0] + (passed * (self.prices[1:] - self.prices[:-1])).sum(dim=1, keepdim=True)

    def level_inputs(self, observations: Tensor, rank: Tensor, soc: Tensor) -> Tensor:
        features = self.surrogate.scaled(observations[:, self.features])
        return torch.cat([features, 2 * rank, 4 * (soc - self.surrogate.usual_soc)], dim=1)

    def stage(self, observations: Tensor, rank: Tensor, soc: Tensor, is_driving: bool = False) -> Stage:
        """Within the bounds. While it drives, the last level and the room to each limit count too."""
        soc, (modes, rows) = soc.clamp(*self.known_socs), (len(self._modes), len(observations))
        limited = self._limits.permitted if is_driving else self._limits.bounded
        levels, risk = torch.zeros(rows, modes, 0), torch.zeros(())
        if self.candidates.levels.shape[1]:
            levels = self.leveller(self.level_inputs(observations, rank, soc)).reshape(rows, modes, -1)
            levels = limited(levels.clamp(-1, 1), observations)
        if self.guard and is_driving:
            others = limited(self.guard.grid[None], observations)[:, None].expand(rows, modes, -1, -1)
            levels, risk = self.guard(observations, torch.cat([levels[:, :, None], others], dim=2))
        codes = torch.cat([levels, self._flags.expand(rows, modes, -1)], dim=2)
        features = observations[:, None, self.features]
        cost, flow, speed = self.surrogate(features, codes)
        gain = flow + self.surrogate.quadratic_loss(soc) * flow * flow
        return Stage(
            levels, cost - self.price(rank) * gain, gain, speed, features, risk * self.surrogate.scales[0]
        )

    def charged(self, stage: Stage, forbidden: Any) -> Tensor:
        """The net cost with that of falling behind the fastest mode."""
        speed = stage.speed - forbidden
        wanted = self.surrogate.wanted_speed(stage.features, speed.amax(dim=1, keepdim=True))
        return stage.net_cost + stage.risk + self.surrogate.shortfall_cost(wanted - speed)

    def switch_costs(self, observations: Tensor) -> Tensor:
        """By held and next mode."""
        least, scale = self.least_switch_costs, self.surrogate.scales[0]
        costs = scale * self.switcher(self.surrogate.scaled(observations[:, self.features]))
        costs = torch.maximum(costs.reshape(-1, *least.shape) * (1 - torch.eye(len(least))), least)
        return costs + self._priced_switches

    def situation(self, observations: Tensor, memory: Tensor) -> Tensor:
        """What foretells the coming driving."""
        parts = [self.surrogate.scaled(observations[:, self.features]), 2 * memory]
        if self._previews:
            paces = observations[:, [self._motion[0], *self._previews]]
            parts.append((paces[:, 1:] - paces[:, :-1]) * observed.FAST_MPS)
        return torch.cat(parts, dim=1)

    def values(self, situation: Tensor, rank: Tensor, net_cost: Tensor) -> Tensor:
        """The cost to go after this step, in each mode. Only its differences have a meaning.

        For each timed action, further columns have what a new dwell time adds to that.
        """
        scale = self.surrogate.scales[0]
        excess = (net_cost + (-net_cost).amax(dim=1, keepdim=True)) / scale
        values: Tensor = self.valuer(torch.cat([situation, 2 * rank, 3 * excess / (1 + excess)], dim=1))
        return scale * values

    def _one_hot(self, mode: Tensor) -> Tensor:
        return torch.eye(len(self._modes)).index_select(0, mode)


def feedback(base: Any, surplus: Any, depth: Any, height: Any, gain: Any, below: Any, above: Any) -> Any:
    """The rank at a surplus in slacks, and so far into either barrier. It takes numbers and tensors."""
    excess, lack = (abs(surplus) + surplus) / 2, (abs(surplus) - surplus) / 2
    barriers = abs(depth) + depth - abs(height) - height
    return base - gain * surplus + below * lack * lack * lack - above * excess * excess * excess + barriers
