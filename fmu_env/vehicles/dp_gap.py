"""Whether a vehicle's run counts, and how far it is from the optimum."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from fmu_env.envs.problem import Problem
from fmu_env.runs.run import Run
from fmu_env.task.vehicle import Vehicle

if TYPE_CHECKING:
    from fmu_env.controllers.energy.references import Dp, Optimum

ENOUGH = 0.995
"""The share of DP's distance that a run must cover."""
LEAST_GAP = -0.1


def optima(runs: Sequence[Run], trips: Sequence[Problem], seed: int) -> list[Optimum | None]:
    """For each trip, if one of the runs is DP's."""
    dp = next((each.agent() for each in runs if each.record.agent == "dp"), None)
    return [cast("Dp", dp).optimum(trip, seed) if dp else None for trip in trips]


def verdict(
    vehicle: Vehicle, figures: Mapping[str, Any], first_soc: float, optimum: Optimum | None
) -> dict[str, Any]:
    """Without `optimum` there is no gap, and no distance to hold the run to."""
    cost, soc = figures[vehicle.cost_name], figures["soc_final"]
    lowest, highest = vehicle.window(first_soc)
    best = optimum.nominal if optimum else None
    outlasts = optimum.store_outlasts_trip if optimum else vehicle.soc_at_no_cost(cost, soc) > highest
    is_too_short = outlasts and min(first_soc, best.soc if best else first_soc) > highest

    reason = None
    if figures["limit_violations"]:
        reason = f"it broke a limit after {figures['duration_s']:g} s."
    elif soc < lowest or (soc > highest and not is_too_short):
        reason = f"its final SOC, {soc:.4f}, is outside {lowest:.4g} to {highest:.4g}."
    elif best and "distance_m" not in figures and figures["duration_s"] < ENOUGH * best.duration:
        reason = f"it ended after {figures['duration_s']:g} s, and DP after {best.duration:g} s."
    elif best and figures.get("distance_m", best.distance) < ENOUGH * best.distance:
        reason = f"it covered {1 - figures['distance_m'] / best.distance:.2%} less distance than DP."
    result: dict[str, Any] = {"valid": reason is None, "invalid_reason": reason}
    if not (optimum and best):
        return result

    result["dp_model_error_percent"] = 100 * optimum.model_error / optimum.scale if optimum.scale else None
    least = optimum.cost_at(soc) if reason is None and optimum.scale else None
    if least is None:
        return result | {"gap_to_dp_percent": None, "raw_gap_to_dp_percent": None}
    cost += figures.get("switch_cost", 0)
    gap, raw_gap = (100 * (cost - reference) / optimum.scale for reference in (least, best.cost))
    if gap < LEAST_GAP and "constraint_breaches" not in figures:
        logging.getLogger("fmu_env").warning(
            "%s beats DP by %.2f %%, so DP's model does not suit this plant or so short a trip.",
            *(figures["controller"], -gap),
        )
    return result | {"gap_to_dp_percent": gap, "raw_gap_to_dp_percent": raw_gap}
