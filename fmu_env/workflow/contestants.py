"""The controllers of an evaluation: runs, FMUs, and agents that are calibrated for the occasion."""

import itertools
import logging
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fmu_env.controllers.registry import AGENTS, agent_type, check_name, short_name
from fmu_env.envs.problem import Problem
from fmu_env.runs.closed_loop import (
    ClosedLoopController,
    GraphController,
    RecordedCommands,
    Trace,
    Watched,
    drive,
)
from fmu_env.runs.fmu_controller import FmuController
from fmu_env.runs.run import POLICY, RECORD, Run, RunLike
from fmu_env.workflow.progress import probing_bar

if TYPE_CHECKING:
    from fmu_env.controllers.energy.references import Reference


@dataclass(frozen=True)
class Contestant:
    name: str
    path: Path
    run: Run | None
    controller: ClosedLoopController | None
    """None for a reference, which plans each trip."""

    def trace(self, problem: Problem, seed: int, further: Watched, progress: bool) -> Trace:
        if self.controller:
            return drive(problem, self.controller, seed, further)
        assert self.run
        reference, cycles = cast("Reference", self.run.agent()), problem.task().trip.cycles
        with probing_bar(
            f"Planning {self.name}{f' on {cycles[0].name}' if cycles else ''}", progress
        ) as show:
            episode, commands = reference.commands(problem, seed, show)
        return drive(episode, RecordedCommands(commands), seed, further)


def is_fmu(given: RunLike) -> bool:
    return Path(given).suffix.lower() == ".fmu" and not Path(given).is_dir()


def entered(
    given: Sequence[RunLike], problem: Problem, folder: Path, stack: ExitStack, progress: bool
) -> list[Contestant]:
    """`folder` is for the agents' runs. Mistakes show before any of those is calibrated."""
    agents = {index for index, each in enumerate(given) if not (is_fmu(each) or _is_run(each))}
    for index in agents:
        check_name(str(given[index]))
    found = {index: _opened(each, problem, stack) for index, each in enumerate(given) if index not in agents}
    for index in sorted(agents):
        found[index] = _opened(_baseline(problem, str(given[index]), folder, progress), problem, stack)
    return [found[index] for index in range(len(given))]


def labels(contestants: Sequence[Contestant]) -> list[str]:
    """Each name, with as much of its path as tells it from the others of that name."""
    names, paths = [each.name for each in contestants], [each.path.resolve().parts for each in contestants]

    def label(name: str, path: tuple[str, ...]) -> str:
        others = {each for other, each in zip(names, paths, strict=True) if other == name} - {path}
        depth = next(n for n in itertools.count(1) if all(each[-n:] != path[-n:] for each in others))
        return f"{name} ({'/'.join(path[-depth:])})" if others else name

    return [*map(label, names, paths, strict=True)]


def _opened(given: RunLike, problem: Problem, stack: ExitStack) -> Contestant:
    controller: ClosedLoopController | None = None
    if is_fmu(given):
        controller = fmu = stack.enter_context(closing(FmuController(Path(given), problem.file.plant.step)))
        name, run = fmu.name, None
    else:
        name = short_name((run := Run(given)).record.agent)
        if run.record.plant_sha256 != problem.plant.digest:
            logging.getLogger("fmu_env").warning(
                "%s was made for another plant than %s.", run.folder, problem.plant.path
            )
        if (run.folder / POLICY).exists() or run.agent_type.deployable:
            controller = GraphController(run.graph())
    if controller:
        controller.connect(problem.task())
    return Contestant(name, Path(given), run, controller)


def _baseline(problem: Problem, agent: str, baselines: Path, progress: bool) -> Run:
    folder = baselines / agent.replace(":", "-")
    if (folder / RECORD).exists():
        kept = Run(folder)
        old, new = kept.problem.file, problem.file
        if (old.vehicle, old.agents.get(agent)) != (new.vehicle, new.agents.get(agent)):
            shutil.rmtree(folder)
        elif kept.record.finished:
            return kept
    from fmu_env.workflow.train import train

    shown = progress and agent_type(agent, problem.file.folders).deployable
    return train(problem, agent, out=folder, resume=True, progress=shown)


def _is_run(other: RunLike) -> bool:
    return other not in AGENTS and (Path(other) / RECORD).exists()
