"""A rule that the task file gives as expressions, with its constants calibrated on the plant."""

import re

import torch
from pydantic import PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import Settings
from fmu_env.controllers.classical.calibration import Calibrated, CalibratedActor
from fmu_env.controllers.energy import observed
from fmu_env.controllers.trees import Trees
from fmu_env.errors import TaskError
from fmu_env.task.expressions.parsing import Scope, parse
from fmu_env.task.expressions.tree import Node, slot
from fmu_env.task.schema import Observation
from fmu_env.task.tables import Expression
from fmu_env.task.task import Task


class RuleSettings(Settings):
    steps: PositiveInt = 1_000_000
    commands: dict[str, Expression] = {}
    """An expression for each action, over the observations' names (unscaled) and the constants."""
    constants: dict[str, tuple[float, float]] = {}
    """The range in which each constant is calibrated."""


def linear_rule(task: Task) -> RuleSettings:
    """For a vehicle without a rule: each command is linear in the charge, the driving and its last value."""
    commands: dict[str, str] = {}
    constants: dict[str, tuple[float, float]] = {}
    for index, actuator in enumerate(task.actions.actuators):
        middle, half = (actuator.lowest + actuator.highest) / 2, (actuator.highest - actuator.lowest) / 2
        terms = {"offset": "1", "charge": f"{observed.SURPLUS} / {observed.SLACK}"}
        terms |= {name: name for name in (observed.PACE, observed.EFFORT)}
        constants |= {f"{name}_gain_{index}": (-2.0, 2.0) for name in terms}
        total = " + ".join(f"{name}_gain_{index} * {text}" for name, text in terms.items())
        constants[f"memory_{index}"] = (0.0, 0.9)
        memory = f"memory_{index} * ({observed.held(index)} - {middle})"
        commands[actuator.variable.name] = f"{middle} + {half} * ({total}) + {memory}"
    return RuleSettings(commands=commands, constants=constants)


class RuleActor(CalibratedActor):
    def __init__(self, task: Task, settings: RuleSettings) -> None:
        super().__init__(settings.constants)
        seen = {name: slot(f"observation {name}") for name in task.observations}
        constants = {name: slot(f"constant {name}") for name in settings.constants}
        names: dict[str, Node] = dict(constants)
        for name, scaled in seen.items():
            lowest, highest = task.file.observations[name].min, task.file.observations[name].max
            is_scaled = lowest is not None and highest is not None
            names[name] = lowest + (scaled + 1) / 2 * (highest - lowest) if is_scaled else scaled  # type: ignore[operator]

        with task.at("agents.rule.commands"):
            if settings.commands.keys() != task.file.actions.keys():
                raise TaskError(f"give one expression for each action: {', '.join(task.file.actions)}.")
        commands = {}
        for name, text in settings.commands.items():
            with task.at(f"agents.rule.commands.{name}"):
                commands[name] = parse(text, Scope(names))
        self._law = Trees(task.actions.encode(commands), [*seen.values(), *constants.values()])

    def decide(self, observations: Tensor, masks: Tensor, constants: Tensor) -> Tensor:
        actions: Tensor = self._law(torch.cat([observations.double(), constants], dim=1))
        return actions


class Rule(Calibrated):
    settings_type = RuleSettings

    def __init__(self, task: Task, settings: RuleSettings) -> None:
        super().__init__(task, settings)
        is_linear = not settings.commands and observed.SURPLUS in task.observations
        self.calibrate(RuleActor(task, linear_rule(task) if is_linear else settings))

    @classmethod
    def observations_for(cls, task: Task) -> dict[str, Observation]:
        """A rule of the task's may also name its sensors and calibration values."""
        commands = task.file.agents.get("rule", {}).get("commands")
        if task.file.vehicle and not commands:
            return observed.with_signals(task, features=False)
        words, own = re.findall(r"[\w.]+", str(commands)), super().observations_for(task)
        named = (
            name for name in (*task.file.sensors, *task.file.calibration) if name in words and name not in own
        )
        return own | {name: Observation(expr=name) for name in named}
