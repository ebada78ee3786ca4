"""Running a trained controller on its plant, beside others."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from fmu_env.controllers.registry import AGENTS, agent_type
from fmu_env.envs.problem import Problem
from fmu_env.workflow.closed_loop import GraphController, Trace, drive
from fmu_env.workflow.figures import Figures, figures
from fmu_env.workflow.run import RECORD, Run, RunLike

Cycles = Sequence[str | PathLike[str]] | str | None


def evaluate(
    run: RunLike,
    cycles: Cycles = None,
    *,
    repeat: int | None = None,
    against: Sequence[RunLike] | str = (),
    seed: int = 0,
    progress: bool = False,
) -> list[Figures]:
    """The figures of each controller on each cycle, the run's own first.

    Args:
        cycles: built-in names or files. By default, those of the task.
        repeat: how often each cycle is driven. By default, as in the task.
        against: other runs, or agents' names. An agent is calibrated once, into the run's folder.
        seed: draws the task's random parameters, alike for every controller.
    """
    return [figures(name, trace) for name, trace in traces(run, cycles, repeat, against, seed, progress)]


def traces(
    run: RunLike,
    cycles: Cycles,
    repeat: int | None,
    against: Sequence[RunLike] | str,
    seed: int,
    progress: bool,
) -> Iterator[tuple[str, Trace]]:
    run = Run(run)
    variants = trips(run.problem, cycles, repeat)
    others = against.split(",") if isinstance(against, str) else against
    for contender in [run, *(rival(run, other, progress) for other in others)]:
        controller = GraphController(contender.graph())
        for problem in variants:
            yield contender.record.agent, drive(problem, controller, seed)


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
    if other not in AGENTS and (Path(other) / RECORD).exists():
        return Run(other)
    agent_type(name := str(other).strip())
    folder = run.folder / "baselines" / name
    if (folder / RECORD).exists() and Run(folder).record.finished:
        return Run(folder)
    from fmu_env.workflow.train import train

    return train(run.problem, name, seed=run.record.seed, out=folder, resume=True, progress=progress)
