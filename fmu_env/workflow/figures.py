"""The figures of a recorded episode, and the episode as a table."""

import csv
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fmu_env.storage import replacing
from fmu_env.workflow.closed_loop import Trace

Figures = dict[str, Any]


def figures(controller: str, trace: Trace) -> Figures:
    result: Figures = {
        "controller": controller,
        "cycle": trace.cycle,
        "return": trace.total_reward,
        "limit_violations": trace.limit_violations,
        "duration_s": float(trace.time[-1] - trace.time[0]),
    }
    if (vehicle := trace.task.file.vehicle) is None:
        return result
    series = {name: values for (group, name), values in trace.watched.items() if group == "vehicle"}
    socs = series["soc"].tolist()
    cost = float(series[vehicle.cost_name][-1] - series[vehicle.cost_name][0])
    corrected = vehicle.cost_name.replace("_", "_corrected_")
    result |= {vehicle.cost_name: cost, corrected: vehicle.corrected_cost(cost, socs[0], socs[-1])}
    result["soc_final"] = socs[-1]
    if "distance" in series:
        result["distance_m"] = float(series["distance"][-1] - series["distance"][0])
    if "trace" in series and "speed" in series:
        result["speed_error_max_mps"] = float(np.abs(series["speed"] - series["trace"]).max())
    if "engine_starts" in series:
        result["engine_starts"] = int(series["engine_starts"][-1])
    return result


def write_csv(trace: Trace, signal_names: list[str], path: str | PathLike[str]) -> None:
    """A row for each tick: what the controller saw and commanded then, and the reward of the step before."""
    task = trace.task
    columns = {"time": trace.time} | dict(zip(signal_names, trace.signals.T, strict=True))
    # Nothing is commanded at the last tick, so the plant keeps what it has.
    columns |= dict(zip(task.file.actions, np.vstack([trace.commands, trace.commands[-1:]]).T, strict=True))
    for (group, name), values in trace.watched.items():
        if group == "vehicle":
            columns.setdefault("cycle_speed" if name == "trace" else name, values)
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
