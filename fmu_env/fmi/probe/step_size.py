"""The probe's first question: which steps does a plant take, and which of them are its own?"""

import math
from dataclasses import replace

import numpy as np

from fmu_env.clock import whole_steps
from fmu_env.errors import PlantError
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.probe.accuracy import TOLERANCES, Accuracy, finer_plans
from fmu_env.fmi.probe.convergence import ALLOWED_ERROR, PROMISED_ERROR, Convergence, deviations, difference
from fmu_env.fmi.probe.trials import Script
from fmu_env.fmi.setup import DEFAULT_TOLERANCE, Choices, SteppingPlan

SHORT_RUN_TICKS = 50
# The search for convergence starts here, so that its finer levels stay affordable.
FIRST_TOLERANCE = 1e-4
# At this share of its ticks' length, a plant that follows time hardly moves.
STANDSTILL = 2.0**-12


class StepSize:
    def __init__(self, description: Description, base: SteppingPlan, step: float, choices: Choices) -> None:
        self._description, self._name = description, description.path.name
        self._interface, self._step, self._choices = base.interface, step, choices
        self.first = self._first(base)
        self.is_open = not self.first.fixed_step
        """False where the FMU or the user has decided."""
        # The exporter's suggestion may be a fixed step that it does not declare. OpenModelica's never is.
        may_be_fixed = base.interface == "cs" and self.is_open and not description.from_openmodelica
        self._suggested = description.experiment("stepSize") if may_be_fixed else None
        count = whole_steps(step, self._suggested) if self._suggested else None
        self._own = [replace(self.first, substeps=count, fixed_step=True)] if count else []

    @property
    def first_tries(self) -> list[SteppingPlan]:
        """A plant that refuses one sub-step, or blows up at it, may still run at a finer one."""
        finer = finer_plans(self.first)
        return [self.first, *self._own, *(finer[3::3] if self._interface == "cs" else finer[2:3])]

    @property
    def hint(self) -> str:
        if self._suggested and not self._own:
            return f"\nplant.step is {self._step:g} s, no multiple of the FMU's own {self._suggested:g} s."
        return ""

    def choose(self, first: SteppingPlan, accuracy: Accuracy, script: Script) -> SteppingPlan:
        """`first` is `self.first`, with what the probe has learned since."""
        short = script.first(SHORT_RUN_TICKS)
        if not self.is_open and self._interface == "me":
            return accuracy.cheaper_solver(first, replace(first, implicit=True))
        if not self.is_open:
            return first if self._choices.substep else self._merged(first, accuracy)
        if self._interface == "cs" and self._counts_calls(first, accuracy, short):
            return self._at_its_own_step(first)

        result = accuracy.cheapest(first, self._choices.may_loosen)
        if result.plan and self._interface == "cs" and _freezes(first, result.plan, accuracy, short):
            return self._at_its_own_step(first)
        if result.plan:
            return self.with_caveat(result.plan, result)
        if math.isinf(result.error) and self._interface == "cs":
            # It refuses parts of the step that it takes, so that step is fixed.
            for substeps in (*(each.substeps for each in self._own), 1):
                if not accuracy.run(
                    plan := replace(first, substeps=substeps, fixed_step=True), short
                ).failure:
                    return self._merged(plan, accuracy)
        raise self._refusal(
            "it fails at finer sub-steps"
            if math.isinf(result.error)
            else f"its outputs still change by {result.error:.2%} as the sub-step shrinks, where"
            f" {PROMISED_ERROR:.1%} is allowed"
        )

    def with_caveat(self, plan: SteppingPlan, result: Convergence) -> SteppingPlan:
        if not result.horizon:
            return plan
        caveat = (
            f"{self._name} magnifies the smallest difference, so no two solvers agree on it for long."
            f" Its accuracy was proved over the first {result.horizon * self._step:g} s."
        )
        return replace(plan, caveat=caveat)

    def _first(self, base: SteppingPlan) -> SteppingPlan:
        choices, declared = self._choices, self._description.experiment("tolerance")
        tolerance = choices.tolerance or min(DEFAULT_TOLERANCE, max(declared or 1, TOLERANCES[-1]))
        plan = replace(base, tolerance=tolerance, fixed_step=True)
        if choices.substep:
            return replace(plan, substeps=self._substeps(choices.substep, "plant.substep"))
        if self._interface == "cs" and (fixed := self._description.fixed_step):
            return replace(plan, substeps=self._substeps(fixed, f"the fixed step of {self._name}"))
        if self._interface == "me" and choices.tolerance:
            return plan
        loosens = self._interface == "me" and choices.may_loosen and choices.repeatable
        return replace(plan, fixed_step=False, tolerance=FIRST_TOLERANCE if loosens else tolerance)

    def _substeps(self, substep: float, source: str) -> int:
        if count := whole_steps(self._step, substep):
            return count
        raise PlantError(f"plant.step is {self._step:g} s, which is no multiple of {source}, {substep:g} s.")

    def _counts_calls(self, first: SteppingPlan, accuracy: Accuracy, script: Script) -> bool:
        """Whether each call is one sample of a discrete-time model. Sub-steps would only speed that up."""
        script = script._replace(holds_inputs=True)

        def differences(plans: list[SteppingPlan], pace: float) -> np.ndarray | None:
            one, other = (accuracy.run(plan, script._replace(pace=pace)).outputs for plan in plans)
            ticks = min(len(one), len(other))
            return np.abs(one[:ticks] / 2 - other[:ticks] / 2).max(axis=0) if ticks > 1 else None

        def counting(plans: list[SteppingPlan]) -> list[bool]:
            """For each output that the plans change: do they change it as much while time stands still?"""
            moving = differences(plans, 1.0)
            if moving is None or not moving.any() or (still := differences(plans, STANDSTILL)) is None:
                return []
            coarse, fine = (accuracy.run(plan, script).outputs for plan in plans)
            changed = moving > 1e-9 * np.abs(fine).max(axis=0)
            significant = still > ALLOWED_ERROR * np.ptp(coarse / 2, axis=0)
            return list((significant & (still > moving / 2))[changed])

        plans = finer_plans(first)
        outputs = counting(plans[:2])
        # An output that merely comes one call late stops changing after the first refinement.
        if any(outputs) and not all(outputs) and any(counting(plans[1:3])):
            raise self._refusal("some of its outputs follow time, and others count the calls that step it")
        return any(outputs) and all(outputs)

    def _at_its_own_step(self, first: SteppingPlan) -> SteppingPlan:
        if self._suggested:
            substeps = self._substeps(self._suggested, f"the fixed step of {self._name}")
            return replace(first, substeps=substeps, fixed_step=True)
        caveat = (
            f"{self._name} moves in fixed steps whose length it does not declare, so it is stepped once a"
            " tick. If that is not its step, set `substep` under [plant]."
        )
        return replace(first, caveat=caveat, fixed_step=True)

    def _merged(self, plan: SteppingPlan, accuracy: Accuracy) -> SteppingPlan:
        """A plant with a fixed step often takes many of them in one call, which is faster."""
        if (
            plan.substeps == 1
            or not self._description.model.coSimulation.canHandleVariableCommunicationStepSize
        ):
            return plan
        whole = replace(plan, substeps=1)
        runs = [accuracy.run(each) for each in (whole, plan)]
        same = not runs[0].failure and runs[0].moves and difference(runs[0].outputs, runs[1].outputs) < 1e-9
        return whole if same else plan

    def _refusal(self, reason: str) -> PlantError:
        own = f" (its description suggests {self._suggested:g} s)" if self._suggested else ""
        advice = (
            f"If the model is meant for one step size{own}, set `substep` under [plant] to it. Otherwise"
            " export it for Model Exchange, or with a variable-step solver."
            if self._interface == "cs"
            else "Look in the model for a switch that chatters, or accept this with a plant.tolerance."
        )
        return PlantError(
            f"{self._name} cannot be trusted at plant.step = {self._step:g} s: {reason}. {advice}"
        )


def _freezes(whole: SteppingPlan, plan: SteppingPlan, accuracy: Accuracy, script: Script) -> bool:
    """Whether sub-steps are so short that a fixed step inside the FMU rounds them to nothing."""
    if plan.substeps == 1:
        return False
    coarse, fine = (accuracy.run(each, script._replace(holds_inputs=True)).outputs for each in (whole, plan))
    if min(len(coarse), len(fine)) < 2:
        return False
    changed = deviations(fine, coarse).max(axis=0) > ALLOWED_ERROR
    return bool(changed.any() and (fine[1:, changed] == fine[1, changed]).all())
