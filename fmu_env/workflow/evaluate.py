"""Running a trained controller on its plant, beside others."""

import itertools
import logging
import shutil
import sys
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fmu_env.controllers.registry import AGENTS, agent_type, check_name
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError
from fmu_env.workflow.closed_loop import GraphController, Replay, Trace, drive
from fmu_env.workflow.figures import Figures, figures
from fmu_env.workflow.run import POLICY, RECORD, Run, RunLike

if TYPE_CHECKING:
    from fmu_env.controllers.classical.references import Dp, Reference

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
    variants = trips(run.problem, cycles, repeat)
    page = run.folder / REPORT if isinstance(report, bool) else Path(report)
    if not page.parent.is_dir():
        raise FmuEnvError(f"There is no folder {page.parent} for {page}.")
    others = (
        [name.strip() for name in against.split(",") if name.strip()] if isinstance(against, str) else against
    )
    wanted = [other for other in others if other != run.record.agent]
    for name in itertools.filterfalse(_is_run, wanted):
        check_name(str(name))
    contenders = [run, *(rival(run, other, progress) for other in wanted)]

    episodes = [
        (contender.record.agent, trace)
        for contender in contenders
        for trace in traces(contender, variants, seed, progress)
    ]
    dp = next((each.agent() for each in contenders if each.record.agent == "dp"), None)
    optima = [cast("Dp", dp).optimum(problem, seed) if dp else None for problem in variants]
    results = [figures(*episode, optimum) for episode, optimum in zip(episodes, itertools.cycle(optima))]
    if report:
        from fmu_env.workflow.report.evaluation import write_report

        write_report(page, run, episodes, results)
    return results


def traces(contender: Run, variants: Sequence[Problem], seed: int, progress: bool) -> Iterator[Trace]:
    if (contender.folder / POLICY).exists() or agent_type(contender.record.agent).deployable:
        controller = GraphController(contender.graph())
        yield from (drive(problem, controller, seed) for problem in variants)
        return
    reference = cast("Reference", contender.agent())
    for problem in variants:
        if progress:
            trip = problem.task().trip.cycles
            print(
                f"Planning {contender.record.agent}{f' on {trip[0].name}' if trip else ''}.", file=sys.stderr
            )
        episode, commands = reference.commands(problem, seed)
        yield drive(episode, Replay(commands), seed)


def trips(problem: Problem, cycles: Cycles, repeat: int | None) -> list[Problem]:
    """The task on each cycle alone. Mistakes show here, before anything runs."""
    names = [cycles] if isinstance(cycles, str | PathLike) else cycles
    variants = (
        [problem.on(name, repeat) for name in names] if names else problem.on(None, repeat).each_cycle()
    )
    for variant in variants:
        variant.task()
    return variants


def rival(run: Run, other: RunLike, progress: bool) -> Run:
    """Another run, or an agent that is calibrated on this run's task."""
    if _is_run(other):
        if (found := Run(other)).record.plant_sha256 != run.record.plant_sha256:
            logging.getLogger("fmu_env").warning("%s was made for another plant than %s.", other, run.folder)
        return found
    folder = run.folder / "baselines" / (name := str(other))
    if (folder / RECORD).exists():
        kept = Run(folder)
        old, new = (each.problem.origin.file for each in (kept, run))
        if (old.vehicle, old.agents.get(name)) != (new.vehicle, new.agents.get(name)):
            shutil.rmtree(folder)
        elif kept.record.finished:
            return kept
    from fmu_env.workflow.train import train

    shown = progress and agent_type(name).deployable
    return train(run.problem, name, out=folder, resume=True, progress=shown)


def _is_run(other: RunLike) -> bool:
    return other not in AGENTS and (Path(other) / RECORD).exists()
