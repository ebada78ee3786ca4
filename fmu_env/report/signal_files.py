"""Every signal of an episode, with its unit, as a CSV, MAT or MDF 4 file."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fmu_env.errors import FmuEnvError
from fmu_env.runs.closed_loop import Trace
from fmu_env.runs.outputs import Output, begins_with
from fmu_env.storage import as_text, replacing
from fmu_env.task.expressions.names import Moment
from fmu_env.task.expressions.parsing import Past
from fmu_env.task.expressions.tree import Node, Signal, Source, signals
from fmu_env.task.signals import SCENARIO_UNITS
from fmu_env.task.task import Task
from fmu_env.task.vehicle import SIGNAL_UNITS

LIBRARIES = {".csv": "csv", ".mat": "scipy", ".mf4": "asammdf"}
GROUP = "\0signals"
"""Among a trace's watched signals, under a name that no plot has."""
MAX_OUTPUTS = 1_000
LONGEST_MATLAB_NAME = 63


class Recorded(NamedTuple):
    unit: str
    tree: Node | None
    """None for the commands and the reward, which every trace has."""


def channels(task: Task) -> dict[str, Recorded]:
    found: dict[str, Recorded] = {}
    for name, unit, tree in _channels(task):
        while name in found or name == "time":
            name += "_"
        found[name] = Recorded(unit, tree)
    return found


def _channels(task: Task) -> Iterator[tuple[str, str, Node | None]]:
    yield from ((each.name, each.unit, None) for each in task.commands)
    yield from ((f"reward.{name}", "", None) for name in task.terms)
    outputs = [each for each in task.variables.values() if each.causality == "output" and each.is_number]
    read = [each for each in task.read_by(task.accurate_trees) if not each.is_fixed]
    for name, each in {each.name: each for each in (*outputs[:MAX_OUTPUTS], *read)}.items():
        yield name, each.unit, Signal(Source.PLANT, name)
    yield from ((name, task.variables[name].unit, Signal(Source.INPUT, name)) for name in task.inputs)
    for name in task.trip.signal_names:
        yield (
            f"cycle.{name}",
            SCENARIO_UNITS.get(name, ""),
            task.vocabulary.scope(Moment.OUTCOME).preview(f"cycle.{name}", 0, Past()),
        )
    for name, sensor in task.sensors.channels.items():
        yield f"sensors.{name}", sensor.variable.unit, Signal(Source.SENSOR, name)
        if name not in task.variables:
            yield f"sensors.{name}.true", sensor.variable.unit, sensor.true
    for name, tuned in task.file.calibration.items():
        yield f"calibration.{name}", tuned.unit, Signal(Source.CALIBRATION, name)
    yield from ((f"vehicle.{name}", SIGNAL_UNITS.get(name, ""), tree) for name, tree in task.vehicle.items())
    for group, trees in {"observations": task.observations, "metrics": task.metrics, **task.plot}.items():
        for name, tree in trees.items():
            is_plain = signals([tree], Source.PLANT, Source.INPUT) == [tree]
            yield f"{group}.{name}", task.variables[signals([tree])[0].name].unit if is_plain else "", tree


def watched_channels(task: Task) -> dict[str, dict[str, Node]]:
    return {GROUP: {name: each.tree for name, each in channels(task).items() if each.tree}}


def check_format(path: Path) -> None:
    if not (library := LIBRARIES.get(path.suffix.lower())):
        raise FmuEnvError(f"The signals' file must end in {', '.join(LIBRARIES)}, and {path.name} does not.")
    if not find_spec(library):
        raise FmuEnvError(f"Writing {path.name} needs {library}. Install it with `pip install {library}`.")
    if not path.parent.is_dir():
        raise FmuEnvError(f"There is no folder {path.parent} for {path}.")


def write_signals(trace: Trace, path: Path, inputs: Iterable[Path]) -> None:
    """A row for each tick, with the commands that are then given and the reward of the step before.

    It replaces only a file of the same signals.
    """
    listed = channels(trace.task)
    rewards = (np.append(0.0, trace.terms.get(name, trace.time[1:] * np.nan)) for name in trace.task.terms)
    recorded = (trace.watched[GROUP, name] for name, each in listed.items() if each.tree)
    values = [trace.time, *trace.held_commands.values(), *rewards, *recorded]
    units = {"time": "s"} | {name: each.unit for name, each in listed.items()}
    csv.writer(heading := io.StringIO(), lineterminator="\n").writerow(
        as_text(f"{name} ({unit})" if unit else name) for name, unit in units.items()
    )
    stamp = f"fmu-env signals {hashlib.sha256(heading.getvalue().encode()).hexdigest()[:16]}"
    kind = path.suffix.lower()

    def is_alike(old: Path) -> bool:
        return begins_with(old, heading.getvalue()) if kind == ".csv" else stamp.encode() in old.read_bytes()

    Output(path, "an episode's signals", "").check(inputs, is_alike)
    with replacing(path) as draft:
        if kind == ".csv":
            with draft.open("w", newline="", encoding="utf-8") as file:
                file.write(heading.getvalue())
                csv.writer(file, lineterminator="\n").writerows(np.column_stack(values).tolist())
        else:
            draft.write_bytes((_mat if kind == ".mat" else _mdf)(units, values, stamp))


def _mat(units: dict[str, str], values: list[np.ndarray], stamp: str) -> bytes:
    """A column for each signal. The structs `units` and `names` have a field for each."""
    from scipy.io import savemat

    names = dict.fromkeys(("units", "names", "origin"), "")
    for name in units:
        key = re.sub("^(?![A-Za-z])", "x", re.sub("[^A-Za-z0-9]+", "_", name).strip("_"))[
            : LONGEST_MATLAB_NAME - 6
        ]
        names[f"{key}_{len(names)}" if key in names else key] = name
    names = {key: name for key, name in names.items() if name}
    about = {"units": {key: units[name] for key, name in names.items()}, "names": names, "origin": stamp}
    savemat(
        content := io.BytesIO(),
        dict(zip(names, values, strict=True)) | about,
        long_field_names=True,
        oned_as="column",
    )
    return content.getvalue()


def _mdf(units: dict[str, str], values: list[np.ndarray], stamp: str) -> bytes:
    import asammdf

    (_, time), *others = zip(units, values, strict=True)
    with asammdf.MDF(version="4.10") as file:
        recorded = [
            asammdf.Signal(np.ascontiguousarray(each), time, units[name], name) for name, each in others
        ]
        file.append(recorded, comment=stamp, common_timebase=True)
        file.save(content := io.BytesIO())
    return content.getvalue()
