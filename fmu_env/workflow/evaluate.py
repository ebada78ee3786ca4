"""Running a trained controller on its plant, beside others."""

import itertools
import logging
import shutil
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fmu_env.controllers.energy.completion import correctable
from fmu_env.controllers.registry import AGENTS, agent_type, check_name, short_name
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError
from fmu_env.report.figures import Figures, figures
from fmu_env.report.page import is_page
from fmu_env.runs.closed_loop import GraphController, RecordedCommands, Trace, drive
from fmu_env.runs.outputs import Output
from fmu_env.runs.run import POLICY, RECORD, Run, RunLike
from fmu_env.vehicles.dp_gap import optima
from fmu_env.workflow.progress import probing_bar

if TYPE_CHECKING:
    from fmu_env.controllers.energy.references import Reference

REPORT = "report.html"
type Cycles = Sequence[str | PathLike[str]] | str | None


def evaluate(
    run: RunLike,
    cycles: Cycles = None,
    *,
    repeat: int | None = None,
    against: Sequence[RunLike] | str = (),
    seed: int = 0,
    report: bool | str | PathLike[str] = True,
    progress: bool = False,
) -> list[Figures]:
    """The figures of each controller on each cycle, the run's own first.

    Args:
        cycles: built-in names or files. By default, those of the task.
        repeat: how often each cycle is driven. By default, as in the task.
        against: other runs, or agents' names. An agent is calibrated once, into the run's folder.
            With "dp" among them, each valid run gets its gap to the optimum.
        seed: draws the task's random parameters, alike for every controller.
        report: the HTML page to write, or False. By default, report.html in the run's folder.
        progress: say on standard error what is being done.
    """
    run = Run(run)
    variants = trips(correctable(run.problem), cycles, repeat)
    page = run.folder / REPORT if isinstance(report, bool) else Path(report)
    if not page.parent.is_dir():
        raise FmuEnvError(f"There is no folder {page.parent} for {page}.")
    output = Output(page, "a report", run.identity)
    # In a run's own folder, its report is replaced even if the folder was renamed.
    if report and page.resolve() != (run.folder / REPORT).resolve():
        output.check([path for each in variants for path in each.sources], is_page)
    others = (
        [name.strip() for name in against.split(",") if name.strip()] if isinstance(against, str) else against
    )
    wanted = [other for other in others if other != run.record.agent]
    for name in itertools.filterfalse(_is_run, wanted):
        check_name(str(name))
    runs = [run, *(baseline(run, other, progress) for other in wanted)]

    episodes = [
        (label, trace)
        for label, each in zip(labels(runs), runs, strict=True)
        for trace in traces(each, variants, seed, progress)
    ]
    best = itertools.cycle(optima(runs, variants, seed))
    results = [figures(*episode, optimum) for episode, optimum in zip(episodes, best, strict=False)]
    if report:
        from fmu_env.report.evaluation import write_report

        write_report(page, run, episodes, results, output.stamp)
    return results


def labels(runs: Sequence[Run]) -> list[str]:
    """Each run's agent, with as much of its folder's path as tells it from the others of that agent."""
    names, paths = (
        [short_name(each.record.agent) for each in runs],
        [each.folder.resolve().parts for each in runs],
    )

    def label(name: str, path: tuple[str, ...]) -> str:
        others = {each for other, each in zip(names, paths, strict=True) if other == name} - {path}
        depth = next(n for n in itertools.count(1) if all(each[-n:] != path[-n:] for each in others))
        return f"{name} ({'/'.join(path[-depth:])})" if others else name

    return [*map(label, names, paths, strict=True)]


def traces(run: Run, variants: Sequence[Problem], seed: int, progress: bool) -> Iterator[Trace]:
    if (run.folder / POLICY).exists() or run.agent_type.deployable:
        controller = GraphController(run.graph())
        yield from (drive(problem, controller, seed) for problem in variants)
        return
    reference = cast("Reference", run.agent())
    for problem in variants:
        cycles = problem.task().trip.cycles
        with probing_bar(
            f"Planning {run.record.agent}{f' on {cycles[0].name}' if cycles else ''}", progress
        ) as show:
            episode, commands = reference.commands(problem, seed, show)
        yield drive(episode, RecordedCommands(commands), seed)


def trips(problem: Problem, cycles: Cycles, repeat: int | None) -> list[Problem]:
    """The task on each cycle alone. Mistakes show here, before anything runs."""
    names = [cycles] if isinstance(cycles, str | PathLike) else cycles
    variants = (
        [problem.on(name, repeat) for name in names] if names else problem.on(None, repeat).each_cycle()
    )
    for variant in variants:
        variant.task()
    return variants


def baseline(run: Run, other: RunLike, progress: bool) -> Run:
    """Another run, or an agent that is calibrated on this run's task."""
    if _is_run(other):
        if (found := Run(other)).record.plant_sha256 != run.record.plant_sha256:
            logging.getLogger("fmu_env").warning("%s was made for another plant than %s.", other, run.folder)
        return found
    name = str(other)
    folder = run.folder / "baselines" / name.replace(":", "-")
    if (folder / RECORD).exists():
        kept = Run(folder)
        old, new = (each.problem.file for each in (kept, run))
        if (old.vehicle, old.agents.get(name)) != (new.vehicle, new.agents.get(name)):
            shutil.rmtree(folder)
        elif kept.record.finished:
            return kept
    from fmu_env.workflow.train import train

    shown = progress and agent_type(name, run.problem.file.folders).deployable
    return train(run.problem, name, out=folder, resume=True, progress=shown)


def _is_run(other: RunLike) -> bool:
    return other not in AGENTS and (Path(other) / RECORD).exists()
