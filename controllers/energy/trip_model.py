"""A vehicle on one trip, as tables of what each action would do at each tick."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from fmu_env.controllers.energy import sensors
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import COST, SOC, Samples
from fmu_env.controllers.energy.solver import Tables, mark_efficient
from fmu_env.controllers.energy.surrogate import Surrogate, with_history
from fmu_env.task.task import Task

SOCS = np.linspace(0, 1, 201)
ROWS_IN_BATCH = 4_096


@dataclass(frozen=True)
class TripModel:
    tables: Tables
    charges: np.ndarray
    """The charge at each of `SOCS`."""
    course: np.ndarray
    """By tick: the SOC's reference, its slack, and the vehicle's pace."""
    price: float
    """The equivalence factor, roughly."""
    first_soc: float
    first_mode: int

    def charge(self, soc: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(soc, SOCS, self.charges))

    def capacity(self, soc: float) -> float:
        """The charge in a unit of SOC."""
        return float(np.interp(soc, SOCS, np.gradient(self.charges, SOCS)))


class Masks:
    """Which modes may follow which, as far as probes have seen. An unseen case allows what any other does."""

    def __init__(self, ticks: int, modes: int) -> None:
        self._seen = np.zeros((ticks, modes, modes), np.bool_)

    def add(self, samples: Samples) -> None:
        # Where rows disagree the last one stands, and that is the first environment's.
        ticks, rows = (each[::-1] for each in np.nonzero(samples.valid[: len(self._seen)]))
        self._seen[ticks, samples.held[ticks, rows]] = samples.allowed[ticks, rows]

    def table(self) -> np.ndarray:
        seen = self._seen
        return np.where(seen.any(axis=2, keepdims=True), seen, seen.any(axis=1, keepdims=True))


def typical(samples: Samples, values: np.ndarray) -> np.ndarray:
    """The median over the environments that still run."""
    ordered = np.sort(np.where(samples.valid[..., None], values, np.inf), axis=1)
    return ordered[np.arange(len(ordered)), samples.valid.sum(axis=1) // 2]


@torch.no_grad()
def tabulate(
    task: Task, surrogate: Surrogate, candidates: Candidates, samples: Samples, masks: Masks, price: float
) -> TripModel:
    """The model about the run of `samples`. What it misses of their first environment becomes its drift."""
    observations, allowed = typical(samples, samples.observations), masks.table()
    features = torch.from_numpy(observations[:, sensors.columns(task, sensors.feature_names(task))])
    parts = [_tabulate_ticks(*batch) for batch in options(surrogate, candidates, price, features, allowed)]
    counts, costs, penalties, flows, levels, *switching = map(np.concatenate, zip(*parts, strict=True))
    switch_cost, switch_penalty, switch_flow = switching

    socs = torch.from_numpy(SOCS).float()
    capacity = surrogate.capacity(socs).double().numpy()
    charges = np.append(0, np.cumsum((capacity[1:] + capacity[:-1]) / 2 * np.diff(SOCS)))
    quadratic_loss = np.polynomial.polynomial.polyfit(charges, surrogate.quadratic_loss(socs).numpy(), 2)
    first_soc = float(samples.signals[0, 0, SOC])
    lowest, highest = sensors.soc_bounds(task)

    codes = candidates.codes(samples.modes[:, 0], samples.levels[:, 0])
    cost, flow, _ = (
        each.numpy() for each in surrogate(features, torch.from_numpy(with_history(codes, codes, codes)))
    )
    switches = np.arange(len(features)), samples.held[:, 0], samples.modes[:, 0]
    charge = np.interp(samples.signals[:, 0, SOC], SOCS, charges)
    gain = (
        switch_flow[switches] + flow + np.polynomial.polynomial.polyval(charge[:-1], quadratic_loss) * flow**2
    )
    missed = [np.diff(samples.signals[:, 0, COST]) - cost - switch_cost[switches], np.diff(charge) - gain]

    tables = Tables(
        first=np.append(0, counts.cumsum()),
        cost=costs,
        penalty=penalties,
        flow=flows,
        level=levels,
        allowed=allowed,
        net_switch_cost=net_switch_costs(switch_cost - price * switch_flow, allowed) + switch_penalty,
        switch_cost=switch_cost,
        switch_flow=switch_flow,
        drift=np.column_stack(missed) * samples.valid[:, :1],
        quadratic_loss=quadratic_loss,
        bounds=np.interp([min(lowest, first_soc), max(highest, first_soc)], SOCS, charges),
    )
    course = samples.observations[..., sensors.columns(task, [sensors.SURPLUS, sensors.SLACK, sensors.PACE])]
    course[..., 0] = samples.signals[:-1, :, SOC] - course[..., 0]
    return TripModel(tables, charges, typical(samples, course), price, first_soc, int(samples.held[0, 0]))


def net_switch_costs(net_costs: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """A stop returns what a start put into a flywheel. So each switch and its reverse share their cost."""
    both = allowed & allowed.transpose(0, 2, 1)
    means = (net_costs * both).sum(axis=0) / np.maximum(both.sum(axis=0), 1)
    return np.maximum(net_costs - (means - means.T) / 2, 0, dtype=np.float32)


class StepOptions(NamedTuple):
    """What each action does when it is held, by tick, mode and level, and what a switch of mode adds."""

    cost: torch.Tensor
    penalty: torch.Tensor
    flow: torch.Tensor
    switch_cost: torch.Tensor
    """By tick, held mode and next mode, like the two that follow."""
    switch_penalty: torch.Tensor
    switch_flow: torch.Tensor


def options(
    surrogate: Surrogate, candidates: Candidates, price: float, features: torch.Tensor, allowed: np.ndarray
) -> Iterator[StepOptions]:
    """For a few ticks at a time."""
    size = max(1, ROWS_IN_BATCH // (len(candidates.modes) * len(candidates.levels)))
    for batch in zip(features.split(size), torch.from_numpy(allowed).split(size), strict=True):
        yield _options(surrogate, candidates, price, *batch)


def _options(
    surrogate: Surrogate, candidates: Candidates, price: float, features: torch.Tensor, allowed: torch.Tensor
) -> StepOptions:
    modes = len(candidates.modes)
    codes = candidates.codes(*candidates.every()).reshape(modes, len(candidates.levels), -1)
    steady = surrogate(features[:, None, None], torch.from_numpy(with_history(codes, codes, codes)))
    fastest = steady.speed.amax(dim=2).where(allowed.any(dim=1), -torch.inf).amax(dim=1)[:, None, None]
    penalty = surrogate.shortfall_cost(fastest - steady.speed)

    # A switch is taken between the two modes' best levels. It acts on its own step and on the next.
    best = (steady.cost + penalty - price * steady.flow).argmin(dim=2)
    usual = codes[np.arange(modes), best.numpy()]
    held, new = usual[:, :, None], usual[:, None, :]
    histories = np.stack([with_history(new, held, held), with_history(new, new, held)])
    switched = surrogate(features[:, None, None], torch.from_numpy(histories))
    kept_on = [each.gather(2, best[..., None]).mT for each in steady]
    extra_cost, extra_flow, extra_speed = ((a - b).sum(0) for a, b in zip(switched, kept_on, strict=True))
    shortfall = fastest - kept_on[2]
    extra_penalty = (
        surrogate.shortfall_cost(shortfall - extra_speed) - surrogate.shortfall_cost(shortfall)
    ).clamp(min=0)
    extras = (each * (1 - torch.eye(modes)) for each in (extra_cost, extra_penalty, extra_flow))
    return StepOptions(steady.cost, penalty, steady.flow, *extras)


def _tabulate_ticks(*fields: torch.Tensor) -> tuple[np.ndarray, ...]:
    """From the fields of `StepOptions`, those that are best at some equivalence factor."""
    cost, fine, flow = (each.flatten(0, 1).numpy() for each in fields[:3])
    kept = np.zeros(cost.shape, np.bool_)
    mark_efficient(cost + fine, flow, flow.argsort(axis=1), kept)
    extras = (each.numpy() for each in fields[3:])
    return kept.sum(axis=1), cost[kept], fine[kept], flow[kept], np.nonzero(kept)[1].astype(np.int32), *extras
