"""A picture of an episode: the panels of the task's [plot] table, or its observations and commands."""

from pathlib import Path

import numpy as np

from fmu_env.runs.closed_loop import Trace
from fmu_env.storage import replacing
from fmu_env.task.task import Task

# A longer episode gets a second column, with this many ticks from its middle.
DETAIL_TICKS = 600
MAX_PANELS = 8

type Panels = dict[str, dict[str, np.ndarray]]


def panels(trace: Trace) -> Panels:
    task = trace.task
    if task.plot:
        return {
            title: {name: trace.watched[title, name] for name in lines} for title, lines in task.plot.items()
        }
    commands = {name: {name: values} for name, values in trace.held_commands.items()}
    observations = {
        _observation_title(task, name): {name: trace.watched["observations", name]}
        for name in task.observations
    }
    return commands | observations


def _observation_title(task: Task, name: str) -> str:
    if (given := task.file.observations.get(name)) and given.min is not None:
        return f"{name}, scaled"
    return f"{name}, observed" if name in task.file.actions else name


def write_plot(controller: str, own: Trace, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    shown = dict(list(panels(own).items())[:MAX_PANELS])
    middle = len(own.time) // 2
    spans = [slice(None)]
    if len(own.time) > 3 * DETAIL_TICKS:
        spans.append(slice(middle, middle + DETAIL_TICKS))

    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(13, 2.4 * len(shown) + 0.6), layout="constrained")
        grid = figure.subplots(
            len(shown), len(spans), sharex="col", squeeze=False, width_ratios=[3, 2][: len(spans)]
        )
        for row, (title, lines) in zip(grid, shown.items(), strict=True):
            for axes, span in zip(row, spans, strict=True):
                for name, values in lines.items():
                    axes.plot(own.time[span], values[span], label=name, linewidth=0.9)
                axes.grid(alpha=0.3)
            row[0].set_ylabel(title)
            if len(lines) > 1:
                row[0].legend(
                    loc="lower left", bbox_to_anchor=(0, 1), ncols=len(lines), frameon=False, borderaxespad=0
                )
        for axes in grid[-1]:
            axes.set_xlabel("Time (s)")
        trip = f", {own.task.repeat} x {own.cycle}" if own.cycle else ""
        figure.suptitle(f"{controller} on {own.task.file.name}{trip}")
        with replacing(path) as draft:
            figure.savefig(draft, dpi=110)
