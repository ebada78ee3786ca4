"""A vehicle on one trip, as tables of what each action would do at each tick.

A plant has lags, so what a step does depends on the action before it. The tables know that action as a node:
a mode, and the levels near one anchor. The first nodes of a tick are the modes at their best levels. Where a
rate limits the level, they are that for each mode and cell, and there are no others.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.constraints import Cells, Timers
from fmu_env.controllers.energy.masks import allowed_switches
from fmu_env.controllers.energy.probing import COST, FIRST_COMMAND, SOC, Samples
from fmu_env.controllers.energy.solver import Tables, mark_efficient
from fmu_env.controllers.energy.step_options import Holding, Switching, holding, shared_costs, switching
from fmu_env.controllers.energy.surrogate import Surrogate
from fmu_env.task.task import Task

SOCS = np.linspace(0, 1, 201)
# Anchors lie half as close where an action costs this much more than the best, in the actions' spread.
ANCHOR_EXCESS = 0.3
# A plan counts this share of the charge that a change of action moves as lost, or it would chase noise.
DOUBT = 0.01


@dataclass(frozen=True)
class TripModel:
    tables: Tables
    modes: np.ndarray
    """By tick and node."""
    charges: np.ndarray
    """The charge at each of `SOCS`."""
    course: np.ndarray
    """By tick: the SOC's reference, its slack, and the vehicle's pace."""
    price: float
    """The equivalence factor, roughly."""
    first_soc: float
    first_node: int
    cells: Cells
    cold_factor: float = 1.0
    """What more fuel costs at the trip's end, over what it costs when the vehicle is warm."""

    def charge(self, soc: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(soc, SOCS, self.charges))

    def capacity(self, soc: float) -> float:
        """The charge in a unit of SOC."""
        return float(np.interp(soc, SOCS, np.gradient(self.charges, SOCS)))


class Nodes(NamedTuple):
    """The anchors, by tick and node."""

    mode: Tensor
    level: Tensor


@torch.no_grad()
def tabulate(
    task: Task,
    surrogate: Surrogate,
    candidates: Candidates,
    run: Samples,
    price: float,
    cells: Cells,
    nodes: int | None,
) -> TripModel:
    """The model about a run of one environment. What it misses of that run becomes its drift.

    Without `nodes` it is quasi-static: only a switch of mode costs anything, and none gains.
    """
    observations = torch.from_numpy(run.observations[:, 0])
    features = observations[:, observed.columns(task, observed.feature_names(task))]
    between_modes, ticks = allowed_switches(task, candidates, observations), torch.arange(len(features))
    reachable = between_modes.any(dim=1)
    steady, timers = holding(surrogate, task, candidates, observations, reachable), Timers(task, candidates)
    net_costs = (steady.cost + steady.penalty - price * steady.flow) / surrogate.scales[0]
    anchors, node_of = _anchors(net_costs, steady.flow, reachable, cells, nodes or 0)
    before, later = (ticks - 1).clamp(min=0), features[(ticks + 1).clamp(max=ticks[-1])]
    pairs = anchors.mode[before, :, None].numpy(), anchors.mode[:, None].numpy()
    by_node = ticks[:, None, None].numpy(), *pairs

    def codes(among: Nodes) -> Tensor:
        return torch.from_numpy(
            candidates.codes(among.mode.numpy(), steady.levels[ticks[:, None], among.level].numpy())
        )

    if nodes:
        extra = switching(surrogate, features, later, steady.fastest, codes(anchors)[before], codes(anchors))
        net = (extra.cost - price * extra.flow + DOUBT * price * extra.flow.abs()).numpy()
    else:
        best = codes(_anchors(net_costs, steady.flow, reachable, Cells.whole(candidates), 0)[0])
        extra = switching(surrogate, features, later, steady.fastest, best, best)
        net = shared_costs((extra.cost - price * extra.flow).numpy(), between_modes.numpy())[by_node]
        extra = Switching(*(torch.from_numpy(each.numpy()[by_node]) for each in extra))
    cell = np.arange(anchors.mode.shape[1]) % len(cells.reachable)

    socs = torch.from_numpy(SOCS).float()
    capacity = surrogate.capacity(socs).double().numpy()
    charges = np.append(0, np.cumsum((capacity[1:] + capacity[:-1]) / 2 * np.diff(SOCS)))
    quadratic_loss = np.polynomial.polynomial.polyfit(charges, surrogate.quadratic_loss(socs).numpy(), 2)
    signals, (lowest, highest) = run.signals[:, 0], observed.soc_bounds(task)
    first_cell = cells.of_level[
        candidates.nearest_level(candidates.levels_of(signals[:1, FIRST_COMMAND:]))[0]
    ]
    first_soc, first_node = float(signals[0, SOC]), int(run.held[0, 0] * len(cells.reachable) + first_cell)

    taken = candidates.codes(run.modes[:, 0], run.levels[:, 0])
    cost, flow, _ = surrogate(features, torch.from_numpy(taken))
    passed = node_of[ticks, run.modes[:, 0], candidates.nearest_level(run.levels[:, 0])]
    switches = ticks, torch.cat([torch.tensor([first_node]), passed[:-1]]), passed
    charge = np.interp(signals[:, SOC], SOCS, charges)
    losses = np.polynomial.polynomial.polyval(charge[:-1], quadratic_loss) * flow.numpy() ** 2
    missed_cost = np.diff(signals[:, COST]) - (cost + extra.cost[switches]).numpy()
    missed_charge = np.diff(charge) - (flow + extra.flow[switches]).numpy() - losses

    tables = Tables(
        **_options(steady, anchors, node_of),
        allowed=between_modes.numpy()[by_node] & cells.reachable[cell[:, None], cell],
        net_switch_cost=net + extra.penalty.numpy() + candidates.switch_costs[pairs],
        switch_cost=extra.cost.numpy() + candidates.switch_costs[pairs],
        switch_flow=extra.flow.numpy(),
        code=timers.codes(between_modes.numpy())[by_node],
        after=timers.after,
        barred=timers.barred,
        drift=np.column_stack([missed_cost, missed_charge]),
        quadratic_loss=quadratic_loss,
        bounds=np.interp([min(lowest, first_soc), max(highest, first_soc)], SOCS, charges),
    )
    course = run.observations[:, 0, observed.columns(task, [observed.SURPLUS, observed.SLACK, observed.PACE])]
    course[:, 0] = signals[:-1, SOC] - course[:, 0]
    cold_factor = float(surrogate.cold_factor(torch.tensor(signals[-1, COST] - signals[0, COST]).float()))
    return TripModel(
        tables, anchors.mode.numpy(), charges, course, price, first_soc, first_node, cells, cold_factor
    )


def _anchors(
    net_costs: Tensor, flows: Tensor, reachable: Tensor, cells: Cells, count: int
) -> tuple[Nodes, Tensor]:
    """Each further anchor lies furthest from the others in flow, for its cost. Also gives each action's node.

    The actions are by tick, mode and level.
    """
    ticks, modes, levels = flows.shape
    mode_of, cell_of = torch.arange(modes)[:, None], torch.from_numpy(cells.of_level)
    size = len(cells.reachable)
    best = torch.stack([net_costs.where(cell_of == each, torch.inf).argmin(dim=2) for each in range(size)], 2)
    costs = net_costs.where(reachable[..., None], torch.inf)
    weights = 1 / (ANCHOR_EXCESS + costs - costs.amin(dim=(1, 2), keepdim=True))
    distances = (flows - flows.gather(2, best[..., cell_of])).abs()
    node_of, chosen = (mode_of * size + cell_of).repeat(ticks, 1, 1), [(best + levels * mode_of).flatten(1)]
    for node in range(modes * size, count):
        chosen.append(place := (distances * weights).flatten(1).argmax(dim=1, keepdim=True))
        apart = (flows - flows.flatten(1).gather(1, place)[..., None]).abs()
        is_nearer = (apart < distances) & (mode_of == place[..., None] // levels)
        distances, node_of = apart.where(is_nearer, distances), node_of.masked_fill(is_nearer, node)
    places = torch.cat(chosen, dim=1)
    return Nodes(places // levels, places % levels), node_of


def _options(steady: Holding, anchors: Nodes, node_of: Tensor) -> dict[str, np.ndarray]:
    """The options' fields of `Tables`: the anchors, and each mode's levels that are best at some price."""
    cost, penalty, flow = (each.numpy() for each in steady[:3])
    kept, rows = np.zeros(cost.shape, np.bool_), (-1, cost.shape[2])
    order = flow.reshape(rows).argsort(axis=1)
    mark_efficient((cost + penalty).reshape(rows), flow.reshape(rows), order, kept.reshape(rows))
    ticks, nodes = np.indices(anchors.mode.shape).reshape(2, -1)
    anchored = ticks, anchors.mode.numpy().ravel(), anchors.level.numpy().ravel()
    kept[anchored] = False
    actions = np.hstack([anchored, np.nonzero(kept)])
    owners = actions[0] * anchors.mode.shape[1] + np.append(nodes, node_of.numpy()[kept])
    places = tuple(actions[:, owners.argsort(stable=True)])
    first = np.append(0, np.bincount(owners).cumsum())
    fields = {"cost": cost[places], "penalty": penalty[places], "flow": flow[places]}
    return fields | {"first": first, "level": places[2].astype(np.int32)}
