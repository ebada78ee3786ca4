"""Learning by experiment how one FMU must be stepped, separated and reset.

No way is safe for every FMU, and their descriptions cannot be believed. So a scripted episode is replayed
under each shortcut, and a shortcut is taken only if the outputs stay the same, bit for bit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fmu_env.clock import whole_steps
from fmu_env.errors import PlantError
from fmu_env.fmi.convergence import ALLOWED_ERROR, REFINEMENT, converge, deviations
from fmu_env.fmi.setup import DEFAULT_TOLERANCE, Choices, Handling, InterfaceName, Wiring
from fmu_env.fmi.trials import FEWEST_TICKS, Episode, Script, Trajectory, Trial, Trials
from fmu_env.fmi.unpacked import Unpacked

CO_SIMULATION_LEVELS = 10
MODEL_EXCHANGE_LEVELS = 6
TIGHTEST_TOLERANCE = 1e-11


class Probe:
    def __init__(self, plant: Unpacked, wiring: Wiring, choices: Choices) -> None:
        self._description, self._name = plant.description, plant.description.path.name
        self._step, self._choices = wiring.step, choices
        self._trials = Trials(plant, wiring, choices.timeout)
        self._fresh_process_for_each = False

    def find_handling(self, scripts: Sequence[Script], ticks: int) -> Handling:
        """`scripts` go from rough to gentle, and `ticks` is the length of a real episode."""
        errors = []
        try:
            for interface in self._interfaces():
                try:
                    return self._handle(interface, scripts, ticks)
                except PlantError as error:
                    errors.append(error)
                    self._trials.restart()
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
        levels = self._levels(interface)
        own = self._own_level(levels[0])
        # An explicit method that blows up at one sub-step may still run at a finer one.
        handling, script = self._survivable(list(dict.fromkeys([levels[0], *own, *levels[3::3]])), scripts)
        if not self._choices.repeatable:
            return replace(handling, resets=True, renewal="instantiate")
        self._prove_repeatable(handling, script)
        if len(levels) > 1:
            handling = self._converged(levels, own, script, ticks)
        elif interface == "cs" and handling.substeps > 1 and not self._choices.substep:
            handling = self._in_one_call(handling, script)
        return self._separate(handling, script)

    def _levels(self, interface: InterfaceName) -> list[Handling]:
        """The handlings to choose from, coarsest first. One alone is a decision already made."""
        choices, declared = self._choices, self._description.experiment("tolerance")
        tolerance = choices.tolerance or min(DEFAULT_TOLERANCE, max(declared or 1, TIGHTEST_TOLERANCE))
        coarsest = Handling(interface, tolerance=tolerance)
        if choices.substep:
            return [replace(coarsest, substeps=self._substeps(choices.substep, "plant.substep"))]
        if interface == "me" and choices.tolerance:
            return [coarsest]
        if interface == "me":
            return [
                Handling("me", REFINEMENT**level, max(tolerance / 10**level, TIGHTEST_TOLERANCE))
                for level in range(MODEL_EXCHANGE_LEVELS)
            ]
        if fixed := self._description.fixed_step:
            return [replace(coarsest, substeps=self._substeps(fixed, f"the fixed step of {self._name}"))]
        return [replace(coarsest, substeps=REFINEMENT**level) for level in range(CO_SIMULATION_LEVELS)]

    def _substeps(self, substep: float, source: str) -> int:
        if count := whole_steps(self._step, substep):
            return count
        raise PlantError(f"plant.step is {self._step:g} s, which is no multiple of {source}, {substep:g} s.")

    def _own_level(self, coarsest: Handling) -> list[Handling]:
        """The step that the exporter suggests, which may be a fixed step that it does not declare."""
        suggested = self._description.experiment("stepSize")
        decided = coarsest.interface == "me" or self._choices.substep or self._description.fixed_step
        # OpenModelica's is only an output interval.
        if decided or not suggested or self._description.from_openmodelica:
            return []
        count = whole_steps(self._step, suggested)
        return [replace(coarsest, substeps=count)] if count else []

    def _run(self, trial: Trial, handling: Handling, script: Script) -> Trajectory:
        if self._fresh_process_for_each:
            self._trials.restart()
        return self._trials.run(trial, handling, script)

    def _survivable(self, levels: list[Handling], scripts: Sequence[Script]) -> tuple[Handling, Script]:
        """The roughest script that the plant can take, cut short of its failures and to a bearable time."""
        failures = []
        for script in scripts:
            for level in levels:
                run = self._run("hurried", level, script)
                if run.failure is None or run.ticks >= FEWEST_TICKS or (run.ticks and script is scripts[-1]):
                    disturbance = self._survivable_part(level, script.disturbance.first(run.ticks))
                    return level, Script(script.episode.first(run.ticks), disturbance)
                failures.append(run.failure)
                if run.died:
                    break
        suggested = self._description.experiment("stepSize")
        hint = ""
        if suggested and levels[0].interface == "cs" and not whole_steps(self._step, suggested):
            hint = f"\nplant.step is {self._step:g} s, which is no multiple of the FMU's own {suggested:g} s."
        raise PlantError(f"{self._name} does not run. {failures[0]}{hint}")

    def _survivable_part(self, handling: Handling, episode: Episode) -> Episode:
        return episode.first(self._run("hurried", handling, Script(episode, episode)).ticks)

    def _agree(self, first: tuple[Trial, Handling], second: tuple[Trial, Handling], script: Script) -> bool:
        """Whether two trials give the same outputs. A crash may be chance, so shorter scripts follow it."""
        for share in (1, 8, 64):
            part = script.first(max(1, script.episode.ticks // share))
            runs = [self._run(*trial, part) for trial in (first, second)]
            if not any(run.died for run in runs):
                return np.array_equal(runs[0].outputs, runs[1].outputs)
        return False

    def _prove_repeatable(self, handling: Handling, script: Script) -> None:
        """Some plants leave traces in their process. Their trials then each get a new one."""
        self._fresh_process_for_each = False
        if self._agree(("alone", handling), ("after_another", handling), script):
            return
        self._fresh_process_for_each = True
        if self._agree(("alone", handling), ("alone", handling), script):
            return
        raise PlantError(
            f"{self._name} gives different results for the same inputs, even in a new process, so nothing"
            " can be proved about its accuracy or its resets. Give its random seed a fixed value under"
            " [parameters], or accept this with `repeatable = false` and a `substep` under [plant]."
        )

    def _converged(self, levels: list[Handling], own: list[Handling], script: Script, ticks: int) -> Handling:
        result = converge(partial(self._run, "hurried"), levels, script, ticks)
        if result.handling:
            return result.handling
        if own and not self._run("hurried", own[0], script).failure:
            return self._in_one_call(own[0], script)
        if result.refused and np.isinf(result.error) and not self._run("hurried", levels[0], script).failure:
            # The plant takes the whole step and refuses parts of it, so it has a fixed step of its own.
            return levels[0]
        raise PlantError(
            f"{self._name} cannot be trusted at plant.step = {self._step:g} s: its outputs still change by"
            f" {result.error:.2%} as the sub-step shrinks, where {2 * ALLOWED_ERROR:.1%} is allowed. If the"
            " model is meant for one step size, set `substep` under [plant] to it. Otherwise export it for"
            " Model Exchange, or with a variable-step solver."
        )

    def _in_one_call(self, handling: Handling, script: Script) -> Handling:
        """A plant with a fixed step often takes many of them in one call, which is faster."""
        if not self._description.model.coSimulation.canHandleVariableCommunicationStepSize:
            return handling
        whole = replace(handling, substeps=1)
        runs = [self._run("alone", level, script).outputs for level in (whole, handling)]
        same = len(runs[0]) == len(runs[1]) > 0 and deviations(*runs).max() < 1e-9
        return whole if same else handling

    def _separate(self, handling: Handling, script: Script) -> Handling:
        """Choose the cheapest ways to keep instances apart and to reset them."""
        if self._fresh_process_for_each:
            handling = replace(handling, isolation="process", renewal="restart")
        script = script.first(self._run("hurried", handling, script).ticks or script.episode.ticks)

        def harmless(trial: Trial, **changes: Any) -> bool:
            return self._agree(("alone", handling), (trial, replace(handling, **changes)), script)

        if harmless("after_another", renewal="instantiate"):
            handling = replace(handling, renewal="instantiate")
        resets = harmless("after_another", resets=True)
        # Only OpenModelica's instances are known to keep their state to themselves. A probe of limited
        # length could miss a global in any other FMU, so those get a library each.
        may_share = self._description.from_openmodelica and resets and handling.renewal == "instantiate"
        if handling.isolation == "process":
            return replace(handling, resets=resets)
        if may_share and harmless("beside_another", isolation="shared", resets=resets):
            return replace(handling, isolation="shared", resets=resets)
        isolated = harmless("beside_another", resets=resets)
        return replace(handling, isolation="library" if isolated else "process", resets=resets)
