"""A task's actions under its [conversion]."""

from collections.abc import Sequence
from typing import Protocol

from fmu_env.errors import TaskError, suggest
from fmu_env.task.actions import choices
from fmu_env.task.actions.actuator import Actuator, Commands
from fmu_env.task.actions.conversion_table import Conversion
from fmu_env.task.actions.spaces import Actions
from fmu_env.task.expressions.names import Moment
from fmu_env.task.expressions.tree import Node, Source, least, node, select, signals
from fmu_env.task.schema import Observation, TaskFile

GRID_POINTS = 7
MAX_SIZE = 1_024


class TaskScope(Protocol):
    """What a conversion needs of its task."""

    file: TaskFile

    def expression(self, key: str, text: str, moment: Moment = ...) -> Node: ...
    def spelled(self, text: str) -> str: ...


class ConvertedActions(Actions):
    """Each actuator is converted alone, then the choices are joined, and last they may become continuous.

    `continuous` and `discrete` say what each entry of the action drives.
    """

    def __init__(self, task: TaskScope, actuators: Sequence[Actuator], table: Conversion, flat: bool) -> None:
        self._task, self._table = task, table
        self._check_names(actuators)
        self.observations: dict[str, Observation] = {}
        """What the agent must see beside the file's observations."""
        self._ruled: Commands = {}
        controls = [control for each in actuators if (control := self._convert(each))]
        if "joint" in table.kind or table.into_box == "parameterised":
            controls = self._join(controls)

        super().__init__(controls, flat=table.into_box == "round" or (flat and not table.into_box))
        self.actuators = tuple(actuators)
        with task.file.at("conversion"):
            if self._ruled and not controls:
                raise TaskError("the rule leaves no action to the agent.")
            if table.second_agent and not flat and (table.into_box or not self.is_mixed):
                raise TaskError("a split between two agents needs both continuous and discrete actions.")
            self._ranges, self._scored = self.continuous, self.discrete if table.into_box else []
            if self._scored:
                copies = self.choices[0] if table.into_box == "parameterised" else 1
                scores = [each for each in self._scored for _ in each.values]
                self.continuous, self.discrete = self._ranges * copies + scores, []
            if self.size > MAX_SIZE:
                raise TaskError(f"an action would have {self.size:,} entries, and the limit is {MAX_SIZE:,}.")
        self._reads = signals([*self.masks, *self.decode([node(0)] * self.size)])

    @property
    def trees(self) -> list[Node]:
        return [*super().trees, *self._reads]

    def encode(self, commands: dict[str, Node]) -> list[Node]:
        raise TaskError(f"{self._task.file.path}: conversion: this controller takes none.")

    def _commands(self, action: Sequence[Node]) -> Commands:
        if not self._scored:
            return super()._commands(action) | self._ruled
        first_score = self.size - sum(len(each.values) for each in self._scored)
        commands, scores = dict(self._ruled), iter(action[first_score:])
        for each in self._scored:
            best = least([0 - next(scores) for _ in each.values], range(len(each.values)), each.mask)
            commands |= each.from_index(best)
        for place, each in enumerate(self._ranges):
            commands |= each.from_unit_range(select(best, action[place : first_score : len(self._ranges)]))
        return commands

    def _check_names(self, actuators: Sequence[Actuator]) -> None:
        table = self._table
        ranges = [each.variable.name for each in actuators if not each.values]
        discrete = [each.variable.name for each in actuators if each.values]
        for key, named, known, kind in (
            ("points", table.points if isinstance(table.points, dict) else (), ranges, "a continuous"),
            ("increments", table.increments, ranges, "a continuous"),
            ("shift", table.shift, discrete, "a discrete"),
            ("rule", table.rule, ranges + discrete, "an"),
        ):
            with self._task.file.at(f"conversion.{key}"):
                for name in named or ():
                    if name not in known:
                        raise TaskError(f"'{name}' is not {kind} action.{suggest(name, known)}")

    def _convert(self, actuator: Actuator) -> Actuator | None:
        """What the agent drives in the actuator's place, if anything."""
        task, table, name = self._task, self._table, actuator.variable.name
        if table.rule and name in table.rule:
            wanted = task.expression(f"conversion.rule.{name}", table.rule[name], Moment.DECISION)
            self._ruled[actuator.signal] = actuator.permitted(wanted)
            self._observe(f"rule for {name}", table.rule[name], actuator)
            return None
        if actuator.values:
            if "shift" in table.kind and (name in table.shift if table.shift else len(actuator.values) > 2):
                self._observe(f"last {name}", task.spelled(name), actuator)
                return choices.shifts(actuator)
        elif "increments" in table.kind and (not table.increments or name in table.increments):
            self._observe(f"last {name}", task.spelled(name), actuator)
            with task.file.at(f"conversion.increments.{name}"):
                return choices.increments(actuator, (table.increments or {}).get(name))
        elif "grid" in table.kind:
            points = table.points.get(name) if isinstance(table.points, dict) else table.points
            return choices.grid(actuator, points or GRID_POINTS)
        return actuator

    def _observe(self, name: str, text: str, actuator: Actuator) -> None:
        if actuator.lowest < actuator.highest:
            self.observations[name] = Observation(expr=text, min=actuator.lowest, max=actuator.highest)

    def _join(self, controls: list[Actuator]) -> list[Actuator]:
        task, texts = self._task, self._table.feasible or ()
        members, ranges = [each for each in controls if each.values], [c for c in controls if not c.values]
        conditions = [task.expression("conversion.feasible", text) for text in texts]
        with task.file.at("conversion.feasible" if texts else "conversion"):
            for each in ranges:
                if each.signal in signals(conditions, Source.ACTION):
                    raise TaskError(f"'{each.variable.name}' is continuous. Add \"grid\" to the kind.")
            return [*ranges, choices.joint(members, conditions, self._ruled)] if members else ranges
