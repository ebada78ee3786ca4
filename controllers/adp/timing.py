"""A law's step and windows on one task."""

from dataclasses import dataclass

from fmu_env.clock import whole_steps
from fmu_env.controllers.adp.driver import WINDOWS_IN_A_ROUND
from fmu_env.controllers.adp.laws.law import Gains, Law
from fmu_env.errors import TaskError
from fmu_env.task.regulator import Regulator

MAX_RECORDED_VALUES = 50_000_000


@dataclass(frozen=True)
class Timing:
    step: float
    window: int
    """In steps."""
    windows: int

    @classmethod
    def of(cls, law: type[Law], gains: Gains, regulator: Regulator) -> Timing:
        time_scale, inputs = regulator.table.time_scale, len(regulator.inputs)
        step = gains.step or min(regulator.task.step, law.longest_step * time_scale)
        window = whole_steps(gains.window, step) if gains.window else max(round(time_scale / 10 / step), 1)
        if not window:
            raise TaskError(f"the window, {gains.window:g} s, is not a whole number of steps of {step:g} s.")
        critic = len(regulator.critic_basis)
        actor = critic if law.needs_g else inputs * len(regulator.actor_basis)
        unknowns = critic if law.needs_g else critic + actor
        windows = gains.windows or max(100, 5 * unknowns)
        if windows < 2 * unknowns:
            raise TaskError(f"{unknowns} weights need at least {2 * unknowns} windows, not {windows}.")
        kept = windows + gains.stored_windows + 2 * WINDOWS_IN_A_ROUND
        if (values := kept * (window + 1) * (1 + critic + (actor + 1) * inputs)) > MAX_RECORDED_VALUES:
            raise TaskError(
                f"{windows:,} windows of {window:,} steps would hold {values:,} values, and the limit is"
                f" {MAX_RECORDED_VALUES:,}. Lengthen the step, or shorten the window."
            )
        return cls(step, window, windows)
