"""The variants of a study, each checked and named by its content, and their trials."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fmu_env.catalog import builtin_tasks
from fmu_env.controllers.registry import DEFAULT_AGENT, default_agent
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError, TaskError
from fmu_env.runs.agent_setup import agent_settings
from fmu_env.runs.start import start_of
from fmu_env.runs.task_copy import TaskCopy, code_files
from fmu_env.studies.overrides import overridden
from fmu_env.studies.schema import Choice, Evaluation, StudyFile, TrainingOptions
from fmu_env.studies.start import find_start
from fmu_env.task.reading import anchor_files, anchored, read_task_tables
from fmu_env.task.schema import TaskFile
from fmu_env.task.tables import validate
from fmu_env.workflow.evaluate import trips

TRIALS = "trials"
MAX_NAME = 40


@dataclass(frozen=True)
class Recipe:
    """All that decides a variant's runs and results, but for the seed."""

    problem: Problem
    training: TrainingOptions
    evaluation: Evaluation
    training_digest: str
    evaluation_digest: str
    study_folder: Path


@dataclass(frozen=True)
class Variant:
    name: str
    labels: dict[str, str]
    recipe: Recipe | None
    error: str | None = None
    """Why there is no recipe."""


@dataclass(frozen=True)
class Trial:
    variant: Variant
    seed: int
    folder: Path | None
    start_from: Path | None = None
    error: str | None = None
    """Why there is no folder."""


def variants(study: StudyFile) -> list[Variant]:
    """A variant with a mistake carries its message. If all have one, it is raised."""
    found = []
    for choices in study.combinations():
        name = ", ".join(choice.title for choice in choices) or study.path.stem
        labels = {choice.axis: choice.label for choice in choices}
        try:
            found.append(Variant(name, labels, _recipe(study, [Choice("", "", study.base), *choices])))
        except FmuEnvError as error:
            found.append(Variant(name, labels, None, str(error)))
    if all(variant.error for variant in found):
        first = found[0]
        raise TaskError(f"{study.path}: {f'{first.name}: ' if first.labels else ''}{first.error}")
    if len({variant.name for variant in found}) < len(found):
        raise TaskError(f"{study.path}: sweep: two variants have one name. Change a label.")
    return found


def trials(study_variants: Sequence[Variant], seeds: Sequence[int], out: Path) -> Iterator[Trial]:
    """A folder's name ends in its recipe's digest, so a changed study keeps just the runs that still hold."""
    folders = {folder.name.rpartition("-")[2]: folder for folder in sorted((out / TRIALS).glob("*"))}
    for variant in study_variants:
        folder = None
        if variant.recipe:
            digest = variant.recipe.training_digest
            slug = re.sub(r"[^a-z0-9]+", "-", variant.name.lower())[:MAX_NAME].strip("-") or "variant"
            folder = folders.setdefault(digest, out / TRIALS / f"{slug}-{digest}")
        yield from (_trial(variant, seed, folder) for seed in seeds)


def _trial(variant: Variant, seed: int, folder: Path | None) -> Trial:
    """One that starts from a run is named after that run's checkpoint too."""
    if not (folder and (recipe := variant.recipe)):
        return Trial(variant, seed, None, error=variant.error)
    if not (pattern := recipe.training.start_from):
        return Trial(variant, seed, folder / f"seed-{seed}")
    try:
        agent = recipe.training.agent or DEFAULT_AGENT
        source = find_start(pattern, recipe.study_folder, agent, seed, variant.labels)
        digest = start_of(source).checkpoint_sha256[:10]
    except FmuEnvError as error:
        return Trial(variant, seed, None, error=f"start_from: {error}")
    return Trial(variant, seed, folder / f"seed-{seed}-from-{digest}", source.folder)


def _recipe(study: StudyFile, choices: Sequence[Choice]) -> Recipe:
    folder = study.path.resolve().parent
    names = [choice.override["task"] for choice in choices if "task" in choice.override]
    if not (names and isinstance(name := names[-1], str)):
        raise TaskError("task: name a task file or a built-in task.")
    base = Problem.load(name if name in builtin_tasks() else folder / name).file
    # The file is read again, since its presets are needed by name.
    original = read_task_tables(base.path, overridden(read_task_tables(base.path), choices).get("reward"))
    table = overridden(original, choices)
    own = {key: table.pop(key) for key in TrainingOptions.known_keys() if key in table}
    training = validate(TrainingOptions, own, "")
    anchor_files(table, original, folder)
    folders = tuple(dict.fromkeys([*base.folders, folder]))
    problem = Problem(validate(TaskFile, table, "").changed(path=base.path, name=base.name, folders=folders))

    # Studies compare rewards and conversions, of which a hybrid's default agent takes no notice.
    default = DEFAULT_AGENT if problem.file.reward else default_agent(problem.file)
    training = training.changed(agent=training.agent or default)

    cycles = [anchored(cycle, folder) for cycle in study.evaluation.cycles or ()]
    evaluation = study.evaluation.model_copy(update={"cycles": cycles or None})
    driven = [
        column.tobytes()
        for trip in trips(problem, evaluation.cycles, evaluation.repeat)
        for cycle in trip.task().trip.cycles
        for column in (cycle.time, *cycle.columns.values())
    ]
    asked = "".join([study.evaluation.model_dump_json(), *map(repr, problem.file.metrics.items())])
    return Recipe(
        problem,
        training,
        evaluation,
        _training_digest(problem, training),
        _digest(asked.encode(), *driven),
        folder,
    )


def _training_digest(problem: Problem, training: TrainingOptions) -> str:
    agent, file = training.agent or DEFAULT_AGENT, problem.file
    settings = agent_settings(problem, agent, training.settings).model_dump(mode="json")
    second = file.agents.get(file.conversion.second_agent or "") if file.conversion else None
    facts: list[object] = [
        TaskCopy(problem).digest,
        agent,
        settings,
        second,
        training.steps,
        training.minutes,
    ]
    # Trials of format 1 held their inputs and started at time 0. They stand only where that is the same.
    if (followed := problem.task().followed) or problem.start_time:
        facts += [*followed, problem.start_time]
    facts += [training.start_from] if training.start_from else []
    code = (path.read_bytes() for path in code_files(problem, agent).values())
    return _digest(json.dumps(facts, sort_keys=True, default=str).encode(), *code)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:10]
