"""Where the engine or fuel cell ran, over a map of its efficiency that is measured on the plant."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from fmu_env.cache import Entry
from fmu_env.chart import Chart, Mark
from fmu_env.envs.batch import most_envs
from fmu_env.envs.problem import Problem
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import FmuEnvError
from fmu_env.runs.task_copy import TaskCopy
from fmu_env.task.vehicle import Vehicle

Series = Mapping[str, np.ndarray]

RPM = 30 / np.pi
CELLS = 40
PROBE_ENVS, PROBE_STEPS = 64, 150
# Each contour lies this far below the best efficiency, in percentage points.
CONTOURS = (16, 10, 6, 3.5, 2, 1, 0.4)
SHADES = ("#f4f6ee", "#e9f0dc", "#dbe9c7", "#c8e0b1", "#b1d59c", "#96c888", "#79b977")
TITLE = "Operating points"


def operating_points(
    problem: Problem, vehicle: Vehicle, traces: Sequence[tuple[Series, Mark]]
) -> Chart | None:
    """Each controller gives its [vehicle] signals, and a mark whose name and look the dots take."""
    measurable = bool(vehicle.fuel_rate_g and vehicle.heating_value)
    note = "A dot's area is the time spent there."
    if vehicle.engine_speed and vehicle.engine_torque:
        areas = _efficiency_areas(problem, vehicle) if measurable else []
        dots = [_dots(*_engine(series), like) for series, like in traces]
        note += " The shades are the engine's efficiency, where random actions took it." if areas else ""
        return Chart(TITLE, "Engine speed (rpm)", [*areas, *dots], "Engine torque (N·m)", note)
    if vehicle.source_power and measurable:
        dots = [_dots(*_source(series, vehicle), like) for series, like in traces]
        return Chart(TITLE, "Power (kW)", dots, "Efficiency (%)", note)
    return None


def _engine(series: Series) -> tuple[np.ndarray, np.ndarray]:
    working = (series["engine_speed"] > 0) & (series["engine_torque"] > 0)
    return RPM * series["engine_speed"][working], series["engine_torque"][working]


def _source(series: Series, vehicle: Vehicle) -> tuple[np.ndarray, np.ndarray]:
    working = (series["source_power"] > 0) & (series["fuel_rate_g"] > 0)
    power = series["source_power"][working]
    return power / 1000, _percent(power, series["fuel_rate_g"][working], vehicle)


def _percent(power: np.ndarray, fuel_rate_g: np.ndarray, vehicle: Vehicle) -> np.ndarray:
    return 100 * power / (fuel_rate_g / 1000 * (vehicle.heating_value or np.nan))


def _binned(x: np.ndarray, y: np.ndarray, *more: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The count of points in each cell of a grid that has any, and the means of all coordinates there."""
    points = np.array([x, y, *more])
    points = points[:, np.isfinite(points).all(0)]
    if not points.size:
        return np.empty(0), points
    cells = np.floor(CELLS * points[:2] / points[:2].max(1, keepdims=True))
    _, members, counts = np.unique(cells[0] * (CELLS + 1) + cells[1], return_inverse=True, return_counts=True)
    return counts, np.array([np.bincount(members, values) / counts for values in points])


def _dots(x: np.ndarray, y: np.ndarray, like: Mark) -> Mark:
    counts, (x, y) = _binned(x, y)
    shares = counts / counts.sum()
    labels = [f"{like.name}: {share:.1%} of the running time" for share in shares]
    diameters = np.maximum(44 * np.sqrt(shares), 2.5).tolist()
    return Mark(like.name, x, y, like.colour, "dots", like.hidden, 0.6, diameters, labels)


def _efficiency_areas(problem: Problem, vehicle: Vehicle) -> list[Mark]:
    """Measured once for a task. A plant that fails under random actions gets no map."""
    try:
        contours = Entry("engine-map", TaskCopy(problem).digest).get(
            lambda: _contours(*_probe(problem, vehicle))
        )
    except FmuEnvError as error:
        logging.getLogger(__name__).warning("The report has no engine map. %s", error)
        return []
    return [
        Mark(f"{level:.1f} %", np.array(x), np.array(y), shade, "area")
        for (level, x, y), shade in zip(contours, SHADES, strict=False)
    ]


def _probe(problem: Problem, vehicle: Vehicle) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The engine's speed, torque and efficiency under random actions."""
    record = [vehicle.signals[name] for name in ("engine_speed", "engine_torque", "fuel_rate_g")]
    count = min(PROBE_ENVS, most_envs(problem))
    with closing(VectorEnv(problem, count, workers=1, training=True, flat=True, record=record)) as envs:
        envs.reset(seed=0)
        envs.action_space.seed(0)
        steps = [envs.step(envs.action_space.sample())[-1]["signals"] for _ in range(PROBE_STEPS)]
    speed, torque, fuel_rate = (np.concatenate([step[text] for step in steps]) for text in record)
    working = (speed > 0) & (torque > 0) & (fuel_rate > 0)
    speed, torque = speed[working], torque[working]
    return RPM * speed, torque, _percent(speed * torque, fuel_rate[working], vehicle)


def _contours(speed: np.ndarray, torque: np.ndarray, percent: np.ndarray) -> list[tuple[float, list, list]]:
    """For each level, the outlines of where the efficiency is higher."""
    from matplotlib.figure import Figure
    from matplotlib.tri import Triangulation

    _, (speed, torque, percent) = _binned(speed, torque, percent)
    try:
        mesh = Triangulation(speed / speed.max(), torque / torque.max())
    except ValueError, RuntimeError:  # The points span no area.
        return []
    # Nothing is known across wide gaps between the points.
    widths = np.maximum(np.ptp(mesh.x[mesh.triangles], axis=1), np.ptp(mesh.y[mesh.triangles], axis=1))
    mesh.set_mask(widths > 5 / CELLS)
    axes, contours = Figure().subplots(), []
    for level in (round(percent.max() - drop, 1) for drop in CONTOURS):
        outlines = axes.tricontourf(mesh, percent, [level, percent.max() + 1]).allsegs[0]
        points = np.vstack([np.empty((0, 2)), *(np.vstack([each, [np.nan] * 2]) for each in outlines)])
        x, y = (points * [speed.max(), torque.max()]).T
        contours.append((level, x.tolist(), y.tolist()))
    return contours
