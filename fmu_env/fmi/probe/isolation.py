"""The cheapest ways to keep a plant's instances apart and to reset them.

No way is safe for every FMU, and their descriptions cannot be believed. So a scripted episode is replayed
under each shortcut, and a shortcut is taken only if the outputs stay the same, bit for bit.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fmu_env.errors import PlantError
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.probe.trials import Script, Trial, Trials
from fmu_env.fmi.setup import SteppingPlan

# FMUs of these tools carry traces over, but after too few episodes for a probe to be sure of meeting one.
STALE_AFTER_RESET = ("maplesim", "fmi kit", "20-sim")
STALE_IN_A_NEW_INSTANCE = ("maplesim",)


def prove_repeatable(plant: Unpacked, trials: Trials, plan: SteppingPlan, script: Script) -> None:
    """Some plants leave traces in their process. Their trials then each get a new one."""
    if _Comparison(trials, plan, script).is_exact("after_another"):
        return
    trials.process_for_each = True
    if not _Comparison(trials, plan, script).is_exact("alone"):
        raise PlantError(
            f"{plant.description.path.name} gives different results for the same inputs, even in a new"
            " process, so nothing can be proved about its accuracy or its resets. Give its random seed a"
            " fixed value under [parameters], or accept this with `repeatable = false` and a `substep`"
            " under [plant]."
        )


def separated(plant: Unpacked, trials: Trials, plan: SteppingPlan, script: Script) -> SteppingPlan:
    is_exact = _Comparison(trials, safest := _safest(plan), script).is_exact
    made_by = plant.description.made_by
    resets = not made_by(*STALE_AFTER_RESET) and is_exact("after_another", resets=True)
    plan = replace(safest, resets=resets)
    if not made_by(*STALE_IN_A_NEW_INSTANCE) and is_exact("after_another", renewal="instantiate"):
        plan = replace(plan, renewal="instantiate")
    elif trials.process_for_each:
        plan = replace(plan, renewal="restart")
    if trials.process_for_each or plant.needs_own_process(plan):
        return replace(plan, isolation="process")

    # Only OpenModelica's instances are known to keep their state to themselves. A probe of limited
    # length could miss a global in any other FMU, so those get a library each.
    may_share = plant.description.from_openmodelica and resets and plan.renewal == "instantiate"
    if may_share and is_exact("beside_another", isolation="shared", resets=True, renewal="instantiate"):
        return replace(plan, isolation="shared")
    apart = is_exact("beside_another", resets=resets, renewal=plan.renewal)
    return replace(plan, isolation="library" if apart else "process")


def without_traces(trials: Trials, plan: SteppingPlan, script: Script, alone: np.ndarray) -> SteppingPlan:
    """The plan, or the next safer one under which the episode gives the outputs that it gave `alone`."""
    while plan.renewal != "restart" or plan.resets:
        run = trials.run("among_others", plan, script.first(len(alone) - 1))
        if run.died or np.array_equal(run.outputs, alone):
            break
        after = trials.run("among_others", replace(plan, isolation="process"), script.first(len(alone) - 1))
        if np.array_equal(after.outputs, alone):
            plan = replace(plan, isolation="library" if plan.isolation == "shared" else "process")
        else:
            plan = safer_start(plan)
    return plan


def safer_start(plan: SteppingPlan) -> SteppingPlan:
    isolation = "library" if plan.isolation == "shared" else plan.isolation
    if plan.resets:
        return replace(plan, resets=False, isolation=isolation)
    if plan.renewal == "instantiate":
        return replace(plan, renewal="reload", isolation=isolation)
    return replace(plan, renewal="restart", isolation="process")


def _safest(plan: SteppingPlan) -> SteppingPlan:
    return replace(plan, isolation="library", resets=False, renewal="reload")


class _Comparison:
    """Of trials with the run of a lone instance in a library of its own."""

    def __init__(self, trials: Trials, plan: SteppingPlan, script: Script) -> None:
        self._trials, self._plan, self._script = trials, plan, script
        self._reference = cache(lambda ticks: trials.run("alone", plan, script.first(ticks)))

    def is_exact(self, trial: Trial, **changes: Any) -> bool:
        """A crash may be chance, so shorter scripts follow it."""
        for ticks in dict.fromkeys(max(1, self._script.episode.ticks // share) for share in (1, 8, 64)):
            reference = self._reference(ticks)
            run = self._trials.run(trial, replace(self._plan, **changes), self._script.first(ticks))
            if not (reference.died or run.died):
                return np.array_equal(reference.outputs, run.outputs)
        return False
