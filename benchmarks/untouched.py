"""Plants as their tools export them, with no setting, beside a plain FMPy loop on the FMU's co-simulation.

All sides play the probe's kind of commands from another seed, on the task's cycle. An error is the largest
at any tick, as a share of that signal's range, against omc's own simulation at a tolerance of 1e-9. For an
FMU of your own, it is against that FMU's co-simulation at a fine step.
The exit status is 1 if a plant misses a target.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import fmpy
import inputs
import numpy as np
from fmpy.fmi1 import FMICallException
from fmpy_env import without_chatter
from measure import command, row, table

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.fmi.probe.convergence import PROMISED_ERROR
from fmu_env.modelica.omc import modelica_string, run_omc
from fmu_env.workflow.build import build

MODELS = ("MslHybrid", "DualClutch", "DcDrive", "PackCooling")
ENVS, TARGET, MOST_SUBSTEPS = 64, 5, 512
CHANCE_OF_CHANGE = 0.2
SIMULATION = """
loadFile({file});
loadString("model Bench
  Modelica.Blocks.Sources.CombiTimeTable table(tableOnFile = true, tableName = \\"u\\",
    fileName = \\"inputs.txt\\", columns = 2:{columns});
  {model} plant({bindings});
end Bench;");
simulate(Bench, stopTime = {stop}, numberOfIntervals = {ticks}, tolerance = 1e-9, outputFormat = "csv",
  variableFilter = "plant[.]({names})");
"""


class Episode:
    """`inputs` has the plant's inputs at the start and at the end of each tick."""

    def __init__(self, path: Path, ticks: int) -> None:
        self.problem = Problem.load(path)
        self.task = task = self.problem.task(flat=True)
        self.names = [each.name for each in task.read_by([*task.observations.values()])]
        random, ticks = np.random.default_rng(7), min(ticks, task.longest_episode)
        self.actions = random.uniform(-1, 1, (ticks, ENVS, task.actions.size))
        for tick in range(1, ticks):
            held = random.random(self.actions.shape[1:]) > CHANCE_OF_CHANGE
            self.actions[tick, held] = self.actions[tick - 1, held]
        driven = [task.spelled(each.name) for each in task.driven]
        with closing(fmu_env.make(path, flat=True, record=[*map(task.spelled, self.names), *driven])) as env:
            infos = [env.reset(seed=0)[-1], *(env.step(each[0])[-1] for each in self.actions)]
        signals, given = np.hsplit(
            np.array([[*each["signals"].values()] for each in infos]), [len(self.names)]
        )
        self.outputs, self.first_inputs = signals[1:], given[0]
        is_action, moves = (
            np.isin([each.name for each in task.driven], [*x]) for x in (task.file.actions, task.followed)
        )
        starts = np.where(is_action, given[1:], given[:-1])
        self.inputs = np.stack([starts, np.where(moves, given[1:], starts)], axis=1)

    @contextmanager
    def in_fmpy(self, tolerance: float | None) -> Iterator[SimpleNamespace]:
        variables, description = self.task.variables, fmpy.read_model_description(self.problem.plant.path)
        with tempfile.TemporaryDirectory() as folder:
            fmu = fmpy.instantiate_fmu(
                fmpy.extract(self.problem.plant.path, folder), description, "CoSimulation"
            )
            kinds = np.array([each.type for each in self.task.driven])
            references = np.array([each.reference for each in self.task.driven])
            groups = {kind: (kinds == kind, references[kinds == kind].tolist()) for kind in set(kinds)}
            wanted = [variables[name].reference for name in self.names]

            def write(values: np.ndarray, *only: str) -> None:
                for kind in only or groups:
                    chosen = values[groups[kind][0]]
                    getattr(fmu, f"set{kind}")(
                        groups[kind][1], (chosen if kind == "Real" else chosen.astype(int)).tolist()
                    )

            fmu.setupExperiment(tolerance, 0.0)
            fmu.enterInitializationMode()
            write(self.first_inputs)
            fmu.exitInitializationMode()
            yield SimpleNamespace(fmu=fmu, write=write, read=lambda: fmu.getReal(wanted))

    def co_simulated(self, substeps: int, tolerance: float | None = None) -> tuple[float, np.ndarray]:
        """Steps a second and outputs, as far as the FMU came. A free step takes its inputs at its middle."""
        step, outputs = self.task.step, []
        shares = (np.arange(substeps)[:, None] + 0.5 * (not self.problem.plant.fixed_step)) / substeps
        with self.in_fmpy(tolerance) as plant:
            started = time.perf_counter()
            try:
                for tick, (start, end) in enumerate(self.inputs):
                    for part, values in enumerate(start + shares * (end - start)):
                        if not part or self.task.followed:
                            plant.write(values, *["Real"] * bool(part))
                        plant.fmu.doStep((tick + part / substeps) * step, step / substeps)
                    outputs.append(plant.read())
            except FMICallException:
                pass
            return len(outputs) / (time.perf_counter() - started), np.array(outputs)

    def converged(self) -> np.ndarray:
        plant = self.problem.plant
        if plant.path.stem in MODELS:
            return self._in_omc(plant.path.stem)
        return self.co_simulated(round(self.task.step / plant.fixed_step) if plant.fixed_step else 64, 1e-9)[
            1
        ]

    def _in_omc(self, model: str) -> np.ndarray:
        times = self.task.step * (np.arange(len(self.inputs))[:, None, None] + [[0], [1]])
        rows = np.concatenate([times, self.inputs], axis=2).reshape(2 * len(times), -1).tolist()
        bindings = (
            f"{each.name} = table.y[{column}]{' > 0.5' * (each.type == 'Boolean')}"
            for column, each in enumerate(self.task.driven, 1)
        )
        script = SIMULATION.format(
            file=modelica_string((inputs.SOURCES / f"{model}.mo").as_posix()),
            model=model,
            bindings=", ".join(bindings),
            columns=len(rows[0]),
            stop=times.max(),
            ticks=len(times),
            names="|".join(self.names),
        )

        def fill(folder: Path) -> None:
            np.savetxt(
                folder / "inputs.txt", rows, header=f"#1\ndouble u({len(rows)},{len(rows[0])})", comments=""
            )
            run_omc(script, folder)

        folder = inputs.kept(f"{model}-reference", (script, rows, self.problem.plant.digest), fill)
        result = np.genfromtxt(folder / "Bench_res.csv", delimiter=",", names=True)
        before_events = np.searchsorted(result["time"], times[:, 1, 0] - 1e-9)
        return np.column_stack([result[f"plant{name}"][before_events] for name in self.names])

    def speed(self, env: Any, actions: np.ndarray) -> float:
        with closing(env):
            env.reset(seed=0)
            started = time.perf_counter()
            for action in actions:
                env.step(action)
            return getattr(env, "num_envs", 1) * len(actions) / (time.perf_counter() - started)


def built(model: str, task: Path | None = None) -> Path:
    sources = [inputs.SOURCES / f"{model}.mo", task or inputs.SOURCES / f"{model}.toml"]

    def fill(folder: Path) -> None:
        build(str(sources[0]), folder)
        shutil.copy(sources[1], folder)

    return inputs.kept(model, [each.read_bytes() for each in sources], fill) / sources[1].name


def first_check(path: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        words = sys.executable, "-m", "fmu_env", "check", path
        return command(*words, env=os.environ | {"FMU_ENV_CACHE": cache}).seconds


def compare(path: Path, ticks: int, timed_check: bool) -> bool:
    with without_chatter():
        episode = Episode(path, ticks)
        exact = episode.converged()

        def error(outputs: np.ndarray) -> float:
            is_whole = len(outputs) == len(exact)
            return float((np.abs(outputs - exact) / np.ptp(exact, axis=0)).max()) if is_whole else np.inf

        fixed = episode.problem.plant.fixed_step
        substeps = round(episode.task.step / fixed) if fixed else 1
        runs = {substeps: episode.co_simulated(substeps)}
        while error(runs[substeps][1]) > PROMISED_ERROR and substeps < MOST_SUBSTEPS:
            substeps *= 2
            runs[substeps] = episode.co_simulated(substeps)
        # Where its own solver gives up at the control step, the plain loop is the coarsest that it survives.
        least = next((count for count, (_, outputs) in runs.items() if len(outputs) == len(exact)), substeps)
        single = episode.speed(fmu_env.make(path, flat=True), episode.actions[:, 0])
        many = episode.speed(fmu_env.make_vec(path, ENVS, flat=True), episode.actions)
    (plain, rough), (equal, fine) = runs[least], runs[substeps]
    peers = f"{least}", plain, 100 * error(rough), f"{substeps}", equal, 100 * error(fine)
    ours = single, many, 100 * error(episode.outputs), many / plain, many / equal
    row(path.stem, *peers, *ours, first_check(path) if timed_check else None)
    return error(episode.outputs) <= PROMISED_ERROR and single >= equal and many >= TARGET * plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=MODELS, help="these models, or tasks for FMUs of FMI 2")
    parser.add_argument("--ticks", type=int, default=200)
    parser.add_argument("--no-check", action="store_true", help="leave out the time of a first `check`")
    given = parser.parse_args()
    peer = "Steps a tick", "Steps a second", "Error, %"
    ours = "`make`", f"`make_vec`, {ENVS}", "Error, %", "To plain", "To equal", "First `check`, s"
    table("Plant", *(f"{side}: {each.lower()}" for side in ("Plain", "Equal") for each in peer), *ours)
    paths = [built(each) if each in MODELS else Path(each) for each in given.plants]
    if missed := [path.stem for path in paths if not compare(path, given.ticks, not given.no_check)]:
        sys.exit(f"Missed a target: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
