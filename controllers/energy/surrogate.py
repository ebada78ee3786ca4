"""A control-oriented model of a vehicle, fitted to probes of its plant.

A small network says what an action does in one step: to the cost, the store's charge and the speed. It does
not see the SOC. Two polynomials add that: how much charge a unit of SOC holds, and a loss that grows with
the flow squared. Charge is in units of SOC, at the usual SOC of the probes.

A cold engine burns more, but its own fuel warms it, so that no choice of actions avoids the excess. The fit
takes that out, and the network describes the warm vehicle.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import COST, GROUP, LAG, SOC, Samples, price_of_charge
from fmu_env.errors import TaskError
from fmu_env.task.task import Task

STEPS_IN_BATCH = 768
FEATURE_LIMIT = 6.0
# A feature that differs this much between environments on one episode tells of the actions, not the trip.
MAX_OWN_VARIANCE = 0.2
# Falling behind by more than this, in m/s a step, costs about ten times what catching up does.
SHORTFALL_ALLOWED, SHORTFALL_WEIGHT = 0.01, 30.0
# The model's own error in the speed, in m/s, is no reason to choose an action.
SPEED_ERROR = 0.03
# The parts of a cold start's excess fade once the cost of so many seconds of usual driving is spent.
WARMING_SECONDS = (120.0, 300.0, 700.0)


class Effects(NamedTuple):
    cost: Tensor
    flow: Tensor
    speed: Tensor
    """What the vehicle gains on the trace."""


class Steps(NamedTuple):
    """Groups of steps that differ only in their actions, along the second axis."""

    features: Tensor
    codes: Tensor
    soc: Tensor
    cost: Tensor
    gain: Tensor
    speed: Tensor
    spent: Tensor
    """The cost since the episode began."""
    valid: Tensor


def with_history(now: np.ndarray, before: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The codes of three actions in a row, as the network takes them."""
    now, before, earlier = np.broadcast_arrays(now, before, earlier)
    return np.concatenate([now, now - before, before - earlier], axis=-1)


def steps_of(task: Task, candidates: Candidates, samples: Samples, group: int = GROUP) -> Steps:
    codes = candidates.codes(samples.modes, samples.levels)
    padded = np.concatenate([candidates.codes(samples.held[[0, 0]], samples.levels[[0, 0]]), codes])
    changes, socs = np.diff(samples.signals, axis=0), samples.signals[..., SOC]
    lowest, highest = observed.soc_bounds(task)
    fields = (
        samples.observations[..., observed.columns(task, observed.feature_names(task))],
        with_history(codes, padded[1:-1], padded[:-2]),
        (socs[1:] + socs[:-1]) / 2,
        changes[..., COST],
        changes[..., SOC],
        -changes[..., LAG],
        samples.signals[:-1, :, COST] - samples.signals[0, :, COST],
        samples.valid & (lowest < socs[1:]) & (socs[1:] < highest),
    )
    grouped = [each.reshape(samples.valid.size // group, group, *each.shape[2:]) for each in fields]
    useful = grouped[-1].sum(axis=1) > 1
    return Steps(*(torch.from_numpy(each[useful]).float() for each in grouped))


def joined(parts: Sequence[Steps]) -> Steps:
    return Steps(*map(torch.cat, zip(*parts, strict=True)))


class Surrogate(nn.Module):
    """It computes in the type of the features that it is given."""

    mean: Tensor
    weight: Tensor
    is_fitted: Tensor
    usual_soc: Tensor
    price: Tensor
    """The equivalence factor: the cost of a unit of charge, on average over all actions."""
    scales: Tensor
    """How much actions change the cost net of charge, the flow, and the speed."""

    def __init__(self, task: Task, candidates: Candidates, hidden: Sequence[int]) -> None:
        super().__init__()
        names = observed.feature_names(task)
        self._step, self._file, self._lag = task.step, task.file, names.index(observed.LAG)
        features, self._has_trace = len(names), observed.has_trace(task)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("weight", torch.zeros(features))
        self.register_buffer("is_fitted", torch.tensor(False))
        self.register_buffer("usual_soc", torch.zeros(()))
        self.register_buffer("price", torch.zeros(()))
        self.register_buffer("scales", torch.ones(3))
        self.from_features = nn.Linear(features, hidden[0])
        self.from_codes = nn.Linear(3 * candidates.code_size, hidden[0])
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in itertools.pairwise([*hidden, 3]))
        self.capacity_terms = nn.Parameter(torch.zeros(4))
        self.loss_terms = nn.Parameter(torch.zeros(2))
        # Only a fit needs these, so they are no part of a stored controller.
        self._cold_terms = torch.zeros(len(WARMING_SECONDS), requires_grad=True)
        self._warming_costs = torch.zeros(len(WARMING_SECONDS))

    def forward(self, features: Tensor, codes: Tensor) -> Effects:
        """Codes without a history are those of an action that has been held."""

        def through(layer: nn.Module, values: Tensor) -> Tensor:
            weight, bias = (each.to(features.dtype) for each in layer.parameters())
            return functional.linear(values.to(features.dtype), weight[:, : values.shape[-1]], bias)

        values = through(self.from_features, self.scaled(features)) + through(self.from_codes, codes)
        for layer in self.layers:
            values = through(layer, functional.silu(values))
        # The choice of an action rests on the small cost that is left when its charge is paid for. So that is
        # an output of its own, and not the difference of two large ones.
        net_cost, flow, speed = (values * self.scales).unbind(-1)
        return Effects(net_cost + self.price * flow, flow, speed)

    def pairwise(self, features: Tensor, codes: Tensor) -> Effects:
        """As tables have it: the last change of action, and what is left of the one before, each alone."""
        now, change, earlier_change = codes.chunk(3, dim=-1)
        before, none = now - change, torch.zeros_like(now)
        parts = (now, change, none), (before, none, earlier_change), (before, none, none)
        effects = self(features, torch.stack([torch.cat(each, dim=-1) for each in parts]))
        return Effects(*(own + after - held for own, after, held in effects))

    def scaled(self, features: Tensor) -> Tensor:
        return ((features - self.mean) * self.weight).clamp(-FEATURE_LIMIT, FEATURE_LIMIT)

    def capacity(self, soc: Tensor) -> Tensor:
        """The charge in a unit of SOC."""
        return (1 + _powers(soc - self.usual_soc, 4) @ self.capacity_terms).clamp(min=0.2)

    def quadratic_loss(self, soc: Tensor) -> Tensor:
        """The coefficient of a flow's square in the charge that it gives."""
        deviation = 2 * (soc - self.usual_soc)[..., None]  # Written out, as cumprod does not export.
        return (
            0.05 * (torch.cat([deviation, deviation * deviation], dim=-1) @ self.loss_terms) / self.scales[1]
        )

    def cold_factor(self, spent: Tensor) -> Tensor:
        """On the cost of a step."""
        return 1 + (1 - spent[..., None] / self._warming_costs).clamp(0, 1) ** 2 @ (0.2 * self._cold_terms)

    def wanted_speed(self, features: Tensor, fastest: Tensor) -> Tensor:
        """The most that an allowed action gains, but no more than catches up: creeping ahead is no merit."""
        return (
            torch.minimum(fastest, features[..., self._lag]) if self._has_trace else fastest
        ) - SPEED_ERROR

    def shortfall_cost(self, shortfall: Tensor) -> Tensor:
        price = SHORTFALL_WEIGHT * self.price * self.scales[1] / self._step
        return price * (shortfall - SHORTFALL_ALLOWED).clamp(min=0)

    def fit(self, steps: Steps, updates: int, learning_rate: float, pairwise: bool = False) -> None:
        """Differences within a group count most, since only they decide between actions."""
        if not self.is_fitted:
            self._measure(steps)
        if not self._warming_costs.any():
            usual = steps.cost[steps.valid > 0].abs().mean() / self._step
            self._warming_costs = usual * torch.tensor(WARMING_SECONDS)
        fitted = [*self.parameters(), self._cold_terms]
        optimiser = torch.optim.Adam(fitted, learning_rate, betas=(0.9, 0.99), fused=True)
        charge_weight = self.price / self.scales[0]
        for update in range(updates):
            rows = torch.randint(len(steps.valid), (STEPS_IN_BATCH // steps.valid.shape[1],))
            batch = Steps(*(field[rows] for field in steps))
            cost, flow, speed = (self.pairwise if pairwise else self)(batch.features, batch.codes)
            charge_error = (
                flow + self.quadratic_loss(batch.soc) * flow**2 - self.capacity(batch.soc) * batch.gain
            )
            cost_error = cost * self.cold_factor(batch.spent) - batch.cost
            net_error = cost_error / self.scales[0] - charge_weight * charge_error
            speed_error = (speed - batch.speed) / self.scales[2]
            errors = torch.stack([net_error, 0.3 * charge_weight * charge_error, 0.2 * speed_error])
            apart = (errors - errors.roll(1, -1)) * (batch.valid * batch.valid.roll(1, -1))
            loss = _robust(apart) + 0.1 * _robust(errors * batch.valid)
            optimiser.param_groups[0]["lr"] = learning_rate * min(
                1, (update + 1) / 20, 1.5 * (1 - update / updates)
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        self.is_fitted.fill_(True)

    def _measure(self, steps: Steps) -> None:
        whole = Steps(*(field[steps.valid.all(dim=1)] for field in steps))
        if len(whole.valid) < 2:
            raise TaskError(f"{self._file.path}: vehicle.soc_range: the SOC is never within it.")
        self.price.fill_(price_of_charge(self._file, whole.gain.numpy(), whole.cost.numpy()))
        self.usual_soc = whole.soc.mean()
        net_cost = whole.cost - self.price * whole.gain
        spreads = [each.var(dim=1).mean().sqrt() for each in (net_cost, whole.gain)]
        # The floor is for a lossless plant.
        spreads[0] = spreads[0].clamp(min=1e-3 * self.price * spreads[1])
        self.scales.copy_(torch.stack([*spreads, torch.tensor(0.1 * self._step)]))

        variance, self.mean = torch.var_mean(whole.features, dim=(0, 1))
        tells_of_trip = whole.features.var(dim=1).mean(0) < MAX_OWN_VARIANCE * variance
        tells_of_trip[self._lag] = True
        self.weight = torch.where(tells_of_trip & (variance > 1e-12 * self.mean**2), variance.rsqrt(), 0)


def _powers(deviation: Tensor, count: int) -> Tensor:
    return (2 * deviation[..., None]).expand(*deviation.shape, count).cumprod(-1)


def _robust(errors: Tensor) -> Tensor:
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.03)
