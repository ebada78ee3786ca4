"""Finding the cheapest solver, tolerance and sub-step at which a plant's results are right."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from fmu_env.fmi.probe.convergence import (
    ALLOWED_ERROR,
    PROMISED_ERROR,
    REFINEMENT,
    Convergence,
    converge,
    difference,
)
from fmu_env.fmi.probe.trials import Script, Trajectory, Trials
from fmu_env.fmi.setup import DEFAULT_TOLERANCE, SteppingPlan

MOST_SUBSTEPS = {"cs": REFINEMENT**9, "me": REFINEMENT**5}
# Half a decade apart, from 1e-2.
TOLERANCES = tuple(float(f"{digit}e-{power}") for power in range(2, 12) for digit in (3, 1))[1:]
# A looser tolerance or the implicit solver must save this share of the calls. Its algebra takes time too.
LOOSER_SAVING, IMPLICIT_SAVING = 0.03, 0.5


def finer_plans(plan: SteppingPlan) -> list[SteppingPlan]:
    """The plan, and ever finer ones."""
    plans = [plan]
    while not plan.fixed_step and plan.substeps < MOST_SUBSTEPS[plan.interface]:
        tighter = max(float(f"{plan.tolerance / 10:.6g}"), TOLERANCES[-1])
        tolerance = tighter if plan.interface == "me" else plan.tolerance
        plans.append(plan := replace(plan, substeps=REFINEMENT * plan.substeps, tolerance=tolerance))
    return plans


class Accuracy:
    """Compares runs of one script. Each may take so many `seconds`, and only some `columns` may count."""

    def __init__(
        self, trials: Trials, script: Script, seconds: float = math.inf, columns: np.ndarray | None = None
    ) -> None:
        self._trials, self._script, self._seconds, self._columns = trials, script, seconds, columns
        self._runs: dict[SteppingPlan, Trajectory] = {}
        self._allowed, self._least_range = ALLOWED_ERROR, np.zeros(1)

    def as_worst_case(self, usual: np.ndarray) -> Self:
        """It needs no margin for other commands. An output that hardly moves keeps half its usual range."""
        self._allowed, self._least_range = PROMISED_ERROR, np.ptp(usual / 2, axis=0)
        return self

    def run(self, plan: SteppingPlan, script: Script | None = None) -> Trajectory:
        """A crash takes the outputs with it, so the run is repeated up to there."""
        is_own = script is None or script is self._script
        if is_own and plan in self._runs:
            return self._runs[plan]
        script = script or self._script
        run = self._trials.run("scouting", plan, script, self._seconds)
        if run.died and run.ticks:
            run = self._trials.run("scouting", plan, script.first(run.ticks), self._seconds)
        outputs = run.outputs if self._columns is None else run.outputs[:, self._columns]
        run = replace(run, outputs=outputs, ticks=0 if run.died else run.ticks)
        if is_own:
            self._runs[plan] = run
        return run

    def error(self, plan: SteppingPlan, reference: np.ndarray) -> float:
        """Infinite if the plant fails before the reference ends."""
        run = self.run(plan)
        return (
            math.inf
            if run.failure and run.ticks + 2 < len(reference)
            else difference(run.outputs, reference, self._least_range)
        )

    def refine(self, plan: SteppingPlan) -> Convergence:
        """The plan if it is accurate on this script, or else the next that is."""
        plans = finer_plans(plan)
        if len(plans) == 1 or self.error(plan, self.run(plans[1]).outputs) <= self._allowed * (
            1 - 1 / REFINEMENT
        ):
            return Convergence(plan, 0.0)
        result = converge(self.run, plans, self._script)
        return replace(
            result, plan=next(filter(self._test(result), _between(plan, result.plan)), result.plan)
        )

    def cheapest(self, first: SteppingPlan, may_loosen: bool) -> Convergence:
        """Converge from the `first` plan, and then look on both sides of the result for a cheaper one."""
        result = converge(self.run, finer_plans(first), self._script)
        if not result.plan:
            return result
        is_accurate = self._test(result)
        if first.interface == "cs":
            coarser = _between(first, result.plan) if may_loosen else ()
            return replace(result, plan=next(filter(is_accurate, coarser), result.plan))
        loosest = replace(first, tolerance=TOLERANCES[0] if may_loosen else first.tolerance)
        explicit, implicit = (
            next(filter(is_accurate, _between(replace(loosest, implicit=each), result.plan)), None)
            for each in (False, True)
        )
        plan = self.cheaper_solver(explicit or result.plan, implicit)
        # Accuracy that costs next to nothing is kept, for the signals that only a user's program reads.
        budget = self._cost(plan) / (1 - LOOSER_SAVING)
        for tolerance in TOLERANCES:
            if DEFAULT_TOLERANCE <= tolerance < plan.tolerance:
                if self._cost(tighter := replace(plan, tolerance=tolerance)) > budget:
                    break
                plan = tighter if is_accurate(tighter) else plan
        return replace(result, plan=plan)

    def cheaper_solver(self, explicit: SteppingPlan, implicit: SteppingPlan | None) -> SteppingPlan:
        if implicit and self._cost(implicit) < (1 - IMPLICIT_SAVING) * self._cost(explicit):
            return implicit
        return explicit

    def _cost(self, plan: SteppingPlan) -> float:
        run = self.run(plan)
        return run.calls / run.ticks if run.ticks else math.inf

    def _test(self, result: Convergence) -> Callable[[SteppingPlan], bool]:
        """The reference has an error of its own, which is largest if the method is of first order."""
        reference, allowed = result.reference, self._allowed - result.error / (REFINEMENT - 1)
        return lambda plan: reference is not None and self.error(plan, reference) <= allowed


def _between(coarse: SteppingPlan, fine: SteppingPlan | None) -> Iterator[SteppingPlan]:
    """Plans from the coarse one on, in small steps, up to about the cost of the fine one."""
    if fine and coarse.interface == "me":
        tolerances = (each for each in TOLERANCES if fine.tolerance / 10 <= each <= coarse.tolerance)
        yield from (replace(coarse, tolerance=each) for each in tolerances)
    while fine and coarse.interface == "cs" and coarse.substeps < fine.substeps:
        yield coarse
        coarse = replace(coarse, substeps=2 * coarse.substeps)
