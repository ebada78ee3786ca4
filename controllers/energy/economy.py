"""The few numbers that say what charge and driving cost a vehicle, read from a rough model of it."""

from typing import NamedTuple

import numpy as np
import torch

from fmu_env.cache import Entry
from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.identification import GRADE, grid_points, probed, unwatched, vehicle_knowledge
from fmu_env.controllers.energy.probing import PAIR, SOC
from fmu_env.controllers.energy.step_options import holding
from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles.synthesis import GRAVITY
from fmu_env.task.task import Task

MOST_ROWS, FACTORS = 3_000, np.linspace(0.7, 1.2, 51)
KNOT_QUANTILES = (0, 0.03, 0.1, 0.3, 0.6, 0.8, 0.95, 1)
# Actions make a vehicle lag if two copies of it differ by this much, in m/s at the 99th percentile.
LAGGING = 0.1


class Economy(NamedTuple):
    price: float
    """The cost of a unit of SOC at the target, at which the trip's driving ends there."""
    capacity_slope: float
    """How much more a unit of SOC holds for each unit above the target, as a share."""
    step_cost: float
    """That of the charge which actions usually move in a step."""
    rolling: float
    drag: float
    """These two give the road load, in N/kg and N/kg for each (m/s)²."""
    demands: list[float]
    net_costs: list[float]
    """The least cost of a step at these demands in W/kg, net of its charge."""
    recovered: float
    """The SOC that braking returns, for each (m/s)² of the speed."""
    can_lag: bool
    ranges: dict[str, tuple[float, float]]
    """Of the model's features, by their expressions."""


def economy_of(task: Task) -> Economy:
    problem = probed(task)
    return Entry("economy", *observed.key_of(problem)).get(lambda: _measured(task, problem.task()))


@torch.no_grad()
def _measured(own: Task, task: Task) -> Economy:
    surrogate, _, samples = vehicle_knowledge(Problem(own.written), unwatched, passes=1)
    ticks, envs = np.nonzero(samples.valid[1:])
    rows = np.random.default_rng(0).permutation(len(ticks))[:MOST_ROWS]
    now, after = (samples.observations[ticks[rows] + later, envs[rows]] for later in (0, 1))
    names = observed.feature_names(task)
    features, allowed = now[:, observed.columns(task, names)], samples.allowed[ticks[rows], envs[rows]]
    with own_torch_state():
        candidates = Candidates(task, grid_points(task))
        table = holding(surrogate, task, candidates, torch.from_numpy(now), torch.from_numpy(allowed))
    costs = np.where(allowed[..., None], (table.cost + table.penalty).numpy(), np.inf).reshape(len(rows), -1)
    flows = table.flow.flatten(1).numpy()

    def best(price: float) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.arange(len(rows)), (costs - price * flows).argmin(axis=1)
        return table.cost.flatten(1).numpy()[chosen] - price * flows[chosen], flows[chosen]

    first = observed.first_soc(task)
    target, prices = observed.vehicle_of(task).target(first), float(surrogate.price) * FACTORS
    socs = np.linspace(*observed.soc_bounds(task), 20).clip(*np.quantile(samples.signals[..., SOC], [0, 1]))
    capacities = surrogate.capacity(torch.from_numpy(socs).float()).numpy()
    line = np.linalg.lstsq(np.vander(socs - target, 2, increasing=True), capacities)[0]
    means = np.array([best(each)[1].mean() for each in prices])
    # Where the store outlasts this driving, charge is still worth the fuel that would replace it.
    wanted = max((target - first) * line[0] / task.longest_episode, means[0] + 0.1 * np.ptp(means))
    net_costs, gains = best(price := float(np.interp(wanted, means, prices)))

    speeds = [
        observed.FAST_MPS * each[:, observed.columns(task, [observed.PACE])[0]] for each in (now, after)
    ]
    grade = now[:, observed.columns(task, [GRADE])[0]] if GRADE in task.observations else 0
    speed = (speeds[0] + speeds[1]) / 2
    rolling, drag, demand = _road_load(
        speed, np.diff(speeds, axis=0)[0] / task.step + GRAVITY * grade, net_costs
    )
    knots = np.unique(np.quantile(demand, KNOT_QUANTILES).round(1))
    hats = np.column_stack([np.interp(demand, knots, each) for each in np.eye(len(knots))])
    braking = demand * (demand < 0)

    lags = samples.observations[..., observed.columns(task, [observed.LAG])[0]]
    apart = np.abs(lags[:, ::PAIR] - lags[:, 1::PAIR])[samples.valid[:, ::PAIR] & samples.valid[:, 1::PAIR]]
    return Economy(
        price=price * float(line[0]),
        capacity_slope=float(line[1] / line[0]),
        step_cost=price * float(surrogate.scales[1]),
        rolling=rolling,
        drag=drag,
        demands=knots.tolist(),
        net_costs=np.linalg.lstsq(hats, net_costs)[0].tolist(),
        recovered=max(float(gains[demand < 0].sum() / (braking.sum() - 1e-9)) / (-2 * task.step), 0),
        can_lag=bool(np.quantile(apart, 0.99) > LAGGING),
        ranges={
            task.file.observations[name].expr: (float(column.min()), float(column.max()))
            for name, column in zip(names, features.T, strict=True)
        },
    )


def _road_load(speed: np.ndarray, force: np.ndarray, costs: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The rolling and the drag that cost as much as so much force on the mass does, and then the demand."""
    terms = np.column_stack([force * speed, speed, speed**3, np.ones(len(speed))])
    inertia, *others, _ = np.linalg.lstsq(terms[force >= 0], costs[force >= 0])[0]
    rolling, drag = (max(float(each / inertia), 0) if inertia > 0 else 0.0 for each in others)
    return rolling, drag, (force + rolling + drag * speed**2) * speed
