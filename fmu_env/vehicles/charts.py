"""A vehicle's charts of one trip: speed, charge, power, operating points and fuel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fmu_env.chart import NEUTRAL, Chart, Mark, band, colour
from fmu_env.envs.problem import Problem
from fmu_env.runs.plotted import OPTIMUM, TIME, PlottedEpisode
from fmu_env.task.vehicle import Vehicle
from fmu_env.vehicles.engine_map import operating_points
from fmu_env.vehicles.figures import vehicle_series

POWERS = {"demand": NEUTRAL, "battery": colour(2), "capacitor": colour(4), "source": colour(1)}


def vehicle_charts(problem: Problem, vehicle: Vehicle, drives: Sequence[PlottedEpisode]) -> Iterator[Chart]:
    own, series = drives[0], vehicle_series(drives[0].trace)
    time = own.trace.time

    def lines(value: Callable[[dict[str, np.ndarray]], np.ndarray], hide_others: bool = False) -> list[Mark]:
        return [
            each.line(value(vehicle_series(each.trace)), hide_others and each is not own) for each in drives
        ]

    if "speed" in series:
        wanted = [Mark("trace", time, 3.6 * series["trace"], NEUTRAL)] if "trace" in series else []
        yield Chart("Speed (km/h)", TIME, wanted + lines(lambda each: 3.6 * each["speed"], True), wide=True)

    low, high = vehicle.window(series["soc"][0])
    end = np.array([time[-1] - 0.015 * (time[-1] - time[0]), time[-1]])
    window = band("final window", end, np.full(2, low), np.full(2, high), colour(2))
    yield Chart("State of charge", TIME, [*lines(lambda each: each["soc"]), window], wide=True)

    renamed = {"source": "engine" if vehicle.engine_speed or vehicle.engine_starts else "fuel source"}
    featured = [each for each in drives if each is own or each.name == OPTIMUM]
    for each in featured:
        powers = vehicle_series(each.trace)
        marks = [
            Mark(renamed.get(name, name), each.trace.time, powers[f"{name}_power"] / 1000, shade)
            for name, shade in POWERS.items()
            if f"{name}_power" in powers
        ]
        if marks:
            yield Chart(
                "Power (kW)" if each is own else f"Power under {each.name} (kW)", TIME, marks, wide=True
            )

    looks = [
        replace(each.line(np.empty(0)), hidden=not any(each is one for one in featured)) for each in drives
    ]
    traces = [(vehicle_series(each.trace), look) for each, look in zip(drives, looks, strict=True)]
    if chart := operating_points(problem, vehicle, traces):
        yield chart
    cost = vehicle.cost_name
    title, unit = ("Fuel used (g)", 1) if vehicle.fuel_g else ("Energy used (Wh)", 3600)
    yield Chart(title, TIME, lines(lambda each: (each[cost] - each[cost][0]) / unit))
