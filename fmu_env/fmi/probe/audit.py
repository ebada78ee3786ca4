"""Checking a controller's own episode against finer stepping."""

import numpy as np

from fmu_env.errors import PlantError
from fmu_env.fmi.exchange import FAILED, Exchange
from fmu_env.fmi.probe.accuracy import Accuracy, finer_plans
from fmu_env.fmi.probe.convergence import NUDGE, PROMISED_ERROR, REFINEMENT, difference, stable_ticks
from fmu_env.fmi.probe.isolation import safer_start
from fmu_env.fmi.probe.trials import Episode, Script, Trials
from fmu_env.fmi.setup import SteppingPlan

# A method of first order is this much nearer to the next finer run than to the converged one.
ALLOWED_DIFFERENCE = PROMISED_ERROR * (1 - 1 / REFINEMENT)
MAX_TICKS = 200_000


class UnsettledError(PlantError):
    """No step is fine enough for an episode."""


class Audit:
    """Records the episodes of an exchange's first row. Only the outputs in `columns` must be accurate."""

    def __init__(self, exchange: Exchange, trials: Trials, plan: SteppingPlan, columns: np.ndarray) -> None:
        self._exchange, self._trials, self._columns = exchange, trials, columns
        self.start_over(plan)

    def start_over(self, plan: SteppingPlan) -> None:
        self._plan, self._trials.process_for_each = plan, plan.renewal == "restart"
        self._present: _Recording | None = None
        self._previous: _Recording | None = None

    @property
    def ticks(self) -> int:
        """Of the episode that would be checked now."""
        return max((len(each.inputs) - 1 for each in (self._previous, self._present) if each), default=0)

    def prepare(self) -> None:
        """Start its worker, which then loads while the episode runs."""
        if not self._plan.fixed_step:
            self._trials.start()

    def note(self, is_reset: bool) -> None:
        exchange = self._exchange
        if not exchange.active[0] or exchange.status[0] == FAILED:
            return
        if is_reset:
            self._previous, self._present = self._present, _Recording(exchange)
        if self._present and len(self._present.inputs) <= MAX_TICKS:
            self._present.inputs.append(exchange.inputs[0].copy())
            self._present.outputs.append(exchange.outputs[0].copy())

    def better_plan(self) -> SteppingPlan | None:
        """None if the longer of the last two episodes is accurate."""
        plan, recordings = self._plan, [each for each in (self._previous, self._present) if each]
        recording = max(recordings, key=lambda each: len(each.inputs), default=None)
        if not recording or len(recording.inputs) < 2 or (plan.fixed_step and not self._previous):
            return None
        episode = Episode(recording.parameters, np.array(recording.inputs), recording.first_tick)
        script, recorded = Script(episode, episode), np.array(recording.outputs)[:, self._columns]
        accuracy = Accuracy(self._trials, script, columns=self._columns)
        if difference(recorded, accuracy.run(finer_plans(plan)[:2][-1]).outputs) <= ALLOWED_DIFFERENCE:
            return None
        again = accuracy.run(plan)
        if not again.died and difference(recorded, again.outputs) > 0:
            return safer if (safer := safer_start(plan)) != plan else None
        if plan.fixed_step:
            return None

        ticks = stable_ticks(accuracy.run(plan, script.scaled(1 + NUDGE)).outputs, recorded)
        if ticks < episode.ticks:
            accuracy = Accuracy(self._trials, script.first(ticks), columns=self._columns)
        if not (result := accuracy.refine(plan)).plan:
            setting = "substep" if plan.interface == "cs" else "tolerance"
            raise UnsettledError(
                "Under this controller, the plant's outputs do not settle as its steps shrink, so no figure"
                f" from it can be trusted to {PROMISED_ERROR:.1%}. Look in the model for a switch that"
                f" chatters, or accept this with a `{setting}` under [plant]."
            )
        return result.plan if result.plan != plan else None

    def close(self) -> None:
        self._trials.restart()


class _Recording:
    def __init__(self, exchange: Exchange) -> None:
        self.parameters, self.first_tick = exchange.parameters[0].copy(), int(exchange.ticks[0])
        self.inputs: list[np.ndarray] = []
        self.outputs: list[np.ndarray] = []
