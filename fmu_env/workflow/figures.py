"""The figures of a recorded episode, and the episode as a table."""

import csv
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.storage import replacing
from fmu_env.task.vehicle import Vehicle
from fmu_env.workflow.closed_loop import Trace
from fmu_env.workflow.fairness import verdict

if TYPE_CHECKING:
    from fmu_env.controllers.classical.references import Optimum

type Figures = dict[str, Any]

MILE_M, GALLON_L, KWH_J = 1609.344, 3.785411784, 3.6e6
GALLON_EQUIVALENT_J = 33.7 * KWH_J


def vehicle_series(trace: Trace) -> dict[str, np.ndarray]:
    """The signals of [vehicle], and the cycle's speed as "trace"."""
    return {name: values for (group, name), values in trace.watched.items() if group == "vehicle"}


def figures(controller: str, trace: Trace, optimum: Optimum | None = None) -> Figures:
    result: Figures = {
        "controller": controller,
        "cycle": trace.cycle,
        "return": trace.total_reward,
        "limit_violations": trace.limit_violations,
        "duration_s": float(trace.time[-1] - trace.time[0]),
    }
    if (vehicle := trace.task.file.vehicle) is None:
        return result
    series = vehicle_series(trace)
    gained = {name: float(values[-1] - values[0]) for name, values in series.items()}
    for name, value in gained.items():
        if not np.isfinite(value):
            raise TaskError(
                f"{trace.task.origin.path}: vehicle.{name}: it is not finite at the start or the end."
            )
    socs = series["soc"].tolist()
    cost = gained[vehicle.cost_name]
    corrected = vehicle.cost_name.replace("_", "_corrected_")
    result |= {vehicle.cost_name: cost, corrected: vehicle.corrected_cost(cost, socs[0], socs[-1])}
    result["soc_final"] = socs[-1]
    if "distance" in series:
        result["distance_m"] = gained["distance"]
        result |= consumption(vehicle, cost, gained["distance"])
    if "trace" in series and "speed" in series:
        result["speed_error_max_mps"] = float(np.abs(series["speed"] - series["trace"]).max())
    result |= {name: round(gained[name]) for name in ("engine_starts", "shifts") if name in gained}
    result |= {name: gained[name] for name in ("battery_wear", "nox_g") if name in gained}
    return result | verdict(vehicle, result, socs[0], optimum)


def consumption(vehicle: Vehicle, cost: float, metres: float) -> Figures:
    """Of the fuel burnt, or of `energy_j`, with no correction for the SOC. None where it has no meaning."""
    gallons: float | None
    if vehicle.energy_j:
        key, amount, gallons = "energy_kwh_per_100km", cost / KWH_J, cost / GALLON_EQUIVALENT_J
    elif vehicle.fuel_density:
        key, amount = "fuel_l_per_100km", cost / 1000 / vehicle.fuel_density
        gallons = amount / GALLON_L
    else:
        key, amount = "fuel_kg_per_100km", cost / 1000
        gallons = vehicle.heating_value and amount * vehicle.heating_value / GALLON_EQUIVALENT_J
    return {
        key: amount * 1e5 / metres if metres > 0 else None,
        "mpg" if key == "fuel_l_per_100km" else "mpge": (
            metres / MILE_M / gallons if gallons and gallons > 0 else None
        ),
    }


def write_csv(trace: Trace, signal_names: list[str], path: str | PathLike[str]) -> None:
    """A row for each tick: what the controller saw and commanded then, and the reward of the step before."""
    task = trace.task
    columns = {"time": trace.time} | dict(zip(signal_names, trace.signals.T, strict=True))
    # Nothing is commanded at the last tick, so the plant keeps what it has.
    columns |= dict(zip(task.file.actions, np.vstack([trace.commands, trace.commands[-1:]]).T, strict=True))
    for (group, name), values in trace.watched.items():
        if group == "vehicle":
            heading = f"vehicle.{name}" if name in task.file.actions else name
            columns.setdefault("cycle_speed" if name == "trace" else heading, values)
        elif group != "observations":
            columns.setdefault(task.file.plot[group][name], values)
    columns |= {f"reward.{name}": np.append(0.0, values) for name, values in trace.terms.items()}
    with replacing(Path(path)) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows(zip(*(values.tolist() for values in columns.values()), strict=True))


def as_text(heading: str) -> str:
    """A spreadsheet would run a heading that starts like a formula."""
    return f"'{heading}" if heading.lstrip().startswith(("=", "+", "-", "@")) else heading
