"""The preflight of a plant and its task: each test says what it found, and what to change."""

import itertools
import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from fmu_env.envs.batch import logger, most_envs
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.envs.scripted_plant import ScriptedPlant
from fmu_env.envs.scripts import set_actions
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import FmuEnvError
from fmu_env.fmi.failure import culprit
from fmu_env.fmi.probe.convergence import PROMISED_ERROR, REFINEMENT, deviations
from fmu_env.fmi.probe.trials import FEWEST_TICKS, Episode
from fmu_env.task.signals import hidden_signals
from fmu_env.task.task import Task
from fmu_env.variables import Variable
from fmu_env.workflow.finding import Finding
from fmu_env.workflow.inspect_plant import INTERFACE_NAMES

TRIAL_ENVS, TRIAL_SECONDS = 16, 1.0
SLOW_STEPS_PER_SECOND = 500
LAG_TICKS = (2, 5, 9, 14)
ISOLATION = {
    "shared": "Instances share one library",
    "library": "Each instance gets its own copy of the library",
    "process": "Each instance needs its own process",
}
RENEWAL = {"instantiate": "a new instance", "reload": "a new copy of the library", "restart": "a new process"}


def check(task: TaskLike) -> Iterator[Finding]:
    """Yield each finding as its test ends. A mistake in the task file itself is raised."""
    problem = Problem.load(task)
    bound = problem.task()
    topic = "loading"
    try:
        with _no_warnings(), closing(ScriptedPlant(problem)) as scripted:
            plant, interface = problem.plant, INTERFACE_NAMES[scripted.plan.interface]
            yield Finding("ok", topic, f"{plant.path.name} runs as FMI {plant.model.fmiVersion} {interface}.")
            topic = "parameters"
            reference = scripted.play(scripted.episode)
            yield _step_size(problem, scripted, reference)
            if bound.file.plant.repeatable:
                yield from _repetition(scripted, reference)
                yield from _actions(bound, scripted, reference)
                yield from _output_lag(bound, scripted, reference)
                yield from _parameters(scripted, reference)
            else:
                yield Finding("warning", "replay", "With plant.repeatable = false, no runs can be compared.")
        topic = "episodes"
        yield from _task(bound)
        with _no_warnings():
            if bound.observations:
                yield from _episodes(problem)
            if bound.file.vehicle and bound.file.actions:
                from fmu_env.workflow.check_vehicle import vehicle_findings

                topic = "vehicle"
                yield from vehicle_findings(bound)
    except FmuEnvError as error:
        yield Finding("fault", topic, str(error))


@contextmanager
def _no_warnings() -> Iterator[None]:
    """The findings say the same."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _step_size(problem: Problem, scripted: ScriptedPlant, reference: np.ndarray) -> Finding:
    plan, plant = scripted.plan, problem.file.plant
    substep = plant.step / plan.substeps
    method = (
        f"Solved{' implicitly' * plan.implicit} at a tolerance of {plan.tolerance:g},"
        f" in steps of at most {substep:g} s"
        if plan.interface == "me"
        else f"Co-simulated in steps of {substep:g} s, {plan.substeps:,} to a tick"
    )
    if plan.caveat:
        return Finding("warning", "step size", f"{method}. {plan.caveat}")
    decided = (
        "substep" if plant.substep else "tolerance" if plant.tolerance and plan.interface == "me" else ""
    )
    if not decided:
        return Finding("ok", "step size", f"{method}, as found over {plan.proved_ticks:,} ticks.")
    error = _change_when_refined(scripted, reference) if plant.repeatable else 0.0
    if error <= PROMISED_ERROR:
        return Finding("ok", "step size", f"{method}, as plant.{decided} says.")
    advice = f"Unless the model is meant for just this setting, remove plant.{decided} or make it smaller."
    return Finding("warning", "step size", f"{method}. A finer run differs by {error:.2%}. {advice}")


def _change_when_refined(scripted: ScriptedPlant, reference: np.ndarray) -> float:
    """A plant that refuses finer steps has a fixed one."""
    finer = replace(
        scripted.plan, substeps=scripted.plan.substeps * REFINEMENT, tolerance=scripted.plan.tolerance / 100
    )
    outputs = scripted.play(scripted.episode, plan=finer)
    return float(deviations(reference, outputs).max(initial=0)) if len(outputs) and len(reference) else 0.0


def _repetition(scripted: ScriptedPlant, reference: np.ndarray) -> Iterator[Finding]:
    plan, fix = (
        scripted.plan,
        "Look in the model for a random seed, the clock, or a file that it writes.",
    )
    if np.array_equal(scripted.play(scripted.episode, "among_others"), reference):
        means = "the FMU's own reset" if plan.resets else RENEWAL[plan.renewal]
        yield Finding("ok", "replay", f"An episode repeats bit for bit. Each starts from {means}.")
    else:
        yield Finding("fault", "replay", f"The same episode gave other results after a reset. {fix}")
    if plan.isolation == "process" or np.array_equal(
        scripted.play(scripted.episode, "beside_another"), reference
    ):
        yield Finding("ok", "independence", f"{ISOLATION[plan.isolation]}, and none disturbs another.")
    else:
        yield Finding("fault", "independence", f"Instances disturb each other. Use one environment. {fix}")


def _actions(task: Task, scripted: ScriptedPlant, reference: np.ndarray) -> Iterator[Finding]:
    for actuator in task.actions.actuators:
        name = actuator.variable.name
        variants = []
        for value in (actuator.lowest, actuator.highest):
            inputs = scripted.episode.inputs.copy()
            set_actions(task, inputs[1:], {name: value})
            variants.append(scripted.episode._replace(inputs=inputs))
        advice = "Check that it is connected in the model and that its range is wide enough, or remove it."
        yield _effect(f"action {name}", name, variants, scripted, reference, advice)


def _output_lag(task: Task, scripted: ScriptedPlant, reference: np.ndarray) -> Iterator[Finding]:
    """An FMU from Simulink computes its outputs before it moves its states."""
    ticks = [tick for tick in LAG_TICKS if tick + 1 < len(reference)]
    late = np.zeros(reference.shape[1], np.bool_)
    at_once = np.zeros_like(late)
    for tick, actuator in itertools.product(ticks, task.actions.actuators):
        inputs, ends = scripted.episode.inputs[: tick + 2].copy(), [actuator.lowest, actuator.highest]
        set_actions(task, extremes := inputs[[tick, tick]], {actuator.variable.name: ends})
        inputs[tick] = extremes[np.abs(extremes - inputs[tick]).sum(axis=1).argmax()]
        if len(outputs := scripted.play(scripted.episode._replace(inputs=inputs))) == len(inputs):
            at_once |= outputs[tick] != reference[tick]
            late |= outputs[tick + 1] != reference[tick + 1]
    if names := [each.name for each in itertools.compress(scripted.wiring.outputs, late & ~at_once)]:
        text = (
            f"These lag one step behind the commands: {', '.join(names[:20])}. The reward of a command then"
            " comes a step late. Do not count this step again in plant.delay."
        )
        yield Finding("warning", "output lag", text)


def _parameters(scripted: ScriptedPlant, reference: np.ndarray) -> Iterator[Finding]:
    for column, variable in enumerate(scripted.wiring.parameters):
        variants = []
        for value in _other_values(variable, scripted.episode.parameters[column]):
            parameters = scripted.episode.parameters.copy()
            parameters[column] = value
            variants.append(scripted.episode._replace(parameters=parameters))
        advice = "The exporter may have evaluated it. Export it as a tunable parameter, or remove it."
        if variants:
            yield _effect(f"parameter {variable.name}", variable.name, variants, scripted, reference, advice)


def _other_values(variable: Variable, value: float) -> list[float]:
    """Near ones first, which the plant is likelier to take."""
    size = abs(value) or 1.0
    changes = [share * size for share in (0.1, -0.1, 1, -0.9)] if variable.is_real else [1, -1]
    near = np.clip(value + np.array(changes), variable.minimum, variable.maximum).tolist()
    return [other for other in dict.fromkeys(variable.items.values() or near) if other != value]


def _effect(
    topic: str,
    name: str,
    variants: list[Episode],
    scripted: ScriptedPlant,
    reference: np.ndarray,
    advice: str,
) -> Finding:
    names = np.array([each.name for each in scripted.wiring.outputs], str)
    for episode in variants:
        outputs = scripted.play(episode)
        ticks = min(len(outputs), len(reference))
        moved = names[(outputs[:ticks] != reference[:ticks]).any(axis=0) & (names != name)].tolist()
        if moved:
            more = f" and {len(moved) - 3} more" if len(moved) > 3 else ""
            return Finding("ok", topic, f"It changes {', '.join(moved[:3])}{more}.")
        if len(outputs) != len(reference):
            return Finding("ok", topic, "It changes how long the plant runs.")
    steps = scripted.episode.ticks
    return Finding("fault", topic, f"It had no effect in {steps:,} ticks on what the task reads. {advice}")


def _task(task: Task) -> Iterator[Finding]:
    for section in ("actions",) if task.file.vehicle else ("actions", "observations", "reward"):
        if not getattr(task.file, section):
            yield Finding("warning", section, f"Training needs at least one entry under [{section}].")
    if hidden := hidden_signals(task):
        text = (
            f"These are not outputs: {', '.join(hidden)}. Training can read them, but a simulator cannot"
            " connect them to the controller FMU until the plant is exported with them as outputs."
        )
        yield Finding("warning", "observations", text)


def _episodes(problem: Problem) -> Iterator[Finding]:
    """Training as it begins: random actions, with the task's rewards and limits."""
    with closing(VectorEnv(problem, min(TRIAL_ENVS, most_envs(problem)), training=True)) as envs:
        envs.action_space.seed(0)
        envs.reset(seed=0)
        steps, terminations, seconds = 0, 0, 0.0
        while seconds < TRIAL_SECONDS or steps < FEWEST_TICKS * envs.num_envs:
            actions, started = envs.action_space.sample(), time.perf_counter()
            _, _, terminated, _, info = envs.step(actions)
            seconds += time.perf_counter() - started
            if "failure" in info:
                advice = "Narrow the actions, or add [limits] that end the episode first."
                failure = culprit(info["failure"][info["_failure"]])
                yield Finding("fault", "episodes", f"Under random actions: {failure}\n{advice}")
                return
            steps, terminations = steps + envs.num_envs, terminations + int(terminated.sum())

    if terminations * FEWEST_TICKS > steps:
        text = "Under random actions, episodes end within a few steps. Widen [limits], or shorten plant.step."
        yield Finding("warning", "episodes", text)
    else:
        yield Finding("ok", "episodes", f"{steps:,} steps under random actions, without a failure.")
    speed = f"{steps / seconds:,.0f} steps a second with {envs.num_envs} environments."
    if steps / seconds >= SLOW_STEPS_PER_SECOND:
        yield Finding("ok", "speed", speed)
    else:
        advice = "Train with sac, which needs fewer steps, or export the plant for Model Exchange."
        yield Finding("warning", "speed", f"{speed} {advice}")
