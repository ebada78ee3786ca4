"""Calibrating the equivalence factor's feedback on the model, over all the recorded episodes.

Any constant factor is optimal for the SOC at which it ends. So the law should move the factor as little as
it can, and yet have the SOC inside its window wherever the vehicle stops, since a trip may end there.
"""

from typing import NamedTuple

import numpy as np
import torch

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.sdp.actor import RANKS, TRAITS, SdpActor, feedback
from fmu_env.controllers.energy.sdp.driving import Driving
from fmu_env.controllers.energy.sdp.mode_values import Response, dwelling
from fmu_env.controllers.energy.trip_model import SOCS
from fmu_env.jit import compiled, entry_point, inlined
from fmu_env.task.task import Task

POPULATION, ELITE, ADAPTATION = 48, 10, 0.15
MOST_TICKS = 100_000
# The window is two slacks to either side. A stop beyond this many costs the weight times the excess squared.
SAFE_SLACKS, EXCESS_WEIGHT = 1.5, 0.15
RIDGE = 2e-4
FIRST_GAINS = (0.04, 0.02, 0.02)
STANDING_PACE = 0.01

_feedback = compiled(feedback)


class Trips(NamedTuple):
    """End to end, with an entry for each tick."""

    rows: np.ndarray
    """Of the recorded driving."""
    references: np.ndarray
    slacks: np.ndarray
    may_end: np.ndarray
    starts: np.ndarray
    """Where each trip starts, and the last one ends."""


class Store(NamedTuple):
    first_soc: float
    lowest: float
    highest: float
    barrier: float
    price: float
    capacities: np.ndarray
    """At each of `SOCS`, like the next."""
    quadratic_losses: np.ndarray


def calibrate(
    task: Task, actor: SdpActor, driving: Driving, response: Response, first_soc: float, generations: int
) -> float:
    """An evolution strategy. Returns the share of the cost that the law adds to that of a constant factor."""
    surrogate, socs = actor.surrogate, torch.from_numpy(SOCS).float().clamp(*actor.known_socs)
    losses = surrogate.quadratic_loss(socs) - surrogate.quadratic_loss(surrogate.usual_soc)
    tables = surrogate.capacity(socs).numpy(), losses.numpy()
    store = Store(first_soc, *actor.bounds, actor.barrier, float(surrogate.price), *tables)
    trips = _trips(task, driving, first_soc)

    def driven(store: Store, shifts: np.ndarray, bases: np.ndarray, gains: np.ndarray) -> np.ndarray:
        ends = np.zeros((len(trips.starts) - 1, 6, gains.shape[1]))
        _simulate(trips, response, store, shifts, bases, gains, ends)
        return ends.swapaxes(0, 1)

    endless = store._replace(lowest=-1e9, highest=1e9, quadratic_losses=0 * store.quadratic_losses)
    constant = np.linspace(-1, 1, POPULATION, dtype=np.float32)
    bases = np.tile(constant, (len(driving.allowed), 1))
    _, fixed_costs, fixed_charges, *_ = driven(
        endless, 0 * bases, bases, np.zeros((3, POPULATION), np.float32)
    )

    # Where the store outlasts a trip, or the engine cannot keep up, the law has no say.
    wanted = (observed.vehicle_of(task).target(first_soc) - first_soc) * store.capacities.mean()
    counted = (fixed_charges.min(axis=1) < wanted) & (wanted < fixed_charges.max(axis=1))
    counted |= ~counted.any()
    # Of a trip that needs little fuel, a share of the charge that it uses counts too.
    at_target = [*map(_least_cost, np.full(len(counted), wanted), fixed_costs, fixed_charges, strict=True)]
    scales = np.maximum(np.abs(at_target), 0.2 * store.price * abs(wanted)) + 1e-30

    traits = actor.traits(driving.observations, driving.memory)
    mean, spread = traits.mean(dim=0), traits.std(dim=0, correction=0) + 1e-3
    standardise = torch.diag(1 / spread)
    standardise[0], standardise[0, 0] = -mean / spread, 1
    units = torch.tensor([float(trips.slacks.min()), 0.1])

    def decoded(genes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        laws = standardise @ (genes[:, :-3].reshape(-1, TRAITS, 2) * units)
        return laws, torch.tensor(FIRST_GAINS) * (2 * genes[:, -3:]).exp()

    def losses_of(genes: torch.Tensor) -> np.ndarray:
        laws, gains = decoded(genes)
        shifts, bases = ((traits @ laws[..., column].T).numpy() for column in range(2))
        _, costs, charges, excesses, *_ = driven(store, shifts, bases, gains.T.contiguous().numpy())
        least = [*map(_least_cost, charges, fixed_costs, fixed_charges, strict=True)]
        # The logarithm keeps a trip that no law can save from deciding alone.
        penalties = EXCESS_WEIGHT * np.log1p(3 * excesses**2) / 3
        return np.asarray(((costs - least) / scales[:, None] + penalties)[counted].mean(axis=0))

    centre = torch.zeros(2 * TRAITS + 3)
    sustaining = np.maximum.accumulate(fixed_charges[counted].mean(axis=0)), constant
    centre[1] = np.interp(wanted, *sustaining) / units[1]
    covariance = 0.1 * torch.eye(len(centre))
    for _ in range(generations):
        noise = torch.randn(POPULATION // 2, len(centre)) @ torch.linalg.cholesky(covariance).T
        genes = centre + torch.cat([noise, -noise])
        scores = losses_of(genes) + RIDGE * (genes[:, 2:-3] ** 2).sum(dim=1).numpy()
        steps = genes[scores.argsort()[:ELITE]] - centre
        covariance = covariance.lerp(steps.T @ steps / ELITE, ADAPTATION) + 1e-7 * torch.eye(len(centre))
        centre = centre + steps.mean(dim=0)
    for buffer, found in zip((actor.law, actor.gains), decoded(centre[None]), strict=True):
        buffer.copy_(found[0])
    return float(losses_of(centre[None])[0])


def _least_cost(charges: np.ndarray, costs: np.ndarray, flows: np.ndarray) -> np.ndarray:
    """For these charges, from the runs at constant factors."""
    order = flows.argsort()
    return np.asarray(np.interp(charges, flows[order], costs[order]))


def _trips(task: Task, driving: Driving, first_soc: float) -> Trips:
    """Each episode up to its last stop. On a depleting trip, it is repeated to the length of the task's."""
    vehicle = observed.vehicle_of(task)
    aim, slack = observed.soc_aim(task, first_soc)
    to_use = first_soc - aim if vehicle.target(first_soc) != first_soc else 0.0
    paces = driving.observations[:, observed.columns(task, [observed.PACE])[0]].abs().numpy()
    episodes = np.split(np.arange(len(paces)), np.flatnonzero(driving.is_first)[1:])
    parts: list[tuple[np.ndarray, ...]] = []
    for rows in episodes:
        stops = np.flatnonzero(paces[rows] < STANDING_PACE)
        rows = rows[: stops[-1] + 1] if len(stops) and stops[-1] > len(rows) / 2 else rows
        rows = np.tile(rows, max(round(task.longest_episode / len(rows)), 1) if to_use else 1)
        covered = np.cumsum(paces[rows] + 1e-6)
        left = 1 - covered / covered[-1]
        slacks = slack + observed.DEPLETING_SLACK * abs(to_use) * left
        may_end = (paces[rows] < STANDING_PACE) & (left < (0.1 if to_use else 0.8)) | (left == 0)
        parts.append((rows, aim + to_use * left, slacks, may_end))
        if sum(len(each[0]) for each in parts) > MOST_TICKS:
            break
    starts = np.cumsum([0, *(len(each[0]) for each in parts)])
    return Trips(*map(np.concatenate, zip(*parts, strict=True)), starts)  # type: ignore[call-arg]


@inlined
def _between(table: np.ndarray, row: int, below: int, share: float, mode: int) -> float:
    return float((1 - share) * table[row, below, mode] + share * table[row, below + 1, mode])


@entry_point
def _simulate(
    trips: Trips,
    response: Response,
    store: Store,
    shifts: np.ndarray,
    bases: np.ndarray,
    gains: np.ndarray,
    ends: np.ndarray,
) -> None:
    """By trip and law: the final SOC, the cost, the charge gained, the worst stop, the mode, the phase."""
    timing, modes = response.timing, response.cost.shape[2]
    for trip in range(len(ends)):
        socs, costs, charges, excesses = ends[trip, 0], ends[trip, 1], ends[trip, 2], ends[trip, 3]
        socs[:] = store.first_soc
        for tick in range(trips.starts[trip], trips.starts[trip + 1]):
            row, slack = trips.rows[tick], trips.slacks[tick]
            for law in range(len(socs)):
                soc = socs[law]
                surplus = (soc - trips.references[tick]) / slack
                if trips.may_end[tick]:
                    excesses[law] = max(excesses[law], abs(surplus) - SAFE_SLACKS)
                depth, height = (store.lowest - soc) / store.barrier, (soc - store.highest) / store.barrier
                course = surplus + shifts[row, law] / slack, depth + 1, height + 1
                rank = _feedback(bases[row, law], *course, gains[0, law], gains[1, law], gains[2, law])
                place = (min(max(rank, -1.0), 1.0) + 1) * ((RANKS - 1) / 2)
                below = min(int(place), RANKS - 2)
                share, held, phase = place - below, int(ends[trip, 4, law]), int(ends[trip, 5, law])
                mode, least, switching = held, np.inf, 0.0
                for other in range(modes):
                    switch, code = response.switching[row, held, other], timing.code[row, held, other]
                    score = switch + _between(response.score, row, below, share, other)
                    if code:
                        score += (1 - share) * dwelling(response.score[row, below], code, other, modes)
                        score += share * dwelling(response.score[row, below + 1], code, other, modes)
                    if score < least and not timing.barred[phase, code]:
                        mode, least, switching = other, score, switch
                ends[trip, 4, law] = mode
                ends[trip, 5, law] = timing.after[phase, timing.code[row, held, mode]]
                flow = _between(response.flow, row, below, share, mode)
                cost = _between(response.cost, row, below, share, mode) + switching
                point = int(min(max(soc, 0.0), 1.0) * (len(store.capacities) - 1))
                gain = flow + store.quadratic_losses[point] * flow * flow
                reached = soc + gain / store.capacities[point]
                socs[law] = min(max(reached, store.lowest), store.highest)
                # Charge that a full store refuses is lost. What an empty one lacks is dear.
                refused = (reached - socs[law]) * store.capacities[point]
                costs[law] += cost + 3 * store.price * max(-refused, 0.0)
                charges[law] += gain - refused
