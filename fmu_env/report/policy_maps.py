"""What a controller commands over two of its inputs, with the points that its episode visited.

The episode's inputs are played to the controller again, with one of them held at each of several values.
All others keep moving as they did, so that a map shows only situations that belong together.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fmu_env.chart import REFERENCE, Chart, Mark
from fmu_env.runs.closed_loop import ClosedLoopController, Trace
from fmu_env.vehicles.figures import vehicle_series

ROWS, COLUMNS = 14, 28
MOST_TICKS, RANKING_STEPS, MOST_DOTS = 1_400, 8_000, 700
SHADES = ("#eef3f9", "#d3e4f4", "#b0d0ea", "#a9d8b8", "#e6e79a", "#f7c873", "#ee9457")
# An input is taken for the SOC if it follows that so closely.
LEAST_CORRELATION = 0.8


class MapAxis(NamedTuple):
    label: str
    values: np.ndarray
    """At each sample."""

    def edges(self, cells: int, margin: float = 0.0) -> np.ndarray:
        reach = margin * np.ptp(self.values)
        return np.linspace(self.values.min() - reach, self.values.max() + reach, cells + 1)


def policy_maps(controller: ClosedLoopController, trace: Trace) -> list[Chart]:
    """A chart for each command, unless no input moves."""
    signals = trace.signals[:-1][:MOST_TICKS]
    moving = np.flatnonzero(np.ptp(signals, axis=0) > 0).tolist()
    if not moving:
        return []
    held, across = _soc_and_demand(trace, signals, moving) or _two_inputs(controller, trace, signals, moving)
    up = MapAxis(trace.signal_names[held], signals[:, held])
    xs, ys = across.edges(COLUMNS), up.edges(ROWS, 0.15)
    replays = np.array([_replay(controller, trace, signals, held, y) for y in (ys[1:] + ys[:-1]) / 2])
    # A column that the episode never visited takes its nearest sample.
    distances = np.abs(across.values - ((xs[1:] + xs[:-1]) / 2)[:, None])
    members = distances <= np.maximum(distances.min(axis=1, keepdims=True), (xs[1] - xs[0]) / 2)
    dots = np.unique(np.linspace(0, len(signals) - 1, MOST_DOTS).astype(int))
    labels = [f"t = {time:g} s" for time in trace.time[dots]]
    visited = Mark(
        "visited",
        across.values[dots],
        up.values[dots],
        REFERENCE,
        "dots",
        False,
        0.55,
        [3.0] * len(dots),
        labels,
    )
    note = f"The first {len(signals):,} samples are played again, with {up.label} held at each value."
    charts = []
    for name, commands in zip(controller.gives(trace.task), np.moveaxis(replays, 2, 0), strict=True):
        unit = trace.task.variables[name].unit
        areas = _areas(*_shaded(commands, members), xs, ys)
        charts.append(
            Chart(
                f"{name} ({unit})" if unit else name,
                across.label,
                [*areas, visited],
                up.label,
                note,
                tall=True,
            )
        )
    return charts


def _replay(
    controller: ClosedLoopController, trace: Trace, signals: np.ndarray, held: int, value: float
) -> np.ndarray:
    rows = signals.copy()
    rows[:, held] = value
    controller.connect(trace.task)
    return np.array(
        [controller.command(row, time) for row, time in zip(rows, trace.time.tolist(), strict=False)]
    )


def _soc_and_demand(trace: Trace, signals: np.ndarray, moving: list[int]) -> tuple[int, MapAxis] | None:
    series, count = vehicle_series(trace), len(signals)
    if "demand_power" in series:
        demand = MapAxis("Demand (kW)", series["demand_power"][:count] / 1000)
    elif "speed" in series:
        power = np.diff(series["speed"] ** 2 / 2)[:count] / trace.task.step
        demand = MapAxis("Demand to accelerate (W/kg)", power)
    else:
        return None
    if not (np.ptp(demand.values) > 0 and np.ptp(series["soc"][:count]) > 0):
        return None
    likeness = np.abs(np.corrcoef(series["soc"][:count], signals[:, moving].T)[0, 1:])
    return (moving[likeness.argmax()], demand) if likeness.max() > LEAST_CORRELATION else None


def _two_inputs(
    controller: ClosedLoopController, trace: Trace, signals: np.ndarray, moving: list[int]
) -> tuple[int, MapAxis]:
    """Those that change the commands most when they are held at their mean. Time stands in for a second."""
    if len(moving) == 1:
        return moving[0], MapAxis("Time (s)", trace.time[: len(signals)])
    start = signals[: max(RANKING_STEPS // len(moving), 2)]
    replays = np.array([_replay(controller, trace, start, each, signals[:, each].mean()) for each in moving])
    given = np.column_stack([trace.held_commands[name] for name in controller.gives(trace.task)])
    changes = np.abs(replays - given[: len(start)]) / (np.ptp(given, axis=0) + 1e-300)
    first, second = (moving[index] for index in np.argsort(-changes.mean(axis=(1, 2)), stable=True)[:2])
    return first, MapAxis(trace.signal_names[second], signals[:, second])


def _shaded(commands: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cell's shade, and their names: the commonest of a few values, or else a band of the mean."""
    if len(values := np.unique(commands)) <= len(SHADES):
        counts = [(commands == value) @ members.T.astype(float) for value in values]
        return np.argmax(counts, axis=0), [f"{value:g}" for value in values]
    means = commands @ members.T / members.sum(axis=1)
    edges = np.linspace(means.min(), means.max(), len(SHADES) + 1)
    names = [
        f"{float(f'{low:.3g}'):g} to {float(f'{high:.3g}'):g}" for low, high in itertools.pairwise(edges)
    ]
    return np.digitize(means, edges[1:-1]), names


def _areas(shades: np.ndarray, names: list[str], xs: np.ndarray, ys: np.ndarray) -> Iterator[Mark]:
    for index, name in enumerate(names):
        rows, columns = (each[:, None] for each in np.nonzero(shades == index))
        gap = np.full((len(rows), 1), np.nan)
        x, y = (
            np.hstack([each, gap]).ravel()
            for each in (xs[columns + np.array([0, 1, 1, 0])], ys[rows + np.array([0, 0, 1, 1])])
        )
        if len(rows):
            yield Mark(name, x, y, SHADES[index * (len(SHADES) - 1) // max(len(names) - 1, 1)], "area")
