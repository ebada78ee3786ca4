"""The tables that a vehicle's task leaves out, as ordinary expressions with the numbers of its model.

A learner comes near the optimum only if each step pays for the charge that it uses, less a baseline that no
action can change. It then needs to look only seconds ahead.
"""

import math
from typing import Any

from fmu_env.controllers.energy import observed, variety
from fmu_env.controllers.energy.economy import Economy, economy_of
from fmu_env.envs.problem import Problem
from fmu_env.task.cycles.synthesis import GRAVITY
from fmu_env.task.schema import Draw, Observation, Term, Training
from fmu_env.task.task import Task

SURPLUS, DEMAND = "soc_surplus", "specific_demand"
HORIZON_SECONDS = 12.0
PPO = {"gae_lambda": 0.6, "epochs": 3, "learning_rate": 3e-3, "entropy_bonus": 0.02, "log_std": -1.0}
PPO_STEPS_FOR_MODE, PPO_STEPS = 500_000, (1_000_000, 6_000_000)
# The price falls by these shares for each slack of surplus, and for its cube.
GAIN, STIFFENING = 0.035, 0.02
# Beyond so many m/s, each one of lag costs the charge of so many usual steps.
LAG_ALLOWED, LAG_WEIGHT = 0.3, 3.0
MOST_FLAGS = 16


def with_factor(problem: Problem) -> Problem:
    """With `fuel_g_per_soc` or `energy_j_per_soc`."""
    task = Problem(problem.file).task()
    vehicle = observed.vehicle_of(task)
    factor = vehicle.cost_per_soc or float(f"{economy_of(task).price:.3g}")
    return problem.changed(vehicle=vehicle.changed(**{f"{vehicle.cost_name}_per_soc": factor}))


def with_tables(problem: Problem) -> Problem:
    """With a reward and observations. A derived reward brings its training and settings."""
    task = Problem(problem.file).task()
    file, economy = task.written, economy_of(task)
    tables: dict[str, Any] = {"definitions": _definitions(task, economy) | file.definitions}
    if not file.observations:
        tables["observations"] = _observations(task, economy)
    if not file.reward:
        steps = min(max(PPO_STEPS_FOR_MODE * math.prod(task.actions.choices), PPO_STEPS[0]), PPO_STEPS[1])
        settings = PPO | {"steps": steps, "discount": round(math.exp(-task.step / HORIZON_SECONDS), 4)}
        tables["agents"] = file.agents | {"ppo": settings | file.agents.get("ppo", {})}
        tables["reward"] = {name: Term(expr=text) for name, text in _reward(task, economy).items()}
        tables["training"] = file.training or _training(task)
    return with_factor(problem).changed(**tables)


def _speed(task: Task) -> str:
    return f"({observed.speed_of(task)})"


def _true_speed(task: Task) -> str:
    return f"({observed.vehicle_of(task).speed or observed.speed_of(task)})"


def _demand(task: Task, economy: Economy, speed: str, acceleration: str, grade: str) -> str:
    """In W/kg."""
    climbing = f" + {GRAVITY} * {grade}" * ("grade" in variety.cycle_columns(task) and grade != "0")
    return f"({acceleration}{climbing} + {economy.rolling:.2g} + {economy.drag:.2g} * {speed}**2) * {speed}"


def _definitions(task: Task, economy: Economy) -> dict[str, str]:
    """The surplus is in slacks, with what braking will return. The demand is that of the coming step."""
    (surplus, slack), speed = observed.soc_course(task), _speed(task)
    coming = observed.sensed(task, "(cycle.speed + cycle.acceleration * task.dt / 2)") or speed
    grade = "grade" in variety.cycle_columns(task) and observed.sensed(task, "cycle.grade")
    return {
        SURPLUS: f"clip(({surplus} + {economy.recovered:.2g} * {speed}**2) / ({slack}), -4, 4)",
        DEMAND: _demand(task, economy, coming, observed.acceleration_of(task), grade or "0"),
    }


def _reward(task: Task, economy: Economy) -> dict[str, str]:
    vehicle, speed = observed.vehicle_of(task), _true_speed(task)
    soc, target = f"({vehicle.soc})", vehicle.target(observed.first_soc(task))
    worth = f"clip(prev(1 - {GAIN} * {SURPLUS} - {STIFFENING} * {SURPLUS}**3), 0.3, 2)"
    capacity = f"(1 {economy.capacity_slope:+.2f} * ({soc} - {target:.3g}))"
    mean_speed, acceleration = f"({speed} - delta({speed}) / 2)", f"delta({speed}) / task.dt"
    met = _demand(task, economy, mean_speed, acceleration, "prev(cycle.grade)")
    costs = [float(f"{each:.3g}") for each in economy.net_costs]
    terms = {
        "fuel" if vehicle.fuel_g else "energy": f"-delta({vehicle.cost})",
        "charge": f"{economy.price:.3g} * {worth} * {capacity} * delta({soc})",
        "baseline": f"interp({met}, {economy.demands}, {costs})" if len(costs) > 1 else f"{costs[0]}",
    }
    if economy.can_lag:
        terms["lag"] = (
            f"-{LAG_WEIGHT * economy.step_cost:.2g} * max(cycle.speed - {speed} - {LAG_ALLOWED}, 0)"
        )
    return terms


def _observations(task: Task, economy: Economy) -> dict[str, Observation]:
    vehicle, speed, file = observed.vehicle_of(task), _speed(task), task.written
    acceleration = observed.acceleration_of(task)
    most = max(-economy.demands[0], economy.demands[-1])
    seen = {"surplus": (SURPLUS, -4.0, 4.0), "soc": (vehicle.soc, 0.0, 1.0)}
    if most:
        seen |= {
            "speed": (speed, 0, 40),
            "acceleration": (acceleration, -3, 3),
            "jerk": (f"delta({acceleration})", -1.5, 1.5),
            "trend": (f"{speed} - prev({speed}, 5)", -8, 8),
            "long_trend": (f"{speed} - prev({speed}, 20)", -15, 15),
            "standing": (f"{speed} < 0.05 and {acceleration} < 0.05", 0, 1),
            "demand": (DEMAND, -1.2 * most, 1.2 * most),
            "light_demand": (f"tanh({DEMAND} / {most / 10:.2g})", -1, 1),
        }
    if observed.sensed(task, "cycle.speed") and observed.sensed(task, vehicle.speed):
        seen["lag"] = (f"cycle.speed - {speed}", -4, 4)
    known = {"cycle.speed", "cycle.acceleration"}
    told = {name: f"var({name!r})" for name in task.inputs if file.inputs[name].expr not in known}
    for name, text in (told | {"demand_power": vehicle.demand_power or ""}).items():
        lowest, highest = economy.ranges.get(text, (0, 0))
        if lowest < highest and task.can_sense(text):
            seen[name] = (text, 1.2 * lowest - 0.2 * highest, 1.2 * highest - 0.2 * lowest)
    for each in Problem(file.changed(conversion=None)).task().actions.actuators:
        name, held = each.variable.name, f"prev({task.spelled(each.variable.name)})"
        if each.lowest < each.highest:
            seen[f"last_{name}"] = (held, each.lowest, each.highest)
        if 2 < len(each.values) <= MOST_FLAGS:
            seen |= {f"last_{name}_is_{value:g}": (f"{held} == {value!r}", 0, 1) for value in each.values}
    scaled = {
        name: Observation(expr=text, min=float(f"{lowest:.3g}"), max=float(f"{highest:.3g}"))
        for name, (text, lowest, highest) in seen.items()
    }
    readings = observed.driving_signals(task) if file.sensors else []
    return scaled | {f"sensor_{index}": Observation(expr=text) for index, text in enumerate(readings)}


def _training(task: Task) -> Training:
    """In place of a long depleting trip, one cycle with its share of the charge to use."""
    vehicle, first = observed.vehicle_of(task), observed.first_soc(task)
    training, target = variety.varied_training(task), vehicle.target(first)
    if target == first or not training.synthetic or vehicle.soc_start not in training.parameters:
        return training
    share = f"min(trip.duration / {task.longest_episode * task.step:g} * uniform(0.2, 1.5), 1)"
    start = {vehicle.soc_start: Draw(value=f"{target:.4g} + {first - target:.4g} * {share}")}
    return training.changed(repeat=Draw(value=1), parameters=training.parameters | start)
