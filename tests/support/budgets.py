"""Patches that shrink trainings, studies and plans in this process, so that examples run as printed."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest

from fmu_env.controllers import adp
from fmu_env.controllers.energy import identification
from fmu_env.controllers.registry import agent_name, default_agent
from fmu_env.envs.problem import Problem
from fmu_env.runs.agent_setup import agent_settings
from fmu_env.runs.run import RECORD, Run
from fmu_env.studies import study, trial
from fmu_env.studies.pool import TrialOutcome
from fmu_env.studies.schema import StudyFile
from fmu_env.workflow import demo, train

from .plant_runs import run_plants_here

STEPS = 200
MOST = {"warm_up": 100, "capacity": 1_000, "batch": 8, "updates_per_step": 0.05, "probing_steps": 5_000}


def shrink_budgets(patch):
    _shrink_trainings(patch)
    _shrink_studies(patch)
    _drive_each_cycle_once(patch)
    patch.setattr(identification, "VEHICLE_PASSES", ((0, True, 200, 1e-2),))
    patch.setattr(identification, "TRIP_STEPS", 0)
    patch.setattr(identification, "TRIP_FITS", ((30, 3e-3),))


def _drive_each_cycle_once(patch):
    on = Problem.on
    patch.setattr(Problem, "on", lambda self, cycle=None, repeat=None: on(self, cycle, repeat and 1))


def _small(problem, agent, settings):
    """Options of `train`. An ADP law keeps its budget: it ends in seconds, and fails if it is stopped."""
    if agent in adp.AGENTS:
        return {}
    full = agent_settings(problem, agent, settings).model_dump()
    capped = {name: min(full[name], most) for name, most in MOST.items() if name in full}
    return {"steps": STEPS, "minutes": None, "settings": {**settings, **capped}}


def _shrink_trainings(patch):
    whole = train.train

    def brief(task, agent=None, **options):
        out = options.get("out")
        problem = Problem.load(task)
        begun = Run(out).record.agent if out and Path(out, RECORD).exists() else default_agent(problem.file)
        small = _small(problem, agent_name(agent or begun), options.get("settings") or {})
        return whole(task, agent, **options | small)

    for module in (train, demo):
        patch.setattr(module, "train", brief)


def _shrink_studies(patch):
    """Each value of each axis is trained once, with one seed, and drives one cycle."""
    plan = study.variants

    def diagonal(file):
        return itertools.islice(zip(*map(itertools.cycle, file.axes), strict=False), max(map(len, file.axes)))

    def small_variants(file):
        file.seeds = file.seeds[:1]
        cycles = file.evaluation.cycles
        file.evaluation = file.evaluation.model_copy(update={"cycles": cycles and cycles[:1]})
        return [*map(_small_variant, plan(file))]

    patch.setattr(StudyFile, "combinations", lambda file: diagonal(file) if file.axes else [()])
    patch.setattr(study, "variants", small_variants)
    patch.setattr(study, "run_trials", _run_trials_here)


def _small_variant(variant):
    assert variant.recipe, f"{variant.name}: {variant.error}"
    recipe, training = variant.recipe, variant.recipe.training
    small = _small(recipe.problem, training.agent, training.settings)
    return replace(variant, recipe=replace(recipe, training=training.model_copy(update=small)))


def _run_trials_here(trials, slots):
    """A trial's error is raised, so no script can pass over it."""
    for each in trials:
        with pytest.MonkeyPatch.context() as patch:
            run_plants_here(patch)
            trial._run(each.variant.recipe, each.seed, each.folder, each.start_from)
        yield TrialOutcome(each)
