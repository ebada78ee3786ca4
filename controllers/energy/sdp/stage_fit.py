"""What the model says of single steps, put into small networks: each mode's best level, and switching costs.

A search over all actions at each step would take the exported controller a hundred times as long.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fmu_env.controllers.energy.sdp.actor import RANKS, SdpActor
from fmu_env.controllers.energy.sdp.driving import Driving
from fmu_env.controllers.energy.sdp.regression import regress
from fmu_env.controllers.energy.trip_model import StepOptions, net_switch_costs, options

MOST_TICKS, MOST_OPTIONS = 16_000, 3_000_000
# Shares of the mean equivalence factor, closest together near it.
FACTORS = torch.exp(0.01 * torch.sinh(torch.linspace(-6.4, 5.4, 61)))
DRAWS = 6
# No switch is free, or the model's noise would make it chatter. In units of the actions' spread of cost.
LEAST_SWITCH_COST = 0.02


def fit_stage(actor: SdpActor, driving: Driving, updates: int) -> None:
    surrogate, candidates = actor.surrogate, actor.candidates
    count = min(MOST_TICKS, MOST_OPTIONS // (len(candidates.modes) * len(candidates.levels)))
    rows = torch.randperm(len(driving.allowed))[:count]
    observations, allowed = driving.observations[rows], driving.allowed[rows]
    parts = options(
        surrogate, candidates, float(surrogate.price), observations[:, actor.features], allowed.numpy()
    )
    table = StepOptions(*map(torch.cat, zip(*parts, strict=True)))
    reachable = allowed.any(dim=1)
    _space_prices(actor, table, reachable)
    if candidates.levels.shape[1]:
        _fit_levels(actor, observations, table, reachable, updates)
    if len(candidates.modes) > 1:
        _fit_switch_costs(actor, observations, table, allowed, updates // 3)


def _space_prices(actor: SdpActor, table: StepOptions, reachable: Tensor) -> None:
    """So that each step of the rank adds as much to the mean flow."""
    cost = (table.cost + table.penalty).where(reachable[..., None], torch.inf)[:1_000].flatten(1)
    flow, prices = table.flow[:1_000].flatten(1), actor.surrogate.price * FACTORS
    means = np.array([flow.gather(1, (cost - each * flow).argmin(1, True)).mean() for each in prices])
    shares = (means - means[0]) / (np.ptp(means) + 1e-30) + np.linspace(0, 0.15, len(means))
    actor.prices.copy_(torch.from_numpy(np.interp(np.linspace(0, shares[-1], RANKS), shares, prices.numpy())))


def _fit_levels(
    actor: SdpActor, observations: Tensor, table: StepOptions, reachable: Tensor, updates: int
) -> None:
    grid, (lowest, highest) = torch.from_numpy(actor.candidates.levels).float(), actor.known_socs
    cost, squares, parts = table.cost + table.penalty, table.flow**2, []
    for _ in range(DRAWS):
        rank = (2.2 * torch.rand(len(cost), 1) - 1.1).clamp(-1, 1)
        soc = lowest + (highest - lowest) * torch.rand(len(cost), 1)
        gain = table.flow + actor.surrogate.quadratic_loss(soc)[..., None] * squares
        least, best = (cost - actor.price(rank)[..., None] * gain).min(dim=2)
        # A mode's level counts as far as that mode may be chosen.
        least = least.where(reachable, torch.inf)
        weight = reachable / (1 + (least - least.amin(dim=1, keepdim=True)) / actor.surrogate.scales[0])
        parts.append((actor.level_inputs(observations, rank, soc), grid[best], weight.nan_to_num()))
    inputs, targets, weights = map(torch.cat, zip(*parts, strict=True))

    def loss(rows: Tensor) -> Tensor:
        target = targets[rows]
        levels = actor.leveller(inputs[rows]).reshape(target.shape)
        # Beyond its range, a level is right if the target lies at that end.
        levels = torch.where((levels * target > 1) & (target.abs() == 1), target, levels)
        errors = functional.smooth_l1_loss(levels, target, beta=0.05, reduction="none")
        return (errors * weights[rows, :, None]).mean()

    regress(actor.leveller, loss, len(inputs), updates, 1e-2)


def _fit_switch_costs(
    actor: SdpActor, observations: Tensor, table: StepOptions, allowed: Tensor, updates: int
) -> None:
    surrogate, modes = actor.surrogate, torch.from_numpy(actor.candidates.modes)
    net_costs = (table.switch_cost - surrogate.price * table.switch_flow).numpy()
    costs = torch.from_numpy(net_switch_costs(net_costs, allowed.numpy())) + table.switch_penalty
    inputs, targets = (
        surrogate.scaled(observations[:, actor.features]),
        costs.flatten(1) / surrogate.scales[0],
    )
    counted = (allowed & ~torch.eye(len(modes), dtype=torch.bool)).flatten(1)

    def loss(rows: Tensor) -> Tensor:
        errors = functional.smooth_l1_loss(
            actor.switcher(inputs[rows]), targets[rows], beta=0.3, reduction="none"
        )
        return (errors * counted[rows]).mean()

    regress(actor.switcher, loss, len(inputs), updates, 1e-2)
    changes = (modes[:, None] != modes).sum(dim=2)
    actor.least_switch_costs.copy_(LEAST_SWITCH_COST * surrogate.scales[0] * changes)
