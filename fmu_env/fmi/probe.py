"""Learning by experiment how one FMU must be stepped, separated and reset.

No way is safe for every FMU, and their descriptions cannot be believed. So a scripted episode is replayed
under each shortcut, and a shortcut is taken only if the outputs stay the same, bit for bit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fmu_env.errors import PlantError
from fmu_env.fmi.accuracy import Accuracy
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.setup import Choices, Handling, InterfaceName, Wiring
from fmu_env.fmi.trials import FEWEST_TICKS, Script, Trajectory, Trial, Trials
from fmu_env.fmi.unpacked import Unpacked

# A script that the plant takes for so long is not given up for a gentler one.
ENOUGH_TICKS = 50
# FMUs of these tools carry traces over, but after too few episodes for a probe to be sure of meeting one.
STALE_AFTER_RESET = ("maplesim", "fmi kit", "20-sim")
STALE_IN_A_NEW_INSTANCE = ("maplesim",)


class _Attempt(NamedTuple):
    level: Handling
    script: Script
    run: Trajectory


class Probe:
    def __init__(self, plant: Unpacked, wiring: Wiring, choices: Choices) -> None:
        self._description, self._name = plant.description, plant.description.path.name
        self._step, self._choices = wiring.step, choices
        self._trials = Trials(plant, wiring, choices.timeout)

    def find_handling(self, scripts: Sequence[Script], ticks: int) -> Handling:
        """`scripts` go from rough to gentle, and `ticks` is the length of a real episode."""
        errors = []
        for interface in self._interfaces():
            try:
                return self._handle(interface, scripts, ticks)
            except PlantError as error:
                errors.append(error)
            finally:
                self._trials.restart()
        raise errors[0]

    def _interfaces(self) -> list[InterfaceName]:
        offered, chosen = self._description.interfaces, self._choices.interface
        preferred: tuple[InterfaceName, ...] = (chosen,) if chosen else ("me", "cs")
        usable = [interface for interface in preferred if interface in offered]
        if not usable:
            raise PlantError(
                f"{self._name} offers {' and '.join(offered) or 'only Scheduled Execution'},"
                f" but plant.interface needs {' or '.join(preferred)}."
            )
        return usable

    def _handle(self, interface: InterfaceName, scripts: Sequence[Script], ticks: int) -> Handling:
        self._trials.process_for_each = False
        accuracy = Accuracy(self._description, interface, self._step, self._choices, self._trials)
        level, script, run = self._scout(accuracy.first_tries, scripts)
        if run.failure and not run.ticks:
            raise PlantError(
                f"{self._name} does not run. {run.failure}{accuracy.hint or _advice(run.failure)}"
            )
        chosen = next(index for index, each in enumerate(scripts) if each is script)
        if not self._choices.repeatable:
            if interface == "cs" and len(accuracy.levels) > 1:
                raise PlantError(
                    f"With plant.repeatable = false, no sub-step can be found for {self._name}."
                    " Set `substep` under [plant]."
                )
            return replace(level, renewal="instantiate", script=chosen, proved_ticks=run.ticks)

        # A disturbance that fails at once gives way to the episode itself, which is then out of phase.
        script = script.first(run.ticks)
        survived = self._trials.run("scouting", level, Script(script.disturbance, script.disturbance)).ticks
        disturbance = script.disturbance.first(survived) if survived >= FEWEST_TICKS else script.episode
        script = Script(script.episode, disturbance)
        self._prove_repeatable(level, script)
        handling = self._separate(replace(accuracy.choose(script, ticks), script=chosen), script)
        if run.failure and run.ticks < min(ENOUGH_TICKS, ticks // 2) and not handling.caveat:
            caveat = f"{self._name} could only be probed for {run.ticks} steps. {run.failure}"
            return replace(handling, caveat=caveat)
        return handling

    def _scout(self, levels: list[Handling], scripts: Sequence[Script]) -> _Attempt:
        """The roughest script that stirs the plant and that it survives for long, or else the longest run."""
        attempts: list[_Attempt] = []
        for script in scripts:
            attempt = self._longest_run(levels, script)
            run = attempt.run
            if run.moves and (run.ticks >= ENOUGH_TICKS or not run.stopped):
                return attempt
            attempts.append(attempt)
            if run.stopped and run.ticks >= FEWEST_TICKS and _twice([each.run.ticks for each in attempts]):
                break  # It stops at that time, whatever the commands.
        return max(
            attempts, key=lambda each: (each.run.moves and each.run.ticks >= FEWEST_TICKS, each.run.ticks)
        )

    def _longest_run(self, levels: list[Handling], script: Script) -> _Attempt:
        attempts: list[_Attempt] = []
        for level in levels:
            run = self._trials.run("scouting", level, script)
            attempts.append(_Attempt(level, script, run))
            no_help = run.ticks and _twice([each.run.ticks for each in attempts])
            if not run.failure or run.died or run.ticks >= ENOUGH_TICKS or no_help:
                break
        return max(attempts, key=lambda each: each.run.ticks)

    def _prove_repeatable(self, handling: Handling, script: Script) -> None:
        """Some plants leave traces in their process. Their trials then each get a new one."""
        if _Replay(self._trials, handling, script).is_exact("after_another"):
            return
        self._trials.process_for_each = True
        if not _Replay(self._trials, handling, script).is_exact("alone"):
            raise PlantError(
                f"{self._name} gives different results for the same inputs, even in a new process, so"
                " nothing can be proved about its accuracy or its resets. Give its random seed a fixed value"
                " under [parameters], or accept this with `repeatable = false` and a `substep` under [plant]."
            )

    def _separate(self, handling: Handling, script: Script) -> Handling:
        """Choose the cheapest ways to keep instances apart and to reset them."""
        script = script.first(self._trials.run("hurried", handling, script).ticks or script.episode.ticks)
        is_exact = _Replay(self._trials, handling, script).is_exact
        made_by = self._description.made_by
        resets = not made_by(*STALE_AFTER_RESET) and is_exact("after_another", resets=True)
        if not made_by(*STALE_IN_A_NEW_INSTANCE) and is_exact("after_another", renewal="instantiate"):
            handling = replace(handling, renewal="instantiate")
        elif self._trials.process_for_each:
            handling = replace(handling, renewal="restart")
        handling = replace(handling, resets=resets, proved_ticks=script.episode.ticks)
        if self._trials.process_for_each:
            return replace(handling, isolation="process")

        # Only OpenModelica's instances are known to keep their state to themselves. A probe of limited
        # length could miss a global in any other FMU, so those get a library each.
        may_share = self._description.from_openmodelica and resets and handling.renewal == "instantiate"
        if may_share and is_exact("beside_another", isolation="shared", resets=True, renewal="instantiate"):
            return replace(handling, isolation="shared")
        apart = is_exact("beside_another", resets=resets, renewal=handling.renewal)
        return replace(handling, isolation="library" if apart else "process")


class _Replay:
    """Compares trials with the run of a lone instance in a library of its own."""

    def __init__(self, trials: Trials, handling: Handling, script: Script) -> None:
        self._trials, self._handling, self._script = trials, handling, script
        self._reference = cache(lambda ticks: trials.run("alone", handling, script.first(ticks)))

    def is_exact(self, trial: Trial, **changes: Any) -> bool:
        """A crash may be chance, so shorter scripts follow it."""
        for ticks in dict.fromkeys(max(1, self._script.episode.ticks // share) for share in (1, 8, 64)):
            reference = self._reference(ticks)
            run = self._trials.run(trial, replace(self._handling, **changes), self._script.first(ticks))
            if not (reference.died or run.died):
                return np.array_equal(reference.outputs, run.outputs)
        return False


def _advice(failure: Failure) -> str:
    """Simulink declares no start values or ranges, and many models are singular where inputs are zero."""
    if not failure.inputs:
        return ""
    return (
        "\nIf these are no operating point, give each action a `start`, and the other inputs under [inputs]."
    )


def _twice(ticks: list[int]) -> bool:
    return len(ticks) >= 2 and ticks[-1] == ticks[-2]
