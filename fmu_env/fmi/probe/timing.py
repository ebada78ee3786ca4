"""What the probe learns about a plant's own clock: where it can start, and what its time events read."""

import os
from dataclasses import replace

import numpy as np

from fmu_env.fmi.probe.convergence import ALLOWED_ERROR, difference
from fmu_env.fmi.probe.trials import Script, Trials
from fmu_env.fmi.setup import DEFAULT_TOLERANCE, SteppingPlan, TickEvents

LATE_START_TICKS = 10
SECONDS_PER_RUN = 2.0


def starts_late(trials: Trials, plan: SteppingPlan, script: Script) -> bool:
    """False if the plant refuses another start time, or ignores it and catches up in its first step."""
    ticks, inputs = min(LATE_START_TICKS, script.episode.ticks - 1), script.episode.inputs
    if ticks < 1:
        return True
    steady = script.episode._replace(inputs=inputs[[0, *[2] * (ticks + 1)]])
    early, late = (
        trials.run("alone", plan, Script(episode, episode, holds_inputs=True))
        for episode in (steady, steady.first(1)._replace(first_tick=ticks))
    )
    if early.ticks <= ticks or early.died or late.failure or not late.ticks:
        return bool(early.failure and not early.ticks) or not late.failure
    first, last = early.outputs[1], early.outputs[-1]
    moved = np.abs(last - first) > 1e-6 * np.abs(last)
    caught_up = (np.abs(late.outputs[1] - last) <= 1e-3 * np.abs(last - first))[moved]
    same_start = np.array_equal(late.outputs[0], early.outputs[0])
    return not (plan.interface == "cs" and same_start and moved.any() and caught_up.all())


def order_tick_events(trials: Trials, plan: SteppingPlan, script: Script, name: str) -> SteppingPlan:
    """A sampler at a tick reads that tick's command, and outputs show its result. Few plants need both."""

    def outputs(order: TickEvents) -> np.ndarray:
        tight = replace(plan, tick_events=order, tolerance=min(plan.tolerance, DEFAULT_TOLERANCE))
        return trials.run("alone", tight, script, SECONDS_PER_RUN).outputs

    right = outputs("previewed")
    if not len(right) or difference(outputs("before_inputs"), right) <= ALLOWED_ERROR / 5:
        return plan
    if not hasattr(os, "fork"):
        caveat = f"On this system, an output that {name} changes at a tick shows one step later."
        return replace(plan, tick_events="with_inputs", caveat=caveat)
    unseen = difference(outputs("with_inputs"), right) <= ALLOWED_ERROR / 5
    return replace(plan, tick_events="with_inputs" if unseen else "previewed")
