"""The three ways to plan a trip on its model, and driving the real plant by a plan."""

from typing import NamedTuple

import numpy as np

from fmu_env.controllers.energy import solver
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import StepState, Straying
from fmu_env.controllers.energy.solver import Plan
from fmu_env.controllers.energy.trip_model import TripModel
from fmu_env.task.vehicle import Vehicle

# DP's final equivalence factor falls to zero over this much. A kink would spoil its interpolation.
FINAL_SLACK = 0.15
AIMING_SWEEPS, AIMING_TOLERANCE, MOST_FACTOR = 8, 0.001, 3.0
CAUTIONS = (0.02, 0.04, 0.07, 0.1, 0.14, 0.2, 0.3, 0.5, 1.0)
BISECTIONS = 16
MPC_POINTS = 15


class Prediction(NamedTuple):
    cost: float
    penalty: float
    charge: float

    def score(self, model: TripModel, target: float, strictness: float = 1.0) -> float:
        """The cost at the target charge, and `strictness` times the price for missing that."""
        miss = self.charge - target
        return self.cost + self.penalty + model.price * (strictness * abs(miss) - miss)


def predict(model: TripModel, plan: Plan) -> Prediction:
    start, scratch = float(model.charge(model.first_soc)), np.zeros(model.modes.shape[1])
    return Prediction(*solver.predict(model.tables, plan, start, model.first_node, scratch))


def _blank(model: TripModel, price: float, rows: int, points: int) -> Plan:
    ticks, nodes, _ = model.tables.allowed.shape
    lowest, highest = model.tables.bounds
    return Plan(
        price=float(price),
        caution=1.0,
        values=np.zeros((rows, nodes * len(model.tables.after), points), np.float32),
        grid=np.array([lowest, (highest - lowest) / (points - 1)]),
        horizon=0,
        aims=np.zeros(ticks + 1),
        slacks=np.full(ticks + 1, FINAL_SLACK),
        gain=1.0,
        scratch=np.zeros(points),
    )


def optimal(model: TripModel, soc: float, points: int, sweeps: int = AIMING_SWEEPS) -> Plan:
    """Dynamic programming to a final SOC. The aim is searched until the model ends there, if it can."""
    plan, target = _blank(model, model.price, len(model.tables.drift) + 1, points), float(model.charge(soc))
    tolerance = min(AIMING_TOLERANCE, 5 * float(np.abs(model.tables.flow).mean()))
    misses: dict[float, float] = {}
    aim = target
    for sweep in range(sweeps):
        plan.aims[-1] = aim
        solver.solve(model.tables, plan)
        miss = misses[aim] = predict(model, plan).charge - target
        factor = final_price(plan, target + miss) / plan.price
        if abs(miss) < tolerance or (factor < 2 * solver.LEAST_FACTOR if miss > 0 else factor > MOST_FACTOR):
            return plan
        under, over = ([tried for tried in misses if (misses[tried] > 0) is side] for side in (False, True))
        if under and over:
            low, high = max(under), min(over)
            if high - low < 3 * tolerance:  # The final charge jumps here, by one more start of the engine.
                break
            aim = low + (high - low) * np.clip(misses[low] / (misses[low] - misses[high]), 0.25, 0.75)
        else:
            # Steps grow, since a plan does not move at all until charge pays for a start of the engine.
            aim -= miss * 4 ** max(sweep - 1, 0)
    plan.aims[-1], last = min(misses, key=lambda tried: abs(misses[tried])), plan.aims[-1]
    if plan.aims[-1] != last:
        solver.solve(model.tables, plan)
    return plan


def final_price(plan: Plan, charge: float) -> float:
    """What more final charge would have cost a plan of `optimal`."""
    surplus = (charge - plan.aims[-1]) / plan.slacks[-1]
    return float(plan.price * max(1 - solver.discount(surplus, plan.gain), solver.LEAST_FACTOR))


def equivalent_consumption(model: TripModel, vehicle: Vehicle) -> Plan:
    """The constant price that ends at the target, by bisection, with the caution that then costs least."""
    blank, tried = _blank(model, model.price, 1, 2), []
    target, tolerance = float(model.charge(vehicle.target(model.first_soc))), np.ptp(vehicle.window(0)) / 4
    for caution in CAUTIONS if blank.values.shape[1] > 1 else CAUTIONS[-1:]:
        low, high = solver.LEAST_FACTOR * model.price, MOST_FACTOR * model.price
        for _ in range(BISECTIONS):
            plan = blank._replace(price=(low + high) / 2, caution=caution)
            prediction = predict(model, plan)
            low, high = (plan.price, high) if prediction.charge < target else (low, plan.price)
            misses = abs(prediction.charge - target) > tolerance
            tried.append(((misses, prediction.score(model, target)), plan))
    return min(tried, key=lambda each: each[0])[1]


def receding(model: TripModel, horizon: int, price: float, gain: float, kinetic: float) -> Plan:
    """Dynamic programming over the coming ticks alone, with charge at their end priced as in a-ecms."""
    reference, slack, pace = np.vstack([model.course, model.course[-1]]).T
    plan = _blank(model, price, horizon, MPC_POINTS)
    plan.grid[1] = 2 * horizon * np.quantile(np.abs(model.tables.flow), 0.9) / (MPC_POINTS - 1)
    plan.aims[:], plan.slacks[:] = model.charge(reference) - kinetic * slack * pace**2, slack
    return plan._replace(horizon=horizon, gain=float(gain))


class Follower:
    """Drives the plant by a plan, from its true SOC, mode and mask.

    With `random`, environments stray from the plan for a few ticks at a time, the later ones further. The
    first never does.
    """

    def __init__(
        self,
        model: TripModel,
        plan: Plan,
        candidates: Candidates,
        count: int,
        random: np.random.Generator | None = None,
    ) -> None:
        self._model, self._plan, self._candidates, self._random = model, plan, candidates, random
        step_cost = plan.price * float(np.abs(model.tables.flow).mean())
        self._straying = Straying(candidates, np.linspace(0, 1, count), step_cost)
        self._held = np.full(count, model.first_node)

    def __call__(self, moment: StepState) -> tuple[np.ndarray, np.ndarray]:
        if self._random:
            self._straying.draw(self._random)
        model, straying, chosen = self._model, self._straying, np.zeros((len(moment.soc), 2), np.int64)
        tick = min(moment.tick, len(model.modes) - 1)
        handicaps = np.where(moment.allowed, straying.handicaps, np.inf).take(model.modes[tick], axis=1)
        nodes, cells = model.modes.shape[1], len(model.cells.reachable)
        if cells > 1:  # A rate may have kept the level from the cell that the plan chose.
            cell = model.cells.of_level[self._candidates.nearest_level(moment.held_levels)]
            self._held += moment.held * cells + cell - self._held % nodes
            handicaps[~np.tile(model.cells.reachable[cell], nodes // cells)] = np.inf
        prices = self._plan.price * np.exp(straying.price_shifts)
        solver.choose(
            model.tables, self._plan, tick, model.charge(moment.soc), self._held, prices, handicaps, chosen
        )
        self._held, levels = chosen[:, 0].copy(), self._candidates.levels[model.tables.level[chosen[:, 1]]]
        return model.modes[tick, self._held % nodes], np.clip(levels + straying.level_shifts, -1, 1)
