"""A controller FMU in closed loop with a task's plant."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from fmu_env.controllers.energy.completion import correctable
from fmu_env.controllers.registry import short_name
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.errors import FmuEnvError, suggest
from fmu_env.export.runner import ControllerFmu
from fmu_env.report.figures import Figures, figures, write_csv
from fmu_env.runs.closed_loop import Trace, drive
from fmu_env.runs.outputs import Output, begins_with
from fmu_env.task.expressions.tree import Node
from fmu_env.task.signals import find_signal
from fmu_env.task.task import Task
from fmu_env.workflow.evaluate import Cycles, trips


class FmuController:
    """Connects an FMU's variables to the task's signals and actions of the same names."""

    def __init__(self, fmu: ControllerFmu) -> None:
        self._fmu = fmu
        self.names: list[str] = []

    def connect(self, task: Task) -> Sequence[Node]:
        fmu = self._fmu
        if fmu.step and not math.isclose(fmu.step, task.step) and fmu.is_ours:
            raise FmuEnvError(f"{fmu.path} samples every {fmu.step:g} s, but plant.step is {task.step:g} s.")
        for action in task.file.actions:
            if action not in fmu.outputs:
                raise FmuEnvError(
                    f"{fmu.path} has no output for the action '{action}'.{suggest(action, fmu.outputs)}"
                )
        found = {name: find_signal(task, name) for name in (*fmu.inputs, *fmu.parameters)}
        for name in fmu.inputs:
            if found[name] is None:
                hint = suggest(name, task.variables)
                raise FmuEnvError(
                    f"{task.file.path} has no signal for the input '{name}' of {fmu.path}.{hint}"
                )
        # Another tool's parameter, such as `gain`, is not the plant's of the same name.
        signals = {
            name: signal for name, signal in found.items() if signal and (fmu.is_ours or name in fmu.inputs)
        }
        self.names, self._step, self._started = list(signals), task.step, False
        self._actions = [fmu.outputs.index(action) for action in task.file.actions]
        return list(signals.values())

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        if not self._started:
            self._fmu.start(dict(zip(self.names, signals.tolist(), strict=True)))
            self._started = True
        return self._fmu.sample(signals[: len(self._fmu.inputs)], time, self._step)[self._actions]


def cosim(
    task: TaskLike,
    controller: str | PathLike[str],
    cycles: Cycles = None,
    *,
    repeat: int | None = None,
    seed: int = 0,
    csv: str | PathLike[str] | None = None,
) -> list[Figures]:
    """The figures of a controller FMU on each cycle, as `evaluate` gives them. `csv` gets the episode."""
    variants = trips(correctable(Problem.load(task)), cycles, repeat)
    if csv is not None and len(variants) > 1:
        raise FmuEnvError("A CSV file holds one episode. Name the cycle that it is for.")
    if csv is not None and not Path(csv).parent.is_dir():
        raise FmuEnvError(f"There is no folder {Path(csv).parent} for {csv}.")
    if csv is not None:
        sources = [Path(controller), *variants[0].sources]
        Output(Path(csv), "an episode", "").check(sources, lambda old: begins_with(old, "time,"))
    results = []
    for problem in variants:
        name, trace, signal_names = co_simulate(problem, Path(controller), seed)
        results.append(figures(name, trace))
        if csv is not None:
            write_csv(trace, signal_names, csv)
    return results


def co_simulate(problem: Problem, path: Path, seed: int = 0) -> tuple[str, Trace, list[str]]:
    """The controller's name, the episode, and the names of its signals."""
    with ControllerFmu(path) as fmu:
        connected = FmuController(fmu)
        return short_name(fmu.agent or "") or path.stem, drive(problem, connected, seed), connected.names
