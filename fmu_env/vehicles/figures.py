"""A vehicle's figures: fuel or energy, charge, consumption and validity."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.runs.closed_loop import Trace
from fmu_env.task.vehicle import Vehicle
from fmu_env.vehicles.dp_gap import verdict

if TYPE_CHECKING:
    from fmu_env.controllers.energy.references import Optimum

MILE_M, GALLON_L, KWH_J = 1609.344, 3.785411784, 3.6e6
GALLON_EQUIVALENT_J = 33.7 * KWH_J


def vehicle_series(trace: Trace) -> dict[str, np.ndarray]:
    """The signals of [vehicle], and the cycle's speed as "trace"."""
    return {name: values for (group, name), values in trace.watched.items() if group == "vehicle"}


def with_vehicle_figures(
    result: dict[str, Any], vehicle: Vehicle, trace: Trace, optimum: Optimum | None
) -> dict[str, Any]:
    series = vehicle_series(trace)
    gained = {name: float(values[-1] - values[0]) for name, values in series.items()}
    for name, value in gained.items():
        if not np.isfinite(value):
            raise TaskError(
                f"{trace.task.file.path}: vehicle.{name}: it is not finite at the start or the end."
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


def consumption(vehicle: Vehicle, cost: float, metres: float) -> dict[str, Any]:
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
