"""Whether a vehicle's run counts, and how far it is from the optimum."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fmu_env.task.vehicle import Vehicle

if TYPE_CHECKING:
    from fmu_env.controllers.classical.references import Optimum

MAX_DISTANCE_LOST = 0.005


def verdict(
    vehicle: Vehicle, figures: Mapping[str, Any], first_soc: float, optimum: "Optimum | None"
) -> dict[str, Any]:
    """Without `optimum` there is no gap, and no distance to hold the run to."""
    cost, soc = figures[vehicle.cost_name], figures["soc_final"]
    lowest, highest = vehicle.window(first_soc)
    best = optimum.nominal if optimum else None
    lowest_reachable = best.soc if best else vehicle.soc_at_no_cost(cost, soc)
    is_too_short = min(first_soc, lowest_reachable) > highest

    reason = None
    if figures["limit_violations"]:
        reason = f"it broke a limit after {figures['duration_s']:g} s."
    elif soc < lowest or (soc > highest and not is_too_short):
        reason = f"its final SOC, {soc:.4f}, is outside {lowest:.4g} to {highest:.4g}."
    elif best and figures.get("distance_m", best.distance) < (1 - MAX_DISTANCE_LOST) * best.distance:
        reason = f"it covered {1 - figures['distance_m'] / best.distance:.2%} less distance than DP."
    result = {"valid": reason is None, "invalid_reason": reason}
    if not (optimum and best):
        return result

    gaps: dict[str, float | None] = {"gap_to_dp_percent": None, "raw_gap_to_dp_percent": None}
    if reason is None and best.finished and (scale := optimum.scale):
        gaps["gap_to_dp_percent"] = 100 * (cost - optimum.cost_at(soc)) / scale
        gaps["raw_gap_to_dp_percent"] = 100 * (cost - best.cost) / scale
    return result | gaps
