"""The probe's first question: at which sub-step and tolerance are a plant's results right?"""

import math
from dataclasses import replace

import numpy as np

from fmu_env.clock import whole_steps
from fmu_env.errors import PlantError
from fmu_env.fmi.convergence import ALLOWED_ERROR, PROMISED_ERROR, REFINEMENT, converge, deviations
from fmu_env.fmi.description import Description
from fmu_env.fmi.setup import DEFAULT_TOLERANCE, Choices, Handling, InterfaceName
from fmu_env.fmi.trials import Script, Trajectory, Trials

CO_SIMULATION_LEVELS = 10
MODEL_EXCHANGE_LEVELS = 6
TIGHTEST_TOLERANCE = 1e-11
SHORT_RUN_TICKS = 50
# At this share of its ticks' length, a plant that follows time hardly moves.
STANDSTILL = 2.0**-12


class Accuracy:
    def __init__(
        self,
        description: Description,
        interface: InterfaceName,
        step: float,
        choices: Choices,
        trials: Trials,
    ) -> None:
        self._description, self._name = description, description.path.name
        self._interface, self._step, self._choices, self._trials = interface, step, choices, trials
        self.levels = self._levels()
        """The handlings to choose from, coarsest first. One alone is a decision already made."""
        # The exporter's suggestion may be a fixed step that it does not declare. OpenModelica's never is.
        open_question = interface == "cs" and len(self.levels) > 1 and not description.from_openmodelica
        self._suggested = description.experiment("stepSize") if open_question else None
        count = whole_steps(step, self._suggested) if self._suggested else None
        self._own = [replace(self.levels[0], substeps=count)] if count else []

    @property
    def first_tries(self) -> list[Handling]:
        """A plant that refuses one sub-step, or blows up at it, may still run at a finer one."""
        finer = self.levels[3::3] if self._interface == "cs" else []
        return list(dict.fromkeys([self.levels[0], *self._own, *finer]))

    @property
    def hint(self) -> str:
        if self._suggested and not self._own:
            return f"\nplant.step is {self._step:g} s, no multiple of the FMU's own {self._suggested:g} s."
        return ""

    def choose(self, script: Script, ticks: int) -> Handling:
        whole, short = self.levels[0], script.first(SHORT_RUN_TICKS)
        if len(self.levels) == 1:
            return whole if self._interface == "me" or self._choices.substep else self._merged(whole, script)
        if self._interface == "cs" and self._counts_calls(short):
            return self._at_its_own_step()

        result = converge(self._run, self.levels, script, ticks)
        if result.handling and self._interface == "cs" and self._freezes(result.handling, short):
            return self._at_its_own_step()
        if result.handling and result.horizon:
            caveat = (
                f"{self._name} magnifies the smallest difference, so no two solvers agree on it for long."
                f" Its accuracy was proved over the first {result.horizon * self._step:g} s."
            )
            return replace(result.handling, caveat=caveat)
        if result.handling:
            return result.handling
        if math.isinf(result.error) and self._interface == "cs":
            # It refuses parts of the step that it takes, so that step is fixed.
            for level in (*self._own, whole):
                if not self._run(level, short).failure:
                    return self._merged(level, script)
        raise self._refusal(
            "it fails at finer sub-steps"
            if math.isinf(result.error)
            else f"its outputs still change by {result.error:.2%} as the sub-step shrinks, where"
            f" {PROMISED_ERROR:.1%} is allowed"
        )

    def _levels(self) -> list[Handling]:
        choices, declared = self._choices, self._description.experiment("tolerance")
        tolerance = choices.tolerance or min(DEFAULT_TOLERANCE, max(declared or 1, TIGHTEST_TOLERANCE))
        coarsest = Handling(self._interface, tolerance=tolerance)
        if choices.substep:
            return [replace(coarsest, substeps=self._substeps(choices.substep, "plant.substep"))]
        if self._interface == "me" and choices.tolerance:
            return [coarsest]
        if self._interface == "me":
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

    def _run(self, level: Handling, script: Script) -> Trajectory:
        """A crash takes the outputs with it, so the run is repeated up to there."""
        run = self._trials.run("hurried", level, script)
        if run.died and run.ticks:
            run = self._trials.run("hurried", level, script.first(run.ticks))
        return replace(run, ticks=0) if run.died else run

    def _differences(self, first: Handling, second: Handling, script: Script) -> np.ndarray | None:
        """The largest difference of each output between two levels, if both run."""
        one, other = (self._run(level, script).outputs for level in (first, second))
        ticks = min(len(one), len(other))
        return np.abs(one[:ticks] / 2 - other[:ticks] / 2).max(axis=0) if ticks > 1 else None

    def _counts_calls(self, script: Script) -> bool:
        """Whether each call is one sample of a discrete-time model. Sub-steps would only speed that up."""

        def counting(first: Handling, second: Handling) -> list[bool]:
            """For each output that the levels change: do they change it as much while time stands still?"""
            moving = self._differences(first, second, script)
            if moving is None or not moving.any():
                return []
            still = self._differences(first, second, script._replace(pace=STANDSTILL))
            if still is None:
                return []
            ranges = np.ptp(self._run(first, script).outputs / 2, axis=0)
            changed = moving > 1e-9 * np.abs(self._run(second, script).outputs).max(axis=0)
            significant = still > ALLOWED_ERROR * ranges
            return list((significant & (still > moving / 2))[changed])

        outputs = counting(*self.levels[:2])
        # An output that merely comes one call late stops changing after the first refinement.
        if any(outputs) and not all(outputs) and any(counting(*self.levels[1:3])):
            raise self._refusal("some of its outputs follow time, and others count the calls that step it")
        return any(outputs) and all(outputs)

    def _freezes(self, level: Handling, script: Script) -> bool:
        """Whether sub-steps are so short that a fixed step inside the FMU rounds them to nothing."""
        if level.substeps == 1:
            return False
        whole, fine = (self._run(each, script).outputs for each in (self.levels[0], level))
        if min(len(whole), len(fine)) < 2:
            return False
        changed = deviations(fine, whole).max(axis=0) > ALLOWED_ERROR
        return bool(changed.any() and (fine[1:, changed] == fine[1, changed]).all())

    def _at_its_own_step(self) -> Handling:
        if self._suggested:
            substeps = self._substeps(self._suggested, f"the fixed step of {self._name}")
            return replace(self.levels[0], substeps=substeps)
        caveat = (
            f"{self._name} moves in fixed steps whose length it does not declare, so it is stepped once a"
            " tick. If that is not its step, set `substep` under [plant]."
        )
        return replace(self.levels[0], caveat=caveat)

    def _merged(self, level: Handling, script: Script) -> Handling:
        """A plant with a fixed step often takes many of them in one call, which is faster."""
        if (
            level.substeps == 1
            or not self._description.model.coSimulation.canHandleVariableCommunicationStepSize
        ):
            return level
        whole = replace(level, substeps=1)
        runs = [self._trials.run("alone", each, script).outputs for each in (whole, level)]
        same = len(runs[0]) == len(runs[1]) > 0 and deviations(*runs).max(initial=0) < 1e-9
        return whole if same else level

    def _refusal(self, reason: str) -> PlantError:
        own = f" (its description suggests {self._suggested:g} s)" if self._suggested else ""
        return PlantError(
            f"{self._name} cannot be trusted at plant.step = {self._step:g} s: {reason}. If the model is"
            f" meant for one step size{own}, set `substep` under [plant] to it. Otherwise export it for"
            " Model Exchange, or with a variable-step solver."
        )
