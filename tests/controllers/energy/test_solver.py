"""The solver on made-up tables, against trying everything."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from fmu_env.controllers.energy import plans, solver
from fmu_env.controllers.energy.constraints import Timers
from fmu_env.controllers.energy.trip_model import SOCS, TripModel
from fmu_env.task.actions.constraints import Constraints

TICKS, MODES, OPTIONS, POINTS, PRICE = 5, 3, 2, 41, 4.0
SPACING = 1 / (POINTS - 1)


def timers(dwell):
    """For the three modes of one action."""
    actuator = SimpleNamespace(constraints=Constraints(dwell=dwell))
    task = SimpleNamespace(actions=SimpleNamespace(discrete=[actuator]))
    return Timers(task, SimpleNamespace(modes=np.arange(MODES)[:, None]))


def made_up(seed, dwell=1):
    """Flows are whole grid steps, so that no interpolation takes part."""
    random = np.random.default_rng(seed)
    flow = random.integers(-3, 4, TICKS * MODES * OPTIONS) * SPACING
    allowed = (random.random((TICKS, MODES, MODES)) < 0.7) | np.roll(np.eye(MODES, dtype=bool), 1, axis=0)
    timing = timers(dwell)
    net_switch_cost = np.float32(0.2 * random.random(allowed.shape) * (1 - np.eye(MODES)))
    tables = solver.Tables(
        first=np.arange(0, len(flow) + 1, OPTIONS),
        cost=np.float32(PRICE * flow + 0.3 * random.random(len(flow))),
        penalty=np.zeros(len(flow), np.float32),
        flow=np.float32(flow),
        level=np.zeros(len(flow), np.int32),
        allowed=allowed,
        net_switch_cost=net_switch_cost,
        switch_cost=net_switch_cost,
        switch_flow=np.zeros_like(net_switch_cost),
        code=timing.codes(allowed),
        after=timing.after,
        barred=timing.barred,
        drift=np.zeros((TICKS, 2)),
        quadratic_loss=np.zeros(3),
        bounds=np.array([0.0, 1.0]),
    )
    modes, course = (np.tile(each, (TICKS, 1)) for each in (range(MODES), [0.5, plans.FINAL_SLACK, 0]))
    return TripModel(tables, modes, SOCS, course, PRICE, 0.5, 0, None)


def total(cost, charge):
    """With the value of the final charge, which is integrated here by other means than in the solver."""
    between = np.linspace(0.5, charge, 2_001)
    surplus = (between - 0.5) / plans.FINAL_SLACK
    factor = np.maximum(1 - surplus - solver.STIFFENING * surplus**3, solver.LEAST_FACTOR)
    return cost - PRICE * np.trapezoid(factor, between)


def brute_force(tables, dwell=1):
    cheapest = {}
    for choices in itertools.product(range(MODES * OPTIONS), repeat=TICKS):
        modes = [0, *(choice // OPTIONS for choice in choices)]
        switches = np.arange(TICKS), modes[:-1], modes[1:]
        changes = np.flatnonzero(np.diff(modes))
        early = changes[1:][np.diff(changes) < dwell]
        if tables.allowed[switches].all() and not any(tables.allowed[t, modes[t], modes[t]] for t in early):
            options = np.arange(TICKS) * MODES * OPTIONS + choices
            charge = round(0.5 + float(tables.flow[options].sum()), 6)
            cost = tables.cost[options].sum() + tables.net_switch_cost[switches].sum()
            cheapest[charge] = min(cost, cheapest.get(charge, np.inf))
    return min(total(cost, charge) for charge, cost in cheapest.items())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("dwell", [1, 3])
def test_dp_matches_brute_force(seed, dwell):
    model = made_up(seed, dwell)
    found = plans.predict(model, plans.optimal(model, 0.5, POINTS, sweeps=1))
    assert total(found.cost, found.charge) == pytest.approx(brute_force(model.tables, dwell), abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_mpc_that_sees_the_whole_trip_is_dp(seed):
    model = made_up(seed)
    plan = plans.receding(model, TICKS, PRICE, gain=1, kinetic=0)
    plan = plan._replace(values=np.zeros((TICKS, MODES, POINTS), np.float32), scratch=np.zeros(POINTS))
    plan.grid[1] = SPACING
    found = plans.predict(model, plan)
    assert total(found.cost, found.charge) == pytest.approx(brute_force(model.tables), abs=1e-5)


def test_the_efficient_options_are_those_that_are_best_at_some_price():
    costs, flows = np.random.default_rng(0).random((2, 50, 12), np.float32)
    kept = np.zeros(costs.shape, bool)
    solver.mark_efficient(costs, flows, flows.argsort(axis=1), kept)
    best = np.zeros_like(kept)
    for price in np.tan(np.linspace(0, np.pi / 2, 20_000)):
        best[np.arange(len(best)), (costs - price * flows).argmin(axis=1)] = True
    assert (kept == best).all()
