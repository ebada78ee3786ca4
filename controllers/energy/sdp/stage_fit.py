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
from fmu_env.controllers.energy.step_options import Holding, holding, shared_costs, switching
from fmu_env.task.task import Task

MOST_TICKS, MOST_OPTIONS = 16_000, 3_000_000
# Shares of the mean equivalence factor, closest together near it.
FACTORS = torch.exp(0.01 * torch.sinh(torch.linspace(-6.4, 5.4, 61)))
DRAWS = 6
# No switch is free, or the model's noise would make it chatter. In units of the actions' spread of cost.
LEAST_SWITCH_COST = 0.05


def fit_stage(task: Task, actor: SdpActor, driving: Driving, updates: int) -> None:
    surrogate, candidates = actor.surrogate, actor.candidates
    count = min(MOST_TICKS, MOST_OPTIONS // (len(candidates.modes) * len(candidates.levels)))
    rows = torch.randperm(len(driving.allowed))[:count]
    observations, allowed = driving.observations[rows], driving.allowed[rows]
    reachable = allowed.any(dim=1)
    table = holding(surrogate, task, candidates, observations, reachable)
    _space_prices(actor, table, reachable)
    if candidates.levels.shape[1]:
        _fit_levels(actor, observations, table, reachable, updates)
    if len(candidates.modes) > 1:
        _fit_switch_costs(actor, observations, table, allowed, updates // 3)


def _space_prices(actor: SdpActor, table: Holding, reachable: Tensor) -> None:
    """So that each step of the rank adds as much to the mean flow."""
    cost = (table.cost + table.penalty).where(reachable[..., None], torch.inf)[:1_000].flatten(1)
    flow, prices = table.flow[:1_000].flatten(1), actor.surrogate.price * FACTORS
    means = np.array([flow.gather(1, (cost - each * flow).argmin(1, True)).mean() for each in prices])
    shares = (means - means[0]) / (np.ptp(means) + 1e-30) + np.linspace(0, 0.15, len(means))
    actor.prices.copy_(torch.from_numpy(np.interp(np.linspace(0, shares[-1], RANKS), shares, prices.numpy())))


def _fit_levels(
    actor: SdpActor, observations: Tensor, table: Holding, reachable: Tensor, updates: int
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
    actor: SdpActor, observations: Tensor, table: Holding, allowed: Tensor, updates: int
) -> None:
    surrogate, candidates, modes = actor.surrogate, actor.candidates, torch.from_numpy(actor.candidates.modes)
    features = observations[:, actor.features]
    best = (table.cost + table.penalty - surrogate.price * table.flow).argmin(dim=2).numpy()
    usual = torch.from_numpy(
        candidates.codes(np.indices(best.shape)[1], table.levels.numpy()[np.indices(best.shape)[0], best])
    )
    extra = switching(surrogate, features, features, table.fastest, usual, usual)
    costs = shared_costs((extra.cost - surrogate.price * extra.flow).numpy(), allowed.numpy())
    inputs = surrogate.scaled(features)
    targets = (torch.from_numpy(costs) + extra.penalty).flatten(1) / surrogate.scales[0]
    counted = (allowed & ~torch.eye(len(modes), dtype=torch.bool)).flatten(1)

    def loss(rows: Tensor) -> Tensor:
        errors = functional.smooth_l1_loss(
            actor.switcher(inputs[rows]), targets[rows], beta=0.3, reduction="none"
        )
        return (errors * counted[rows]).mean()

    regress(actor.switcher, loss, len(inputs), updates, 1e-2)
    changes = (modes[:, None] != modes).sum(dim=2)
    actor.least_switch_costs.copy_(LEAST_SWITCH_COST * surrogate.scales[0] * changes)
