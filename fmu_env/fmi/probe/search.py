"""Learning by experiment how one FMU must be stepped, separated and reset."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fmu_env.errors import PlantError
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.load import sources
from fmu_env.fmi.load.binaries import LoadError
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.probe import isolation, timing
from fmu_env.fmi.probe.accuracy import Accuracy, finer_plans
from fmu_env.fmi.probe.convergence import PROMISED_ERROR, difference
from fmu_env.fmi.probe.step_size import StepSize
from fmu_env.fmi.probe.trials import FEWEST_TICKS, Script, Trajectory, Trials
from fmu_env.fmi.setup import Choices, InterfaceName, Isolation, SteppingPlan, Wiring

# A script that the plant takes for so long is not given up for a gentler one.
ENOUGH_TICKS = 50
# Searches play the start of a script. Only a slow plant meets the limits in seconds.
SEARCH_TICKS, SEARCH_SECONDS = 400, 3.0
REPLAY_TICKS, REPLAY_SECONDS = 200, 0.5
EPISODE_SECONDS = 20.0
# The FMU's own solver is chosen by the clock, so only where it is clearly faster.
CLEARLY_FASTER, NOTICEABLE_TICK = 0.6, 50e-6
# Seconds for a tick, from which on a faster binary repays its compiling.
WORTH_TUNING = 15e-6

progress = logging.getLogger("fmu_env.progress")


@dataclass(frozen=True)
class Experiment:
    """What the probe is to try."""

    wiring: Wiring
    choices: Choices
    scripts: Sequence[Script]
    """The start of an episode under random commands, from rough to gentle."""
    whole_episodes: Callable[[int], Sequence[Script]]
    """For one of those scripts: all of it, and then episodes with the actions held at their extremes."""
    ticks_within_limits: Callable[[np.ndarray], int]
    """For how long an episode with these outputs would last."""
    kept_plan: Path | None = None
    """Where a run keeps the solver and steps that it was trained with."""


class _Attempt(NamedTuple):
    plan: SteppingPlan
    script: Script
    run: Trajectory


class Probe:
    """With `kept` settings of the solver, it does not search for its own."""

    def __init__(self, plant: Unpacked, experiment: Experiment, kept: dict[str, Any]) -> None:
        self._plant, self._experiment, self._kept = plant, experiment, kept
        self._description, self._name = plant.description, plant.description.path.name
        self._choices = experiment.choices
        self._trials = Trials(plant, experiment.wiring, self._choices.timeout)

    def find_plan(self) -> SteppingPlan:
        errors, interfaces = [], self._interfaces()
        try:
            for interface in interfaces:
                try:
                    plan = self._plan_for(SteppingPlan(interface))
                except PlantError as error:
                    errors.append(error)
                    self._trials.restart()
                else:
                    return self._or_co_simulation(plan) if interface != interfaces[-1] else plan
        finally:
            self._trials.restart()
        raise errors[0]

    def _interfaces(self) -> list[InterfaceName]:
        offered, chosen = self._description.interfaces, self._kept.get("interface", self._choices.interface)
        preferred: tuple[InterfaceName, ...] = (chosen,) if chosen else ("me", "cs")
        usable = [interface for interface in preferred if interface in offered]
        if not usable:
            raise PlantError(
                f"{self._name} offers {' and '.join(offered) or 'only Scheduled Execution'},"
                f" but plant.interface needs {' or '.join(preferred)}."
            )
        return usable

    def _plan_for(self, base: SteppingPlan) -> SteppingPlan:
        try:
            return self._examine(base)
        except LoadError as error:
            if base.build != "own" or not sources.can_build(self._description.path):
                raise
            progress.info("Compiling the sources of %s, whose binary does not load.", self._name)
            try:
                return self._examine(replace(base, build="compiled"))
            except PlantError as second:
                raise PlantError(f"{error}\nIts sources were tried too. {second}") from None

    def _examine(self, base: SteppingPlan) -> SteppingPlan:
        trials, scripts, step = self._trials, self._experiment.scripts, self._experiment.wiring.step
        trials.process_for_each = False
        progress.info("Probing %s: first runs.", self._name)
        step_size = StepSize(self._description, base, step, self._choices)
        scouted, script, run = self._scout(step_size.first_tries, scripts)
        if run.failure and not run.ticks:
            raise PlantError(
                f"{self._name} does not run. {run.failure}{step_size.hint or _advice(run.failure)}"
            )
        index = next(index for index, each in enumerate(scripts) if each is script)
        if not self._choices.repeatable:
            if base.interface == "cs" and step_size.is_open:
                raise PlantError(
                    f"With plant.repeatable = false, no sub-step can be found for {self._name}."
                    " Set `substep` under [plant]."
                )
            alone: Isolation = "process" if self._plant.needs_own_process(base) else "library"
            return replace(
                scouted, isolation=alone, renewal="instantiate", script=index, proved_ticks=run.ticks
            )

        script = self._survivable(scouted, script.first(run.ticks))
        scouted = self._tuned(scouted, script)
        isolation.prove_repeatable(self._plant, trials, scouted, self._for_replays(scouted, script))
        plan = replace(step_size.first, script=index, build=scouted.build)
        if run.has_time_events:
            order = timing.order_tick_events(trials, scouted, script, self._name)
            plan = replace(plan, tick_events=order.tick_events, caveat=order.caveat)
        progress.info("Probing %s: the cheapest solver and step that are accurate.", self._name)
        if self._kept:
            plan = replace(plan, **self._kept)
        else:
            plan = step_size.choose(plan, Accuracy(trials, script, SEARCH_SECONDS), script)
        plan = self._tuned(plan, script) if plan.interface == "cs" else plan
        progress.info("Probing %s: resets, and instances side by side.", self._name)
        plan = isolation.separated(self._plant, trials, plan, self._for_replays(plan, script))
        plan = self._over_whole_episodes(replace(plan, proved_ticks=script.episode.ticks), step_size)
        plan = replace(plan, late_start=timing.starts_late(trials, plan, script))
        if run.failure and run.ticks < min(ENOUGH_TICKS, self._experiment.wiring.episode_ticks // 2):
            caveat = f"{self._name} could only be probed for {run.ticks} steps. {run.failure}"
            return replace(plan, caveat=plan.caveat or caveat)
        return plan

    def _tuned(self, plan: SteppingPlan, script: Script) -> SteppingPlan:
        """The plan with a binary from rewritten sources, if that gives the very same outputs."""
        if plan.build == "tuned" or not sources.can_tune(self._description.path, plan.interface):
            return plan
        own = self._trials.run("alone", plan, script, REPLAY_SECONDS)
        if own.seconds <= WORTH_TUNING * own.ticks:
            return plan
        progress.info("Probing %s: compiling its sources for speed.", self._name)
        with suppress(PlantError):
            run = self._trials.run("alone", tuned := replace(plan, build="tuned"), script.first(own.ticks))
            if np.array_equal(run.outputs, own.outputs):
                return tuned
        return plan

    def _over_whole_episodes(self, plan: SteppingPlan, step_size: StepSize) -> SteppingPlan:
        """Random commands average out, while a trained policy sits at extremes."""
        scripts = self._experiment.whole_episodes(plan.script)
        for number, script in enumerate(scripts):
            progress.info("Probing %s: whole episode %d of %d.", self._name, number + 1, len(scripts))
            accuracy = Accuracy(self._trials, script, EPISODE_SECONDS)
            run = accuracy.run(plan)
            if number and (ticks := self._experiment.ticks_within_limits(run.outputs)) < run.ticks:
                script = script.first(max(ticks, FEWEST_TICKS))
                accuracy = Accuracy(self._trials, script, EPISODE_SECONDS)
            if not number:
                usual = run.outputs
            elif len(usual):
                accuracy = accuracy.as_worst_case(usual)
            # Where no plan converges, the policy may never go. If it does, the audit will tell.
            if not self._kept and not plan.caveat and (result := accuracy.refine(plan)).plan:
                plan = step_size.with_caveat(result.plan, result)
            if number < 3 and len(alone := accuracy.run(plan).outputs) > 1:
                plan = isolation.without_traces(self._trials, plan, script, alone)
        return plan

    def _or_co_simulation(self, plan: SteppingPlan) -> SteppingPlan:
        """The plan, unless the FMU's own solver is as accurate and clearly faster."""
        if plan.fixed_step or plan.caveat or not self._choices.repeatable:
            return plan
        script = self._experiment.scripts[plan.script].first(plan.proved_ticks)
        ours = self._trials.run("alone", plan, script)
        if ours.seconds < NOTICEABLE_TICK * ours.ticks or not ours.ticks:
            return plan
        allowed, base = (
            CLEARLY_FASTER * ours.seconds,
            SteppingPlan("cs", build="compiled" if plan.build == "compiled" else "own"),
        )

        def is_faster(run: Trajectory) -> bool:
            return run.ticks >= ours.ticks and run.seconds < allowed and not run.died

        try:
            first = StepSize(self._description, base, self._experiment.wiring.step, self._choices).first
            for candidate in finer_plans(first):
                run = self._trials.run("scouting", candidate, script, allowed)
                if is_faster(run) and difference(run.outputs, ours.outputs) <= PROMISED_ERROR:
                    theirs = self._plan_for(base)
                    run = self._trials.run("alone", theirs, script, allowed)
                    return theirs if is_faster(run) and not theirs.caveat else plan
                if run.died or run.seconds > allowed / 2 or not run.ticks:
                    break
        except PlantError:
            pass
        return plan

    def _survivable(self, plan: SteppingPlan, script: Script) -> Script:
        """If the perturbed script fails on its first steps, the unperturbed one is used."""
        perturbed = Script(script.disturbance, script.disturbance)
        survived = self._trials.run("scouting", plan, perturbed, SEARCH_SECONDS).ticks
        return Script(
            script.episode, script.disturbance.first(survived) if survived >= FEWEST_TICKS else script.episode
        )

    def _for_replays(self, plan: SteppingPlan, script: Script) -> Script:
        run = self._trials.run("alone", plan, script.first(REPLAY_TICKS), REPLAY_SECONDS)
        return script.first(run.ticks or REPLAY_TICKS)

    def _scout(self, plans: list[SteppingPlan], scripts: Sequence[Script]) -> _Attempt:
        """The roughest script that stirs the plant and that it survives for long, or else the longest run."""
        attempts: list[_Attempt] = []
        for script in scripts:
            attempt = self._longest_run(plans, script)
            run = attempt.run
            if run.moves and (run.ticks >= ENOUGH_TICKS or not run.stopped):
                return attempt
            attempts.append(attempt)
            if run.stopped and run.ticks >= FEWEST_TICKS and _twice([each.run.ticks for each in attempts]):
                break  # It stops at that time, whatever the commands.
        return max(
            attempts, key=lambda each: (each.run.moves and each.run.ticks >= FEWEST_TICKS, each.run.ticks)
        )

    def _longest_run(self, plans: list[SteppingPlan], script: Script) -> _Attempt:
        attempts: list[_Attempt] = []
        for plan in plans:
            run = self._trials.run("scouting", plan, script.first(SEARCH_TICKS), SEARCH_SECONDS)
            attempts.append(_Attempt(plan, script, run))
            no_help = run.ticks and _twice([each.run.ticks for each in attempts])
            if not run.failure or run.died or run.ticks >= ENOUGH_TICKS or no_help:
                break
        return max(attempts, key=lambda each: each.run.ticks)


def _advice(failure: Failure) -> str:
    said = " ".join(failure.log).lower()
    if "licen" in said or "instantiated" in failure.cause:
        return ""
    if re.search(r"\b(open|read|load|find|found)\b.*(\bfile\b|\w\.[a-z]{2,4}\b)|no such file", said):
        return "\nPut the file beside the FMU or the task, or name it in `files` under [plant]."
    # Simulink declares no start values or ranges, and many models are singular where inputs are zero.
    advice = (
        "\nIf these are no operating point, give each action a `start`, and the other inputs under [inputs]."
    )
    return advice if failure.inputs else ""


def _twice(ticks: list[int]) -> bool:
    return len(ticks) >= 2 and ticks[-1] == ticks[-2]
