"""Running a controller on its plant, beside others."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from fmu_env.chart import Chart
from fmu_env.controllers.energy.completion import correctable
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.errors import FmuEnvError
from fmu_env.report.figures import Figures, figures
from fmu_env.report.page import is_page
from fmu_env.report.policy_maps import policy_maps
from fmu_env.report.signal_files import check_format, watched_channels, write_signals
from fmu_env.runs.closed_loop import Trace, Watched
from fmu_env.runs.outputs import Output
from fmu_env.runs.run import RECORD, Run, RunLike
from fmu_env.runs.task_copy import TaskCopy
from fmu_env.vehicles.dp_gap import optima
from fmu_env.workflow.cases import cases, mark_worst
from fmu_env.workflow.contestants import Contestant, entered, is_fmu, labels

REPORT = "report.html"
type Cycles = Sequence[str | PathLike[str]] | str | None


def evaluate(
    run: RunLike,
    cycles: Cycles = None,
    *,
    task: TaskLike | None = None,
    repeat: int | None = None,
    against: Sequence[RunLike] | str = (),
    changes: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seed: int = 0,
    report: bool | str | PathLike[str] = True,
    signals: str | PathLike[str] | None = None,
    progress: bool = False,
) -> list[Figures]:
    """The figures of each controller on each cycle in each case, the first controller's first.

    Args:
        run: a run, or any controller FMU.
        cycles: built-in names or files. By default, those of the task.
        task: by default the run's own, or that of the run in whose folder the FMU lies.
        repeat: how often each cycle is driven. By default, as in the task.
        against: other runs, FMUs, or agents' names. An agent is calibrated once, into the run's folder.
            With "dp" among them, each valid run gets its gap to the optimum.
        changes: other values for keys of the task, as in {"parameters.mass": 1900}.
        sweep: a list of values for such keys. Each combination is a case.
        seed: draws the task's random parameters and sensor noise, alike for every controller.
        report: the HTML page to write, or False. By default, it lies in the run's folder or beside the FMU.
        signals: a .csv, .mat or .mf4 file for all signals of the first episode. Others get files beside it.
        progress: say on standard error what is being done.
    """
    own = None if is_fmu(run) else Run(run)
    problem, baselines = _task_of(Path(run), own, task)
    trips(problem, cycles, repeat)
    if signals is not None:
        check_format(Path(signals))
    cases(problem, changes or {}, sweep or {})[0].problem.task()
    every = cases(correctable(problem), changes or {}, sweep or {})
    by_cycle = [*zip(*(trips(each.problem, cycles, repeat) for each in every), strict=True)]
    variants = [each for row in by_cycle for each in row]

    others = [x.strip() for x in against.split(",") if x.strip()] if isinstance(against, str) else against
    given = [run, *(each for each in others if not (own and each == own.record.agent))]
    inputs = [*(path for each in variants for path in each.sources), *map(Path, given)]
    page = default_page(Path(run)) if isinstance(report, bool) else Path(report)
    if not page.parent.is_dir():
        raise FmuEnvError(f"There is no folder {page.parent} for {page}.")
    output = Output(page, "a report", own.identity if own else Path(run).name)
    # In a run's own folder, its report is replaced even if the folder was renamed.
    if report and not (own and page.resolve() == default_page(own.folder).resolve()):
        output.check(inputs, is_page)

    further: Watched = watched_channels if signals is not None else lambda task: {}
    with ExitStack() as stack:
        contestants = entered(given, problem, baselines, stack, progress)
        episodes = [
            (label, each.trace(variant, seed, further, progress))
            for label, each in zip(labels(contestants), contestants, strict=True)
            for variant in variants
        ]
        maps = _maps(contestants[0], episodes[0][1]) if report else []
    best = itertools.cycle(optima([each.run for each in contestants if each.run], variants, seed))
    results = [figures(*episode, optimum) for episode, optimum in zip(episodes, best, strict=False)]
    for group in itertools.batched(results, len(every), strict=True) if changes or sweep else ():
        for result, case in zip(group, every, strict=True):
            result["case"] = case.values
        if sweep:
            mark_worst(group)
    if signals is not None:
        for result, (_, trace), path in zip(
            results, episodes, _signal_files(Path(signals), results), strict=True
        ):
            write_signals(trace, path, inputs)
            result["signals"] = str(path)
    if report:
        from fmu_env.report.evaluation import write_report

        write_report(page, own, episodes, results, maps, output.stamp)
    return results


def default_page(controller: Path) -> Path:
    return controller.with_name(f"{controller.stem}_{REPORT}") if is_fmu(controller) else controller / REPORT


def trips(problem: Problem, cycles: Cycles, repeat: int | None) -> list[Problem]:
    """The task on each cycle alone. Mistakes show here, before anything runs."""
    names = [cycles] if isinstance(cycles, str | PathLike) else cycles
    variants = (
        [problem.on(name, repeat) for name in names] if names else problem.on(None, repeat).each_cycle()
    )
    for variant in variants:
        variant.task()
    return variants


def _task_of(controller: Path, run: Run | None, task: TaskLike | None) -> tuple[Problem, Path]:
    """With the folder for its baselines."""
    if task is not None:
        problem = Problem.load(task)
        return problem, Path("runs", "baselines", f"{problem.file.name}-{TaskCopy(problem).digest[:8]}")
    if not (run or (controller.parent / RECORD).exists()):
        raise FmuEnvError(
            f"Name the task on which {controller} is to run, with --task TASK (task= in Python)."
        )
    run = run or Run(controller.parent)
    return run.problem, run.folder / "baselines"


def _maps(contestant: Contestant, trace: Trace) -> list[Chart]:
    try:
        return policy_maps(contestant.controller, trace) if contestant.controller else []
    except FmuEnvError as error:
        logging.getLogger("fmu_env").warning("The report has no maps of the commands. %s", error)
        return []


def _signal_files(first: Path, results: Sequence[Figures]) -> list[Path]:
    """The others are numbered, and named after their controller and cycle."""
    tags = (
        re.sub(r"\W+", "_", f"{each['controller']} {each['cycle'] or ''}").strip("_") for each in results[1:]
    )
    return [first, *(first.with_stem(f"{first.stem}_{number}_{tag}") for number, tag in enumerate(tags, 2))]
