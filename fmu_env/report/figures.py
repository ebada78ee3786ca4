"""The figures of a recorded episode, and the episode as a table."""

import csv
import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fmu_env.runs.closed_loop import Trace
from fmu_env.runs.outputs import Output, begins_with
from fmu_env.storage import as_text, replacing
from fmu_env.vehicles.figures import with_vehicle_figures

if TYPE_CHECKING:
    from fmu_env.controllers.energy.references import Optimum

type Figures = dict[str, Any]

STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "sum": np.sum,
    "mean": np.mean,
    "rms": lambda values: np.sqrt(np.mean(values**2)),
    "min": np.min,
    "max": np.max,
    "final": lambda values: values[-1],
}


def figures(controller: str, trace: Trace, optimum: Optimum | None = None) -> Figures:
    result: Figures = {
        "controller": controller,
        "cycle": trace.cycle,
        "return": trace.total_reward,
        "limit_violations": trace.limit_violations,
        "duration_s": float(trace.time[-1] - trace.time[0]),
    }
    if trace.constraint_breaches:
        result["constraint_breaches"] = trace.constraint_breaches
    if trace.task.switch_terms and trace.terms:
        result["switch_cost"] = abs(float(sum(trace.terms[name].sum() for name in trace.task.switch_terms)))
    if vehicle := trace.task.file.vehicle:
        result = with_vehicle_figures(result, vehicle, trace, optimum)
    for name, metric in trace.task.file.metrics.items():
        value = float(STATISTICS[metric.statistic[0]](trace.watched["metrics", name][1:]))
        result[name] = value if np.isfinite(value) else None
    return result


def write_csv(trace: Trace, path: str | PathLike[str]) -> None:
    """A row for each tick: what the controller saw and commanded then, and the reward of the step before."""
    task = trace.task
    columns = {"time": trace.time} | dict(zip(trace.signal_names, trace.signals.T, strict=True))
    columns |= trace.held_commands
    for (group, name), values in trace.watched.items():
        if group == "vehicle":
            heading = f"vehicle.{name}" if name in task.file.actions else name
            columns.setdefault("cycle_speed" if name == "trace" else heading, values)
        elif group in task.file.plot:
            columns.setdefault(task.file.plot[group][name], values)
    columns |= {f"reward.{name}": np.append(0.0, values) for name, values in trace.terms.items()}
    first_row = io.StringIO()
    csv.writer(first_row, lineterminator="\n").writerow(map(as_text, columns))
    Output(Path(path), "an episode", "").check((), lambda old: begins_with(old, first_row.getvalue()))
    with replacing(Path(path)) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows(zip(*(values.tolist() for values in columns.values()), strict=True))
