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
from fmu_env.jit import entry_point, inlined

TICKS_IN_BATCH = 512
UPDATES = 400


class TimerTables(NamedTuple):
    """The dwell timers, as `Timers` describes them. `code` is by tick, held mode and next mode."""

    code: np.ndarray
    after: np.ndarray
    barred: np.ndarray


class Response(NamedTuple):
    """By tick, rank and mode: what the policy chooses by, and what the step then spends and charges."""

    score: np.ndarray
    """With the actor's further columns for dwell times."""
    cost: np.ndarray
    flow: np.ndarray
    switching: np.ndarray
    """By tick, held mode and next mode. Infinite where that is forbidden."""
    timing: TimerTables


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
    timers, modes = actor.timers, reachable.shape[1]
    timing = TimerTables(timers.codes(driving.allowed.numpy()), timers.after, timers.barred)
    to_go, values = torch.zeros(2, RANKS, ticks, modes * (1 + timers.count))
    is_plain = torch.arange(to_go.shape[2]) < modes
    scratch = np.zeros((2, len(timers.after), modes), np.float32)

    def loss(rows: Tensor) -> Tensor:
        index, tick = rows // ticks, rows % ticks
        errors = (
            actor.values(situations[tick], ranks[index, None], net_costs[index, tick]) - to_go[index, tick]
        )
        counted = reachable[tick].repeat(1, 1 + timers.count)
        plain = counted & is_plain
        errors = errors - is_plain * (errors * plain).sum(1, True) / plain.sum(1, True).clamp(min=1)
        return functional.smooth_l1_loss(errors * counted / scale, torch.zeros_like(errors), beta=2.0)

    for number in range(rounds * (reachable.shape[1] > 1)):
        for index in range(RANKS):
            # The first policy is the optimum in hindsight.
            own, foresight = to_go[index].numpy(), (values if number else to_go)[index].numpy()
            _sweep(charged[index].numpy(), switching, timing, is_first, foresight, own, scratch)
        regress(actor.valuer, loss, RANKS * ticks, UPDATES, 6e-3 / (1 + number / 2))
        for index, rank in enumerate(ranks):
            values[index] = actor.values(situations, rank.expand(ticks, 1), net_costs[index])

    values[..., :modes] += charged
    tables = values, charged + actor.prices[:, None, None] * flows, flows
    score, cost, flow = (each.transpose(0, 1).contiguous().numpy() for each in tables)
    return Response(score, cost, flow, switching, timing)


@inlined
def dwelling(values: np.ndarray, code: int, mode: int, modes: int) -> float:
    """What the dwell times that a change starts add to the mode's value."""
    total = 0.0
    for timer in range(len(values) // modes - 1):
        total += values[(1 + timer) * modes + mode] * (code >> timer & 1)
    return total


@entry_point
def _sweep(
    costs: np.ndarray,
    switching: np.ndarray,
    timing: TimerTables,
    is_first: np.ndarray,
    values: np.ndarray,
    to_go: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill in the cost to go after each tick, less its least, of the policy that chooses by `values`.

    `scratch` has it for two ticks in turn, by phase and mode.
    """
    modes, scratch[:] = costs.shape[1], 0.0
    for tick in range(len(costs) - 1, 0, -1):
        later, now, least = scratch[tick % 2], scratch[1 - tick % 2], np.inf
        for phase in range(len(now)):
            for held in range(modes):
                best, total = np.inf, 0.0
                for mode in range(modes):
                    code = timing.code[tick, held, mode]
                    cost = costs[tick, mode] + switching[tick, held, mode]
                    score = cost + values[tick, mode] + dwelling(values[tick], code, mode, modes)
                    if score < best and not (timing.barred[phase, code] or is_first[tick]):
                        best, total = score, cost + later[timing.after[phase, code], mode]
                now[phase, held], least = total, min(least, total)
        for held in range(modes):
            for phase in range(len(now)):
                now[phase, held] -= least
            to_go[tick - 1, held] = now[0, held]
            for timer in range(to_go.shape[1] // modes - 1):
                begun = timing.after[0, 1 << timer]
                to_go[tick - 1, (1 + timer) * modes + held] = now[begun, held] - now[0, held]
