"""The charts of one trip, as several controllers drove it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmu_env.task.vehicle import Vehicle
from fmu_env.workflow.closed_loop import Trace
from fmu_env.workflow.figures import vehicle_series
from fmu_env.workflow.plot import panels
from fmu_env.workflow.report.chart import NEUTRAL, Chart, Mark, band, colour
from fmu_env.workflow.report.engine_map import operating_points
from fmu_env.workflow.run import Run

TIME = "Time (s)"
OPTIMUM = "dp"
MAX_CHARTS = 30
POWERS = {"demand": NEUTRAL, "battery": colour(2), "capacitor": colour(4), "source": colour(1)}


@dataclass(frozen=True)
class Drive:
    name: str
    colour: str
    trace: Trace

    def line(self, values: np.ndarray, hidden: bool = False) -> Mark:
        mark = Mark(self.name, self.trace.time, values, self.colour, hidden=hidden)
        return replace(mark, kind="dashed") if self.name == OPTIMUM else mark


def episode_charts(run: Run, drives: Sequence[Drive]) -> list[Chart]:
    """The first drive is the run's own. Of charts with one title, the first is kept."""
    task = drives[0].trace.task
    charts = list(_vehicle_charts(run, task.file.vehicle, drives)) if task.file.vehicle else []
    if task.plot or not task.file.vehicle:
        titles = {chart.title for chart in charts}
        charts += [chart for chart in _panel_charts(drives) if chart.title not in titles]
    if task.plot or task.file.vehicle:
        charts += _command_charts(drives)
    if len(charts) > MAX_CHARTS:
        note = (
            f"{len(charts) - MAX_CHARTS} more charts are left out. Choose signals under [plot] in the task."
        )
        charts = [*charts[: MAX_CHARTS - 1], replace(charts[MAX_CHARTS - 1], note=note)]
    return [*charts, *_reward_charts(drives)]


def _vehicle_charts(run: Run, vehicle: Vehicle, drives: Sequence[Drive]) -> Iterator[Chart]:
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
    if chart := operating_points(run, vehicle, traces):
        yield chart
    cost = vehicle.cost_name
    title, unit = ("Fuel used (g)", 1) if vehicle.fuel_g else ("Energy used (Wh)", 3600)
    yield Chart(title, TIME, lines(lambda each: (each[cost] - each[cost][0]) / unit))


def _panel_charts(drives: Sequence[Drive]) -> Iterator[Chart]:
    """The other controllers join a panel that has one line."""
    own, shown = drives[0].trace, [panels(each.trace) for each in drives]
    for title, lines in shown[0].items():
        if len(lines) == 1:
            marks = [
                each.line(next(iter(theirs[title].values())))
                for each, theirs in zip(drives, shown, strict=True)
                if title in theirs
            ]
            if not own.task.plot and title in own.task.file.actions:
                marks = [replace(mark, kind="steps") for mark in marks]
        else:
            marks = [Mark(name, own.time, y, colour(index)) for index, (name, y) in enumerate(lines.items())]
        if marks:
            yield Chart(title, TIME, marks)


def _command_charts(drives: Sequence[Drive]) -> Iterator[Chart]:
    for index, name in enumerate(drives[0].trace.task.file.actions):
        marks = []
        for each in drives:
            commands = each.trace.commands[:, index]
            line = each.line(np.append(commands, commands[-1]), hidden=each is not drives[0])
            marks.append(replace(line, kind="steps"))
        yield Chart(f"Command {name}", TIME, marks)


def _reward_charts(drives: Sequence[Drive]) -> Iterator[Chart]:
    def so_far(rewards: np.ndarray) -> np.ndarray:
        return np.append(0.0, np.cumsum(rewards))

    own = drives[0].trace
    if not own.terms:
        return
    marks = [
        Mark(name, own.time, so_far(rewards), colour(index))
        for index, (name, rewards) in enumerate(own.terms.items())
    ]
    yield Chart("Reward terms, summed over time", TIME, marks)
    totals = [each.line(so_far(np.sum([*each.trace.terms.values()], axis=0))) for each in drives]
    yield Chart("Return so far", TIME, totals)
