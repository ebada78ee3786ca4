"""Going on with a run. Every change that would matter to it is refused, by name."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError
from fmu_env.runs.agent_setup import agent_settings, fitted
from fmu_env.runs.run import CHANGEABLE_SETTINGS, Run
from fmu_env.runs.task_copy import REPORTING, TaskCopy, code_digests, code_files
from fmu_env.task.migrations import FORMAT


def reopen(
    folder: Path, problem: Problem, agent: str | None, seed: int | None, given: Mapping[str, Any]
) -> Run:
    run = Run(folder)
    record, own = run.record, TaskCopy(run.problem)
    if agent not in (None, record.agent) or seed not in (None, record.seed):
        raise RunError(
            f"{folder} is a run of {record.agent} with seed {record.seed}, and can only go on as that."
        )
    if record.format == FORMAT and own.digest != record.task_sha256:
        raise RunError(f"The copy of the task in {folder} has changed since the run began. Start a new run.")
    # The agent's class may lie in the run alone.
    problem = problem.changed(folders=(*problem.file.folders, *run.problem.file.folders))
    problem = fitted(problem.as_of_format(record.format), record.agent)
    changes = TaskCopy(problem).changes_since(own)
    if changes := [*changes, *_changed_code(problem, run), *_changed_settings(problem, run, given)]:
        raise RunError(
            f"{problem.file.path} or its files have changed since {folder} began, in {', '.join(changes)}."
            " Start a new run, or go on with the run's own copy:"
            f" fmu-env train {folder} --out {folder} --resume"
        )
    wanted = agent_settings(problem, record.agent, given).model_dump(mode="json")
    changed = {name: wanted[name] for name in given if wanted[name] != record.settings.get(name)}
    if fixed := [name for name in changed if name not in CHANGEABLE_SETTINGS]:
        raise RunError(f"{folder} has another value for '{fixed[0]}', which cannot change within a run.")
    if changed:
        run.update(settings=record.settings | changed)
    reporting = {name: getattr(problem.file, name) for name in REPORTING}
    if any(table != getattr(run.problem.file, name) for name, table in reporting.items()):
        TaskCopy(run.problem.changed(**reporting)).save_table(folder)
    return Run(folder)


def _changed_code(problem: Problem, run: Run) -> list[str]:
    now, then = code_digests(code_files(problem, run.record.agent)), run.record.code_sha256
    return [name for name in now | then if now.get(name) != then.get(name)] if run.record.format > 1 else []


def _changed_settings(problem: Problem, run: Run, given: Mapping[str, Any]) -> Iterator[str]:
    """Those that the task's [agents] table now gives otherwise."""
    conversion = run.problem.file.conversion
    for agent in filter(None, (run.record.agent, conversion.second_agent if conversion else None)):
        now, then = (
            agent_settings(each, agent, {}).model_dump(mode="json") for each in (problem, run.problem)
        )
        used = run.record.settings if agent == run.record.agent else then
        for name in now.keys() - given.keys() - set(CHANGEABLE_SETTINGS):
            if now[name] not in (then[name], used.get(name)):
                yield f"agents.{agent}.{name}"
