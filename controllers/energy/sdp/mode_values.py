"""Policy iteration for the value of each mode, on the recorded driving, at each fixed equivalence factor.

The driving does not depend on the actions. So one backward sweep gives the policy's exact cost to go from
every tick and every mode.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fmu_env.controllers.energy.sdp.actor import FORBIDDEN, RANKS, SdpActor
from fmu_env.controllers.energy.sdp.driving import Driving
from fmu_env.controllers.energy.sdp.regression import regress
from fmu_env.jit import compiled, entry_point

TICKS_IN_BATCH = 512
UPDATES = 400


class Response(NamedTuple):
    """By tick, rank and mode: what the policy chooses by, and what the step then spends and charges."""

    score: np.ndarray
    cost: np.ndarray
    flow: np.ndarray
    switching: np.ndarray
    """By tick, held mode and next mode. Infinite where that is forbidden."""


def iterate_policy(actor: SdpActor, driving: Driving, rounds: int) -> Response:
    ranks, ticks = torch.linspace(-1, 1, RANKS), len(driving.allowed)
    reachable, is_first = driving.allowed.any(dim=1), driving.is_first.numpy()
    net_costs, charged, flows = torch.zeros(3, RANKS, *reachable.shape)
    for rows in torch.arange(ticks).split(TICKS_IN_BATCH):
        for index, rank in enumerate(ranks):
            soc = actor.surrogate.usual_soc.expand(len(rows), 1)
            stage = actor.stage(driving.observations[rows], rank.expand(len(rows), 1), soc)
            net_costs[index, rows], flows[index, rows] = stage.net_cost, stage.flow
            charged[index, rows] = actor.charged(stage, FORBIDDEN * ~reachable[rows])
    switching = actor.switch_costs(driving.observations).where(driving.allowed, torch.inf).numpy()
    situations, scale = actor.situation(driving.observations, driving.memory), actor.surrogate.scales[0]
    to_go, values = torch.zeros(2, *charged.shape)

    def loss(rows: Tensor) -> Tensor:
        index, tick = rows // ticks, rows % ticks
        errors = (
            actor.values(situations[tick], ranks[index, None], net_costs[index, tick]) - to_go[index, tick]
        )
        counted = reachable[tick]
        errors = errors - (errors * counted).sum(1, True) / counted.sum(1, True).clamp(min=1)
        return functional.smooth_l1_loss(errors * counted / scale, torch.zeros_like(errors), beta=2.0)

    for number in range(rounds * (reachable.shape[1] > 1)):
        for index in range(RANKS):
            # The first policy is the optimum in hindsight.
            own, foresight = to_go[index].numpy(), (values if number else to_go)[index].numpy()
            _sweep(charged[index].numpy(), switching, is_first, foresight, own)
        regress(actor.valuer, loss, RANKS * ticks, UPDATES, 6e-3 / (1 + number / 2))
        for index, rank in enumerate(ranks):
            values[index] = actor.values(situations, rank.expand(ticks, 1), net_costs[index])

    tables = charged + values, charged + actor.prices[:, None, None] * flows, flows
    score, cost, flow = (each.transpose(0, 1).contiguous().numpy() for each in tables)
    return Response(score, cost, flow, switching)


@compiled
def _best_mode(costs: np.ndarray, switching: np.ndarray, values: np.ndarray) -> int:
    best, least = 0, np.inf
    for mode in range(len(costs)):
        score = costs[mode] + switching[mode] + values[mode]
        if score < least:
            best, least = mode, score
    return best


@entry_point
def _sweep(
    costs: np.ndarray, switching: np.ndarray, is_first: np.ndarray, values: np.ndarray, to_go: np.ndarray
) -> None:
    """Fill in the cost to go after each tick, less its least, of the policy that chooses by `values`."""
    for tick in range(len(costs) - 1, 0, -1):
        least = np.inf
        for held in range(costs.shape[1]):
            mode = _best_mode(costs[tick], switching[tick, held], values[tick])
            total = costs[tick, mode] + switching[tick, held, mode] + to_go[tick, mode]
            to_go[tick - 1, held] = total if total < np.inf and not is_first[tick] else 0.0
            least = min(least, to_go[tick - 1, held])
        for held in range(costs.shape[1]):
            to_go[tick - 1, held] -= least
