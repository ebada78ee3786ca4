"""A controller FMU in closed loop with a task's plant."""

from contextlib import closing
from os import PathLike
from pathlib import Path

from fmu_env.controllers.energy.completion import correctable
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.errors import FmuEnvError
from fmu_env.report.figures import Figures, figures, write_csv
from fmu_env.runs.closed_loop import Trace, drive
from fmu_env.runs.fmu_controller import FmuController
from fmu_env.runs.outputs import Output, begins_with
from fmu_env.workflow.evaluate import Cycles, trips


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
        name, trace = co_simulate(problem, Path(controller), seed)
        results.append(figures(name, trace))
        if csv is not None:
            write_csv(trace, csv)
    return results


def co_simulate(problem: Problem, path: Path, seed: int = 0) -> tuple[str, Trace]:
    """The controller's name, and the episode."""
    with closing(FmuController(path, problem.file.plant.step)) as controller:
        return controller.name, drive(problem, controller, seed)
