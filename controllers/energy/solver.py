"""Dynamic programming over a tabulated trip, in numba. ECMS and MPC are the same choice with less foresight.

The state is the store's charge, the node that is held, which stands for the last action, and the phase of
the dwell timers. Those two make the number `phase * nodes + node`. A step is a switch of node, and then one
of that node's options. `price` is the equivalence factor: the cost of a unit of charge.
Values are net of it, which keeps them small and flat.
"""

from typing import Any, NamedTuple

import numpy as np

from fmu_env.jit import compiled, entry_point, inlined

# What leaving the range costs in each step, in prices for each unit of charge.
BELOW_RANGE, ABOVE_RANGE = 20.0, 3.0
# The equivalence factor stays above this share of its mean, or a plan could waste charge to hit its aim.
LEAST_FACTOR = 0.02
STIFFENING = 0.02


class Tables(NamedTuple):
    """The options of node `n` at tick `t` are those from `first[t * nodes + n]` to the next such entry."""

    first: np.ndarray
    cost: np.ndarray
    penalty: np.ndarray
    """Counts in a choice, but is not spent."""
    flow: np.ndarray
    level: np.ndarray
    allowed: np.ndarray
    """By tick, held node and next node, like the four that follow."""
    net_switch_cost: np.ndarray
    """Net of its charge, and with its penalty."""
    switch_cost: np.ndarray
    switch_flow: np.ndarray
    code: np.ndarray
    """Of the change, for the two tables of `Timers` that follow."""
    after: np.ndarray
    barred: np.ndarray
    drift: np.ndarray
    """By tick: the cost and the charge that come on top, whatever is chosen."""
    quadratic_loss: np.ndarray
    """A polynomial of the charge, rising in powers: the coefficient of a flow's square in its gain."""
    bounds: np.ndarray


class Plan(NamedTuple):
    """How actions are chosen.

    With a `horizon`, `values` are solved anew for each choice, over so many ticks and to the last one's aim.
    Otherwise they are given for each tick, or as one row for all.
    """

    price: float
    caution: float
    """The share of the switching cost that a choice counts."""
    values: np.ndarray
    grid: np.ndarray
    """The first charge of the values, and their spacing."""
    horizon: int
    aims: np.ndarray
    slacks: np.ndarray
    gain: float
    scratch: np.ndarray


@compiled
def _lookup(row: np.ndarray, place: float) -> float:
    place = min(max(place, 0.0), len(row) - 1.0)
    below = min(int(place), len(row) - 2)
    return float(row[below] + (place - below) * (row[below + 1] - row[below]))


@compiled
def _outside(tables: Tables, price: float, charge: float) -> float:
    below, above = max(tables.bounds[0] - charge, 0.0), max(charge - tables.bounds[1], 0.0)
    return float(price * (BELOW_RANGE * below + ABOVE_RANGE * above))


@compiled
def discount(surplus: Any, gain: Any) -> Any:
    """The share by which the equivalence factor falls, at a surplus in slacks. It takes tensors too."""
    return surplus * (gain + STIFFENING * surplus * surplus)


@inlined
def _may_switch(tables: Tables, tick: int, phase: int, held: int, node: int) -> bool:
    return bool(tables.allowed[tick, held, node] and not tables.barred[phase, tables.code[tick, held, node]])


@compiled
def _value_node(tables: Tables, plan: Plan, tick: int, node: int, later: np.ndarray) -> None:
    """Fill the plan's scratch with the value of the node's best option."""
    first, spacing, price, best = plan.grid[0], plan.grid[1], plan.price, plan.scratch
    best[:], density, place = np.inf, 1 / spacing, tick * tables.allowed.shape[1] + node
    for option in range(tables.first[place], tables.first[place + 1]):
        flow, cost = tables.flow[option], tables.cost[option] + tables.penalty[option]
        for point in range(len(best)):
            charge = first + point * spacing
            gain = _gain(tables, tick, charge, flow)
            value = cost - price * gain + _outside(tables, price, charge + gain)
            best[point] = min(best[point], value + _lookup(later, point + gain * density))


@compiled
def _step_back(tables: Tables, plan: Plan, tick: int, later: np.ndarray, now: np.ndarray) -> None:
    nodes, phases, points = tables.allowed.shape[1], len(tables.after), now.shape[1]
    now[:], best = np.inf, plan.scratch
    for state in range(nodes * phases):
        following, node = divmod(state, nodes)
        is_valued = False
        for held in range(nodes):
            for phase in range(phases):
                if not _may_switch(tables, tick, phase, held, node):
                    continue
                if tables.after[phase, tables.code[tick, held, node]] != following:
                    continue
                if not is_valued:
                    _value_node(tables, plan, tick, node, later[state])
                    is_valued = True
                net_switch_cost, row = tables.net_switch_cost[tick, held, node], now[phase * nodes + held]
                for point in range(points):
                    row[point] = min(row[point], net_switch_cost + best[point])
    # Only differences count, and float32 keeps them best near zero.
    least = np.inf
    for value in now.flat:
        least = min(least, value)
    for state in range(len(now)):
        for point in range(points):
            now[state, point] -= least


@compiled
def _sweep(tables: Tables, plan: Plan, start: int, stop: int) -> None:
    """Row `k` of the values becomes that of tick `start + k`."""
    values, (first, spacing) = plan.values, (plan.grid[0], plan.grid[1])
    final = 0.0
    for point in range(values.shape[2]):
        values[stop - start, :, point] = final
        surplus = (first + (point + 0.5) * spacing - plan.aims[stop]) / plan.slacks[stop]
        final += spacing * plan.price * min(discount(surplus, plan.gain), 1 - LEAST_FACTOR)
    for tick in range(stop - 1, start - 1, -1):
        _step_back(tables, plan, tick, values[tick + 1 - start], values[tick - start])


@compiled
def _foresight(tables: Tables, plan: Plan, tick: int, charge: float) -> int:
    """The row of the values after this step."""
    if not plan.horizon:
        return min(tick + 1, len(plan.values) - 1)
    plan.grid[0] = charge - plan.grid[1] * (plan.values.shape[2] // 2)
    _sweep(tables, plan, tick + 1, min(tick + plan.horizon, len(tables.drift)))
    return 0


@compiled
def _gain(tables: Tables, tick: int, charge: float, flow: float) -> float:
    quadratic_loss = tables.quadratic_loss[0] + charge * (
        tables.quadratic_loss[1] + charge * tables.quadratic_loss[2]
    )
    return float(flow + quadratic_loss * flow * flow + tables.drift[tick, 1])


@compiled
def _choose(
    tables: Tables, plan: Plan, tick: int, charge: float, state: int, price: float, handicaps: np.ndarray
) -> tuple[int, int]:
    later, nodes = plan.values[_foresight(tables, plan, tick, charge)], len(handicaps)
    best, best_state, best_option, (phase, held) = np.inf, 0, tables.first[tick * nodes], divmod(state, nodes)
    for node in range(nodes):
        if handicaps[node] == np.inf:
            continue
        following = tables.after[phase, tables.code[tick, held, node]] * nodes + node
        switch = plan.caution * tables.net_switch_cost[tick, held, node] + handicaps[node]
        for option in range(tables.first[tick * nodes + node], tables.first[tick * nodes + node + 1]):
            gain = _gain(tables, tick, charge, tables.flow[option])
            value = switch + tables.cost[option] + tables.penalty[option] - price * gain
            value += _outside(tables, plan.price, charge + gain)
            value += _lookup(later[following], (charge + gain - plan.grid[0]) / plan.grid[1])
            if value < best:
                best, best_state, best_option = value, following, option
    return best_state, best_option


@entry_point
def solve(tables: Tables, plan: Plan) -> None:
    """Fill in the values of the whole trip."""
    _sweep(tables, plan, 0, len(tables.drift))


@entry_point
def choose(
    tables: Tables,
    plan: Plan,
    tick: int,
    charges: np.ndarray,
    held: np.ndarray,
    prices: np.ndarray,
    handicaps: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Each row's next state and option. `handicaps` are added to the nodes' costs, and forbid if infinite."""
    for row in range(len(charges)):
        state, option = _choose(tables, plan, tick, charges[row], held[row], prices[row], handicaps[row])
        chosen[row, 0], chosen[row, 1] = state, option


@entry_point
def predict(
    tables: Tables, plan: Plan, charge: float, held: int, handicaps: np.ndarray
) -> tuple[float, float, float]:
    """The cost, the penalties and the final charge of the trip on the model. `handicaps` is scratch."""
    cost, penalty, phase, nodes = 0.0, 0.0, 0, len(handicaps)
    for tick in range(len(tables.drift)):
        for node in range(nodes):
            handicaps[node] = 0.0 if _may_switch(tables, tick, phase, held, node) else np.inf
        state, option = _choose(tables, plan, tick, charge, phase * nodes + held, plan.price, handicaps)
        phase, node = divmod(state, nodes)
        cost += tables.switch_cost[tick, held, node] + tables.cost[option] + tables.drift[tick, 0]
        charge += tables.switch_flow[tick, held, node] + _gain(tables, tick, charge, tables.flow[option])
        penalty += tables.penalty[option] + _outside(tables, plan.price, charge)
        held = node
    return cost, penalty, charge


@entry_point
def mark_efficient(costs: np.ndarray, flows: np.ndarray, order: np.ndarray, kept: np.ndarray) -> None:
    """Mark in each row the options that are best at some equivalence factor: its lower convex hull.

    `order` sorts the rows by flow, and is overwritten.
    """
    for row in range(len(costs)):
        cost, flow, hull, size = costs[row], flows[row], order[row], 0
        for place in range(len(hull)):
            new = hull[place]
            while size:
                last = hull[size - 1]
                rise, run = cost[new] - cost[last], flow[new] - flow[last]
                before = hull[max(size - 2, 0)]
                if rise > 0 and (
                    size < 2 or (cost[last] - cost[before]) * run < rise * (flow[last] - flow[before])
                ):
                    break
                size -= 1
            hull[size] = new
            size += 1
        for place in range(size):
            kept[row, hull[place]] = True
